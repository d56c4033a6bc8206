"""The committed study of members is of the table's runs, and its summary says what its numbers do."""

import json

import numpy as np
import pytest

from ensembles.experiments.records import Records
from tests.report.made_up import BEST_READING
from tests.support import ROOT

FOLDER = ROOT / "results/cpu/members/higgs"
(STUDY,) = json.loads((FOLDER / "analysis.json").read_text(encoding="utf-8"))["datasets"]
METHODS = {method["name"]: method for method in STUDY["methods"]}
EXPERIMENTS = {
    "single": "method=single",
    "deep_ensemble": "method=deep_ensemble",
    "sane loss.full_step=false": "method=sane",
    "sane loss.full_step=true": BEST_READING,
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_its_runs_are_those_of_the_table(name):
    records = Records(ROOT / "results/cpu/records").stored[f"dataset=higgs {EXPERIMENTS[name]}"]
    assert all(METHODS[name]["runs"][str(seed)] == record["run"] for seed, record in records.items())


def test_its_summary_holds():
    deep, printed, best = (METHODS[name] for name in list(EXPERIMENTS)[1:])
    summary = " ".join((FOLDER / "summary.txt").read_text(encoding="utf-8").split())

    def term(name):
        return [method["terms"][name] for method in (printed, best, deep)]

    behind = [sane["terms_minus"]["deep_ensemble"]["squared_error"]["mean"] for sane in (printed, best)]
    oracles = [
        100 * (method["oracle"]["accuracy"] - method["averaged"]["accuracy"]) for method in (printed, best, deep)
    ]
    assert "{:.4f} as printed and {:.4f} in the best reading, against {:.4f}".format(*term("member_error")) in summary
    assert "diversity of {:.4f} and {:.4f}, against {:.4f}".format(*term("diversity")) in summary
    assert "ends {:.4f} and {:.4f} behind".format(*behind) in summary
    assert "only {:.2f} and {:.2f} points, where it adds {:.2f}".format(*oracles) in summary
    for sane in (printed, best):
        minus, gain = sane["terms_minus"]["deep_ensemble"], sane["own_minus_averaged"]["accuracy"]
        assert minus["member_error"]["low"] < 0 < minus["member_error"]["high"]
        assert minus["diversity"]["high"] < 0 < minus["squared_error"]["low"]
        assert gain["low"] < 0 < gain["high"] < 0.001
        np.testing.assert_allclose(list(sane["weights_by_class"].values()), 1 / 3, atol=0.005)
