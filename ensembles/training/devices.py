"""From the `device` setting to a device that exists."""

import ctypes
import os
import platform

import torch

from ensembles.core.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def resolve_device(name: str) -> torch.device:
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    available = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if torch.backends.mps.is_available():
        available.append("mps")
    if name == "auto":
        name = "cuda" if gpus else available[-1]
    if name not in available:
        raise UserError(f"device={name} is not available on this machine. Choose from: auto, {', '.join(available)}.")
    return torch.device("cuda:0" if name == "cuda" else name)


def activate(device: torch.device, plain: bool = False) -> None:
    """Get the process ready to train here. `plain` asks for the same bits on every run, at a cost in speed."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Without it, no product is deterministic.
        torch.cuda.set_device(device)
        torch.cuda.init()  # CUDA must be running before its memory counters exist.
        torch.cuda.reset_peak_memory_stats(device)
        torch.use_deterministic_algorithms(plain)
        torch.backends.cudnn.benchmark = not plain
        torch.backends.cudnn.allow_tf32 = False  # float32 means float32.
    elif platform.libc_ver()[0] == "glibc":
        # By default glibc hands every large freed block back to the system, and the next step faults it in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 2**30)
