"""Timing two things side by side."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.examples import Batch
from ensembles.run import Run
from ensembles.training.devices import CPU
from ensembles.training.stopwatch import Stopwatch, timed


@dataclass(frozen=True)
class Sample:
    seconds: float
    accuracy: float | None = None
    megabytes: float | None = None
    compiling: float | None = None
    """The seconds spent once on compiling, which are no part of `seconds`."""


@dataclass(frozen=True)
class Timing:
    work: str
    first: str
    second: str
    samples: tuple[Sample, Sample]
    """The median measurements of the first and of the second thing compared."""
    bound: Literal["at least", "at most"]
    target: float
    """The limit, in the direction of `bound`, for the first one's time divided by the second one's."""

    @property
    def ratio(self) -> float:
        first, second = self.samples
        return first.seconds / second.seconds

    @property
    def met(self) -> bool:
        if self.bound == "at least":
            return self.ratio >= self.target
        return self.ratio <= self.target


def alternate(first: Callable[[], Sample], second: Callable[[], Sample], repeats: int) -> tuple[Sample, Sample]:
    """Measure two things in turns, so that a busy spell of the machine hits both, and return each one's median."""
    of_first = []
    of_second = []
    for _ in range(repeats):
        of_first.append(first())
        of_second.append(second())
    return _median(of_first), _median(of_second)


def _median(samples: list[Sample]) -> Sample:
    """The median of each field that all the samples have."""
    medians = {}
    for field in fields(Sample):
        values = [getattr(sample, field.name) for sample in samples]
        if None not in values:
            medians[field.name] = statistics.median(values)
    return Sample(**medians)


def time_on_cpu(work: Callable[[], object]) -> Sample:
    return Sample(timed(work, CPU))


def run_of(overrides: str) -> Run:
    settings = compose(overrides.split())
    return Run.of(parse_config(settings))


def training_time(run: Run) -> Sample:
    """Time the method's whole `fit`, with its validation passes. The accuracy is on the validation split."""
    _, ensemble, training, _ = run.prepare(run.trainer())
    seconds = timed(lambda: run.config.method.fit(ensemble, training), run.resources.device)
    predictions = training.predict(ensemble, training.valid)
    metrics = training.setup.task.metrics(predictions)
    return Sample(seconds, metrics["accuracy"])


def step_time(run: Run, steps: int, warm_up: int = 2, batch: Batch | None = None) -> Sample:
    """Time one step of each of the method's stages, in sum. Cutting the batch counts too, unless one is given."""
    watch = Stopwatch(run.resources.device, acceleration=run.acceleration, steps=steps, warm_up=warm_up, batch=batch)
    _, ensemble, training, _ = run.prepare(watch)
    run.config.method.fit(ensemble, training)
    return Sample(sum(watch.seconds))
