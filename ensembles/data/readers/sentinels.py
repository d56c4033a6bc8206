"""Numbers such as -999 that stand for a missing value."""

import re

import numpy as np

USUAL = (-999.0, -9999.0)
"""A new file may have these although training had no missing value."""
_CODE = re.compile(r"-9|-?9+[789](\.9+)?|-?(777+|888+)|-[1-9]00+|-32768|32767|65535")


def sentinels_in(values: np.ndarray) -> list[float]:
    """The values at either end of a column that are written like a code and lie apart from all the others."""
    values = values[~np.isnan(values)]
    found: list[float] = []
    for end in (np.min, np.max):
        # The far side of one code may be another, as in -999 and -99, so all of them are set aside first.
        candidates: list[float] = []
        others = values
        while len(others) and _CODE.fullmatch(f"{end(others):g}"):
            candidates.append(float(end(others)))
            others = others[others != candidates[-1]]
        while candidates and not (len(others) and _is_sentinel(candidates[-1], values, others)):
            others = np.append(others, candidates.pop())
        if candidates:
            found += candidates
            values = values[~np.isin(values, candidates)]
    return found


def usual_sentinels(values: np.ndarray) -> list[float]:
    """Those of `USUAL` that would lie apart from these values."""
    values = values[~np.isnan(values)]
    return [code for code in USUAL if len(values) and _lies_apart(code, values.min(), values.max())]


def _is_sentinel(code: float, values: np.ndarray, others: np.ndarray) -> bool:
    repeats = np.count_nonzero(values == code) > 1
    return (repeats or code in USUAL) and _lies_apart(code, others.min(), others.max())


def _lies_apart(code: float, low: float, high: float) -> bool:
    if code < 0 <= low:
        return True
    distance = max(low - code, code - high)
    return bool(distance > 2 * (high - low))
