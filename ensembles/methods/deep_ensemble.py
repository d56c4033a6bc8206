"""K independent networks, averaged (Lakshminarayanan et al. 2017): SANE's "random ensemble", SingleEns's NormalEns."""

from functools import partial

from pydantic import PositiveInt
from torch import Tensor

from ensembles.core.examples import Batch
from ensembles.methods.base import ALL_TASKS, Method, Sampling, Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.shared.joint import JointLoss
from ensembles.methods.single import train_alone
from ensembles.training.batches import side_by_side
from ensembles.training.stage import Stage


class OwnLosses(JointLoss):
    traceable = True

    def loss(self, batch: Batch, step: int) -> Tensor:
        """[K]: each stacked member's loss on its own part of the batch."""
        stack = self.ensemble.stack
        assert stack is not None
        count = len(self.ensemble.members)
        x = batch.inputs["x"].unflatten(0, (count, -1))  # [K, B, F]
        scores = stack(x)  # [K, C, B]
        labels = batch.labels.view(count, -1)  # [K, B]
        return self.ensemble.likelihood.loss(scores, labels, batch.inputs).mean(1)


def train_stacked(ensemble: Average, training: Training, sampling: Sampling) -> None:
    """Train all members at once, each with the batches and the choice of checkpoint that `train_alone` gives it."""
    members = ensemble.members
    task = training.setup.task
    recipe = training.recipe
    streams = []
    for k in range(len(members)):
        rows = training.sample(sampling, k)
        streams.append(training.batches([rows], stream=k))

    def validate() -> list[dict[str, float]]:
        if len(training.valid) == 0:
            return [{} for _ in members]
        predictions = training.predict(ensemble, training.valid)
        scores = []
        for k in range(len(members)):
            own_predictions = task.of_member(predictions, k)
            scores.append(task.progress(own_predictions, recipe.select))
        return scores

    assert ensemble.stack is not None
    stage = Stage(
        "members",
        OwnLosses(ensemble),
        recipe,
        batches=partial(side_by_side, streams),
        steps_per_epoch=training.steps_per_epoch,
        validate=validate,
        key=(training.setup.seed, 0),
        parts={f"member{k}": member for k, member in enumerate(members)},
        networks=[ensemble.stack],
        on_table=True,
    )
    training.trainer.fit(stage)


def train_independently(ensemble: Average, training: Training, sampling: Sampling = "normal") -> None:
    """Train each member as if it were alone: all at once where the backbone can, and otherwise in turn."""
    with training.stacked(ensemble):
        if ensemble.stack is not None:
            train_stacked(ensemble, training, sampling)
        else:
            for k, member in enumerate(ensemble.members):
                train_alone(member, k, training, sampling)


class DeepEnsemble(Method[Average]):
    tasks = ALL_TASKS
    shares_members = True

    K: PositiveInt
    sampling: Sampling = "normal"

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(k) for k in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        train_independently(ensemble, training, self.sampling)

    def stages(self) -> int:
        return self.K
