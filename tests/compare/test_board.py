"""Calibration, verdicts and Pareto fronts, on numbers that can be worked out by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from ensembles.compare.board import Board, Entry, verdict
from ensembles.compare.calibration import bin_sums, fit_temperature, scaled
from ensembles.compare.report import conclusion

REAL = SimpleNamespace(stand_in=False, budget="cpu")
BASE = np.array([0.50, 0.40, 0.60, 0.45, 0.55])
WOBBLE = np.array([0.01, -0.01, 0.0, 0.005, -0.005])


def entry(name, marks=(), **values):
    return Entry(name, 1, list(marks), [], {key: list(np.atleast_1d(value)) for key, value in values.items()}, None)


def test_the_temperature_brings_confidence_down_to_accuracy():
    """Right 3 times in 4 at odds of 9 to 1: the odds should be 3, which is a temperature of 2."""
    probs = np.tile([0.9, 0.1], (4, 1))
    assert fit_temperature(probs, np.array([0, 0, 0, 1])) == pytest.approx(2, abs=1e-3)
    np.testing.assert_allclose(scaled(probs, 2)[0], [0.75, 0.25])


def test_flawless_validation_data_leaves_the_temperature_alone_and_zeros_stay_finite():
    assert fit_temperature(np.array([[0.6, 0.4], [0.0, 1.0]]), np.array([0, 1])) == 1
    assert math.isfinite(fit_temperature(np.array([[1.0, 0.0], [0.0, 1.0]]), np.array([1, 1])))


def test_reliability_bins_hold_counts_confidence_and_right_answers():
    sums = bin_sums(np.array([[1.0, 0.0], [0.05, 0.95], [0.55, 0.45]]), np.array([0, 0, 0]))
    np.testing.assert_allclose(sums[:, [8, 14]], [[1, 2], [0.55, 1.95], [1, 1]])
    assert sums[0].sum() == 3


def test_differences_are_paired_and_adjusted_for_the_number_of_methods():
    good, same = entry("good", nll=BASE - 0.05 + WOBBLE), entry("same", nll=BASE + 0.001 - WOBBLE)
    single = entry("single", nll=BASE)
    board = Board([same, single, good, entry("cheat", ["oracle"], nll=BASE / 9)], "nll", range(5), 0.0)
    assert [each.method for each in board.listed] == ["good", "single", "same", "cheat"]
    tests, scipy = board.against(single, "nll"), stats.ttest_rel(good.values["nll"], BASE)
    assert tests["good"].interval == pytest.approx(tuple(scipy.confidence_interval(1 - 0.05 / 2)))
    assert tests["good"].p == pytest.approx(2 * scipy.pvalue)
    assert {name: verdict(test, "nll") for name, test in tests.items()} == {"good": "better", "same": "cannot separate"}
    assert verdict(tests["good"], "accuracy") == "worse" and verdict(tests["good"], "nll_scaled") == "better"


@pytest.mark.parametrize(
    ("seeds", "test_per_train", "said"),
    [
        (5, 0.0, "The data cannot separate it from near. It is ahead of far by more"),
        (5, 1.0, "The data cannot separate it from any other method"),
        (2, 0.0, "With fewer than 3 seeds, the data cannot separate any two methods."),
    ],
)
def test_the_conclusion_says_what_the_data_cannot_separate(seeds, test_per_train, said):
    scores = {"far": BASE - 0.02 + WOBBLE, "best": BASE, "near": BASE - 0.001 - WOBBLE}
    entries = [entry(name, accuracy=values[:seeds]) for name, values in scores.items()]
    text = conclusion(Board(entries, "accuracy", range(seeds), test_per_train), REAL)
    assert text.startswith("best has the best mean test accuracy") and said in text


def test_the_pareto_front_keeps_ties_and_drops_the_dominated_the_unmeasured_and_the_oracle():
    points = {"a": (1, 0.5), "twin": (1, 0.5), "worse": (1, 0.6), "dearer": (2, 0.5), "b": (5, 0.3), "c": (9, 0.4)}
    entries = [entry(name, flops=flops, nll=nll) for name, (flops, nll) in points.items()]
    entries += [entry("trees", nll=0.1), entry("cheat", ["oracle"], flops=1, nll=0.0)]
    assert [each.method for each in Board(entries, "nll", [0], 0.0).front("flops")] == ["a", "twin", "b"]
