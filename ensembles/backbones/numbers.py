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
NARROW = 0.4
"""An outer bin is narrow below this share of the mean bin's width."""
REACH = 0.5
"""A bounded embedding stays level from this share of the training range's width beyond either end."""
ENCODED_VALUES = 2**21
"""A large batch is encoded in pieces of this many values, since each number becomes one value for each of its bins."""


def embeddable(shape: Shape) -> dict[int, list[float]]:
    """The bin edges of each input that has at least two bins. With fewer, an embedding would be a linear layer."""
    found = {}
    for position, edges in enumerate(shape.bins):
        kept = list(edges[:1])
        for edge in edges[1:]:
            distance_from_zero = max(abs(edge), NARROWEST_BIN)
            if edge - kept[-1] > NARROWEST_BIN * distance_from_zero:
                kept.append(edge)
        bins = len(kept) - 1
        if bins >= 2:
            found[position] = kept
    return found


def in_pieces(embed: Callable[[Tensor], Tensor], x: Tensor, values_per_row: int) -> Tensor:
    """Apply `embed` to rows [..., B, F], a few at a time if there are many. A traced graph takes them all at once."""
    rows = max(ENCODED_VALUES // values_per_row, 1)
    if torch.compiler.is_compiling() or x.shape[-2] <= rows:
        return embed(x)
    pieces = x.split(rows, dim=-2)
    return torch.cat([embed(piece) for piece in pieces], dim=-2)


class Bounds(nn.Module):
    """Clips numbers [..., F], since beyond the training range an embedding goes on with its outer bin's slope.

    An ordinary bin's slope lets a trend continue for a while. A narrow one's, where values pile up against a limit, is
    steep and rests on nothing, so there the embedding stays level from the range's end.
    """

    lowest: Tensor
    highest: Tensor

    def __init__(self, columns: Sequence[Sequence[float]]) -> None:
        super().__init__()
        lowest = []
        highest = []
        for edges in columns:
            first_bin = edges[1] - edges[0]
            last_bin = edges[-1] - edges[-2]
            lowest.append(edges[0] - _margin(edges, first_bin))
            highest.append(edges[-1] + _margin(edges, last_bin))
        self.register_buffer("lowest", torch.tensor(lowest), persistent=False)
        self.register_buffer("highest", torch.tensor(highest), persistent=False)

    def forward(self, numbers: Tensor) -> Tensor:
        return numbers.maximum(self.lowest).minimum(self.highest)


def _margin(edges: Sequence[float], outer_bin: float) -> float:
    """How far a number may go beyond an end of the training range, given the width of the bin at that end."""
    span = edges[-1] - edges[0]
    mean_bin = span / (len(edges) - 1)
    if outer_bin < NARROW * mean_bin:
        return 0.0
    return REACH * span


class NumberEmbeddings(nn.Module):
    """Maps inputs [B, F] to [B, `outputs`]: `width` values for each number in `bins`, and then the other inputs."""

    embedded: Tensor
    others: Tensor

    def __init__(self, bins: dict[int, list[float]], inputs: int, width: int, bounded: bool) -> None:
        from rtdl_num_embeddings import PiecewiseLinearEmbeddings

        super().__init__()
        self.width = width
        self.outputs = inputs + len(bins) * (width - 1)
        self.bounds = Bounds(list(bins.values())) if bounded else None
        with torch.device("cpu"):  # The library reads the edges' values, which the meta device does not have.
            edges = [torch.tensor(column) for column in bins.values()]
            self.pieces = PiecewiseLinearEmbeddings(edges, width, activation=False, version="B")
        self.pieces.to(torch.get_default_device())
        others = [position for position in range(inputs) if position not in bins]
        self.register_buffer("embedded", torch.tensor(list(bins)), persistent=False)
        self.register_buffer("others", torch.tensor(others, dtype=torch.long), persistent=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not hasattr(self, "bounds"):  # It was pickled before there were any.
            self.bounds = None

    def redrawn(self) -> Self:
        """A copy of these untrained embeddings with random weights of its own."""
        other = copy.deepcopy(self)
        other.pieces.linear0.reset_parameters()
        return other

    def forward(self, x: Tensor) -> Tensor:
        bin_slopes = self.pieces.impl.weight  # [numbers, bins]
        return in_pieces(self._embed, x, values_per_row=bin_slopes.numel())

    def _embed(self, x: Tensor) -> Tensor:
        numbers = x.index_select(1, self.embedded)
        if self.bounds is not None:
            numbers = self.bounds(numbers)
        embedded = self.pieces(numbers).flatten(1)
        if len(self.others) == 0:
            return embedded
        others = x.index_select(1, self.others)
        return torch.cat((embedded, others), dim=1)


class StackedNumbers(nn.Module):
    """K members' embeddings as one computation. Like `StackedMlp`, it takes over their tensors."""

    def __init__(self, members: Sequence[NumberEmbeddings]) -> None:
        super().__init__()
        # All members have the same bins, so the first one's serve for all.
        first = members[0]
        self.embedded = first.embedded
        self.others = first.others
        self.bounds = first.bounds
        self.slopes = first.pieces.impl.weight[..., None]
        self.offsets = first.pieces.impl.bias[..., None]
        # The library's embedding is the sum of a layer over the bins and a straight line through the number itself.
        over_bins = [member.pieces.linear for member in members]
        lines = [member.pieces.linear0 for member in members]
        self.weight = nn.Parameter(share(over_bins, "weight"))
        self.scale = nn.Parameter(share(lines, "weight")[..., None])
        self.shift = nn.Parameter(share(lines, "bias")[..., None])

    def forward(self, x: Tensor) -> Tensor:
        """Features [K, B, outputs] for inputs [B, F] that all members see, or [K, B, F] with a batch for each."""
        batches = math.prod(x.shape[:-2])
        return in_pieces(self._embed, x, values_per_row=batches * self.slopes.numel())

    def _embed(self, x: Tensor) -> Tensor:
        """It computes with the batch as the last axis, which is how `StackedMlp` wants its input in memory."""
        numbers = x.mT.index_select(-2, self.embedded)  # [..., numbers, B]
        if self.bounds is not None:
            numbers = self.bounds(numbers.mT).mT
        numbers = numbers.unsqueeze(-2)
        bins = torch.addcmul(self.offsets, self.slopes, numbers)  # [..., numbers, bins, B]
        # A bin's value runs from 0 to 1. Beyond the training range, the first goes below 0 and the last above 1.
        bins[..., :-1, :].clamp_(max=1)
        bins[..., 1:, :].clamp_(min=0)
        # k: members, f: numbers, t: bins, d: the embedding's width, b: the batch.
        if x.ndim == 3:
            pieces = torch.einsum("kftd,kftb->kfdb", self.weight, bins)
        else:
            pieces = torch.einsum("kftd,ftb->kfdb", self.weight, bins)
        lines = torch.addcmul(self.shift, self.scale, numbers)
        embedded = (lines + pieces).flatten(1, 2)  # [K, numbers * width, B]
        others = x.mT.index_select(-2, self.others)
        others = others.expand(len(embedded), -1, -1)  # [K, others, B]
        return torch.cat((embedded, others), dim=1).mT


class EmbeddedNetwork(Network):
    """A network whose inputs first go through embeddings."""

    def __init__(self, numbers: nn.Module, inner: Network) -> None:
        super().__init__()
        self.numbers = numbers
        self.inner = inner
        self.embedding_width = inner.embedding_width
        self.hidden_width = inner.hidden_width

    def embed(self, inputs: Inputs) -> Stream:
        return self.inner.embed({"x": self.numbers(inputs["x"])})

    def encode(self, stream: Stream) -> Stream:
        return self.inner.encode(stream)

    def head(self, stream: Stream) -> Tensor:
        return self.inner.head(stream)

    def stack(self, networks: Sequence[Any]) -> nn.Module | None:
        for network in networks:
            if type(network) is not EmbeddedNetwork or type(network.numbers) is not NumberEmbeddings:
                return None
        rest = self.inner.stack([network.inner for network in networks])
        if rest is None:
            return None
        return nn.Sequential(StackedNumbers([network.numbers for network in networks]), rest)
