"""What the launcher's settings say about the machines that will do the jobs."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import hydra
from omegaconf import OmegaConf

from ensembles.config.compose import own_hydra
from ensembles.config.overrides import as_typed, key_of

ON_THIS_MACHINE = ("BasicLauncher", "JoblibLauncher", "LocalLauncher")
GPU_COUNT = re.compile(r"(num_)?gpus([-_]per[-_]\w+)?")
"""Slurm's and Ray's names for a number of GPUs."""


def asks_for_gpus(overrides: Sequence[str]) -> bool | None:
    """Whether the launcher asks a cluster for GPUs. It is None if the jobs stay on this machine."""
    chosen = tuple(word for word in overrides if re.match(r"launcher|hydra[./](launcher|searchpath)", key_of(word)))
    return _asks_for_gpus(chosen) if any("launcher" in key_of(word) for word in chosen) else None


@cache
def _asks_for_gpus(overrides: tuple[str, ...]) -> bool | None:
    with own_hydra():
        launcher = hydra.compose("train", as_typed(overrides), return_hydra_config=True).hydra.launcher
    if launcher["_target_"].rpartition(".")[2] in ON_THIS_MACHINE:
        return None
    return _names_gpus("launcher", OmegaConf.to_container(launcher))


def _names_gpus(key: str, value: Any) -> bool:
    """Whether a setting, or one inside it, is such as `gres: gpu:a100:1` or `num_gpus: 0.5`."""
    if isinstance(value, Mapping):
        return any(_names_gpus(*item) for item in value.items())
    if key == "gres":
        return any(re.match(r"(gres[/:])?(gpu|shard|mps)\b(?!.*:0$)", each) for each in str(value).split(","))
    return bool(GPU_COUNT.fullmatch(key) and value)
