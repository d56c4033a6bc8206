"""What a table's cells mean: numbers and categories, however they were typed."""

import datetime
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.errors import UserError

TEXT = pd.StringDtype("pyarrow")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", ".", "\\n", "<na>"})
"""Gaps in a numeric column, in lower case. In any other column these are words."""
Mark = Literal["point", "comma"]
MARKS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_PATTERNS = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d\d)*(?:[{group} ']\d{{3}})+|\d+)(?:\{point}\d*)?|\{point}\d+)"
    r"(?:[eE][-+]?\d+)?%?"
    for mark, (point, group) in MARKS.items()
}
_TYPED = (
    ("−", "-"),
    ("’", "'"),
    ("^'| *[$€£¥₹] *", ""),
    (" +%", "%"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([0-9].*[.,][0-9]+)-$", r"-\1"),
)
"""What spreadsheets and accounts put around a number, and its plain form."""


def place(path: Path | str, column: pd.Series, number: Any) -> str:
    return f"{path}, {column.index.name or 'line'} {number}"


def cell_text(value: Any) -> str:
    """A typed value as it would stand in a text file."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype(TEXT).fillna("").str.strip()
    return pd.Series([cell_text(value) for value in column.array], column.index, TEXT, column.name)


def fold(value: str) -> str:
    """What is left of a category without case, spacing, a word's full stop, and the way a number is written."""
    plain = " ".join(unicodedata.normalize("NFKC", value).casefold().replace("’", "'").split())
    if re.fullmatch(r"-?\d+[.,]\d\d?", plain):
        return re.sub(r"\.00?$", "", plain.replace(",", "."))
    return re.sub(r"(?<=[^\W\d])\.$", "", plain)


def unify_spelling(column: pd.Series) -> pd.Series:
    """Categories that fold to the same take their commonest spelling."""
    spellings: dict[str, str] = {}
    unified = {value: spellings.setdefault(fold(value), value) for value in column.astype(object).value_counts().index}
    return column.map(unified).astype(object)


def respell(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """Give categories the spelling that they have in `known`, where they have one."""
    exact, folded = set(known), {fold(value): value for value in known}
    spellings = {value: value if value in exact else folded.get(fold(value), value) for value in column.unique()}
    return column.map(spellings).astype(object)


def number_cells(column: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    """The cells of a text column that are no gaps, without currency signs, and with a plain minus."""
    gaps = pa.array([*MISSING, *map(str.lower, missing)])
    cells = column.astype(TEXT)[~np.asarray(pc.is_in(pc.utf8_lower(_arrow(column)), gaps))]
    if matches(cells, "[-+.,0-9eE]*[.,0-9]").all():
        return cells
    cells = cells.str.normalize("NFKC").astype(TEXT)
    for pattern, plain in _TYPED:
        cells = cells.str.replace(pattern, plain, regex=True)
    return cells


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Like `str.fullmatch`, but many times quicker, and \\d means ASCII digits."""
    return np.asarray(pc.match_substring_regex(_arrow(cells), f"^(?:{pattern})$"))


def fits(cells: pd.Series) -> np.ndarray:
    """[2, N]: whether each of `number_cells` is a number with a decimal point, and whether with a decimal comma."""
    return np.stack([matches(cells, pattern) for pattern in _PATTERNS.values()])


def evident_mark(columns: Sequence[pd.Series], missing: Collection[str] = ()) -> Mark | None:
    """The decimal mark that some of these columns need, unless others need the other one."""
    needs = (fits(number_cells(column, missing)).all(1) for column in columns if not is_numeric(column))
    marks = {tuple(MARKS)[possible.argmax()] for possible in needs if possible.sum() == 1}
    return marks.pop() if len(marks) == 1 else None


class AmbiguousNumber(UserError):
    """A column holds numbers such as 1,234, and none that tells a decimal mark from a thousands separator."""


def parse_numbers(
    path: Path | str, column: pd.Series, marks: Collection[Mark] = (), missing: Collection[str] = ()
) -> pd.Series:
    """A column as floats. Its own cells tell whether a comma is a decimal or a thousands mark.

    Where they do not, `marks` are the file's possible decimal marks. Without any, 1.234 has a decimal point.
    """
    if is_numeric(column):
        numbers = column.astype(np.float64)
        return _finite(path, column, numbers.mask(numbers.isin(pd.to_numeric(list(missing), errors="coerce"))))
    cells = number_cells(column, missing)
    fit = fits(cells)
    possible = [mark for mark, fitting in zip(MARKS, fit, strict=True) if fitting.all()]
    if not possible:
        readable = fit[fit.sum(1).argmax()] if fit.any(0).all() else fit.any(0)
        raise _no_number(path, column, cells.index[readable.argmin()])
    if len(possible) == 2 and len(marks) == 1:
        possible = list(marks)
    elif len(possible) == 2 and (unclear := cells[cells.str.contains("[.,]" if marks else ",")]).size:
        mark = "comma" if "," in unclear.iloc[0] else "point"
        raise AmbiguousNumber(
            f"{place(path, column, unclear.index[0])}: {unclear.iloc[0]!r} in column {column.name} may have a decimal "
            f"{mark} or a thousands separator. Save the file with decimal points and no separators."
        )
    point, group = MARKS[possible[0]]
    plain = pc.replace_substring(pc.replace_substring_regex(_arrow(cells), f"[{group} '%+]", ""), point, ".")
    numbers = np.asarray(plain.cast(pa.float64())) / np.where(pc.ends_with(_arrow(cells), "%"), 100, 1)
    return _finite(path, column, pd.Series(numbers, cells.index, name=column.name).reindex(column.index))


def _arrow(cells: pd.Series) -> Any:
    return pa.array(cells, pa.large_string())


def _finite(path: Path | str, column: pd.Series, numbers: pd.Series) -> pd.Series:
    if (beyond := np.abs(numbers.to_numpy()) > np.finfo(np.float32).max).any():
        raise _no_number(path, column, numbers.index[beyond.argmax()])
    return numbers


def _no_number(path: Path | str, column: pd.Series, number: Any) -> UserError:
    cell = str(column[number])[:40]
    return UserError(f"{place(path, column, number)}: {cell!r} in column {column.name} is not a number.")
