"""New rows, from a file or a data frame, as the typed columns that the model was trained on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, first_cell
from ensembles.data.readers.column_types import lost_words
from ensembles.data.readers.header import UNNAMED, listed
from ensembles.data.readers.inference import FEW_ROWS
from ensembles.data.readers.numerals import Mark
from ensembles.data.readers.schema import Hints, Parsed, Schema
from ensembles.data.readers.sheets import Sheet, block_rows
from ensembles.data.tables import TableEncoder
from ensembles.serving.model import Model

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
            "Cells that are no dates count as missing, in {}.": self.no_dates,
        }
        return [form.format(listed(list(found.values()))) for form, found in forms.items() if found]


def column_names(model: Model) -> list[str]:
    """The columns that a model of tables reads. None are named where it was trained on an array."""
    encoder = model.preprocessor
    return encoder.names if isinstance(encoder, TableEncoder) else []


def hints_for(decimal: Mark | None) -> Hints:
    return Hints(
        decimal,
        name_the_mark="Name the decimal mark: --decimal comma or --decimal point.",
        name_the_order="Write the dates with the year first, as in 2024-01-31.",
    )


def typed_blocks(
    model: Model, read: Callable[[], Iterable[Sheet]], decimal: Mark | None = None, report: Callable[[str], None] = warn
) -> Iterator[tuple[Sheet, Any]]:
    """Some rows at a time, as they were read and as the model takes them.

    A table of several blocks is read twice, since its last row may be the one that shows a decimal mark, or
    whether dates have the day first.
    """
    encoder = model.preprocessor
    sheets = iter(read())
    first = list(islice(sheets, 2))  # Two show whether there is more than one block.
    blocks = (_parse(model, sheet) for sheet in chain(first, sheets))
    schema = model.schema.settled(blocks, first[0].separator, hints_for(decimal))

    oddities = Oddities()
    size = block_rows(model.shape.size[0])
    second_pass = first if len(first) == 1 else read()
    for whole in second_pass:
        for sheet in whole.pieces(size):
            parsed = _parse(model, sheet)
            if isinstance(encoder, TableEncoder):
                table = schema.table(parsed, encoder.known)
                _note_oddities(oddities, encoder, schema, parsed, table)
                yield sheet, table
            else:
                yield sheet, schema.table(parsed, {}).to_numpy()
    for message in oddities.messages():
        report(message)


def from_frame(model: Model, table: pd.DataFrame, report: Callable[[str], None] = warn) -> Any:
    table = table.set_axis([str(name) for name in table.columns], axis=1)
    table = table.set_axis(pd.RangeIndex(len(table), name="row"))
    sheets_and_blocks = typed_blocks(model, read=lambda: [Sheet("The table", table)], report=report)
    blocks = [typed for _, typed in sheets_and_blocks]
    return pd.concat(blocks) if column_names(model) else np.concatenate(blocks)


def _parse(model: Model, sheet: Sheet) -> Parsed:
    """A model that was trained on an array takes the last columns, whatever they are called."""
    if isinstance(model.preprocessor, TableEncoder):
        return model.schema.parse(sheet)
    (width,) = model.shape.size
    table = sheet.table
    while table.shape[1] > width and _ends_in_an_empty_column(table):
        table = table.iloc[:, :-1]
    if table.shape[1] not in (width, width + 1):
        raise UserError(
            f"{sheet.path} has {table.shape[1]} columns, where {width} numbers, or a label and those, are due."
        )
    first_input = table.shape[1] - width  # A label may come before it.
    parsed = {}
    for position, (name, number) in enumerate(model.schema.numbers.items(), first_input):
        parsed[name] = number.parse(sheet.path, table.iloc[:, position])
    return parsed


def _ends_in_an_empty_column(table: pd.DataFrame) -> bool:
    """A separator at the end of each line gives one."""
    if not table.columns[-1].startswith(UNNAMED):
        return False
    cells = as_text(table.iloc[:, -1])
    return bool((cells == "").all())


def _note_oddities(
    oddities: Oddities, encoder: TableEncoder, schema: Schema, parsed: Parsed, table: pd.DataFrame
) -> None:
    for name in schema.numbers:
        mean, sd = encoder.numbers[name]
        usual = np.hypot(mean, sd)  # The root mean square.
        largest = encoder.bends[name].largest if encoder.bends else 0.0
        row = _far_off(table[name], parsed[name].unclear.index, usual, largest)
        if row is not None:
            example = f"{str(parsed[name].column[row])!r} is read as {table[name][row]:g}"
            oddities.far_off.setdefault(name, f"{name[:16]} ({example})")
    for name, date in schema.dates.items():
        unread = parsed[name].unread(date.order)
        # The first release's models, which take no numbers for dates, predict as they did.
        if date.numbers_too and len(unread) > max(len(table) / 2, 1):
            raise UserError(
                f"{first_cell(parsed[name].path, unread)} cannot be read as a date, like most of its column. Write "
                "dates as 2024-01-31 14:05."
            )
        if len(unread):
            oddities.no_dates.setdefault(name, f"{name[:16]} ({str(unread.iloc[0])[:18]!r})")
    for name, known in encoder.known.items():
        words = lost_words(parsed[name].column, known)
        unknown = table[name][~table[name].isin(known)]
        if len(words) > 1:
            example = f"missing values, which pandas also makes of {listed(sorted(words - {''}))}"
            oddities.unknown.setdefault(name, f"{name[:16]} ({example})")
        elif len(unknown):
            oddities.unknown.setdefault(name, f"{name[:16]} ({unknown.iloc[0][:18]!r})")


def _far_off(values: pd.Series, unclear: pd.Index, usual: float, largest: float) -> Any:
    """A row that shows a column to be on another scale than training's `usual` size, if it seems to be.

    Values up to training's `largest` are not too large, since a column may have a long tail.
    """
    if len(unclear):
        size = values[unclear].abs().median()
        # A number such as 1,234 was read either as 1.234, which may be too small, or as 1234, which may be too large.
        if size < 1000:
            is_far = size < usual / FAR_OFF
        else:
            is_far = size > usual * FAR_OFF
        return unclear[0] if is_far else None
    sizes = values.dropna().abs()
    if sizes.empty:
        return None
    too_small = len(sizes) >= FEW_ROWS and 0 < sizes.max() < usual / OTHER_UNIT
    too_large = sizes.median() > max(usual * OTHER_UNIT, largest)
    return sizes.idxmax() if too_small or too_large else None
