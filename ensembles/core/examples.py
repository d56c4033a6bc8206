"""The forms in which examples travel from a data set to a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import model_validator
from torch import Tensor

from ensembles.core.component import Options
from ensembles.core.digest import digest
from ensembles.core.predictions import TaskName
from ensembles.core.targets import TargetScale

Kind = Literal["table", "image", "text", "tags"]
"""The kinds of input. "tags" is a sequence of tokens that the data set has split itself."""
KIND_NAMES: dict[Kind, str] = {"table": "tables", "image": "images", "text": "texts", "tags": "tag sequences"}
Inputs = Mapping[str, Tensor]
"""A batch's input tensors by name. Always "x"; sequences add "mask" [B, T]; frozen encoders add their outputs."""
PAIR_SEPARATOR = "\x1f"
"""A pair of texts is one string with this between them. It counts as white space, so no cleaned text holds it."""
SHARE_OF_FREE_MEMORY = 0.4
"""The largest share of a GPU's free memory that one column of inputs may take."""


class Shape(Options):
    """All that a network is told about a data set."""

    kind: Kind
    classes: tuple[str, ...]
    """There are none in regression."""
    size: tuple[int, ...] = ()
    """One example's size: (features,) for tables, (channels, height, width) for images, (max_pieces,) for pieces."""
    vocabulary: tuple[str, ...] = ()
    """For sequences, this is the word of each id."""
    task: TaskName = "classification"
    bins: tuple[tuple[float, ...], ...] = ()
    """For each of a table's numbers, which are its first inputs: its distinct quantiles in training, lowest first."""
    tails: tuple[tuple[int, float, float, float], ...] = ()
    """The position of each number that has a long tail, with the `low`, `high` and `softness` of its `Bend`."""
    target: TargetScale | None = None
    """In regression, this is the scale on which the target is learned."""
    architecture: dict[str, Any] | None = None
    """Where the inputs are a pretrained encoder's pieces, these are that encoder's settings."""

    @model_validator(mode="before")
    @classmethod
    def _with_the_usual_task(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {"task": usual_task(values.get("kind")), **values}

    @property
    def per_token(self) -> bool:
        """Whether a network gives scores for each token, and not for the example as a whole."""
        return self.task == "tagging"


def usual_task(kind: Kind | None) -> TaskName:
    """The task of a data set that names none."""
    return "tagging" if kind == "tags" else "classification"


@dataclass(frozen=True, eq=False)
class Raw:
    """Unlabelled examples as they were read.

    `values` is a DataFrame or a float array [N, F] (table), a uint8 array [N, H, W, C] (image), a list of strings
    (text), or a list of lists of words (tags).
    """

    values: Any

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Raw":
        if isinstance(self.values, pd.DataFrame):
            return Raw(self.values.iloc[rows].reset_index(drop=True))
        if isinstance(self.values, np.ndarray):
            return Raw(self.values[rows])
        return Raw([self.values[row] for row in rows])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the examples' content, which does not depend on the file format that they came in."""
        if isinstance(self.values, pd.DataFrame):
            return digest(self.values.to_dict("list"))
        return digest(self.values)


class Column(ABC):
    """Model inputs for every example of a data set, from which batches are cut."""

    lengths: np.ndarray | None = None
    """Each example's length, if this column pads its batches."""

    @abstractmethod
    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        """The input tensors of these rows, by name. Augmentation draws from torch's global generator."""


class Stored:
    """A tensor with a row for each example, kept on the device if it fits and otherwise streamed from the host."""

    def __init__(self, values: Tensor, device: torch.device | None = None) -> None:
        self.device = device or values.device
        if fits(values, self.device):
            values = values.to(self.device)
        self.values = values

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        return to_device(gather(self.values, rows), self.device)


class TensorColumn(Column):
    def __init__(self, name: str, values: Tensor, device: torch.device | None = None) -> None:
        self.name = name
        self.values = Stored(values, device)

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        return {self.name: self.values[rows]}


def fits(values: Tensor, device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return values.nbytes <= SHARE_OF_FREE_MEMORY * free_bytes


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor to the device. A copy to a GPU goes through pinned memory, so that the host need not wait."""
    if tensor.device == device:
        return tensor
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def gather(values: Tensor, rows: np.ndarray) -> Tensor:
    index = to_device(torch.from_numpy(rows), values.device)
    return values.index_select(0, index)


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    labels: Tensor
    """Each example's class or standardised target [B] or, for tagging, the tag of each token [B, T]."""
    index: np.ndarray
    """The position of each example in its split, with shape [B]."""
    subset: Tensor | None = None
    """The subset that each example was drawn from [B], when a stage trains on several subsets."""


@dataclass(frozen=True, eq=False)
class Split:
    """One part of a data set, such as the test rows. Splits share input columns, but each has only its own labels."""

    columns: tuple[Column, ...]
    rows: np.ndarray
    labels: Tensor
    targets: np.ndarray | None = None
    """In regression, the targets in their own units. `labels` holds them standardised, and with less precision."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def truth(self) -> np.ndarray:
        """What predictions are scored against."""
        if self.targets is not None:
            return self.targets
        return self.labels.cpu().numpy()

    def take(self, index: np.ndarray) -> Self:
        """The split of the examples at these positions."""
        targets = None if self.targets is None else self.targets[index]
        return replace(self, rows=self.rows[index], labels=gather(self.labels, index), targets=targets)

    @cached_property
    def lengths(self) -> np.ndarray | None:
        """The lengths by which to bucket batches: those of the last column that has any."""
        known = [column.lengths for column in self.columns if column.lengths is not None]
        if not known:
            return None
        return known[-1][self.rows]

    def batch(self, index: np.ndarray, augment: bool = False) -> Batch:
        """Cut a batch. Where two columns give a tensor of the same name, the later one wins."""
        rows = self.rows[index]
        inputs: dict[str, Tensor] = {}
        for column in self.columns:
            inputs.update(column.take(rows, augment))
        labels = gather(self.labels, index)
        if labels.ndim > 1:  # Tags are padded to the data set's longest sentence, and the inputs only to the batch's.
            batch_length = inputs["mask"].shape[1]
            labels = labels[:, :batch_length]
        return Batch(inputs, labels, index)

    def with_columns(self, columns: Sequence[Column]) -> Self:
        return replace(self, columns=(*self.columns, *columns))
