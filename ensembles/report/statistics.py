"""The one rule for verdicts: paired differences over seeds, Holm's correction, and intervals that agree with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import stats

from ensembles.core.metrics import IN_TARGET_UNITS
from ensembles.experiments.scores import Scores

ROUNDING = 2.1e-6
"""Committed records have six decimals, so two equal differences can lie this far apart."""
FEWEST_SEEDS = 3
LEVEL = 0.95
FLOAT_NOISE = 1e-12
Direction = Literal["supported", "contradicted", "inconclusive", "too few seeds"]


@dataclass(frozen=True)
class Difference:
    """The mean of paired differences. Under `FEWEST_SEEDS` pairs it has no interval and no p-value."""

    mean: float
    n: int
    interval: tuple[float, float] | None = None
    p: float | None = None
    """It is two-sided, against a difference of zero."""
    error: float = 0.0
    """This is the mean's standard error."""
    tied: bool = False
    """It is true if all differences are equal. Then the interval tells their sign, and bounds no effect."""

    def direction(self, sign: int = 1) -> Direction:
        """Whether the interval agrees that the difference is positive or, for a `sign` of -1, negative."""
        if self.interval is None:
            return "too few seeds"
        low, high = sorted(sign * end for end in self.interval)
        return "supported" if low > 0 else "contradicted" if high < 0 else "inconclusive"

    def covers(self, effect: float) -> bool | None:
        return None if self.interval is None else self.interval[0] <= effect <= self.interval[1]


def compared(first: Scores, second: Scores) -> Difference | None:
    """The first scores less the second, over the seeds that both have. It is None unless they saw the same data.

    The data are compared seed by seed, since folds and splits by group differ in size from one seed to the next.
    """
    seeds = sorted(first.values.keys() & second.values.keys())
    if not seeds or any(first.records[seed]["data"] != second.records[seed]["data"] for seed in seeds):
        return None
    differences = [first.values[seed] - second.values[seed] for seed in seeds]
    unit = abs(first.mean) if first.metric in IN_TARGET_UNITS else first.scale
    return paired(differences, first.test_per_train, ROUNDING * unit)


def paired(differences: Sequence[float], test_per_train: float = 0.0, rounding: float = 0.0) -> Difference:
    """Student's t on one difference per seed, which on a fixed split covers seed noise only.

    Where seeds redraw the split, or take its folds in turn, their training sets overlap. Then give the ratio of test
    rows to training rows, for the corrected resampled t-test (Nadeau and Bengio 2003).

    Differences that are all equal, up to `rounding`, say nothing about their spread: scores that count examples tie by
    chance. They get the standard error at which the t-test agrees with the sign test.
    """
    n, mean = len(differences), float(np.mean(differences))
    if n < FEWEST_SEEDS:
        return Difference(mean, n)
    error = float(np.std(differences, ddof=1)) / math.sqrt(n)
    noise = rounding or FLOAT_NOISE
    if tied := bool(np.ptp(differences) <= noise):
        mean = mean if abs(mean) > noise else 0.0
        error = abs(mean) / float(stats.t.isf(0.5**n, n - 1))
    error *= math.sqrt(1 + n * test_per_train)
    p = float(2 * stats.t.sf(abs(mean) / error, n - 1)) if error else 1.0
    return _at_level(Difference(mean, n, p=p, error=error, tied=tied), 1 - LEVEL)


def corrected(family: Sequence[Difference]) -> list[Difference]:
    """A family of comparisons with Holm's p-values, and intervals that exclude zero just where those are under 0.05.

    Holm tests the smallest of m p-values at 0.05/m, the next at 0.05/(m-1), and stops at the first that fails. Each
    interval has the level of its own step, and those after the stop have the level of the step that failed.
    """
    found, adjusted = list(family), holm([each.p for each in family])
    ranked = sorted((each.p, index) for index, each in enumerate(family) if each.p is not None)
    left = len(ranked)
    for _, index in ranked:
        found[index] = _at_level(replace(family[index], p=adjusted[index]), (1 - LEVEL) / left)
        left -= found[index].direction() != "inconclusive"
    return found


def _at_level(difference: Difference, alpha: float) -> Difference:
    margin = float(stats.t.isf(alpha / 2, difference.n - 1)) * difference.error
    return replace(difference, interval=(difference.mean - margin, difference.mean + margin))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust p-values by Holm's method. None stands for a comparison without a test, which does not count."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        floor = adjusted[index] = min(max(floor, (len(ranked) - rank) * p), 1.0)
    return adjusted
