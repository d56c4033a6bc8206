"""Precision and compilation: what is chosen for a device, and how it is put around a training step."""

import importlib.util
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from ensembles.core.console import say, warn
from ensembles.core.errors import UserError, first_line

Precision = Literal["float32", "bfloat16"]
STEPS_THAT_REPAY_COMPILING = 10_000
"""Counted over a run's networks. Compiling takes about a minute, and saves a few milliseconds on each."""
STEPS_THAT_REPAY_A_WHOLE_STEP = {"cpu": 30_000, "cuda": 10_000}
"""Counted over the runs that share the code. On a CPU, compiling takes half a minute and saves 1 ms or more a step."""


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 in hardware. Older cards emulate it, more slowly than they compute float32."""
    if device.type != "cuda":
        return False
    major, _ = torch.cuda.get_device_capability(device)
    return major >= 8  # Ampere, or newer.


def choose_precision(asked: Precision | Literal["auto"], device: torch.device, benefits: bool) -> Precision:
    """`benefits` says whether the network gains from bfloat16."""
    if asked == "auto":
        return "bfloat16" if benefits and has_bfloat16(device) else "float32"
    if asked == "bfloat16" and device.type != "cpu" and not has_bfloat16(device):
        raise UserError(f"precision=bfloat16 is not supported by {device}. Choose from: auto, float32.")
    return asked


@dataclass(frozen=True)
class Acceleration:
    precision: Precision = "float32"
    compile: bool | Literal["auto"] = False
    plain: bool = False
    """No fast path at all: members one by one, in the usual memory layout, with unfused optimisers."""
    sweep_runs: int = 1
    """How many runs of the sweep differ from this one in their seed alone, and so can share its compiled code."""

    def autocast(self, device: torch.device) -> AbstractContextManager[Any]:
        if self.precision == "bfloat16":
            return torch.autocast(device.type, torch.bfloat16)
        return nullcontext()

    def lay_out(self, module: nn.Module) -> None:
        """Image batches are channels-last, and convolutions are faster if their weights are too.

        A module whose `keeps_layout` is true is left alone, with all that is in it. So are weights on Apple's GPUs,
        where BatchNorm's gradient is wrong in that layout in torch 2.9 to 2.13.
        """
        if self.plain or getattr(module, "keeps_layout", False):
            return
        if isinstance(module, nn.Conv2d) and not module.weight.is_mps:
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        for child in module.children():
            self.lay_out(child)

    def compiles(self, device: torch.device, steps: int) -> bool:
        if self.compile != "auto":
            return self.compile
        return device.type == "cuda" and steps >= STEPS_THAT_REPAY_COMPILING and _has_triton(device)

    def compiles_whole(self, device: torch.device, steps: int) -> bool:
        """Whether to make a whole step one graph, in a run of about this many steps."""
        if self.compile != "auto":
            return self.compile
        steps_needed = STEPS_THAT_REPAY_A_WHOLE_STEP.get(device.type, math.inf)
        if steps * self.sweep_runs < steps_needed:
            return False
        return device.type == "cpu" or _has_triton(device)

    def replays(self, device: torch.device) -> bool:
        """Whether compiled code is captured as CUDA graphs, which only `compile=true` asks for.

        A capture that fails can leave CUDA's random generator unusable for the rest of the process.
        """
        return device.type == "cuda" and self.compile is True


def _has_triton(device: torch.device) -> bool:
    """Whether Triton, which writes the compiler's GPU kernels, is installed and supports this card."""
    if importlib.util.find_spec("triton") is None:
        return False
    major, _ = torch.cuda.get_device_capability(device)
    return major >= 7  # Volta, or newer.


@contextmanager
def compiled(networks: Sequence[nn.Module], replay: bool) -> Iterator[None]:
    """Compile these networks' training passes, as CUDA graphs if `replay`. Their shapes must be the same at each step.

    Evaluation stays as it is, and so do the random numbers.
    """
    if networks:
        say("Compiling the training step; compile=false skips this.")
        torch.compiler.reset()  # The jobs of a sweep share a process, and its limit on recompilations.
    options = {"triton.cudagraphs": replay, "fallback_random": True}  # The latter keeps torch's own random numbers.
    for network in networks:
        # This hides the class's `forward` for one network, and leaves the names in its state dict as they are.
        vars(network)["forward"] = _for_training(network, options)
    try:
        yield
    finally:
        for network in networks:
            vars(network).pop("forward", None)


def give_up_compiling(networks: Sequence[nn.Module], error: Exception) -> None:
    """Say why compiling failed, and let these networks go on as they were written."""
    warn(f"Going on without compiling, which failed: {first_line(error)}")
    for network in networks:
        vars(network).pop("forward", None)


def _for_training(network: nn.Module, options: dict[str, Any]) -> Callable[..., Any]:
    """A `forward` that is compiled while the network trains, and runs as it was written at other times."""
    from torch._dynamo.exc import TorchDynamoException
    from torch.utils._python_dispatch import is_in_torch_dispatch_mode

    eager = network.forward
    fast = torch.compile(network.forward, dynamic=False, options=options)

    def forward(*arguments: Any) -> Any:
        training = network.training and torch.is_grad_enabled()
        # The FLOP counter is a dispatch mode, and must see the operations one by one.
        if not training or is_in_torch_dispatch_mode():
            return eager(*arguments)
        try:
            return fast(*arguments)
        except TorchDynamoException as error:
            give_up_compiling([network], error)
            return eager(*arguments)

    return forward
