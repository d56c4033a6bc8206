"""Inferring a table's schema from its training file. Where no reading of a column is safe, it is refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import Words, as_text, first_cell, matches, name_in_words, sample_of_cells
from ensembles.data.readers.column_types import Category, ColumnType, Date, Number, offset_name
from ensembles.data.readers.dates import MOSTLY, Dates, are_digits_of_dates, as_dates, is_called_date, looks_like_dates
from ensembles.data.readers.durations import are_durations, clock_of
from ensembles.data.readers.header import UNNAMED, key
from ensembles.data.readers.numerals import Numerals, are_numbers, is_missing, units_of
from ensembles.data.readers.schema import ID, Hints, Known, Parsed, Schema
from ensembles.data.readers.sentinels import sentinels_in, usual_sentinels
from ensembles.data.readers.sheets import Sheet
from ensembles.data.readers.spellings import case_matters, commonest_spellings, is_flag

FEW_VALUES = 20
"""A column with no more distinct values than this is never taken for a measurement or an id."""
FEW_ROWS = 10
"""In fewer rows than this, values may all differ by chance."""
FEW_WORDS = 5
"""Up to this many different words in a column of many numbers are likely to be units or missing values."""
FEW_NUMBERS = 5
"""Up to this many different numbers beside words are categories, however short the column is."""
STRAY_WORDS_SHARE = 0.2
"""A column is meant to hold numbers if no more than this share of its filled cells are words."""
WIDEST_ID_RANGE = 1.5
"""Row numbers may skip deleted rows, but their range is less than this many times the number of rows."""
NO_SENTINELS = ("none",)
"""With this as `dataset.missing`, a number such as -999 is a value like any other."""
SUMMER_TIME = 60
"""The minutes by which the offsets of one time zone may differ."""
LOCAL = "local"
"""With this as `dataset.time_zone`, each time stays on its own wall clock."""

_ID = re.compile(
    r"(account|case|client|customer|employee|item|member|order|passenger|patient|person|product|record|respondent|row|"
    r"sample|session|student|subject|transaction|user|uu|gu|u)?id|index|key|no|nr|row(number)?"
)
_ENTITY = re.compile(
    r"(account|author|client|customer|device|email|employee|household|member|participant|patient|person|player|"
    r"respondent|session|speaker|student|subject|user)(?P<ending>id|no|nr|number|name|code|key)?"
)
_PERSONAL = re.compile(r"(first|full|last|sur)?name|(tele)?phone(no|number)?|(ip|street)?address|iban|ip|mrn|ssn")
_MEASURE = re.compile(r"\b(age|year|month|week|day|hour|minute|second|time|step|size|count|amount|price|score)s?\b")
_EMAIL = r"[^\s@]+@[^\s@]+\.\pL+"
_NUMERAL = r"[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?%?"
_NUMBERED = r"\d+(?:[a-fA-F]|st|nd|rd|th)?"
"""Such as the seat 12A or the 3rd floor, whose letters are no units."""
_OR_LEAVE_IT = "or list the column in dataset.categories or dataset.drop"
_MEND_A_WORD = f". Mend it, or list the cell in dataset.missing, {_OR_LEAVE_IT}"


@dataclass(frozen=True)
class Declared:
    """What the user has said about a table."""

    roles: Mapping[str, str] = field(default_factory=dict)
    """For some columns: number, date, category, or else the reason for leaving them out."""
    missing: tuple[str, ...] = ()
    merge_spellings: bool | str = "auto"
    time_zone: str | None = None
    hints: Hints = field(default_factory=Hints)
    every_column: bool = False
    """Whether ids, free text and empty columns are inputs too."""


class Inferred(NamedTuple):
    schema: Schema
    parsed: Parsed
    known: Known
    """The commonest spelling of each category."""


def infer_schema(sheet: Sheet, declared: Declared) -> Inferred:
    columns: dict[str, ColumnType] = {}
    parsed: dict[str, Any] = {}
    known: dict[str, list[str]] = {}
    left_out: dict[str, str] = {}
    for name, column in sheet.table.items():
        role = declared.roles.get(name)
        cells = None
        if role is None:
            role, cells = _infer(sheet.path, column, declared)
        if role == "number":
            numerals = cells or Numerals(sheet.path, column, declared.missing)
            columns[name], parsed[name] = as_number(numerals)
        elif role == "date":
            parsed[name] = cells or _declared_dates(sheet.path, column, declared)
            columns[name] = _date(parsed[name], declared)
        elif role == "category":
            parsed[name] = cells or Words(column)
            columns[name], known[name] = _category(parsed[name], declared)
        elif role == "empty" and name.startswith(UNNAMED):
            continue  # This is no column, but a separator too many.
        else:
            left_out[name] = role
    schema = Schema(columns=columns, left_out=left_out)
    schema = schema.settled([parsed], sheet.separator, declared.hints)
    numbers = {name: _with_sentinels_and_notation(number, parsed[name]) for name, number in schema.numbers.items()}
    schema = schema.replace(columns=schema.columns | numbers)
    return Inferred(schema, parsed, known)


def _infer(path: Path | str, column: pd.Series, declared: Declared) -> tuple[str, Any]:
    """A column's role, and its cells if they had to be parsed for that role on the way."""
    name = str(column.name)
    if name.startswith(UNNAMED) and not declared.every_column:
        is_empty = (as_text(column) == "").all()
        role = "empty" if is_empty else "no name"
        return role, None
    filled = column[column != ""] if column.dtype == object else column
    if pd.api.types.infer_dtype(filled) == "boolean":
        return "category", None
    dates = as_dates(path, column, declared.missing)
    if dates:
        return "date", dates

    sample = sample_of_cells(column)
    is_number = are_numbers(sample)
    sampled_words = sample[~is_number]
    if is_missing(sampled_words, declared.missing).all():
        numerals = Numerals(path, column, declared.missing)
        has_no_number = numerals.cells.empty and not np.isfinite(numerals.stored).any()
        if has_no_number:
            is_empty = as_text(column).nunique() == 1
            if is_empty and not declared.every_column:
                return "empty", None
            return "category", None
        if numerals.marks:
            if is_called_date(name) and are_digits_of_dates(sample[is_number]):
                raise UserError(
                    f"{path}: column {name} seems to hold dates in bare digits, whose order is unclear. Write them as "
                    "2024-01-31, or list the column in dataset.numbers or dataset.drop."
                )
            if not declared.every_column and _is_row_id(name, numerals):
                return ID, numerals
            return "number", numerals
    words = Words(column)
    role = _infer_words(path, words, declared)
    if role == "category":
        return role, words
    return role, None


def _infer_words(path: Path | str, words: Words, declared: Declared) -> str:
    """The role of a column in which some cells are no bare numbers."""
    column = words.column
    name = str(column.name)
    distinct_cells = Numerals(path, words.cells, declared.missing)
    values = distinct_cells.cells  # The distinct cells that are not missing.
    sizes = words.sizes[distinct_cells.rows]  # The number of rows that have each of them.
    filled = sizes.sum()
    distinct = len(values)
    all_differ = distinct == len(column) and distinct >= FEW_ROWS

    is_named_id = all_differ and _is_called_id(name)
    if is_named_id or matches(values, _EMAIL).mean() > MOSTLY:
        return "category" if declared.every_column else ID
    if distinct > FEW_VALUES or all_differ:
        is_measured = are_durations(values) | _have_units(values)
        if sizes[is_measured].sum() > filled / 2:
            return "number"

    is_word = ~matches(values, _NUMERAL)
    distinct_words = is_word.sum()
    distinct_numbers = distinct - distinct_words
    has_few_words = sizes[is_word].sum() <= STRAY_WORDS_SHARE * filled or distinct_words <= FEW_WORDS
    numbers_seldom_repeat = distinct_numbers > FEW_NUMBERS and distinct_numbers > filled / 2
    has_many_numbers = distinct_numbers > FEW_VALUES or numbers_seldom_repeat
    if has_few_words and has_many_numbers:
        numerals = Numerals(path, column, declared.missing)
        raise numerals.misfit(remedy=f", though many of its cells are{_MEND_A_WORD}")
    if not all_differ and distinct <= max(FEW_VALUES, filled / 2):
        return "category"

    are_meant_as_dates = looks_like_dates(values)
    if is_called_date(name):
        are_meant_as_dates = are_meant_as_dates | matches(values, r".*\d.*")
    if sizes[are_meant_as_dates].sum() > MOSTLY * filled:
        return "date"  # `_declared_dates` then refuses the column, and names a cell that cannot be read.
    return "category" if declared.every_column else "id or free text"


def _have_units(values: pd.Series) -> np.ndarray:
    """Whether each text cell is a number, in a column that has a few units."""
    units = units_of(values)
    written_units = units[units != ""].dropna()
    different_units = written_units.nunique()
    is_numbered = different_units > 1 and matches(values[units.notna()], _NUMBERED).all()
    if is_numbered or len(written_units) <= FEW_WORDS or different_units > FEW_WORDS:
        return np.zeros(len(values), bool)
    return units.notna().to_numpy(bool)


def as_number(numerals: Numerals, remedy: str = _MEND_A_WORD) -> tuple[Number, Numerals]:
    """The type and the parsed cells of a column that is to hold numbers, perhaps with a unit or as lengths of time."""
    number = Number(missing=tuple(numerals.missing))
    if numerals.marks:
        return number, numerals
    cells = numerals.cells.drop_duplicates()
    units = units_of(cells).dropna()
    commonest_first = list(units.value_counts().index)
    if len(commonest_first) == 1 and len(units) > len(cells) / 2:
        number = number.replace(unit=commonest_first[0])
    elif are_durations(cells).mean() > 0.5:
        number = number.replace(clock=clock_of(cells))
    elif len(commonest_first) > 1:
        first, second = commonest_first[:2]
        raise _mixed_units(numerals, first or "no unit", second or "no unit")
    numerals = number.parse(numerals.path, numerals.column)
    if not numerals.marks:
        raise numerals.misfit(remedy=remedy)
    return number, numerals


def with_notation(number: Number, numerals: Numerals, values: np.ndarray) -> Number:
    """The type with the currency and the per cent signs of these training cells, which new ones must not contradict."""
    if len(numerals.currencies) > 1:
        raise _mixed_units(numerals, *numerals.currencies[:2])
    per_cent = None
    if numerals.in_per_cent.any():
        above_one = np.abs(values) > 1
        if (above_one & ~numerals.in_per_cent).any():
            raise _mixed_units(numerals, "%", "no unit")
        if not above_one.any():
            per_cent = True
    elif np.fmax.reduce(values) > 1 or np.fmin.reduce(values) < -1:
        per_cent = False
    currency = numerals.currencies[0] if numerals.currencies else ""
    return number.replace(currency=currency, per_cent=per_cent)


def _with_sentinels_and_notation(number: Number, numerals: Numerals) -> Number:
    """The type of an input, with its codes for missing values, its currency and its per cent signs.

    An input loses nothing if a real value is taken for a sentinel, since a flag still tells those rows apart.
    """
    values = numerals.values(number.mark).to_numpy()
    if number.missing != NO_SENTINELS:
        found = sentinels_in(values)
        if found:
            values = np.where(np.isin(values, found), np.nan, values)
        usual = usual_sentinels(low=np.fmin.reduce(values), high=np.fmax.reduce(values))  # These ignore NaN.
        number = number.replace(sentinels=sorted({*found, *usual}))
    return with_notation(number, numerals, values)


def _mixed_units(numerals: Numerals, first: str, second: str) -> UserError:
    return UserError(
        f"{numerals.path}: column {numerals.column.name} has numbers with {first} and numbers with {second}. "
        f"Write them all in one unit, {_OR_LEAVE_IT}."
    )


def _declared_dates(path: Path | str, column: pd.Series, declared: Declared) -> Dates:
    dates = Dates(path, column, declared.missing, numbers_too=True)
    if not dates.is_mostly_dates():
        unread = dates.unread(declared.hints.order)
        where = first_cell(path, unread if len(unread) else column)
        raise UserError(f"{where} cannot be read as a date. Write dates as 2024-01-31 14:05, {_OR_LEAVE_IT}.")
    return dates


def _date(dates: Dates, declared: Declared) -> Date:
    date = Date(missing=declared.missing, numbers_too=True)
    if declared.time_zone == LOCAL:
        return date
    if declared.time_zone or dates.zone:
        return date.replace(zone=declared.time_zone or dates.zone)
    stated = dates.offsets[~np.isnan(dates.offsets)]
    offsets = np.unique(stated).astype(int).tolist()
    if len(offsets) == 1:
        return date.replace(zone=offset_name(offsets[0]))
    if offsets and offsets[-1] - offsets[0] > SUMMER_TIME:
        raise UserError(
            f"{dates.path}: column {dates.column.name} has times from {offset_name(offsets[0])} to "
            f"{offset_name(offsets[-1])}. Put them on one clock, as with dataset.time_zone=UTC, or keep each on its "
            f"own with dataset.time_zone={LOCAL}."
        )
    return date.replace(offsets=offsets)


def _category(words: Words, declared: Declared) -> tuple[Category, list[str]]:
    counts = words.counts
    if not declared.merge_spellings:
        return Category(spelling="exact"), list(counts.index)
    keep_case = declared.merge_spellings == "auto" and case_matters(counts)
    category = Category(spelling="cased" if keep_case else "any", flag=is_flag(counts))
    return category, commonest_spellings(counts, keep_case)


def personal_ids(table: pd.DataFrame) -> list[str]:
    """The inputs that tell which person a row is about, going by names such as patient, customer_id and surname."""
    found = []
    for label, column in table.items():
        name = str(label)
        entity = _ENTITY.fullmatch(key(name))
        if entity and entity["ending"] in ("id", "no", "nr"):
            found.append(name)
            continue
        # A bare number under a name such as household may be a count, and a few words may be kinds of device.
        is_entity_in_words = entity is not None and column.dtype == object
        may_name_people = is_entity_in_words or _PERSONAL.fullmatch(key(name))
        if may_name_people and column.nunique() > FEW_VALUES:
            found.append(name)
    return found


def names_an_entity(name: str) -> bool:
    """Whether a column's name says that it tells who or what a row is about, as patient and store_id do."""
    return bool(_ENTITY.fullmatch(key(name))) or is_surely_called_id(name)


def is_surely_called_id(name: str) -> bool:
    """Unlike key and index, a name such as store_id has no other meaning."""
    return _is_called_id(name) and "id" in key(name)


def _is_called_id(name: str) -> bool:
    """Whether a column's name marks an id, as order_id and CustomerID do, and lipid and MaxBid do not."""
    return "id" in name_in_words(name).split() or bool(_ID.fullmatch(key(name)))


def _is_row_id(name: str, numerals: Numerals) -> bool:
    """Whether a column holds whole numbers that all differ, and that count upwards or are called an id."""
    values = numerals.values()
    first = values.iloc[:FEW_ROWS]  # These rule out most columns, and quickly.
    if len(first) < FEW_ROWS or not _are_whole(first):
        return False
    if not _is_called_id(name):
        if not first.is_monotonic_increasing or _MEASURE.search(name_in_words(name)):
            return False
        counts_upwards = values.is_monotonic_increasing and values.max() - values.min() < WIDEST_ID_RANGE * len(values)
        if not counts_upwards:
            return False
    return values.is_unique and _are_whole(values)


def _are_whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())
