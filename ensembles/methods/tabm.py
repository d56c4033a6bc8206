"""TabM: an MLP of BatchEnsemble layers whose members start alike but for input signs (Gorishniy et al. 2025)."""

import math
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from ensembles.backbones.base import Backbone, Network, Stream
from ensembles.backbones.mlp import Mlp
from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs
from ensembles.core.seeding import seeded
from ensembles.methods.base import Setup
from ensembles.methods.ensemble import Member
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.layered import LayeredMethod, MeanLoss, RepeatedBatch
from ensembles.methods.shared.member_layers import RankOne, SeparateLinear
from ensembles.methods.shared.one_network import OneNetwork
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective


class TabmNetwork(Network):
    """It takes K copies of a batch, one for each member."""

    def __init__(self, count: int, inputs: int, outputs: int, depth: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding_width = self.hidden_width = width
        self.count, self.dropout = count, dropout
        sizes = [inputs] + [width] * (depth - 1)
        layers = [RankOne(nn.Linear(size, width, bias=False), count, size, width, bias=True) for size in sizes]
        layers[0].r.detach().bernoulli_().mul_(2).sub_(1)
        self.layers, self.heads = nn.ModuleList(layers), SeparateLinear(count, width, outputs)

    def activate(self, x: Tensor) -> Tensor:
        """ReLU and dropout as one mask. On a CPU, `nn.Dropout` draws its own more slowly."""
        if not (self.training and self.dropout):
            return x.relu()
        keep = torch.rand_like(x, dtype=torch.float32).ge_(self.dropout).div_(1 - self.dropout)
        return x * keep.mul_(x.detach().sign().relu_())

    def embed(self, inputs: Inputs) -> Stream:
        return Stream(inputs["x"].flatten(1))

    def encode(self, stream: Stream) -> Stream:
        x = stream.values
        for layer in self.layers:
            x = self.activate(layer(x))
        return Stream(x)

    def head(self, stream: Stream) -> Tensor:
        return self.heads(stream.values.unflatten(0, (self.count, -1))).flatten(0, 1)


class TabmLoss(MeanLoss):
    def groups(self, recipe: Recipe) -> list[Group]:
        """Biases do not decay."""
        named = dict(self.named_parameters())
        biases = [named.pop(name) for name in list(named) if name.endswith("bias")]
        return [Group(list(named.values()), recipe), Group(biases, recipe.replace(weight_decay=0.0))]


class Tabm(LayeredMethod):
    backbones = (Mlp,)
    search_space: ClassVar[SearchSpace] = {
        "train.lr": LogUniform(1e-4, 5e-3),
        "train.weight_decay": LogUniform(1e-4, 0.1),
        "method.dropout": (0.0, 0.1, 0.25, 0.5),
        "backbone.depth": (1, 2, 3, 4),
    }

    dropout: float = Field(ge=0, lt=1)

    def backbone(self, given: Backbone) -> Backbone:
        if isinstance(given, Mlp) and given.block != "relu":
            raise UserError(f"method={self.name} has no {given.block} block. Choose backbone.block=relu.")
        return super().backbone(given)

    def build(self, setup: Setup) -> OneNetwork:
        mlp, shape = setup.backbone, setup.shape
        assert isinstance(mlp, Mlp)
        with seeded(setup.seed, "init", 0):
            network = TabmNetwork(self.K, math.prod(shape.size), setup.outputs, mlp.depth, mlp.width, self.dropout)
        return RepeatedBatch(Member(network, setup.task.likelihood()), self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return TabmLoss(ensemble)

    def networks(self) -> int:
        return self.K
