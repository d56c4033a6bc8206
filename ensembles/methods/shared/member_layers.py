"""Layers that hold parameters for each of K members."""

import torch
from torch import Tensor, nn


def uniform(size: tuple[int, ...], fan_in: int) -> Tensor:
    """A random tensor drawn uniformly within ±1/sqrt(fan_in), as `nn.Linear` draws its weights and biases."""
    bound = fan_in**-0.5
    return torch.empty(size).uniform_(-bound, bound)


def per_member(values: Tensor, x: Tensor) -> Tensor:
    """Reshape values [K, D], one for each member and channel, so that they broadcast over x [K, B, D, ...]."""
    pixel_axes = [1] * (x.ndim - 3)
    return values.view(len(values), 1, -1, *pixel_axes)


class SeparateLinear(nn.Module):
    """K independent linear layers, from [K, B, inputs] to [K, B, outputs]."""

    def __init__(self, count: int, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(uniform((count, inputs, outputs), fan_in=inputs))
        self.bias: nn.Parameter | None = None
        if bias:
            self.bias = nn.Parameter(uniform((count, 1, outputs), fan_in=inputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is None:
            return x.bmm(self.weight)
        return self.bias.baddbmm(x, self.weight)


class RankOne(nn.Module):
    """Member k computes shared(x * r_k) * s_k + b_k on the k-th copy of a batch [K * B, D, ...].

    `shared` is a linear layer or a convolution without a bias. r and s start at 1, and all members at the same b.
    """

    def __init__(self, shared: nn.Module, count: int, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__()
        self.shared = shared
        self.r = nn.Parameter(torch.ones(count, inputs))
        self.s = nn.Parameter(torch.ones(count, outputs))
        self.bias: nn.Parameter | None = None
        if bias:
            one_bias = uniform((outputs,), fan_in=inputs)
            self.bias = nn.Parameter(one_bias.repeat(count, 1))

    def forward(self, x: Tensor) -> Tensor:
        count = len(self.r)
        x = x.unflatten(0, (count, -1))
        x = x * per_member(self.r, x)
        y = self.shared(x.flatten(0, 1))
        y = y.unflatten(0, (count, -1))
        y = y * per_member(self.s, y)
        if self.bias is not None:
            y.add_(per_member(self.bias, y))
        return y.flatten(0, 1)
