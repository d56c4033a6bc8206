"""Tables as tensors: numbers are standardised, categories are one-hot, and dates give some of each."""

from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Kind, Raw, Shape, Stored, TensorColumn
from ensembles.data.base import Dataset, Preprocessor
from ensembles.data.bins import Bins, edges, sampled
from ensembles.data.date_inputs import Calendar, as_seconds
from ensembles.data.profiles import Profiles
from ensembles.data.readers.column_types import Category, ColumnType, Date, Number
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.schema import Schema
from ensembles.data.scaling import Bend

ROWS_PER_BLOCK = 100_000


class TableEncoder(Preprocessor):
    """The inputs are numbers, then indicators.

    The numbers are those of `numbers`, `dates` and `profiles`, and the indicators those of `categories`, `flagged` and
    `dates`, in these orders.
    """

    numbers: dict[str, tuple[float, float]]
    """Each numeric column's centre and scale, such as its mean and standard deviation. A missing value becomes 0."""
    categories: dict[str, tuple[str, ...]]
    """Each other column's values. One more slot stands for any other value."""
    flagged: tuple[str, ...] = ()
    """The numeric columns that get one more input, which is 1 for a missing value and otherwise 0."""
    bins: Bins = ()
    bends: dict[str, Bend] = {}  # noqa: RUF012
    """Either every numeric column has a bend for its far values, or none has."""
    dates: dict[str, Calendar] = {}  # noqa: RUF012
    profiles: dict[str, Profiles] = {}  # noqa: RUF012
    """These are for the columns in `categories` that have more values than slots."""

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        """The plain encoding of the papers' data sets. `fit_encoder` gives that of a user's table."""
        numbers = {}
        categories = {}
        for name, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                known = column.dropna().to_numpy(np.float64)
                varies = len(known) > 0 and known.min() < known.max()
                centre = float(known.mean()) if len(known) else 0.0
                scale = float(known.std()) if varies else 1.0
                numbers[str(name)] = (centre, scale)
            else:
                values = set(column.dropna().astype(str))
                categories[str(name)] = tuple(sorted(values))
        encoder = cls(numbers=numbers, categories=categories)
        some = table.iloc[sampled(np.arange(len(table)))]
        return encoder.replace(bins=[edges(encoder.scaled(some[name])) for name in numbers])

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [*self.numbers, *self.dates, *self.categories]

    @property
    def known(self) -> dict[str, tuple[str, ...]]:
        """All the values that it tells apart in each column of categories, with those that have a slot in front."""
        rare = {name: profiles.rare for name, profiles in self.profiles.items()}
        return {name: values + rare.get(name, ()) for name, values in self.categories.items()}

    def schema_under(self, conventions: Conventions) -> Schema:
        """The types of its columns, in their order. A data set that infers none, such as a paper's, has plain ones."""
        plain: dict[str, ColumnType] = {}
        plain |= dict.fromkeys(self.numbers, Number(missing=conventions.missing, mark=conventions.decimal))
        plain |= dict.fromkeys(self.dates, Date(missing=conventions.missing))
        plain |= dict.fromkeys(self.categories, Category())
        stored = conventions.inputs
        return stored.replace(columns={name: stored.columns.get(name, plain[name]) for name in plain})

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        width = len(self.numbers) + len(self.flagged) + sum(len(values) + 1 for values in self.categories.values())
        width += sum(calendar.width for calendar in self.dates.values())
        width += sum(profiles.width for profiles in self.profiles.values())
        tails = []
        for position, bend in enumerate(self.bends.values()):
            if bend.is_early:
                tails.append((position, bend.low, bend.high, bend.softness))
        return Shape(kind=kind, classes=classes, size=(width,), bins=self.bins, tails=tuple(tails))

    def column(self, raw: Raw, device: torch.device) -> Column:
        return TensorColumn("x", torch.from_numpy(self.inputs(raw.values)), device)

    def scaled(self, column: pd.Series) -> np.ndarray:
        """A numeric column on the scale of its input, with NaN for a missing value."""
        centre, scale = self.numbers[str(column.name)]
        bend = self.bends.get(str(column.name))
        values = (column.to_numpy(np.float64, na_value=np.nan) - centre) / scale
        return bend(torch.from_numpy(values)).numpy() if bend else values

    def inputs(self, table: pd.DataFrame) -> np.ndarray:
        """The table's inputs as float32 [N, F]."""
        missing = [name for name in self.names if name not in table]
        if missing:
            raise UserError(f"The table lacks the columns {', '.join(missing)}.")
        dates = []
        for name, calendar in self.dates.items():
            seconds = torch.from_numpy(as_seconds(table[name]))
            dates.append(calendar.inputs(seconds))
        slots = {}
        for name, values in self.known.items():
            positions = pd.Index(values, dtype=object).get_indexer(table[name].astype(str))
            slots[name] = positions % (len(values) + 1)  # An unknown value gives -1, so the last slot.
        blocks = [np.nan_to_num(self.scaled(table[name]))[:, None] for name in self.numbers]
        blocks += [numbers.numpy() for numbers, _ in dates]
        for name, profiles in self.profiles.items():
            profile_of_slot = np.array(profiles.numbers, np.float32)
            blocks.append(profile_of_slot[slots[name]])
        for name, values in self.categories.items():
            slot = slots[name].clip(max=len(values))  # Rare values share the indicator of unknown ones.
            blocks.append(slot[:, None] == np.arange(len(values) + 1))
        blocks += [table[name].isna().to_numpy()[:, None] for name in self.flagged]
        blocks += [indicators.numpy() for _, indicators in dates]
        return np.concatenate(blocks, axis=1, dtype=np.float32)


class ArrayEncoder(Preprocessor):
    """For a float array [N, F], which may be a large memory-mapped file: on the CPU it is never copied."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    bins: Bins = ()

    @classmethod
    def fit(cls, values: np.ndarray, rows: np.ndarray) -> Self:
        origin = values[rows[0]].astype(np.float64)  # Sums of squares around a typical row lose no precision.
        mean, square = np.zeros((2, values.shape[1]))
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            block = values[rows[start : start + ROWS_PER_BLOCK]] - origin
            mean += block.sum(0) / len(rows)
            square += np.square(block).sum(0) / len(rows)
        std = np.sqrt(square - mean**2)
        std = np.where(std > 0, std, 1.0)
        mean = origin + mean
        standardised = (values[sampled(rows)] - mean) / std
        bins = tuple(edges(column) for column in standardised.T)
        return cls(mean=tuple(mean), std=tuple(std), bins=bins)

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        return Shape(kind=kind, classes=classes, size=(len(self.mean),), bins=self.bins)

    def column(self, raw: Raw, device: torch.device) -> Column:
        try:
            values = np.require(raw.values, np.float32, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])
        except ValueError as error:
            raise UserError(f"Expected rows of {len(self.mean)} numbers ({error}).") from error
        if values.shape[1:] != (len(self.mean),):
            raise UserError(f"Expected rows of {len(self.mean)} numbers, not an array of shape {values.shape}.")
        return ArrayColumn(Stored(torch.as_tensor(values), device), self)


class ArrayColumn(Column):
    def __init__(self, values: Stored, encoder: ArrayEncoder) -> None:
        self.values = values
        self.mean, self.std = torch.tensor((encoder.mean, encoder.std), device=values.device)

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        return {"x": self.values[rows].sub_(self.mean).div_(self.std).nan_to_num_()}


class TableDataset(Dataset):
    kind = "table"

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        if isinstance(raw.values, np.ndarray):
            return ArrayEncoder.fit(raw.values, train)
        return TableEncoder.fit(raw.take(train).values)
