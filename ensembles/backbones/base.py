"""What every backbone provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.component import Component
from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Inputs, Kind, Raw, Shape
from ensembles.frozen import Pretrained
from ensembles.frozen.hugging_face import Blueprint
from ensembles.store.resources import Resources


@dataclass(frozen=True)
class Stream:
    """What flows from one part of a network to the next."""

    values: Tensor
    """[B, D], [B, D, H, W] or, for sequences, [B, T, D]."""
    mask: Tensor | None = None
    """[B, T] for sequences: true at real tokens."""
    context: Inputs = field(default_factory=dict)
    """Whatever else `encode` needs from the inputs."""


class Network(nn.Module, ABC):
    """`head(encode(embed(inputs)))`. A method may change the stream between the three parts."""

    embedding_width: int
    hidden_width: int
    embedding_std: float = 1.0
    """The initial spread of one embedding entry, for a method that adds tokens of its own."""
    shares_context: bool = False
    """Whether `encode` accepts K stacked copies of a batch, [K * B, ...], that share one `context` of B rows."""

    @abstractmethod
    def embed(self, inputs: Inputs) -> Stream: ...

    @abstractmethod
    def encode(self, stream: Stream) -> Stream: ...

    @abstractmethod
    def head(self, stream: Stream) -> Tensor:
        """Scores [B, C], or [B, T, C] for tagging."""

    def forward(self, inputs: Inputs) -> Tensor:
        return self.head(self.encode(self.embed(inputs)))

    def stack(self, networks: Sequence["Network"]) -> nn.Module | None:
        """One module that computes all these networks at once, or None if a loop over them has to do.

        The module shares their weights. It maps inputs["x"], [B, F] or [K, B, F], to scores [K, C, B].
        """
        return None


class StridedPointwise(nn.Conv2d):
    """A strided 1x1 convolution, computed by subsampling first.

    torch 2.14's own CPU kernel for it corrupts memory in the backward pass when a channels-last input has few channels.
    """

    def forward(self, x: Tensor) -> Tensor:
        # Pooling over single pixels only subsamples. Unlike a slice, it keeps the memory layout.
        subsampled = F.avg_pool2d(x, kernel_size=1, stride=self.stride)
        return F.conv2d(subsampled, self.weight, self.bias)


class Layers:
    """Makes the layers of the MLP and the ResNets. A method subclasses it to swap them for layers of its own."""

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return nn.Linear(inputs, outputs, bias=bias)

    def conv(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        layer_class = nn.Conv2d
        if kernel == 1 and stride > 1:
            layer_class = StridedPointwise
        return layer_class(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)

    def norm1d(self, width: int) -> nn.Module:
        return nn.BatchNorm1d(width)

    def norm2d(self, width: int) -> nn.Module:
        return nn.BatchNorm2d(width)

    def embeddings(self, numbers: nn.Module) -> nn.Module:
        """The module that embeds a table's numbers. `numbers` is the one that a plain network would use."""
        return numbers


PLAIN = Layers()


def times(width: int, factor: float) -> int:
    """A width multiplied by a factor, as a whole number of at least 1."""
    return max(round(width * factor), 1)


class UnsuitableBackbone(UserError):
    """A method's refusal of a backbone. `reason` is a few words for a list of the methods that were left out."""

    def __init__(self, message: str, reason: str = "not for this backbone") -> None:
        super().__init__(message)
        self.reason = reason


class Backbone(Component):
    kinds: ClassVar[frozenset[Kind]]
    suits_bfloat16: ClassVar[bool] = True
    """Whether `precision=auto` trains it in bfloat16 on a GPU."""

    name: str

    @abstractmethod
    def build(self, shape: Shape, outputs: int) -> Network:
        """A newly initialised network. It must not read any file: a stored run is rebuilt by this call too."""

    def for_member(self, member: int) -> "Backbone":
        """The backbone of an ensemble's member, for ensembles of several architectures."""
        return self

    def scaled(self, factor: float) -> "Backbone":
        """The same layout with its layers about `factor` times as wide, for methods that match a number of weights."""
        raise UnsuitableBackbone(
            f"backbone={self.name} has a fixed width, so it cannot be sized to match another model.",
            f"not for backbone={self.name}",
        )

    @property
    def opaque(self) -> bool:
        """Whether its networks give scores alone, with no features that a method could read or change."""
        return False

    def require_features(self, method: str, need: str) -> None:
        """Refuse a method that reads or changes features, if this backbone shows none. `need` says what it does."""
        if self.opaque:
            raise UnsuitableBackbone(
                f"method={method} {need}, and backbone={self.name} shows only its scores. "
                "Choose a method that takes any network, such as deep_ensemble, sane or snapshot.",
                f"not for backbone={self.name}",
            )

    def after(self, preprocessor: object) -> "Backbone":
        """This backbone, adapted to a fitted preprocessor. What it takes from that must be stored in the weights."""
        return self

    @property
    def scalable(self) -> bool:
        """Whether this backbone's class says how to widen and narrow it."""
        return type(self).scaled is not Backbone.scaled  # True if a subclass overrides `scaled`.

    def blueprint(self, resources: Resources) -> Blueprint | None:
        """The encoder whose tokenizer takes the place of the data set's own, if this backbone fine-tunes one."""
        return None

    def load_pretrained(self, network: Network, shape: Shape, resources: Resources) -> None:
        """Copy pretrained weights into a network that is about to be trained."""

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        """The pretrained weights that this backbone depends on."""
        return []

    def encoders(self, resources: Resources) -> list[Pretrained]:
        """Those of the pretrained weights that `columns` reads, and that a stored run therefore needs to predict."""
        return []

    def columns(self, raw: Raw, resources: Resources) -> list[Column]:
        """Inputs that this backbone needs beyond the data set's own, such as a frozen encoder's outputs."""
        return []
