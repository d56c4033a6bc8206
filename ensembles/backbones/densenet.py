"""DenseNet for small images (Huang et al. 2017), without bottlenecks or compression."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ensembles.backbones.base import Backbone, Network, times
from ensembles.backbones.convolutional import ConvNetwork, init_he
from ensembles.core.examples import Shape

BLOCKS = 3


class DenseNet(Backbone):
    kinds = frozenset({"image"})

    layers: PositiveInt
    """In each of the three blocks."""
    growth: PositiveInt
    """The channels that a layer adds."""
    stem_width: PositiveInt
    stem_stride: PositiveInt = 1

    def build(self, shape: Shape, outputs: int) -> Network:
        channels = shape.size[0]
        width = self.stem_width
        stem = nn.Conv2d(channels, width, kernel_size=3, stride=self.stem_stride, padding=1, bias=False)
        body = nn.Sequential()
        for block in range(BLOCKS):
            if block > 0:
                body.append(_activated_convolution(width, width, kernel=1))
                body.append(nn.AvgPool2d(2, ceil_mode=True))
            for _ in range(self.layers):
                body.append(DenseLayer(width, self.growth))
                width += self.growth
        body.extend([nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
        network = ConvNetwork(stem, body, nn.Linear(width, outputs), self.stem_width, width)
        init_he(network)
        return network

    def scaled(self, factor: float) -> Backbone:
        return self.replace(growth=times(self.growth, factor), stem_width=times(self.stem_width, factor))


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.branch = _activated_convolution(inputs, growth, kernel=3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.branch(x)], dim=1)


def _activated_convolution(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), convolution)
