"""SANE's Figure 1(c): members that are rewarded for disagreeing. The measure of diversity is from Li et al. 2012."""

from typing import ClassVar

from pydantic import Field, NonNegativeFloat
from torch import Tensor

from ensembles.core.examples import Batch
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.methods.shared.joint import JointLoss, agreement


def diversity(probs: Tensor) -> Tensor:
    """0 for members that are certain and alike, and 2 for two that are certain and opposed."""
    signed_agreement = 2 * agreement(probs) - 1  # From -1 to 1, as the product of two answers of ±1 is.
    return 1 - signed_agreement


class DiverseMembers(JointLoss):
    def __init__(self, ensemble: Average, weight: float) -> None:
        super().__init__(ensemble)
        self.weight = weight

    def loss(self, batch: Batch, step: int) -> Tensor:
        logits = self.ensemble.logits(batch.inputs).float()
        own_losses = self.ensemble.losses(logits, batch).sum(1).mean()
        return own_losses - self.weight * diversity(logits.softmax(2))


class DiversityLoss(Method[Average]):
    kinds = frozenset({"table", "image"})
    marks = ("reconstruction",)
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.weight": LogUniform(0.01, 2)}

    K: int = Field(ge=2)
    weight: NonNegativeFloat

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(k) for k in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        training.fit_jointly(DiverseMembers(ensemble, self.weight), ensemble)

    def networks(self) -> int:
        return self.K
