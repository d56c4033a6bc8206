"""What a record says about the code and the machine that made it."""

import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ensembles.core.digest import digest
from ensembles.core.version import __version__

PACKAGE = Path(__file__).parents[1]


def source_digest(user_code: Mapping[str, str] | None = None) -> str:
    """Hash of this package's source, and of the user's code if a run has any."""
    return digest(_package_digest(), user_code or {})[:16]


@cache
def _package_digest() -> str:
    return digest([file.read_text(encoding="utf-8") for file in sorted(PACKAGE.rglob("*.py"))])


def describe(device: torch.device, source: str) -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in ("torch", "numpy", "scikit-learn", "hydra-core")}
    return {
        "commit": _commit(),
        "source": source,
        "versions": {"ensembles": __version__, "python": platform.python_version(), **versions},
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else _processor(),
        "threads": torch.get_num_threads(),
    }


def peak_memory(device: torch.device) -> int | None:
    """Bytes: the run's peak on a GPU, the process's peak resident size otherwise."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return None
    with suppress(OSError):  # Linux's getrusage would include the peak of the process that started this one.
        if found := re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes()):
            return int(found[1]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@cache
def _commit() -> str | None:
    if not (PACKAGE.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(":")[2].strip() if names else platform.processor() or platform.machine()
