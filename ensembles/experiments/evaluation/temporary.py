"""Predicting examples that are needed only once, such as corrupted ones, without filling the lasting cache."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from ensembles.serving.model import Model
from ensembles.store.resources import Resources, Source
from ensembles.tasks.base import Predictions

PER_EXAMPLE = ("imagenet", "features")
"""These parts of the cache hold a frozen encoder's outputs for particular examples."""


@dataclass(frozen=True)
class TemporaryResources(Resources):
    """Resources whose `cache_dir` is a temporary folder for encoders' outputs. All else is left to the usual ones."""

    usual: Resources = field(kw_only=True)

    def find(self, source: Source) -> list[Path]:
        return self.usual.find(source)

    def arrays(self, name: str, key: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        if name in PER_EXAMPLE:
            return super().arrays(name, key, compute)
        return self.usual.arrays(name, key, compute)


@dataclass(frozen=True)
class Predictor:
    """Models that predict the same examples through it share their frozen encoders' outputs, until `forget`."""

    device: torch.device
    folder: Path
    """It stays the same throughout, because a loaded encoder is kept only while its resources are equal."""

    def predict(self, model: Model, examples: Any) -> Predictions:
        """The model is on the device only while it predicts, so that any number of models can take turns."""
        usual = replace(model.resources, device=self.device)
        resources = TemporaryResources(
            data_dir=usual.data_dir,
            device=self.device,
            stand_in=usual.stand_in,
            cache_dir=self.folder,
            download=usual.download,
            usual=usual,
        )
        model.ensemble.to(self.device)
        try:
            return replace(model, resources=resources).predict(examples)
        finally:
            model.ensemble.to(model.resources.device)

    def forget(self) -> None:
        for name in PER_EXAMPLE:
            shutil.rmtree(self.folder / name, ignore_errors=True)


@contextmanager
def temporary_predictor(device: torch.device) -> Iterator[Predictor]:
    with TemporaryDirectory(prefix="ensembles-", ignore_cleanup_errors=True) as folder:
        yield Predictor(device, Path(folder))
