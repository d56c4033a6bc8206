"""Examples that are copies of one another. A model that is tested on copies of its training examples looks perfect."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensembles.core.seeding import generator

FEWEST_DISTINCT = 20
"""A table with no more distinct rows than this holds combinations of categories, which new rows will repeat too."""
COARSE = 0.5
"""Where chance alone repeats this share of a table's rows, its columns are too coarse to tell copies."""
FEWER_THAN_CHANCE = 0.8


def find_copies(examples: Any) -> np.ndarray | None:
    """A number for each example, which its copies share. None if there are no copies."""
    if isinstance(examples, pd.DataFrame):
        return _copied_rows(examples)
    codes, distinct = pd.factorize(np.array([_content(example) for example in examples], object))
    return codes if len(distinct) < len(codes) else None


def _content(example: str | list[str] | np.ndarray) -> str:
    """An image's checksum, or a text or a sentence regardless of its case and spacing."""
    if isinstance(example, np.ndarray):
        return hashlib.sha256(example.tobytes()).hexdigest()
    if not isinstance(example, str):
        example = " ".join(example)
    return " ".join(example.casefold().split())


def _copied_rows(table: pd.DataFrame) -> np.ndarray | None:
    """Columns with few values repeat rows by chance. So a table is held against itself with each column shuffled."""

    def columns() -> Iterable[np.ndarray]:
        return (pd.util.hash_pandas_object(column, index=False).to_numpy() for _, column in table.items())

    codes, values = pd.factorize(_combined(columns()))
    rows, distinct = len(codes), len(values)
    if distinct == rows or distinct <= FEWEST_DISTINCT:
        return None
    shuffled = map(generator("chance").permutation, columns())
    distinct_by_chance = len(pd.unique(_combined(shuffled)))
    repeats_by_chance = rows - distinct_by_chance
    if repeats_by_chance >= COARSE * rows:
        return None
    if rows - distinct > 2 * repeats_by_chance or distinct < FEWER_THAN_CHANCE * distinct_by_chance:
        return codes
    return None


def _combined(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One hash for each row, from those of its cells."""
    total = np.zeros(1, np.uint64)
    for column in columns:
        total = total * np.uint64(1_000_003) + column
    return total


def united(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The smallest groups that keep both together: any two that share a copy become one."""
    offset = groups.max() + 1
    size = offset + copies.max() + 1
    links = coo_array((np.ones(len(groups), bool), (groups, offset + copies)), shape=(size, size))
    _, components = connected_components(links, directed=False)
    return pd.factorize(components[groups])[0]
