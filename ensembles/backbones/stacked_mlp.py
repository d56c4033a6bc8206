"""K MLPs as one computation: batched matrix products, and one BatchNorm over all the members' features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class StackedMlp(nn.Module):
    """Takes over its networks' tensors: each becomes a slice of one tensor [K, ...], so training this trains them.

    Activations are [K, features, B], in which a feature's values over the batch lie side by side.
    """

    def __init__(self, blocks: Sequence[Sequence[nn.Sequential]], outputs: Sequence[nn.Linear]) -> None:
        """`blocks[i][k]` is layer i of network k."""
        super().__init__()
        self.blocks = nn.ModuleList(
            Glu(layer) if isinstance(layer[0][1], nn.BatchNorm1d) else nn.Sequential(Linear(_at(layer, 0)), nn.ReLU())
            for layer in blocks
        )
        self.output, self.members = Linear(outputs), len(outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Scores [K, C, B] for features [B, F] that all members see, or [K, B, F] with a batch for each."""
        x = x.mT.expand(self.members, -1, -1)
        for depth, block in enumerate(self.blocks):
            x = x + block(x) if depth and isinstance(block, Glu) else block(x)
        return self.output(x)


class Linear(nn.Module):
    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(_share(layers, "weight")), nn.Parameter(_share(layers, "bias"))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias[..., None], self.weight, x)


class Glu(nn.Module):
    """Linear, BatchNorm and GLU."""

    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(self, blocks: Sequence[nn.Sequential]) -> None:
        super().__init__()
        norms = _at(blocks, 1)
        self.weight = nn.Parameter(_share(_at(blocks, 0), "weight"))
        self.scale, self.shift = nn.Parameter(_share(norms, "weight")), nn.Parameter(_share(norms, "bias"))
        self.register_buffer("mean", _share(norms, "running_mean").flatten())
        self.register_buffer("variance", _share(norms, "running_var").flatten())
        self.register_buffer("batches", _share(norms, "num_batches_tracked"))

    def forward(self, x: Tensor) -> Tensor:
        z = torch.bmm(self.weight, x)
        if self.training:
            self.batches.add_(1)
        wide = z.view(1, -1, z.shape[2])
        wide = F.batch_norm(wide, self.mean, self.variance, self.scale.view(-1), self.shift.view(-1), self.training)
        return F.glu(wide.view_as(z), dim=1)


def _at(blocks: Sequence[nn.Sequential], position: int) -> list[nn.Module]:
    return [block[position] for block in blocks]


def _share(layers: Sequence[nn.Module], name: str) -> Tensor:
    tensors = [getattr(layer, name) for layer in layers]
    stacked = torch.stack([tensor.detach() for tensor in tensors])
    for tensor, part in zip(tensors, stacked, strict=True):
        tensor.data = part
    return stacked
