"""What methods with a learned gate share: gated ensembles, and the gate's encoder F (SANE, A.1.1 and A.1.2)."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from ensembles.backbones.resnet import ResNet
from ensembles.core.component import Options
from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Inputs, Kind, Raw, TensorColumn
from ensembles.frozen import Pretrained, imagenet
from ensembles.methods.base import ALL_TASKS, Method, Setup
from ensembles.methods.ensemble import Average, Member
from ensembles.store.resources import Resources
from ensembles.tasks.base import Votes
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group

SMALL_CNN = ResNet(name="small_cnn", widths=(16, 32), blocks=1, init="pytorch")


class GateEncoder(Options):
    name: Literal["backbone", "small_cnn", "resnet18", "resnet18_a1", "vgg19", "efficientnet_b0"]
    """The encoder network. `backbone` and `small_cnn` train with the gate; the others are frozen ImageNet networks."""
    image_size: int = Field(224, ge=32)
    """The height and width, in pixels, to which images are resized for a frozen network."""

    @property
    def frozen(self) -> bool:
        return self.name in imagenet.NETWORKS

    def identity(self) -> dict[str, Any]:
        if not self.frozen:
            return {"name": self.name}  # Only a frozen network uses `image_size`.
        return super().identity()

    def build(self, setup: Setup, width: int) -> nn.Module:
        """A module that maps a batch's inputs to [B, width]."""
        if self.frozen:
            return CachedOutputs(width)
        if self.name == "backbone":
            backbone = setup.backbone.for_member(0)
        else:
            backbone = SMALL_CNN
        network = backbone.build(setup.shape, width)
        if setup.shape.kind == "text" and setup.resources is not None:  # Frozen word vectors would otherwise be zeros.
            setup.backbone.load_pretrained(network, setup.shape, setup.resources)
        return network


class CachedOutputs(nn.Module):
    """A trained projection of a frozen ImageNet network's outputs, which arrive as a column of the data."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(imagenet.OUTPUTS, width)

    def forward(self, inputs: Inputs) -> Tensor:
        logits = inputs["imagenet"]
        centred = logits - logits.mean(1, keepdim=True)  # An offset would swamp the gate's attention.
        return self.projection(centred)


class Gated(Average):
    """Members whose weights are the softmax of a gate's scores [B, K]."""

    def __init__(self, members: list[Member], gate: nn.Module) -> None:
        super().__init__(members)
        self.gate = gate

    def weights(self, inputs: Inputs) -> Tensor:
        return self.gate(inputs).float().softmax(1)

    def parameter_counts(self) -> dict[str, int]:
        counts = super().parameter_counts()
        counts["gate"] = sum(parameter.numel() for parameter in self.gate.parameters())
        return counts

    def groups(self, recipe: Recipe, gate_lr: float) -> list[Group]:
        """The optimiser groups: one for each member, under the backbone's recipe, and one for the gate at `gate_lr`."""
        return [*self.member_groups(recipe), gate_group(self.gate, recipe, gate_lr)]


class Mixture(Gated):
    """Members whose logits are mixed before the softmax, so that one of them alone need not be any good."""

    def forward(self, inputs: Inputs) -> Votes:
        logits = self.logits(inputs).float()
        weights = self.weights(inputs)
        vote = self.likelihood.vote(logits.flatten(0, 1), inputs={})  # As B * K examples.
        probs = vote.probs.unflatten(0, (-1, len(self.members)))
        return Votes(probs, weights, joint=self.likelihood.mixed_probs(logits, weights))


def gate_group(gate: nn.Module, recipe: Recipe, gate_lr: float) -> Group:
    """The gate's optimiser group, which uses Adam at the constant learning rate `gate_lr`."""
    adam = Recipe(epochs=recipe.epochs, batch_size=recipe.batch_size, lr=gate_lr, optimizer="adam", select="last")
    return Group(gate.parameters(), adam)


class GatedMethod(Method[Gated]):
    kinds = frozenset({"table", "image"})
    tasks = ALL_TASKS

    K: PositiveInt
    encoder: GateEncoder
    gate_lr: PositiveFloat

    def check(self, kind: Kind) -> None:
        if kind != "image" and self.encoder.name != "backbone":
            raise UserError(f"gate_encoder.name={self.encoder.name} needs images. Choose gate_encoder.name=backbone.")

    def networks(self) -> int:
        return self.K

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        if not self.encoder.frozen:
            return []
        return [imagenet.load_imagenet(self.encoder.name, resources).reference]

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        if not self.encoder.frozen:
            return []
        network = imagenet.load_imagenet(self.encoder.name, resources)
        outputs = network.outputs(raw, self.encoder.image_size, resources)
        return [TensorColumn("imagenet", outputs)]
