"""Scores of predicted probabilities, which are fractions and never percentages, and of predicted numbers.

The scores of classes equal scikit-learn's, as the tests show. They are written out here since a jackknife needs their
pieces, and since that is quicker on many rows. SciPy is slow to import, so it waits until it is needed.
"""

import numpy as np

CALIBRATION_BINS = 15
SMALLEST_PROBABILITY = 1e-12


def true_probabilities(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The probability that each example's true label gets, with shape [N]. It is 0 for a label that the model lacks."""
    known = labels < probs.shape[1]
    rows = np.arange(len(labels))
    columns = np.where(known, labels, 0)  # Any column will do for an unknown label, whose probability is zeroed.
    return probs[rows, columns] * known


def log_losses(true: np.ndarray) -> np.ndarray:
    """Each example's NLL [N], from the probability of its true label."""
    floored = np.maximum(true.astype(np.float64), SMALLEST_PROBABILITY)
    return -np.log(floored)


def brier_losses(probs: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Each example's Brier score [N]. It sums over the classes, so it lies in [0, 2]."""
    # The squared distance from the one-hot label, multiplied out: Σp² − 2·p_true + 1.
    sum_of_squares = np.square(probs, dtype=np.float64).sum(1)
    return sum_of_squares - 2 * true.astype(np.float64) + 1


def confidence_and_hits(probs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's largest probability [N], and whether that is its label's."""
    likeliest = probs.argmax(1)
    rows = np.arange(len(labels))
    confidence = probs[rows, likeliest].astype(np.float64)
    return confidence, likeliest == labels


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    bins = (confidence * CALIBRATION_BINS).astype(int)
    return np.minimum(bins, CALIBRATION_BINS - 1)  # A confidence of 1 belongs to the last bin.


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    overconfidence = np.bincount(confidence_bins(confidence), weights=confidence - correct)
    return float(np.abs(overconfidence).sum() / len(confidence))


def probability_metrics(probs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The NLL, Brier score and calibration error of probs [N, C]."""
    true = true_probabilities(probs, labels)
    return {
        "nll": float(log_losses(true).mean()),
        "brier": float(brier_losses(probs, true).mean()),
        "ece": calibration_error(*confidence_and_hits(probs, labels)),
    }


def classification_metrics(
    probs: np.ndarray, labels: np.ndarray, predicted: np.ndarray | None = None, rare: int = 1
) -> dict[str, float]:
    """`predicted` are the answers, by default the likeliest classes. Of two classes, PR-AUC is the `rare` one's."""
    if predicted is None:
        predicted = probs.argmax(1)
    scores = {"accuracy": float((predicted == labels).mean())}
    if labels.min() != labels.max():
        if probs.shape[1] == 2:
            scores["auc"] = roc_auc(probs[:, 1], labels == 1)
        ranked = ranked_classes(probs, labels, rare)
        precisions = [average_precision(probs[:, label], labels == label) for label in ranked]
        scores["pr_auc"] = float(np.mean(precisions))
    classes = max(probs.shape[1], int(labels.max()) + 1)
    hits = np.bincount(labels, weights=predicted == labels, minlength=classes)
    given = np.bincount(predicted, minlength=classes)
    counts = np.bincount(labels, minlength=classes)
    scores["f1"] = float(macro_f1(hits, given, counts))
    scores["balanced_accuracy"] = float(mean_recall(hits, counts))
    return scores | probability_metrics(probs, labels)


def macro_f1(hits: np.ndarray, given: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean F1 of the classes that occur.

    For each class [..., C], `given` says how often it was the answer, `counts` how often the label, and `hits` both.
    """
    return _mean_share(2 * hits, given + counts)


def mean_recall(hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The balanced accuracy, from the same counts as `macro_f1`."""
    return _mean_share(hits, counts)


def _mean_share(right: np.ndarray, out_of: np.ndarray) -> np.ndarray:
    """The mean of `right / out_of` over the classes [..., C], leaving out those whose `out_of` is 0."""
    shares = right / np.maximum(out_of, 1)
    classes_present = (out_of > 0).sum(-1)
    return shares.sum(-1) / classes_present


def ranked_classes(probs: np.ndarray, labels: np.ndarray, rare: int) -> list[int]:
    """The classes over which PR-AUC is the mean: the rare one of two, or else all that occur."""
    classes = probs.shape[1]
    if classes == 2:
        return [rare]
    counts = np.bincount(labels)[:classes]  # Without the labels that the model lacks.
    return np.flatnonzero(counts).tolist()


def count_at_least(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many of the scores reach each threshold. Sorted thresholds are much quicker."""
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean precision, over the thresholds that just let in each positive example."""
    thresholds = np.sort(scores[positive])
    found = count_at_least(thresholds, thresholds)
    flagged = count_at_least(scores, thresholds)
    return float((found / flagged).mean())


def roc_auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive example scores above a negative one. A tie counts half."""
    positives = np.sort(scores[positive])
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, positives, side="left").sum()
    below_or_tied = np.searchsorted(negatives, positives, side="right").sum()
    return float((below + below_or_tied) / (2 * len(positives) * len(negatives)))


def member_metrics(choices: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Mean accuracy and mean pairwise disagreement of the members' decisions [N, K]. Empty for one member."""
    members = choices.shape[1]
    if members < 2:
        return {}
    disagreements = []
    for member in range(members):
        for other in range(member):
            differs = choices[:, member] != choices[:, other]
            disagreements.append(differs.mean())
    right = choices == labels[:, None]
    return {"member_accuracy": float(right.mean()), "disagreement": float(np.mean(disagreements))}


def entropy(probs: np.ndarray) -> np.ndarray:
    """The uncertainty of each distribution along the last axis, in nats."""
    from scipy.special import entr

    return entr(probs.astype(np.float64)).sum(-1)


def mutual_information(member_probs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of N examples, the part of the uncertainty that comes from the members' disagreement, in nats."""
    shares = weights.astype(np.float64) / weights.sum(1, keepdims=True, dtype=np.float64)
    mean_probs = np.einsum("nk,nkc->nc", shares, member_probs.astype(np.float64))
    mean_entropy = (shares * entropy(member_probs)).sum(1)
    return np.maximum(entropy(mean_probs) - mean_entropy, 0)  # Rounding may take the difference below zero.


def gaussian_nll(errors: np.ndarray, variance: np.ndarray | float) -> float:
    """The mean negative log density of errors [N] under centred normal distributions."""
    twice_nll = np.log(2 * np.pi * variance) + np.square(errors) / variance
    return float(twice_nll.mean() / 2)


def error_metrics(mean: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The scores of predicted numbers [N]. Labels that are all equal have no `r2`."""
    errors = labels - mean
    squared = np.square(errors).mean()
    scores = {"rmse": float(np.sqrt(squared)), "mae": float(np.abs(errors).mean())}
    if labels.min() != labels.max():
        scores["r2"] = float(1 - squared / labels.var())
    return scores


def regression_metrics(mean: np.ndarray, variance: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The scores of normal distributions [N]."""
    from scipy.special import ndtr

    errors = labels - mean
    sd = np.sqrt(variance)
    z = errors / sd
    # A normal distribution's CRPS is sd · (z·(2Φ(z) − 1) + 2φ(z) − 1/√π).
    cdf = ndtr(z)
    twice_density = np.sqrt(2 / np.pi) * np.exp(-np.square(z) / 2)
    crps = sd * (z * (2 * cdf - 1) + twice_density - 1 / np.sqrt(np.pi))
    return error_metrics(mean, labels) | {"nll": gaussian_nll(errors, variance), "crps": float(crps.mean())}
