"""The model that `compare` keeps is the mean of the winning row's runs."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensembles
from ensembles.report.evaluation import figures as evaluation_figures
from ensembles.report.leaderboard import figures as leaderboard_figures
from ensembles.serving.mean_run import write_mean
from ensembles.store.runs import RunFolder

OWN = "dataset=csv dataset.path=t.csv dataset.target=y"


@pytest.fixture(autouse=True)
def undrawn(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for module in (evaluation_figures, leaderboard_figures):
        monkeypatch.setattr(module, "png", lambda draw, size: b"a figure")


def sales(count, seed):
    """Small shops are in the training rows of some seeds only."""
    random = np.random.default_rng(seed)
    sizes = np.array([50, 50, *[1] * 10])
    shop = random.choice(12, count, p=sizes / sizes.sum())
    table = pd.DataFrame({"shop": np.array([*"ABCDEFGHIJKL"])[shop], "x": random.normal(size=count)})
    return table.assign(y=5 * table["x"] + shop % 3 + random.normal(size=count))


def mean_of_seeds(*overrides):
    runs = [ensembles.train(*OWN.split(), *overrides, seed=seed, device="cpu") for seed in range(3)]
    write_mean([RunFolder(run.folder) for run in runs], Path("mean"))
    return ensembles.load("mean"), runs


def test_a_mean_predicts_its_runs_mean_with_intervals_that_cover():
    sales(900, 0).to_csv("t.csv", index=False)
    mean, runs = mean_of_seeds("method=linear")
    new = sales(3000, 1)
    found = mean.predict(new)
    np.testing.assert_allclose(found.mean, np.mean([run.predict(new).mean for run in runs], axis=0))
    assert ((found.lower <= new["y"]) & (new["y"] <= found.upper)).mean() == pytest.approx(0.9, abs=0.035)
    assert mean.metrics["test"] == {}  # Each test row has trained one of the runs.

    shutil.rmtree("mean/seed1")
    with pytest.raises(ensembles.UserError, match="seed1 is missing"):
        ensembles.load("mean")


def test_a_mean_on_a_fixed_test_set_has_a_score_and_a_threshold_of_its_own():
    table, test = (rows.assign(y=rows["y"] > 6) for rows in (sales(300, 0), sales(100, 1)))
    table.to_csv("t.csv", index=False)
    test.to_csv("test.csv", index=False)
    mean, _ = mean_of_seeds("method=logistic", "dataset.test_path=test.csv", "train.threshold=f1")
    answers = np.array(mean.predict(test).labels) == "True"
    assert mean.metrics["test"]["accuracy"] == pytest.approx((answers == test["y"]).mean())
    assert len(mean.model.calibration["factors"]) == 2


def test_with_a_split_by_time_the_best_model_knows_the_newest_rows(command):
    table = sales(300, 0).assign(day=np.arange(300))
    table.loc[250::2, "shop"] = "new"
    table.loc[250::2, "y"] += 100
    table.to_csv("t.csv", index=False)
    code, out, _ = command(f"compare {OWN} dataset.time=day method=linear seed=0,1 --out out")
    assert code == 0 and "learned from 270 of the 300 rows" in out and "a little pessimistic" in out
    found = ensembles.load("out/best").predict([{"shop": "new", "x": 0.0, "day": 301}])
    assert found.mean[0] == pytest.approx(100, abs=8)


@pytest.mark.slow
def test_the_best_model_is_exported_evaluated_and_replaced(command):
    runtime = pytest.importorskip("onnxruntime")
    sales(400, 0).to_csv("t.csv", index=False)
    assert command(f"compare {OWN} method=single train.epochs=3 seed=0,1,2 --out out")[0] == 0
    best = ensembles.load("out/best")
    assert len({part.preprocessor.known["shop"] for part in best.model.parts}) > 1
    best.export("m.onnx")
    new = pd.DataFrame({"shop": [*"ABCDEFGHIJKLZ"], "x": 0.5})
    feed = {"numbers": new[["x"]].to_numpy(), "categories": new[["shop"]].to_numpy(object)}
    mean, upper = runtime.InferenceSession("m.onnx").run(["mean", "upper"], feed)
    np.testing.assert_allclose([mean, upper], [best.predict(new).mean, best.predict(new).upper], atol=1e-4)

    code, _, errors = command("evaluate out/best --shift gaps --out shifted")
    assert code == 0 and "Evaluating 3 runs" in errors
    assert command(f"compare {OWN} method=linear seed=0 --out out")[0] == 0
    assert not list(Path("out/best").glob("seed*")) and ensembles.load("out/best").metrics["test"]
