"""Paired comparisons over seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

FEWEST_SEEDS = 3
LEVEL = 0.95
Direction = Literal["supported", "contradicted", "inconclusive", "too few seeds"]


@dataclass(frozen=True)
class Difference:
    """The mean of paired differences. Under `FEWEST_SEEDS` pairs it has no interval and no p-value."""

    mean: float
    n: int
    interval: tuple[float, float] | None = None
    p: float | None = None
    """Two-sided, against a difference of zero."""

    def direction(self, sign: int = 1) -> Direction:
        """Whether the interval agrees that the difference is positive or, for a `sign` of -1, negative."""
        if self.interval is None:
            return "too few seeds"
        low, high = sorted(sign * end for end in self.interval)
        return "supported" if low > 0 else "contradicted" if high < 0 else "inconclusive"

    def covers(self, effect: float) -> bool | None:
        return None if self.interval is None else self.interval[0] <= effect <= self.interval[1]


def paired(differences: Sequence[float], test_per_train: float = 0.0) -> Difference:
    """Student's t on one difference per seed, which on a fixed split covers seed noise only.

    Where seeds redraw the split, their training sets overlap. Then give the ratio of test rows to training rows, for
    the corrected resampled t-test (Nadeau and Bengio 2003).
    """
    n, mean = len(differences), float(np.mean(differences))
    if n < FEWEST_SEEDS:
        return Difference(mean, n)
    error = math.sqrt((1 / n + test_per_train) * np.var(differences, ddof=1))
    margin = float(stats.t.ppf((1 + LEVEL) / 2, n - 1)) * error
    p = float(2 * stats.t.sf(abs(mean) / error, n - 1)) if error else float(mean == 0)
    return Difference(mean, n, (mean - margin, mean + margin), p)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment. None stands for a comparison without a test, which does not count."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        floor = adjusted[index] = min(max(floor, (len(ranked) - rank) * p), 1.0)
    return adjusted
