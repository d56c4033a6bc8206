"""SingleEns: K virtual models in one network (Kuwabara, Suzuki and Nakayama 2020)."""

from dataclasses import replace

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Stream
from ensembles.errors import UserError
from ensembles.examples import Batch, Inputs
from ensembles.methods.base import Method, Sampling, Setup, Training
from ensembles.methods.ensemble import Ensemble, Member
from ensembles.seeding import seeded
from ensembles.tasks.base import Votes
from ensembles.training.stage import Objective


def tagged(stream: Stream, tag: Tensor, vector: Tensor) -> Stream:
    """Eq. 2: (l_k, e_1 + o_k, ..., e_T + o_k), with one tag and one vector [B, D] per sentence."""
    assert stream.mask is not None
    values = torch.cat((tag[:, None], stream.values + vector[:, None]), dim=1)
    return replace(stream, values=values, mask=F.pad(stream.mask, (1, 0), value=True))


def untagged(stream: Stream) -> Stream:
    assert stream.mask is not None
    return replace(stream, values=stream.values[:, 1:], mask=stream.mask[:, 1:])


class VirtualMembers(Ensemble):
    vectors: Tensor

    def __init__(self, member: Member, count: int, scale: float) -> None:
        super().__init__()
        width = member.network.embedding_width
        if count > width:
            raise UserError(f"K={count} orthogonal vectors do not fit in a width of {width}. Choose K up to {width}.")
        self.member = member
        self.tags = nn.Embedding(count, width)
        nn.init.normal_(self.tags.weight, std=member.network.embedding_std)
        self.register_buffer("vectors", nn.init.orthogonal_(torch.empty(count, width), gain=scale))

    def scores(self, embedded: Stream, k: Tensor) -> Tensor:
        """The scores that each sentence gets from its virtual member k [B]."""
        network = self.member.network
        return network.head(untagged(network.encode(tagged(embedded, self.tags(k), self.vectors[k]))))

    def forward(self, inputs: Inputs) -> Votes:
        embedded = self.member.network.embed(inputs)
        ids = torch.arange(len(self.vectors), device=self.vectors.device)[:, None].expand(-1, len(embedded.values))
        return Votes.stack([self.member.likelihood.vote(self.scores(embedded, k), inputs) for k in ids])


class InflatedLoss(Objective):
    """The single model's loss, where each example is seen by the virtual member of its subset."""

    def __init__(self, ensemble: VirtualMembers) -> None:
        super().__init__()
        self.ensemble = ensemble

    def loss(self, batch: Batch, step: int) -> Tensor:
        assert batch.subset is not None
        member = self.ensemble.member
        scores = self.ensemble.scores(member.network.embed(batch.inputs), batch.subset)
        return member.likelihood.loss(scores, batch.labels, batch.inputs).mean()


class SingleEns(Method[VirtualMembers]):
    kinds = frozenset({"text", "tags"})

    K: PositiveInt
    scale: PositiveFloat
    """The length of each orthogonal vector."""
    sampling: Sampling
    """How each of the K subsets of the inflated training set is drawn."""

    def build(self, setup: Setup) -> VirtualMembers:
        with seeded(setup.seed, "tags"):
            return VirtualMembers(setup.member(0), self.K, self.scale)

    def fit(self, ensemble: VirtualMembers, training: Training) -> None:
        inflated = training.batches([training.sample(self.sampling, k) for k in range(self.K)])
        training.fit("virtual", InflatedLoss(ensemble), ensemble, batches=inflated)
