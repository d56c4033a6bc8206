"""Long tails, very many categories and dates: in training, in predictions, and in an exported model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ensembles
from ensembles.core.errors import UserError
from ensembles.data.own.encoder import fit_encoder
from tests.own_support import save
from tests.table_support import inputs, prepared

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=1000)
DAYS = pd.Series(pd.to_datetime("2022-01-01") + pd.to_timedelta(RANDOM.integers(500 * 24, size=300), "h"))
MIXED = pd.DataFrame(
    {
        "when": DAYS.mask(DAYS.index % 30 == 7),
        "amount": pd.Series(np.exp(3 * NORMAL[:300])).round(4).mask(DAYS.index % 40 == 3),
        "town": RANDOM.permutation([f"town {letter}" for letter in "abcdefghijklmno"] * 20),
        "plan": RANDOM.choice(["basic", "pro"], 300),
        "y": np.where(DAYS.dt.day_of_week > 4, "busy", "calm"),
    }
)


def scaled(train, new=None):
    encoder = fit_encoder(pd.DataFrame({"x": train}), 100)
    return encoder.inputs(pd.DataFrame({"x": train if new is None else new}))[:, 0]


@pytest.mark.parametrize(
    "values",
    [NORMAL, RANDOM.exponential(size=1000), RANDOM.integers(3, size=1000), (NORMAL > 1) * RANDOM.uniform(9, 99, 1000)],
    ids=["normal", "exponential", "ties", "mostly zero"],
)
def test_an_ordinary_column_is_standardised_far_beyond_its_range(values):
    new = np.linspace(-15, 15, 31)
    np.testing.assert_allclose(scaled(values, values.mean() + values.std() * new), new, atol=1e-5)


@pytest.mark.parametrize(
    "values",
    [np.exp(3 * NORMAL), RANDOM.standard_cauchy(1000), np.where(NORMAL > 0.5, np.exp(9 * NORMAL), 0)],
    ids=["log-normal", "Cauchy", "mostly zero"],
)
def test_a_long_tail_is_tamed_and_keeps_every_distinction(values):
    found = scaled(values)
    assert (found.mean(), found.std()) == pytest.approx((0, 1), abs=1e-4) and np.abs(found).max() < 12
    assert (np.diff(scaled(values, np.unique(values))) > 0).all()


def test_wild_values_leave_the_others_their_spread_and_their_order():
    values = np.append(NORMAL, [1e8, 1.0001e8, 1e30, -1e8])
    found = scaled(values)
    assert found[:1000].std() > 0.3 and np.corrcoef(found[:1000], NORMAL)[0, 1] > 0.99
    assert found[-1] < found[0] < found[-4] < found[-3] < found[-2]
    assert scaled(NORMAL, [1e30]) < 100 and scaled(np.arange(1000) == 0).max() < 3
    assert scaled([5.0, 5.0], [5.0, np.nan]).tolist() == scaled([np.nan], [0, np.nan]).tolist() == [0, 0]


def towns(labels):
    """600 towns with 8 rows each. `labels` makes the target from the towns' numbers."""
    town = RANDOM.permutation(np.arange(4800) % 600)
    return pd.DataFrame({"town": [f"town {number}" for number in town], "y": labels(town)})


@pytest.mark.parametrize("labels", [lambda town: town % 2, lambda town: town % 2 + RANDOM.normal(0, 0.1, 4800)])
def test_categories_beyond_the_commonest_are_told_apart(tmp_path, labels):
    data = prepared(tmp_path, towns(labels))
    assert data.shape.size == (2 + 101,) and len(data.shape.bins) == 2
    assert roc_auc_score(data.splits["test"].truth > 0.5, inputs(data, "test")[:, 1]) > 0.99


def test_a_training_row_sees_neither_its_own_label_nor_its_groups(tmp_path):
    table = towns(lambda town: RANDOM.integers(2, size=4800))
    group = np.arange(4800) // 4
    by_group = pd.DataFrame({"town": [f"town {number // 4}" for number in group], "g": group})
    by_group["y"] = RANDOM.integers(2, size=1200)[group]
    for data in (prepared(tmp_path, table), prepared(tmp_path, by_group, group="g")):
        assert roc_auc_score(data.splits["train"].truth, inputs(data, "train")[:, 1]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "means"), [(3, 3), (50, 16)])
def test_the_width_is_bounded_for_any_number_of_classes(tmp_path, classes, means):
    data = prepared(tmp_path, towns(lambda town: [f"c{each}" for each in town % classes]), max_categories=9)
    assert data.shape.size == (1 + means + 10,) == inputs(data, "test").shape[1:]


@pytest.fixture
def fit(tmp_path):
    def fit(table, method):
        path = save(tmp_path / "t.csv", table.to_csv(index=False, date_format="%m/%d/%Y %H:%M"))
        dataset = {"name": "csv", "path": path, "target": "y", "max_categories": 4}
        return ensembles.load(ensembles.train(method=method, dataset=dataset, train={"epochs": 2}, runs_dir=tmp_path))

    return fit


def test_a_stored_model_reads_dates_as_training_did(fit, capsys):
    run = fit(MIXED, "logistic")
    typed = run.predict(MIXED)
    assert (typed.labels == MIXED["y"]).mean() > 0.95 and "Far from" not in capsys.readouterr().err
    early = (MIXED["when"].dt.day <= 12).to_numpy()
    for rows, form in ((early, "%m/%d/%Y %H:%M"), (~early, "%d/%m/%Y %H:%M")):
        written = MIXED[rows].assign(when=MIXED["when"].dt.strftime(form))
        np.testing.assert_allclose(run.predict(written).probs, typed.probs[rows], atol=1e-6)
    run.predict(MIXED[:1].assign(when="soon", amount=MIXED["amount"].quantile(0.97)))
    assert capsys.readouterr().err == "Warning: Cells that are no dates count as missing, in when ('soon').\n"
    with pytest.raises(UserError, match="'31 Mai 2024' in column when cannot be read as a date, like most"):
        run.predict(MIXED[:3].assign(when="31 Mai 2024"))
    with pytest.raises(UserError, match=r"has the day first, but .* has the month first"):
        run.predict(MIXED[:2].assign(when=["13/01/2024", "01/13/2024"]))


@pytest.mark.slow
def test_the_estimators_take_dates():
    table, weekend = pd.DataFrame({"when": DAYS.dt.tz_localize("UTC")}), (DAYS.dt.day_of_week > 4).to_numpy()
    model = ensembles.EnsembleClassifier("logistic").fit(table, weekend)
    assert model.score(table + pd.Timedelta(weeks=1), weekend) == model.score(table.astype(str), weekend) == 1
    with pytest.raises(ValueError, match="Write the dates with the year first"):
        model.predict(pd.DataFrame({"when": ["01/02/2024"]}))
    hours = DAYS.dt.hour.to_numpy(float)
    assert ensembles.EnsembleRegressor("linear").fit(table, hours).score(table, hours) > 0.99
    with pytest.raises(ValueError, match=r"takes no dataset\.group"):
        ensembles.EnsembleClassifier("logistic", settings={"dataset.folds": 3}).fit(table, weekend)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "method"), [(list(MIXED), "single"), (["when", "y"], "lightgbm")], ids=["mixed", "dates alone"]
)
def test_the_export_holds_all_of_it(fit, tmp_path, columns, method):
    pytest.importorskip("lightgbm")
    runtime = pytest.importorskip("onnxruntime")
    run = fit(MIXED[columns], method)
    run.export(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    about = {name: json.loads(value) for name, value in session.get_modelmeta().custom_metadata_map.items()}
    new = MIXED.assign(town=MIXED["town"].replace("town a", "elsewhere"), when=MIXED["when"] - pd.Timedelta(days=200))
    feed = {
        "numbers": new[about["numbers"]].to_numpy(float),
        "dates": ((new[about["dates"]] - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy(float),
        "categories": new[list(about["categories"])].to_numpy(object),
    }
    (probs,) = session.run(["probs"], {name: values for name, values in feed.items() if values.size})
    np.testing.assert_allclose(probs, run.predict(new).probs, atol=1e-5)


@pytest.mark.parametrize(
    ("truth", "tolerance"),
    [(lambda sales: 0.2 * sales, 0.03), (lambda sales: 10 * np.arcsinh(sales / 300), 0.3)],
    ids=["straight", "roughly logarithmic"],
)
def test_a_long_tail_does_not_spoil_the_linear_model(tmp_path, truth, tolerance):
    sales = np.exp(5 + 2 * NORMAL).round(1)
    table = pd.DataFrame({"sales": sales, "y": 10 + truth(sales) + np.random.default_rng(1).normal(0, 2, 1000)})
    dataset = {"name": "csv", "path": save(tmp_path / "t.csv", table.to_csv(index=False)), "target": "y"}
    run = ensembles.load(ensembles.train(method="linear", dataset=dataset, runs_dir=tmp_path))
    least_squares = np.std(table["y"] - np.polyval(np.polyfit(sales, table["y"], 1), sales))
    assert run.metrics["test"]["rmse"] < max(2.4, least_squares / 2) and 0.8 < run.metrics["test"]["coverage"] < 0.98
    found = run.predict(pd.DataFrame({"sales": [100, 50_000]}))
    assert found.mean == pytest.approx(10 + truth(np.array([100, 50_000])), rel=tolerance)
    assert found.sd == pytest.approx([2, 2], rel=0.5)


def test_a_month_that_training_never_saw_does_no_harm(tmp_path):
    day = np.arange(600) // 2
    table = pd.DataFrame({"day": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D"), "y": day + NORMAL[:600]})
    dataset = {"name": "csv", "path": save(tmp_path / "t.csv", table.to_csv(index=False)), "target": "y", "time": "day"}
    assert ensembles.train(method="linear", dataset=dataset, runs_dir=tmp_path).metrics["test"]["rmse"] < 1.5


def test_a_trend_that_has_not_lasted_stays_level_beyond_training(tmp_path):
    day = np.arange(400)
    table = pd.DataFrame({"day": pd.Timestamp("2023-01-01") + pd.to_timedelta(day // 2, "D"), "x": NORMAL[400:800]})
    data = prepared(tmp_path, table.assign(y=np.minimum(day, 150) + NORMAL[:400]), time="day")
    assert set(inputs(data, "test")[:, 1]) == {inputs(data, "train")[:, 1].max()}


def test_a_run_stores_and_says_no_cell_but_common_categories(tmp_path):
    rows = np.arange(120)
    table = pd.DataFrame(
        {
            "contact": [f"secret{row % 12}@example.org" for row in rows],
            "family": rows // 4,
            "patient": [f"secret {row % 24}" for row in rows],
            "street": [f"secret {row // 4}" for row in rows],
            "remark": np.where(rows % 30 == 0, [f"secret {row}" for row in rows], "paid"),
            "when": np.where(rows == 7, "secret", "2024-01-31"),
            "y": 7654321 + NORMAL[:120].round(1),
        }
    )
    text = f"A secret title\n{table.to_csv(index=False)}Source: secret\n"
    dataset = {"name": "csv", "path": save(tmp_path / "t.csv", text), "target": "y", "group": "family"}
    run = ensembles.train(method="linear", dataset=dataset, runs_dir=tmp_path)
    assert run.model.preprocessor.known == {"remark": ("paid",), "street": ()}
    assert not [file.name for file in run.folder.iterdir() if b"secret" in file.read_bytes()]
    assert "76543" not in " ".join(run.record["data"]["notes"])
