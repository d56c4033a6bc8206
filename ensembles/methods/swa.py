"""Stochastic weight averaging (Izmailov et al. 2018): one network, the mean of the last epochs' weights."""

from typing import ClassVar

from pydantic import Field, PositiveFloat
from torch.optim.swa_utils import AveragedModel, update_bn

from ensembles.core.numerics import training_numerics
from ensembles.core.seeding import reseed
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.methods.shared.trajectory import Scheduled, TrajectoryMethod, ramp
from ensembles.training.batches import Batches
from ensembles.training.recipe import Schedule


class Averaging(Scheduled):
    """Adds the weights to a running mean after every epoch from `first_epoch`, counted from 1."""

    def __init__(self, member: Member, schedule: Schedule, first_epoch: int, steps_per_epoch: int) -> None:
        super().__init__(member, schedule)
        self.mean = AveragedModel(member)
        self.first_epoch = first_epoch
        self.steps_per_epoch = steps_per_epoch

    def after_step(self, steps_done: int) -> None:
        epoch, rest = divmod(steps_done, self.steps_per_epoch)
        if rest == 0 and epoch >= self.first_epoch:
            self.mean.update_parameters(self.member)


class Swa(TrajectoryMethod[Average]):
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.final": LogUniform(0.01, 1)}

    start: float = Field(ge=0, lt=1)
    """The share of the run after which averaging starts."""
    final: PositiveFloat
    """The rate while averaging, as a multiple of `train.lr`."""

    def first_epoch(self, epochs: int) -> int:
        return min(round(self.start * epochs) + 1, epochs)

    def build(self, setup: Setup) -> Average:
        return Average([setup.member(0)])

    def fit(self, ensemble: Average, training: Training) -> None:
        training = self.timed(training)
        recipe = training.recipe
        per_epoch = training.steps_per_epoch
        member = ensemble.members[0]
        first_epoch = self.first_epoch(recipe.epochs)

        def schedule(step: int) -> float:
            epoch = step // per_epoch
            return recipe.lr * ramp(epoch / first_epoch, self.final)

        objective = Averaging(member, schedule, first_epoch, per_epoch)
        training.fit("trajectory", objective, ensemble)
        member.load_state_dict(objective.mean.module.state_dict())

        # The averaged weights need new BatchNorm statistics, from one pass over the augmented training set.
        key = (training.setup.seed, "batch norm")
        reseed(training.trainer.device, *key)
        batches = Batches(training.train, recipe.batch_size, key)
        with training_numerics(training.trainer.device, training.trainer.acceleration.plain):
            one_epoch = (batches(step).inputs for step in range(per_epoch))
            update_bn(one_epoch, member)
