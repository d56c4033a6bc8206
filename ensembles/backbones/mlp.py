"""Multi-layer perceptrons: SANE's base model for tables (A.1.1), and its plain one for the checkerboard (2.2)."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from ensembles.backbones.base import PLAIN, Backbone, Layers, Network, Stream, times
from ensembles.backbones.numbers import EmbeddedNetwork, NumberEmbeddings, embeddable
from ensembles.backbones.stacked_mlp import StackedMlp
from ensembles.core.examples import Inputs, Shape

NARROWEST_EMBEDDING = 2


class Mlp(Backbone):
    kinds = frozenset({"table", "image"})
    suits_bfloat16 = False

    depth: PositiveInt
    """Hidden layers."""
    width: PositiveInt
    block: Literal["glu", "relu"]
    """glu: linear, BatchNorm, GLU and, from the second layer on, a residual connection. relu: linear and ReLU."""
    embedding: NonNegativeInt = 0
    """The width of the piecewise-linear embedding that each of a table's numbers gets. With 0, they have none."""
    most_embedded: PositiveInt | None = None
    """A limit on the embeddings' total width. They narrow to keep to it, and are left out if they would be under 2."""
    bounded: bool = False
    """Whether the embeddings have `Bounds` beyond the training range."""

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if not self.embedding:
            identity.pop("bounded", None)
        return identity

    def build(self, shape: Shape, outputs: int, layers: Layers = PLAIN) -> Network:
        numbers = self.numbers(shape)
        if numbers is None:
            return MlpNetwork(self, math.prod(shape.size), outputs, layers)
        inner = MlpNetwork(self, numbers.outputs, outputs, layers)
        return EmbeddedNetwork(layers.embeddings(numbers), inner)

    def numbers(self, shape: Shape) -> NumberEmbeddings | None:
        """New embeddings for this table's numbers, or None if they get none."""
        if not self.embedding:
            return None
        bins = embeddable(shape)
        if not bins:
            return None
        width = self.embedding
        if self.most_embedded:
            width = min(width, self.most_embedded // len(bins))
        is_narrowed = width < self.embedding
        if is_narrowed and width < NARROWEST_EMBEDDING:
            return None
        return NumberEmbeddings(bins, shape.size[0], width, self.bounded)

    def scaled(self, factor: float) -> Backbone:
        return self.replace(width=times(self.width, factor))


class MlpNetwork(Network):
    def __init__(self, settings: Mlp, inputs: int, outputs: int, layers: Layers) -> None:
        super().__init__()
        width = settings.width
        self.embedding_width = width
        self.hidden_width = width
        self.residual = settings.block == "glu"
        self.plain = layers is PLAIN

        def block(inputs: int) -> nn.Module:
            if settings.block == "relu":
                return nn.Sequential(layers.linear(inputs, width), nn.ReLU())
            doubled = 2 * width  # GLU halves it again.
            return nn.Sequential(layers.linear(inputs, doubled, bias=False), layers.norm1d(doubled), nn.GLU())

        self.first = block(inputs)
        self.blocks = nn.ModuleList(block(width) for _ in range(settings.depth - 1))
        self.output = layers.linear(width, outputs)

    def embed(self, inputs: Inputs) -> Stream:
        return Stream(self.first(inputs["x"].flatten(1)))

    def encode(self, stream: Stream) -> Stream:
        x = stream.values
        for block in self.blocks:
            if self.residual:
                x = x + block(x)
            else:
                x = block(x)
        return Stream(x)

    def head(self, stream: Stream) -> Tensor:
        return self.output(stream.values)

    def stack(self, networks: Sequence[Any]) -> nn.Module | None:
        if not all(type(network) is MlpNetwork and network.plain for network in networks):
            return None
        blocks_by_network = [(network.first, *network.blocks) for network in networks]
        blocks_by_layer = list(zip(*blocks_by_network, strict=True))
        return StackedMlp(blocks_by_layer, [network.output for network in networks])
