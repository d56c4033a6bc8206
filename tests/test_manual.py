"""The README and the manual: their links lead somewhere, and their examples run, at small sizes."""

import glob
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensembles
from ensembles.config.check import parse_config
from ensembles.config.compose import combinations, compose
from ensembles.store.runs import list_records
from tests.own_support import customers, photos, reviews, save, sentences
from tests.support import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = {name for name, path in PAGES.items() if BLOCK.search(path.read_text(encoding="utf-8"))}
TOO_LARGE = re.compile(r"cifar|rotten|blastchar|launcher=|timm|backbone=hf|resnet18")
"""A command that needs a download, a large network or a launcher is checked, and not run."""


def anchors(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = (re.sub(r"[^\w\- ]", "", each.lower()) for each in re.findall(r"^#+ (.*)", text, re.MULTILINE))
    return {each.replace(" ", "-") for each in headings} | set(re.findall(r'<a id="([^"]+)"', text))


@pytest.mark.parametrize("name", PAGES)
def test_each_link_leads_somewhere(name):
    text = BLOCK.sub("", PAGES[name].read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        file, _, anchor = link.partition("#")
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_links_to_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")
    assert [name for name in PAGES if f"(docs/{name})" not in readme] == ["README.md"]


def write_users_files():
    """Small files under the names that the pages use."""
    generator = np.random.default_rng(0)
    for name in ("churn.csv", "new.csv", "next_month.csv"):
        save(Path(name), customers().replace("None", "Bern"))
    size = generator.uniform(20, 120, 100).round(1)
    pd.DataFrame({"size": size, "rent": 9 * size + generator.normal(0, 50, 100)}).to_csv("flats.csv", index=False)
    pd.DataFrame({"size": size[:5]}).to_csv("new_flats.csv", index=False)
    visits = {"patient": [f"p{n % 30}" for n in range(100)], "dose": size, "outcome": ["well", "ill"] * 50}
    pd.DataFrame(visits).to_csv("visits.csv", index=False)
    save(Path("reviews.csv"), reviews())
    save(Path("entities.txt"), sentences())
    photos(Path("photos"))
    for method in ("forest", "mine"):
        for seed in range(3):
            table = pd.DataFrame(generator.dirichlet([1, 1], 40), columns=["p_no", "p_yes"])
            save(Path(f"predictions/{method}/{seed}.csv"), table.assign(label=["no", "yes"] * 20).to_csv(index=False))


def shrunk(name, words):
    """A command's arguments, with few epochs and, for a comparison, few methods and seeds."""
    words = [re.sub(r"^seed=range.*", "seed=0,1,2", word) for word in words]
    small = {"train.epochs": "2"} if name in ("train", "compare", "tune") and "--explain" not in words else {}
    small |= {"method": "single,deep_ensemble", "seed": "0,1,2"} if name == "compare" else {}
    given = {word.partition("=")[0] for word in words}
    return [*(f"{key}={value}" for key, value in small.items() if key not in given), *words]


def check_without_running(name, words, command):
    if name == "evaluate":
        code, _, errors = command(name, shlex.join(words))
        assert code == 1 and words[0] in errors, "its flags are valid, and only its runs are lacking"
        return
    settings = [word for word in words if "=" in word and "launcher" not in word]
    assert parse_config(compose(combinations(settings)[-1]))


def follow(line, command, monkeypatch):
    """Do what one line of a shell block says."""
    words = shlex.split(line.replace("python train.py", "ensembles train"), comments=True)
    if words[0].startswith("PYTHONPATH="):
        monkeypatch.syspath_prepend(Path(words.pop(0).partition("=")[2]).resolve())
    match words:
        case ["ensembles", name, *rest] if TOO_LARGE.search(shlex.join(rest)):
            check_without_running(name, rest, command)
        case ["ensembles", "data"]:
            assert command("data --check")[1]
        case ["ensembles", name, *rest]:
            paths = [path for word in shrunk(name, rest) for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            code, _, errors = command(name, shlex.join(paths))
            assert code == 0, (line, errors)
        case ["make", target, *variables]:
            makefile = (ROOT / "Makefile").read_text()
            assert f"\n{target}:" in makefile, line
            assert all(f"$({each.split('=')[0]})" in makefile for each in variables), line
        case ["pip", "install", what]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", what.partition("[")[2])) <= extras.keys(), line
        case _:
            assert words[0] in ("source", "ray"), line


@pytest.fixture
def read(command, monkeypatch):
    """Follow a page's blocks in order, and return its Python's names. One that starts with a file's name is saved."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_users_files()

    def read(page):
        names = {}
        for language, code in BLOCK.findall(PAGES[page].read_text(encoding="utf-8")):
            if file := re.match(r"# (\S+\.(?:py|yaml))\n", code):
                save(Path(file[1]), code[file.end() :])
            elif language == "python":
                exec(compile(code, page, "exec"), names)
            elif language == "sh":
                for line in filter(None, re.split("\n| && ", code.replace("\\\n", " "))):
                    follow(line, command, monkeypatch)
        return names

    return read


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(WITH_EXAMPLES - {"README.md", "extending.md", "predicting.md"}))
def test_a_pages_examples_run(name, read):
    read(name)


@pytest.mark.slow
def test_the_readmes_walk_ends_in_a_model(read):
    read("README.md")
    assert len(pd.read_csv("predictions.csv")) == len(pd.read_csv("new.csv")) and Path("model.onnx").exists()


@pytest.mark.slow
def test_the_extending_page(read, tmp_path):
    trained = read("extending.md")["run"]
    assert trained.folder.name.startswith("checkerboard-mixup-sine-K2")
    assert trained.record["params"]["trainable"] == 2 * ((2 + 1) * 64 + (64 + 1) * 64 + (64 + 1) * 2)
    assert trained.metrics["test"]["accuracy"] > 0.8

    nll = {name: [] for name in ("negative", "single")}
    for _, record in list_records(tmp_path / "runs"):
        nll.get(record["config"]["method"]["name"], []).append(record["metrics"]["test"]["nll"])
    claims = pd.read_csv("my-results/claims.csv").set_index("comparison")
    assert claims.index[0] == "Pooled over moons: Negative correlation − Single model, accuracy"
    line = claims.loc["NLL: Negative correlation − Single model"]
    # Two references and the control, in two metrics, each pooled and by itself.
    assert len(claims) == 3 * 2 * 2
    assert line["n"] == 3 and claims["published"].isna().all()
    assert line["ours"] == pytest.approx(np.mean(nll["negative"]) - np.mean(nll["single"]), abs=1e-5)
    latex = Path("my-results/paper/moons.tex").read_text(encoding="utf-8")
    assert f"{np.mean(nll['single']):.4f}" in latex and line["verdict"] in latex and "Published" not in latex


@pytest.mark.slow
def test_the_predicting_page(read):
    names = read("predicting.md")
    (folder,) = (path for path, each in list_records(Path("runs")) if each["config"]["dataset"]["target"] == "Churn")
    expected = ensembles.load(folder.path).predict(pd.read_csv("new.csv")).probs
    np.testing.assert_allclose(names["probs"], expected, atol=1e-5)
    assert names["prediction"].labels == ["setosa", "virginica"]
    assert names["scores"].min() > 0.85 and len(pd.read_csv("predictions.csv")) == 150
