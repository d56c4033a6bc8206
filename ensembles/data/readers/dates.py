"""One column's cells as dates and times, however they were typed."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, first_cell, matches, name_in_words, sample_of_cells
from ensembles.data.readers.numerals import is_missing

Order = Literal["dmy", "mdy", "ymd"]
"""The order of day, month and year in a date such as 01/02/03. Only a setting chooses `ymd`."""
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")
MOSTLY = 0.9
"""A column holds dates if more than this share of its filled cells are."""
SAMPLED_CELLS = 100
LAST_SHORT_YEAR = 2068
"""A year of two digits is this one at the latest, as in POSIX."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_DATE = (
    r"(?:[a-z]+, |(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.年 ]) ?"
    rf"(?P<second>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/.月, ]+(?P<third>\d{{4}}|\d\d?)日?"
    r"(?:(?:t|,? +(?:at )?)(?P<hours>\d\d?)(?:[:.h](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d(?:\.\d+)?)(?:,\d+)?)?)?"
    r" *(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>z|[a-z]{3,4})? *(?:(?P<ahead>[-+]\d\d?):?(?P<ahead_minutes>\d\d)?)?)?"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t_ ]?(\d\d)(\d\d)(\d\d)?)?(z|[-+]\d\d:?\d\d|\.0)?$"
"""Such as 20240131, 202401311405 or 20240131T140509Z."""
_EPOCH = r"(?:1\d{9}|[3-9]\d{8})(?:\.\d+)?|1\d{12}"
"""Seconds since 1970, from 1979 to 2033, or milliseconds from 2001 on."""
_OTHER_FORMS = {
    rf"^(\d\d?)/?({_MONTH})/?(\d{{4}}|\d\d):(\d)": r"\1-\2-\3 \4",  # 31JAN2024:14:05
    rf"^(\d\d?)({_MONTH})(\d{{4}}|\d\d)\b": r"\1-\2-\3",  # 31JAN2024
    rf"^[a-z]{{3}} ({_MONTH}) +(\d\d?) ([\d:]+(?: [a-z]+| [-+]\d+)?) (\d{{4}})$": r"\1 \2 \4 \3",  # As in C
    rf"^({_MONTH})[- ](\d{{4}})$": r"1 \1 \2",  # A month is its first day.
    r"^(\d\d?)/((?:19|20)\d\d)$": r"\2-\1-01",
    r"^((?:19|20)\d\d)[-/](\d\d)$": r"\1-\2-01",
}
"""Patterns of dates, each with a replacement that `_DATE` matches."""
_IN_ANOTHER_FORM = f"(?:{'|'.join(_OTHER_FORMS)}).*"
_UNCLEAR_DIGITS = ("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y", "%Y%m")
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
"""The hours by which each is ahead of universal time."""
_SERIAL = r"\d{5}(?:[.,]\d+)?"
"""A spreadsheet's days since `SERIAL_ORIGIN`, from 1927 to 2173."""
SERIAL_ORIGIN = np.datetime64("1899-12-30", "s")
LIKELY_SERIALS = ("10000", "60000")
_DATE_NAME = re.compile(
    r"\b(date|datum|fecha|datetime|timestamp|ts|dob|birthday)\b|\w{4}(?<!candi)date$|ed (at|on)$"
    r"|^(day|when|start|end|due|born|created|updated)$"
)
_STAMP_NAME = re.compile(r"date|time|\bts\b|ed\b")
"""Under a name such as start, ten digits may as well be a position."""
_NO_DATE = np.datetime64("NaT", "us")


@dataclass(frozen=True)
class Clues:
    """What a column's cells say about the order of day and month. Each clue is a cell with its place."""

    against: Mapping[Order, str] = field(default_factory=dict)
    """For each order that is ruled out, a cell that is a date only in another."""
    unclear: str | None = None
    """A cell that is one date with the day first, and another with the month first."""
    dotted: bool = True
    """Whether all such cells are written with full stops, which by custom have the day first."""

    def __or__(self, later: "Clues") -> "Clues":
        against = {**later.against, **self.against}
        unclear = self.unclear or later.unclear
        return Clues(against, unclear, self.dotted and later.dotted)

    @property
    def shown(self) -> Order | None:
        """The order, if the cells allow only one."""
        possible = [order for order in ORDERS[:2] if order not in self.against]
        return possible[0] if len(possible) == 1 else None

    def order(self, usual: Order | None, remedy: str) -> Order | None:
        """The `usual` order unless the cells rule it out, and then theirs. It is None if no cell depends on it."""
        if usual and usual not in self.against:
            return usual
        if {"dmy", "mdy"} <= self.against.keys():
            raise UserError(
                f"{self.against['mdy']} has the day first, but {self.against['dmy']} has the month first. Mend one."
            )
        if self.shown or not self.unclear:
            return self.shown
        if not self.dotted:
            raise UserError(f"{self.unclear} may have the day or the month first. {remedy}")
        return "dmy"


class Dates:
    """A column that is taken to hold dates. A cell that is none is missing, and `unread` names it."""

    def __init__(
        self, path: Path | str, column: pd.Series, missing: Collection[str] = (), numbers_too: bool = False
    ) -> None:
        """`numbers_too` takes 20240131, a spreadsheet's 45322, Unix times and rarer forms for dates."""
        self.path = path
        self.column = column
        self.typed = column.dtype.kind == "M"
        untyped = column.iloc[:0] if self.typed else column
        self._codes, values = as_text(untyped).factorize()
        cells = pd.Series(values).str.lower()
        self._blank = is_missing(cells, missing)
        if numbers_too:
            cells = _spelled_out(cells)
        found = pc.extract_regex(pa.table({"cells": cells})["cells"].combine_chunks(), f"^{_DATE}$")
        self._fields = {part.name: pc.struct_field(found, part.name).fill_null("") for part in found.type}

    @property
    def zone(self) -> str | None:
        """The time zone of a column that was stored with one."""
        if not self.typed:
            return None
        return getattr(pa.array(self.column).type, "tz", None)

    def values(self, order: Order | None) -> pd.Series:
        """The column as datetime64 on the wall clock, whatever its time zone, with NaT where missing."""
        if self.zone:
            return self._series(pc.local_timestamp(pa.array(self.column)))
        if self.typed:
            return self._series(pa.array(self.column))
        return self._series(self._readings[order or "dmy"][self._codes])

    @cached_property
    def offsets(self) -> np.ndarray:
        """The minutes by which each cell is ahead of universal time, or NaN if it does not say."""
        if self.zone:
            return ((self.values(None) - self.instants(None)) / pd.Timedelta(minutes=1)).to_numpy()
        if self.typed:
            return np.full(len(self.column), np.nan)
        minutes = 60 * np.abs(self._number("ahead")) + self._number("ahead_minutes")
        minutes[np.asarray(pc.starts_with(self._fields["ahead"], "-"))] *= -1
        has_offset = np.asarray(pc.not_equal(self._fields["ahead"], ""))
        of_zone = 60 * self._fields["zone"].to_pandas().map(ZONES).to_numpy(float)
        return np.where(has_offset, minutes, of_zone)[self._codes]

    def instants(self, order: Order | None) -> pd.Series:
        """The column in universal time, where it names a time zone by its offset. This is the order of events."""
        if self.typed:
            return self._series(pa.array(self.column))
        return self.values(order) - np.nan_to_num(self.offsets).astype(int).astype("timedelta64[m]")

    def unread(self, order: Order | None) -> pd.Series:
        """The cells that are neither dates nor the usual words for a missing value."""
        return self._cells(np.isnat(self._readings[order or "dmy"]) & ~self._blank)

    def is_mostly_dates(self) -> bool:
        """Whether nearly all of the filled cells are dates in some order."""
        if self.typed:
            return bool(self.column.notna().any())
        readable = np.any([~np.isnat(reading) for reading in self._readings.values()], axis=0)
        filled = ~self._blank
        return bool(readable[self._codes].sum() > MOSTLY * filled[self._codes].sum())

    @cached_property
    def clues(self) -> Clues:
        valid = {order: ~np.isnat(reading) for order, reading in self._readings.items()}
        wrong = {order: self._cells((valid["dmy"] | valid["mdy"]) & ~valid[order]) for order in ORDERS}
        twofold = valid["dmy"] & valid["mdy"] & (self._readings["dmy"] != self._readings["mdy"])
        against = {order: first_cell(self.path, cells) for order, cells in wrong.items() if len(cells)}
        unclear = first_cell(self.path, self._cells(twofold)) if twofold.any() else None
        has_dots = np.asarray(pc.equal(self._fields["mark"], "."))
        return Clues(against, unclear, bool(has_dots[twofold].all()))

    @cached_property
    def _readings(self) -> dict[Order, np.ndarray]:
        """Each distinct cell's moment in each order. A long year in front, or a month's name, overrules the order."""
        first = self._number("first")
        second = self._number("second")
        third = self._number("third")
        first_length = np.asarray(pc.utf8_length(self._fields["first"]))
        third_length = np.asarray(pc.utf8_length(self._fields["third"]))
        first_named = np.asarray(pc.utf8_is_alpha(self._fields["first"]))
        second_named = np.asarray(pc.utf8_is_alpha(self._fields["second"]))
        in_digits = ~first_named & ~second_named
        no_date = self._blank | (in_digits & np.asarray(pc.equal(self._fields["mark"], " ")))

        readings = {}
        for order in ORDERS:
            year_first = first_length == 4
            if order == "ymd":
                year_first |= ~first_named & (third_length < 4)
            month_first = ~year_first & first_named
            if order == "mdy":
                month_first |= ~year_first & ~second_named

            year = np.where(year_first, first, third)
            digits = np.where(year_first, first_length, third_length)
            with_century = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - year) % 100
            year = np.select([digits == 2, digits == 4], [with_century, year], 0)  # The year 0 gives no date.
            month = np.where(month_first, first, second)
            day = np.select([year_first, month_first], [third, second], first)

            in_another_order = (order == "ymd") & ~year_first & in_digits
            moments = _days(year, month, day) + self._time_of_day
            readings[order] = np.where(in_another_order | no_date, _NO_DATE, moments)
        return readings

    @cached_property
    def _time_of_day(self) -> np.ndarray:
        hours = self._number("hours")
        minutes = self._number("minutes")
        seconds = self._number("seconds")
        morning = np.asarray(pc.equal(self._fields["half"], "a"))
        afternoon = np.asarray(pc.equal(self._fields["half"], "p"))
        hours = np.where(morning | afternoon, hours % 12 + 12 * afternoon, hours)
        total = 3600 * hours + 60 * minutes + seconds
        possible = (total <= 24 * 3600) & (minutes < 60) & (seconds < 61)
        return np.where(possible, (1e6 * total).round().astype("timedelta64[us]"), np.timedelta64("NaT", "us"))

    def _number(self, name: str) -> np.ndarray:
        """A field of each distinct cell. A month's name is its number, and an absent field is 0."""
        coded = self._fields[name].dictionary_encode()
        texts = coded.dictionary.to_pylist()
        numbers = [MONTHS.index(text[:3]) + 1 if text.isalpha() else float(text or 0) for text in texts]
        return np.array(numbers, float)[np.asarray(coded.indices)]

    def _cells(self, chosen: np.ndarray) -> pd.Series:
        """The column's cells that are among these distinct ones."""
        return self.column.iloc[np.flatnonzero(chosen[self._codes])]

    def _series(self, moments: pa.Array | np.ndarray) -> pd.Series:
        if not isinstance(moments, np.ndarray):
            moments = np.asarray(moments.cast(pa.timestamp("us"), safe=False))
        return pd.Series(moments, self.column.index, name=self.column.name)


def as_dates(path: Path | str, column: pd.Series, missing: Collection[str] = ()) -> Dates | None:
    """The column's dates, if that is what it holds. A sample of its cells spares most columns a closer look."""
    if column.dtype.kind != "M":
        sample = sample_of_cells(column).str.lower()
        sample = sample[~is_missing(sample, missing)]
        if sample.empty:
            sample = as_text(column.dropna().drop_duplicates().iloc[:SAMPLED_CELLS]).str.lower()
        # Any five digits are a serial date, so those need the column's name to speak for them.
        could_be = matches(sample, f"{_DATE}|{_COMPACT}|{_IN_ANOTHER_FORM}")
        if is_called_date(str(column.name)):
            could_be |= matches(sample, _SERIAL) & sample.between(*LIKELY_SERIALS).to_numpy(bool)
            could_be |= matches(sample, _EPOCH) & bool(_STAMP_NAME.search(name_in_words(str(column.name))))
        if could_be.sum() < max(len(sample) / 2, 1):
            return None
    dates = Dates(path, column, missing, numbers_too=True)
    return dates if dates.is_mostly_dates() else None


def is_called_date(name: str) -> bool:
    return bool(_DATE_NAME.search(name_in_words(name)))


def are_digits_of_dates(cells: pd.Series) -> bool:
    """Whether these text cells all fit one form such as 240131 or 31012024. A spreadsheet drops a leading zero."""
    if cells.empty or not matches(cells, r"\d{5,8}").all():
        return False
    width = 6 if cells.str.len().max() <= 6 else 8
    padded = cells.str.zfill(width)
    return any(pd.to_datetime(padded, format=form, errors="coerce").notna().all() for form in _UNCLEAR_DIGITS)


def looks_like_dates(cells: pd.Series) -> np.ndarray:
    """Whether each text cell begins as a date does, whatever follows."""
    return matches(cells.str.lower(), rf"{_DATE}(?:[t, ].*)?|{_MONTH}-\d\d")


def _spelled_out(cells: pd.Series) -> pd.Series:
    """The cells with each date that `_DATE` does not match in a form that it does, such as 2024-01-31 14:05:09."""
    cells = cells.copy()
    if matches(cells, _IN_ANOTHER_FORM).any():
        for pattern, replacement in _OTHER_FORMS.items():
            cells = cells.str.replace(pattern, replacement, regex=True)
    compact = matches(cells, _COMPACT)
    if compact.any():
        parts = cells[compact].str.extract(_COMPACT).fillna("")
        clock = parts[3].str.zfill(2) + ":" + parts[4].str.zfill(2) + ":" + parts[5].str.zfill(2)
        cells[compact] = parts[0] + "-" + parts[1] + "-" + parts[2] + " " + clock + parts[6].replace(".0", "")
    serial = matches(cells, _SERIAL)
    if serial.any():
        days = cells[serial].str.replace(",", ".").to_numpy(float)
        moments = SERIAL_ORIGIN + (days * 86_400).round().astype("timedelta64[s]")
        cells[serial] = np.char.lower(np.datetime_as_string(moments))
    epoch = matches(cells, _EPOCH)
    if epoch.any():
        counts = cells[epoch].to_numpy(float)
        milliseconds = np.where(counts < 1e12, 1000 * counts, counts)
        cells[epoch] = np.char.lower(np.datetime_as_string(milliseconds.round().astype("datetime64[ms]")))
    return cells


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The dates as datetime64, with NaT for one that the calendar lacks."""
    months = ((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(int).astype("timedelta64[D]")
    # A day such as 30 February has run over into another month.
    exists = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(exists, days, _NO_DATE)
