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
    files = sorted(PACKAGE.rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])


def describe(device: torch.device, source: str) -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in ("torch", "numpy", "scikit-learn", "hydra-core")}
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()
    return {
        "commit": _commit(),
        "source": source,
        "versions": {"ensembles": __version__, "python": platform.python_version(), **versions},
        "device": device.type,
        "hardware": hardware,
        "threads": torch.get_num_threads(),
    }


def peak_memory(device: torch.device) -> int | None:
    """Bytes: the run's peak on a GPU, the process's peak resident size otherwise."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return None
    with suppress(OSError):  # Linux's getrusage would include the peak of the process that started this one.
        status = Path("/proc/self/status").read_bytes()
        match = re.search(rb"VmHWM:\s*(?P<kibibytes>\d+)", status)
        if match:
            return int(match["kibibytes"]) * 1024
    import resource  # Windows has no such module.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "darwin":  # macOS counts bytes, and the others kibibytes.
        return peak
    return peak * 1024


@cache
def _commit() -> str | None:
    """The checkout's commit, marked if code or configs differ from it. Writing the results does not count."""
    if not (PACKAGE.parent / ".git").exists():
        return None
    try:
        commit = _git("rev-parse", "HEAD")
        changes = _git("status", "--porcelain", "--", PACKAGE.name, "configs")
    except (OSError, subprocess.CalledProcessError):
        return None
    if changes:
        return f"{commit}-dirty"
    return commit


def _git(*arguments: str) -> str:
    # Without its optional locks, `git status` cannot get in the way of the user's own git commands.
    command = ["git", "--no-optional-locks", *arguments]
    process = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True, check=True)
    return process.stdout.strip()


def _processor() -> str:
    cpu_info = Path("/proc/cpuinfo")  # On Linux, `platform` knows only the architecture.
    if cpu_info.exists():
        for line in cpu_info.read_text().splitlines():
            if line.startswith("model name"):
                _, _, name = line.partition(":")
                return name.strip()
    return platform.processor() or platform.machine()
