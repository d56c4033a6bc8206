"""From probabilities to answers, where the likeliest class is not the best answer for the metric."""

from typing import Literal

import numpy as np

from ensembles.core.metrics import SMALLEST_PROBABILITY, macro_f1, mean_recall

Decided = Literal["f1", "balanced_accuracy"]
"""The metrics that a threshold can be chosen for."""
TILTS = np.linspace(0, 1.5, 16)
"""The powers of a class's share that are tried. 0 leaves the probabilities alone, and 1 undoes the classes' prior."""


def best_factors(probs: np.ndarray, labels: np.ndarray, metric: Decided, shares: np.ndarray) -> tuple[float, ...]:
    """Factors for the classes' probabilities, such that the largest product is the best answer on these rows.

    With two classes, the first factor is the threshold for the second class's probability, and every threshold is
    tried. With more, each probability is divided by a power of its class's share of the training rows.
    """
    if probs.shape[1] == 2:
        threshold = _best_threshold(probs[:, 1].astype(np.float64), labels, metric)
        return threshold, 1 - threshold

    classes = probs.shape[1]
    positive_shares = np.maximum(shares, SMALLEST_PROBABILITY)
    candidates = positive_shares ** -TILTS[:, None]  # [tilts, C]
    candidates = candidates * (shares > 0)  # A class without training rows is never the answer.
    hits = []
    given = []
    for factors in candidates:
        answers = (probs * factors).argmax(1)
        is_right = answers == labels
        hits.append(np.bincount(labels[is_right], minlength=classes))
        given.append(np.bincount(answers, minlength=classes))
    counts = np.bincount(labels, minlength=classes)
    quality = _score(np.array(hits), np.array(given), counts, metric)
    best = candidates[quality.argmax()]
    return tuple((best / best.sum()).tolist())


def _best_threshold(scores: np.ndarray, labels: np.ndarray, metric: Decided) -> float:
    """The best of 0.5 and the midpoints between neighbouring scores. Of equally good ones, the nearest to 0.5."""
    counts = np.bincount(labels, minlength=2)
    if not counts.all():
        return 0.5
    distinct = np.unique(scores)
    midpoints = (distinct[1:] + distinct[:-1]) / 2
    cuts = np.append(midpoints, 0.5)
    # Those nearest to 0.5 come first, since `argmax` below takes the first of equals.
    distances = np.abs(cuts - 0.5)
    cuts = cuts[np.argsort(distances, kind="stable")]

    # A row at or below a cut is answered with the first class.
    negative_scores = np.sort(scores[labels == 0])
    positive_scores = np.sort(scores[labels == 1])
    true_negatives = np.searchsorted(negative_scores, cuts, side="right")
    false_negatives = np.searchsorted(positive_scores, cuts, side="right")
    true_positives = len(positive_scores) - false_negatives
    negatives = true_negatives + false_negatives
    hits = np.stack((true_negatives, true_positives), axis=1)
    given = np.stack((negatives, len(labels) - negatives), axis=1)
    quality = _score(hits, given, counts, metric).round(12)  # Rounding errors must not break a tie.
    return float(cuts[quality.argmax()])


def _score(hits: np.ndarray, given: np.ndarray, counts: np.ndarray, metric: Decided) -> np.ndarray:
    """The metric [R] of R rules for answering.

    `given` [R, C] counts how often a rule answers with a class, `hits` [R, C] how often that answer is right, and
    `counts` [C] the rows of each class.
    """
    if metric == "f1":
        return macro_f1(hits, given, counts)
    return mean_recall(hits, counts)
