"""What a run says before it trains."""

import time

import numpy as np
import torch

from ensembles.config import RunConfig
from ensembles.console import duration, say, warn
from ensembles.data.base import Data
from ensembles.examples import Split
from ensembles.frozen import Pretrained
from ensembles.methods.base import Setup

LONG_SECONDS, LONG_ON_A_LAPTOP = 12 * 3600, 3600
LARGE_CNNS = ("vgg19", "resnet18", "resnet20", "resnet32", "resnet110", "densenet40", "efficientnet_b0", "mixed")
FEW_STEPS = 2000
"""A run with fewer steps, over all its networks, is not worth timing."""


def plan(config: RunConfig, data: Data, pretrained: list[Pretrained], device: torch.device, subset: bool) -> None:
    method, dataset, recipe = config.method, config.dataset, config.train
    what = [method.name, *(f"[{mark}]" for mark in method.marks)]
    how = f"budget={config.budget}"
    if method.neural:
        what.append(f"({config.backbone.name}, K={config.K})")
        epochs = f"up to {recipe.epochs}" if recipe.patience else recipe.epochs
        how += f", {epochs} epochs, batch {recipe.batch_size}, lr {recipe.lr:g}"
    sizes = " / ".join(f"{len(split):,}" for split in data.splits.values())
    source = f"a generated stand-in for {dataset.name}" if dataset.stand_in and dataset.source else dataset.name
    say(f"Training {' '.join(what)} on {source} ({sizes} train / valid / test), seed {config.seed}, on {device}")
    say(f"  {how}" + "".join(dict.fromkeys(f", pretrained {weights.name}" for weights in pretrained)))
    if subset:
        warn(f"This copy of {dataset.name} is a subset: the full set has {dataset.full_size:,} examples.")
    for note in filter(None, (*data.notes, dataset.hint)):
        say(f"  {note}")


def long_run(config: RunConfig, setup: Setup, train: Split) -> None:
    """Time one step of a spare network, and warn if the recipe is out of this CPU's reach."""
    recipe = config.train
    steps = config.method.networks() * recipe.epochs * recipe.steps_per_epoch(len(train))
    reducible = config.budget == "paper" or (config.budget == "cpu" and config.backbone.name in LARGE_CNNS)
    if not reducible or train.labels.device.type != "cpu" or not config.method.neural or steps < FEW_STEPS:
        return
    member = setup.member(0)
    by_length = np.arange(len(train)) if train.lengths is None else np.argsort(train.lengths)
    batch = train.batch(by_length[max(len(train) - recipe.batch_size, 0) // 2 :][: recipe.batch_size])
    for _ in range(3):  # A quick step is timed again, because the first one includes start-up costs.
        started = time.monotonic()
        member.loss(batch).mean().backward()
        if (seconds := time.monotonic() - started) > 1:
            break
    if seconds * steps > (LONG_SECONDS if config.budget == "paper" else LONG_ON_A_LAPTOP):
        small = " backbone=resnet6" * (config.backbone.name in LARGE_CNNS)
        warn(
            f"At budget={config.budget} this run takes {'up to' if recipe.patience else 'about'} "
            f"{duration(seconds * steps)} on this CPU. budget=cpu{small} is a reduced recipe for a laptop."
        )
