"""The errors behind the verdicts of `compare`, `report` and `evaluate`, worked out anew from the runs' predictions."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import ensembles
from ensembles.core.calibration import fit_temperature
from ensembles.core.parts import cut
from ensembles.experiments.evaluation import known_data
from ensembles.experiments.evaluation.shifts import shifted
from ensembles.report.evaluation import figures as evaluation_figures
from ensembles.report.leaderboard import figures as leaderboard_figures
from ensembles.store.runs import list_records
from tests.support import ROOT, run

ROWS = 200
METHODS = ("logistic", "single")
SETTINGS = "dataset=csv dataset.path=train.csv dataset.target=y train.epochs=3 device=cpu"


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    for module in (evaluation_figures, leaderboard_figures):
        monkeypatch.setattr(module, "png", lambda draw, size: b"a figure")


def table(seed, spread=1.0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, ROWS))
    shop = [f"{seed}-{row % 40}" for row in range(ROWS)]
    return pd.DataFrame({"a": spread * a, "b": spread * b, "shop": shop, "y": (a + noise > 0).astype(int)}).round(3)


@pytest.fixture
def files(tmp_path):
    for seed, name in enumerate(("train", "test", "new")):
        table(seed).to_csv(tmp_path / f"{name}.csv", index=False)
    table(3, spread=0.3).to_csv(tmp_path / "odd.csv", index=False)


def train_all(*overrides):
    for method in METHODS:
        for seed in range(3):
            run(SETTINGS, *overrides, f"method={method} seed={seed}").result()


def paired(measure):
    """Logistic regression's measure less the single model's, seed by seed."""
    found = {}
    for folder, record in list_records(Path("runs")):
        found[record["config"]["method"]["name"], record["config"]["seed"]] = np.array(measure(folder))
    return np.array([found["logistic", seed] - found["single", seed] for seed in range(3)])


def losses(probs, labels):
    return -np.log(probs[np.arange(len(labels)), labels].astype(float))


def by_part(values, part):
    """With parts of one size, a mean's pseudo-values are the parts' own means."""
    return np.bincount(part, values) / np.bincount(part)


def margin(values, overlap=0.0):
    """Half the 95% interval of a table of seeds by parts, from the textbook's sums of squares."""
    seeds, parts = values.shape
    of_seeds = parts * np.square(values.mean(1) - values.mean()).sum()
    of_parts = seeds * np.square(values.mean(0) - values.mean()).sum()
    rest = np.square(values - values.mean()).sum() - of_seeds - of_parts
    freedoms = np.array([seeds - 1, parts - 1, (seeds - 1) * (parts - 1)])
    squares = np.array([of_seeds * (1 + seeds * overlap), of_parts, -rest]) / freedoms
    if squares[1:].sum() <= 0:
        squares[1:] = 0
    freedom = max(squares.sum() ** 2 / (squares**2 / freedoms).sum(), 1)
    return stats.t.isf(0.025, freedom) * np.sqrt(squares.sum() / values.size)


def margin_on_page(folder):
    page = Path(folder, "leaderboard.md").read_text(encoding="utf-8").replace("−", "-")
    low, high = re.search(r"\| logistic \| \S+ \((\S+) to (\S+)\)", page).groups()
    return (float(high) - float(low)) / 2


def margins(folder):
    """Those of an evaluation, by the examples and the metric."""
    verdicts = json.loads(Path(folder, "evaluation.json").read_bytes())["verdicts"]
    assert not any(row["seeds_only"] for row in verdicts)
    return {(row["data"], row["metric"]): (row["high"] - row["low"]) / 2 for row in verdicts}


def stored_losses(folder):
    arrays = folder.predictions()
    return losses(arrays["probs"], arrays["labels"])


def test_compare_on_a_fixed_test_file_counts_the_noise_of_the_test_rows(command, files):
    fixed = "dataset.test_path=test.csv 'dataset.drop=[shop]'"
    code, printed, _ = command("compare", SETTINGS, fixed, "method=logistic,single seed=0,1,2 --out out")
    clean = paired(lambda folder: by_part(stored_losses(folder), cut(ROWS)))
    assert code == 0 and margin_on_page("out") == pytest.approx(margin(clean), abs=1e-4)
    assert margin(clean) != pytest.approx(stats.t.isf(0.025, 2) * stats.sem(clean.mean(1)), abs=1e-3)
    page = Path("out/leaderboard.md").read_text(encoding="utf-8")
    assert page.split("\n")[2].startswith("**Use ") and "the noise of both seeds and examples" in page

    (predict,) = re.findall(r"^ensembles (predict .*)", page, re.MULTILINE)
    assert predict in printed and shlex.split(predict)[1] == "out/best"
    assert command(predict.replace("INPUT", "new.csv"))[0] == 0 and len(pd.read_csv("predictions.csv")) == ROWS

    def scaled(folder):
        arrays = folder.predictions()
        powers = arrays["probs"].astype(float) ** (1 / fit_temperature(arrays["valid_probs"], arrays["valid_labels"]))
        return by_part(losses(powers / powers.sum(1, keepdims=True), arrays["labels"]), cut(ROWS))

    assert command("report --metric nll_scaled --out scaled")[0] == 0
    assert margin_on_page("scaled") == pytest.approx(margin(paired(scaled)), abs=1e-4)


@pytest.mark.slow
def test_shifts_and_strangers_on_a_fixed_test_file_count_the_noise_of_the_examples(command, files):
    train_all("dataset.test_path=test.csv dataset.drop=[shop]")
    clean = paired(lambda folder: by_part(stored_losses(folder), cut(ROWS)))

    def change(folder):
        trained = ensembles.load(folder.path)
        held = known_data.held_out(trained.model, trained.model.config.dataset)
        copies = [held.raw.values, *(shifted(held.raw.values, "table", "noise", level) for level in range(1, 6))]
        right = np.array([trained.predict(rows).probs.argmax(1) == held.labels for rows in copies], dtype=float)
        return by_part(right[1:].mean(0) - right[0], cut(ROWS))

    assert command("evaluate runs/csv-* --shift noise --strangers odd.csv --out study")[0] == 0
    found = margins("study")
    assert found["test", "nll"] == pytest.approx(margin(clean), rel=1e-4)
    assert found["all shifts", "accuracy_change"] == pytest.approx(margin(paired(change)), rel=1e-4)
    assert found["strangers", "ood_auroc"] == pytest.approx(margin(paired(aurocs(cut(ROWS)))), rel=1e-3)
    assert {("test", "aurc"), ("all shifts", "aurc"), ("all shifts", "ece")} <= found.keys()


def aurocs(test_part):
    """A measure: the pseudo-values of a run's AUROC against the odd rows."""

    def measure(folder):
        usual = 1 - folder.predictions()["probs"].max(1)
        odd = 1 - ensembles.load(folder.path).predict(pd.read_csv("odd.csv")).probs.max(1)
        doubts, is_odd = np.concatenate([usual, odd]), np.arange(len(usual) + ROWS) >= len(usual)
        part = np.concatenate([np.broadcast_to(test_part, len(usual)), cut(ROWS)])
        without = np.array([roc_auc_score(is_odd[part != number], doubts[part != number]) for number in range(20)])
        return 20 * roc_auc_score(is_odd, doubts) - 19 * without

    return measure


@pytest.mark.slow
def test_new_data_and_strangers_are_fixed_sets_even_where_seeds_redraw_the_split(command, files):
    train_all("dataset.group=shop")
    assert command("evaluate runs/csv-* --data new.csv --strangers odd.csv --out study")[0] == 0
    found, new = margins("study"), pd.read_csv("new.csv")

    def on_new(folder):
        probs = ensembles.load(folder.path).predict(new).probs
        return by_part(losses(probs, new.y.to_numpy()), cut(ROWS, groups=new.shop.to_numpy(str)))

    assert found["data", "nll"] == pytest.approx(margin(paired(on_new)), rel=1e-4)
    sizes = pd.DataFrame(record["data"]["sizes"] for _, record in list_records(Path("runs"))).sum()
    overlap = sizes["test"] / sizes["train"]
    assert found["strangers", "ood_auroc"] == pytest.approx(margin(paired(aurocs(-1)), overlap), rel=1e-3)


@pytest.mark.slow
def test_runs_that_have_not_stored_their_cut_take_that_of_one_that_has(command, files):
    train_all("dataset.group=shop dataset.test_path=test.csv")
    for folder, _ in list(list_records(Path("runs")))[:-1]:
        arrays = folder.predictions()
        part = arrays.pop("part")
        np.savez(folder.path / "predictions.npz", **arrays)
    assert all(len(set(part[shop::40])) == 1 for shop in range(40))
    assert command("report --out out")[0] == 0
    expected = margin(paired(lambda folder: by_part(stored_losses(folder), part)))
    assert margin_on_page("out") == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["tags", "numbers"])
def test_every_verdict_on_tags_and_on_numbers_has_its_parts(task, command, files):
    if task == "tags":
        new = ROOT / "tests/released/format1/inputs/tags.txt"
        Path("test.txt").write_text(new.read_text().replace("york", "jersey"))
        data = f"dataset=conll dataset.path={new} dataset.test_path=test.txt backbone.width=16 backbone.depth=1"
        data += " dataset.group=none"  # The test file repeats training sentences.
    else:
        new = "new.csv"
        data = "dataset=csv dataset.path=train.csv dataset.test_path=test.csv dataset.target=a"
    for method in ("single", "deep_ensemble K=2"):
        for seed in range(3):
            run(data, f"method={method} seed={seed} train.epochs=1").result()
    code, _, errors = command(f"evaluate runs/c* --shift all --data {new} --strangers {new} --out study")
    assert code == 0, errors
    assert {("all shifts", "aurc"), ("data", "nll"), ("strangers", "ood_auroc")} <= margins("study").keys()
