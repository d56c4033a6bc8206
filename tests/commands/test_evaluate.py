import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import ensembles
from ensembles.core.digest import stamp
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, consecutive
from ensembles.data.published.cifar import Cifar100, smallest_hashes
from ensembles.experiments.evaluation import known_data, measure
from ensembles.experiments.evaluation.measure import TEST, Condition, Request, conditions, evaluate
from ensembles.experiments.evaluation.shifts import shifted
from ensembles.frozen.imagenet import ImageNetNetwork
from ensembles.report.evaluation import figures
from ensembles.run import Run
from ensembles.store.resources import cache_folder
from ensembles.store.runs import RunFolder
from tests.own_support import save
from tests.support import ROOT, TINY, config

RELEASED = ROOT / "tests" / "released" / "format1"


@pytest.fixture
def home(tmp_path):
    """The released runs and their inputs, in the folder from which `command` runs."""
    return shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures take most of a small evaluation's time."""
    monkeypatch.setattr(figures, "png", lambda draw, size: b"")


def released(name):
    return next((RELEASED / "runs").glob(f"{name}-*"))


def scores(out="out"):
    return pd.read_csv(Path(out) / "evaluation.csv")


def values(table, data, severity=0):
    return table[(table.data == data) & (table.severity == severity)].set_index("metric").value.to_dict()


def test_without_flags_the_stored_predictions_are_enough(command, home):
    shutil.rmtree(home / "inputs")
    before = stamp(home / "runs")
    code, printed, _ = command("evaluate runs/csv-sane-* --out out")
    table, recorded = scores(), RunFolder(released("csv-sane")).finished()["metrics"]["test"]
    assert code == 0 and stamp(home / "runs") == before and "Report: out" in printed
    assert list(table) == ["run", "method", "seed", "data", "severity", "metric", "value"]
    assert {*zip(table.run, table.method, strict=True)} == {(released("csv-sane").name, "sane")}
    found = values(table, "test")
    assert set(found) == {*recorded, "aurc", "temperature", "nll_scaled", "ece_scaled"}
    assert {name: found[name] for name in recorded} == pytest.approx(recorded)
    assert (home / "out/evaluation-risk.png").read_bytes().startswith(b"\x89PNG")
    assert (home / "out/evaluation.md").read_text(encoding="utf-8").split("\n")[2] == "## Conclusion"


def test_new_data_and_a_shift_get_the_scores_that_scikit_learn_gives(command, home, undrawn):
    assert command("evaluate runs/csv-sane-* --data inputs/table.csv --shift noise --out out")[0] == 0
    run, table = ensembles.load(released("csv-sane")), pd.read_csv("inputs/table.csv")
    held = known_data.held_out(run.model, run.model.config.dataset)
    cases = {
        ("data", 0): (table, (table.grade == "low").to_numpy(int)),
        ("noise", 4): (shifted(held.raw.values, "table", "noise", 4), held.labels),
    }
    for condition, (rows, labels) in cases.items():
        probs, found = run.predict(rows).probs, values(scores(), *condition)
        assert set(found) >= set(values(scores(), "test")) - {"temperature"}
        assert found["accuracy"] == pytest.approx(metrics.accuracy_score(labels, probs.argmax(1)))
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, probs[:, 1]))
        assert found["nll"] == pytest.approx(metrics.log_loss(labels, probs), abs=1e-5)
        hot = probs ** (1 / values(scores(), "test")["temperature"])
        assert found["nll_scaled"] == pytest.approx(metrics.log_loss(labels, hot / hot.sum(1)[:, None]), abs=1e-4)


@pytest.mark.parametrize(("name", "file"), [("text", "texts.csv"), ("conll", "tags.txt"), ("image_folder", "images")])
def test_released_runs_of_each_kind_from_any_folder(name, file):
    path, run = RELEASED / "inputs" / file, RunFolder(released(name))
    request = Request(conditions("data", [path]), conditions("strangers", [str(path)]), ["all"])
    (found,) = evaluate([run], request).values()
    assert len(found) == 3 + 5 * {"text": 2, "conll": 1, "image_folder": 8}[name]
    assert set(found[Condition("data")].metrics) >= set(found[TEST].metrics) - {"temperature"}
    assert len(found[Condition("strangers")].metrics) == 9


def test_neither_the_order_of_arguments_nor_other_runs_change_a_score(command, home, undrawn, monkeypatch):
    corrupted = []
    monkeypatch.setattr(measure, "shifted", lambda *given: corrupted.append(given[2:]) or shifted(*given))
    shutil.copytree(released("csv-sane"), "report/best")
    command("evaluate runs/csv-* report/best report --shift gaps,noise --out all")
    assert len(corrupted) == len(set(corrupted)) == 10 and scores("all").run.nunique() == 3
    command("evaluate --shift noise 54139e --shift gaps --out one")
    assert scores("all").query("method == 'sane'").reset_index(drop=True).equals(scores("one"))


def test_data_that_are_gone_or_changed_stop_only_a_shift(command, home, undrawn):
    table = pd.read_csv("inputs/table.csv")
    Path("inputs").rename("moved")
    code, _, error = command("evaluate runs/csv-logistic-* --shift all --out out")
    assert code == 1 and "table.csv does not exist" in error and "--data-dir" in error and not Path("out").exists()
    assert command("evaluate runs/csv-logistic-* --data moved/table.csv --strangers moved/table.csv --out out")[0] == 0
    assert command("evaluate runs/csv-logistic-* --shift gaps --data-dir moved --out out")[0] == 0
    for changed in (table.assign(size=-table["size"]), table[:-10]):
        changed.to_csv("moved/table.csv", index=False)
        assert "table.csv has changed" in command("evaluate runs/csv-logistic-* --shift gaps --data-dir moved")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("runs/csv-sane-* --shift jpeg", "'jpeg' for tables. Choose from: all, noise, gaps."),
        ("runs/csv-sane-* --strangers cifar100", "holds no tables"),
        ("runs/csv-sane-* --strangers absent.csv", "neither a file nor a data set"),
        ("runs/csv-sane-* --data absent.csv", "does not exist"),
        ("runs/csv-sane-* --data inputs/table.csv --encoding x", "--encoding should be"),
        ("runs/csv-sane-* --labels 0=low", "Name it with --data"),
        ("runs/csv-sane-* --against swa", "matches none of: sane"),
        (f"runs/csv-sane-* --out runs/{released('csv-sane').name}/out", "lies in a run's folder"),
        ("runs/csv-sane-* --out index.json", "Cannot write"),
        ("runs/absent-*", "There is no run"),
        ("inputs", "is not a finished run"),
    ],
)
def test_what_cannot_work_is_refused_before_any_prediction(command, home, arguments, message):
    code, _, error = command("evaluate", arguments)
    assert code == 1 and message in error and "Predicting" not in error


def test_data_sets_get_sections_and_users_text_stays_text(command, home, undrawn, tmp_path_factory):
    rows = "size,site,age,text,y\n1,south,2,a fine film,\n2,north,3,a cold book,\n"
    files = [save(tmp_path_factory.mktemp("far") / name, rows) for name in ("a&amp;b.csv", "c.csv")]
    arguments = " ".join(f"--strangers '{file}'" for file in files)
    assert command("evaluate runs/csv-sane-* runs/text-*", arguments, "--out out")[0] == 0
    assert set(scores().data) == {"test", "strangers:a&amp;b.csv", "strangers:c.csv"}
    html = Path("out/evaluation.html").read_text(encoding="utf-8")
    assert ">table.csv</h2>" in html and ">texts.csv</h2>" in html and "data: a&amp;amp;b.csv" in html
    assert not any(str(home.parent).encode() in file.read_bytes() for file in Path("out").glob("e*"))


@pytest.mark.slow
def test_a_released_table_whose_dates_are_now_read_keeps_its_test_rows():
    runs = sorted((ROOT.parent / "shared" / "released" / "format1" / "runs").glob("csv-[lm][oc]*"))
    if not runs:
        pytest.skip("needs the released runs in ../shared")
    found = evaluate(list(map(RunFolder, runs)), Request(shifts=["noise"]))
    assert [len(each) for each in found.values()] == [6] * len(runs)


def test_files_of_one_name_are_numbered():
    assert [each.data for each in conditions("data", ["a/x.csv", "b/x.csv", "a/x.csv"])] == [
        "data:1:x.csv",
        "data:2:x.csv",
    ]


@pytest.mark.slow
def test_the_verdict_over_all_shifts_is_the_corrected_t_test(command):
    for method in ("single", "deep_ensemble"):
        settings = config(f"dataset=yacht dataset.stand_in=true method={method} K=2 train.epochs=2 runs_dir=runs")
        for seed in range(3):
            (run := Run.of(settings.replace(seed=seed))).result()
    assert command("evaluate runs/yacht-* --shift all --out out")[0] == 0
    table, report = scores(), json.loads(Path("out/evaluation.json").read_bytes())
    assert {*table.metric} == {"rmse", "mae", "r2", "nll", "crps", "coverage", "aurc"}
    means = table.query("severity > 0 and metric == 'rmse'").groupby(["method", "seed"]).value.mean()
    differences, sizes = means["single"] - means["deep_ensemble"], run.folder.finished()["data"]["sizes"]
    error = differences.std() * np.sqrt(1 / 3 + sizes["test"] / sizes["train"])
    found = pd.DataFrame(report["verdicts"]).set_index(["data", "metric", "against"]).sort_index()
    row = found.loc["all shifts", "rmse", "deep_ensemble"]
    assert row.difference == pytest.approx(differences.mean(), abs=1e-8)
    assert row.p == pytest.approx(2 * stats.t.sf(abs(differences.mean()) / error, 2), rel=1e-4)
    assert "there is no temperature" in Path("out/evaluation.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_frozen_gate_encodes_each_set_of_images_once_and_leaves_no_file(train, monkeypatch, tmp_path):
    tiny = (
        "dataset=cifar10 dataset.stand_in=true dataset.limit=20 backbone=resnet20 backbone.widths=[4] backbone.blocks=1"
    )
    gate = "method=sane K=2 gate_encoder.name=resnet18 gate_encoder.image_size=32 train.epochs=1"
    runs = [train(tiny, gate, f"seed={seed}").folder for seed in (0, 1)]
    compute, encoded, cached = ImageNetNetwork._compute, [], set(cache_folder().rglob("*"))
    monkeypatch.setattr(ImageNetNetwork, "_compute", lambda *given: encoded.append(len(given[1])) or compute(*given))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    evaluate(runs, Request(strangers=conditions("strangers", ["cifar100"]), shifts=["contrast"]))
    assert encoded == [20] * 6 and set(cache_folder().rglob("*")) == cached and not any(scratch.iterdir())
    with pytest.raises(UserError, match="the runs' own data set"):
        evaluate(runs, Request(strangers=conditions("strangers", ["cifar10"])))


@pytest.mark.slow
def test_cifar_100_is_cut_by_the_runs_own_rule_and_to_its_size(train, monkeypatch):
    images, labels = np.random.default_rng(0).integers(256, size=(500, 32, 32, 3), dtype=np.uint8), np.arange(500) % 100

    def corpus(self, resources):
        rows = smallest_hashes(images, labels, self.per_class[1])
        return Corpus(
            Raw(images[rows]), labels[rows], tuple(map(str, range(100))), consecutive(train=0, test=len(rows))
        )

    monkeypatch.setattr(Cifar100, "corpus", corpus)
    run = train(
        "dataset=cifar10 dataset.stand_in=true dataset.per_class=[40,20] backbone=mlp method=single train.epochs=1"
    )
    found = known_data.ood_rows(ensembles.load(run.folder.path).model, "cifar100")
    assert np.array_equal(found, images[smallest_hashes(images, labels, 2)])


@pytest.mark.slow
def test_a_refitted_run_takes_new_data_alone(command, train):
    file = RELEASED / "inputs" / "table.csv"
    run = train(f"dataset=csv dataset.path={file} dataset.target=grade method=logistic refit=true")
    assert "has none. Evaluate it with --data" in command(f"evaluate {run.folder.path}")[2]
    assert command(f"evaluate {run.folder.path} --data {file} --out out")[0] == 0
    assert set(scores().data) == {"data"}


@pytest.mark.slow
def test_an_oracle_gets_its_test_scores_alone(command, train, undrawn):
    for method in ("single", "oracle_specialists"):
        train(TINY["table"], f"method={method} K=2 train.epochs=1")
    code, _, error = command("evaluate runs/checkerboard-* --shift gaps --out out")
    assert code == 0 and "is an oracle" in error
    assert set(scores().query("method != 'single'").data) == {"test"}
