"""A model with its preprocessing, as one torch module from raw tensors to predictions."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs
from ensembles.data.images import ImageEncoder
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.numerals import gap_codes
from ensembles.data.scaling import bent
from ensembles.data.tables import ArrayEncoder, TableEncoder
from ensembles.frozen import imagenet
from ensembles.methods.shared.gating import GateEncoder
from ensembles.serving.model import Model
from ensembles.tasks.base import Task

DATES_AS = "seconds since 1970-01-01 00:00 on the wall clock, whatever the time zone, with NaN for a gap"
DATE_RANGE = (-6e10, 25e10)
"""Made-up dates lie within these seconds, which are roughly the years 70 to 9900."""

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

    NaN, infinity and the numbers of `dataset.missing` are gaps.
    """

    def __init__(self, encoder: TableEncoder | ArrayEncoder, conventions: Conventions) -> None:
        super().__init__()
        self.named = isinstance(encoder, TableEncoder)
        if isinstance(encoder, ArrayEncoder):
            numbers = {str(number): pair for number, pair in enumerate(zip(encoder.mean, encoder.std, strict=True), 1)}
            encoder = TableEncoder(numbers=numbers, categories={})
        self.encoder, self.about = encoder, {"numbers": list(encoder.numbers), "categories": encoder.known}
        self.about |= {"dates": list(encoder.dates), "dates_as": DATES_AS}
        self.codes = gap_codes(conventions.missing)
        self.about |= {"missing": conventions.missing, "decimal": conventions.marks, "units": conventions.units}
        self.flagged = torch.tensor([list(encoder.numbers).index(name) for name in encoder.flagged], dtype=torch.long)
        self.mean, self.std = torch.tensor(list(encoder.numbers.values()), dtype=torch.float64).reshape(-1, 2).T.clone()
        bends = [(bend.low, bend.high, bend.softness) for bend in encoder.bends.values()]
        self.low, self.high, self.softness = torch.tensor(bends, dtype=torch.float64).reshape(-1, 3).T.clone()
        sizes = [len(values) + 1 for values in encoder.categories.values()]
        self.column = torch.tensor([column for column, size in enumerate(sizes) for _ in range(size)])
        self.slot = torch.tensor([slot for size in sizes for slot in range(size)])
        self.last_slot = torch.tensor(sizes) - 1
        self.profiled = [list(encoder.categories).index(name) for name in encoder.profiles]
        self.profiles = [torch.tensor(profiles.numbers) for profiles in encoder.profiles.values()]

    def forward(self, *tensors: Tensor) -> Inputs:
        encoder, blocks, flags = self.encoder, [], []
        if encoder.numbers:
            gaps = tensors[0].isnan() | (tensors[0].abs() == torch.inf)
            for code in self.codes:
                gaps = gaps | (tensors[0] == torch.tensor(code, dtype=torch.float64))
            scaled = (tensors[0] - self.mean) / self.std
            scaled = bent(scaled, self.low, self.high, self.softness) if encoder.bends else scaled
            blocks.append(scaled.float().masked_fill(gaps, 0))
            flags = [gaps.float().index_select(1, self.flagged)] if encoder.flagged else []
        for column, calendar in enumerate(encoder.dates.values()):
            numbers, indicators = calendar.inputs(tensors[1 if encoder.numbers else 0][:, column])
            blocks.append(numbers)
            flags += [indicators] if indicators.shape[1] else []
        for column, profiles in zip(self.profiled, self.profiles, strict=True):
            blocks.append(profiles.index_select(0, tensors[-1][:, column]))
        if encoder.categories:
            blocks.append((tensors[-1].minimum(self.last_slot).index_select(1, self.column) == self.slot).float())
        return {"x": torch.cat(blocks + flags, dim=1)}

    def probe(self, count: int, random: np.random.Generator) -> Probe:
        """With gaps and unknown categories."""
        numbers = self.mean.numpy() + self.std.numpy() * random.normal(size=(count, len(self.mean)))
        numbers = np.where(random.random(numbers.shape) < 0.1, np.nan, numbers)
        table = pd.DataFrame(numbers, columns=list(self.encoder.numbers))
        written = np.where(np.isnan(numbers), random.choice([np.nan, np.inf, *self.codes], numbers.shape), numbers)
        tensors, feed = ({"numbers": written} if numbers.size else {} for _ in range(2))
        if calendars := self.encoder.dates:
            centres, scales = np.array([(each.centre, max(each.scale, 1e6)) for each in calendars.values()]).T
            seconds = random.normal(centres, scales, (count, len(calendars))).clip(*DATE_RANGE).round()
            tensors["dates"] = feed["dates"] = np.where(random.random(seconds.shape) < 0.1, np.nan, seconds)
            table = table.join(pd.DataFrame(feed["dates"].astype("datetime64[s]"), columns=list(calendars)))
        if categories := self.encoder.known:
            slots = random.integers([len(values) + 1 for values in categories.values()], size=(count, len(categories)))
            choices = [np.array([*values, "?".join(("", *values, ""))], object) for values in categories.values()]
            words = np.stack([values[chosen] for values, chosen in zip(choices, slots.T, strict=True)], axis=1)
            tensors["slots"], feed["categories"] = slots, words
            table = table.join(pd.DataFrame(words, columns=list(categories)))
        return Probe(table if self.named else numbers, tensors, feed)


class ImageFront(Front):
    """`images` [N, H, W, C] in uint8. A gate's frozen network becomes part of the model."""

    def __init__(self, encoder: ImageEncoder, frozen: nn.Module | None, frozen_side: int) -> None:
        super().__init__()
        self.size, self.frozen, self.frozen_side = encoder.size, frozen, frozen_side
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
        mean, std = (255 * each.flatten().numpy() for each in (self.mean, self.std))
        images = random.normal(mean, std, (count, *self.size)).clip(0, 255).astype(np.uint8)
        return Probe(images, {"images": images}, {"images": images})


class Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.front, self.ensemble, self.task = _front(model), model.ensemble.exportable(), model.task

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        """The task's `arrays`, in their order."""
        inputs = self.front(*tensors)
        found = self.ensemble.tensors(inputs, self.task)
        return tuple(found[name] for name in self.task.arrays)


def _front(model: Model) -> Front:
    encoder, gate = model.preprocessor, getattr(model.config.method, "encoder", None)
    if isinstance(encoder, TableEncoder | ArrayEncoder):
        return TableFront(encoder, model.conventions)
    if not isinstance(encoder, ImageEncoder):
        raise UserError("Only models of tables and images can be exported. Use `ensembles predict` for this one.")
    if isinstance(gate, GateEncoder) and gate.frozen:
        return ImageFront(encoder, imagenet.load_imagenet(gate.name, model.resources).module, gate.image_size)
    return ImageFront(encoder, None, 0)
