"""Greedy selection with replacement among fitted models (Caruana et al. 2004)."""

from collections.abc import Callable

import numpy as np

DIGITS = 12
"""Costs that agree in this many digits are equal, apart from rounding."""


def greedy_picks(
    cost: Callable[[np.ndarray], tuple[float, ...]],
    models: int,
    most_picks: int,
    most_models: int | None = None,
    patience: int = 0,
) -> list[int]:
    """The picks whose mean has the lowest cost. `cost` takes each model's share, and a model can be picked again.

    Each step adds the model that gives the lowest cost. The search ends once more than `patience` steps in a row have
    found no better mean, or `most_models` different models are in.
    """
    picks: list[int] = []
    best_cost = None
    best_length = 0
    while len(picks) < most_picks:
        costs = []
        for model in range(models):
            shares = _shares([*picks, model], models)
            costs.append(_rounded(cost(shares)))
        lowest = min(costs)
        picks.append(costs.index(lowest))
        if best_cost is None or lowest < best_cost:
            best_cost = lowest
            best_length = len(picks)
        steps_without_gain = len(picks) - best_length
        different_models = len(set(picks))
        if steps_without_gain > patience or different_models == most_models:
            break
    return picks[:best_length]


def _shares(picks: list[int], models: int) -> np.ndarray:
    return np.bincount(picks, minlength=models) / len(picks)


def _rounded(cost: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(float(f"{part:.{DIGITS}g}") for part in cost)
