"""Which columns of a table are numbers, which are categories, and which say nothing about a new row."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ensembles.data.readers.cells import as_text, matches
from ensembles.data.readers.header import UNNAMED, key
from ensembles.data.readers.numerals import MISSING, Numerals, common_unit

Role = Literal["number", "category", "id", "id or free text", "unreadable dates", "empty", "no name"]
FEW_VALUES = 20
"""A column with no more distinct values than this is never taken for a measurement or an id."""
FEW_ROWS = 10
"""In fewer rows than this, values may all differ by chance."""
FEW_WORDS = 5
"""Up to this many different words in a column of many numbers are likely to stand for missing values."""
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:[a-z]+, )?(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})(?:[t, ].*)?"
)
_ID = re.compile(
    r"(account|case|client|customer|employee|item|member|order|passenger|patient|person|product|record|respondent|row|"
    r"sample|session|student|subject|transaction|user|uu|gu|u)?id|index|key|no|nr|row(number)?"
)
_ENTITY = re.compile(
    r"(account|author|client|customer|device|email|employee|household|member|participant|patient|person|player|"
    r"respondent|session|speaker|student|subject|user)(id|no|nr|number|name|code|key)?"
)
_MEASURE = re.compile(r"\b(age|year|month|week|day|hour|minute|second|time|step|size|count|amount|price|score)s?\b")


class Inferred(NamedTuple):
    role: Role
    numerals: Numerals
    unit: str = ""


def infer_role(path: Path | str, column: pd.Series, missing: Collection[str]) -> Inferred:
    """The role of a column that `as_dates` has not taken."""
    name, numerals = str(column.name), Numerals(path, column, missing)
    stored = numerals.stored[np.isfinite(numerals.stored)]
    if not len(stored) and numerals.cells.empty:
        words = as_text(column)
        return Inferred("empty" if words.nunique() == 1 else "category", numerals)
    if name.startswith(UNNAMED):
        return Inferred("no name", numerals)
    if pd.api.types.infer_dtype(column[column != ""] if column.dtype == object else column) == "boolean":
        return Inferred("category", numerals)
    if numerals.marks:
        return Inferred("id" if _counts_rows(name, numerals) else "number", numerals)

    counts = numerals.cells.value_counts(sort=False)
    values, sizes = counts.index.to_series(), counts.to_numpy(np.int64)
    filled, distinct = sizes.sum() + len(stored), len(values) + len(np.unique(stored))
    if sizes[matches(values.str.lower(), _DATE)].sum() > 0.9 * filled:
        return Inferred("unreadable dates", numerals)
    all_differ = distinct == len(column) >= FEW_ROWS
    if all_differ and _is_called_id(name):
        return Inferred("id", numerals)
    if (
        distinct > FEW_VALUES
        and (unit := common_unit(values, missing))
        and (with_unit := Numerals(path, column, missing, unit)).marks
    ):
        return Inferred("number", with_unit, unit)
    useless = all_differ or distinct > max(FEW_VALUES, filled / 2)
    words = ~matches(values, r"[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?%?")
    mostly = sizes[words].sum() <= 0.2 * filled or words.sum() <= FEW_WORDS
    if mostly and distinct - words.sum() > min(FEW_VALUES, max(filled / 2, 5)):
        raise numerals.misfit(
            remedy=", though many of its cells are. Mend it, or list the cell in dataset.missing, or the column in "
            "dataset.categories or dataset.drop"
        )
    return Inferred("id or free text" if useless else "category", numerals)


def gap_words(numerals: Numerals) -> list[str]:
    """The words in a numeric column, such as n/a, that were read as missing values by default."""
    if len(numerals.rows) == len(numerals.column):
        return []
    gaps = ~np.isfinite(numerals.stored)
    gaps[numerals.rows] = False
    return [word for word in as_text(numerals.column.iloc[gaps]).unique() if word and word.lower() in MISSING]


def likely_gap_code(numbers: pd.Series) -> float | None:
    """A likely code for a missing value, such as -999, that occurs repeatedly and far from all other values."""
    for code in (numbers.min(), numbers.max()):
        if re.fullmatch(r"-?9{3,}\.0", str(code)) and (numbers == code).sum() > 1:
            others = numbers[numbers != code]
            if abs(code - others.median()) > 3 * (others.max() - others.min()) > 0 or code < 0 <= others.min():
                return code
    return None


def names_an_entity(name: str) -> bool:
    """Whether a column's name says that it tells who or what a row is about, as patient and store_id do."""
    return bool(_ENTITY.fullmatch(key(name))) or (_is_called_id(name) and "id" in key(name))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _is_called_id(name: str) -> bool:
    """Whether a column's name marks an id, as order_id and CustomerID do, and lipid and MaxBid do not."""
    return "id" in _words(name).split() or bool(_ID.fullmatch(key(name)))


def _counts_rows(name: str, numerals: Numerals) -> bool:
    """Whether a column is a row id: whole numbers that all differ, and that count upwards or are called an id."""
    first = Numerals(numerals.path, numerals.column.iloc[:FEW_ROWS], numerals.missing).values(numerals.evident)
    if len(first) < FEW_ROWS or first.mod(1).ne(0).any() or not (first.is_monotonic_increasing or _is_called_id(name)):
        return False
    values = numerals.values()
    dense = values.is_monotonic_increasing and values.max() - values.min() < 1.5 * len(values)
    counts = _is_called_id(name) or (dense and not _MEASURE.search(_words(name)))
    return bool(counts and values.is_unique and values.mod(1).eq(0).all())
