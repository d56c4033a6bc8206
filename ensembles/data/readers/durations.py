"""One column's cells as lengths of time, in seconds. A time of day is the time since midnight."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, first_cell, matches
from ensembles.data.readers.numerals import is_missing

Clock = Literal["h:mm", "m:ss"]
"""What a cell of two parts, such as 19:32, stands for."""

# The patterns below are for cells in lower case.
_SIXTIETHS = r":[0-5]\d"
_FRACTION = r"(?:\.\d+)?"
_TWO_PARTS = rf"-?\d+{_SIXTIETHS}{_FRACTION}"  # 19:32
_DAYS = r"-?\d+ days?,? |\d+\."  # "2 days, " as Python writes them, or "2." as .NET does
_THREE_PARTS = rf"(?:{_DAYS})?[-+]?\d+{_SIXTIETHS}{_SIXTIETHS}{_FRACTION}"  # 1:23:00
_HALF_DAY = rf"(?P<hours>\d\d?)(?P<minutes>{_SIXTIETHS})(?P<seconds>{_SIXTIETHS})? ?(?P<half>[ap])\.?m\.?"  # 1:23 pm
_UNIT = r"(?:days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|ms)"
_IN_WORDS = rf"-?(?:\d+{_FRACTION} ?{_UNIT},? ?)+"  # 1h 23m
_ISO = rf"p\d+d|p(?:\d+d)?t(?:\d+h)?(?:\d+m)?(?:\d+{_FRACTION}s)?"  # p2d or pt1h23m
_DURATION = "|".join((_TWO_PARTS, _THREE_PARTS, _HALF_DAY, _IN_WORDS, _ISO))


def are_durations(cells: pd.Series) -> np.ndarray:
    """Whether each text cell is one, such as 1:23:00, 0 days 01:23:00, 1h 23m, PT1H23M or 1:23 PM."""
    return matches(cells.str.lower(), _DURATION)


def clock_of(cells: pd.Series) -> Clock:
    """Two parts are hours and minutes, as a spreadsheet takes them, unless the text cells show otherwise."""
    short = cells[matches(cells, _TWO_PARTS)]
    if short.str.contains(".", regex=False).any():
        return "m:ss"
    # A stopwatch leaves out the hours while there are none: 59:30, and then 1:02:03.
    long = cells[matches(cells, _THREE_PARTS)]
    if len(long):
        writes_zero_hours = matches(long, "0+:.*").any()
        begins_with_24_to_59 = matches(short, r"(?:2[4-9]|[3-5]\d):.*").any()
        if begins_with_24_to_59 and not writes_zero_hours:
            return "m:ss"
    return "h:mm"


def in_seconds(path: Path | str, column: pd.Series, clock: Clock, missing: Collection[str]) -> pd.Series:
    """The column as floats, with NaN where missing."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().astype(float)
    codes, distinct = as_text(column).factorize()
    cells = pd.Series(distinct).str.lower()
    blank = is_missing(cells, missing)
    readable = _for_pandas(cells, clock).where(are_durations(cells) & ~blank)
    seconds = pd.to_timedelta(readable, errors="coerce").dt.total_seconds().to_numpy()
    unread = np.isnan(seconds) & ~blank
    if unread.any():
        where = first_cell(path, column[unread[codes]])
        raise UserError(f"{where} is no length of time, such as 1:23:00, though others are. Mend it or empty it.")
    return pd.Series(seconds[codes], column.index, name=column.name)


def _for_pandas(cells: pd.Series, clock: Clock) -> pd.Series:
    """The cells in the forms that `to_timedelta` takes."""
    if clock == "h:mm":
        in_three_parts = r"\1\2:00"  # -19:32 becomes -19:32:00.
    else:
        in_three_parts = r"\g<1>0:\2"  # -19:32 becomes -0:19:32.
    cells = cells.str.replace(rf"^(-?)(\d+:\d\d{_FRACTION})$", in_three_parts, regex=True)
    cells = cells.mask(matches(cells, _ISO), cells.str.upper())
    cells = cells.str.replace(r"(\d) ?d\b", r"\1 days", regex=True)  # 2d
    cells = cells.str.replace(r"^(\d+)\.(\d+:)", r"\1 days \2", regex=True)  # 2.01:23:00
    cells = cells.str.replace(r"(hr|min|sec)s", r"\1", regex=True)  # 5 mins
    half_days = matches(cells, _HALF_DAY)
    if half_days.any():
        parts = cells[half_days].str.extract(_HALF_DAY)
        hours_into_half = parts["hours"].astype(int) % 12  # Each half of the day begins at 12.
        hours = hours_into_half + np.where(parts["half"] == "p", 12, 0)
        cells[half_days] = hours.astype(str) + parts["minutes"] + parts["seconds"].fillna(":00")
    return cells
