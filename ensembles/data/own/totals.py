"""A last row of totals that looks like any other row, and that only its label gives away."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ensembles.data.readers.cells import as_text, place
from ensembles.data.readers.numerals import Numerals, are_numbers
from ensembles.data.readers.sheets import Sheet

FEWEST_SUMMED = 10
ROUNDING = 1e-3
"""A total of values that were rounded afterwards may differ from their sum by this share."""


def without_total(sheet: Sheet, target: str) -> Sheet:
    labels = sheet.column(target)
    if len(labels) <= FEWEST_SUMMED or not _ends_in_total(sheet.path, labels):
        return sheet
    note = f"left out as a total: {place(Path(sheet.path).name, labels, labels.index[-1])}"
    return replace(sheet, table=sheet.table.iloc[:-1], notes=[*sheet.notes, note])


def _ends_in_total(path: Path | str, labels: pd.Series) -> bool:
    """Whether the last label is the only one that says total, or is the sum of all the others."""
    last = as_text(labels.iloc[-1:]).str.lower()
    if last.iloc[0] in ("total", "totals", "grand total"):
        says_the_same = as_text(labels).str.lower() == last.iloc[0]
        return bool(says_the_same.sum() == 1)
    if not are_numbers(last)[0]:
        return False
    numerals = Numerals(path, labels)
    if not numerals.marks:
        return False
    values = numerals.values().dropna().to_numpy()
    if len(values) <= FEWEST_SUMMED:
        return False
    total = values[-1]
    others = values[:-1]
    if abs(total) <= np.abs(others).max():
        return False
    return bool(np.isclose(total, others.sum(), rtol=ROUNDING, atol=0))
