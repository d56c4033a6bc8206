"""A fixed test set is cut into parts, so that the noise of its rows can be measured by a jackknife."""

from collections.abc import Callable, Mapping

import numpy as np

PARTS = 20
CUT_SEED = 20
"""Committed records depend on the cut, so it comes from NumPy's RandomState, whose stream never changes."""


def cut(examples: int, groups: np.ndarray | None = None, times: np.ndarray | None = None) -> np.ndarray:
    """The part of each test example, numbered from 0. With fewer than `PARTS` examples or groups, each is a part.

    Groups stay whole. Examples with times get consecutive parts, since neighbours in time tend to share their errors.
    All others are dealt out at random, since a file may be sorted by its labels.
    """
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
    elif times is not None:
        units = np.unique(times, return_inverse=True)[1]
    else:
        units = np.arange(examples)
    sizes = np.bincount(units)
    if times is None:
        order = np.random.RandomState(CUT_SEED).permutation(len(sizes))
    else:
        order = np.argsort(np.bincount(units, weights=times) / sizes, kind="stable")
    rank = np.argsort(order)
    return rank[units] * min(PARTS, len(sizes)) // len(sizes)


def pseudo_values(score: Callable[[np.ndarray], Mapping[str, float]], part: np.ndarray) -> dict[str, list[float]]:
    """Each metric's B·m − (B−1)·m₋ᵦ for the B parts, where m₋ᵦ is its score without part b.

    `score` gets a mask of the examples to keep. A metric that some part is needed for, as the AUC needs the only
    positive example, is left out.
    """
    count = int(part.max()) + 1
    if count < 2:
        return {}
    whole = score(np.ones(len(part), dtype=bool))
    without = [score(part != number) for number in range(count)]
    values = {}
    for metric, value in whole.items():
        if all(metric in scores for scores in without):
            values[metric] = [count * value - (count - 1) * scores[metric] for scores in without]
    return values
