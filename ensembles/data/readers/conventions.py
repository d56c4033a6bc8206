"""Converting a table's cells to typed columns, by the same conventions in prediction as in training."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

import pandas as pd

from ensembles.core.component import Options
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import place
from ensembles.data.readers.dates import Dates, Order
from ensembles.data.readers.numerals import Mark, Numerals
from ensembles.data.readers.sheets import Encoded, Layout, Sheet

Marks = dict[str, Mark]
"""The decimal mark of each column that has one."""


class Written(Options):
    """How the numbers of a numeric target were written."""

    mark: Mark | None = None
    unit: str = ""


class Conventions(Layout):
    """How the training file was read. This is stored with the model, and is no part of a run's identity."""

    columns: int | None = None
    """The file's number of columns, where they are told apart by position."""
    marks: Marks = {}  # noqa: RUF012
    units: dict[str, str] = {}  # noqa: RUF012
    """The unit, such as kg, for each column in which one followed every number."""
    date_orders: dict[str, Order] = {}  # noqa: RUF012
    """The order of day and month, for each column of dates that has one."""
    missing: tuple[str, ...] = ()
    """Further cells that stand for a gap in a numeric column."""
    left_out: dict[str, str] = {}  # noqa: RUF012
    """The reason for leaving out each column that the model does not use."""
    white: float | None = None
    """The level of white in images with more than 8 bits."""
    target: Written | None = None

    @classmethod
    def of_settings(cls, dataset: Options) -> Self:
        """The conventions that a data set's settings state, which are all that is known of a run that stored none."""
        from_file = isinstance(dataset, Encoded)  # An extension's settings may have these names and other meanings.
        return cls(
            **{name: value for name, value in dataset if from_file and name in (*Layout.model_fields, "missing")}
        )

    def numerals(self, sheet: Sheet, names: Sequence[str]) -> dict[str, Numerals]:
        """A `Numerals` parser for each named column of a sheet, with the column's unit and the words for gaps."""
        table = sheet.select(names)
        return {name: Numerals(sheet.path, table[name], self.missing, self.units.get(name, "")) for name in names}

    def dates(self, sheet: Sheet, names: Sequence[str]) -> dict[str, Dates]:
        """A `Dates` parser for each named column of a sheet."""
        return {name: Dates(sheet.path, column, self.missing) for name, column in sheet.select(names).items()}

    def marks_in(
        self, blocks: Iterable[Mapping[str, Numerals]], separator: str | None, decimal: Mark | None, option: str | None
    ) -> Marks:
        """Each column's decimal mark, decided once for all of a file's blocks.

        The first of these that tells decides: the column's own cells, the setting `decimal`, the other columns if they
        differ from training, and training. If none does, 1.234 has a decimal point unless the separator is the
        semicolon, and 1,234 is refused with the advice to set `option`.
        """
        shown: Marks = {}
        unclear: dict[str, tuple[str, str]] = {}
        names: Collection[str] = ()
        for block in blocks:
            names = block.keys()
            for name, column in block.items():
                if not column.marks:
                    raise column.misfit()
                if column.evident and shown.setdefault(name, column.evident) != column.evident:
                    raise column.misfit(shown[name])
                cells = column.unclear
                if len(cells := cells if separator == ";" else cells[cells.str.contains(",", regex=False)]):
                    unclear.setdefault(name, (place(column.path, cells, cells.index[0]), cells.iloc[0]))
        trained = {name: self.marks.get(name, self.decimal) for name in names}
        changed = {mark for name, mark in shown.items() if mark != trained[name]}
        usual = decimal or (changed.pop() if len(changed) == 1 else None)
        marks = {name: mark for name in names if (mark := shown.get(name) or usual or trained[name])}
        for name, (where, cell) in unclear.items():
            if name not in marks:
                remedy = (
                    f"Name the decimal mark: {option}comma or {option}point." if option else "Save it as plain CSV."
                )
                raise UserError(
                    f"{where}: {cell!r} in column {name} may have a decimal {'comma' if ',' in cell else 'point'} or a "
                    f"thousands separator. {remedy}"
                )
        return marks


def usual_mark(sheet: Sheet) -> Mark | None:
    """The decimal mark of a sheet's columns of numbers, if some show one and all of those agree."""
    shown = {Numerals(sheet.path, column).evident for _, column in sheet.table.items()} - {None}
    return shown.pop() if len(shown) == 1 else None


def numbers(columns: Mapping[str, Numerals], marks: Marks) -> dict[str, pd.Series]:
    """The columns as floats, with NaN for a gap."""
    return {name: column.values(marks.get(name)) for name, column in columns.items()}


def unclear_readings(columns: Mapping[str, Numerals], marks: Marks) -> list[str]:
    """For each column that does not show its own decimal mark and is given one, an example of how it is read."""
    return [
        f"{name} ({column.unclear.iloc[0]!r} as {column.values(marks[name])[column.unclear.index[0]]:g})"
        for name, column in columns.items()
        if name in marks and len(column.unclear) and (marks[name] == "comma" or "," in column.unclear.iloc[0])
    ]
