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

_TWO_PARTS = r"-?\d+:[0-5]\d(?:\.\d+)?"
_THREE_PARTS = r"(?:-?\d+ days?,? |\d+\.)?[-+]?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?"
_HALF_DAY = r"(\d\d?)(:[0-5]\d)(:[0-5]\d)? ?([ap])\.?m\.?"
_UNIT = r"(?:days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|ms)"
_IN_WORDS = rf"-?(?:\d+(?:\.\d+)? ?{_UNIT},? ?)+"
_ISO = r"p\d+d|p(?:\d+d)?t(?:\d+h)?(?:\d+m)?(?:\d+(?:\.\d+)?s)?"


def are_durations(cells: pd.Series) -> np.ndarray:
    """Whether each text cell is one, such as 1:23:00, 0 days 01:23:00, 1h 23m, PT1H23M or 1:23 PM."""
    return matches(cells.str.lower(), "|".join((_TWO_PARTS, _THREE_PARTS, _HALF_DAY, _IN_WORDS, _ISO)))


def clock_of(cells: pd.Series) -> Clock:
    """Two parts are hours and minutes, as a spreadsheet takes them, unless the text cells show otherwise."""
    short = cells[matches(cells, _TWO_PARTS)]
    if short.str.contains(".", regex=False).any():
        return "m:ss"
    # A stopwatch leaves out the hours while there are none: 59:30, and then 1:02:03.
    long = cells[matches(cells, _THREE_PARTS)]
    if len(long) and not matches(long, "0+:.*").any() and matches(short, r"(?:2[4-9]|[3-5]\d):.*").any():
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
        raise UserError(
            f"{first_cell(path, column[unread[codes]])} is no length of time, such as 1:23:00, though others are. "
            "Mend it or empty it."
        )
    return pd.Series(seconds[codes], column.index, name=column.name)


def _for_pandas(cells: pd.Series, clock: Clock) -> pd.Series:
    """The cells in the forms that `to_timedelta` takes."""
    padded = r"\1\2:00" if clock == "h:mm" else r"\g<1>0:\2"
    cells = cells.str.replace(r"^(-?)(\d+:\d\d(?:\.\d+)?)$", padded, regex=True)
    cells = cells.mask(matches(cells, _ISO), cells.str.upper())
    cells = cells.str.replace(r"(\d) ?d\b", r"\1 days", regex=True)
    cells = cells.str.replace(r"^(\d+)\.(\d+:)", r"\1 days \2", regex=True)
    cells = cells.str.replace(r"(hr|min|sec)s", r"\1", regex=True)
    half_days = matches(cells, _HALF_DAY)
    if half_days.any():
        parts = cells[half_days].str.extract(_HALF_DAY)
        hours = parts[0].astype(int) % 12 + np.where(parts[3] == "p", 12, 0)
        cells[half_days] = hours.astype(str) + parts[1] + parts[2].fillna(":00")
    return cells
