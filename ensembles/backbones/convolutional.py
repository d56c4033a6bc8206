"""The outline that convolutional networks share."""

from torch import Tensor, nn

from ensembles.backbones.base import Network, Stream
from ensembles.core.examples import Inputs


class ConvNetwork(Network):
    """A stem, a body, the average over positions, and a classifier."""

    def __init__(self, stem: nn.Module, body: nn.Module, output: nn.Module, stem_width: int, body_width: int) -> None:
        super().__init__()
        self.stem = stem
        self.body = body
        self.output = output
        self.embedding_width = stem_width
        self.hidden_width = body_width

    def embed(self, inputs: Inputs) -> Stream:
        return Stream(self.stem(inputs["x"]))

    def encode(self, stream: Stream) -> Stream:
        feature_maps = self.body(stream.values)  # [B, D, H, W]
        return Stream(feature_maps.mean(dim=(2, 3)))

    def head(self, stream: Stream) -> Tensor:
        return self.output(stream.values)


def init_he(network: nn.Module) -> None:
    """He et al. 2015: normal weights in every convolution, scaled by the fan-out within a group."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            for group in module.weight.detach().chunk(module.groups):
                nn.init.kaiming_normal_(group, mode="fan_out", nonlinearity="relu")
