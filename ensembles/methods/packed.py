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
"""The fewest input channels in a subgroup. A narrow convolution has fewer than gamma subgroups, to keep to this."""


class PackedLinear(SeparateLinear):
    def forward(self, x: Tensor) -> Tensor:
        count, inputs, _ = self.weight.shape
        members_first = x.reshape(-1, count, inputs).transpose(0, 1)  # [K, B, inputs]
        return super().forward(members_first).transpose(0, 1)


class PackedNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1)).view_as(x)


class PackedPointwise(nn.Conv2d):
    """`StridedPointwise` with groups."""

    def forward(self, x: Tensor) -> Tensor:
        row_stride, column_stride = self.stride
        strided = x[:, :, ::row_stride, ::column_stride]
        return F.conv2d(strided, self.weight, groups=self.groups)


class PackedEmbeddings(nn.ModuleList):
    """Each member's own embeddings, for its own copy of the inputs [B, K * F]."""

    def forward(self, x: Tensor) -> Tensor:
        copies = x.chunk(len(self), dim=1)
        embedded = [numbers(copy) for numbers, copy in zip(self, copies, strict=True)]
        return torch.cat(embedded, dim=1)


@dataclass(frozen=True)
class PackedLayers(Layers):
    """Makes each layer as K independent ones of the size asked for, side by side."""

    count: int
    gamma: int

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return PackedLinear(self.count, inputs, outputs, bias)

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        most = min(self.gamma, inputs // SMALLEST_GROUP)
        common_divisors = [n for n in range(1, most + 1) if inputs % n == 0 and outputs % n == 0]
        subgroups = max(common_divisors, default=1)
        layer_class = PackedPointwise if kernel == 1 else nn.Conv2d
        return layer_class(
            self.count * inputs,
            self.count * outputs,
            kernel,
            stride,
            padding=kernel // 2,
            groups=self.count * subgroups,
            bias=False,
        )

    def norm1d(self, width: int) -> nn.Module:
        return PackedNorm(self.count * width)

    def norm2d(self, width: int) -> nn.Module:
        return nn.BatchNorm2d(self.count * width)

    def embeddings(self, numbers: nn.Module) -> nn.Module:
        assert isinstance(numbers, NumberEmbeddings)
        others = [numbers.redrawn() for _ in range(self.count - 1)]
        return PackedEmbeddings([numbers, *others])


class SideBySide(OneNetwork):
    def logits(self, inputs: Inputs) -> Tensor:
        copies = [inputs["x"]] * self.count
        return self.member({"x": torch.cat(copies, dim=1)})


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
        widths = tuple(share(width) for width in backbone.widths)
        stem_width = share(backbone.stem_width) if backbone.stem_width else None
        return backbone.replace(widths=widths, stem_width=stem_width)

    def build(self, setup: Setup) -> OneNetwork:
        narrow = replace(setup, backbone=self.narrowed(setup.backbone))
        member = member_from(PackedLayers(self.K, self.gamma), narrow)
        for module in member.modules():
            if isinstance(module, ZeroChannels):
                module.groups = self.K  # Each member's channels are padded on their own.
        return SideBySide(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return PackedLoss(ensemble)

    def networks(self) -> int:
        return math.ceil(self.alpha**2 / self.K)
