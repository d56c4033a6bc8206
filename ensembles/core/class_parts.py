"""A classifier's pseudo-values from one pass over its predictions. They equal those of `parts.jackknife`.

Each array of scores here has B + 1 entries: first the score on all rows, and then the score without each part.
"""

import numpy as np

from ensembles.core import metrics


def summed_parts(
    probs: np.ndarray, labels: np.ndarray, answers: np.ndarray, part: np.ndarray
) -> dict[str, list[float]]:
    """The pseudo-values of the metrics that follow from sums over the rows."""
    if part.max() == 0:
        return {}
    classes = max(probs.shape[1], int(labels.max()) + 1)
    hits = _sums(part, answers == labels, labels, classes)
    given = _sums(part, None, answers, classes)
    counts = _sums(part, None, labels, classes)
    rows = counts.sum(1)

    true = metrics.true_probabilities(probs, labels)
    confidence, right = metrics.confidence_and_hits(probs, labels)
    gaps = _sums(part, confidence - right, metrics.confidence_bins(confidence), metrics.CALIBRATION_BINS)
    scores = {
        "accuracy": hits.sum(1) / rows,
        "f1": metrics.macro_f1(hits, given, counts),
        "balanced_accuracy": metrics.mean_recall(hits, counts),
        "nll": _sums(part, metrics.log_losses(true))[:, 0] / rows,
        "brier": _sums(part, metrics.brier_losses(probs, true))[:, 0] / rows,
        "ece": np.abs(gaps).sum(1) / rows,
    }
    return {name: _pseudo_values(values) for name, values in scores.items()}


def mean_parts(losses: np.ndarray, part: np.ndarray) -> list[float]:
    """The pseudo-values of the mean of one number for each row."""
    return _pseudo_values(_sums(part, losses)[:, 0] / _sums(part, None)[:, 0])


def average_precision_parts(
    probs: np.ndarray, labels: np.ndarray, rare: int, part: np.ndarray
) -> dict[str, list[float]]:
    """The pseudo-values of PR-AUC, unless the rows of some part are needed to have two classes."""
    counts = _sums(part, None, labels, int(labels.max()) + 1)
    if (counts > 0).sum(1).min() < 2:
        return {}
    by_part = np.split(np.argsort(part, kind="stable"), np.bincount(part).cumsum()[:-1])
    by_class = []
    for number in metrics.ranked_classes(probs, labels, rare):
        scores = np.ascontiguousarray(probs[:, number])
        by_class.append(_average_precisions(scores, labels == number, part, by_part))
    # A class that lies wholly in one part has no score without it, and the mean is then over the others.
    return {"pr_auc": _pseudo_values(np.nanmean(by_class, axis=0))}


def _average_precisions(
    scores: np.ndarray, positive: np.ndarray, part: np.ndarray, by_part: list[np.ndarray]
) -> np.ndarray:
    order = np.argsort(scores[positive])
    thresholds = scores[positive][order]
    own_part = part[positive][order]
    flagged = metrics.count_at_least(scores, thresholds)
    found = metrics.count_at_least(thresholds, thresholds)
    precisions = [(found / flagged).mean()]
    for number, rows in enumerate(by_part):
        outside = own_part != number
        if not outside.any():
            precisions.append(np.nan)
            continue
        flagged_outside = flagged - metrics.count_at_least(scores[rows], thresholds)
        found_outside = found - metrics.count_at_least(thresholds[~outside], thresholds)
        precisions.append((found_outside[outside] / flagged_outside[outside]).mean())
    return np.array(precisions)


def _sums(part: np.ndarray, values: np.ndarray | None, bins: np.ndarray | int = 0, width: int = 1) -> np.ndarray:
    """[B + 1, width]: the values' sum in each bin or, without values, the number of rows."""
    parts = int(part.max()) + 1
    in_each = np.bincount(part * width + bins, values, parts * width).reshape(parts, width)
    total = in_each.sum(0)
    return np.vstack([total, total - in_each])


def _pseudo_values(scores: np.ndarray) -> list[float]:
    whole = scores[0]
    without = scores[1:]
    parts = len(without)
    return (parts * whole - (parts - 1) * without).tolist()
