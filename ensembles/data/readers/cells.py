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
QUOTED_CHARACTERS = 40
"""A message shows this much of a cell."""
SAMPLED_STRETCHES = 10
_BETWEEN_WORDS = r"[\W_]+|(?<=[a-z])(?=[A-Z])"
"""Punctuation and spaces, or the place where a capital follows a small letter."""


def place(path: Path | str, column: pd.Series | pd.DataFrame, number: Any) -> str:
    """Such as "train.csv, line 7". The index's name says whether the file has lines or rows."""
    unit = column.index.name or "line"
    return f"{path}, {unit} {number}"


def first_cell(path: Path | str, cells: pd.Series) -> str:
    """The first of some cells of a column, with its place, for an error's message."""
    where = place(path, cells, cells.index[0])
    text = str(cells.iloc[0])[:QUOTED_CHARACTERS]
    return f"{where}: {text!r} in column {cells.name}"


def name_in_words(name: str) -> str:
    """A column's name in lower case, with spaces between its words, as "order id" for orderID."""
    return re.sub(_BETWEEN_WORDS, " ", name).lower().strip()


def cell_text(value: Any) -> str:
    """A typed value as it would stand in a text file."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:  # For a list, `isna` gives an array.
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
    texts = [cell_text(value) for value in column.array]
    return pd.Series(texts, index=column.index, dtype=TEXT, name=column.name)


def arrow_blocks(column: pd.Series) -> pa.ChunkedArray:
    """A text column's blocks, not copied. `pa.array` gives a lone block as a plain array, but a table never does."""
    return pa.table({"cells": pa.array(column)})["cells"]


def sample_of_cells(column: pd.Series, count: int = 100) -> pd.Series:
    """Some cells from all over a column, as text."""
    if len(column) <= count:
        return as_text(column)
    # Stretches of rows, since every nth row of a file may be alike. Only a few, since each costs a visit to a block.
    length = count // SAMPLED_STRETCHES
    starts = np.linspace(0, len(column) - length, SAMPLED_STRETCHES).astype(int)
    rows = starts[:, None] + np.arange(length)  # [stretches, length]
    return as_text(take_cells(column, rows.ravel()))


def take_cells(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """Like `iloc`, which would first copy all the blocks of a long text column into one."""
    if not isinstance(column.dtype, pd.StringDtype) or not len(rows):
        return column.iloc[rows]
    order = np.argsort(rows)
    ascending = rows[order]
    pieces = []
    start = 0
    for block in arrow_blocks(column).chunks:
        end = start + len(block)
        first, last = np.searchsorted(ascending, (start, end))
        if first < last:
            pieces.append(block.take(ascending[first:last] - start))
        start = end
    as_asked = np.argsort(order)  # This undoes the sorting.
    cells = pa.concat_arrays(pieces).take(as_asked)
    return pd.Series(pd.array(cells, TEXT), column.index[rows], name=column.name)


class Words:
    """A column as its distinct cells, so that whatever is done to a cell is done once."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        is_text = isinstance(column.dtype, pd.StringDtype) and not column.hasnans
        text = column if is_text else as_text(column)
        codes, unstripped = text.factorize()
        # Only the distinct cells are stripped, which is quicker. Some of them may then turn out to be the same.
        merged_codes, cells = as_text(pd.Series(unstripped)).factorize()
        if len(cells) < len(unstripped):
            codes = merged_codes[codes]
        self.codes: np.ndarray = codes
        """The position of each row's cell in `cells`."""
        self.cells = pd.Series(cells, name=column.name)
        self.sizes = np.bincount(self.codes, minlength=len(cells))
        """The number of rows that have each of `cells`."""

    @property
    def counts(self) -> pd.Series:
        """How often each cell occurs, with the commonest first. In a tie, the earlier one is first."""
        counts = pd.Series(self.sizes, pd.Index(self.cells.tolist(), dtype=object))
        return counts.sort_values(ascending=False, kind="stable")

    def replaced(self, values: Sequence[str]) -> pd.Series:
        """The column with these values in the place of `cells`."""
        rows = np.array(values, dtype=object)[self.codes]
        return pd.Series(rows, index=self.column.index, dtype=object, name=self.column.name, copy=False)


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Like `str.fullmatch`, but many times quicker, and \\d means ASCII digits."""
    text = pa.array(cells, pa.large_string())
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def fold(value: str, keep_case: bool = False) -> str:
    """Normalise a category, ignoring case, spacing, a word's full stop, and the way a number or time is written."""
    plain = unicodedata.normalize("NFKC", value)
    if not keep_case:
        plain = plain.casefold()
    plain = " ".join(plain.replace("’", "'").split())
    if re.fullmatch(r"-?\d+[.,]\d\d?", plain):  # 2,5 becomes 2.5, and 2.00 becomes 2.
        with_point = plain.replace(",", ".")
        return re.sub(r"\.00?$", "", with_point)
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d", plain):  # 2024-01-31t00:00:00 becomes 2024-01-31.
        return plain.replace("t", " ", 1).removesuffix(" 00:00:00")
    return re.sub(r"(?<=[^\W\d])\.$", "", plain)  # "mr." becomes "mr", but "1." stays.
