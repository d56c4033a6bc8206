"""What every method provides, and what it is given."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import PositiveInt
from torch import nn

from ensembles.backbones.base import Backbone, Network
from ensembles.core.component import Component, Options
from ensembles.core.console import Progress
from ensembles.core.errors import UserError
from ensembles.core.examples import Batch, Column, Kind, Raw, Shape, Split, TaskName
from ensembles.core.seeding import generator, seeded
from ensembles.frozen import Pretrained
from ensembles.methods.ensemble import Average, Ensemble, Member, predict
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.reuse import SharedMembers
from ensembles.store.resources import Resources
from ensembles.tasks import TASKS, task_for
from ensembles.tasks.base import Calibration, Predictions, Task
from ensembles.training.batches import Batches
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Objective, Stage
from ensembles.training.trainer import Trainer

Sampling = Literal["normal", "bootstrap"]
E = TypeVar("E", bound=Ensemble)
ALL_TASKS: frozenset[TaskName] = frozenset({"classification", "tagging", "regression"})
BY_THE_LOSS = ("last", "nll", "accuracy", "rmse")
"""Under these values of `train.select`, an outside learner goes by its own loss."""
OWN_VALID_SHARE = 0.1
"""Where a data set has no validation rows, a method that needs some takes this share of the training rows."""


@dataclass(frozen=True)
class Setup:
    """All that is needed to build an untrained ensemble."""

    backbone: Backbone
    shape: Shape
    task: Task
    seed: int
    resources: Resources | None
    """None when stored weights are about to be loaded, so that pretrained ones need not be."""

    @property
    def outputs(self) -> int:
        """The width of one member's head."""
        return self.task.outputs(self.shape)

    def member(self, k: int, outputs: int | None = None) -> Member:
        """Member k starts from the same weights in every method and for every K."""
        backbone = self.backbone.for_member(k)
        with seeded(self.seed, "init", k):
            network = backbone.build(self.shape, outputs or self.outputs)
            if self.resources is not None:
                backbone.load_pretrained(network, self.shape, self.resources)
            return Member(network, self.task.likelihood())


@dataclass(frozen=True)
class Training:
    """All that a method may use to train. The test split is not here."""

    setup: Setup
    train: Split
    valid: Split
    recipe: Recipe
    trainer: Trainer
    shared: SharedMembers | None = None
    """Where `train_alone` finds members that other runs have trained, for a method that `shares_members`."""
    finished: Sequence[Path | None] = ()
    """The run folder of each of the method's `others`, or None for one whose training diverged."""

    @property
    def steps_per_epoch(self) -> int:
        return self.recipe.steps_per_epoch(len(self.train))

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.steps_per_epoch

    def fit(
        self,
        name: str,
        objective: Objective,
        scored: Ensemble,
        *,
        stream: int = 0,
        recipe: Recipe | None = None,
        batches: Callable[[int], Batch] | None = None,
    ) -> None:
        """Train one stage, validating `scored` after every epoch.

        A resumed run calls `Method.fit` from the top again, and a stage that had finished only gets its weights back.
        Stages with different `stream`s get independent data orders, augmentation and dropout.
        """
        recipe = recipe or self.recipe
        key = (self.setup.seed, stream)
        # Batches of sequences differ in their length, so networks for those cannot be compiled.
        compilable: list[nn.Module] = []
        if self.train.lengths is None:
            compilable = _networks(objective)
        stage = Stage(
            name,
            objective,
            recipe,
            batches=batches or Batches(self.train, recipe.batch_size, key),
            steps_per_epoch=recipe.steps_per_epoch(len(self.train)),
            validate=lambda: [self.progress(scored, recipe.select)],
            key=key,
            networks=compilable,
            on_table=self.setup.shape.kind == "table",
        )
        self.trainer.fit(stage)

    def stacked(self, ensemble: Average) -> AbstractContextManager[None]:
        """A context in which a table's members are computed as one, unless the run's speed-ups are switched off."""
        if self.setup.shape.kind == "table" and not self.trainer.acceleration.plain:
            return ensemble.stacked()
        return nullcontext()

    def fit_jointly(self, objective: Objective, ensemble: Average) -> None:
        """One stage in which all members see the same batches, through `ensemble.logits` and `member_groups`."""
        with self.stacked(ensemble):
            self.fit("joint", objective, ensemble)

    def batches(self, subsets: Sequence[np.ndarray], stream: int = 0) -> Batches:
        return Batches(self.train, self.recipe.batch_size, (self.setup.seed, stream), subsets)

    def sample(self, sampling: Sampling, k: int) -> np.ndarray:
        """Member k's training examples: all of them, or as many drawn with replacement."""
        size = len(self.train)
        if sampling == "normal":
            return np.arange(size)
        random = generator(self.setup.seed, "sample", k)
        return random.integers(size, size=size)

    def predict(
        self, ensemble: Ensemble, split: Split, task: Task | None = None, shown: Progress | None = None
    ) -> Predictions:
        """Predictions with the split's `labels` beside them."""
        task = task or self.setup.task
        predictions = predict(ensemble, split, task, self.setup.shape.kind, shown)
        return {"labels": task.targets(split.truth), **predictions}

    def progress(self, ensemble: Ensemble, needed: str) -> dict[str, float]:
        """The scores of one validation pass. There are none without validation rows."""
        if len(self.valid) == 0:
            return {}
        predictions = self.predict(ensemble, self.valid)
        return self.setup.task.progress(predictions, needed)

    def with_validation(self) -> Self:
        """This training with validation rows, which come out of the training rows if the data set has none."""
        if len(self.valid):
            return self
        order = generator(self.setup.seed, "own valid").permutation(len(self.train))
        held_out = max(round(OWN_VALID_SHARE * len(order)), 1)
        valid = self.train.take(np.sort(order[:held_out]))
        train = self.train.take(np.sort(order[held_out:]))
        return replace(self, train=train, valid=valid)

    def calibration(self, ensemble: Ensemble) -> Calibration:
        """What the task has to fit to a trained ensemble's predictions, such as the width of its intervals."""

        def on_valid(task: Task) -> Predictions | None:
            if len(self.valid) == 0:
                return None
            return self.predict(ensemble, self.valid, task)

        def on_train() -> Predictions:
            return self.predict(ensemble, self.train)

        return self.setup.task.calibration(on_valid, on_train)


def _networks(module: nn.Module) -> list[nn.Module]:
    """The outermost networks in a module."""
    if isinstance(module, Network):
        return [module]
    networks: list[nn.Module] = []
    children = dict(module.named_children())
    if isinstance(module, Average) and module.stack is not None:  # The stack computes in the members' place.
        networks.append(module.stack)
        del children["members"]
    for child in children.values():
        networks.extend(_networks(child))
    return list(dict.fromkeys(networks))  # Each once, in order.


class Method(Component, Generic[E]):
    """A method's fields are its options. It takes K by declaring a field `K`, set to `${K}` in its YAML file."""

    kinds: ClassVar[frozenset[Kind]] = frozenset({"table", "image", "text", "tags"})
    tasks: ClassVar[frozenset[TaskName]] = frozenset({"classification", "tagging"})
    """A data set's input must be among the `kinds`, and its task among these."""
    neural: ClassVar[bool] = True
    """False for outside learners, which use neither the backbone, the `train` settings nor the training loop."""
    predicts_variance: ClassVar[bool] = True
    """False for a method that predicts a number alone, whatever `train.squared_error` says."""
    marks: ClassVar[tuple[Literal["oracle", "reconstruction"], ...]] = ()
    """Caveats that go into the record and beside the method's name wherever it is shown."""
    search_space: ClassVar[SearchSpace] = OPTIMISER_SPACE
    tunes_base_first: ClassVar[bool] = False
    """Whether `search_space` covers only a gate. A fair search then tunes the single model first, and keeps those
    settings for the members."""
    shares_members: ClassVar[bool] = False
    """Whether its `train_alone` trains plain `setup.member(k)`s, which runs can then take from one another. A subclass
    may build other members, so it does not inherit this."""

    name: str

    @abstractmethod
    def build(self, setup: Setup) -> E:
        """The untrained ensemble. A stored run is rebuilt by this call too."""

    @abstractmethod
    def fit(self, ensemble: E, training: Training) -> None: ...

    def check(self, kind: Kind) -> None:
        """Raise a `UserError` if these options do not suit this kind of data."""

    def recipe(self, given: Recipe) -> Recipe:
        """The `train` settings as this method uses them. Only these enter the run's identity."""
        return given

    def backbone(self, given: Backbone) -> Backbone:
        """The backbone as this method uses it."""
        return given

    def reading_backbone(self, given: Backbone) -> Backbone | None:
        """The backbone for which the examples are prepared. An outside learner has none."""
        return given if self.neural else None

    def for_task(self, task: TaskName) -> Self:
        """This method as it is used for one of its `tasks`. Raise a `UserError` if its options do not suit that."""
        return self

    def others(self) -> Sequence["Candidate"]:
        """The runs that must be finished before `fit`, which finds them in `Training.finished`."""
        return ()

    def as_fitted(self, ensemble: E) -> Self:
        """This method, without whatever the trained ensemble has turned out not to need."""
        return self

    def stages(self) -> int:
        """How many stages `fit` trains, for the time left."""
        return 1

    def networks(self) -> int:
        """The cost of training, in single models, for the warning about very long runs."""
        return self.stages()

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        """The pretrained weights that this method depends on, beyond the backbone's."""
        return []

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        """Inputs that this method needs beyond the backbone's."""
        return []


class Candidate(Options):
    """The settings of one method's run, apart from its data and its seed."""

    K: PositiveInt
    method: Method
    backbone: Backbone
    train: Recipe

    def for_task(self, task: TaskName) -> Self:
        """These settings as a task uses them. A recipe that was made for classes chooses numbers by their RMSE."""
        select = TASKS[task].criterion(self.train.select)
        train = self.train.replace(select=select)
        if train.squared_error and task != "regression":
            raise UserError(f"train.squared_error=true is for regression, and this is {task}.")
        if train.class_weight != "none" and task != "classification":
            raise UserError(f"train.class_weight={train.class_weight} is for classification, and this is {task}.")
        if train.threshold and task != "classification":
            raise UserError(f"train.threshold={train.threshold} is for classification, and this is {task}.")
        return self.replace(method=self.method.for_task(task), train=train)

    def task(self, shape: Shape, shares: tuple[float, ...] = ()) -> Task:
        """The task with this run's loss. Training needs each class's share of the training rows."""
        train = self.train
        if self.method.neural:
            squared_error = train.squared_error
        else:
            squared_error = not self.method.predicts_variance
        return task_for(
            shape,
            train.label_smoothing,
            squared_error=squared_error,
            balanced=train.class_weight == "balanced",
            threshold=train.threshold,
            shares=shares,
        )

    def training(self) -> dict[str, Any]:
        """Those of these settings that decide the result."""
        if self.method.neural:
            return {
                "method": self.method.identity(),
                "backbone": self.backbone.identity(),
                "train": self.train.identity(),
            }

        # An outside learner reads few of the `train` settings, and the others must not change its hash.
        used = ["class_weight", "threshold"]
        if self.train.select not in BY_THE_LOSS or self.method.others():
            used.append("select")
        train = {name: value for name, value in self.train.identity().items() if name in used}
        settings = {"method": self.method.identity()}
        if train:
            settings["train"] = train
        return settings
