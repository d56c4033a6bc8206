"""Snapshot ensembles (Huang et al. 2017): cosine cycles in one run, and a member from the end of each."""

import bisect
import math
from typing import Self

from pydantic import PositiveInt, model_validator

from ensembles.core.errors import UserError
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.shared.trajectory import TrajectoryMethod, collect


def cycle_ends(steps: int, cycles: int) -> list[int]:
    return [math.ceil(steps * cycle / cycles) for cycle in range(1, cycles + 1)]


def cyclic_cosine(step: int, ends: list[int], lr: float) -> float:
    cycle = bisect.bisect_right(ends, step)
    start = ends[cycle - 1] if cycle else 0
    angle = math.pi * (step - start) / (ends[cycle] - start)
    return lr / 2 * (1 + math.cos(angle))


class Snapshot(TrajectoryMethod[Average]):
    K: PositiveInt
    cycles: PositiveInt | None = None
    """K by default. With more, the last K snapshots are kept."""

    @model_validator(mode="after")
    def _enough_cycles(self) -> Self:
        if self.cycles is not None and self.cycles < self.K:
            raise ValueError(f"method.cycles={self.cycles} cannot give K={self.K} snapshots")
        return self

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(0) for _ in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        cycles = self.cycles or self.K
        training = self.timed(training, fewest_steps=cycles)
        steps = training.steps
        if steps < cycles:
            raise UserError(f"{steps} steps are too few for {cycles} cycles. Raise train.epochs or lower K.")
        ends = cycle_ends(steps, cycles)

        def schedule(step: int) -> float:
            return cyclic_cosine(step, ends, training.recipe.lr)

        collect(ensemble, training, schedule, ends[-self.K :])
