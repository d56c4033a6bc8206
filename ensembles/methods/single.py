"""One network: the baseline that every ensemble has to beat."""

from torch import Tensor

from ensembles.core.examples import Batch
from ensembles.methods.base import ALL_TASKS, Method, Sampling, Setup, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.training.stage import Objective


class MemberLoss(Objective):
    traceable = True

    def __init__(self, member: Member) -> None:
        super().__init__()
        self.member = member

    def loss(self, batch: Batch, step: int) -> Tensor:
        return self.member.loss(batch).mean()


def train_alone(member: Member, k: int, training: Training, sampling: Sampling = "normal") -> None:
    """Train member k as a stage of its own, with its own data order, clipping and choice of checkpoint."""
    shared = training.shared
    tally = None
    if shared:
        tally = shared.load(member, k, sampling)
    if tally:  # Another run has trained this member, which now has those weights.
        training.trainer.adopt(tally, member)
    else:
        rows = training.sample(sampling, k)
        batches = training.batches([rows], stream=k)
        training.fit(f"member{k}", MemberLoss(member), Average([member]), stream=k, batches=batches)
    if shared:
        shared.offer(member, k, sampling, training.trainer.tallies[-1])


class Single(Method[Average]):
    tasks = ALL_TASKS
    shares_members = True

    def build(self, setup: Setup) -> Average:
        return Average([setup.member(0)])

    def fit(self, ensemble: Average, training: Training) -> None:
        train_alone(ensemble.members[0], 0, training)
