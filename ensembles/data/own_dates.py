"""The columns of dates in a user's training file: how each is read, and what the run says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.base import WARNING
from ensembles.data.own import note
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import Dates, Order
from ensembles.data.readers.sheets import Sheet

WORDS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class DateColumns:
    values: dict[str, pd.Series] = field(default_factory=dict)
    orders: dict[str, Order] = field(default_factory=dict)
    """The order of day and month, for each column where it is known."""
    unsettled: dict[str, str] = field(default_factory=dict)
    """For each column whose order could not be settled, a message that says why. It has no `values`."""
    unread: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, columns: Mapping[str, Dates], setting: Order | None, remedy: str) -> Self:
        """A column's own cells settle its order, or else the setting, or else the other columns if those agree."""
        found, shown = cls(), {dates.clues.shown for dates in columns.values()} - {None}
        usual = setting or (shown.pop() if len(shown) == 1 else None)
        for name, dates in columns.items():
            try:
                order = dates.clues.order(usual, remedy)
            except UserError as error:
                found.unsettled[name] = str(error)
                continue
            found.values[name] = dates.values(order)
            if order and (dates.clues.unclear or dates.clues.shown or setting):
                found.orders[name] = order
            if len(cells := dates.unread(order)):
                found.unread.append(f"{name} ({len(cells):,}, such as {str(cells.iloc[0])[:20]!r})")
        return found

    def of_another(self, sheet: Sheet, conventions: Conventions, remedy: str) -> dict[str, pd.Series]:
        """The same columns of a validation or test file, in training's order unless their cells rule that out."""
        columns = conventions.dates(sheet, list(self.values))
        return {name: dates.values(dates.clues.order(self.orders.get(name), remedy)) for name, dates in columns.items()}

    @property
    def notes(self) -> list[str]:
        return [
            *note(f"{len(self.values)} with dates, for their weekday, month, time of day and trend", list(self.values)),
            *note(
                "order within dates (dataset.date_order)",
                [f"{name} ({WORDS[order]})" for name, order in self.orders.items()],
            ),
            *note("no dates, and so read as gaps", self.unread),
            *(f"{WARNING}{message} Until then the column is left out." for message in self.unsettled.values()),
        ]
