"""From the `device` setting to a device that exists."""

import torch

from ensembles.errors import UserError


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


def activate(device: torch.device) -> None:
    """Make this the current GPU and start counting its memory. CUDA must be running before its counters exist."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.init()
        torch.cuda.reset_peak_memory_stats(device)
