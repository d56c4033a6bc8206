"""A model with its preprocessing, as one torch module from raw tensors to predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs
from ensembles.data.base import Preprocessor
from ensembles.data.images import ImageEncoder
from ensembles.data.readers.cells import TEXT, Words
from ensembles.data.readers.column_types import offset_name
from ensembles.data.readers.schema import Schema
from ensembles.data.scaling import bent
from ensembles.data.tables import ArrayEncoder, TableEncoder
from ensembles.frozen import imagenet
from ensembles.methods.shared.gating import GateEncoder
from ensembles.serving.means import equal_shares
from ensembles.serving.model import Model
from ensembles.tasks.base import Task

DATES_AS = "seconds since 1970-01-01 00:00 on the wall clock, in the zone that `time_zones` names if it does, or NaN"
DATE_RANGE = (-6e10, 25e10)
"""Made-up dates lie within these seconds, which are roughly the years 70 to 9900."""
LEAST_DATE_SPREAD = 1e6
"""Made-up dates vary by at least this many seconds, which are about 12 days."""
MISSING_SHARE = 0.1
"""This share of the made-up numbers and dates is missing."""

OUTPUTS = Task.arrays
"""These are the outputs of a model that predicts classes."""


class Probe(NamedTuple):
    """Made-up examples in three forms."""

    examples: Any
    """For `Model.predict`."""
    tensors: dict[str, np.ndarray]
    """For the torch module."""
    feed: dict[str, np.ndarray]
    """For the ONNX model, which takes categories as strings."""


class Front(nn.Module, ABC):
    """Does what a preprocessor does, in operations that ONNX has."""

    about: dict[str, Any]
    """What a user of the exported model must know about its inputs."""

    @abstractmethod
    def forward(self, *tensors: Tensor) -> Inputs: ...

    @abstractmethod
    def probe(self, count: int, random: np.random.Generator) -> Probe: ...


class TableFront(Front):
    """`numbers` [N, F] and `dates` [N, D] in float64, and `slots` [N, G]: each category's place among its column's.

    NaN, infinity and each column's codes, such as -999, are missing values.
    """

    def __init__(self, encoder: TableEncoder | ArrayEncoder, schema: Schema, missing: Sequence[str]) -> None:
        super().__init__()
        self.named = isinstance(encoder, TableEncoder)
        if isinstance(encoder, ArrayEncoder):
            scales = zip(encoder.mean, encoder.std, strict=True)
            encoder = TableEncoder(numbers=dict(zip(schema.numbers, scales, strict=True)), categories={})
        self.encoder = encoder
        self.schema = schema
        self.about = _about_table(encoder, schema) | {"missing": missing}

        # A row for the first code of each column, a row for the second, and so on. NaN equals no number.
        codes = zip_longest(*(number.codes for number in schema.numbers.values()), fillvalue=np.nan)
        self.codes = [torch.tensor(row, dtype=torch.float64) for row in codes]
        flagged_positions = [list(encoder.numbers).index(name) for name in encoder.flagged]
        self.flagged = torch.tensor(flagged_positions, dtype=torch.long)
        self.mean, self.std = _columns_of(list(encoder.numbers.values()), width=2)
        bends = [(bend.low, bend.high, bend.softness) for bend in encoder.bends.values()]
        self.low, self.high, self.softness = _columns_of(bends, width=3)

        # Each column has a slot for each of its categories, and a last one for unknown values.
        sizes = [len(values) + 1 for values in encoder.categories.values()]
        column_of_indicator: list[int] = []
        slot_of_indicator: list[int] = []
        for column, size in enumerate(sizes):
            column_of_indicator += [column] * size
            slot_of_indicator += range(size)
        self.column = torch.tensor(column_of_indicator)
        self.slot = torch.tensor(slot_of_indicator)
        self.last_slot = torch.tensor(sizes) - 1
        self.profiled = [list(encoder.categories).index(name) for name in encoder.profiles]
        self.profiles = [torch.tensor(profiles.numbers) for profiles in encoder.profiles.values()]

    def forward(self, *tensors: Tensor) -> Inputs:
        # Of numbers, dates and slots, a model gets only those that it has columns for, in this order.
        encoder = self.encoder
        blocks = []
        flags = []
        if encoder.numbers:
            values = tensors[0]
            absent = values.isnan() | (values.abs() == torch.inf)
            for codes in self.codes:
                absent = absent | (values == codes)
            scaled = (values - self.mean) / self.std
            if encoder.bends:
                scaled = bent(scaled, self.low, self.high, self.softness)
            blocks.append(scaled.float().masked_fill(absent, 0))
            if encoder.flagged:
                flags.append(absent.float().index_select(1, self.flagged))
        for column, calendar in enumerate(encoder.dates.values()):
            dates = tensors[1] if encoder.numbers else tensors[0]
            numbers, indicators = calendar.inputs(dates[:, column])
            blocks.append(numbers)
            if indicators.shape[1]:
                flags.append(indicators)
        for column, profiles in zip(self.profiled, self.profiles, strict=True):
            slots = tensors[-1]
            blocks.append(profiles.index_select(0, slots[:, column]))
        if encoder.categories:
            slots = tensors[-1].minimum(self.last_slot)  # Rare values share the indicator of unknown ones.
            one_hot = slots.index_select(1, self.column) == self.slot
            blocks.append(one_hot.float())
        return {"x": torch.cat(blocks + flags, dim=1)}

    def probe(self, count: int, random: np.random.Generator) -> Probe:
        """With missing values, other spellings and unknown categories, which the schema reads as `predict` would."""
        table = pd.DataFrame(index=range(count))
        tensors = {}
        feed = {}
        if self.encoder.numbers:
            numbers = self.mean.numpy() + self.std.numpy() * random.normal(size=(count, len(self.mean)))
            values = []
            for column, number in zip(numbers.T, self.schema.numbers.values(), strict=True):
                absent = random.random(count) < MISSING_SHARE
                column[absent] = random.choice([np.nan, np.inf, *number.codes], absent.sum())
                stands_for_missing = np.isin(column, [np.inf, *number.codes])
                values.append(np.where(stands_for_missing, np.nan, column))
            tensors["numbers"] = feed["numbers"] = numbers
            table = pd.DataFrame(dict(zip(self.encoder.numbers, values, strict=True)))
        calendars = self.encoder.dates
        if calendars:
            centres = [calendar.centre for calendar in calendars.values()]
            spreads = [max(calendar.scale, LEAST_DATE_SPREAD) for calendar in calendars.values()]
            seconds = random.normal(centres, spreads, (count, len(calendars)))
            seconds = seconds.clip(*DATE_RANGE).round()
            seconds[random.random(seconds.shape) < MISSING_SHARE] = np.nan
            tensors["dates"] = feed["dates"] = seconds
            dates = pd.DataFrame(seconds.astype("datetime64[s]"), columns=list(calendars))
            table = table.join(dates)
        words = []
        slots = []
        for name, known in self.encoder.known.items():
            respelled = [f" {value.upper()}" for value in known if value.isascii()]
            unknown = "?".join(("", *known[:9]))  # Such as "?red?blue", which holds known values and is none.
            spellings = [*known, *respelled, unknown]
            drawn = random.choice(np.array(spellings, object), count)
            words.append(drawn)
            cells = Words(pd.Series(drawn, dtype=TEXT))
            table[name] = self.schema.categories[name].values(cells, known)
            positions = pd.Index(known, dtype=object).get_indexer(table[name])
            slots.append(positions % (len(known) + 1))  # An unknown value's -1 becomes the last slot.
        if words:
            tensors["slots"] = np.stack(slots, axis=1)
            feed["categories"] = np.stack(words, axis=1)
        return Probe(table if self.named else table.to_numpy(), tensors, feed)


def _columns_of(rows: Sequence[Sequence[float]], width: int) -> Tensor:
    """The rows' columns [width, N] in float64, also where there are no rows."""
    table = torch.tensor(rows, dtype=torch.float64).reshape(-1, width)
    return table.T.clone()


def _about_table(encoder: TableEncoder, schema: Schema) -> dict[str, Any]:
    units = {}
    zones = {}
    for name, number in schema.numbers.items():
        if number.clock:
            units[name] = "s"
        elif number.unit or number.currency:
            units[name] = number.unit or number.currency
    for name, date in schema.dates.items():
        if date.zone or date.offsets:
            zones[name] = date.zone or " or ".join(map(offset_name, date.offsets))
    return {
        "numbers": list(encoder.numbers),
        "categories": encoder.known,
        "dates": list(encoder.dates),
        "dates_as": DATES_AS,
        "time_zones": zones,
        "decimal": {name: number.mark for name, number in schema.numbers.items() if number.mark},
        "units": units,
    }


class ImageFront(Front):
    """`images` [N, H, W, C] in uint8. A gate's frozen network becomes part of the model."""

    def __init__(self, encoder: ImageEncoder, frozen: nn.Module | None, frozen_side: int) -> None:
        super().__init__()
        self.size = encoder.size
        self.frozen = frozen
        self.frozen_side = frozen_side
        self.about = {"image_size": encoder.size}
        self.mean, self.std = torch.tensor((encoder.mean, encoder.std))[..., None, None]
        self.frozen_mean, self.frozen_std = torch.tensor((imagenet.MEAN, imagenet.STD))[..., None, None]

    def forward(self, *tensors: Tensor) -> Inputs:
        pixels = tensors[0].float().permute(0, 3, 1, 2) / 255
        inputs = {"x": (pixels - self.mean) / self.std}
        if self.frozen is not None:
            resized = F.interpolate(pixels, (self.frozen_side, self.frozen_side), mode="bilinear")
            inputs["imagenet"] = self.frozen((resized - self.frozen_mean) / self.frozen_std)
        return inputs

    def probe(self, count: int, random: np.random.Generator) -> Probe:
        mean = 255 * self.mean.flatten().numpy()
        std = 255 * self.std.flatten().numpy()
        images = random.normal(mean, std, (count, *self.size)).clip(0, 255).astype(np.uint8)
        return Probe(images, {"images": images}, {"images": images})


class Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.front = _front(model)
        self.ensemble = model.ensemble.exportable()
        self.task = model.task

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        """The task's `arrays`, in their order."""
        inputs = self.front(*tensors)
        found = self.ensemble.tensors(inputs, self.task)
        return tuple(found[name] for name in self.task.arrays)


class MeanGraph(nn.Module):
    """The mean of several models' graphs. Its own front only says what the inputs are."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.front = _front(model)
        self.task = model.task
        self.parts = nn.ModuleList(Graph(part) for part in model.parts)
        self.shares = equal_shares(len(model.parts))
        self.own_slots = [_own_slots(model.preprocessor, part.preprocessor) for part in model.parts]

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        answers = []
        for part, own_slots in zip(self.parts, self.own_slots, strict=True):
            given = list(tensors)
            if own_slots:
                shared_slots = tensors[-1]
                columns = [slots.index_select(0, shared_slots[:, column]) for column, slots in enumerate(own_slots)]
                given[-1] = torch.stack(columns, dim=1)
            outputs = part(*given)
            answers.append(dict(zip(self.task.arrays, outputs, strict=True)))
        found = self.task.blended(answers, self.shares)
        return tuple(found[name] for name in self.task.arrays)


def _own_slots(shared: Preprocessor, own: Preprocessor) -> list[Tensor]:
    """For each column of categories: one model's slot for each of the shared slots. The last is for unknown values."""
    if not isinstance(shared, TableEncoder) or not isinstance(own, TableEncoder):
        return []
    columns = []
    for name, values in own.known.items():
        slots = {value: slot for slot, value in enumerate(values)}
        unknown = len(values)
        own_slots = [slots.get(value, unknown) for value in shared.known[name]]
        columns.append(torch.tensor([*own_slots, unknown]))
    return columns


def _front(model: Model) -> Front:
    encoder = model.preprocessor
    gate = getattr(model.config.method, "encoder", None)
    if isinstance(encoder, TableEncoder | ArrayEncoder):
        return TableFront(encoder, model.schema, model.conventions.missing)
    if not isinstance(encoder, ImageEncoder):
        raise UserError("Only models of tables and images can be exported. Use `ensembles predict` for this one.")
    if isinstance(gate, GateEncoder) and gate.frozen:
        frozen = imagenet.load_imagenet(gate.name, model.resources).module
        return ImageFront(encoder, frozen, gate.image_size)
    return ImageFront(encoder, frozen=None, frozen_side=0)
