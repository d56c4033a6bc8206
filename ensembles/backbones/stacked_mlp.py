"""K MLPs as one computation: batched matrix products, and one BatchNorm over all the members' features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class StackedMlp(nn.Module):
    """Takes over its networks' tensors: each becomes a K-th of one tensor, so training this trains them.

    Activations are [K, features, B], in which a feature's values over the batch lie side by side. A small step's time
    goes on the number of operations, so every tensor is held in the shape in which it is used.
    """

    def __init__(self, blocks: Sequence[Sequence[nn.Sequential]], outputs: Sequence[nn.Linear]) -> None:
        """`blocks[i][k]` is layer i of network k."""
        super().__init__()
        self.members, self.gated = len(outputs), isinstance(blocks[0][0][1], nn.BatchNorm1d)
        hidden = [Glu(layer) if self.gated else Linear(_at(layer, 0)) for layer in blocks]
        self.layers = nn.ModuleList([*hidden, Linear(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        """Scores [K, C, B] for features [B, F] that all members see, or [K, B, F] with a batch for each."""
        first, *hidden, output = self.layers
        x = first.forward(x.mT if x.ndim == 3 else x.mT.expand(self.members, -1, -1))
        for layer in hidden:
            x = x + layer.forward(x) if self.gated else layer.forward(x.relu())
        return output.forward(x if self.gated else x.relu())


class Linear(nn.Module):
    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.weight = nn.Parameter(share(layers, "weight"))
        self.bias = nn.Parameter(share(layers, "bias")[..., None])

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, x)


class Glu(nn.Module):
    """Linear, BatchNorm and GLU."""

    def __init__(self, blocks: Sequence[nn.Sequential]) -> None:
        super().__init__()
        norms = _at(blocks, 1)
        self.weight = nn.Parameter(share(_at(blocks, 0), "weight"))
        self.scale, self.shift = (nn.Parameter(share(norms, name).flatten()) for name in ("weight", "bias"))
        self.mean, self.variance = (nn.Buffer(share(norms, name).flatten()) for name in ("running_mean", "running_var"))
        self.batches = nn.Buffer(share(norms, "num_batches_tracked"))

    def forward(self, x: Tensor) -> Tensor:
        z = torch.bmm(self.weight, x)
        if self.training:
            self.batches.add_(1)
        wide = F.batch_norm(z.view(1, -1, z.shape[2]), self.mean, self.variance, self.scale, self.shift, self.training)
        return F.glu(wide.view(z.shape), dim=1)


def _at(blocks: Sequence[nn.Sequential], position: int) -> list[nn.Module]:
    return [block[position] for block in blocks]


def share(layers: Sequence[nn.Module], name: str) -> Tensor:
    """Stack the layers' tensors of this name, and make each of them a view of the result."""
    tensors = [getattr(layer, name) for layer in layers]
    stacked = torch.stack([tensor.detach() for tensor in tensors])
    for tensor, part in zip(tensors, stacked, strict=True):
        tensor.data = part
    return stacked
