"""New rows, from a file or a data frame, as the typed columns that the model was trained on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, respell
from ensembles.data.readers.column_types import FEW_ROWS
from ensembles.data.readers.conventions import Marks, numbers
from ensembles.data.readers.header import UNNAMED, listed
from ensembles.data.readers.numerals import Mark, Numerals
from ensembles.data.readers.sheets import Sheet, block_rows
from ensembles.data.tables import TableEncoder
from ensembles.serving.model import Model

GAPS_TO_PANDAS = frozenset({"None", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"})
"""Words that `pandas.read_csv` turns into gaps."""
FAR_OFF = 300
"""The other decimal mark changes a number a thousandfold. Numbers this far from training's may have needed it."""
OTHER_UNIT = 40
"""A whole column that is this far from training's may be in another unit, such as per cent for fractions."""


def column_names(model: Model) -> list[str]:
    """The columns that a model of tables reads. None are named where it was trained on an array."""
    encoder = model.preprocessor
    return [*encoder.numbers, *encoder.categories] if isinstance(encoder, TableEncoder) else []


def typed_blocks(
    model: Model, read: Callable[[], Iterable[Sheet]], decimal: Mark | None = None, report: Callable[[str], None] = warn
) -> Iterator[tuple[Sheet, Any]]:
    """Some rows at a time, as they were read and as the model takes them.

    A table of several blocks is read twice, since its last row may be the one that shows a decimal mark.
    """
    sheets = iter(read())
    first = list(islice(sheets, 2))
    columns = (_numerals(model, sheet) for sheet in chain(first, sheets))
    marks = model.conventions.marks_in(columns, first[0].separator, decimal, "--decimal ")
    unknown, doubtful = dict[str, str](), dict[str, str]()
    for whole in first if len(first) == 1 else read():
        size = block_rows(model.shape.size[0])
        for start in range(0, len(whole.table), size):
            sheet = replace(whole, table=whole.table.iloc[start : start + size])
            yield sheet, _typed(model, sheet, marks, unknown, doubtful)
    if unknown:
        report(f"Values that the model does not know count as unknown, in {listed(list(unknown.values()))}.")
    if doubtful:
        report(f"Far from the training data: {listed(list(doubtful.values()))}. Check the unit, and --decimal.")


def from_frame(model: Model, table: pd.DataFrame, report: Callable[[str], None] = warn) -> Any:
    table = table.set_axis(list(map(str, table.columns)), axis=1).set_axis(pd.RangeIndex(len(table), name="row"))
    blocks = [typed for _, typed in typed_blocks(model, lambda: [Sheet("The table", table)], report=report)]
    return pd.concat(blocks) if column_names(model) else np.concatenate(blocks)


def _numerals(model: Model, sheet: Sheet) -> dict[str, Numerals]:
    if isinstance(encoder := model.preprocessor, TableEncoder):
        return model.conventions.numerals(sheet, list(encoder.numbers))
    (width,), table = model.shape.size, sheet.table
    while table.shape[1] > width and table.columns[-1].startswith(UNNAMED) and (as_text(table.iloc[:, -1]) == "").all():
        table = table.iloc[:, :-1]
    if table.shape[1] not in (width, width + 1):
        raise UserError(
            f"{sheet.path} has {table.shape[1]} columns, where {width} numbers, or a label and those, are due."
        )
    return {str(position): Numerals(sheet.path, table.iloc[:, position]) for position in range(-width, 0)}


def _typed(model: Model, sheet: Sheet, marks: Marks, unknown: dict[str, str], doubtful: dict[str, str]) -> Any:
    """`unknown` and `doubtful` gather an example from each column with new categories or with far-off numbers."""
    numerals, encoder = _numerals(model, sheet), model.preprocessor
    columns = numbers(numerals, marks)
    if not isinstance(encoder, TableEncoder):
        return pd.DataFrame(columns).to_numpy()
    for name, column in numerals.items():
        if (row := _far_off(columns[name], column.unclear.index, np.hypot(*encoder.numbers[name]))) is not None:
            doubtful.setdefault(name, f"{name[:16]} ({str(column.column[row])!r} is read as {columns[name][row]:g})")
    written = sheet.select(list(encoder.categories))
    for name, known in encoder.categories.items():
        columns[name] = found = _categories(written[name], known)
        if len(words := _lost_words(written[name], known)) > 1:
            unknown.setdefault(name, f"{name[:16]} (gaps, which pandas also makes of {listed(sorted(words - {''}))})")
        elif len(new := found[~found.isin(known)]):
            unknown.setdefault(name, f"{name[:16]} ({new.iloc[0][:18]!r})")
    return pd.DataFrame(columns)


def _far_off(values: pd.Series, unclear: pd.Index, usual: float) -> Any:
    """A row that shows a column to be on another scale than training's `usual` size, if it seems to be."""
    if len(unclear):
        size = values[unclear].abs().median()
        return unclear[0] if (size < usual / FAR_OFF if size < 1000 else size > usual * FAR_OFF) else None
    sizes = values.dropna().abs()
    too_small = len(sizes) >= FEW_ROWS and 0 < sizes.max() < usual / OTHER_UNIT
    return sizes.idxmax() if len(sizes) and (too_small or sizes.median() > usual * OTHER_UNIT) else None


def _categories(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """The cells as the model spells them. A typed table may have 7 for the category 007, and a gap for None."""
    found, restored = respell(as_text(column), known), dict[str, str]()
    if len(words := _lost_words(column, known)) == 1:
        restored[""] = words.pop()
    if not isinstance(column.dtype, pd.StringDtype):
        values = pd.to_numeric(pd.Series(known, known, object), errors="coerce").dropna().drop_duplicates(keep=False)
        restored |= {text: name for name, text in as_text(values).items() if text not in known}
    return found.replace(restored) if restored else found


def _lost_words(column: pd.Series, known: Sequence[str]) -> set[str]:
    """The known categories that the gaps in a typed column may stand for. Text from a file has no such gaps."""
    return set(known) & {"", *GAPS_TO_PANDAS} if column.hasnans else set()
