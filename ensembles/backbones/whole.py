"""Networks from other people's code, which are used whole: a batch goes in, and scores come out."""

import torch
from torch import Tensor, nn

from ensembles.backbones.base import Backbone, Network, Stream
from ensembles.core.errors import UserError, first_line
from ensembles.core.examples import Inputs, Shape

TRIAL_ROWS = 3
LONGEST_SUMMARY = 200
"""In characters. An exception's first line is cut to this length."""


class WholeBackbone(Backbone):
    """A backbone whose networks are `WholeNetwork`s."""

    @property
    def opaque(self) -> bool:
        return True


class WholeNetwork(Network):
    """All of `module` counts as the encoder. `front` prepares its inputs."""

    keeps_layout = True
    """It computes in torch's usual memory layout, since code such as `x.view(len(x), -1)` fails in channels-last."""

    def __init__(self, module: nn.Module, outputs: int, front: nn.Module | None = None) -> None:
        super().__init__()
        self.front = nn.Identity() if front is None else front
        self.module = module
        self.embedding_width = outputs
        self.hidden_width = outputs

    def embed(self, inputs: Inputs) -> Stream:
        """The module gets a copy, because members share a batch and it may work in place."""
        x = inputs["x"].clone(memory_format=torch.contiguous_format)
        return Stream(self.front(x))

    def encode(self, stream: Stream) -> Stream:
        return Stream(self.module(stream.values))

    def head(self, stream: Stream) -> Tensor:
        return stream.values


def checked_on_zeros(network: WholeNetwork, shape: Shape, what: str, remedy: str) -> WholeNetwork:
    """The network, once a batch of zeros has shown that it gives scores. That also gives lazy layers their sizes.

    `what` names the network in a message, and `remedy` says what to do if it cannot take the batch.
    """
    batch = [TRIAL_ROWS, *shape.size]
    wanted = [TRIAL_ROWS, network.hidden_width]
    try:
        network.eval()
        with torch.no_grad():
            scores = network({"x": torch.zeros(batch)})
    except Exception as error:
        raise UserError(f"{what} fails on a batch of the shape {batch} ({error_summary(error)}).\n{remedy}") from error
    gives_scores = isinstance(scores, Tensor) and scores.is_floating_point() and list(scores.shape) == wanted
    if not gives_scores:
        given = f"a {type(scores).__name__}"
        if isinstance(scores, Tensor):
            dtype = str(scores.dtype).removeprefix("torch.")
            given = f"a {dtype} tensor {list(scores.shape)}"
        raise UserError(
            f"{what} gives {given} for a batch of the shape {batch}.\n"
            f"It must give one float tensor {wanted}: for each example, as many scores as it was asked for."
        )
    return network.train()


def error_summary(error: BaseException) -> str:
    """An exception's type and first line."""
    line = first_line(error)[:LONGEST_SUMMARY]
    if not line:
        return type(error).__name__
    return f"{type(error).__name__}: {line}"
