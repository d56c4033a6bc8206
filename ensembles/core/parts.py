"""A fixed test set is cut into parts, so that the noise of its rows can be measured by a jackknife."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from ensembles.core.predictions import PART, Predictions, kept

PARTS = 20
CUT_SEED = 20
"""Committed records depend on the cut, so it comes from NumPy's RandomState, whose stream never changes."""


def cut(
    examples: int, groups: np.ndarray | None = None, times: np.ndarray | None = None, parts: int = PARTS
) -> np.ndarray:
    """The part of each test example, numbered from 0. With fewer examples or groups than `parts`, each is a part.

    Groups stay whole. Examples with times get consecutive parts, since neighbours in time tend to share their errors.
    All others are dealt out at random, since a file may be sorted by its labels.
    """
    # A unit is what stays whole: a group, the examples of one time, or else a single example.
    if groups is not None:
        _, unit_of_example = np.unique(groups, return_inverse=True)
    elif times is not None:
        _, unit_of_example = np.unique(times, return_inverse=True)
    else:
        unit_of_example = np.arange(examples)
    unit_sizes = np.bincount(unit_of_example)
    unit_count = len(unit_sizes)

    if times is None:
        order = np.random.RandomState(CUT_SEED).permutation(unit_count)
    else:
        mean_times = np.bincount(unit_of_example, weights=times) / unit_sizes
        order = np.argsort(mean_times, kind="stable")
    place_of_unit = np.argsort(order)  # Sorting a permutation inverts it.

    # In that order, the units are cut into stretches of about equal length.
    part_count = min(parts, unit_count)
    return place_of_unit[unit_of_example] * part_count // unit_count


def pseudo_values(score: Callable[[np.ndarray], Mapping[str, float]], part: np.ndarray) -> dict[str, list[float]]:
    """Each metric's B·m − (B−1)·m₋ᵦ for the B parts, where m₋ᵦ is its score without part b.

    `score` gets a mask of the examples to keep. A metric is left out if it cannot be computed without some part, as
    the AUC cannot without the only positive example.
    """
    count = int(part.max()) + 1
    if count < 2:
        return {}
    whole = score(np.ones(len(part), dtype=bool))
    without = [score(part != number) for number in range(count)]
    values = {}
    for metric, value in whole.items():
        if all(metric in scores for scores in without):
            values[metric] = [count * value - (count - 1) * scores[metric] for scores in without]
    return values


def cut_of(predictions: Predictions) -> np.ndarray:
    """The part of each example. In tagging, an example is a sentence."""
    if PART in predictions:
        return predictions[PART]
    if "lengths" in predictions:
        return cut(len(predictions["lengths"]))
    return cut(len(predictions["labels"]))


def jackknife(predictions: Predictions, score: Callable[[Predictions], Mapping[str, float]]) -> dict[str, list[float]]:
    """The pseudo-values of each metric that `score` gives."""

    def score_of(examples: np.ndarray) -> Mapping[str, float]:
        return score(kept(predictions, examples))

    return pseudo_values(score_of, cut_of(predictions))


class LazyParts(Mapping[str, list[float]]):
    """A run's pseudo-values by metric. A report tests few of its metrics, so each is computed when it is asked for."""

    def __init__(self, metrics: Collection[str], compute: Callable[[str], Mapping[str, list[float]]]) -> None:
        """`compute` may give further metrics. It should load the predictions anew each time, to spare memory."""
        self._metrics = list(metrics)
        self._compute = compute
        self._known: dict[str, list[float]] = {}
        self._tried: set[str] = set()

    def add(self, known: Mapping[str, list[float]]) -> None:
        """Take pseudo-values that were computed while the predictions were at hand."""
        self._known |= known

    def __getitem__(self, metric: str) -> list[float]:
        if metric in self._metrics and metric not in self._known and metric not in self._tried:
            self.add(self._compute(metric))
            self._tried.add(metric)
        return self._known[metric]

    def __iter__(self) -> Iterator[str]:
        # `in` computes a metric's pseudo-values, and is false if it has none.
        return (metric for metric in self._metrics if metric in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
