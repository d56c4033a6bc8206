"""A table's cells as text."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow")


def place(path: Path | str, column: pd.Series | pd.DataFrame, number: Any) -> str:
    return f"{path}, {column.index.name or 'line'} {number}"


def first_cell(path: Path | str, cells: pd.Series) -> str:
    """The first of some cells of a column, with its place, for an error's message."""
    return f"{place(path, cells, cells.index[0])}: {str(cells.iloc[0])[:40]!r} in column {cells.name}"


def name_in_words(name: str) -> str:
    """A column's name in lower case, with spaces between its words, as "order id" for orderID."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def cell_text(value: Any) -> str:
    """A typed value as it would stand in a text file."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        if column.hasnans:
            column = column.fillna("")
        return column.astype(TEXT).str.strip()
    return pd.Series([cell_text(value) for value in column.array], column.index, TEXT, column.name)


def sample_of_cells(column: pd.Series, count: int = 100) -> pd.Series:
    """Some cells from all over a column, as text."""
    if len(column) <= count:
        return as_text(column)
    # Stretches, since every nth row of a file may be alike. Few of them, since each block takes its time.
    starts = np.linspace(0, len(column) - count // 10, 10).astype(int)
    rows = starts[:, None] + np.arange(count // 10)
    return as_text(take_cells(column, rows.ravel()))


def take_cells(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """Like `iloc`, which would first copy all the blocks of a long text column into one."""
    if not isinstance(column.dtype, pd.StringDtype) or not len(rows):
        return column.iloc[rows]
    order = np.argsort(rows)
    pieces = []
    start = 0
    for block in pa.table({"cells": pa.array(column)})["cells"].chunks:
        first, last = np.searchsorted(rows, (start, start + len(block)), sorter=order)
        if first < last:
            pieces.append(block.take(rows[order[first:last]] - start))
        start += len(block)
    cells = pa.concat_arrays(pieces).take(np.argsort(order))
    return pd.Series(pd.array(cells, TEXT), column.index[rows], name=column.name)


class Words:
    """A column as its distinct cells, so that whatever is done to a cell is done once."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        is_text = isinstance(column.dtype, pd.StringDtype) and not column.hasnans
        text = column if is_text else as_text(column)
        codes, cells = text.factorize()
        stripped, cells = as_text(pd.Series(cells)).factorize()
        self.codes: np.ndarray = codes if len(cells) == len(stripped) else stripped[codes]
        """The position of each row's cell in `cells`."""
        self.cells = pd.Series(cells, name=column.name)
        self.sizes = np.bincount(self.codes, minlength=len(cells))

    @property
    def counts(self) -> pd.Series:
        """How often each cell occurs, with the commonest first. In a tie, the earlier one is first."""
        counts = pd.Series(self.sizes, pd.Index(self.cells.tolist(), dtype=object))
        return counts.sort_values(ascending=False, kind="stable")

    def replaced(self, values: Sequence[str]) -> pd.Series:
        """The column with these values in the place of `cells`."""
        rows = np.array(values, dtype=object)[self.codes]
        return pd.Series(rows, self.column.index, object, self.column.name, copy=False)


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Like `str.fullmatch`, but many times quicker, and \\d means ASCII digits."""
    return np.asarray(pc.match_substring_regex(pa.array(cells, pa.large_string()), f"^(?:{pattern})$"))


def fold(value: str, keep_case: bool = False) -> str:
    """Normalise a category, ignoring case, spacing, a word's full stop, and the way a number or time is written."""
    plain = unicodedata.normalize("NFKC", value)
    if not keep_case:
        plain = plain.casefold()
    plain = " ".join(plain.replace("’", "'").split())
    if re.fullmatch(r"-?\d+[.,]\d\d?", plain):
        return re.sub(r"\.00?$", "", plain.replace(",", "."))
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d", plain):
        return plain.replace("t", " ", 1).removesuffix(" 00:00:00")
    return re.sub(r"(?<=[^\W\d])\.$", "", plain)
