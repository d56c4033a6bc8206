"""Temperature scaling (Guo et al. 2017), split conformal intervals, and the counts behind reliability diagrams."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri

from ensembles.core.metrics import CALIBRATION_BINS, SMALLEST_PROBABILITY, confidence_and_hits, confidence_bins

HOTTEST = 50.0
COVERAGE = 0.9
"""An interval is to hold the target this often."""
NORMAL_REACH = float(ndtri((1 + COVERAGE) / 2))
"""Such an interval of a normal distribution reaches this many standard deviations from the mean."""


def scaled(probs: np.ndarray, temperature: float) -> np.ndarray:
    return np.exp(log_softmax(_logs(probs) / temperature, axis=1))


def fit_temperature(probs: np.ndarray, labels: np.ndarray) -> float:
    """The temperature with the lowest NLL. Without a single error that would be 0, and so it is left at 1."""
    if (probs.argmax(1) == labels).all():
        return 1.0
    known = labels < probs.shape[1]  # No temperature helps with a tag that the model lacks.
    logs, labels, rows = _logs(probs[known]), labels[known], np.arange(known.sum())

    def nll(log_temperature: float) -> float:
        return -log_softmax(logs / math.exp(log_temperature), axis=1)[rows, labels].mean()

    return math.exp(minimize_scalar(nll, bounds=(-math.log(HOTTEST), math.log(HOTTEST)), method="bounded").x)


def bin_sums(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Three rows, with the examples in each of ECE's bins, their summed confidence, and how many of them are right."""
    confidence, right = confidence_and_hits(probs, labels)
    bins = confidence_bins(confidence)
    return np.stack([np.bincount(bins, weights, CALIBRATION_BINS) for weights in (None, confidence, right)])


def conformal_reach(misses: np.ndarray) -> float:
    """How many standard deviations an interval must reach, given how many the held-out examples were off by.

    That is the ceil(0.9 (n + 1))-th smallest miss. Under nine examples there is none, and no guarantee: the interval
    then holds them all, and is at least the normal one.
    """
    rank = math.ceil(round(COVERAGE * (len(misses) + 1), 9))
    return float(np.sort(misses)[rank - 1] if rank <= len(misses) else misses.max(initial=NORMAL_REACH))


def interval_sums(misses: np.ndarray) -> np.ndarray:
    """`bin_sums` for numbers: each bin is a level of the normal interval, and a hit is an example inside it."""
    levels, count = (np.arange(CALIBRATION_BINS) + 0.5) / CALIBRATION_BINS, len(misses)
    inside = np.searchsorted(np.sort(misses), ndtri((1 + levels) / 2), side="right")
    return np.stack([np.full(CALIBRATION_BINS, count), levels * count, inside])


def _logs(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs.astype(np.float64), SMALLEST_PROBABILITY))
