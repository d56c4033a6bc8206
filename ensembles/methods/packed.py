"""Packed-Ensembles: K narrow, independent networks side by side in one, as grouped layers (Laurent et al. 2023).

Feature maps are [B, K * D, H, W], member after member. The MLP's activations are [B, K, D].
"""

import math
from dataclasses import dataclass, replace

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Layers
from ensembles.backbones.mlp import Mlp
from ensembles.backbones.numbers import NumberEmbeddings
from ensembles.backbones.resnet import ResNet, ZeroChannels
from ensembles.core.examples import Batch, Inputs
from ensembles.methods.base import Setup
from ensembles.methods.shared.layered import LayeredMethod, MeanLoss, member_from
from ensembles.methods.shared.member_layers import SeparateLinear
from ensembles.methods.shared.one_network import OneNetwork
from ensembles.training.stage import Objective

SMALLEST_GROUP = 64
"""Input channels. A convolution has fewer subgroups than gamma where they would get less."""


class PackedLinear(SeparateLinear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.reshape(-1, *self.weight.shape[:2]).transpose(0, 1)).transpose(0, 1)


class PackedNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1)).view_as(x)


class PackedPointwise(nn.Conv2d):
    """`StridedPointwise` with groups."""

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x[:, :, :: self.stride[0], :: self.stride[1]], self.weight, groups=self.groups)


class PackedEmbeddings(nn.ModuleList):
    """Each member's own embeddings, for its own copy of the inputs [B, K * F]."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([numbers(own) for numbers, own in zip(self, x.chunk(len(self), dim=1), strict=True)], dim=1)


@dataclass(frozen=True)
class PackedLayers(Layers):
    """Each layer is K of those that it was asked for."""

    count: int
    gamma: int

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return PackedLinear(self.count, inputs, outputs, bias)

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        most = min(self.gamma, inputs // SMALLEST_GROUP)
        subgroups = max((n for n in range(1, most + 1) if inputs % n == outputs % n == 0), default=1)
        kind, count = PackedPointwise if kernel == 1 else nn.Conv2d, self.count
        return kind(count * inputs, count * outputs, kernel, stride, kernel // 2, groups=count * subgroups, bias=False)

    def norm1d(self, width: int) -> nn.Module:
        return PackedNorm(self.count * width)

    def norm2d(self, width: int) -> nn.Module:
        return nn.BatchNorm2d(self.count * width)

    def embeddings(self, numbers: nn.Module) -> nn.Module:
        assert isinstance(numbers, NumberEmbeddings)
        return PackedEmbeddings([numbers, *(numbers.redrawn() for _ in range(self.count - 1))])


class SideBySide(OneNetwork):
    def logits(self, inputs: Inputs) -> Tensor:
        return self.member({"x": torch.cat([inputs["x"]] * self.count, dim=1)})


class PackedLoss(MeanLoss):
    def loss(self, batch: Batch, step: int) -> Tensor:
        """The sum over members, so that each gets the gradient that it would get alone."""
        return self.ensemble.count * super().loss(batch, step)


class Packed(LayeredMethod):
    alpha: PositiveFloat
    """All members together are this many times as wide as the backbone."""
    gamma: PositiveInt
    """The subgroups of each member's convolutions."""

    def narrowed(self, backbone: Backbone) -> Backbone:
        """One member's backbone."""

        def share(width: int) -> int:
            return math.ceil(width * self.alpha / self.K)

        if isinstance(backbone, Mlp):
            return backbone.replace(width=share(backbone.width))
        assert isinstance(backbone, ResNet)
        stem_width = backbone.stem_width and share(backbone.stem_width)
        return backbone.replace(widths=tuple(map(share, backbone.widths)), stem_width=stem_width)

    def build(self, setup: Setup) -> OneNetwork:
        member = member_from(PackedLayers(self.K, self.gamma), replace(setup, backbone=self.narrowed(setup.backbone)))
        for module in member.modules():
            if isinstance(module, ZeroChannels):
                module.groups = self.K
        return SideBySide(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return PackedLoss(ensemble)

    def networks(self) -> int:
        return math.ceil(self.alpha**2 / self.K)
