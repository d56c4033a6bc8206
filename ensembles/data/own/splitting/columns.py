"""The columns that `dataset.group` and `dataset.time` name, as a group and a time for each row."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, pairwise, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.date_inputs import as_seconds
from ensembles.data.readers.cells import as_text, fold, place
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import MONTHS, Dates, Order
from ensembles.data.readers.header import key
from ensembles.data.readers.numerals import MISSING, are_numbers
from ensembles.data.readers.schema import NAME_THE_ORDER, Hints, read_number
from ensembles.data.readers.sheets import Sheet

_YEAR = r"(?P<year>\d{4})"
_BEFORE_NUMBER = r"(?:[-/]|[-/ ]?[qwm])"  # "-", "q" or "-w"
_PERIOD = rf"^{_YEAR}{_BEFORE_NUMBER}(?P<number>\d\d?)$"
"""A year with a month, a quarter or a week, such as 2024-03, 2024Q1 or 2024-W09."""
_YEAR_LAST = r"^([qw]\d\d?)[-/ ](\d{4})$"  # "q1 2024"
SAMPLED_CELLS = 1000
JOINED_DATE = "year-month-day"
"""The name of the date that a table has in separate columns."""
DATE_PARTS = ("year", "month", "day", "hour")


def read_groups(sheets: Mapping[str, Sheet], name: str, merge_spellings: bool) -> tuple[np.ndarray, list[str]]:
    """A number for each row's group, over all parts in their order, and notes for the user.

    A row with an empty cell is a group of its own. A group in two of the user's files is refused.
    """
    columns = {part: sheet.text(name) for part, sheet in sheets.items()}
    codes, values = pd.concat(columns.values()).factorize()
    is_empty_value = np.asarray(values == "", bool)
    empty = is_empty_value[codes]
    if empty.all():
        raise UserError(f"{sheets['train'].path}: column {name} is empty, so it names no groups (dataset.group).")
    if merge_spellings:
        folded = np.array([fold(value) for value in values.tolist()], object)
        merged_codes, _ = pd.factorize(folded)
        codes = merged_codes[codes]
    own_codes = -1 - np.arange(len(codes))  # They are negative, so no other row has them.
    groups, _ = pd.factorize(np.where(empty, own_codes, codes))
    ends = np.cumsum([len(column) for column in columns.values()])
    by_part = dict(zip(columns, np.split(groups, ends[:-1]), strict=True))
    for first, second in combinations(columns, 2):
        is_in_both = np.isin(by_part[second], by_part[first])
        shared = columns[second][is_in_both]
        if len(shared):
            raise UserError(
                f"{place(sheets[second].path, shared, shared.index[0])}: the group {shared.iloc[0][:40]!r} is in "
                f"{Path(sheets[first].path).name} too. Keep each group in one file, or set dataset.group=none."
            )
    notes = [f"no group is in two splits (dataset.group): {groups.max() + 1:,} groups by column {name}"]
    if empty.any():
        notes.append(f"rows without a group, each taken as one of its own: {empty.sum():,}")
    return groups, notes


def read_times(
    sheets: Mapping[str, Sheet], name: str, conventions: Conventions, order: Order | None, strict: bool
) -> tuple[np.ndarray, list[str]]:
    """A number for each row's time, over all parts in their order, and notes for the user. A missing time is NaN.

    The user's files must follow each other in time. `order` is the one to assume where the dates show none.
    Unless it is `strict`, a cell that is no time counts as missing.
    """
    sheets = {part: with_joined_date(sheet) for part, sheet in sheets.items()}
    kind = _kind(sheets["train"].column(name), conventions)
    times = {}
    notes = []
    for part, sheet in sheets.items():
        column = sheet.column(name)
        if kind == "dates":
            dates = Dates(sheet.path, column, conventions.missing, numbers_too=True)
            order = dates.clues.order(order, NAME_THE_ORDER)
            times[part] = as_seconds(dates.instants(order))
            unread = dates.unread(order)
        elif kind == "periods":
            times[part] = as_periods(column).to_numpy()
            unread = column[np.isnan(times[part]) & _filled(column, conventions)]
        else:
            number = conventions.inputs.numbers.get(name, Number(missing=conventions.missing))
            numerals = number.parse(sheet.path, column)
            if not numerals.marks:
                raise numerals.misfit(remedy=", as the other times are (dataset.time). Mend it or empty it")
            _, values = read_number(number, numerals, sheet.separator, Hints(conventions.decimal))
            times[part] = values.to_numpy()
            unread = column.iloc[:0]
        if strict and len(unread):
            raise UserError(
                f"{place(sheet.path, unread, unread.index[0])}: {str(unread.iloc[0])[:40]!r} in column {name} is no "
                "time. dataset.time takes a column of dates, of numbers, or of periods such as 2024-03."
            )
        missing = np.isnan(times[part])
        if missing.all():
            raise UserError(f"{sheet.path}: column {name} is empty, so it gives no times (dataset.time).")
        if missing.any():
            first_row = column.index[missing.argmax()]
            first = place(Path(sheet.path).name, column, first_row)
            notes.append(f"left out for want of a time: {missing.sum():,}, first {first}")
    for earlier, later in pairwise(times):
        if np.nanmin(times[later]) <= np.nanmax(times[earlier]):
            column = sheets[later].column(name)
            earliest_row = column.index[np.nanargmin(times[later])]
            raise UserError(
                f"{place(sheets[later].path, column, earliest_row)} is not later than all "
                f"of {Path(sheets[earlier].path).name}. Let the files follow each other in time, or set "
                "dataset.time=none."
            )
    summary = f"training, validation and test follow each other in time (dataset.time): by column {name}"
    return np.concatenate(list(times.values())), [summary, *notes]


def as_periods(column: pd.Series) -> pd.Series:
    """Numbers in the order of a column's periods, with NaN for any other cell."""
    cells = as_text(column).str.lower()
    year_first = cells.str.replace(_YEAR_LAST, r"\2\1", regex=True)
    fields = year_first.str.extract(_PERIOD).astype(float)
    return 100 * fields["year"] + fields["number"]


def with_joined_date(sheet: Sheet) -> Sheet:
    """The sheet with one more column, if it has whole dates in the columns year, month, and perhaps day and hour."""
    names = {key(name): name for name in sheet.table.columns}
    parts = list(takewhile(lambda part: part in names, DATE_PARTS))  # An hour counts only with a day, and so on.
    if "month" not in parts or key(JOINED_DATE) in names:
        return sheet
    fields = pd.DataFrame({part: pd.to_numeric(sheet.text(names[part]), errors="coerce") for part in parts})
    month_numbers = {month: number for number, month in enumerate(MONTHS, 1)}
    abbreviations = sheet.text(names["month"]).str.lower().str[:3]
    months_by_name = abbreviations.map(month_numbers).astype(float)
    fields["month"] = fields["month"].astype(float).fillna(months_by_name)
    if "hour" in fields:
        fields["hour"] = fields["hour"].where(fields["hour"].between(0, 24))
    if "day" not in fields:
        fields["day"] = 1
    dates = pd.to_datetime(fields.astype(float), errors="coerce")
    if dates.isna().mean() > 0.5:
        return sheet
    return replace(sheet, table=sheet.table.assign(**{JOINED_DATE: dates}))


def _filled(column: pd.Series, conventions: Conventions) -> np.ndarray:
    missing_words = [*MISSING, *map(str.lower, conventions.missing)]
    is_missing = as_text(column).str.lower().isin(missing_words)
    return ~is_missing.to_numpy(bool)


def _kind(column: pd.Series, conventions: Conventions) -> str:
    """Whether a column of times holds numbers, periods or dates, by most of a sample of its filled cells."""
    if column.name in conventions.inputs.numbers:
        return "numbers"
    if column.name in conventions.inputs.dates:
        return "dates"
    step = max(len(column) // SAMPLED_CELLS, 1)
    sample = column.iloc[::step]
    is_filled = _filled(sample, conventions)
    cells = as_text(sample)[is_filled].str.lower()
    if column.dtype.kind in "iuf" or are_numbers(cells).sum() > len(cells) / 2:
        return "numbers"
    if as_periods(cells).notna().sum() > len(cells) / 2:
        return "periods"
    return "dates"
