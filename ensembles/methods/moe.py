"""A soft mixture of experts (Shazeer et al. 2017), with the stronger gate of SANE's A.1.3."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from ensembles.core.examples import Batch
from ensembles.core.seeding import seeded
from ensembles.methods.base import Setup, Training
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.gating import Gated, GatedMethod, Mixture
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective


class MixtureLoss(Objective):
    def __init__(self, ensemble: Gated, gate_lr: float) -> None:
        super().__init__()
        self.ensemble = ensemble
        self.gate_lr = gate_lr

    def loss(self, batch: Batch, step: int) -> Tensor:
        logits = self.ensemble.logits(batch.inputs).float()
        weights = self.ensemble.weights(batch.inputs)
        return self.ensemble.likelihood.mixed_loss(logits, weights, batch.labels).mean()

    def groups(self, recipe: Recipe) -> list[Group]:
        return self.ensemble.groups(recipe, self.gate_lr)


class Moe(GatedMethod):
    tunes_base_first = True
    search_space: ClassVar[SearchSpace] = {
        "method.gate_lr": LogUniform(1e-5, 0.1),
        "method.gate_width": (25, 50, 75, 100),
    }

    gate_width: PositiveInt
    """Of the gate's two hidden layers."""

    def build(self, setup: Setup) -> Gated:
        width = self.gate_width
        with seeded(setup.seed, "gate"):
            gate = nn.Sequential(
                self.encoder.build(setup, width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, self.K),
            )
        return Mixture([setup.member(k) for k in range(self.K)], gate)

    def fit(self, ensemble: Gated, training: Training) -> None:
        training.fit_jointly(MixtureLoss(ensemble, self.gate_lr), ensemble)
