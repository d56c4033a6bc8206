"""Roughly how long a run takes here, from a few timed steps of its network on generated inputs."""

import io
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
from ensembles.methods.base import Method
from ensembles.methods.single import Single
from ensembles.run import Run, RunConfig
from ensembles.store import environment
from ensembles.training.recipe import PATIENCES_PER_RUN, Recipe
from ensembles.training.stopwatch import Stopwatch

SECONDS_PER_RUN = 2.0
CORE_SECONDS_PER_ROW_AND_ROUND = 4e-7
"""Boosting takes about this long."""
DEFAULT_MAX_WORDS = 512
TIMED_ON_A_CPU = {"table": 8192, "image": 16, "text": 512, "tags": 512}
"""At most this many examples, or tokens, of a batch are timed. The time is scaled up to the whole."""


@cache
def workloads() -> Any:
    return read_yaml(CONFIG_DIR / "tables" / "budgets" / "workloads.yaml")


def seconds(config: RunConfig, examples: int | None = None) -> float:
    """The time of one run, without validation, frozen features, stacking or compiling.

    For one of the papers' data sets, `examples` defaults to the size of its full training split.
    """
    workload = workloads().get(config.dataset.name, {})
    if not examples:
        if not workload:
            return SECONDS_PER_RUN
        examples = int(workload["examples"])
    if config.dataset.limit:
        examples = min(examples, config.dataset.limit)

    method = config.method
    recipe: Recipe | None
    if method.neural:
        recipe = config.train
    else:  # An outside learner that trains in epochs, such as TabNet, has a recipe of its own.
        recipe = getattr(method, "train", None)
    if recipe is None:
        return SECONDS_PER_RUN + _boosting_seconds(method, examples)

    recipe = recipe.for_rows(examples)
    steps = method.networks() * recipe.likely_epochs * recipe.steps_per_epoch(examples)
    batch_size = min(recipe.batch_size, examples)
    length = _sequence_length(config, workload)
    return SECONDS_PER_RUN + steps * _step_seconds(config, batch_size, length)


def _boosting_seconds(method: Method, examples: int) -> float:
    """A learner without rounds, such as a linear model, counts as one round."""
    rounds = getattr(method, "rounds", 1)
    patience = getattr(method, "patience", None)
    if patience:
        rounds = min(rounds, PATIENCES_PER_RUN * patience)
    return examples * rounds * CORE_SECONDS_PER_ROW_AND_ROUND / torch.get_num_threads()


def _sequence_length(config: RunConfig, workload: dict[str, Any]) -> int:
    """The number of tokens in an example. It is 1 for tables and images, and for generated data."""
    if config.dataset.stand_in:
        return 1
    max_words = getattr(config.dataset, "max_words", DEFAULT_MAX_WORDS)
    return min(workload.get("length", 1), max_words)


def _step_seconds(config: RunConfig, batch_size: int, length: int) -> float:
    """The time of a step, which is measured once for each network and machine, and then read from the cache."""
    if config.method.neural:
        # One network is timed for all neural methods. The caller multiplies by the number that a method trains.
        config = config.replace(method=Single(name="single"))
        network = config.backbone.identity()
    else:
        network = config.method.identity()

    is_papers_dataset = config.dataset.name in workloads()
    if is_papers_dataset:  # Generated data stand in, so that a plan needs no download.
        config = config.replace(dataset=config.dataset.replace(stand_in=True, limit=None))
    run = Run.of(config)

    inputs: object
    if is_papers_dataset:
        image_shape = 0
        if config.dataset.kind == "image":
            first_image = run.corpus.raw.values[:1]
            image_shape = first_image.shape
        inputs = (config.dataset.kind, image_shape, length)
    else:
        inputs = run.corpus.fingerprint
    machine = environment.describe(run.resources.device, source="")
    key = digest(network, inputs, batch_size, run.acceleration.precision, machine["hardware"], machine["threads"])

    def measure() -> dict[str, np.ndarray]:
        step_seconds = _time(run, batch_size, length)
        return {"seconds": np.array(step_seconds)}

    timing = run.resources.arrays("timings", key, measure)
    torch.cuda.empty_cache()  # The jobs, which may be other processes, need that memory.
    return float(timing["seconds"])


def _time(run: Run, batch_size: int, length: int) -> float:
    """Time a few steps, and return the seconds of one."""
    kind = run.config.dataset.kind
    device = run.resources.device
    watch = Stopwatch(device, acceleration=run.acceleration, warm_up=3, steps=5)
    timed_examples = batch_size
    if device.type == "cpu":  # Whole steps of a large network would hold up the plan for minutes.
        most_examples = max(TIMED_ON_A_CPU[kind] // length, 2)
        timed_examples = min(batch_size, most_examples)
        if kind == "table":
            watch.warm_up = 2
        else:
            watch.warm_up = 1
            watch.steps = 1

    with redirect_stderr(io.StringIO()):  # What it says of the stand-in's features would mislead in a plan.
        prepared = run.prepare(watch)
    train = prepared.training.train
    rows = np.arange(timed_examples) % len(train)  # Rows repeat if the split has too few.
    batch = train.batch(rows, augment=True)
    watch.batch = stretched(batch, length)
    run.config.method.fit(prepared.ensemble, prepared.training)
    return watch.seconds[0] * batch_size / timed_examples


def stretched(batch: Batch, length: int) -> Batch:
    """Repeat each sentence's tokens until it has this length, since generated sentences are shorter than real ones."""
    if length == 1:
        return batch

    def stretch(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.ndim == 1:  # It has one value for the whole sentence, such as its label.
            return tensor
        repeated_positions = torch.arange(length) % tensor.shape[1]
        return tensor[:, repeated_positions]

    inputs = {name: stretch(tensor) for name, tensor in batch.inputs.items()}
    if "first_pieces" in inputs:  # These are positions, which must lie within the new length.
        inputs["first_pieces"] = inputs["first_pieces"] % length
    return replace(batch, inputs=inputs, labels=stretch(batch.labels))
