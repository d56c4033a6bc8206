"""The quantiles of a table's numeric inputs, from which a network can embed each number."""

import numpy as np

from ensembles.core.seeding import generator

FEWEST_BINS = 4
MOST_BINS = 48
ROWS_PER_BIN = 30
"""A small table gets fewer bins, since a network would learn the rows of nearly empty ones by heart."""
SAMPLED_ROWS = 100_000
Bins = tuple[tuple[float, ...], ...]
"""The rising edges of each numeric input's bins."""


def sampled(rows: np.ndarray) -> np.ndarray:
    """These rows or, of very many, a sample that is the same each time."""
    if len(rows) <= SAMPLED_ROWS:
        return rows
    return np.sort(generator("sample").choice(rows, SAMPLED_ROWS, replace=False))


def edges(values: np.ndarray) -> tuple[float, ...]:
    """The quantiles of an encoded column that differ in float32. A column of missing values (NaN) has the edge 0."""
    known = values[np.isfinite(values)]
    if not len(known):
        return (0.0,)
    count = min(max(len(known) // ROWS_PER_BIN, FEWEST_BINS), MOST_BINS)
    quantiles = np.quantile(known, np.linspace(0, 1, count + 1))
    return tuple(np.unique(quantiles.astype(np.float32)).tolist())
