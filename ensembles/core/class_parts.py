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
    hits = _sums_by_bin(part, values=answers == labels, bins=labels, width=classes)
    given = _sums_by_bin(part, values=None, bins=answers, width=classes)
    counts = _sums_by_bin(part, values=None, bins=labels, width=classes)
    rows = counts.sum(1)

    true = metrics.true_probabilities(probs, labels)
    confidence, right = metrics.confidence_and_hits(probs, labels)
    bins = metrics.confidence_bins(confidence)
    overconfidence = _sums_by_bin(part, values=confidence - right, bins=bins, width=metrics.CALIBRATION_BINS)
    scores = {
        "accuracy": hits.sum(1) / rows,
        "f1": metrics.macro_f1(hits, given, counts),
        "balanced_accuracy": metrics.mean_recall(hits, counts),
        "nll": _sums(part, metrics.log_losses(true)) / rows,
        "brier": _sums(part, metrics.brier_losses(probs, true)) / rows,
        "ece": np.abs(overconfidence).sum(1) / rows,
    }
    return {name: _pseudo_values(values) for name, values in scores.items()}


def mean_parts(losses: np.ndarray, part: np.ndarray) -> list[float]:
    """The pseudo-values of the mean of one number for each row."""
    rows = _sums(part, values=None)
    return _pseudo_values(_sums(part, losses) / rows)


def average_precision_parts(
    probs: np.ndarray, labels: np.ndarray, rare: int, part: np.ndarray
) -> dict[str, list[float]]:
    """The pseudo-values of PR-AUC. There are none if leaving out some part leaves only one class."""
    counts = _sums_by_bin(part, values=None, bins=labels, width=int(labels.max()) + 1)
    classes_present = (counts > 0).sum(1)
    if classes_present.min() < 2:
        return {}
    sorted_rows = np.argsort(part, kind="stable")
    part_ends = np.bincount(part).cumsum()
    rows_by_part = np.split(sorted_rows, part_ends[:-1])
    by_class = []
    for number in metrics.ranked_classes(probs, labels, rare):
        scores = np.ascontiguousarray(probs[:, number])
        by_class.append(_average_precisions(scores, labels == number, part, rows_by_part))
    # A class that lies wholly in one part has no score without it, and the mean is then over the others.
    return {"pr_auc": _pseudo_values(np.nanmean(by_class, axis=0))}


def _average_precisions(
    scores: np.ndarray, positive: np.ndarray, part: np.ndarray, rows_by_part: list[np.ndarray]
) -> np.ndarray:
    """One class's average precision [B + 1].

    Each positive example's score is a threshold. The rows that reach it are flagged, and the positive ones among them
    are found. Leaving out a part takes its rows off both counts.
    """
    order = np.argsort(scores[positive])
    thresholds = scores[positive][order]
    part_of_threshold = part[positive][order]
    flagged = metrics.count_at_least(scores, thresholds)
    found = metrics.count_at_least(thresholds, thresholds)
    precisions = [(found / flagged).mean()]
    for number, rows in enumerate(rows_by_part):
        outside = part_of_threshold != number
        if not outside.any():
            precisions.append(np.nan)
            continue
        flagged_outside = flagged - metrics.count_at_least(scores[rows], thresholds)
        found_outside = found - metrics.count_at_least(thresholds[~outside], thresholds)
        precisions.append((found_outside[outside] / flagged_outside[outside]).mean())
    return np.array(precisions)


def _sums(part: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """[B + 1]: the values' sum or, without values, the number of rows."""
    in_one_bin = _sums_by_bin(part, values, bins=0, width=1)
    return in_one_bin[:, 0]


def _sums_by_bin(part: np.ndarray, values: np.ndarray | None, bins: np.ndarray | int, width: int) -> np.ndarray:
    """[B + 1, width]: the values' sum in each bin or, without values, the number of rows."""
    parts = int(part.max()) + 1
    cells = part * width + bins  # Each row's place in a flattened table of parts by bins.
    by_part = np.bincount(cells, weights=values, minlength=parts * width).reshape(parts, width)
    total = by_part.sum(0)
    return np.vstack([total, total - by_part])


def _pseudo_values(scores: np.ndarray) -> list[float]:
    whole = scores[0]
    without = scores[1:]
    parts = len(without)
    return (parts * whole - (parts - 1) * without).tolist()
