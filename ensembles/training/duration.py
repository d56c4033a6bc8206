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
    """Time one step of a spare network, whose loss `spare_loss` builds, and warn if all the steps take too long."""
    steps = networks * recipe.epochs * recipe.steps_per_epoch(len(train))
    reducible = budget == "paper" or (budget == "cpu" and backbone in LARGE_CNNS)
    if not reducible or train.labels.device.type != "cpu" or steps < FEW_STEPS:
        return
    loss = spare_loss()
    by_length = np.arange(len(train)) if train.lengths is None else np.argsort(train.lengths)
    batch = train.batch(by_length[max(len(train) - recipe.batch_size, 0) // 2 :][: recipe.batch_size])
    for _ in range(3):  # A quick step is timed again, because the first one includes start-up costs.
        started = time.monotonic()
        loss(batch).mean().backward()
        if (seconds := time.monotonic() - started) > 1:
            break
    if seconds * steps > LONG_SECONDS[budget]:
        small = " backbone=resnet6" * (backbone in LARGE_CNNS)
        warn(
            f"At budget={budget} this run takes {'up to' if recipe.patience else 'about'} "
            f"{duration(seconds * steps)} on this CPU. budget=cpu{small} is a reduced recipe for a laptop."
        )
