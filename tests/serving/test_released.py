"""What a released version stored still opens, and predicts what it did."""

import io
import json
import pickle
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import ensembles
from tests.support import ROOT, TINY

OURS = ROOT / "tests" / "released" / "format1"
SHARED = ROOT.parent / "shared" / "released" / "format1"
LATER = SHARED.with_name("format1_later")


def runs_in(home):
    if not home.exists():
        return [pytest.param(home, None, marks=pytest.mark.skip(reason="needs the released runs in ../shared"))]
    index = json.loads((home / "index.json").read_text(encoding="utf-8"))
    return [pytest.param(home, entry, id=entry["folder"].removeprefix("runs/")) for entry in index]


@pytest.mark.parametrize(("home", "entry"), [*runs_in(OURS), *runs_in(SHARED), *runs_in(LATER)])
def test_a_released_run_predicts_as_it_did(home, entry, tmp_path, monkeypatch):
    monkeypatch.chdir(home)
    expected, folder = home / entry["expected"], shutil.copytree(entry["folder"], tmp_path / "run")
    ensembles.load(folder).predict_file(entry["input"], out := tmp_path / expected.name)
    ours, theirs = (path.read_text(encoding="utf-8") for path in (out, expected))
    if expected.suffix == ".txt":
        assert ours == theirs
        return
    ours, theirs = (pd.read_csv(io.StringIO(text)) for text in (ours, theirs))
    spread = theirs["prediction"].std() if "sd" in theirs else 1
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5 * spread, rtol=0)


def as_loaded_and_pickled_again(file):
    estimator = pickle.loads(file.read_bytes())
    return estimator, pickle.loads(pickle.dumps(estimator))


def test_a_classifier_that_a_release_pickled_predicts_as_it_did():
    rows, expected = pd.read_csv(OURS / "inputs/table.csv"), pd.read_csv(OURS / "expected/estimator.csv")
    for estimator in as_loaded_and_pickled_again(OURS / "estimator.pickle"):
        assert estimator.predict_proba(rows.drop(columns="grade")) == pytest.approx(expected.to_numpy(), abs=1e-5)


@pytest.mark.skipif(not LATER.exists(), reason="needs the released runs in ../shared")
def test_a_regressor_that_a_release_pickled_predicts_as_it_did():
    rows = pd.read_csv(LATER / "inputs/rent.csv")[["area", "floor", "heating"]]
    expected = pd.read_csv(LATER / "expected/regressor.csv").iloc[:, 0]
    for estimator in as_loaded_and_pickled_again(LATER / "regressor.pickle"):
        assert estimator.predict(rows) == pytest.approx(expected.to_numpy(), abs=1e-5 * expected.std())


@pytest.mark.parametrize(
    ("method", "settings"),
    [("sane", {}), ("mimo", {"backbone.embedding": 0}), ("blend", {"method.among": ["single", "logistic"]})],
)
def test_a_pickle_of_today_names_none_of_our_modules(method, settings):
    rows = np.random.default_rng(0).normal(size=(60, 3))
    fitted = ensembles.EnsembleClassifier(method, epochs=1, settings=settings).fit(rows, rows[:, 0] > 0)
    stored = pickle.dumps(fitted)
    assert not re.search(rb"ensembles\.[a-z]", stored)
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(rows), fitted.predict_proba(rows))


def test_a_run_of_today_names_none_of_our_modules(train):
    folder = train(TINY["table"], "method=blend method.among=[single,logistic] train.epochs=1").folder.path
    for name in ("record.json", "model.json"):
        assert not re.search(r"ensembles\.[a-z]", (folder / name).read_text())
