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
from ensembles.data.readers.cells import arrow_blocks, as_text, first_cell, matches, name_in_words, sample_of_cells
from ensembles.data.readers.numerals import is_missing

Order = Literal["dmy", "mdy", "ymd"]
"""The order of day, month and year in a date such as 01/02/03. Only a setting chooses `ymd`."""
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")
_YEAR_LAST: tuple[Order, ...] = ("dmy", "mdy")
"""The orders that a column's own cells can decide between."""
MOSTLY = 0.9
"""A column holds dates if more than this share of its filled cells are."""
SAMPLED_CELLS = 100
LAST_SHORT_YEAR = 2068
"""A year of two digits is this one at the latest, as in POSIX."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# The patterns below are for cells in lower case.
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_WEEKDAY = r"[a-z]+, |(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* "
"""Such as "wed ", or any word before a comma, as in "mittwoch, "."""
_ORDINAL = r"(?:st|nd|rd|th)?"
_DAY_MONTH_YEAR = (
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH}){_ORDINAL}"
    r"(?P<mark>[-/.年 ]) ?"
    rf"(?P<second>\d\d?|{_MONTH}){_ORDINAL}"
    r"[-/.月, ]+"
    r"(?P<third>\d{4}|\d\d?)日?"
)
"""The three in any order, such as 2024-01-31, 31.1.24, jan 31st, 2024 or 2024年1月31日."""
_BEFORE_TIME = r"(?:t|,? +(?:at )?)"
_SECONDS = r"[:.](?P<seconds>\d\d(?:\.\d+)?)(?:,\d+)?"
_CLOCK = rf"(?P<hours>\d\d?)(?:[:.h](?P<minutes>\d\d)(?:{_SECONDS})?)?"
_TIME = rf"{_CLOCK} *(?:(?P<half>[ap])\.?m\.?)?"
"""Such as 14:05:09.25, 14h05 or 2 p.m."""
_OFFSET = r"(?P<offset_hours>[-+]\d\d?):?(?P<offset_minutes>\d\d)?"
_ZONE = rf"(?P<zone>z|[a-z]{{3,4}})? *(?:{_OFFSET})?"
"""Such as z, cest, +01:00 or gmt-5. It may be empty."""
_DATE = rf"(?:{_WEEKDAY})?{_DAY_MONTH_YEAR}(?:{_BEFORE_TIME}{_TIME} *{_ZONE})?"

_COMPACT_DAY = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_COMPACT_TIME = r"(?P<hh>\d\d)(?P<mm>\d\d)(?P<ss>\d\d)?"
_COMPACT_ENDING = r"(?P<ending>z|[-+]\d\d:?\d\d|\.0)"
"""A time zone, or the .0 of a date that was saved as a float."""
_COMPACT = rf"^{_COMPACT_DAY}(?:[t_ ]?{_COMPACT_TIME})?{_COMPACT_ENDING}?$"
"""Such as 20240131, 202401311405 or 20240131t140509z."""
_EPOCH = r"(?:1\d{9}|[3-9]\d{8})(?:\.\d+)?|1\d{12}"
"""Seconds since 1970, from 1979 to 2033, or milliseconds from 2001 on."""
_FEWEST_MILLISECONDS = 1e12
"""A number that `_EPOCH` matches counts seconds if it is below this."""
_OTHER_FORMS = {
    rf"^(\d\d?)/?({_MONTH})/?(\d{{4}}|\d\d):(\d)": r"\1-\2-\3 \4",  # 31JAN2024:14:05
    rf"^(\d\d?)({_MONTH})(\d{{4}}|\d\d)\b": r"\1-\2-\3",  # 31JAN2024
    # Wed Jan 31 14:05:09 UTC 2024, as C writes it
    rf"^[a-z]{{3}} ({_MONTH}) +(\d\d?) ([\d:]+(?: [a-z]+| [-+]\d+)?) (\d{{4}})$": r"\1 \2 \4 \3",
    # A month stands for its first day.
    rf"^({_MONTH})[- ](\d{{4}})$": r"1 \1 \2",  # Jan 2024
    r"^(\d\d?)/((?:19|20)\d\d)$": r"\2-\1-01",  # 1/2024
    r"^((?:19|20)\d\d)[-/](\d\d)$": r"\1-\2-01",  # 2024-01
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
"""From 1927 to 2064. Cells are compared with these as text, which sorts rightly since all serials have five digits."""
_DATE_NAME = re.compile(
    r"\b(date|datum|fecha|datetime|timestamp|ts|dob|birthday)\b"  # order date
    r"|\w{4}(?<!candi)date$"  # birthdate, but neither update nor candidate
    r"|ed (at|on)$"  # shipped on
    r"|^(day|when|start|end|due|born|created|updated)$"
)
_STAMP_NAME = re.compile(r"date|time|\bts\b|ed\b")
"""The names under which ten digits are a Unix time. Under one such as start, they may as well be a position."""
_NO_DATE = np.datetime64("NaT", "us")
_SECONDS_PER_DAY = 24 * 3600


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
        possible = [order for order in _YEAR_LAST if order not in self.against]
        return possible[0] if len(possible) == 1 else None

    def order(self, usual: Order | None, remedy: str) -> Order | None:
        """The `usual` order unless the cells rule it out, and then theirs. It is None if no cell depends on it."""
        if usual and usual not in self.against:
            return usual
        if "dmy" in self.against and "mdy" in self.against:
            raise UserError(
                f"{self.against['mdy']} has the day first, but {self.against['dmy']} has the month first. Mend one."
            )
        if self.shown or not self.unclear:
            return self.shown
        if not self.dotted:
            raise UserError(f"{self.unclear} may have the day or the month first. {remedy}")
        return "dmy"


class Dates:
    """A column that is taken to hold dates. A cell that is no date is a missing value, and `unread` lists it.

    Each distinct cell is parsed once, so the private arrays have an entry for each distinct cell, not for each row.
    """

    def __init__(
        self, path: Path | str, column: pd.Series, missing: Collection[str] = (), numbers_too: bool = False
    ) -> None:
        """`numbers_too` takes 20240131, a spreadsheet's 45322, Unix times and rarer forms for dates."""
        self.path = path
        self.column = column
        self.typed = column.dtype.kind == "M"
        """Whether the column was stored as dates, which leaves no text to parse."""
        to_parse = column.iloc[:0] if self.typed else column
        codes, distinct = as_text(to_parse).factorize()
        self._codes = codes
        """The position of each row's cell among the distinct cells."""
        cells = pd.Series(distinct).str.lower()
        self._blank = is_missing(cells, missing)
        if numbers_too:
            cells = _spelled_out(cells)
        found = pc.extract_regex(arrow_blocks(cells).combine_chunks(), f"^{_DATE}$")
        self._fields = {group.name: pc.struct_field(found, group.name).fill_null("") for group in found.type}
        """The text of each named group of `_DATE`. It is empty where a cell lacks that part, or is no date."""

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
        moments = self._moments[order or "dmy"]
        return self._series(moments[self._codes])

    @cached_property
    def offsets(self) -> np.ndarray:
        """The minutes by which each cell is ahead of universal time, or NaN if it does not say."""
        if self.zone:
            ahead = self.values(order=None) - self.instants(order=None)
            return (ahead / pd.Timedelta(minutes=1)).to_numpy()
        if self.typed:
            return np.full(len(self.column), np.nan)
        # The sign stands before the hours, but holds for the minutes too, as in -00:30.
        written = 60 * np.abs(self._number("offset_hours")) + self._number("offset_minutes")
        is_behind = np.asarray(pc.starts_with(self._fields["offset_hours"], "-"))
        written[is_behind] *= -1
        is_written = ~self._equals("offset_hours", "")
        zone_names = self._fields["zone"].to_pandas()
        of_named_zone = 60 * zone_names.map(ZONES).to_numpy(float)
        minutes = np.where(is_written, written, of_named_zone)
        return minutes[self._codes]

    def instants(self, order: Order | None) -> pd.Series:
        """The column in universal time, where it names a time zone by its offset. This is the order of events."""
        if self.typed:
            return self._series(pa.array(self.column))
        minutes_ahead = np.nan_to_num(self.offsets).astype(int)
        return self.values(order) - minutes_ahead.astype("timedelta64[m]")

    def unread(self, order: Order | None) -> pd.Series:
        """The cells that are neither dates nor the usual words for a missing value."""
        is_no_date = np.isnat(self._moments[order or "dmy"])
        return self._cells(is_no_date & ~self._blank)

    def is_mostly_dates(self) -> bool:
        """Whether nearly all of the filled cells are dates in some order."""
        if self.typed:
            return bool(self.column.notna().any())
        readable = np.any([~np.isnat(moments) for moments in self._moments.values()], axis=0)
        filled = ~self._blank
        return bool(readable[self._codes].sum() > MOSTLY * filled[self._codes].sum())

    @cached_property
    def clues(self) -> Clues:
        valid = {order: ~np.isnat(moments) for order, moments in self._moments.items()}
        is_date = valid["dmy"] | valid["mdy"]
        against = {}
        for order in ORDERS:
            misfits = self._cells(is_date & ~valid[order])
            if len(misfits):
                against[order] = first_cell(self.path, misfits)

        orders_differ = self._moments["dmy"] != self._moments["mdy"]
        is_ambiguous = valid["dmy"] & valid["mdy"] & orders_differ
        unclear = None
        if is_ambiguous.any():
            unclear = first_cell(self.path, self._cells(is_ambiguous))
        has_dots = self._equals("mark", ".")
        return Clues(against, unclear, dotted=bool(has_dots[is_ambiguous].all()))

    @cached_property
    def _moments(self) -> dict[Order, np.ndarray]:
        """Each distinct cell's moment in each order. A long year in front, or a month's name, overrules the order."""
        first = self._number("first")
        second = self._number("second")
        third = self._number("third")
        first_length = np.asarray(pc.utf8_length(self._fields["first"]))
        third_length = np.asarray(pc.utf8_length(self._fields["third"]))
        first_named = np.asarray(pc.utf8_is_alpha(self._fields["first"]))
        second_named = np.asarray(pc.utf8_is_alpha(self._fields["second"]))
        in_digits = ~first_named & ~second_named
        only_spaced_numbers = in_digits & self._equals("mark", " ")  # Such as 1 2 24.
        no_date = self._blank | only_spaced_numbers

        by_order = {}
        for order in ORDERS:
            year_first = first_length == 4
            if order == "ymd":
                year_first |= ~first_named & (third_length < 4)
            month_first = ~year_first & first_named
            if order == "mdy":
                month_first |= ~year_first & ~second_named

            written_year = np.where(year_first, first, third)
            year_digits = np.where(year_first, first_length, third_length)
            year = _full_year(written_year, year_digits)
            month = np.where(month_first, first, second)
            day = np.select([year_first, month_first], [third, second], first)

            in_another_order = (order == "ymd") & ~year_first & in_digits
            moments = _days(year, month, day) + self._time_of_day
            by_order[order] = np.where(in_another_order | no_date, _NO_DATE, moments)
        return by_order

    @cached_property
    def _time_of_day(self) -> np.ndarray:
        hours = self._number("hours")
        minutes = self._number("minutes")
        seconds = self._number("seconds")
        is_am = self._equals("half", "a")
        is_pm = self._equals("half", "p")
        # Each half of a 12-hour clock begins at 12: 12 am is hour 0, and 12 pm is hour 12.
        hours = np.where(is_am, hours % 12, hours)
        hours = np.where(is_pm, hours % 12 + 12, hours)
        total = 3600 * hours + 60 * minutes + seconds
        possible = (total <= _SECONDS_PER_DAY) & (minutes < 60) & (seconds < 61)  # This allows 24:00 and a leap second.
        since_midnight = (1e6 * total).round().astype("timedelta64[us]")
        return np.where(possible, since_midnight, np.timedelta64("NaT", "us"))

    def _equals(self, name: str, text: str) -> np.ndarray:
        """Whether a field of each distinct cell is this text."""
        return np.asarray(pc.equal(self._fields[name], text))

    def _number(self, name: str) -> np.ndarray:
        """A field of each distinct cell. A month's name is its number, and an absent field is 0."""
        coded = self._fields[name].dictionary_encode()
        numbers: list[float] = []
        for text in coded.dictionary.to_pylist():
            if text.isalpha():
                numbers.append(MONTHS.index(text[:3]) + 1)
            else:
                numbers.append(float(text or 0))
        return np.array(numbers, float)[np.asarray(coded.indices)]

    def _cells(self, chosen: np.ndarray) -> pd.Series:
        """The column's cells in the rows whose distinct cell is marked in `chosen`."""
        rows = np.flatnonzero(chosen[self._codes])
        return self.column.iloc[rows]

    def _series(self, moments: pa.Array | np.ndarray) -> pd.Series:
        if not isinstance(moments, np.ndarray):
            moments = np.asarray(moments.cast(pa.timestamp("us"), safe=False))
        return pd.Series(moments, self.column.index, name=self.column.name)


def as_dates(path: Path | str, column: pd.Series, missing: Collection[str] = ()) -> Dates | None:
    """The column's dates, if that is what it holds. A sample of its cells spares most columns a closer look."""
    if column.dtype.kind != "M" and not _sample_has_dates(column, missing):
        return None
    dates = Dates(path, column, missing, numbers_too=True)
    return dates if dates.is_mostly_dates() else None


def _sample_has_dates(column: pd.Series, missing: Collection[str]) -> bool:
    """Whether at least half of a sample of the filled cells have the form of a date."""
    sample = sample_of_cells(column).str.lower()
    sample = sample[~is_missing(sample, missing)]
    if sample.empty:  # A column with few filled cells needs a search for them.
        distinct = column.dropna().drop_duplicates()
        sample = as_text(distinct.iloc[:SAMPLED_CELLS]).str.lower()
    could_be = matches(sample, f"{_DATE}|{_COMPACT}|{_IN_ANOTHER_FORM}")

    # Any five digits could be a serial date, and ten a Unix time, so those need the column's name to speak for them.
    name = str(column.name)
    if is_called_date(name):
        is_in_range = sample.between(*LIKELY_SERIALS).to_numpy(bool)
        could_be |= matches(sample, _SERIAL) & is_in_range
        if _STAMP_NAME.search(name_in_words(name)):
            could_be |= matches(sample, _EPOCH)
    return bool(could_be.any() and could_be.sum() >= len(sample) / 2)


def is_called_date(name: str) -> bool:
    return bool(_DATE_NAME.search(name_in_words(name)))


def are_digits_of_dates(cells: pd.Series) -> bool:
    """Whether these text cells all fit one form such as 240131 or 31012024. A spreadsheet drops a leading zero."""
    if cells.empty or not matches(cells, r"\d{5,8}").all():
        return False
    width = 6 if cells.str.len().max() <= 6 else 8
    padded = cells.str.zfill(width)
    for form in _UNCLEAR_DIGITS:
        dates = pd.to_datetime(padded, format=form, errors="coerce")
        if dates.notna().all():
            return True
    return False


def looks_like_dates(cells: pd.Series) -> np.ndarray:
    """Whether each text cell begins as a date does, whatever follows."""
    return matches(cells.str.lower(), rf"{_DATE}(?:[t, ].*)?|{_MONTH}-\d\d")


def _spelled_out(cells: pd.Series) -> pd.Series:
    """Rewrite dates of the rarer forms so that `_DATE` matches them, as it does 2024-01-31 14:05:09."""
    cells = cells.copy()
    if matches(cells, _IN_ANOTHER_FORM).any():
        for pattern, replacement in _OTHER_FORMS.items():
            cells = cells.str.replace(pattern, replacement, regex=True)
    compact = matches(cells, _COMPACT)
    if compact.any():
        parts = cells[compact].str.extract(_COMPACT).fillna("")
        day = parts["year"] + "-" + parts["month"] + "-" + parts["day"]
        clock = parts["hh"].str.zfill(2) + ":" + parts["mm"].str.zfill(2) + ":" + parts["ss"].str.zfill(2)
        zone = parts["ending"].replace(".0", "")
        cells[compact] = day + " " + clock + zone
    serial = matches(cells, _SERIAL)
    if serial.any():
        days = cells[serial].str.replace(",", ".").to_numpy(float)
        seconds = (days * _SECONDS_PER_DAY).round()
        cells[serial] = _in_iso_form(SERIAL_ORIGIN + seconds.astype("timedelta64[s]"))
    epoch = matches(cells, _EPOCH)
    if epoch.any():
        counts = cells[epoch].to_numpy(float)
        milliseconds = np.where(counts < _FEWEST_MILLISECONDS, 1000 * counts, counts)
        cells[epoch] = _in_iso_form(milliseconds.round().astype("datetime64[ms]"))
    return cells


def _in_iso_form(moments: np.ndarray) -> np.ndarray:
    """Such as 2024-01-31t14:05:09, in the lower case that `_DATE` needs."""
    return np.char.lower(np.datetime_as_string(moments))


def _full_year(written: np.ndarray, digits: np.ndarray) -> np.ndarray:
    """The years with their centuries. One of neither two nor four digits becomes 0, which gives no date."""
    # Two digits stand for the latest year that ends in them, up to `LAST_SHORT_YEAR`: 68 is 2068, and 69 is 1969.
    years_before_last = (LAST_SHORT_YEAR - written) % 100
    with_century = LAST_SHORT_YEAR - years_before_last
    return np.select([digits == 2, digits == 4], [with_century, written], default=0)


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The dates as datetime64, with NaT for one that the calendar lacks."""
    months_since_1970 = (year - 1970) * 12 + month - 1
    months = months_since_1970.astype(int).astype("datetime64[M]")
    days_into_month = (day - 1).astype(int).astype("timedelta64[D]")
    days = months.astype("datetime64[D]") + days_into_month
    stays_in_month = days.astype("datetime64[M]") == months  # 30 February runs over into March.
    exists = (year > 0) & (month >= 1) & (month <= 12) & stays_in_month
    return np.where(exists, days, _NO_DATE)
