"""Calibration, verdicts and Pareto fronts, on numbers that can be worked out by hand."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from ensembles.core.calibration import bin_sums, fit_temperature, scaled
from ensembles.experiments.scores import Scores
from ensembles.report.leaderboard.board import Board, BoardFacts, Contender, verdict
from ensembles.report.leaderboard.family import noise_covered
from ensembles.report.leaderboard.page import leaderboard
from ensembles.report.leaderboard.recommendation import ChosenModel, recommend

REAL = BoardFacts("made up")
BASE = np.array([0.50, 0.40, 0.60, 0.45, 0.55])
WOBBLE = np.array([0.01, -0.01, 0.0, 0.005, -0.005])


def entry(name, marks=(), redrawn=False, first_seed=0, **values):
    """If it is `redrawn`, there are as many test rows as training rows."""
    data = {"sizes": {"train": 50, "test": 50}, "redrawn": redrawn}
    rows = (dict(zip(values, row, strict=True)) for row in zip(*map(np.atleast_1d, values.values()), strict=True))
    records = {
        n: {"scores": {"test": row | {"parameters": 1200}}, "marks": list(marks), "data": data, "seconds": 1}
        for n, row in enumerate(rows, first_seed)
    }
    return Contender(name, Scores(records), settings={"method": name})


def timed(name, seconds, valid, nll):
    found = entry(name, nll=nll)
    for record in found.scores.records.values():
        record["seconds"], record["scores"]["valid"] = seconds, {"nll": valid} if valid else {}
    return found


def advice(contenders, metric="nll", shares=None):
    return recommend(Board(contenders, metric, REAL), ChosenModel(Path("my report/best"), "About.", shares or {}))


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
    board = Board([same, single, good, entry("cheat", ["oracle"], nll=BASE / 9)], "nll", REAL)
    assert [each.method for each in board.listed] == ["good", "single", "same", "cheat"]
    tests, scipy = board.against(single, "nll"), stats.ttest_rel(BASE - 0.05 + WOBBLE, BASE)
    # The page compares three pairs: two with the reference, and one more with the leader.
    assert tests[good].interval == pytest.approx(tuple(scipy.confidence_interval(1 - 0.05 / 3)))
    assert tests[good].p == pytest.approx(3 * scipy.pvalue)
    from_the_other_side = board.against(good, "nll")[single]
    assert from_the_other_side.interval == tuple(-end for end in reversed(tests[good].interval))
    assert {each.name: verdict(test, "nll") for each, test in tests.items()} == {
        "good": "better",
        "same": "cannot separate",
    }
    assert verdict(tests[good], "accuracy") == "worse" and verdict(tests[good], "nll_scaled") == "better"


@pytest.mark.parametrize(
    ("seeds", "redrawn", "said"),
    [
        (5, False, "It is ahead of far by more than the noise between seeds. The data cannot separate it from near."),
        (5, True, "The data cannot separate it from any other method"),
        (2, False, "With fewer than 3 seeds, the data cannot separate any two methods."),
    ],
)
def test_the_conclusion_says_what_the_data_cannot_separate(seeds, redrawn, said):
    scores = {"far": BASE - 0.02 + WOBBLE, "best": BASE, "near": BASE - 0.001 - WOBBLE}
    entries = [entry(name, redrawn=redrawn, accuracy=values[:seeds]) for name, values in scores.items()]
    found = advice(entries, "accuracy")
    assert found.headline == "Use best." and said in found.details["How sure"]


def test_the_pareto_front_keeps_ties_and_drops_the_dominated_the_unmeasured_and_the_oracle():
    points = {"a": (1, 0.5), "twin": (1, 0.5), "worse": (1, 0.6), "dearer": (2, 0.5), "b": (5, 0.3), "c": (9, 0.4)}
    entries = [entry(name, flops=flops, nll=nll) for name, (flops, nll) in points.items()]
    entries += [entry("trees", nll=0.1), entry("cheat", ["oracle"], flops=1, nll=0.0)]
    assert [each.method for each in Board(entries, "nll", REAL).front("flops")] == ["a", "twin", "b"]


def test_only_shared_seeds_are_paired_and_the_conclusion_says_where_there_are_too_few():
    best, late = entry("best", accuracy=BASE), entry("late", first_seed=3, accuracy=BASE[:3] - 0.2)
    board = Board([best, late], "accuracy", REAL)
    assert (board.against(best, "accuracy")[late].n, leaderboard(board).header[2]) == (2, "n")
    assert board.against(best, "accuracy")[late].mean == pytest.approx((0.3 - 0.45 + 0.2 - 0.55) / 2)
    assert advice([best, late], "accuracy").details["How sure"].startswith("It shares fewer than 3 seeds with late")


def test_latex_has_each_columns_best_in_bold_and_marks_what_is_not_separated_from_it():
    far, near = (
        entry("a_far", accuracy=BASE - 0.2 + WOBBLE, nll=BASE),
        entry("near", accuracy=BASE - 0.001 - WOBBLE, nll=BASE + 1 + WOBBLE),
    )
    lines = (
        leaderboard(Board([far, near, entry("best", accuracy=BASE, nll=BASE + 2 - WOBBLE)], "accuracy", REAL))
        .latex()
        .splitlines()
    )
    marks = [[("textbf" in text, "dag" in text) for text in line.split(" & ")[2:]] for line in lines[4:7]]
    plain, bold, tied = (False, False), (True, False), (False, True)
    assert marks == [[bold, plain], [tied, plain], [plain, bold]] and lines[6].startswith(r"a\_far & ")
    assert lines[1] == r"\toprule" and "Not separated" in lines[8]


def test_validation_chooses_the_best_model_and_only_a_close_one_counts_as_a_cheap_equal():
    slow = timed("slow", 10, 0.4, BASE)
    found = advice([slow, timed("quick", 1, 0.5, BASE - 0.001 + WOBBLE)])
    assert found.headline == "Use slow." and "quick has the best mean test NLL, 0.4990" in found.details["How sure"]
    assert found.details["Cost"].startswith("A run trains in 10 s and has 1,200 parameters.")
    assert found.command == "ensembles predict 'my report/best' INPUT --out predictions.csv"
    assert "quick trains 10 times as fast" in found.details["Cost"]
    assert "as fast" not in advice([slow, timed("noisy", 1, 0.5, BASE + 0.1 + 30 * WOBBLE)]).details["Cost"]
    assert "the test rows had to choose" in advice([slow, timed("blind", 1, None, BASE)]).reason


def test_a_blend_that_is_simply_one_method_is_called_so_and_not_recommended():
    trees, net = timed("trees", 1, 0.4, BASE), timed("net", 1, 0.5, BASE + WOBBLE)
    blend = replace(timed("blend", 2, 0.4 - 1e-7, BASE), blends=[{"trees": 1.0}] * 5)
    found = advice([trees, net, blend])
    assert found.headline == "Use trees." and found.details["Blend"].startswith("The row blend is simply trees")

    mixed = replace(blend, blends=[{"trees": 1.0}, *[{"net": 0.25, "trees": 0.75}] * 4])
    found = advice([trees, net, mixed], shares=mixed.blends[0])
    assert found.headline == "Use blend." and found.details["Model"].endswith("This blend is simply trees.")
    assert found.details["Blend"] == "In 1 of its 5 seeds, the row blend is simply trees."
    assert advice([trees, mixed], shares=mixed.blends[1]).details["Model"].endswith("75% trees and 25% net.")


def test_the_page_says_which_error_it_used():
    def said(redrawn, **others):
        first, second = (entry("a", redrawn=redrawn, nll=nll, **others) for nll in (BASE, BASE + 1 + WOBBLE))
        return noise_covered(Board([first, second], "nll", REAL).against(first, "nll").values(), redrawn)

    assert "seed noise only" in said(False)
    assert "corrected resampled" in said(True) and "trimmed" not in said(True)
    assert "20% trimmed mean" in said(True, rmse=BASE)
