"""VGG (Simonyan and Zisserman 2015) in its usual form for CIFAR: BatchNorm, and one linear layer as the classifier."""

from pydantic import Field, PositiveInt
from torch import nn

from ensembles.backbones.base import Backbone, Network, times
from ensembles.backbones.convolutional import ConvNetwork
from ensembles.core.examples import Shape


class Vgg(Backbone):
    kinds = frozenset({"image"})

    stages: tuple[tuple[PositiveInt, PositiveInt], ...] = Field(min_length=1)
    """Each stage's number of convolutions and their width. A max-pool ends it."""

    def build(self, shape: Shape, outputs: int) -> Network:
        width = shape.size[0]
        layers: list[nn.Module] = []
        for count, stage_width in self.stages:
            for _ in range(count):
                convolution = nn.Conv2d(width, stage_width, 3, padding=1)
                layers.append(nn.Sequential(convolution, nn.BatchNorm2d(stage_width), nn.ReLU(inplace=True)))
                width = stage_width
            layers.append(nn.MaxPool2d(2, ceil_mode=True))  # Rounding up lets images under 32 pixels through.
        stem = layers[0]
        body = nn.Sequential(*layers[1:])
        _, stem_width = self.stages[0]
        return ConvNetwork(stem, body, nn.Linear(width, outputs), stem_width, width)

    def scaled(self, factor: float) -> Backbone:
        stages = [(count, times(width, factor)) for count, width in self.stages]
        return self.replace(stages=tuple(stages))
