"""Roughly how long a run takes here, from a few timed steps of its network on generated inputs."""

import io
import math
from contextlib import redirect_stderr
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

from ensembles.config.compose import read_yaml
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.digest import digest
from ensembles.core.examples import Batch
from ensembles.methods.single import Single
from ensembles.run import Run, RunConfig
from ensembles.store import environment
from ensembles.training.recipe import PATIENCES_PER_RUN
from ensembles.training.stopwatch import Stopwatch

SECONDS_PER_RUN = 2.0
CORE_SECONDS_PER_ROW_AND_ROUND = 4e-7
"""Boosting takes about this long."""
TIMED_ON_A_CPU = {"table": 8192, "image": 16, "text": 512, "tags": 512}
"""At most this many examples, or tokens, of a batch are timed. The time is scaled up to the whole."""


@cache
def workloads() -> Any:
    return read_yaml(CONFIG_DIR / "tables" / "budgets" / "workloads.yaml")


def seconds(config: RunConfig, examples: int | None = None) -> float:
    """The time of one run, without validation, frozen features, stacking or compiling.

    `examples` defaults to the full training split of one of the papers' data sets. Of other data, nothing is assumed.
    """
    workload, method = workloads().get(config.dataset.name, {}), config.method
    if not examples and not workload:
        return SECONDS_PER_RUN
    examples = int(min(examples or workload["examples"], config.dataset.limit or math.inf))
    recipe = config.train if method.neural else getattr(method, "train", None)
    if recipe is None:
        rounds = min(getattr(method, "rounds", 1), PATIENCES_PER_RUN * (getattr(method, "patience", None) or math.inf))
        return SECONDS_PER_RUN + examples * rounds * CORE_SECONDS_PER_ROW_AND_ROUND / torch.get_num_threads()
    recipe = recipe.for_rows(examples)
    length = 1 if config.dataset.stand_in else min(workload.get("length", 1), getattr(config.dataset, "max_words", 512))
    steps = method.networks() * recipe.likely_epochs * recipe.steps_per_epoch(examples)
    return SECONDS_PER_RUN + steps * _step_seconds(config, min(recipe.batch_size, examples), length)


def _step_seconds(config: RunConfig, batch_size: int, length: int) -> float:
    """The time of a step, which is measured once for each network and machine, and then read from the cache."""
    method = Single(name="single") if config.method.neural else config.method
    known = config.dataset.name in workloads()
    dataset = config.dataset.replace(stand_in=True, limit=None) if known else config.dataset
    run = Run.of(config.replace(method=method, dataset=dataset))
    machine = environment.describe(run.resources.device, "")
    network = config.backbone.identity() if method.neural else method.identity()
    sizes = (config.dataset.kind, run.corpus.raw.values[:1].shape if config.dataset.kind == "image" else 0, length)
    key = digest(
        network,
        sizes if known else run.corpus.fingerprint,
        batch_size,
        run.acceleration.precision,
        machine["hardware"],
        machine["threads"],
    )
    timing = run.resources.arrays("timings", key, lambda: {"seconds": np.array(_time(run, batch_size, length))})
    torch.cuda.empty_cache()  # The jobs, which may be other processes, need that memory.
    return float(timing["seconds"])


def _time(run: Run, batch_size: int, length: int) -> float:
    config, device = run.config, run.resources.device
    watch = Stopwatch(device, acceleration=run.acceleration, warm_up=3, steps=5)
    timed = batch_size
    if device.type == "cpu":
        timed = min(batch_size, max(TIMED_ON_A_CPU[config.dataset.kind] // length, 2))
        watch.warm_up, watch.steps = (2, 5) if config.dataset.kind == "table" else (1, 1)
    with redirect_stderr(io.StringIO()):  # What it says of the stand-in's features would mislead in a plan.
        _, ensemble, training, _ = run.prepare(watch)
    watch.batch = stretched(training.train.batch(np.arange(timed) % len(training.train), augment=True), length)
    config.method.fit(ensemble, training)
    return watch.seconds[0] * batch_size / timed


def stretched(batch: Batch, length: int) -> Batch:
    """Generated sentences are short. These are as long as the real ones."""
    if length == 1:
        return batch

    def stretch(tensor: torch.Tensor) -> torch.Tensor:
        return tensor if tensor.ndim == 1 else tensor[:, torch.arange(length) % tensor.shape[1]]

    return replace(
        batch, inputs={name: stretch(each) for name, each in batch.inputs.items()}, labels=stretch(batch.labels)
    )
