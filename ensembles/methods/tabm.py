"""TabM: K members that share an MLP, and start alike but for the scales of their inputs (Gorishniy et al. 2025)."""

import math
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ensembles.backbones.base import Backbone, Network, Stream, UnsuitableBackbone
from ensembles.backbones.mlp import Mlp
from ensembles.backbones.numbers import EmbeddedNetwork, NumberEmbeddings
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


class ScaledInputs(nn.Linear):
    """A linear layer that all members share, before which member k multiplies its copy of the batch by r_k."""

    def __init__(self, count: int, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.r = nn.Parameter(torch.ones(count, inputs))

    def forward(self, x: Tensor) -> Tensor:
        by_member = x.unflatten(0, (len(self.r), -1))
        scaled = by_member * self.r[:, None]
        return super().forward(scaled.flatten(0, 1))


class TabmNetwork(Network):
    """TabM's MLP with its K heads. It takes K copies of a batch, one for each member."""

    def __init__(
        self, count: int, inputs: int, outputs: int, depth: int, width: int, dropout: float, mini: bool = False
    ) -> None:
        super().__init__()
        self.embedding_width = width
        self.hidden_width = width
        self.count = count
        self.dropout = dropout
        self.layers = nn.ModuleList()
        for number in range(depth):
            size = inputs if number == 0 else width
            if not mini:
                shared = nn.Linear(size, width, bias=False)
                self.layers.append(RankOne(shared, count, size, width, bias=True))
            elif number == 0:
                self.layers.append(ScaledInputs(count, size, width))
            else:
                self.layers.append(nn.Linear(size, width))
        # The input scales start as random signs.
        scales = self.input_scales()
        scales.bernoulli_()
        scales.mul_(2).sub_(1)  # From 0 or 1 to -1 or 1.
        self.heads = SeparateLinear(count, width, outputs)

    def input_scales(self) -> Tensor:
        """What each member multiplies its inputs by [K, inputs], to be set in place."""
        return self.layers[0].get_parameter("r").detach()

    def activate(self, x: Tensor) -> Tensor:
        """ReLU and dropout as one mask. On a CPU, `nn.Dropout` draws its own more slowly."""
        if not self.training or self.dropout == 0:
            return x.relu()
        mask = torch.rand_like(x, dtype=torch.float32)
        mask.ge_(self.dropout)  # 1 where an entry is kept, and 0 where it is dropped.
        mask.div_(1 - self.dropout)
        is_positive = x.detach().sign().relu_()  # `x > 0`, as floats.
        mask.mul_(is_positive)
        return x * mask

    def embed(self, inputs: Inputs) -> Stream:
        return Stream(inputs["x"].flatten(1))

    def encode(self, stream: Stream) -> Stream:
        x = stream.values
        for layer in self.layers:
            x = self.activate(layer(x))
        return Stream(x)

    def head(self, stream: Stream) -> Tensor:
        by_member = stream.values.unflatten(0, (self.count, -1))
        return self.heads(by_member).flatten(0, 1)


def embedded(numbers: NumberEmbeddings, network: TabmNetwork) -> Network:
    """TabM behind embeddings. Its input scales then start as normal draws, one for all of a number's embedding."""
    one_per_number = torch.randn(network.count, len(numbers.embedded))
    draws = one_per_number.repeat_interleave(numbers.width, dim=1)  # [K, numbers * width]
    scales = network.input_scales()
    scales.normal_()
    scales[:, : draws.shape[1]] = draws  # The embeddings come first, and the other columns after them.
    return EmbeddedNetwork(numbers, network)


class TabmLoss(MeanLoss):
    traceable = True

    def groups(self, recipe: Recipe) -> list[Group]:
        """Biases do not decay."""
        weights = []
        biases = []
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                biases.append(parameter)
            else:
                weights.append(parameter)
        return [Group(weights, recipe), Group(biases, recipe.replace(weight_decay=0.0))]


class Tabm(LayeredMethod):
    backbones = (Mlp,)
    search_space: ClassVar[SearchSpace] = {
        "train.lr": LogUniform(1e-4, 5e-3),
        "train.weight_decay": LogUniform(1e-4, 0.1),
        "method.dropout": (0.0, 0.1, 0.25, 0.5),
        "backbone.depth": (1, 2, 3, 4),
    }

    dropout: float = Field(ge=0, lt=1)
    variant: Literal["full", "mini"] = "full"
    """full: every layer has scales and a bias for each member. mini: members differ in their input scales and heads."""

    def backbone(self, given: Backbone) -> Backbone:
        if isinstance(given, Mlp) and given.block != "relu":
            problem = f"has no {given.block} block"
            raise UnsuitableBackbone(f"method={self.name} {problem}. Choose backbone.block=relu.", problem)
        return super().backbone(given)

    def build(self, setup: Setup) -> OneNetwork:
        mlp = setup.backbone
        shape = setup.shape
        assert isinstance(mlp, Mlp)
        with seeded(setup.seed, "init", 0):
            numbers = mlp.numbers(shape)
            mini = self.variant == "mini"
            inputs = math.prod(shape.size) if numbers is None else numbers.outputs
            tabm = TabmNetwork(self.K, inputs, setup.outputs, mlp.depth, mlp.width, self.dropout, mini)
            network = tabm if numbers is None else embedded(numbers, tabm)
        member = Member(network, setup.task.likelihood())
        return RepeatedBatch(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return TabmLoss(ensemble)

    def networks(self) -> int:
        return self.K
