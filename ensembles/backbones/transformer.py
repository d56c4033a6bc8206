"""The Transformer encoder (Vaswani et al. 2017) over embeddings that are trained from scratch."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from ensembles.backbones.base import Backbone, Network, Stream, times
from ensembles.core.examples import Inputs, Shape

Rate = Annotated[float, Field(ge=0, lt=1)]
LONGEST_SENTENCE = 128
"""In tokens. Up to this length, a CPU in bfloat16 computes attention with plain products."""
SMALLEST_HEAD = 8
"""A scaled network keeps its number of heads as long as each has at least this size."""
HEAD_ALIGNMENT = 8
"""CUDA's fused attention takes a mask only if the heads' size is a multiple of this."""


class Transformer(Backbone):
    kinds = frozenset({"text", "tags"})

    width: PositiveInt
    depth: PositiveInt
    heads: PositiveInt
    feed_forward: PositiveInt
    residual_dropout: Rate
    attention_dropout: Rate
    feed_forward_dropout: Rate = 0.0

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"backbone.heads={self.heads} must divide backbone.width={self.width}")
        return self

    def build(self, shape: Shape, outputs: int) -> Network:
        words = nn.Embedding(len(shape.vocabulary), self.width)
        std = self.width**-0.5
        nn.init.normal_(words.weight, std=std)
        return TransformerNetwork(self, shape, Words(words), outputs, std=std, gain=self.width**0.5)

    def scaled(self, factor: float) -> Backbone:
        """The heads stay, unless the network is so narrow that a multiple of their number would be too coarse."""
        if self.width * factor >= SMALLEST_HEAD * self.heads:
            head_size = times(self.width, factor / self.heads)
            width = self.heads * head_size
        else:
            width = times(self.width, factor)
        divisors = [heads for heads in range(1, self.heads + 1) if width % heads == 0]
        return self.replace(width=width, heads=max(divisors), feed_forward=times(self.feed_forward, factor))


class Words(nn.Module):
    def __init__(self, table: nn.Embedding, projection: nn.Module | None = None) -> None:
        super().__init__()
        self.table = table
        self.projection = projection or nn.Identity()

    def forward(self, inputs: Inputs) -> Stream:
        words = self.table(inputs["x"])
        return Stream(self.projection(words), inputs["mask"])


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float, memory_width: int | None = None) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = dropout
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(memory_width or width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """x [B, T, D] attends to the positions of memory [B, S, M] where mask [B, S] is true."""
        query = self.query(x)
        key, value = self.key_value(memory).chunk(2, dim=2)
        query = self._by_head(query)
        key = self._by_head(key)
        value = self._by_head(value)
        dropout = self.dropout if self.training else 0.0
        attend = partial(F.scaled_dot_product_attention, attn_mask=mask[:, None, None, :], dropout_p=dropout)
        head_size = query.shape[3]
        with _kernels(query):
            if query.is_cuda and head_size % HEAD_ALIGNMENT != 0:
                # Pad the heads to the next multiple with zeros, which add nothing to any product.
                padding = (0, -head_size % HEAD_ALIGNMENT)
                padded = [F.pad(part, padding) for part in (query, key, value)]
                mixed = attend(*padded, scale=head_size**-0.5)
                mixed = mixed[..., :head_size]
            else:
                mixed = attend(query, key, value)
        joined_heads = mixed.transpose(1, 2).flatten(2)  # [B, T, D]
        return self.output(joined_heads)

    def _by_head(self, x: Tensor) -> Tensor:
        """[B, T, D] as [B, heads, T, D / heads]."""
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


def _kernels(query: Tensor) -> AbstractContextManager[None]:
    """Leave out the attention kernels that are slow for sentences.

    cuDNN's makes a new plan for every length. On a CPU in bfloat16, the fused one takes several times as long as
    plain products.
    """
    if query.is_cuda:
        return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    if query.is_cpu and query.dtype == torch.bfloat16 and query.shape[2] <= LONGEST_SENTENCE:
        return sdpa_kernel(SDPBackend.MATH)
    return nullcontext()


class Layer(nn.Module):
    """Self-attention and a ReLU feed-forward block, each followed by dropout, the residual sum and LayerNorm."""

    def __init__(self, settings: Transformer) -> None:
        super().__init__()
        width = settings.width
        self.attention = Attention(width, settings.heads, settings.attention_dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, settings.feed_forward),
            nn.ReLU(),
            nn.Dropout(settings.feed_forward_dropout),
            nn.Linear(settings.feed_forward, width),
        )
        self.dropout = nn.Dropout(settings.residual_dropout)
        self.attention_norm = nn.LayerNorm(width)
        self.output_norm = nn.LayerNorm(width)

    def attend(self, x: Tensor, stream: Stream) -> Tensor:
        return self.dropout(self.attention(x, x, stream.mask))

    def forward(self, x: Tensor, stream: Stream) -> Tensor:
        x = self.attention_norm(x + self.attend(x, stream))
        update = self.dropout(self.feed_forward(x))
        return self.output_norm(x + update)


class TransformerNetwork(Network):
    """`embedder` maps the inputs to a stream whose entries spread by about `std`. `encode` scales it by `gain`."""

    def __init__(
        self,
        settings: Transformer,
        shape: Shape,
        embedder: nn.Module,
        outputs: int,
        *,
        std: float,
        gain: float = 1.0,
        layer: Callable[[Transformer], nn.Module] = Layer,
    ) -> None:
        super().__init__()
        self.embedding_width = settings.width
        self.hidden_width = settings.width
        self.embedder = embedder
        self.embedding_std = std
        self.gain = gain
        self.dropout = nn.Dropout(settings.residual_dropout)
        self.layers = nn.ModuleList(layer(settings) for _ in range(settings.depth))
        self.output = nn.Linear(settings.width, outputs)
        self.per_word = shape.per_token

    def embed(self, inputs: Inputs) -> Stream:
        return self.embedder(inputs)

    def encode(self, stream: Stream) -> Stream:
        x = self.dropout(self.gain * stream.values + positions(stream.values))
        for layer in self.layers:
            x = layer(x, stream)
        return replace(stream, values=x)

    def head(self, stream: Stream) -> Tensor:
        if self.per_word:
            return self.output(stream.values)
        assert stream.mask is not None
        mask = stream.mask[..., None]
        mean_over_words = (stream.values * mask).sum(1) / mask.sum(1)
        return self.output(mean_over_words)


def positions(x: Tensor) -> Tensor:
    """Sinusoidal position vectors [T, D] for x [B, T, D]."""
    _, length, width = x.shape
    even_entries = torch.arange(0, width, 2, device=x.device)
    rates = torch.exp(even_entries * (-math.log(10_000) / width))  # Vaswani et al.'s 1 / 10000^(2i / D).
    places = torch.arange(length, device=x.device)
    angles = places[:, None] * rates  # [T, D / 2]
    interleaved = torch.stack((angles.sin(), angles.cos()), dim=2).flatten(1)
    return interleaved[:, :width]  # An odd width has no room for the last cosine.
