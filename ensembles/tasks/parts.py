"""The parts of a fixed test set, in a run's predictions. `core/parts.py` says what they are for."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ensembles.core.parts import cut, pseudo_values
from ensembles.tasks.base import Predictions

PART = "part"
"""Predictions have this array, with each example's part, where groups or times decide the cut."""


def cut_of(predictions: Predictions) -> np.ndarray:
    """The part of each example. In tagging, an example is a sentence."""
    if PART in predictions:
        return predictions[PART]
    if "lengths" in predictions:
        return cut(len(predictions["lengths"]))
    return cut(len(predictions["labels"]))


def kept(predictions: Predictions, examples: np.ndarray) -> Predictions:
    """The predictions for the examples in this mask."""
    rows = examples
    if "lengths" in predictions:
        rows = examples.repeat(predictions["lengths"])
    selected = {}
    for name, array in predictions.items():
        selected[name] = array[examples] if name in ("lengths", PART) else array[rows]
    return selected


def jackknife(predictions: Predictions, score: Callable[[Predictions], Mapping[str, float]]) -> dict[str, list[float]]:
    """The pseudo-values of each metric that `score` gives."""
    return pseudo_values(lambda examples: score(kept(predictions, examples)), cut_of(predictions))


class LazyParts(Mapping[str, list[float]]):
    """A run's pseudo-values by metric. A report tests few of its metrics, so each is computed when it is asked for."""

    def __init__(
        self,
        metrics: Mapping[str, float],
        load: Callable[[], Predictions],
        score: Callable[[Predictions, str], Mapping[str, float]],
    ) -> None:
        """`score` gives at least the metric that it is asked for. `load` is called anew each time, to spare memory."""
        self._metrics, self._load, self._score = metrics, load, score
        self._known: dict[str, list[float]] = {}

    def __getitem__(self, metric: str) -> list[float]:
        if metric in self._metrics and metric not in self._known:
            self._known |= jackknife(self._load(), lambda some: self._score(some, metric))
        return self._known[metric]

    def __iter__(self) -> Iterator[str]:
        return (metric for metric in self._metrics if metric in self)

    def __len__(self) -> int:
        return len(list(iter(self)))
