"""Shared code for methods that train one network under their own schedule and keep checkpoints along the way."""

from collections.abc import Sequence
from dataclasses import replace

from ensembles.backbones.base import Backbone, UnsuitableBackbone
from ensembles.methods.base import ALL_TASKS, E, Method, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.methods.shared.length import with_length
from ensembles.methods.single import MemberLoss
from ensembles.training.recipe import Recipe, Schedule
from ensembles.training.stage import Group

STRETCH = 1.5
"""With `epochs=auto`, a trajectory is this many times as long as the single model needs, as its rate is often lower."""
RAMP_START = 0.5
RAMP_LENGTH = 0.4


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
        self.ensemble = ensemble
        self.slots = {step: k for k, step in enumerate(steps)}

    def after_step(self, steps_done: int) -> None:
        if steps_done in self.slots:
            k = self.slots[steps_done]
            self.ensemble.members[k].load_state_dict(self.member.state_dict())


def collect(ensemble: Average, training: Training, schedule: Schedule, steps: Sequence[int]) -> None:
    """Train one network under the schedule, and make it the ensemble's member k after `steps[k]` steps."""
    member = training.setup.member(0)
    objective = Collecting(member, schedule, ensemble, steps)
    training.fit("trajectory", objective, scored=Average([member]))


def ramp(progress: float, final: float) -> float:
    """The learning rate's factor: 1 up to a progress of 0.5, then a straight line to `final` at 0.9, then flat."""
    along_line = (progress - RAMP_START) / RAMP_LENGTH
    along_line = min(max(along_line, 0), 1)
    return 1 - (1 - final) * along_line


class TrajectoryMethod(Method[E]):
    tasks = ALL_TASKS

    def backbone(self, given: Backbone) -> Backbone:
        mixes_architectures = given.for_member(0) != given
        if mixes_architectures:
            raise UnsuitableBackbone(
                f"method={self.name} trains one network, so it cannot mix architectures as {given.name} does.",
                f"not for backbone={given.name}",
            )
        return given

    def recipe(self, given: Recipe) -> Recipe:
        """With `epochs=auto` every setting counts, since the single model is trained first."""
        if "epochs" in given.auto:
            return given
        return unscheduled(given)

    def timed(self, training: Training, fewest_steps: int = 1) -> Training:
        """The training for the trajectory itself, whose length is known."""
        training = with_length(training, STRETCH, fewest_steps)
        return replace(training, recipe=unscheduled(training.recipe))


def unscheduled(recipe: Recipe) -> Recipe:
    """The recipe without its schedule, averaging or early stopping: the method's own schedule runs to its end."""
    unused = ("schedule", "milestones", "decay", "warmup", "patience", "min_epochs", "most_epochs", "averaging")
    defaults = {name: Recipe.model_fields[name].default for name in unused}
    return recipe.replace(select="last", **defaults)
