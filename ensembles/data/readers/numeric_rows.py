"""A long text file of labelled numbers, read block by block in constant memory."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import first_cell
from ensembles.data.readers.numerals import Mark, Numerals
from ensembles.data.readers.sheets import Layout, Sheet, text_sheets
from ensembles.store.textfiles import stream_lines

_LABEL = re.compile(r"\s*[01]\b")
_COLUMN_NUMBERS = re.compile(r"0\D1\D2\D")
"""pandas writes such a header."""


def read_labelled_rows(path: Path, width: int) -> Iterator[np.ndarray]:
    """Blocks [rows, width] of finite float32 numbers, of which each row's first is the label 0 or 1."""
    sheets = text_sheets(path, (), Layout())
    first = next(sheets, None)
    if first is None or first.table.empty or first.table.shape[1] != width:
        raise UserError(f"{path} has no rows of {width} numbers. If it is truncated or damaged, replace it.")
    for number, line in enumerate(islice(stream_lines(path), first.table.index[0] - 1), 1):
        if _LABEL.match(line) and not _COLUMN_NUMBERS.match(line):
            raise UserError(f"{path}, line {number} has a label, but not {width - 1} numbers. Is the file damaged?")
    for sheet in chain([first], sheets):
        columns = [column.rename(position) for position, (_, column) in enumerate(sheet.table.items(), 1)]
        rows = np.stack([_finite(sheet, column) for column in columns], axis=1, dtype=np.float32)
        is_label = np.isin(rows[:, 0], (0, 1))
        if not is_label.all():
            raise UserError(f"{first_cell(path, columns[0][~is_label])} is not the label 0 or 1.")
        yield rows


def _finite(sheet: Sheet, column: pd.Series) -> np.ndarray:
    mark: Mark = "comma" if sheet.separator == ";" else "point"
    values = Numerals(sheet.path, column).values(mark).to_numpy()
    if np.isnan(values).any():
        raise UserError(f"{first_cell(sheet.path, column[np.isnan(values)])} is not a finite number.")
    return values
