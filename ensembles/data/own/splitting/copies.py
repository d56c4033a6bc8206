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
"""A table has copies if its distinct rows are under this share of those that chance would leave."""
FIRST_COLUMNS = 4
FIRST_ROWS = 1000
SPARSE = 5
"""Numbers are sparse on the grid of their digits if the usual step between them is this many times the smallest."""


def find_copies(examples: Any) -> np.ndarray | None:
    """A number for each example, which its copies share. None if there are no copies."""
    if isinstance(examples, pd.DataFrame):
        # An example that was recorded again has another date.
        undated = examples.select_dtypes(exclude="datetime")
        has_dates_and_more = 0 < undated.shape[1] < examples.shape[1]
        if has_dates_and_more:
            copies = copied_rows(undated)
            if copies is not None:
                return copies
        return copied_rows(examples)
    contents = np.array([_content(example) for example in examples], object)
    codes, distinct = pd.factorize(contents)
    return codes if len(distinct) < len(codes) else None


def _content(example: str | list[str] | np.ndarray) -> str:
    """An image's checksum, or a text or a sentence regardless of its case and spacing."""
    if isinstance(example, np.ndarray):
        return hashlib.sha256(example.tobytes()).hexdigest()
    if not isinstance(example, str):
        example = " ".join(example)
    return " ".join(example.casefold().split())


def copied_rows(table: pd.DataFrame) -> np.ndarray | None:
    """A number for each row, which its copies share. None if no more rows repeat than chance explains.

    Columns with few values repeat rows by chance. So a table is compared with itself with each column shuffled.
    """
    columns = [column for _, column in table.items()]
    columns.sort(key=lambda column: column.dtype.kind != "f")  # Floats come first.
    most_varied_first = sorted(columns, key=lambda column: -column.iloc[:FIRST_ROWS].nunique())
    hashes = _row_hashes(most_varied_first, len(table))
    if hashes is None:
        return None
    codes, values = pd.factorize(hashes)
    rows = len(codes)
    distinct = len(values)
    if distinct == rows or distinct <= FEWEST_DISTINCT:
        return None
    repeats = rows - distinct
    if repeats >= COARSE * rows and any(map(_is_fine, columns)):
        return codes  # Shuffling would hide these, since it cannot part the copies within one column.
    random = generator("chance")
    shuffled_columns = (column.take(random.permutation(rows)) for column in columns)
    by_chance = _row_hashes(shuffled_columns, rows)
    distinct_by_chance = rows if by_chance is None else len(pd.unique(by_chance))
    repeats_by_chance = rows - distinct_by_chance
    if repeats_by_chance >= COARSE * rows:
        return None
    if repeats > 2 * repeats_by_chance or distinct < FEWER_THAN_CHANCE * distinct_by_chance:
        return codes
    return None


def _is_fine(column: pd.Series) -> bool:
    """Whether a column has many fractions with so many digits that two would hardly be equal by chance."""
    if column.dtype.kind != "f":
        return False
    values = np.unique(column.dropna())
    has_few_values = len(values) <= FEWEST_DISTINCT or len(values) ** 2 < len(column)
    if has_few_values:
        return False
    has_fractions = (values % 1).any()
    if not has_fractions:
        return False
    steps = np.diff(values)
    return bool(np.median(steps) >= SPARSE * steps.min())


def _row_hashes(columns: Iterable[pd.Series], rows: int) -> np.ndarray | None:
    """One hash for each row, or None as soon as the first few columns tell all rows apart."""
    hashes = np.zeros(rows, np.uint64)
    for count, column in enumerate(columns, 1):
        hashes *= np.uint64(1_000_003)
        hashes += pd.util.hash_pandas_object(column, index=False).to_numpy()
        if count == FIRST_COLUMNS and _all_differ(hashes):
            return None
    return hashes


def _all_differ(hashes: np.ndarray) -> bool:
    steps = np.diff(np.sort(hashes))
    return bool((steps != 0).all())


def united(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The smallest groups that keep both together: any two that share a copy become one."""
    # A graph has a node for each group, and then one for each set of copies. Each row links its two nodes.
    copy_nodes = groups.max() + 1 + copies
    node_count = copy_nodes.max() + 1
    links = coo_array((np.ones(len(groups), bool), (groups, copy_nodes)), shape=(node_count, node_count))
    _, component_of_node = connected_components(links, directed=False)
    united_groups, _ = pd.factorize(component_of_node[groups])
    return united_groups
