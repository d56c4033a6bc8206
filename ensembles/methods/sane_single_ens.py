"""SANE's gate and losses over SingleEns's virtual members: specialists at about the size of one model."""

from pydantic import PositiveFloat
from torch import Tensor, nn

from ensembles.backbones.base import Backbone, Stream
from ensembles.core.examples import Batch, Inputs
from ensembles.core.seeding import seeded
from ensembles.methods.base import Setup, Training
from ensembles.methods.sane import AttentionGate, SaneMethod, SaneObjective
from ensembles.methods.shared.gating import gate_group
from ensembles.methods.shared.one_network import by_member
from ensembles.methods.single_ens import VirtualMembers
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group


def pooled(stream: Stream) -> Tensor:
    """[B, D]: for sequences, the mean over words."""
    if stream.mask is None:
        return stream.values
    words = stream.values * stream.mask[..., None]  # [B, T, D], with zeros at the padding.
    word_counts = stream.mask.sum(1, keepdim=True)
    return words.sum(1) / word_counts


class VirtualSpecialists(VirtualMembers):
    """The gate has no network of its own: it reads the mean of the members' last features, and does not train them."""

    def __init__(self, setup: Setup, count: int, scale: float, anchor_width: int, heads: int) -> None:
        super().__init__(setup, count, scale)
        projection = nn.Linear(self.member.network.hidden_width, anchor_width)
        self.gate = AttentionGate(projection, count, anchor_width, heads)

    def logits_and_scores(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The members' logits [B, K, C] and the gate's scores [B, K]."""
        hidden = self.all_hidden(inputs)
        features = pooled(hidden).detach()  # [K * B, D]
        mean_features = by_member(features, self.count).mean(1)  # [B, D]
        flat_logits = self.member.network.head(hidden)  # [K * B, C]
        logits = by_member(flat_logits, self.count).float()
        scores = self.gate(mean_features).float()
        return logits, scores

    def parameter_counts(self) -> dict[str, int]:
        counts = super().parameter_counts()
        counts["gate"] = sum(parameter.numel() for parameter in self.gate.parameters())
        return counts


class VirtualSaneLoss(SaneObjective):
    ensemble: VirtualSpecialists

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        logits, scores = self.ensemble.logits_and_scores(batch.inputs)
        losses = self.ensemble.losses(logits, batch.labels)
        return logits, losses, scores

    def groups(self, recipe: Recipe) -> list[Group]:
        shared = [*self.ensemble.member.parameters(), *self.ensemble.tags.parameters()]
        return [Group(shared, recipe), gate_group(self.ensemble.gate, recipe, self.gate_lr)]


class SaneSingleEns(SaneMethod[VirtualSpecialists]):
    scale: PositiveFloat
    """The length of each orthogonal vector."""

    def backbone(self, given: Backbone) -> Backbone:
        given.require_features(self.name, "adds vectors to a network's first features")
        return given

    def build(self, setup: Setup) -> VirtualSpecialists:
        with seeded(setup.seed, "tags"):
            return VirtualSpecialists(setup, self.K, self.scale, self.anchor_width, self.heads)

    def fit(self, ensemble: VirtualSpecialists, training: Training) -> None:
        training.fit("joint", VirtualSaneLoss(ensemble, self.loss, self.gate_lr), ensemble)
