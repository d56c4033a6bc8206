"""What a table's column can be: a number, a date or a category. Each type turns cells into its values."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ensembles.core.component import Options
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, Words, as_text, first_cell, fold, matches
from ensembles.data.readers.dates import Dates, Order
from ensembles.data.readers.durations import Clock, in_seconds
from ensembles.data.readers.numerals import Mark, Numerals, missing_codes
from ensembles.data.readers.spellings import FALSE, TRUE, spelling_pattern

MISSING_TO_PANDAS = frozenset({"None", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"})
"""Words that `pandas.read_csv` turns into missing values."""


class Number(Options):
    kind: Literal["number"] = "number"
    missing: tuple[str, ...] = ()
    """The cells that the user has declared to be missing values."""
    sentinels: tuple[float, ...] = ()
    """Further numbers that are missing values, since they are codes far from the training values."""
    mark: Mark | None = None
    unit: str = ""
    """What follows each number, such as kg."""
    currency: str = ""
    per_cent: bool | None = None
    """True if training had shares with a per cent sign, and False if it had numbers above 1 without one."""
    clock: Clock | None = None
    """Only a length of time has one. Its value is in seconds."""

    @property
    def codes(self) -> list[float]:
        """All the numbers that stand for a missing value."""
        return [*missing_codes(self.missing), *self.sentinels]

    def parse(self, path: Path | str, column: pd.Series) -> Numerals:
        if self.clock:
            column = in_seconds(path, column, self.clock, self.missing)
        return Numerals(path, column, self.missing, self.unit)

    def values(self, numerals: Numerals) -> pd.Series:
        """The column as floats, with NaN where missing."""
        values = numerals.values(self.mark)
        for code in self.sentinels:
            found = values.to_numpy() == code
            if found.any():
                values = values.mask(found)
        self._check_scale(numerals, values)
        return values

    def _check_scale(self, numerals: Numerals, values: pd.Series) -> None:
        path = numerals.path
        column = numerals.column
        others = [currency for currency in numerals.currencies if currency != self.currency]
        if self.currency and others:
            raise UserError(
                f"{path}: column {column.name} has amounts in {others[0]}, where training had {self.currency}. "
                "Convert them."
            )
        if self.per_cent is False and numerals.in_per_cent.any():
            raise UserError(
                f"{first_cell(path, column[numerals.in_per_cent])} has a per cent sign, where training had none. "
                "Write the numbers as they were in training."
            )
        if self.per_cent:
            is_above_one = (values.abs() > 1).to_numpy()
            bare = is_above_one & ~numerals.in_per_cent
            if bare.any():
                raise UserError(
                    f"{first_cell(path, column[bare])} has no per cent sign, where training had one. Write 12% or 0.12."
                )


class Date(Options):
    kind: Literal["date"] = "date"
    missing: tuple[str, ...] = ()
    order: Order | None = None
    numbers_too: bool = False
    """Whether 20240131 and a spreadsheet's 45322 are dates."""
    zone: str | None = None
    """Times that name their offset are converted to this zone. Without it, they stay on their own wall clock."""
    offsets: tuple[int, ...] = ()
    """Where training had the winter and summer time of an unnamed zone, these are their minutes ahead of UTC."""

    def parse(self, path: Path | str, column: pd.Series) -> Dates:
        return Dates(path, column, self.missing, self.numbers_too)

    def values(self, dates: Dates) -> pd.Series:
        """The column as datetime64 without a time zone, with NaT where missing."""
        wall_clock = dates.values(self.order)
        has_offset = ~np.isnan(dates.offsets)
        if self.zone:
            universal = dates.instants(self.order).dt.tz_localize("UTC")
            in_zone = universal.dt.tz_convert(self.zone).dt.tz_localize(None)
            return in_zone.where(has_offset, wall_clock)
        foreign = has_offset & ~np.isin(dates.offsets, self.offsets)
        if self.offsets and foreign.any():
            raise UserError(
                f"{first_cell(dates.path, dates.column[foreign])} is in another time zone than training's times, which "
                f"had {' and '.join(map(offset_name, self.offsets))}. Convert it, or train with a named zone, as in "
                "dataset.time_zone=Europe/Berlin."
            )
        return wall_clock


def offset_name(minutes: int) -> str:
    """Such as +09:00."""
    sign = "-" if minutes < 0 else "+"
    hours, rest = divmod(abs(minutes), 60)
    return f"{sign}{hours:02}:{rest:02}"


class Category(Options):
    """A column of categories. The known values are stored with the encoder, which keeps those it can learn from."""

    kind: Literal["category"] = "category"
    spelling: Literal["exact", "cased", "any", "folded"] = "folded"
    """Which other spellings of a known value count as it. `any` takes those of `spelling_pattern`, `cased` those of
    them in the same case, and `folded` all that `fold` makes equal."""
    flag: bool = False
    """Whether the values are yes and no, so that True, yes and 1 are one."""

    @property
    def keeps_case(self) -> bool:
        return self.spelling == "cased"

    def parse(self, path: Path | str, column: pd.Series) -> Words:
        return Words(column)

    def by_fold(self, known: Sequence[str]) -> dict[str, str]:
        """The known value that each folded spelling stands for."""
        return _by_fold(self, tuple(known))

    def values(self, words: Words, known: Sequence[str]) -> pd.Series:
        """The cells as `known` spells them. Any other stays as it is."""
        exact = set(known)
        by_fold = self.by_fold(known)
        restored = _as_written(words.column, known)
        values = []
        for cell in words.cells.tolist():
            value = cell if cell in exact else self._known_as(cell, by_fold)
            values.append(restored.get(value, value))
        return words.replaced(values)

    def _known_as(self, cell: str, by_fold: dict[str, str]) -> str:
        folded = fold(cell, self.keeps_case)
        if folded not in by_fold:
            return cell
        if self.spelling == "folded":
            return by_fold[folded]
        pattern = spelling_pattern(folded, self.keeps_case)
        is_ordinary = matches(pd.Series([cell], dtype=TEXT), pattern).item()
        return by_fold[folded] if is_ordinary else cell


@lru_cache(maxsize=64)
def _by_fold(category: Category, known: tuple[str, ...]) -> dict[str, str]:
    """This is cached, since a model may know very many values, and looks them up again for each block of a file."""
    if category.spelling == "exact":
        return {}
    by_fold = {fold(value, category.keeps_case): value for value in known}
    if category.flag:
        # Each word for yes stands for the known value that means yes, unless it is known itself. The same goes for no.
        for words in (TRUE, FALSE):
            meant = [value for value in known if fold(value) in words]
            if meant:
                by_fold = dict.fromkeys(words, meant[0]) | by_fold
    return by_fold


def _as_written(column: pd.Series, known: Sequence[str]) -> dict[str, str]:
    """The known value behind each cell that typing has changed: a data frame may have 7 for 007, and NaN for None."""
    restored = {}
    words = lost_words(column, known)
    if len(words) == 1:
        restored[""] = words.pop()
    if not isinstance(column.dtype, pd.StringDtype):
        known_values = pd.Series(known, index=known, dtype=object)
        numbers = pd.to_numeric(known_values, errors="coerce").dropna()
        unambiguous = numbers.drop_duplicates(keep=False)  # If both 07 and 007 are known, 7 stands for neither.
        for value, typed in as_text(unambiguous).items():
            if typed not in known:
                restored[typed] = value
    return restored


def lost_words(column: pd.Series, known: Sequence[str]) -> set[str]:
    """The known values that a typed column's missing values may stand for. Text from a file has none of those."""
    if not column.hasnans:
        return set()
    return set(known) & {"", *MISSING_TO_PANDAS}


ColumnType = Number | Date | Category
