"""What a method hands to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from ensembles.core.examples import Batch
from ensembles.training.recipe import Recipe, Schedule


@dataclass(frozen=True)
class Group:
    """Parameters with an optimiser of their own. Gradients are clipped group by group.

    A parameter that several of an objective's groups list belongs to the first of them.
    """

    parameters: Iterable[nn.Parameter]
    recipe: Recipe
    schedule: Schedule | None = None
    """Replaces the recipe's learning rate."""
    members: int = 1
    """Each parameter holds the values of this many members, one after another. Each member is clipped on its own."""


class Objective(nn.Module, ABC):
    """A loss over some modules.

    Checkpoints hold `state_dict()` and nothing else of it, so whatever changes during training must be a parameter or a
    buffer. Random numbers come from torch's global generator, which the loop seeds at every step.
    """

    traceable: ClassVar[bool] = False
    """Whether `loss` takes the same operations at every step, reads nothing of a batch but "x" and the labels, and
    accepts the step as a tensor. On tables, the whole step can then be compiled as one graph."""

    @abstractmethod
    def loss(self, batch: Batch, step: int) -> Tensor:
        """A scalar, or one number for each of the stage's `parts`. Steps count from 0."""

    def groups(self, recipe: Recipe) -> list[Group]:
        return [Group(self.parameters(), recipe)]

    def after_step(self, steps_done: int) -> None:
        """Called without gradients after each update."""


@dataclass(frozen=True)
class Stage:
    name: str
    """Unique within a run. It names the stage's checkpoints and its rows of the history."""
    objective: Objective
    recipe: Recipe
    batches: Callable[[int], Batch]
    steps_per_epoch: int
    validate: Callable[[], Sequence[dict[str, float]]]
    """The scores of each part."""
    key: tuple[int | str, ...]
    """Seeds dropout and augmentation."""
    parts: Mapping[str, nn.Module] | None = None
    """Independent modules of the objective, each with its own history, choice of checkpoint and early stop. By
    default the objective is the only part."""
    networks: Sequence[nn.Module] = ()
    """The modules that may be compiled, since their shapes are the same at every step."""
    on_table: bool = False

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.steps_per_epoch

    @property
    def likely_steps(self) -> int:
        """A guess at the steps that will really be made."""
        return self.recipe.likely_epochs * self.steps_per_epoch
