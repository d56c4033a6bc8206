"""Which columns of a table are numbers, which are categories, and which say nothing about a new row."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ensembles.data.cells import as_text, fits, is_numeric, matches, number_cells, place
from ensembles.data.header import key
from ensembles.data.own import FEW_VALUES
from ensembles.data.sheets import UNNAMED
from ensembles.errors import UserError

Role = Literal["number", "category", "id", "id or free text", "dates", "empty", "no name"]
FEW_ROWS = 10
"""In fewer rows than this, values may all differ by chance."""
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:[a-z]+, )?(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})(?:[t, ].*)?"
)


def infer_role(path: Path | str, column: pd.Series, missing: Collection[str]) -> Role:
    name = str(column.name)
    if name.startswith(UNNAMED):
        return "no name"
    if is_numeric(column):
        return "empty" if column.isna().all() else "id" if _counts_rows(name, column) else "number"
    column = as_text(column)
    cells = number_cells(column, missing)
    if cells.empty:
        return "empty" if column.nunique() == 1 else "category"
    numeric = fits(cells).any(0)
    if numeric.all():
        whole = len(cells) == len(column) and matches(cells, r"\d{1,15}([.,]00?)?").all()
        return "id" if whole and _counts_rows(name, cells.str.replace(",", ".").astype(np.float64)) else "number"
    distinct = cells.nunique()
    if matches(cells.str.lower(), _DATE).mean() > 0.9:
        return "dates"
    if distinct == len(column) >= FEW_ROWS and key(name).endswith("id"):
        return "id"
    if numeric.mean() >= 0.8 and cells[numeric].nunique() > min(FEW_VALUES, max(len(cells) / 2, 5)):
        line = cells.index[numeric.argmin()]
        raise UserError(
            f"{place(path, column, line)}: {column[line][:40]!r} in column {name} is not a number, though most of its "
            "cells are. Mend it, or list the cell in dataset.missing, or the column in dataset.categories or "
            "dataset.drop."
        )
    if distinct == len(column) >= FEW_ROWS or distinct > max(FEW_VALUES, len(cells) / 2):
        return "id or free text"
    return "category"


def _counts_rows(name: str, column: pd.Series) -> bool:
    """Whole numbers that all differ, and that count upwards or are called an id."""
    if len(column) < FEW_ROWS or not column.is_unique or (column.to_numpy(np.float64, na_value=0.5) % 1).any():
        return False
    rising = column.is_monotonic_increasing and column.max() - column.min() < 1.5 * len(column)
    return bool(rising or re.search(r"(?<!pa)(?<!^b)id$|^(index|key|no|nr|row(number)?)$", key(name)))
