"""Fast geometric ensembling (Garipov et al. 2018): ordinary training, then short cycles with a member at each dip."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from ensembles.core.errors import UserError
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.methods.shared.trajectory import TrajectoryMethod, collect, ramp

SHORTEST_CYCLE = 2
"""A cycle needs a step down and a step up."""


@dataclass(frozen=True)
class Timetable:
    """The learning rate at each step. Times are counted in steps, and rates are multiples of `train.lr`."""

    steps: int
    steps_per_epoch: int
    branch: int
    """The step at which the cycles start."""
    cycle: int
    high: float
    low: float

    def rate(self, step: int) -> float:
        if step < self.branch:
            epoch_start = step - step % self.steps_per_epoch
            return ramp(epoch_start / self.steps, final=0.01)
        step_in_cycle = (step - self.branch) % self.cycle
        phase = step_in_cycle / self.cycle
        return self.low + (self.high - self.low) * abs(1 - 2 * phase)  # Straight down to `low`, and up again.

    def dips(self) -> list[int]:
        """The steps at which the rate is lowest."""
        first = self.branch + self.cycle // 2
        return list(range(first, self.steps + 1, self.cycle))


class Fge(TrajectoryMethod[Average]):
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.high": LogUniform(0.05, 1)}

    K: PositiveInt
    branch: float = Field(ge=0, lt=1)
    """The share of the run after which the cycles start."""
    cycle_epochs: PositiveFloat
    """Shortened where K cycles would not fit."""
    high: PositiveFloat
    low: PositiveFloat
    """The rate at a cycle's ends and at its middle, as multiples of `train.lr`."""

    def timetable(self, steps: int, steps_per_epoch: int) -> Timetable:
        latest_branch = steps - SHORTEST_CYCLE * self.K
        branch = min(round(self.branch * steps), latest_branch)
        if branch < 0:
            raise UserError(f"{steps} steps are too few for {self.K} cycles. Raise train.epochs or lower K.")
        wanted = round(self.cycle_epochs * steps_per_epoch)
        longest = (steps - branch) // self.K
        cycle = max(min(wanted, longest), SHORTEST_CYCLE)
        return Timetable(steps, steps_per_epoch, branch, cycle, self.high, self.low)

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(0) for _ in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        training = self.timed(training, fewest_steps=SHORTEST_CYCLE * self.K)
        timetable = self.timetable(training.steps, training.steps_per_epoch)

        def schedule(step: int) -> float:
            return training.recipe.lr * timetable.rate(step)

        last_dips = timetable.dips()[-self.K :]
        collect(ensemble, training, schedule, last_dips)
