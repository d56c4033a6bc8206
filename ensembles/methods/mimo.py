"""MIMO: one network with K inputs and K outputs, each pair trained on examples of its own (Havasi et al. 2021)."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from ensembles.backbones.mlp import Mlp
from ensembles.core.examples import Batch, Inputs
from ensembles.methods.base import Setup
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.layered import LayeredMethod
from ensembles.methods.shared.one_network import OneNetwork
from ensembles.training.stage import Objective


def slots(examples: int, count: int, repeats: int, shared: float, device: torch.device) -> Tensor:
    """[R * B, K]: which example each row holds in each slot. In the first rows, all slots hold the same one."""
    order = torch.randperm(repeats * examples, device=device) % examples
    shared_rows = round(shared * len(order))
    same = order[:shared_rows]
    rest = order[shared_rows:]
    columns = []
    for _ in range(count):
        shuffled = rest[torch.randperm(len(rest), device=device)]
        columns.append(torch.cat((same, shuffled)))
    return torch.stack(columns, dim=1)


class Subnetworks(OneNetwork):
    def from_slots(self, slots: list[Tensor]) -> Tensor:
        """Logits [B, K, C] for K batches, which are joined along their channels or features."""
        logits = self.member({"x": torch.cat(slots, dim=1)})
        return logits.unflatten(1, (self.count, -1))

    def logits(self, inputs: Inputs) -> Tensor:
        return self.from_slots([inputs["x"]] * self.count)


class MimoLoss(Objective):
    def __init__(self, ensemble: Subnetworks, repeats: int, shared: float) -> None:
        super().__init__()
        self.ensemble = ensemble
        self.repeats = repeats
        self.shared = shared

    def loss(self, batch: Batch, step: int) -> Tensor:
        """The sum of the K slots' mean losses."""
        x = batch.inputs["x"]
        chosen = slots(len(x), self.ensemble.count, self.repeats, self.shared, x.device)
        logits = self.ensemble.from_slots([x[rows] for rows in chosen.unbind(1)])
        losses = self.ensemble.losses(logits, batch.labels[chosen])  # [R * B, K]
        return losses.sum(1).mean()


class Mimo(LayeredMethod):
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.shared": (0.0, 0.2, 0.4, 0.6, 0.8)}

    repeats: PositiveInt
    """R: how often a step shows each example to each slot."""
    shared: float = Field(ge=0, le=1)
    """ρ: the share of rows that hold the same example in all slots."""

    def build(self, setup: Setup) -> OneNetwork:
        backbone = setup.backbone
        shape = setup.shape
        channels, *rest = shape.size
        bins = shape.bins
        if bins:
            # Each slot embeds its own numbers. The other columns get empty bins, so that K copies match the inputs.
            other_columns = channels - len(bins)
            bins += tuple(() for _ in range(other_columns))
        if isinstance(backbone, Mlp) and backbone.most_embedded:
            backbone = backbone.replace(most_embedded=self.K * backbone.most_embedded)
        shape = shape.replace(size=(self.K * channels, *rest), bins=self.K * bins)
        wide = replace(setup, backbone=backbone, shape=shape)
        member = wide.member(0, outputs=self.K * setup.outputs)
        return Subnetworks(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        assert isinstance(ensemble, Subnetworks)
        return MimoLoss(ensemble, self.repeats, self.shared)

    def networks(self) -> int:
        return self.repeats
