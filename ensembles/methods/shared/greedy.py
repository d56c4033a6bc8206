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
    best, kept = None, 0
    while len(picks) < most_picks and len(picks) - kept <= patience and len(set(picks)) != most_models:
        tried = (np.bincount(np.array(picks, int), minlength=models) + np.eye(models)) / (len(picks) + 1)
        costs = [tuple(float(f"{part:.{DIGITS}g}") for part in cost(shares)) for shares in tried]
        picks.append(costs.index(min(costs)))
        if best is None or min(costs) < best:
            best, kept = min(costs), len(picks)
    return picks[:kept]
