"""From probabilities to answers, where the likeliest class is not the best answer for the metric."""

from typing import Literal

import numpy as np

from ensembles.core.metrics import SMALLEST_PROBABILITY, macro_f1, mean_recall

Decided = Literal["f1", "balanced_accuracy"]
"""The metrics that a threshold can be chosen for."""
TILTS = np.linspace(0, 1.5, 16)


def best_factors(probs: np.ndarray, labels: np.ndarray, metric: Decided, shares: np.ndarray) -> tuple[float, ...]:
    """Factors for the classes' probabilities, such that the largest product is the best answer on these rows.

    With two classes, the first factor is the threshold for the second class's probability, and every threshold is
    tried. With more, each probability is divided by a power of its class's share of the training rows.
    """
    if probs.shape[1] == 2:
        threshold = _best_threshold(probs[:, 1].astype(np.float64), labels, metric)
        return threshold, 1 - threshold
    classes, tried = probs.shape[1], np.maximum(shares, SMALLEST_PROBABILITY) ** -TILTS[:, None] * (shares > 0)
    answers = [(probs * factors).argmax(1) for factors in tried]
    hits = np.array([np.bincount(labels[each == labels], minlength=classes) for each in answers])
    given = np.array([np.bincount(each, minlength=classes) for each in answers])
    best = tried[_score(hits, given, np.bincount(labels, minlength=classes), metric).argmax()]
    return tuple((best / best.sum()).tolist())


def _best_threshold(scores: np.ndarray, labels: np.ndarray, metric: Decided) -> float:
    """The best of 0.5 and the midpoints between neighbouring scores. Of equally good ones, the nearest to 0.5."""
    distinct, counts = np.unique(scores), np.bincount(labels, minlength=2)
    if not counts.all():
        return 0.5
    cuts = np.append((distinct[1:] + distinct[:-1]) / 2, 0.5)
    cuts = cuts[np.argsort(np.abs(cuts - 0.5), kind="stable")]
    below = [np.searchsorted(np.sort(scores[labels == c]), cuts, side="right") for c in (0, 1)]
    hits = np.stack((below[0], counts[1] - below[1]), axis=1)
    given = np.stack((below[0] + below[1], len(labels) - below[0] - below[1]), axis=1)
    return float(cuts[_score(hits, given, counts, metric).round(12).argmax()])


def _score(hits: np.ndarray, given: np.ndarray, counts: np.ndarray, metric: Decided) -> np.ndarray:
    """The metric of R rules, from how often each gives each class rightly [R, C], and at all. `counts` is [C]."""
    if metric == "f1":
        return macro_f1(hits, given, counts)
    return mean_recall(hits, counts)
