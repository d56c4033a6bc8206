"""How much one column tells of another, without fitting a model: sorted by a telling column, neighbours agree."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ensembles.core.seeding import generator
from ensembles.data.date_inputs import as_seconds

SAMPLED_ROWS = 50_000


class Pairs(NamedTuple):
    """The positions of the first and of the second row of each pair."""

    first: np.ndarray
    second: np.ndarray

    def where(self, mask: np.ndarray) -> "Pairs":
        return Pairs(self.first[mask], self.second[mask])


def sample_of(rows: np.ndarray) -> np.ndarray:
    """Some of these rows in a fixed random order, so that a file's own order makes no rows neighbours."""
    return generator("leaks").choice(rows, min(len(rows), SAMPLED_ROWS), replace=False)


def comparable(column: pd.Series) -> np.ndarray:
    """Numbers and dates as floats, and anything else as whole numbers that stand for its values."""
    if column.dtype.kind == "M":
        return as_seconds(column)
    if column.dtype.kind == "f":
        return column.to_numpy()
    codes, _ = column.factorize()
    return codes


def neighbours(values: np.ndarray) -> Pairs:
    """The rows that follow each other once they are sorted by these values."""
    order = np.argsort(values, kind="stable")
    return Pairs(order[:-1], order[1:])


@dataclass(frozen=True)
class Agreement:
    """Measures how far pairs of rows agree in one column."""

    values: np.ndarray
    """Whole numbers stand for classes, and floats are the ranks of numbers."""
    chance: float
    """The mean difference between any two rows."""
    differing: float
    """The chance that any two rows differ at all."""

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        _, counts = np.unique(values, return_counts=True)
        shares = counts / len(values)
        differing = 1 - float(np.square(shares).sum())
        if values.dtype.kind != "f":
            return cls(values, chance=differing, differing=differing)
        ranks = pd.Series(values).rank(na_option="bottom").to_numpy()
        # The mean squared difference between two independent draws is twice their variance.
        return cls(ranks, chance=2 * float(ranks.var()), differing=differing)

    def among(self, pairs: Pairs) -> float:
        """1 if the pairs always agree, and about 0 if no more than any two rows."""
        if not len(pairs.first) or not self.chance:
            return 0.0
        steps = self.values[pairs.first] - self.values[pairs.second]
        differences = np.square(steps) if steps.dtype.kind == "f" else steps != 0
        return 1 - float(differences.mean()) / self.chance
