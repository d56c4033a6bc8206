"""Shared code for methods that rebuild the MLP or a ResNet from layers of their own."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from ensembles.backbones.base import Backbone, Layers, UnsuitableBackbone
from ensembles.backbones.mlp import Mlp
from ensembles.backbones.numbers import EmbeddedNetwork
from ensembles.backbones.resnet import ResNet
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.core.examples import Batch, Inputs, Kind
from ensembles.core.seeding import seeded
from ensembles.methods.base import ALL_TASKS, Method, Setup, Training
from ensembles.methods.ensemble import Member
from ensembles.methods.shared.one_network import OneNetwork, by_member, copies
from ensembles.training.stage import Objective


class RepeatedBatch(OneNetwork):
    """A network whose layers treat the k-th copy of a batch as member k's."""

    def logits(self, inputs: Inputs) -> Tensor:
        x = inputs["x"]
        network = self.member.network
        if isinstance(network, EmbeddedNetwork):  # The members share the embeddings, so one pass serves them all.
            x = network.numbers(x)
            network = network.inner
        logits = network({"x": copies(x, self.count)})
        return by_member(logits, self.count)


class MeanLoss(Objective):
    """The mean of the members' losses, where every member sees every example of the batch."""

    def __init__(self, ensemble: OneNetwork) -> None:
        super().__init__()
        self.ensemble = ensemble

    def loss(self, batch: Batch, step: int) -> Tensor:
        logits = self.ensemble.logits(batch.inputs)
        return self.ensemble.losses(logits, batch.labels).mean()


class LayeredMethod(Method[OneNetwork]):
    kinds = frozenset({"table", "image"})
    tasks = ALL_TASKS
    backbones: ClassVar[tuple[type[Backbone], ...]] = (Mlp, ResNet)

    K: PositiveInt

    @classmethod
    def backbone_names(cls, kinds: frozenset[Kind] | None = None) -> list[str]:
        """The backbones that this method takes, for any of these kinds of input."""
        wanted_kinds = kinds or cls.kinds
        names = []
        for name, target in targets("backbone").items():
            backbone = locate(target, Backbone)
            if issubclass(backbone, cls.backbones) and backbone.kinds & wanted_kinds:
                names.append(name)
        return names

    def backbone(self, given: Backbone) -> Backbone:
        if not isinstance(given, self.backbones):
            raise UnsuitableBackbone(
                f"method={self.name} changes a network's layers, and so does not work with backbone={given.name}. "
                f"Choose from: {', '.join(self.backbone_names(given.kinds))}.",
                f"not for backbone={given.name}",
            )
        return given

    @abstractmethod
    def objective(self, ensemble: OneNetwork) -> Objective: ...

    def fit(self, ensemble: OneNetwork, training: Training) -> None:
        training.fit("joint", self.objective(ensemble), ensemble)


def member_from(layers: Layers, setup: Setup) -> Member:
    assert isinstance(setup.backbone, Mlp | ResNet)
    with seeded(setup.seed, "init", 0):
        network = setup.backbone.build(setup.shape, setup.outputs, layers)
        return Member(network, setup.task.likelihood())
