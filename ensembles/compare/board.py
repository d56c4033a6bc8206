"""A leaderboard's measurements, and what can be concluded from them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensembles.metrics import LOWER_IS_BETTER
from ensembles.report.statistics import Difference, corrected, paired

COSTS = {"parameters": "parameters", "flops": "training FLOPs", "predict_seconds": "prediction time"}


@dataclass(frozen=True)
class Entry:
    """One method's measurements."""

    method: str
    K: int
    marks: list[str]
    runs: list[str]
    """The id of each seed's run."""
    values: dict[str, list[float]]
    """Test scores and costs, one for each seed. Prediction is timed on the first seed alone."""
    reliability: np.ndarray
    """[2, 3, bins]: `bin_sums` over all seeds, before and after temperature scaling."""

    @property
    def label(self) -> str:
        return self.method + (f" ({', '.join(self.marks)})" if self.marks else "")

    def mean(self, name: str) -> float:
        return statistics.fmean(self.values[name])


@dataclass(frozen=True)
class Board:
    entries: Sequence[Entry]
    metric: str
    seeds: Sequence[int]
    test_per_train: float
    """The ratio of test to training examples where seeds redraw the test set, and otherwise 0."""

    @property
    def ranked(self) -> list[Entry]:
        """The best first. An oracle is no contender, so it is not among them."""
        fair = [entry for entry in self.entries if "oracle" not in entry.marks]
        return sorted(fair, key=lambda entry: (-self._quality(entry), entry.method))

    @property
    def listed(self) -> list[Entry]:
        return [*self.ranked, *(entry for entry in self.entries if "oracle" in entry.marks)]

    def _quality(self, entry: Entry) -> float:
        return round(sign(self.metric) * entry.mean(self.metric), 12)  # Equal accuracies may differ in the last bit.

    def against(self, reference: Entry, metric: str) -> dict[str, Difference]:
        """Each other contender minus the reference, seed by seed. These comparisons are one family."""
        others = [entry for entry in self.ranked if entry is not reference]
        gaps = [np.subtract(entry.values[metric], reference.values[metric]).tolist() for entry in others]
        tests = corrected([paired(gap, self.test_per_train) for gap in gaps])
        return {entry.method: test for entry, test in zip(others, tests, strict=True)}

    def front(self, cost: str) -> list[Entry]:
        """The Pareto front, from the cheapest: no other method is as good and as cheap, and better in either."""
        points = [(entry, entry.mean(cost), self._quality(entry)) for entry in self.ranked if cost in entry.values]
        return [
            entry
            for entry, price, quality in sorted(points, key=lambda point: point[1])
            if not any(p <= price and q >= quality and (p, q) != (price, quality) for _, p, q in points)
        ]


def sign(metric: str) -> int:
    return -1 if metric.removesuffix("_scaled") in LOWER_IS_BETTER else 1


def separated(difference: Difference) -> bool:
    return difference.direction() in ("supported", "contradicted")


def verdict(difference: Difference, metric: str) -> str:
    """The claims' rule, in a leaderboard's words."""
    direction = difference.direction(sign(metric))
    return {"supported": "better", "contradicted": "worse", "inconclusive": "cannot separate"}.get(direction, direction)
