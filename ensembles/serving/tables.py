"""New rows, from a file or a data frame, as the typed columns that the model was trained on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, respell
from ensembles.data.readers.column_types import FEW_ROWS
from ensembles.data.readers.conventions import Marks, numbers
from ensembles.data.readers.dates import Clues, Dates, Order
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


@dataclass(frozen=True)
class Oddities:
    """An example from each column that holds something to warn of."""

    unknown: dict[str, str] = field(default_factory=dict)
    far_off: dict[str, str] = field(default_factory=dict)
    no_dates: dict[str, str] = field(default_factory=dict)

    def messages(self) -> list[str]:
        forms = {
            "Values that the model does not know count as unknown, in {}.": self.unknown,
            "Far from the training data: {}. Check the unit, and --decimal.": self.far_off,
            "Cells that are no dates count as gaps, in {}.": self.no_dates,
        }
        return [form.format(listed(list(found.values()))) for form, found in forms.items() if found]


def column_names(model: Model) -> list[str]:
    """The columns that a model of tables reads. None are named where it was trained on an array."""
    encoder = model.preprocessor
    return encoder.names if isinstance(encoder, TableEncoder) else []


def typed_blocks(
    model: Model, read: Callable[[], Iterable[Sheet]], decimal: Mark | None = None, report: Callable[[str], None] = warn
) -> Iterator[tuple[Sheet, Any]]:
    """Some rows at a time, as they were read and as the model takes them.

    A table of several blocks is read twice, since its last row may be the one that shows a decimal mark, or
    whether dates have the day first.
    """
    sheets = iter(read())
    first = list(islice(sheets, 2))
    clues, oddities, conventions = dict[str, Clues](), Oddities(), model.conventions

    def surveyed(sheet: Sheet) -> dict[str, Numerals]:
        clues.update({name: clues.get(name, Clues()) | dates.clues for name, dates in _dates(model, sheet).items()})
        return _numerals(model, sheet)

    marks = conventions.marks_in(map(surveyed, chain(first, sheets)), first[0].separator, decimal, "--decimal ")
    remedy = "Write the dates with the year first, as in 2024-01-31."
    orders = {name: found.order(conventions.date_orders.get(name), remedy) for name, found in clues.items()}
    for whole in first if len(first) == 1 else read():
        size = block_rows(model.shape.size[0])
        for start in range(0, len(whole.table), size):
            sheet = replace(whole, table=whole.table.iloc[start : start + size])
            yield sheet, _typed(model, sheet, marks, orders, oddities)
    for message in oddities.messages():
        report(message)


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


def _dates(model: Model, sheet: Sheet) -> dict[str, Dates]:
    encoder = model.preprocessor
    return model.conventions.dates(sheet, list(encoder.dates)) if isinstance(encoder, TableEncoder) else {}


def _typed(model: Model, sheet: Sheet, marks: Marks, orders: dict[str, Order | None], oddities: Oddities) -> Any:
    numerals, encoder = _numerals(model, sheet), model.preprocessor
    columns = numbers(numerals, marks)
    if not isinstance(encoder, TableEncoder):
        return pd.DataFrame(columns).to_numpy()
    for name, column in numerals.items():
        usual, largest = np.hypot(*encoder.numbers[name]), encoder.bends[name].largest if encoder.bends else 0.0
        if (row := _far_off(columns[name], column.unclear.index, usual, largest)) is not None:
            example = f"{str(column.column[row])!r} is read as {columns[name][row]:g}"
            oddities.far_off.setdefault(name, f"{name[:16]} ({example})")
    for name, dates in _dates(model, sheet).items():
        columns[name] = dates.values(orders[name])
        if len(unread := dates.unread(orders[name])):
            oddities.no_dates.setdefault(name, f"{name[:16]} ({str(unread.iloc[0])[:18]!r})")
    written, unknown = sheet.select(list(encoder.categories)), oddities.unknown
    for name, known in encoder.known.items():
        columns[name] = found = _categories(written[name], known)
        if len(words := _lost_words(written[name], known)) > 1:
            unknown.setdefault(name, f"{name[:16]} (gaps, which pandas also makes of {listed(sorted(words - {''}))})")
        elif len(new := found[~found.isin(known)]):
            unknown.setdefault(name, f"{name[:16]} ({new.iloc[0][:18]!r})")
    return pd.DataFrame(columns)


def _far_off(values: pd.Series, unclear: pd.Index, usual: float, largest: float) -> Any:
    """A row that shows a column to be on another scale than training's `usual` size, if it seems to be.

    Values up to training's `largest` are not too large, since a column may have a long tail.
    """
    if len(unclear):
        size = values[unclear].abs().median()
        return unclear[0] if (size < usual / FAR_OFF if size < 1000 else size > usual * FAR_OFF) else None
    sizes = values.dropna().abs()
    too_small = len(sizes) >= FEW_ROWS and 0 < sizes.max() < usual / OTHER_UNIT
    return sizes.idxmax() if len(sizes) and (too_small or sizes.median() > max(usual * OTHER_UNIT, largest)) else None


def _categories(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """The cells as the model spells them. A typed table may have 7 for the category 007, and a gap for None."""
    found, restored = respell(as_text(column), known), dict[str, str]()
    if len(words := _lost_words(column, known)) == 1:
        restored[""] = words.pop()
    if not isinstance(column.dtype, pd.StringDtype):
        values = pd.to_numeric(pd.Series(known, known, object), errors="coerce").dropna().drop_duplicates(keep=False)
        restored |= {text: name for name, text in as_text(values).items() if text not in known}
    return found.map(lambda text: restored.get(text, text)).astype(object) if restored else found


def _lost_words(column: pd.Series, known: Sequence[str]) -> set[str]:
    """The known categories that the gaps in a typed column may stand for. Text from a file has no such gaps."""
    return set(known) & {"", *GAPS_TO_PANDAS} if column.hasnans else set()
