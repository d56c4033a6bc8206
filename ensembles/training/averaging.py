"""A running average of the weights, which is validated and kept in place of the noisier weights that are trained."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

BATCH_NORM_STATISTICS = ("running_mean", "running_var")


class RunningAverage:
    """An average over about the last `share` of the steps so far, so its window grows. With 0, it does nothing."""

    def __init__(self, parameters: Iterable[Tensor], module: nn.Module, share: float) -> None:
        """It averages the parameters, and the BatchNorm statistics in `module` that go with them."""
        statistics = [buffer for name, buffer in module.named_buffers() if name.endswith(BATCH_NORM_STATISTICS)]
        self.share = share
        self.live: list[Tensor] = []
        """The tensors that training changes. They share their memory with the module's."""
        if share:
            self.live = [tensor.detach() for tensor in (*parameters, *statistics)]
        self.means = [tensor.clone() for tensor in self.live]

    def update(self, steps_before: int) -> None:
        if self.live:
            weight_of_newest = 1 / (1 + self.share * steps_before)
            torch._foreach_lerp_(self.means, self.live, weight_of_newest)

    def restore(self, means: Sequence[Tensor]) -> None:
        _copy(means, self.means)

    def apply(self) -> None:
        """Give the module the averaged weights for good."""
        _copy(self.means, self.live)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Give the module the averaged weights within this block."""
        trained = [tensor.clone() for tensor in self.live]
        self.apply()
        try:
            yield
        finally:
            _copy(trained, self.live)


def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
