"""On the user's own data, the defaults keep a model's answers sensible."""

import numpy as np
import pandas as pd
import pytest

import ensembles
from tests.support import config

ROWS = np.random.default_rng(0).normal(size=(60, 3))


def test_values_just_beyond_a_limit_of_the_training_rows_are_predicted_as_those_at_it():
    random = np.random.default_rng(0)
    charge = np.minimum(100 - random.exponential(10, 300) ** 2 / 20, 100).clip(0)
    model = ensembles.EnsembleRegressor("single", epochs=10).fit(charge[:, None], 3 * charge + random.normal(0, 9, 300))
    np.testing.assert_allclose(model.predict([[101.0], [105.0], [1e4]]), 300, atol=20)


@pytest.mark.parametrize(("lowest", "expected"), [(0, 0), (-20, -70)])
def test_a_target_that_is_never_negative_gets_no_negative_prediction_or_bound(lowest, expected):
    x = np.linspace(0, 50, 200)
    noise = np.random.default_rng(0).uniform(0, 1, 200) ** 4
    model = ensembles.EnsembleRegressor("linear", settings={"method.l2": 1e-6}).fit(x[:, None], lowest + x + noise)
    assert model.predict([[-50.0]])[0] == pytest.approx(expected, abs=0.5)
    lower, upper = model.predict_interval([[-50.0]])[0]
    assert lower < upper and (lower == 0) == (lowest == 0)


@pytest.mark.slow
def test_the_export_stops_at_zero_too(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    pd.DataFrame({"x": ROWS[:, 0], "y": np.exp(ROWS[:, 0])}).to_csv(tmp_path / "t.csv", index=False)
    dataset = {"name": "csv", "path": tmp_path / "t.csv", "target": "y"}
    ensembles.train(method="linear", dataset=dataset, runs_dir=tmp_path).export(tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    mean, lower = session.run(["mean", "lower"], {"numbers": np.array([[-9.0]])})
    assert mean[0] == lower[0] == 0


@pytest.mark.parametrize(
    ("overrides", "full_step"),
    [
        ("dataset=csv", True),
        ("dataset=text", True),
        ("dataset=image_folder", True),
        ("dataset=csv loss=full", False),
        ("dataset=blastchar", False),
    ],
)
def test_sane_takes_the_full_step_on_the_users_data_unless_told_otherwise(overrides, full_step):
    assert config(overrides, "method=sane").method.loss.full_step is full_step


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("logistic", {"epochs": 5, "K": 4}, r"ignores K, epochs\. .* method\.C"),
        ("logistic", {"settings": {"backbone": {"width": 8}}}, "ignores backbone.width"),
        ("deep_ensemble", {"settings": {"loss.s_c": 2}}, "ignores loss.s_c"),
        ("swa", {"epochs": 4, "settings": {"train.patience": 2}}, "ignores train.patience"),
        ("single", {"settings": {"dataset.test_share": 0.5}}, "ignores dataset.test_share"),
        ("single", {"settings": {"seed": 3}}, "random_state"),
        ("single", {"epochs": 2, "settings": {"train.epochs": 3}}, "contradicts"),
    ],
)
def test_an_estimator_refuses_what_its_method_ignores(method, options, message):
    with pytest.raises(ValueError, match=message):
        ensembles.EnsembleClassifier(method, **options).fit(ROWS, ROWS[:, 0] > 0)


def test_an_estimator_takes_what_its_method_uses():
    settings = {"train.class_weight": "balanced", "method.C": 10}
    model = ensembles.EnsembleClassifier("logistic", K=1, settings=settings).fit(ROWS, ROWS[:, 0] > 0)
    assert model.score(ROWS, ROWS[:, 0] > 0) > 0.9


@pytest.mark.parametrize(
    ("estimator", "method", "y", "code"),
    [
        ("EnsembleRegressor", "linear", 3 * ROWS[:, 0], -999),
        ("EnsembleClassifier", "logistic", (ROWS[:, 0] > 0).astype(int), -999),
        ("EnsembleClassifier", "logistic", np.where(ROWS[:, 0] > 0, "yes", "no"), "NA"),
    ],
)
def test_an_estimator_refuses_a_code_for_a_missing_label_until_it_is_declared(estimator, method, y, code):
    coded = np.where(np.arange(len(y)) % 6 == 0, code, y)
    make = getattr(ensembles, estimator)
    with pytest.raises(ValueError, match=rf"dataset\.missing=\[{code}\]"):
        make(method).fit(ROWS, coded)
    assert make(method, settings={"dataset.missing": [code]}).fit(ROWS, coded).score(ROWS, y) > 0.9
