"""Piecewise-linear embeddings of a table's numbers (Gorishniy et al. 2022), in front of any network for tables."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from ensembles.backbones.base import Network, Stream
from ensembles.backbones.stacked_mlp import share
from ensembles.core.examples import Inputs, Shape

NARROWEST_BIN = 1e-4
"""The least width of a bin, as a share of its distance from zero. A narrower one would amplify float32's rounding."""
ENCODED_VALUES = 2**21
"""A large batch is encoded in pieces of this many values, since each number becomes one value for each of its bins."""


def embeddable(shape: Shape) -> dict[int, list[float]]:
    """The bin edges of each input that has at least two bins. With fewer, an embedding would be a linear layer."""
    found = {}
    for position, edges in enumerate(shape.bins):
        kept = list(edges[:1])
        for edge in edges[1:]:
            if edge - kept[-1] > NARROWEST_BIN * max(abs(edge), NARROWEST_BIN):
                kept.append(edge)
        if len(kept) > 2:
            found[position] = kept
    return found


def in_pieces(embed: Callable[[Tensor], Tensor], x: Tensor, values_per_row: int) -> Tensor:
    """Apply `embed` to rows [..., B, F], a few at a time if there are many. A traced graph takes them all at once."""
    rows = max(ENCODED_VALUES // values_per_row, 1)
    if torch.compiler.is_compiling() or x.shape[-2] <= rows:
        return embed(x)
    return torch.cat([embed(piece) for piece in x.split(rows, dim=-2)], dim=-2)


class NumberEmbeddings(nn.Module):
    """Maps inputs [B, F] to [B, `outputs`]: `width` values for each number in `bins`, and then the other inputs."""

    embedded: Tensor
    others: Tensor

    def __init__(self, bins: dict[int, list[float]], inputs: int, width: int) -> None:
        from rtdl_num_embeddings import PiecewiseLinearEmbeddings

        super().__init__()
        self.width, self.outputs = width, inputs + len(bins) * (width - 1)
        with torch.device("cpu"):  # The library reads the edges' values, which the meta device does not have.
            edges = [torch.tensor(each) for each in bins.values()]
            self.pieces = PiecewiseLinearEmbeddings(edges, width, activation=False, version="B")
        self.pieces.to(torch.get_default_device())
        others = [position for position in range(inputs) if position not in bins]
        self.register_buffer("embedded", torch.tensor(list(bins)), persistent=False)
        self.register_buffer("others", torch.tensor(others, dtype=torch.long), persistent=False)

    def redrawn(self) -> Self:
        """A copy of these untrained embeddings with random weights of its own."""
        other = copy.deepcopy(self)
        other.pieces.linear0.reset_parameters()
        return other

    def forward(self, x: Tensor) -> Tensor:
        return in_pieces(self._embed, x, self.pieces.impl.weight.numel())

    def _embed(self, x: Tensor) -> Tensor:
        numbers = self.pieces(x.index_select(1, self.embedded)).flatten(1)
        return torch.cat((numbers, x.index_select(1, self.others)), dim=1) if len(self.others) else numbers


class StackedNumbers(nn.Module):
    """K members' embeddings as one computation. Like `StackedMlp`, it takes over their tensors."""

    def __init__(self, members: Sequence[NumberEmbeddings]) -> None:
        super().__init__()
        first, linear = members[0], [member.pieces.linear0 for member in members]
        self.embedded, self.others = first.embedded, first.others
        self.slopes, self.offsets = first.pieces.impl.weight[..., None], first.pieces.impl.bias[..., None]
        self.weight = nn.Parameter(share([member.pieces.linear for member in members], "weight"))
        self.scale, self.shift = (nn.Parameter(share(linear, name)[..., None]) for name in ("weight", "bias"))

    def forward(self, x: Tensor) -> Tensor:
        """Features [K, B, outputs] for inputs [B, F] that all members see, or [K, B, F] with a batch for each."""
        return in_pieces(self._embed, x, math.prod(x.shape[:-2]) * self.slopes.numel())

    def _embed(self, x: Tensor) -> Tensor:
        """It computes with the batch as the last axis, which is how `StackedMlp` wants its input in memory."""
        numbers = x.mT.index_select(-2, self.embedded).unsqueeze(-2)
        bins = torch.addcmul(self.offsets, self.slopes, numbers)  # [..., numbers, bins, B]
        bins[..., :-1, :].clamp_(max=1)  # The first and the last bin go on beyond the training data.
        bins[..., 1:, :].clamp_(min=0)
        pieces = torch.einsum("kftd,kftb->kfdb" if x.ndim == 3 else "kftd,ftb->kfdb", self.weight, bins)
        embedded = (torch.addcmul(self.shift, self.scale, numbers) + pieces).flatten(1, 2)
        others = x.mT.index_select(-2, self.others).expand(len(embedded), -1, -1)
        return torch.cat((embedded, others), dim=1).mT


class EmbeddedNetwork(Network):
    """A network whose inputs first go through embeddings."""

    def __init__(self, numbers: nn.Module, inner: Network) -> None:
        super().__init__()
        self.numbers, self.inner = numbers, inner
        self.embedding_width, self.hidden_width = inner.embedding_width, inner.hidden_width

    def embed(self, inputs: Inputs) -> Stream:
        return self.inner.embed({"x": self.numbers(inputs["x"])})

    def encode(self, stream: Stream) -> Stream:
        return self.inner.encode(stream)

    def head(self, stream: Stream) -> Tensor:
        return self.inner.head(stream)

    def stack(self, networks: Sequence[Any]) -> nn.Module | None:
        if not all(type(each) is EmbeddedNetwork and type(each.numbers) is NumberEmbeddings for each in networks):
            return None
        rest = self.inner.stack([each.inner for each in networks])
        return None if rest is None else nn.Sequential(StackedNumbers([each.numbers for each in networks]), rest)
