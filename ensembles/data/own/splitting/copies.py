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
FIRST_COLUMNS = 4
FIRST_ROWS = 1000
SPARSE = 5
"""Numbers are sparse on the grid of their digits if the usual step between them is this many times the smallest."""


def find_copies(examples: Any) -> np.ndarray | None:
    """A number for each example, which its copies share. None if there are no copies."""
    if isinstance(examples, pd.DataFrame):
        # An example that was recorded again has another date.
        undated = examples.select_dtypes(exclude="datetime")
        copies = copied_rows(undated) if 0 < undated.shape[1] < examples.shape[1] else None
        return copied_rows(examples) if copies is None else copies
    codes, distinct = pd.factorize(np.array([_content(example) for example in examples], object))
    return codes if len(distinct) < len(codes) else None


def _content(example: str | list[str] | np.ndarray) -> str:
    """An image's checksum, or a text or a sentence regardless of its case and spacing."""
    if isinstance(example, np.ndarray):
        return hashlib.sha256(example.tobytes()).hexdigest()
    if not isinstance(example, str):
        example = " ".join(example)
    return " ".join(example.casefold().split())


def copied_rows(table: pd.DataFrame) -> np.ndarray | None:
    """Columns with few values repeat rows by chance. So a table is held against itself with each column shuffled."""
    columns = sorted((column for _, column in table.items()), key=lambda column: column.dtype.kind != "f")
    most_varied_first = sorted(columns, key=lambda column: -column.iloc[:FIRST_ROWS].nunique())
    hashes = _row_hashes(most_varied_first, len(table))
    if hashes is None:
        return None
    codes, values = pd.factorize(hashes)
    rows = len(codes)
    distinct = len(values)
    if distinct == rows or distinct <= FEWEST_DISTINCT:
        return None
    if rows - distinct >= COARSE * rows and any(map(_is_fine, columns)):
        return codes  # Shuffling would hide these, since it cannot part the copies within one column.
    random = generator("chance")
    by_chance = _row_hashes((column.take(random.permutation(rows)) for column in columns), rows)
    distinct_by_chance = rows if by_chance is None else len(pd.unique(by_chance))
    repeats_by_chance = rows - distinct_by_chance
    if repeats_by_chance >= COARSE * rows:
        return None
    if rows - distinct > 2 * repeats_by_chance or distinct < FEWER_THAN_CHANCE * distinct_by_chance:
        return codes
    return None


def _is_fine(column: pd.Series) -> bool:
    """Whether a column has many fractions with so many digits that two would hardly be equal by chance."""
    if column.dtype.kind != "f":
        return False
    values = np.unique(column.dropna())
    if len(values) <= FEWEST_DISTINCT or len(values) ** 2 < len(column) or not (values % 1).any():
        return False
    steps = np.diff(values)
    return bool(np.median(steps) >= SPARSE * steps.min())


def _row_hashes(columns: Iterable[pd.Series], rows: int) -> np.ndarray | None:
    """One hash for each row, or None as soon as the first few columns tell all rows apart."""
    hashes = np.zeros(rows, np.uint64)
    for count, column in enumerate(columns, 1):
        hashes *= np.uint64(1_000_003)
        hashes += pd.util.hash_pandas_object(column, index=False).to_numpy()
        if count == FIRST_COLUMNS and np.diff(np.sort(hashes)).all():
            return None
    return hashes


def united(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The smallest groups that keep both together: any two that share a copy become one."""
    offset = groups.max() + 1
    size = offset + copies.max() + 1
    links = coo_array((np.ones(len(groups), bool), (groups, offset + copies)), shape=(size, size))
    _, components = connected_components(links, directed=False)
    return pd.factorize(components[groups])[0]
