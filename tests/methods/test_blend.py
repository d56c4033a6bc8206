import itertools
import json
import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import ensembles
from ensembles.config.check import configure
from ensembles.core.errors import OutOfTime, UserError
from ensembles.methods.shared.greedy import greedy_picks
from ensembles.store.runs import list_records
from tests.support import TINY, config, run

QUICK = "dataset=csv dataset.path=a.csv dataset.target=y train.epochs=5 K=2"


def table(folder, task):
    """A straight line suits one half of the signal, and trees the other."""
    random = np.random.default_rng(0)
    found = pd.DataFrame(random.normal(size=(500, 8)).round(2), columns=list("abcdefgh"))
    found["kind"] = random.choice(["u", "v"], 500)
    signal = found[list("acdefgh")].sum(axis=1) + 2 * (found["b"].abs() > 0.7) + random.normal(0, 0.3, 500)
    found.assign(y=signal if task == "regression" else np.digitize(signal, [0, 2][: task - 1])).to_csv(
        folder / "a.csv", index=False
    )
    return found


def test_patience_finds_a_mixture_that_no_single_step_improves_on():
    def cost(shares):
        return (abs(shares[1] - 0.2),)

    assert greedy_picks(cost, 2, 10) == [0]
    assert sorted(greedy_picks(cost, 2, 10, patience=10)) == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("task", "linear"), [(3, "logistic"), ("regression", "linear")])
def test_a_blend_reuses_its_runs_and_stands_alone(task, linear, train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, name = table(tmp_path, task), "mean" if task == "regression" else "probs"
    trees = train(QUICK, "method=lightgbm")
    written = (trees.folder.path / "record.json").stat().st_mtime_ns
    blend = train(QUICK, f"method=blend method.among=[lightgbm,{linear},deep_ensemble]")
    others = {
        record["config"]["method"]["name"]: (folder, record) for folder, record in list_records(tmp_path / "runs")
    }
    _, record = others.pop("blend")
    assert (len(others), (trees.folder.path / "record.json").stat().st_mtime_ns) == (3, written)
    assert run(QUICK, f"method=blend method.among=[deep_ensemble,{linear},lightgbm]").id == blend.id

    metric = "rmse" if task == "regression" else "nll"
    assert record["metrics"]["valid"][metric] < min(each["metrics"]["valid"][metric] for _, each in others.values())
    assert record["cost"]["seconds"] > sum(each["cost"]["seconds"] for _, each in others.values())
    parts = json.loads((blend.folder.path / "blend.json").read_text())
    expected = sum(part["share"] * others[part["method"]][0].predictions()[name] for part in parts)
    np.testing.assert_allclose(blend.folder.predictions()[name], expected, atol=1e-5)

    test = rows.iloc[blend.config.dataset.split(blend.corpus, 0)["test"]]
    shutil.copytree(blend.folder.path, "alone")
    shutil.rmtree("runs")
    np.testing.assert_allclose(getattr(ensembles.load("alone").predict(test), name), expected, atol=1e-5)


@pytest.mark.parametrize("task", [2, 3, "regression"])
@pytest.mark.parametrize("method", ["lightgbm", "xgboost"])
def test_trees_in_torch_give_the_librarys_answers(method, task, train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(tmp_path, task)
    job = train(QUICK, f"method={method} method.rounds=15")
    _, trees, training, _ = job.restored(job.folder)
    inputs = training.train.batch(np.arange(len(training.train))).inputs  # These lie on the thresholds.
    np.testing.assert_allclose(trees.exportable()(inputs).probs, trees(inputs).probs, atol=1e-5)


def test_what_cannot_be_blended_is_refused():
    for among, message in (("[blend]", "another method"), ("[]", "names no method"), ("[linear]", "does not work for")):
        with pytest.raises(UserError, match=message):
            config(f"dataset=checkerboard method=blend method.among={among}")


@pytest.mark.slow
def test_a_csv_becomes_the_best_model_its_predictions_and_onnx(command, tmp_path):
    rows = table(tmp_path, 2)
    compare = f"compare {QUICK} method=lightgbm,logistic,blend seed=0,1 --out report"
    code, out, _ = command(compare)
    assert (code, "best/ is the mean of the 2 runs of blend" in out, "majority" in out) == (0, True, True)
    assert command("predict report/best a.csv --out report/best/mine.csv")[0] == 0
    assert command("export report/best")[0] == 0
    feed = {"numbers": rows[list("abcdefgh")].to_numpy(), "categories": rows[["kind"]].to_numpy(object)}
    (probs,) = pytest.importorskip("onnxruntime").InferenceSession("model.onnx").run(["probs"], feed)
    np.testing.assert_allclose(probs, pd.read_csv("report/best/mine.csv")[["p_0", "p_1"]], atol=1e-5)

    assert command(compare, "--refit")[0] == 0
    assert ensembles.load("report/best").record["data"]["sizes"] == {"train": 450, "valid": 50, "test": 0}
    assert (tmp_path / "report/best/mine.csv").exists()


@pytest.mark.slow
def test_a_time_limit_leaves_out_what_cannot_finish(command, tmp_path):
    table(tmp_path, 2)
    endless = "train.epochs=10000000 train.patience=null compile=false"
    assert command(f"train {QUICK} method=logistic")[0] == 0
    code, out, _ = command(f"compare {QUICK} {endless} method=single,logistic seed=0 --time-limit 3s --out report")
    assert (code, "single (over the time limit)" in out) == (0, True)
    assert ensembles.load("report/best").record["config"]["method"]["name"] == "logistic"


def test_a_failed_refit_keeps_the_compared_run_and_fails_the_command(command, tmp_path, monkeypatch):
    table(tmp_path, 2)
    assert command(f"train {QUICK} method=logistic")[0] == 0
    monkeypatch.setattr("ensembles.methods.logistic.Logistic.fit", None)
    assert command(f"compare {QUICK} method=logistic seed=0 --refit --out report")[0] == 1
    assert ensembles.load("report/best").metrics["test"]


def test_a_deadline_stops_a_run_which_then_goes_on(train, tmp_path, monkeypatch):
    job = run(TINY["table"], f"method=single train.epochs=3 runs_dir={tmp_path / 'stopped'}")
    ticks = itertools.count()
    monkeypatch.setattr(
        "ensembles.training.trainer.time", SimpleNamespace(time=lambda: next(ticks), monotonic=time.monotonic)
    )
    with pytest.raises(OutOfTime):
        replace(job, deadline=5).result()
    assert job.folder.has_checkpoints()
    assert job.result()["metrics"] == train(TINY["table"], "method=single train.epochs=3").folder.record()["metrics"]


def test_an_entrys_own_overrides_win_in_python_too():
    found = configure((), {"method": "blend", "dataset": "checkerboard", "K": 3, "method.among": ["sane K=2", "sane"]})
    assert sorted(each.K for each in found.method.candidates) == [2, 3]
