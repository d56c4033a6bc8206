"""How a method declares what `ensembles tune` may search."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class LogUniform:
    low: float
    high: float


SearchSpace = Mapping[str, LogUniform | tuple[float | str, ...]]
"""A range or a tuple of choices for each key, named as on the command line."""

OPTIMISER_SPACE: SearchSpace = {"train.lr": LogUniform(1e-4, 0.2), "train.weight_decay": LogUniform(1e-6, 1e-2)}
