"""A table's schema. It is inferred once, stored with the model, and applied to every file and data frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ensembles.core.component import Options
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import first_cell
from ensembles.data.readers.column_types import Category, ColumnType, Date, Number
from ensembles.data.readers.dates import Clues, Order
from ensembles.data.readers.numerals import Mark, Numerals
from ensembles.data.readers.sheets import Sheet

ID = "id"
"""The reason for leaving out a column that tells which row, person or thing it is."""
NAME_THE_ORDER = "Name the order: dataset.date_order=dmy or dataset.date_order=mdy."

Parsed = Mapping[str, Any]
"""Some rows of each column, as its type's `parse` gives them."""
Known = Mapping[str, Sequence[str]]
"""The values that each column of categories is known to have."""


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file's numbers and dates, and how a message should ask for it."""

    decimal: Mark | None = None
    order: Order | None = None
    name_the_mark: str = "Name the decimal mark: dataset.decimal=comma or dataset.decimal=point."
    name_the_order: str = NAME_THE_ORDER


class Schema(Options):
    """The types of a table's columns. It holds no value of any cell."""

    columns: dict[str, ColumnType] = {}  # noqa: RUF012
    """The type of each column that is an input."""
    left_out: dict[str, str] = {}  # noqa: RUF012
    """The reason for leaving out each of the others."""

    @property
    def numbers(self) -> dict[str, Number]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Number)}

    @property
    def dates(self) -> dict[str, Date]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Date)}

    @property
    def categories(self) -> dict[str, Category]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Category)}

    @property
    def ids(self) -> list[str]:
        return [name for name, reason in self.left_out.items() if reason == ID]

    def without(self, name: str, reason: str) -> Self:
        """This schema, with one more column left out."""
        columns = {other: column for other, column in self.columns.items() if other != name}
        return self.replace(columns=columns, left_out=self.left_out | {name: reason})

    def read(self, sheet: Sheet, known: Known, hints: Hints) -> pd.DataFrame:
        """A whole file's columns as their values."""
        parsed = self.parse(sheet)
        settled = self.settled([parsed], sheet.separator, hints)
        return settled.table(parsed, known)

    def parse(self, sheet: Sheet) -> Parsed:
        table = sheet.select(list(self.columns))
        return {name: column.parse(sheet.path, table[name]) for name, column in self.columns.items()}

    def settled(self, blocks: Iterable[Parsed], separator: str | None, hints: Hints) -> Self:
        """This schema with the decimal marks and the orders of day and month that hold for all of a file's blocks."""
        marks = _MarksShown(separator)
        clues = dict.fromkeys(self.dates, Clues())
        for block in blocks:
            for name in self.numbers:
                marks.add(name, block[name])
            for name in clues:
                clues[name] |= block[name].clues
        numbers = marks.settle(self.numbers, hints)
        dates = _settle_orders(self.dates, clues, hints)
        return self.replace(columns=self.columns | numbers | dates)

    def table(self, parsed: Parsed, known: Known) -> pd.DataFrame:
        """The values of some rows, under a schema that is `settled` for their file."""
        values = {}
        for name, column in self.columns.items():
            if isinstance(column, Category):
                values[name] = column.values(parsed[name], known[name])
            else:
                values[name] = column.values(parsed[name])
        return pd.DataFrame(values, copy=False)


class _MarksShown:
    """What a file's cells show about the decimal mark of each column."""

    def __init__(self, separator: str | None) -> None:
        self.separator = separator
        self.evident: dict[str, Mark] = {}
        self.unclear: dict[str, str] = {}
        """For each column with a cell that needs a mark to be read, a sentence about that cell."""

    def add(self, name: str, numerals: Numerals) -> None:
        if not numerals.marks:
            raise numerals.misfit()
        if numerals.evident:
            earlier = self.evident.setdefault(name, numerals.evident)
            if earlier != numerals.evident:
                raise numerals.misfit(earlier)
        cells = numerals.unclear
        if self.separator != ";":  # Semicolons go with decimal commas. Elsewhere, 1.234 is as it looks.
            cells = cells[cells.str.contains(",", regex=False)]
        if len(cells):
            sign = "comma" if "," in cells.iloc[0] else "point"
            where = first_cell(numerals.path, cells.rename(name))
            self.unclear.setdefault(name, f"{where} may have a decimal {sign} or a thousands separator.")

    def settle(self, numbers: Mapping[str, Number], hints: Hints) -> dict[str, ColumnType]:
        """Each column's type with its decimal mark.

        The column's own cells decide. Failing that, the user does, then the other columns if they agree on another mark
        than training had, and then training.
        """
        changed = {mark for name, mark in self.evident.items() if mark != numbers[name].mark}
        usual = hints.decimal
        if usual is None and len(changed) == 1:
            usual = changed.pop()
        settled: dict[str, ColumnType] = {}
        for name, number in numbers.items():
            mark = self.evident.get(name) or usual or number.mark
            if mark is None and name in self.unclear:
                raise UserError(f"{self.unclear[name]} {hints.name_the_mark}")
            settled[name] = number.replace(mark=mark)
        return settled


def _settle_orders(dates: Mapping[str, Date], clues: Mapping[str, Clues], hints: Hints) -> dict[str, ColumnType]:
    """Each column's type with its order of day and month.

    The column's own cells decide. Failing that, training does, then the user, and then the other columns if they agree.
    """
    shown = {found.shown for found in clues.values() if found.shown}
    of_others = shown.pop() if len(shown) == 1 else None
    settled: dict[str, ColumnType] = {}
    for name, date in dates.items():
        usual = date.order or hints.order
        if usual is None and clues[name].unclear:
            usual = of_others
        order = clues[name].order(usual, remedy=hints.name_the_order)
        settled[name] = date.replace(order=order)
    return settled


def read_number(number: Number, numerals: Numerals, separator: str | None, hints: Hints) -> tuple[Number, pd.Series]:
    """A lone column, such as a target: its type with the decimal mark settled, and its values."""
    name = str(numerals.column.name)
    schema = Schema(columns={name: number})
    only_block = {name: numerals}
    settled = schema.settled([only_block], separator, hints).numbers[name]
    return settled, settled.values(numerals)


def usual_mark(sheet: Sheet) -> Mark | None:
    """The decimal mark of a sheet's columns of numbers, if some show one and all of those agree."""
    shown = {Numerals(sheet.path, column).evident for _, column in sheet.table.items()}
    shown.discard(None)
    return shown.pop() if len(shown) == 1 else None
