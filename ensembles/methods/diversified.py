"""A reconstruction of the diversified ensemble network (Zhang, Liu and Yan 2020) from its description."""

from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from ensembles.core.examples import Batch, Inputs
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.joint import JointLoss, agreement
from ensembles.tasks.base import Votes
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group


class Modules(Average):
    """K modules, as K networks or as one network with K heads, and one learned weight for each."""

    def __init__(self, networks: list[Member], count: int) -> None:
        super().__init__(networks)
        self.mixing = nn.Parameter(torch.zeros(count))

    def logits(self, inputs: Inputs) -> Tensor:
        """[B, K, C]. One network with K heads gives [B, 1, K * C]."""
        side_by_side = super().logits(inputs).flatten(1)
        count = len(self.mixing)
        return side_by_side.unflatten(1, (count, -1)).float()

    def forward(self, inputs: Inputs) -> Votes:
        probs = self.logits(inputs).softmax(2)
        weights = self.mixing.softmax(0).expand(probs.shape[0], -1)
        return Votes(probs, weights)


class DiversifiedLoss(JointLoss):
    ensemble: Modules

    def __init__(self, ensemble: Modules, alpha: float) -> None:
        super().__init__(ensemble)
        self.alpha = alpha

    def loss(self, batch: Batch, step: int) -> Tensor:
        logits = self.ensemble.logits(batch.inputs)
        likelihood = self.ensemble.likelihood
        module_losses = []
        for module_logits in logits.unbind(1):
            module_losses.append(likelihood.loss(module_logits, batch.labels, batch.inputs).mean())
        own_losses = sum(module_losses)
        # The mixture's loss trains the mixing weights alone.
        log_probs = logits.detach().log_softmax(2)
        labels = batch.labels[:, None, None]
        true_log_probs = log_probs.take_along_dim(labels, dim=2).squeeze(2)  # [B, K]
        log_weights = self.ensemble.mixing.log_softmax(0)
        mixture_loss = -(log_weights + true_log_probs).logsumexp(1).mean()
        return own_losses + self.alpha * agreement(logits.softmax(2)) + mixture_loss

    def groups(self, recipe: Recipe) -> list[Group]:
        return [*super().groups(recipe), Group([self.ensemble.mixing], recipe)]


class Diversified(Method[Modules]):
    kinds = frozenset({"table", "image"})
    marks = ("reconstruction",)
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.alpha": (0.01, 0.1, 0.5)}

    K: int = Field(ge=2)
    alpha: NonNegativeFloat
    """The weight of the penalty on agreement."""
    shared_trunk: bool

    def build(self, setup: Setup) -> Modules:
        if self.shared_trunk:
            with_all_heads = setup.member(0, outputs=self.K * setup.outputs)
            return Modules([with_all_heads], self.K)
        return Modules([setup.member(k) for k in range(self.K)], self.K)

    def fit(self, ensemble: Modules, training: Training) -> None:
        training.fit("joint", DiversifiedLoss(ensemble, self.alpha), ensemble)

    def networks(self) -> int:
        return 1 if self.shared_trunk else self.K
