"""Numbers such as -999 that stand for a missing value."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

USUAL = (-999.0, -9999.0)
"""A new file may have these although training had no missing value."""
_CODE = re.compile(
    r"-9|-?9+[789](\.9+)?"  # -9, 99, 998 or -99.9
    r"|-?(777+|888+)"
    r"|-[1-9]00+"  # -200 or -1000
    r"|-999\.25"  # The custom in logs of wells
    r"|-3276[78]|32767|65535"  # The limits of 16 bits
)
_NINES = re.compile(r"-9{3,}|9{4,}")
"""These are so seldom real that they need not lie far from the other values."""
FILL_VALUE = 1e20
"""Scientific formats mark a missing value with a number that is at least this large."""
MANY_VALUES = 20
FEWEST_OF_A_PILE = 5
FAR = 2
"""A code lies more than this many times the other values' range away from them."""
FAR_FOR_NINES = 0.25


def sentinels_in(values: np.ndarray) -> list[float]:
    """The values at either end of a column that are written like a code and lie apart from all the others."""
    lowest = np.fmin.reduce(values)  # Unlike `min`, this ignores NaN.
    highest = np.fmax.reduce(values)
    if not _is_like_a_code(lowest) and not _is_like_a_code(highest):
        return []
    counts = pd.Series(values, copy=False).value_counts().sort_index()
    low_codes = _codes_at_start(counts)
    remaining = counts.iloc[len(low_codes) :]
    high_codes = _codes_at_start(remaining.iloc[::-1])
    return low_codes + high_codes


def _codes_at_start(counts: pd.Series) -> list[float]:
    """The sentinels at one end of a column. `counts` has the rows of each value, sorted from that end inwards."""
    values = counts.index.to_numpy()
    candidates = list(takewhile(_is_like_a_code, values[:-1]))  # At least one value must be real.
    # The neighbour of one code may be another, as in -999 and -99, so the longest run of them is tried first.
    for size in range(len(candidates), 0, -1):
        codes = values[:size]
        others = values[size:]
        innermost = codes[-1]
        if size > 1 and innermost > 0:
            # Prices such as 99 and 999 would become one value. Codes that go together are 97, 98 and 99.
            are_adjacent = codes.max() - codes.min() <= 2
            if not are_adjacent or len(others) < 2:
                continue
        if _is_a_code(innermost, counts, others):
            return codes.tolist()
    return []


def usual_sentinels(low: float, high: float) -> list[float]:
    """Those of `USUAL` that would lie apart from values in this range."""
    return [code for code in USUAL if _lies_apart(code, low, high)]


def _is_like_a_code(value: float) -> bool:
    if value == -1 or abs(value) >= FILL_VALUE:
        return True
    rounded = f"{value:g}"  # This turns float32's -99.90000153 back into -99.9.
    in_full = f"{value:.15g}"  # This keeps 99999999 from becoming 1e+08.
    return bool(_CODE.fullmatch(rounded) or _CODE.fullmatch(in_full))


def _is_a_code(value: float, counts: pd.Series, others: np.ndarray) -> bool:
    """`others` are a column's further values, from the nearest on, and `counts` has the rows of each value."""
    low = others.min()
    high = others.max()
    if value == -1:  # It may be the lowest step of a scale, so its rows must pile up below many other values.
        neighbour = others[0]
        is_a_pile = counts[value] >= max(FEWEST_OF_A_PILE, 2 * counts[neighbour])
        return bool(is_a_pile and low >= 0 and len(others) > MANY_VALUES)
    if counts[value] == 1:
        return value in USUAL and _lies_apart(value, low, high)
    if _NINES.fullmatch(f"{value:.15g}"):
        return _lies_apart(value, low, high, ranges=FAR_FOR_NINES)
    return _lies_apart(value, low, high)


def _lies_apart(code: float, low: float, high: float, ranges: float = FAR) -> bool:
    """Whether a code is negative where no value is, or is more than this many times their range away from them."""
    if code < 0 <= low:
        return True
    distance = max(low - code, code - high)
    return bool(distance > ranges * (high - low))
