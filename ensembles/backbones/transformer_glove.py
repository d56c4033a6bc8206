"""SingleEns's TFM:GloVe: the Transformer over frozen GloVe vectors."""

from typing import Literal

import torch
from torch import nn

from ensembles.backbones.base import Network
from ensembles.backbones.transformer import Transformer, TransformerNetwork, Words
from ensembles.core.examples import Shape
from ensembles.frozen import Pretrained
from ensembles.frozen.glove import load_glove
from ensembles.store.resources import Resources

Dimension = Literal[50, 100, 200, 300]
GLOVE_STD = 0.5
"""Roughly the spread of an entry of the 6B vectors."""


class TransformerGlove(Transformer):
    glove: Dimension
    """The vectors' dimension. Where it differs from `width`, a trainable linear layer joins the two."""

    def build(self, shape: Shape, outputs: int) -> Network:
        zeros = torch.zeros(len(shape.vocabulary), self.glove)  # `load_pretrained` or stored weights fill them in.
        table = nn.Embedding.from_pretrained(zeros, freeze=True)
        projection = None if self.glove == self.width else nn.Linear(self.glove, self.width)
        return TransformerNetwork(self, shape, Words(table, projection), outputs, std=GLOVE_STD)

    def load_pretrained(self, network: Network, shape: Shape, resources: Resources) -> None:
        copy_glove(network, shape, resources)

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        return [load_glove(self.glove, resources).reference]


@torch.no_grad()
def copy_glove(network: Network, shape: Shape, resources: Resources) -> None:
    table = network.get_parameter("embedder.table.weight")
    glove = load_glove(table.shape[1], resources)
    vectors = glove.table(shape.vocabulary)
    table.copy_(torch.from_numpy(vectors))
