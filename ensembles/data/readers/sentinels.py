"""Numbers such as -999 that stand for a missing value."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

USUAL = (-999.0, -9999.0)
"""A new file may have these although training had no missing value."""
_CODE = re.compile(r"-9|-?9+[789](\.9+)?|-?(777+|888+)|-[1-9]00+|-999\.25|-3276[78]|32767|65535")
_NINES = re.compile(r"-9{3,}|9{4,}")
"""These are so seldom real that they need not lie far from the other values."""
FILL_VALUE = 1e20
"""Scientific formats mark a missing value with a number that is at least this large."""
MANY_VALUES = 20
FEWEST_OF_A_PILE = 5


def sentinels_in(values: np.ndarray) -> list[float]:
    """The values at either end of a column that are written like a code and lie apart from all the others."""
    if not any(_is_like_a_code(end.reduce(values)) for end in (np.fmin, np.fmax)):
        return []
    counts = pd.Series(values, copy=False).value_counts().sort_index()
    found: list[float] = []
    for direction in (1, -1):
        inwards = counts.index[::direction].to_numpy()
        # The neighbour of one code may be another, as in -999 and -99, so the longest run of them is tried first.
        run = len(list(takewhile(_is_like_a_code, inwards[:-1])))
        for size in range(run, 0, -1):
            code = inwards[size - 1]
            others = inwards[size:]
            # Prices such as 99 and 999 would become one value. Codes that go together are 97, 98 and 99.
            if size > 1 and code > 0 and (np.ptp(inwards[:size]) > 2 or len(others) < 2):
                continue
            if _is_a_code(code, counts, others):
                found += inwards[:size].tolist()
                counts = counts.drop(inwards[:size])
                break
    return found


def usual_sentinels(low: float, high: float) -> list[float]:
    """Those of `USUAL` that would lie apart from values in this range."""
    return [code for code in USUAL if _lies_apart(code, low, high)]


def _is_like_a_code(value: float) -> bool:
    if value == -1 or abs(value) >= FILL_VALUE:
        return True
    # With few digits, float32's -99.9 is that. With many, 99999999 is not rounded.
    return bool(_CODE.fullmatch(f"{value:g}") or _CODE.fullmatch(f"{value:.15g}"))


def _is_a_code(value: float, counts: pd.Series, others: np.ndarray) -> bool:
    """`others` are a column's further values, from the nearest on, and `counts` has the rows of each value."""
    low = others.min()
    high = others.max()
    if value == -1:  # It may be the lowest step of a scale, so its rows must pile up below many other values.
        is_a_pile = counts[value] >= max(FEWEST_OF_A_PILE, 2 * counts[others[0]])
        return bool(is_a_pile and low >= 0 and len(others) > MANY_VALUES)
    if counts[value] == 1:
        return value in USUAL and _lies_apart(value, low, high)
    if _NINES.fullmatch(f"{value:.15g}"):
        return _lies_apart(value, low, high, ranges=0.25)
    return _lies_apart(value, low, high)


def _lies_apart(code: float, low: float, high: float, ranges: float = 2) -> bool:
    if code < 0 <= low:
        return True
    distance = max(low - code, code - high)
    return bool(distance > ranges * (high - low))
