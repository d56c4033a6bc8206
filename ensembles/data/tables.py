"""Tables as tensors: numbers are standardised and categories are one-hot."""

from typing import Self

import numpy as np
import pandas as pd
import torch

from ensembles.data.base import Dataset, Preprocessor
from ensembles.errors import UserError
from ensembles.examples import Column, Kind, Raw, Shape, TensorColumn


class TableEncoder(Preprocessor):
    numbers: dict[str, tuple[float, float]]
    """Each numeric column's mean, which also fills its gaps, and standard deviation."""
    categories: dict[str, tuple[str, ...]]
    """Each other column's values. One more slot stands for any value not seen in training."""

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
        return cls(numbers=numbers, categories=categories)

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        width = len(self.numbers) + sum(len(values) + 1 for values in self.categories.values())
        return Shape(kind=kind, classes=classes, size=(width,))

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
        return TensorColumn("x", torch.from_numpy(np.concatenate(blocks, axis=1, dtype=np.float32)).to(device))


class TableDataset(Dataset):
    kind = "table"

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        return TableEncoder.fit(raw.take(train).values)
