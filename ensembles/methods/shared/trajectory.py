"""Shared code for methods that train one network under their own schedule and keep checkpoints along the way."""

from collections.abc import Sequence

from ensembles.backbones.base import Backbone
from ensembles.core.errors import UserError
from ensembles.methods.base import ALL_TASKS, E, Method, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.methods.single import MemberLoss
from ensembles.training.recipe import Recipe, Schedule
from ensembles.training.stage import Group


class Scheduled(MemberLoss):
    """Trains `member` alone, whatever other modules a subclass holds."""

    def __init__(self, member: Member, schedule: Schedule) -> None:
        super().__init__(member)
        self.schedule = schedule

    def groups(self, recipe: Recipe) -> list[Group]:
        return [Group(self.member.parameters(), recipe, self.schedule)]


class Collecting(Scheduled):
    """After `steps[k]` steps, the network is copied into the ensemble's member k."""

    def __init__(self, member: Member, schedule: Schedule, ensemble: Average, steps: Sequence[int]) -> None:
        super().__init__(member, schedule)
        self.ensemble, self.slots = ensemble, {step: k for k, step in enumerate(steps)}

    def after_step(self, steps_done: int) -> None:
        if steps_done in self.slots:
            self.ensemble.members[self.slots[steps_done]].load_state_dict(self.member.state_dict())


def collect(ensemble: Average, training: Training, schedule: Schedule, steps: Sequence[int]) -> None:
    member = training.setup.member(0)
    training.fit("trajectory", Collecting(member, schedule, ensemble, steps), Average([member]))


def ramp(u: float, final: float) -> float:
    """The learning rate's factor at progress u: 1 up to 0.5, then a straight line to `final` at 0.9, then flat."""
    return 1 - (1 - final) * min(max((u - 0.5) / 0.4, 0), 1)


class TrajectoryMethod(Method[E]):
    tasks = ALL_TASKS

    def backbone(self, given: Backbone) -> Backbone:
        if given.for_member(0) != given:
            raise UserError(
                f"method={self.name} trains one network, so it cannot mix architectures as {given.name} does."
            )
        return given

    def recipe(self, given: Recipe) -> Recipe:
        """The recipe without its schedule or early stopping: the method's own runs from `train.lr` to its end."""
        unused = ("schedule", "milestones", "decay", "warmup", "patience", "min_epochs")
        return given.replace(select="last", **{name: Recipe.model_fields[name].default for name in unused})
