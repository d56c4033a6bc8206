"""A table's cells as text, and the spellings that stand for one category."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow")


def place(path: Path | str, column: pd.Series | pd.DataFrame, number: Any) -> str:
    return f"{path}, {column.index.name or 'line'} {number}"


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
    return value.isoformat().removesuffix("T00:00:00") if isinstance(value, datetime.date) else str(value)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return (column.fillna("") if column.hasnans else column).astype(TEXT).str.strip()
    return pd.Series([cell_text(value) for value in column.array], column.index, TEXT, column.name)


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Like `str.fullmatch`, but many times quicker, and \\d means ASCII digits."""
    return np.asarray(pc.match_substring_regex(pa.array(cells, pa.large_string()), f"^(?:{pattern})$"))


def fold(value: str) -> str:
    """Normalise a category, ignoring case, spacing, a word's full stop, and the way a number or time is written."""
    plain = " ".join(unicodedata.normalize("NFKC", value).casefold().replace("’", "'").split())
    if re.fullmatch(r"-?\d+[.,]\d\d?", plain):
        return re.sub(r"\.00?$", "", plain.replace(",", "."))
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d", plain):
        return plain.replace("t", " ", 1).removesuffix(" 00:00:00")
    return re.sub(r"(?<=[^\W\d])\.$", "", plain)


def commonest_spellings(column: pd.Series) -> list[str]:
    """The commonest spelling of each category, where `fold` tells which are the same. In a tie, the first wins."""
    codes, values = column.factorize()
    spellings: dict[str, str] = {}
    for value in np.asarray(values, dtype=object)[np.argsort(-np.bincount(codes), kind="stable")]:
        spellings.setdefault(fold(value), value)
    return list(spellings.values())


def unify_spelling(column: pd.Series) -> pd.Series:
    """Give all values that `fold` makes equal their commonest spelling."""
    return respell(column, commonest_spellings(column))


@lru_cache(maxsize=64)
def _by_fold(known: tuple[str, ...]) -> dict[str, str]:
    """A model may know very many values, and it looks them up again for each block of a file."""
    return {fold(value): value for value in known}


def respell(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """Give categories the spelling that they have in `known`, where they have one."""
    exact, folded = set(known), _by_fold(tuple(known))
    codes, values = column.factorize()
    spellings = [value if value in exact else folded.get(fold(value), value) for value in values]
    return pd.Series(np.array(spellings, dtype=object)[codes], column.index, object, column.name)
