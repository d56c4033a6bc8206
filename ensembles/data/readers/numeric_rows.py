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
"""pandas writes such a header, 0,1,2 and so on, which only seems to begin with a label."""


def read_labelled_rows(path: Path, width: int) -> Iterator[np.ndarray]:
    """Blocks [rows, width] of finite float32 numbers, of which each row's first is the label 0 or 1."""
    sheets = text_sheets(path, names=(), layout=Layout())
    first = next(sheets, None)
    if first is None or first.table.empty or first.table.shape[1] != width:
        raise UserError(f"{path} has no rows of {width} numbers. If it is truncated or damaged, replace it.")
    # A damaged first row would be skipped as a title or a header.
    first_line = first.table.index[0]
    lines_above = islice(stream_lines(path), first_line - 1)
    for number, line in enumerate(lines_above, 1):
        if _LABEL.match(line) and not _COLUMN_NUMBERS.match(line):
            raise UserError(f"{path}, line {number} has a label, but not {width - 1} numbers. Is the file damaged?")
    for sheet in chain([first], sheets):
        numbered = sheet.table.set_axis(range(1, width + 1), axis=1)  # Messages name a column by its number.
        columns = [column for _, column in numbered.items()]
        rows = np.stack([_finite(sheet, column) for column in columns], axis=1, dtype=np.float32)
        is_label = np.isin(rows[:, 0], (0, 1))
        if not is_label.all():
            labels = columns[0]
            raise UserError(f"{first_cell(path, labels[~is_label])} is not the label 0 or 1.")
        yield rows


def _finite(sheet: Sheet, column: pd.Series) -> np.ndarray:
    mark: Mark = "comma" if sheet.separator == ";" else "point"
    values = Numerals(sheet.path, column).values(mark).to_numpy()
    if np.isnan(values).any():
        raise UserError(f"{first_cell(sheet.path, column[np.isnan(values)])} is not a finite number.")
    return values
