"""How to optimise: the `train` settings, and the optimiser and schedule that they describe."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import nn

from ensembles.core.component import Options

Share = Annotated[float, Field(ge=0, lt=1)]
Schedule = Callable[[int], float]
"""The learning rate at a step, counted from 0."""
AUTO_BATCH_SIZES = (32, 64, 128, 256, 512)
AUTO_BATCH_ROWS = (2_800, 4_500, 6_400, 32_000)
"""`batch_size=auto` takes the next size at each of these numbers of training rows (Gorishniy et al. 2025)."""
MOST_EPOCHS = 200
PATIENCES_PER_RUN = 3
"""A run that stops early is taken to last this many times its patience."""


class Recipe(Options):
    """configs/train.yaml describes each field."""

    epochs: PositiveInt
    batch_size: int = Field(ge=2)
    lr: PositiveFloat
    optimizer: Literal["sgd", "adam", "adamw"]
    select: Literal[
        "auto", "last", "nll", "accuracy", "f1", "balanced_accuracy", "auc", "pr_auc", "rmse", "mae", "crps"
    ]
    momentum: Share = 0.9
    final_momentum: Share | None = None
    momentum_epochs: PositiveInt = 1
    nesterov: bool = True
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "step", "cosine", "linear", "exponential"] = "constant"
    milestones: tuple[Share, ...] = ()
    decay: float = Field(default=0.1, gt=0, le=1)
    decay_steps: PositiveInt = 1
    min_lr: NonNegativeFloat = 0.0
    warmup: Share = 0.0
    clip: PositiveFloat | None = None
    label_smoothing: Share = 0.0
    squared_error: bool = False
    class_weight: Literal["none", "balanced"] = "none"
    threshold: Literal["f1", "balanced_accuracy"] | None = None
    patience: PositiveInt | None = None
    min_gain: Share = 0.0
    min_epochs: NonNegativeInt = 0
    most_epochs: PositiveInt = MOST_EPOCHS
    averaging: Share = 0.0
    auto: tuple[Literal["batch_size", "epochs"], ...] = ()
    """The fields that were given as `auto`. Until the data decide them, they hold the most that they can become."""

    @model_validator(mode="before")
    @classmethod
    def _note_auto(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        upper_limits = {"batch_size": AUTO_BATCH_SIZES[-1], "epochs": values.get("most_epochs", MOST_EPOCHS)}
        undecided = {name: limit for name, limit in upper_limits.items() if values.get(name) == "auto"}
        if not undecided:
            return values
        return {**values, **undecided, "auto": tuple(undecided)}

    def replace(self, **changes: Any) -> Self:
        """A field that is given a number is no longer `auto`."""
        # Spell the undecided fields as "auto" again, and let `_note_auto` find those that the changes leave so.
        values: dict[str, Any] = dict.fromkeys(self.auto, "auto")
        values["auto"] = ()
        values.update(changes)
        return super().replace(**values)

    def dump(self) -> dict[str, Any]:
        given = {name: value for name, value in super().dump().items() if name != "auto"}
        return given | dict.fromkeys(self.auto, "auto")

    def for_rows(self, rows: int) -> Self:
        """This recipe with its batch size decided, for this many training examples."""
        if "batch_size" not in self.auto:
            return self
        thresholds_reached = bisect.bisect_right(AUTO_BATCH_ROWS, rows)
        return self.replace(batch_size=AUTO_BATCH_SIZES[thresholds_reached])

    @property
    def likely_epochs(self) -> int:
        """How many epochs a run is expected to last, for estimates."""
        if not self.patience:
            return self.epochs
        early_stop = max(PATIENCES_PER_RUN * self.patience, self.min_epochs)
        return min(self.epochs, early_stop)

    def steps_per_epoch(self, examples: int) -> int:
        return math.ceil(examples / self.batch_size)

    def rate(self, step: int, steps_per_epoch: int) -> float:
        steps = self.epochs * steps_per_epoch
        warmup_steps = max(self.warmup * steps, 1)
        rate = self.lr * min(1, (step + 1) / warmup_steps)
        if self.schedule == "cosine":
            return rate * (1 + math.cos(math.pi * step / steps)) / 2
        if self.schedule == "linear":
            steps_after_warmup = (1 - self.warmup) * steps
            return rate * min(1, (steps - step) / steps_after_warmup)
        if self.schedule == "step":
            milestones_passed = sum(step >= round(share * steps) for share in self.milestones)
            return rate * self.decay**milestones_passed
        if self.schedule == "exponential":
            decays = step / self.decay_steps
            return max(rate * self.decay**decays, self.min_lr)
        return rate

    def settings(self, step: int, steps_per_epoch: int) -> dict[str, float]:
        """The optimiser's settings that change over time."""
        settings = {"lr": self.rate(step, steps_per_epoch)}
        if self.optimizer == "sgd" and self.final_momentum is not None:
            epoch = step // steps_per_epoch
            ramp = min(epoch / self.momentum_epochs, 1)
            settings["momentum"] = self.momentum + ramp * (self.final_momentum - self.momentum)
        return settings

    def build_optimizer(self, parameters: Sequence[nn.Parameter], fused: bool = True) -> torch.optim.Optimizer:
        shared: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay}
        shared["fused"] = fused and parameters[0].device.type in ("cpu", "cuda")
        if self.optimizer == "sgd":
            nesterov = self.nesterov and self.momentum > 0
            return torch.optim.SGD(parameters, momentum=self.momentum, nesterov=nesterov, **shared)
        if self.optimizer == "adam":
            return torch.optim.Adam(parameters, **shared)
        return torch.optim.AdamW(parameters, **shared)
