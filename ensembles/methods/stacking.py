"""Stacking: a deep ensemble's members, and then SANE's gate fitted to them.

It has SANE's weights and gate without its specialisation, and so tells which of the two a gain comes from.
"""

from typing import Self

import torch
from pydantic import model_validator
from torch import Tensor

from ensembles.core.examples import Batch
from ensembles.methods.base import Training
from ensembles.methods.deep_ensemble import train_independently
from ensembles.methods.ensemble import Average
from ensembles.methods.sane import Sane, SaneObjective
from ensembles.methods.shared.gating import Gated, gate_group
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group


class GateLoss(SaneObjective):
    """SANE's confidence loss and ensemble loss, over members that no longer change."""

    ensemble: Gated

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        if self.ensemble.training:  # The members' BatchNorm and dropout stay as they are when predicting.
            self.ensemble.eval()
            self.ensemble.gate.train()
        with torch.no_grad():
            logits = self.ensemble.logits(batch.inputs).float()
        scores = self.ensemble.gate(batch.inputs).float()
        losses = torch.zeros_like(scores)  # This makes the base loss zero, since the members are not trained here.
        return logits, losses, scores

    def groups(self, recipe: Recipe) -> list[Group]:
        return [gate_group(self.ensemble.gate, recipe, self.gate_lr)]


class Stacking(Sane):
    shares_members = True

    @model_validator(mode="after")
    def _gate_is_trained(self) -> Self:
        if self.loss.s_c == 0 and self.loss.s_e == 0:
            raise ValueError("no loss reaches the gate: make loss.s_c or loss.s_e positive")
        return self

    def fit(self, ensemble: Gated, training: Training) -> None:
        """The gate learns from the training rows, as SANE's does, and keeps its best epoch on the validation rows."""
        train_independently(Average(ensemble.members), training)
        recipe = training.recipe
        if recipe.select == "last" and len(training.valid) > 0:
            recipe = recipe.replace(select="nll")
        with training.stacked(ensemble):
            training.fit("gate", GateLoss(ensemble, self.loss, self.gate_lr), ensemble, stream=self.K, recipe=recipe)

    def stages(self) -> int:
        return self.K + 1
