"""An evaluation's conclusion and verdicts, on made-up scores."""

import numpy as np
import pytest
from scipy import stats

from ensembles.experiments.evaluation.measure import TEST
from ensembles.experiments.evaluation.uncertainty import Measurement
from ensembles.report.evaluation.conclusion import conclusion
from ensembles.report.evaluation.questions import quantities
from ensembles.report.evaluation.study import Study
from ensembles.report.leaderboard.board import Board
from tests.report.test_board import BASE, REAL, WOBBLE, entry


def study_of(redrawn=False, **methods):
    contenders, measured = [], {}
    for name, scores in methods.items():
        contenders.append(entry(name, redrawn=redrawn, **scores))
        for seed, record in contenders[-1].scores.records.items():
            record["run"] = f"{name}{seed}"
            measured[record["run"]] = {TEST: Measurement(record["scores"]["test"], 50)}
    return Study(Board(contenders, "nll", REAL), measured, {})


def test_every_resolved_difference_is_named_and_a_pair_has_one_verdict():
    study = study_of(
        single={"accuracy": BASE, "nll": BASE, "ece": BASE, "aurc": BASE},
        deep_ensemble={"accuracy": BASE + 0.1 + WOBBLE, "nll": BASE - 0.1 - WOBBLE, "ece": BASE + WOBBLE, "aurc": BASE},
        sane={"accuracy": BASE + 0.1, "nll": BASE - 0.1 + WOBBLE, "ece": BASE + 0.2 - WOBBLE, "aurc": BASE + WOBBLE},
    )
    (said,) = conclusion(study)
    assert said.split(". ")[1:] == [
        "deep_ensemble is better than single in accuracy and NLL",
        "sane is better than single in NLL",
        "single and deep_ensemble are better than sane in ECE",
        "No other difference from single or deep_ensemble is resolved",
        "This covers seed noise only.",
    ]
    single, deep_ensemble = study.references
    family = study.family(*quantities(["accuracy"], (TEST,)))
    one_way, other_way = family.against(single)[deep_ensemble], family.against(deep_ensemble)[single]
    assert one_way.p == other_way.p == pytest.approx(3 * stats.ttest_1samp(0.1 + WOBBLE, 0).pvalue)
    assert one_way.interval == tuple(-end for end in reversed(other_way.interval))


def test_a_regressions_nll_on_redrawn_splits_is_a_trimmed_mean():
    gaps = np.array([0.1, 0.2, 0.3, 0.4, 50])
    study = study_of(redrawn=True, single={"rmse": BASE, "nll": BASE}, mine={"rmse": BASE, "nll": BASE + gaps})
    (test,) = study.family(*quantities(["nll"], (TEST,))).pairs.values()
    assert test.trimmed and test.mean == pytest.approx(stats.trim_mean(gaps, 0.2))
