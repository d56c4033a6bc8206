"""K MLPs as one computation: batched matrix products, and one BatchNorm over all the members' features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class StackedMlp(nn.Module):
    """The K networks' tensors become slices of this module's, so training it trains them.

    Activations are [K, features, B], in which a feature's values over the batch lie side by side. A small step's time
    goes on the number of operations, so every tensor is held in the shape in which it is used.
    """

    def __init__(self, blocks: Sequence[Sequence[nn.Sequential]], outputs: Sequence[nn.Linear]) -> None:
        """`blocks[i][k]` is layer i of network k."""
        super().__init__()
        self.members = len(outputs)
        some_block = blocks[0][0]
        self.gated = isinstance(some_block[1], nn.BatchNorm1d)  # A GLU block has its norm where others have a ReLU.
        self.layers = nn.ModuleList()
        for layer_blocks in blocks:
            if self.gated:
                self.layers.append(Glu(layer_blocks))
            else:
                linears = [block[0] for block in layer_blocks]
                self.layers.append(Linear(linears))
        self.layers.append(Linear(outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Scores [K, C, B] for features [B, F] that all members see, or [K, B, F] with a batch for each."""
        x = x.mT
        if x.ndim == 2:
            x = x.expand(self.members, -1, -1)
        # Calling `forward` itself saves the time that a module's call spends on hooks.
        first, *hidden, output = self.layers
        x = first.forward(x)
        if self.gated:
            for layer in hidden:
                x = x + layer.forward(x)
            return output.forward(x)
        for layer in hidden:
            x = layer.forward(x.relu())
        return output.forward(x.relu())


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
        linears = [block[0] for block in blocks]
        norms = [block[1] for block in blocks]
        self.weight = nn.Parameter(share(linears, "weight"))
        self.scale = nn.Parameter(share(norms, "weight").flatten())
        self.shift = nn.Parameter(share(norms, "bias").flatten())
        self.mean = nn.Buffer(share(norms, "running_mean").flatten())
        self.variance = nn.Buffer(share(norms, "running_var").flatten())
        self.batches = nn.Buffer(share(norms, "num_batches_tracked"))

    def forward(self, x: Tensor) -> Tensor:
        z = torch.bmm(self.weight, x)  # [K, features, B]
        if self.training:
            self.batches.add_(1)
        # BatchNorm gets [1, K * features, B], and so normalises each feature of each member over the batch.
        wide = z.view(1, -1, z.shape[2])
        wide = F.batch_norm(wide, self.mean, self.variance, self.scale, self.shift, self.training)
        return F.glu(wide.view(z.shape), dim=1)


def share(layers: Sequence[nn.Module], name: str) -> Tensor:
    """Stack the layers' tensors of this name, and make each of them a view of the result."""
    tensors = [getattr(layer, name) for layer in layers]
    stacked = torch.stack([tensor.detach() for tensor in tensors])
    for tensor, part in zip(tensors, stacked, strict=True):
        tensor.data = part
    return stacked
