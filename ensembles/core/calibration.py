"""Temperature scaling (Guo et al. 2017), split conformal intervals, and the counts behind reliability diagrams."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri

from ensembles.core.metrics import CALIBRATION_BINS, SMALLEST_PROBABILITY, confidence_and_hits, confidence_bins

HOTTEST = 50.0
"""A temperature is searched between this and its inverse."""
COVERAGE = 0.9
"""An interval is to hold the target this often."""
NORMAL_REACH = float(ndtri((1 + COVERAGE) / 2))
"""Such an interval of a normal distribution reaches this many standard deviations from the mean."""


def scaled(probs: np.ndarray, temperature: float) -> np.ndarray:
    scaled_logs = log_softmax(_logs(probs) / temperature, axis=1)
    return np.exp(scaled_logs)


def fit_temperature(probs: np.ndarray, labels: np.ndarray) -> float:
    """The temperature with the lowest NLL. If all answers are right, the best one would be 0, so it stays 1."""
    if (probs.argmax(1) == labels).all():
        return 1.0
    known = labels < probs.shape[1]  # No temperature helps with a tag that the model lacks.
    logs = _logs(probs[known])
    labels = labels[known]
    rows = np.arange(len(labels))

    def nll(log_temperature: float) -> float:
        scaled_logs = log_softmax(logs / math.exp(log_temperature), axis=1)
        return -scaled_logs[rows, labels].mean()

    bound = math.log(HOTTEST)
    best = minimize_scalar(nll, bounds=(-bound, bound), method="bounded")
    return math.exp(best.x)


def bin_sums(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Three rows, with the examples in each of ECE's bins, their summed confidence, and how many of them are right."""
    confidence, right = confidence_and_hits(probs, labels)
    bins = confidence_bins(confidence)
    examples = np.bincount(bins, minlength=CALIBRATION_BINS)
    summed_confidence = np.bincount(bins, weights=confidence, minlength=CALIBRATION_BINS)
    hits = np.bincount(bins, weights=right, minlength=CALIBRATION_BINS)
    return np.stack([examples, summed_confidence, hits])


def conformal_reach(misses: np.ndarray) -> float:
    """How many standard deviations an interval must reach, given how many the held-out examples were off by.

    That is the ceil(0.9 (n + 1))-th smallest miss. Under nine examples there is none, and no guarantee: the interval
    then holds them all, and is at least the normal one.
    """
    # Rounding first keeps a whole number that came out a hair too large from going up to the next.
    position = COVERAGE * (len(misses) + 1)
    rank = math.ceil(round(position, ndigits=9))
    if rank > len(misses):
        return float(misses.max(initial=NORMAL_REACH))  # The largest miss, or the normal reach if that is larger.
    return float(np.sort(misses)[rank - 1])


def interval_sums(misses: np.ndarray) -> np.ndarray:
    """The three rows of `bin_sums`, for predicted numbers.

    Each bin stands for one level of the normal interval, such as 90%, and holds all the examples. Their confidence is
    that level, and a hit is an example inside that interval.
    """
    count = len(misses)
    levels = (np.arange(CALIBRATION_BINS) + 0.5) / CALIBRATION_BINS
    reaches = ndtri((1 + levels) / 2)
    examples = np.full(CALIBRATION_BINS, count)
    summed_confidence = levels * count
    hits = np.searchsorted(np.sort(misses), reaches, side="right")
    return np.stack([examples, summed_confidence, hits])


def _logs(probs: np.ndarray) -> np.ndarray:
    floored = np.maximum(probs.astype(np.float64), SMALLEST_PROBABILITY)
    return np.log(floored)
