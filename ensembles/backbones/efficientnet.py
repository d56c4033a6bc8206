"""torchvision's EfficientNet-B0 (Tan and Le 2019), from its ImageNet weights or from scratch."""

from dataclasses import replace
from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Network
from ensembles.backbones.convolutional import ConvNetwork
from ensembles.core.examples import Shape
from ensembles.frozen import Pretrained
from ensembles.frozen.imagenet import load_imagenet
from ensembles.store.resources import Resources

WEIGHTS = "efficientnet_b0"


class EfficientNet(Backbone):
    kinds = frozenset({"image"})

    imagenet_weights: bool
    """Fine-tune all of the pretrained network, under a new classifier."""
    image_size: PositiveInt | None = None
    """Resize the images to this side first."""

    def build(self, shape: Shape, outputs: int) -> Network:
        import torchvision

        model = torchvision.models.efficientnet_b0(num_classes=outputs)
        first = model.features[0]
        last = model.features[-1]
        stem = nn.Sequential(AsRgb(self.image_size), first)
        return ConvNetwork(stem, model.features[1:], model.classifier, first.out_channels, last.out_channels)

    def load_pretrained(self, network: Any, shape: Shape, resources: Resources) -> None:
        if self.pretrained(resources):
            features: Any = load_imagenet(WEIGHTS, resources).module.features
            _, first_block = network.stem  # `AsRgb` comes before it.
            first_block.load_state_dict(features[0].state_dict())
            network.body.load_state_dict(features[1:].state_dict())

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        if not self.imagenet_weights or resources.stand_in:
            return []
        reference = load_imagenet(WEIGHTS, resources).reference
        return [replace(reference, parameters=0)]  # `parameters` counts frozen weights, and all of these are trained.


class AsRgb(nn.Module):
    """Resizes images if asked to, and repeats a grey channel three times."""

    def __init__(self, side: int | None) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        if self.side is not None:
            x = F.interpolate(x, (self.side, self.side), mode="bilinear")
        return x.expand(-1, 3, -1, -1)
