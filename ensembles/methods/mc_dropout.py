"""MC dropout: a network trained with dropout keeps it on to predict, and averages K masks (Gal and Ghahramani 2016)."""

from dataclasses import dataclass, field
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Layers
from ensembles.backbones.hugging_face import HuggingFace
from ensembles.backbones.mlp import Mlp
from ensembles.backbones.resnet import ResNet
from ensembles.core.examples import Inputs
from ensembles.core.seeding import seeded
from ensembles.methods.base import Setup
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.layered import LayeredMethod, RepeatedBatch, member_from
from ensembles.methods.shared.one_network import OneNetwork, by_member, copies
from ensembles.methods.single import MemberLoss
from ensembles.training.stage import Objective

MASK_PERIOD = 4093
"""A mask over a sequence repeats after this many entries. It is prime, so that no two pieces get the same mask."""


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
        members_first = x.unflatten(0, (len(self.masks), -1))  # [K, B, ...]
        return (members_first * self.masks[:, None]).flatten(0, 1)


@dataclass(frozen=True)
class DropoutLayers(Layers):
    """Dropout comes before every linear layer but the first, and before every 3x3 convolution but the first.

    In the MLP that is after each hidden layer, and in a ResNet it is in the residual branches.
    """

    rate: float
    made: set[str] = field(default_factory=set)
    """The kinds of layer whose first one has been made."""

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return self._after_dropout("linear", super().linear(inputs, outputs, bias))

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        layer = super().conv(inputs, outputs, kernel, stride)
        if kernel == 1:
            return layer
        return self._after_dropout("conv", layer)

    def _after_dropout(self, kind: str, layer: nn.Module) -> nn.Module:
        if kind in self.made:
            return nn.Sequential(MemberDropout(self.rate), layer)
        self.made.add(kind)
        return layer


class SequenceDropout(nn.Dropout):
    """Takes the place of an encoder's own dropout. As in `MemberDropout`, each member predicts with a fixed mask.

    Dropout of attention's weights stays as the encoder has it: at the rate `p`, and in training alone.
    """

    masks: Tensor

    def __init__(self, own: nn.Dropout, rate: float, members: int) -> None:
        super().__init__(own.p)
        self.rate = rate
        self.register_buffer("masks", torch.rand(members, MASK_PERIOD) >= rate)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim > 3:  # Attention's weights, [B, heads, T, T].
            return super().forward(x)
        if self.training:
            return F.dropout(x, self.rate)
        # Number the entries of one example, and repeat each member's mask over them.
        example = x[0]
        entries = torch.arange(example.numel(), device=x.device).view(example.shape)
        masks = self.masks[:, entries % MASK_PERIOD]  # [K, ...]
        members_first = x.unflatten(0, (len(masks), -1))  # [K, B, ...]
        masked = members_first * masks[:, None]
        return masked.flatten(0, 1) / (1 - self.rate)


class RepeatedSequences(OneNetwork):
    def logits(self, inputs: Inputs) -> Tensor:
        repeated = {name: copies(value, self.count) for name, value in inputs.items()}
        return by_member(self.member(repeated), self.count)


class McDropout(LayeredMethod):
    kinds = frozenset({"table", "image", "text", "tags"})
    backbones: ClassVar[tuple[type[Backbone], ...]] = (Mlp, ResNet, HuggingFace)
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.rate": (0.05, 0.1, 0.2, 0.3, 0.5)}

    rate: float = Field(ge=0, lt=1)

    def build(self, setup: Setup) -> OneNetwork:
        if isinstance(setup.backbone, HuggingFace):
            return self._on_encoder(setup)
        member = member_from(DropoutLayers(self.rate), setup)
        ensemble = RepeatedBatch(member, self.K)
        ensemble.eval()
        with seeded(setup.seed, "masks"), torch.no_grad():
            ensemble.logits({"x": torch.zeros(1, *setup.shape.size)})  # This pass draws the members' fixed masks.
        return ensemble.train()

    def _on_encoder(self, setup: Setup) -> OneNetwork:
        member = setup.member(0)
        with seeded(setup.seed, "masks"):
            for name, module in list(member.named_modules()):
                if isinstance(module, nn.Dropout):
                    member.set_submodule(name, SequenceDropout(module, self.rate, self.K))
        return RepeatedSequences(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return MemberLoss(ensemble.member)
