"""Runs that a released version stored still predict what they did."""

import io
import json
import shutil

import pandas as pd
import pytest

import ensembles
from tests.support import ROOT

RELEASED = ROOT.parent / "shared" / "released" / "format1"
INDEX = json.loads((RELEASED / "index.json").read_text(encoding="utf-8")) if RELEASED.exists() else [None]


@pytest.mark.skipif(not RELEASED.exists(), reason="needs the released runs in ../shared/released")
@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry and entry["folder"][5:-19])
def test_a_released_run_predicts_as_it_did(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASED)
    expected, folder = RELEASED / entry["expected"], shutil.copytree(entry["folder"], tmp_path / "run")
    ensembles.load(folder).predict_file(entry["input"], out := tmp_path / expected.name)
    ours, theirs = (path.read_text(encoding="utf-8") for path in (out, expected))
    if expected.suffix == ".txt":
        assert ours == theirs
    else:
        pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (ours, theirs)), atol=1e-5, rtol=0)
