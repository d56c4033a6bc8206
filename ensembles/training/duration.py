"""The warning that a recipe is out of this CPU's reach, given before the training starts."""

import time
from collections.abc import Callable

import numpy as np
from torch import Tensor

from ensembles.core.console import duration, warn
from ensembles.core.examples import Batch, Split
from ensembles.training.recipe import Recipe

LONG_SECONDS = {"paper": 12 * 3600, "cpu": 3600}
LARGE_CNNS = ("vgg19", "resnet18", "resnet20", "resnet32", "resnet110", "densenet40", "efficientnet_b0", "mixed")
FEW_STEPS = 2000
"""A run with fewer steps, over all its networks, is not worth timing."""
Loss = Callable[[Batch], Tensor]


def warn_if_long(
    spare_loss: Callable[[], Loss], train: Split, recipe: Recipe, networks: int, budget: str, backbone: str
) -> None:
    """Warn if the run's steps will take too long. `spare_loss` builds the loss of a spare network, to time a step."""
    steps = networks * recipe.epochs * recipe.steps_per_epoch(len(train))
    can_be_reduced = budget == "paper" or (budget == "cpu" and backbone in LARGE_CNNS)
    on_cpu = train.labels.device.type == "cpu"
    if not can_be_reduced or not on_cpu or steps < FEW_STEPS:
        return

    loss = spare_loss()
    batch = _typical_batch(train, recipe.batch_size)
    seconds = _seconds_per_step(loss, batch) * steps
    if seconds > LONG_SECONDS[budget]:
        roughly = "up to" if recipe.patience else "about"
        reduced = "budget=cpu backbone=resnet6" if backbone in LARGE_CNNS else "budget=cpu"
        warn(
            f"At budget={budget} this run takes {roughly} {duration(seconds)} on this CPU. "
            f"{reduced} is a reduced recipe for a laptop."
        )


def _typical_batch(train: Split, size: int) -> Batch:
    """A batch of middling length, since a step's cost grows with the length of its sequences."""
    if train.lengths is None:
        by_length = np.arange(len(train))
    else:
        by_length = np.argsort(train.lengths)
    start = max(len(train) - size, 0) // 2
    return train.batch(by_length[start : start + size])


def _seconds_per_step(loss: Loss, batch: Batch) -> float:
    for _ in range(3):  # A quick step is timed again, because the first one includes start-up costs.
        started = time.monotonic()
        loss(batch).mean().backward()
        seconds = time.monotonic() - started
        if seconds > 1:
            break
    return seconds
