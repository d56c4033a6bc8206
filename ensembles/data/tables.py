"""Tables as tensors: numbers are standardised and categories are one-hot."""

from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Kind, Raw, Shape, Stored, TensorColumn
from ensembles.data.base import Dataset, Preprocessor
from ensembles.data.bins import Bins, edges, sampled

ROWS_PER_BLOCK = 100_000


class TableEncoder(Preprocessor):
    numbers: dict[str, tuple[float, float]]
    """Each numeric column's mean, which also fills its gaps, and standard deviation."""
    categories: dict[str, tuple[str, ...]]
    """Each other column's values. One more slot stands for any value not seen in training."""
    flagged: tuple[str, ...] = ()
    """The numeric columns that get one more input, which is 1 for a gap and otherwise 0."""
    bins: Bins = ()

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        numbers, categories = {}, {}
        for name, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                known = column.dropna().to_numpy(np.float64)
                varies = len(known) > 0 and known.min() < known.max()
                numbers[str(name)] = (float(known.mean()) if len(known) else 0.0, float(known.std()) if varies else 1.0)
            else:
                categories[str(name)] = tuple(sorted(set(column.dropna().astype(str))))
        some = table.iloc[sampled(np.arange(len(table)))]
        bins = [
            edges((some[name].to_numpy(np.float64, na_value=np.nan) - mean) / sd)
            for name, (mean, sd) in numbers.items()
        ]
        return cls(numbers=numbers, categories=categories, bins=bins)

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        width = len(self.numbers) + len(self.flagged) + sum(len(values) + 1 for values in self.categories.values())
        return Shape(kind=kind, classes=classes, size=(width,), bins=self.bins)

    def column(self, raw: Raw, device: torch.device) -> Column:
        table = raw.values
        if missing := [name for name in (*self.numbers, *self.categories) if name not in table]:
            raise UserError(f"The table lacks the columns {', '.join(missing)}.")
        blocks = [
            np.nan_to_num((table[name].to_numpy(np.float64, na_value=np.nan) - mean) / scale)[:, None]
            for name, (mean, scale) in self.numbers.items()
        ]
        for name, values in self.categories.items():
            slots = pd.Index(values).get_indexer(table[name].astype(str)) % (len(values) + 1)
            blocks.append(slots[:, None] == np.arange(len(values) + 1))
        blocks += [table[name].isna().to_numpy()[:, None] for name in self.flagged]
        return TensorColumn("x", torch.from_numpy(np.concatenate(blocks, axis=1, dtype=np.float32)), device)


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
        mean, std = origin + mean, np.where(std > 0, std, 1.0)
        bins = [edges(column) for column in ((values[sampled(rows)] - mean) / std).T]
        return cls(mean=tuple(mean), std=tuple(std), bins=bins)

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        return Shape(kind=kind, classes=classes, size=(len(self.mean),), bins=self.bins)

    def column(self, raw: Raw, device: torch.device) -> Column:
        try:
            values = np.require(raw.values, np.float32, ["C", "W", "E"])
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
