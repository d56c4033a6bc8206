"""From a file with a numeric target to intervals, through each command."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import ensembles

DATA = "dataset=csv dataset.path=rent.csv dataset.target=rent"


@pytest.fixture
def rents(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"area": random.uniform(20, 90, 300).round(1), "town": random.choice(["a", "b"], 300)})
    table["rent"] = 1e9 + 10 * table["area"] + 200 * (table["town"] == "a") + random.normal(0, 20, 300)
    table.to_csv(tmp_path / "rent.csv", index=False)
    return table


@pytest.mark.slow
def test_two_commands_give_intervals_and_a_third_the_same_from_onnx(rents, command, tmp_path):
    code, _, said = command(f"train {DATA} method=deep_ensemble K=2 train.epochs=20 train.batch_size=32")
    assert (code, "regression (dataset.task)" in said) == (0, True)
    (folder,) = (tmp_path / "runs").glob("csv-*")
    assert command(f"predict {folder} rent.csv --out out.csv")[0] == 0
    found = pd.read_csv("out.csv")
    assert list(found) == ["prediction", "sd", "lower", "upper", "model_sd"]
    assert (found["prediction"] - rents["rent"]).abs().mean() < 40
    assert rents["rent"].between(found["lower"], found["upper"]).mean() > 0.8
    answer = ensembles.load(folder).predict(rents)
    np.testing.assert_allclose(answer.to_frame(), found, rtol=1e-13)
    spread = [np.cov(means, aweights=w, ddof=0) for means, w in zip(answer.member_mean, answer.weights, strict=True)]
    np.testing.assert_allclose(answer.model_sd**2, spread, rtol=1e-4)

    runtime = pytest.importorskip("onnxruntime")
    assert command(f"export {folder}")[0] == 0
    feed = {"numbers": rents[["area"]].to_numpy(), "categories": rents[["town"]].to_numpy(object)}
    for name, array in zip(
        ("prediction", "lower"), runtime.InferenceSession("model.onnx").run(["mean", "lower"], feed), strict=True
    ):
        np.testing.assert_allclose(array, found[name], rtol=0, atol=0.01)


@pytest.mark.slow
def test_compare_and_tune_rank_by_rmse(rents, command, tmp_path):
    code, out, _ = command(f"compare {DATA} method=single,linear train.epochs=2 seed=0,1,2 --out board")
    assert code == 0 and "Use linear. It has the best mean validation RMSE" in out
    rows = {row["method"]: row for row in json.loads((tmp_path / "board/leaderboard.json").read_text())["rows"]}
    assert 15 < np.mean(rows["linear"]["rmse"]) < 25  # The noise has an sd of 20.
    assert "does not suit a numeric target" in command(f"compare {DATA} method=linear --metric accuracy")[2]
    pytest.importorskip("optuna")
    found = re.search(r"valid nll (\S+)", command(f"tune {DATA} method=linear --trials 1 --metric nll")[1])
    assert float(found[1]) == pytest.approx(np.log(20) + 1.42, abs=0.4)  # The entropy of that noise.


def test_the_regressor(rents):
    x, y = rents[["area", "town"]], rents["rent"]
    model = ensembles.EnsembleRegressor("deep_ensemble", K=2, epochs=30, batch_size=32).fit(x, y)
    lower, upper = model.predict_interval(x).T
    assert model.score(x, y) > 0.9
    assert y.between(lower, upper).mean() > 0.8
    with pytest.raises(ValueError, match="nothing to predict"):
        model.fit(x, np.ones(len(x)))
