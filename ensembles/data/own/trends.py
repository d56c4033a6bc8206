"""Whether a date's trend goes on beyond the training rows, as a linear probe on those rows finds it."""

import numpy as np
import torch

from ensembles.data.date_inputs import Calendar

FEWEST_ROWS = 40
EARLIER = 0.75
"""The probe learns from this share of the rows, and is tested on the later ones."""
CLEAR_GAIN = 0.5
"""A trend goes on only if that leaves at most this share of the squared error that holding it level has."""


def with_trend(calendar: Calendar, seconds: np.ndarray, others: np.ndarray, signals: np.ndarray) -> Calendar:
    """The calendar for training rows with these dates [N], other inputs [N, F] and targets [N, S].

    Most trends do not last: a rise from winter to summer is followed by autumn. So beyond its training range a trend
    stays level, unless going on would clearly have been right before.
    """
    known = np.count_nonzero(~np.isnan(seconds))
    order = np.argsort(seconds)[:known]  # Missing dates sort last.
    if len(order) < FEWEST_ROWS:
        return calendar
    seconds = seconds[order]
    others = others[order]
    signals = signals[order]
    cut = round(EARLIER * len(seconds))

    def inputs(candidate: Calendar) -> np.ndarray:
        numbers, indicators = candidate.inputs(torch.from_numpy(seconds))
        return np.column_stack((np.ones(len(seconds)), others, numbers, indicators))

    def later_error(candidate: Calendar) -> float:
        features = inputs(candidate)
        weights = _ridge(features[:cut], signals[:cut])
        return float(np.square(features[cut:] @ weights - signals[cut:]).mean())

    def cost(candidate: Calendar) -> float:
        """The Bayesian information criterion."""
        features = inputs(candidate)
        weights = _ridge(features, signals)
        error = np.square(features @ weights - signals).mean()
        rows, width = features.shape
        return float(rows * np.log(error + 1e-12) + width * np.log(rows))

    going_on = calendar.replace(level_beyond=None)
    level = calendar.replace(level_beyond=(seconds[0], seconds[cut - 1]))
    if later_error(going_on) >= CLEAR_GAIN * later_error(level):
        return calendar

    # A network that has inputs without an effect continues a trend badly, so only the periods that tell remain.
    going_on = min(going_on, going_on.replace(months=()), key=cost)
    going_on = min(going_on, going_on.replace(weekdays=()), key=cost)
    for cycle in calendar.cycles:
        without = going_on.replace(cycles=[other for other in going_on.cycles if other != cycle])
        going_on = min(going_on, without, key=cost)
    return going_on


def _ridge(features: np.ndarray, signals: np.ndarray) -> np.ndarray:
    return np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ signals)
