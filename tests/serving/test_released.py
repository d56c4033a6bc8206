"""What a released version stored still opens, and predicts what it did."""

import io
import json
import pickle
import shutil

import pandas as pd
import pytest

import ensembles
from tests.support import ROOT

OURS = ROOT / "tests" / "released" / "format1"
SHARED = ROOT.parent / "shared" / "released" / "format1"


def runs_in(home):
    if not home.exists():
        return [pytest.param(home, None, marks=pytest.mark.skip(reason="needs the released runs in ../shared"))]
    index = json.loads((home / "index.json").read_text(encoding="utf-8"))
    return [pytest.param(home, entry, id=entry["folder"].removeprefix("runs/")) for entry in index]


@pytest.mark.parametrize(("home", "entry"), [*runs_in(OURS), *runs_in(SHARED)])
def test_a_released_run_predicts_as_it_did(home, entry, tmp_path, monkeypatch):
    monkeypatch.chdir(home)
    expected, folder = home / entry["expected"], shutil.copytree(entry["folder"], tmp_path / "run")
    ensembles.load(folder).predict_file(entry["input"], out := tmp_path / expected.name)
    ours, theirs = (path.read_text(encoding="utf-8") for path in (out, expected))
    if expected.suffix == ".txt":
        assert ours == theirs
    else:
        pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (ours, theirs)), atol=1e-5, rtol=0)


def test_an_estimator_that_a_release_pickled_predicts_as_it_did():
    estimator = pickle.loads((OURS / "estimator.pickle").read_bytes())
    probs = estimator.predict_proba(pd.read_csv(OURS / "inputs/table.csv").drop(columns="grade"))
    assert probs == pytest.approx(pd.read_csv(OURS / "expected/estimator.csv").to_numpy(), abs=1e-5)
