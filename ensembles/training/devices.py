"""From the `device` setting to a device that works."""

import ctypes
import os
import platform
from collections.abc import Sequence

import torch

from ensembles.core.console import say_once
from ensembles.core.errors import UserError, first_line

# The numbers of two options of glibc's `mallopt`, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
CPU = torch.device("cpu")
REMEDY = "Check that the card has free memory, and that it and its driver suit this build of torch."


def resolve_device(name: str) -> torch.device:
    """The device of this name, which must work. `auto` is the first GPU that does, and otherwise the CPU."""
    devices = candidates(name)
    if name == "auto":
        return first_working(devices)
    problem = fault(devices[0])
    if problem:
        raise UserError(f"device={name} does not work ({problem}). {REMEDY} Or choose device=cpu.")
    return devices[0]


def candidates(name: str) -> list[torch.device]:
    """The devices that a setting may stand for, best first. None is started, so none is known to work."""
    if name == "cpu":
        return [CPU]
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    meanings = {"auto": ["cpu"], "cpu": ["cpu"]}
    if gpus:
        meanings["auto"] = gpus
        meanings["cuda"] = gpus
    elif apple:
        meanings["auto"] = apple
    for gpu in (*gpus, *apple):
        meanings[gpu] = [gpu]
    if name not in meanings:
        raise UserError(f"device={name} is not available on this machine. Choose from: {', '.join(meanings)}.")
    return [torch.device(meaning) for meaning in meanings[name]]


def first_working(devices: Sequence[torch.device]) -> torch.device:
    """The first of these devices that works, or else the CPU. It warns of each that it passes over."""
    for device in devices:
        problem = fault(device)
        if not problem:
            return device
        say_once(str(device), f"Warning: Going on without {device}, which does not work ({problem}). {REMEDY}")
    return CPU


def fault(device: torch.device) -> str | None:
    """Why a small computation fails on this device, if it does. torch lists a card even if it cannot use it."""
    if device.type == "cpu":
        return None
    # cuBLAS reads this when it starts, and without it no product is deterministic.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()  # Reading the result waits for the device, and so brings out its errors.
    except Exception as error:  # torch has several types for this, AssertionError among them.
        return first_line(error) or type(error).__name__
    return None


def activate(device: torch.device) -> None:
    """Get the process ready to train here."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.init()  # CUDA must be running before its memory counters exist.
        torch.cuda.reset_peak_memory_stats(device)
    elif platform.libc_ver()[0] == "glibc":
        # By default glibc hands every large freed block back to the system, and the next step faults it in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # Blocks of up to 32 MiB come from the heap,
        mallopt(M_TRIM_THRESHOLD, 2**30)  # which keeps up to 1 GiB of free memory.
