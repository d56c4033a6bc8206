"""BatchEnsemble: members share each weight matrix, and scale it by a rank-one matrix of their own (Wen et al. 2020)."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveFloat
from torch import nn

from ensembles.backbones.base import Layers
from ensembles.methods.base import Setup
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.methods.shared.layered import LayeredMethod, MeanLoss, RepeatedBatch, member_from
from ensembles.methods.shared.member_layers import RankOne
from ensembles.methods.shared.one_network import OneNetwork
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective


@dataclass(frozen=True)
class RankOneLayers(Layers):
    """BatchNorm stays as it is, shared by the members."""

    count: int
    spread: float

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        shared = super().linear(inputs, outputs, bias=False)
        return self._scaled(shared, inputs, outputs, bias)

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        shared = super().conv(inputs, outputs, kernel, stride)
        return self._scaled(shared, inputs, outputs, bias=False)

    def _scaled(self, shared: nn.Module, inputs: int, outputs: int, bias: bool) -> RankOne:
        layer = RankOne(shared, self.count, inputs, outputs, bias)
        for scales in (layer.r, layer.s):
            nn.init.normal_(scales, mean=1, std=self.spread)
        return layer


class BatchEnsembleLoss(MeanLoss):
    def __init__(self, ensemble: OneNetwork, fast_rate: float) -> None:
        super().__init__(ensemble)
        self.fast_rate = fast_rate

    def groups(self, recipe: Recipe) -> list[Group]:
        """The members' own parameters have a rate of their own, and no decay: it would pull the members together."""
        own: list[nn.Parameter] = []
        for module in self.modules():
            if isinstance(module, RankOne):
                own.extend(module.parameters(recurse=False))
        own_set = set(own)  # `in` on a list would compare the tensors' values.
        shared = [parameter for parameter in self.parameters() if parameter not in own_set]
        fast = recipe.replace(lr=recipe.lr * self.fast_rate, min_lr=recipe.min_lr * self.fast_rate, weight_decay=0.0)
        return [Group(shared, recipe), Group(own, fast)]


class BatchEnsemble(LayeredMethod):
    search_space: ClassVar[SearchSpace] = {
        **OPTIMISER_SPACE,
        "method.spread": (0.25, 0.5, 0.75, 1.0),
        "method.fast_rate": (0.25, 0.5, 1.0, 2.0),
    }

    spread: PositiveFloat
    """The standard deviation of r and s around 1, at the start."""
    fast_rate: PositiveFloat
    """The rate of r, s and the members' biases, as a multiple of train.lr."""

    def build(self, setup: Setup) -> OneNetwork:
        member = member_from(RankOneLayers(self.K, self.spread), setup)
        return RepeatedBatch(member, self.K)

    def objective(self, ensemble: OneNetwork) -> Objective:
        return BatchEnsembleLoss(ensemble, self.fast_rate)

    def networks(self) -> int:
        return self.K
