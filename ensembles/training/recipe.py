"""How to optimise: the `train` settings, and the optimiser and schedule that they describe."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from ensembles.core.component import Options

Share = Annotated[float, Field(ge=0, lt=1)]
Schedule = Callable[[int], float]
"""The learning rate at a step, counted from 0."""


class Recipe(Options):
    """configs/train.yaml describes each field."""

    epochs: PositiveInt
    batch_size: int = Field(ge=2)
    lr: PositiveFloat
    optimizer: Literal["sgd", "adam", "adamw"]
    select: Literal["last", "nll", "accuracy", "f1", "rmse", "mae", "crps"]
    momentum: Share = 0.9
    final_momentum: Share | None = None
    momentum_epochs: PositiveInt = 1
    nesterov: bool = True
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "step", "cosine", "exponential"] = "constant"
    milestones: tuple[Share, ...] = ()
    decay: float = Field(default=0.1, gt=0, le=1)
    decay_steps: PositiveInt = 1
    min_lr: NonNegativeFloat = 0.0
    warmup: Share = 0.0
    clip: PositiveFloat | None = None
    label_smoothing: Share = 0.0
    squared_error: bool = False
    patience: PositiveInt | None = None
    min_gain: Share = 0.0
    min_epochs: NonNegativeInt = 0

    def steps_per_epoch(self, examples: int) -> int:
        return math.ceil(examples / self.batch_size)

    def rate(self, step: int, steps_per_epoch: int) -> float:
        steps = self.epochs * steps_per_epoch
        rate = self.lr * min(1, (step + 1) / max(self.warmup * steps, 1))
        if self.schedule == "cosine":
            return rate * (1 + math.cos(math.pi * step / steps)) / 2
        if self.schedule == "step":
            return rate * self.decay ** sum(step >= round(share * steps) for share in self.milestones)
        if self.schedule == "exponential":
            return max(rate * self.decay ** (step / self.decay_steps), self.min_lr)
        return rate

    def settings(self, step: int, steps_per_epoch: int) -> dict[str, float]:
        """The optimiser's settings that change over time."""
        settings = {"lr": self.rate(step, steps_per_epoch)}
        if self.optimizer == "sgd" and self.final_momentum is not None:
            ramp = min(step // steps_per_epoch / self.momentum_epochs, 1)
            settings["momentum"] = self.momentum + ramp * (self.final_momentum - self.momentum)
        return settings

    def build_optimizer(self, parameters: Sequence[nn.Parameter], fused: bool = True) -> torch.optim.Optimizer:
        shared: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay}
        shared["fused"] = fused and parameters[0].device.type in ("cpu", "cuda")
        if self.optimizer == "sgd":
            nesterov = self.nesterov and self.momentum > 0
            return torch.optim.SGD(parameters, momentum=self.momentum, nesterov=nesterov, **shared)
        return (torch.optim.Adam if self.optimizer == "adam" else torch.optim.AdamW)(parameters, **shared)
