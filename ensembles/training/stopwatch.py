"""Timing training steps."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch

from ensembles.core.examples import Batch
from ensembles.training.stage import Stage
from ensembles.training.state import State
from ensembles.training.trainer import Trainer


def timed(work: Callable[[], object], device: torch.device, times: int = 1) -> float:
    """Seconds for one call, until the device has finished it."""
    if device.type != "cpu":
        torch.accelerator.synchronize()
    started = time.perf_counter()
    for _ in range(times):
        work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return (time.perf_counter() - started) / times


@dataclass
class Stopwatch(Trainer):
    """In place of training a stage, it times a few of its steps."""

    warm_up: int = 2
    steps: int = 3
    batch: Batch | None = None
    """If given, every step takes this batch in place of the stage's own."""
    seconds: list[float] = field(default_factory=list)
    """How long one step takes, for each stage that was timed."""

    def fit(self, stage: Stage) -> None:
        batch = self.batch
        if batch is not None:
            stage = replace(stage, batches=lambda step: batch)
        # A few steps never repay compiling, so it happens only if it is asked for outright.
        is_asked_for = self.acceleration.compile is True
        acceleration = replace(self.acceleration, compile=is_asked_for)
        state = State(stage, self.device, acceleration)
        with state.accelerated():
            stage.objective.train()
            timed(state.step, self.device, times=self.warm_up + state.trials)  # These steps do not count.
            if self.device.type == "cpu":
                timings = [timed(state.step, self.device) for _ in range(self.steps)]
                self.seconds.append(statistics.median(timings))
            else:  # A wait after every step would keep the host from working ahead.
                self.seconds.append(timed(state.step, self.device, times=self.steps))
        stage.objective.eval()
