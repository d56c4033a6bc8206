"""Residual networks for small images (He et al. 2016): a 3x3 stem and no pooling before the first stage."""

from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import PLAIN, Backbone, Layers, Network, times
from ensembles.backbones.convolutional import ConvNetwork, init_he
from ensembles.core.examples import Shape

Shortcut = Literal["projection", "zeros"]


class ResNet(Backbone):
    kinds = frozenset({"image"})

    widths: tuple[PositiveInt, ...] = Field(min_length=1)
    """One per stage. Each stage after the first halves the resolution."""
    blocks: PositiveInt
    """Per stage."""
    init: Literal["he", "pytorch"]
    shortcut: Shortcut = "projection"
    """Where a block changes shape: a 1x1 convolution (He's option B), or subsampling and zero channels (option A)."""
    stem_stride: PositiveInt = 1
    stem_width: PositiveInt | None = None
    """With it, the stem has this many channels, and the first stage halves the resolution too."""

    def build(self, shape: Shape, outputs: int, layers: Layers = PLAIN) -> Network:
        stem_width = self.stem_width or self.widths[0]
        width = stem_width
        channels = shape.size[0]
        first = layers.conv(channels, width, 3, self.stem_stride)
        stem = nn.Sequential(first, layers.norm2d(width), nn.ReLU(inplace=True))
        body = nn.Sequential()
        for stage, stage_width in enumerate(self.widths):
            halves = stage > 0 or self.stem_width is not None
            for index in range(self.blocks):
                stride = 2 if halves and index == 0 else 1
                body.append(Block(width, stage_width, stride, self.shortcut, layers))
                width = stage_width
        network = ConvNetwork(stem, body, layers.linear(width, outputs), stem_width, width)
        if self.init == "he":
            init_he(network)
        return network

    def scaled(self, factor: float) -> Backbone:
        widths = tuple(times(width, factor) for width in self.widths)
        stem_width = times(self.stem_width, factor) if self.stem_width else None
        return self.replace(widths=widths, stem_width=stem_width)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, shortcut: Shortcut, layers: Layers) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            layers.conv(inputs, outputs, 3, stride),
            layers.norm2d(outputs),
            nn.ReLU(inplace=True),
            layers.conv(outputs, outputs, 3),
            layers.norm2d(outputs),
        )
        self.shortcut: nn.Module
        if stride == 1 and inputs == outputs:
            self.shortcut = nn.Identity()
        elif shortcut == "projection":
            self.shortcut = nn.Sequential(layers.conv(inputs, outputs, 1, stride), layers.norm2d(outputs))
        else:
            self.shortcut = ZeroChannels(outputs - inputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.shortcut(x), inplace=True)


class ZeroChannels(nn.Module):
    """A shortcut without weights: it subsamples the pixels, and appends `added` channels of zeros."""

    groups = 1
    """Where several networks lie side by side along the channels, each gets its own zeros."""

    def __init__(self, added: int, stride: int) -> None:
        super().__init__()
        self.added = added
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        subsampled = x[:, :, :: self.stride, :: self.stride]
        after_last_channel = (0, 0, 0, 0, 0, self.added)
        padded = [F.pad(part, after_last_channel) for part in subsampled.chunk(self.groups, dim=1)]
        if self.groups == 1:
            return padded[0]  # `cat` would copy it.
        return torch.cat(padded, dim=1)
