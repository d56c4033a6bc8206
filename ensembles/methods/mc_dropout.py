"""MC dropout: a network trained with dropout keeps it on to predict, and averages K masks (Gal and Ghahramani 2016)."""

from dataclasses import dataclass, field
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from ensembles.backbones.base import Layers
from ensembles.core.seeding import seeded
from ensembles.methods.base import Setup
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.layered import LayeredMethod, RepeatedBatch, member_from
from ensembles.methods.shared.one_network import OneNetwork
from ensembles.methods.single import MemberLoss
from ensembles.training.stage import Objective


class MemberDropout(nn.Module):
    """Training draws a new mask for each example. Member k predicts with a fixed one, on the k-th copy of a batch.

    So a prediction depends neither on the other examples nor on when it is made.
    """

    masks: Tensor | None
    """[K, ...], drawn in the first pass that does not train. That pass must hold one row for each member."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("masks", None)

    def _draw(self, x: Tensor) -> Tensor:
        return torch.rand_like(x, dtype=torch.float32) >= self.rate

    def forward(self, x: Tensor) -> Tensor:
        x = x / (1 - self.rate)
        if self.training:
            return x * self._draw(x)
        if self.masks is None:
            self.masks = self._draw(x)
        return (x.unflatten(0, (len(self.masks), -1)) * self.masks[:, None]).flatten(0, 1)


@dataclass(frozen=True)
class DropoutLayers(Layers):
    """Dropout comes before every linear layer but the first, and before every 3x3 convolution but the first.

    In the MLP that is after each hidden layer, and in a ResNet it is in the residual branches.
    """

    rate: float
    made: set[str] = field(default_factory=set)

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return self._after_dropout("linear", super().linear(inputs, outputs, bias))

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        layer = super().conv(inputs, outputs, kernel, stride)
        return layer if kernel == 1 else self._after_dropout("conv", layer)

    def _after_dropout(self, kind: str, layer: nn.Module) -> nn.Module:
        if kind in self.made:
            return nn.Sequential(MemberDropout(self.rate), layer)
        self.made.add(kind)
        return layer


class McDropout(LayeredMethod):
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.rate": (0.05, 0.1, 0.2, 0.3, 0.5)}

    rate: float = Field(ge=0, lt=1)

    def build(self, setup: Setup) -> OneNetwork:
        ensemble = RepeatedBatch(member_from(DropoutLayers(self.rate), setup), self.K)
        with seeded(setup.seed, "masks"), torch.no_grad():
            ensemble.eval().logits({"x": torch.zeros(1, *setup.shape.size)})
        return ensemble.train()

    def objective(self, ensemble: OneNetwork) -> Objective:
        return MemberLoss(ensemble.member)
