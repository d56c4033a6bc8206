"""torch's switches for rounding and determinism on a GPU. They hold for the whole process, so we only borrow them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

T = TypeVar("T")


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Within the block, float32 is not cut to TF32's ten bits, as a GPU's convolutions and LSTMs are by default."""
    if device.type != "cuda":
        yield
        return
    backends: Any = torch.backends
    operations = (backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    # torch has an older and a newer set of switches, and parts of it fail unless they agree. Setting an older one
    # overwrites the newer ones, so those are set last, and restored last.
    with ExitStack() as restore:
        for operation in operations:
            restore.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        matmul_precision = _read_older_switch(torch.get_float32_matmul_precision, default="highest")
        restore.callback(torch.set_float32_matmul_precision, matmul_precision)
        allowed_tf32 = _read_older_switch(lambda: backends.cudnn.allow_tf32, default=True)
        restore.callback(setattr, backends.cudnn, "allow_tf32", allowed_tf32)

        torch.set_float32_matmul_precision("highest")
        backends.cudnn.allow_tf32 = False
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


def _read_older_switch(read: Callable[[], T], default: T) -> T:
    """The value of one of the older switches. torch refuses to give it once a program has set only the newer ones."""
    try:
        return read()
    except RuntimeError:
        return default


@contextmanager
def training_numerics(device: torch.device, plain: bool) -> Iterator[None]:
    """The switches for training. `plain` asks for the same bits on every run, and otherwise cuDNN tunes its kernels."""
    if device.type != "cuda":
        yield
        return
    with full_float32(device), ExitStack() as restore:
        restore.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        restore.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        torch.backends.cudnn.benchmark = not plain
        torch.use_deterministic_algorithms(plain)
        yield
