"""Scores of predicted probabilities, which are fractions and never percentages, and of predicted numbers.

SciPy and scikit-learn take seconds to import, so they wait until a score is computed.
"""

import numpy as np

IN_TARGET_UNITS = frozenset({"rmse", "mae", "crps"})
LOWER_IS_BETTER = frozenset({"nll", "brier", "ece"}) | IN_TARGET_UNITS
CALIBRATION_BINS = 15
SMALLEST_PROBABILITY = 1e-12


def sign(metric: str) -> int:
    """1 for a metric whose higher values are better, and -1 for one whose lower values are."""
    return -1 if metric.removesuffix("_scaled") in LOWER_IS_BETTER else 1


def true_probabilities(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The probability that each example's true label gets, with shape [N]. It is 0 for a label that the model lacks."""
    known = labels < probs.shape[1]
    return probs[np.arange(len(labels)), labels * known] * known


def probability_metrics(probs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The NLL, Brier score and calibration error of probs [N, C]. Brier's sums over classes, so it lies in [0, 2]."""
    probs = probs.astype(np.float64)
    true = true_probabilities(probs, labels)
    return {
        "nll": float(-np.log(np.maximum(true, SMALLEST_PROBABILITY)).mean()),
        "brier": float((np.square(probs).sum(1) - 2 * true + 1).mean()),
        "ece": calibration_error(probs.max(1), probs.argmax(1) == labels),
    }


def classification_metrics(
    probs: np.ndarray, labels: np.ndarray, predicted: np.ndarray | None = None, rare: int = 1
) -> dict[str, float]:
    """`predicted` are the answers, by default the likeliest classes. Of two classes, PR-AUC is the `rare` one's."""
    from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

    predicted = probs.argmax(1) if predicted is None else predicted
    scores = {"accuracy": float((predicted == labels).mean())}
    if labels.min() != labels.max():
        scores |= {"auc": float(roc_auc_score(labels, probs[:, 1]))} if probs.shape[1] == 2 else {}
        scored = [rare] if probs.shape[1] == 2 else np.unique(labels[labels < probs.shape[1]])
        scores["pr_auc"] = float(np.mean([average_precision_score(labels == c, probs[:, c]) for c in scored]))
    scores["f1"] = float(f1_score(labels, predicted, average="macro", zero_division=0))
    counts = np.bincount(labels)
    scores["balanced_accuracy"] = float(
        (np.bincount(labels, predicted == labels)[counts > 0] / counts[counts > 0]).mean()
    )
    return scores | probability_metrics(probs, labels)


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - correct)).sum() / len(confidence))


def member_metrics(choices: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Mean accuracy and mean pairwise disagreement of the members' decisions [N, K]. Empty for one member."""
    members = choices.shape[1]
    if members < 2:
        return {}
    pairs = [(choices[:, i] != choices[:, j]).mean() for i in range(members) for j in range(i)]
    return {"member_accuracy": float((choices == labels[:, None]).mean()), "disagreement": float(np.mean(pairs))}


def entropy(probs: np.ndarray) -> np.ndarray:
    """The uncertainty of each distribution along the last axis, in nats."""
    from scipy.special import entr

    return entr(probs.astype(np.float64)).sum(-1)


def mutual_information(member_probs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of N examples, the part of the uncertainty that comes from the members' disagreement, in nats."""
    shares = weights.astype(np.float64) / weights.sum(1, keepdims=True, dtype=np.float64)
    mean = np.einsum("nk,nkc->nc", shares, member_probs.astype(np.float64))
    return np.maximum(entropy(mean) - (shares * entropy(member_probs)).sum(1), 0)


def gaussian_nll(errors: np.ndarray, variance: np.ndarray | float) -> float:
    """The mean negative log density of errors [N] under centred normal distributions."""
    return float((np.log(2 * np.pi * variance) + np.square(errors) / variance).mean() / 2)


def regression_metrics(mean: np.ndarray, variance: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The scores of normal distributions [N]. Labels that are all equal have no `r2`."""
    from scipy.special import ndtr

    errors, sd = labels - mean, np.sqrt(variance)
    z, squared = errors / sd, np.square(errors).mean()
    crps = sd * (z * (2 * ndtr(z) - 1) + np.sqrt(2 / np.pi) * np.exp(-np.square(z) / 2) - 1 / np.sqrt(np.pi))
    return {
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.abs(errors).mean()),
        **({"r2": float(1 - squared / labels.var())} if np.ptp(labels) else {}),
        "nll": gaussian_nll(errors, variance),
        "crps": float(crps.mean()),
    }


def written(value: float, metric: str, signed: bool = False) -> str:
    """A score as text: four decimals or, in the target's units, which may have any size, four significant digits."""
    return format(value, "+" * signed + ("#.4g" if metric in IN_TARGET_UNITS else ".4f")).removesuffix(".")
