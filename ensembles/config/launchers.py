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
"""Slurm's and Ray's names for a number of GPUs, such as num_gpus and gpus_per_node."""
GPU_RESOURCE = re.compile(r"(gres[/:])?(gpu|shard|mps)\b")
"""Slurm's generic resources that are a GPU, or a share of one, such as gpu:a100:1 and gres/shard:2."""
LAUNCHER_KEY = re.compile(r"launcher|hydra[./](launcher|searchpath)")
"""Only overrides of such keys bear on the launcher. The search path may hold the user's own."""


def asks_for_gpus(overrides: Sequence[str]) -> bool | None:
    """Whether the launcher asks a cluster for GPUs. It is None if the jobs stay on this machine."""
    relevant = tuple(word for word in overrides if LAUNCHER_KEY.match(key_of(word)))
    names_a_launcher = any("launcher" in key_of(word) for word in relevant)
    if not names_a_launcher:
        return None
    return _asks_for_gpus(relevant)


def on_a_cluster(overrides: Sequence[str]) -> bool:
    return asks_for_gpus(overrides) is not None


def device_on_cluster(device: str, overrides: Sequence[str]) -> str:
    """The type of device that a cluster's jobs will train on, given the setting `device`."""
    if device == "auto":
        return "cuda" if asks_for_gpus(overrides) else "cpu"
    device_type, _, _index = device.partition(":")
    return device_type


@cache
def _asks_for_gpus(overrides: tuple[str, ...]) -> bool | None:
    with own_hydra():
        config = hydra.compose("train", as_typed(overrides), return_hydra_config=True)
    launcher = config.hydra.launcher
    class_name = launcher["_target_"].split(".")[-1]
    if class_name in ON_THIS_MACHINE:
        return None
    return _names_gpus("launcher", OmegaConf.to_container(launcher))


def _names_gpus(key: str, value: Any) -> bool:
    """Whether a setting, or one inside it, asks for a GPU, as `gres: gpu:a100:1` and `num_gpus: 0.5` do."""
    if isinstance(value, Mapping):
        return any(_names_gpus(inner_key, inner_value) for inner_key, inner_value in value.items())
    if key == "gres":
        resources = str(value).split(",")
        return any(GPU_RESOURCE.match(resource) and not resource.endswith(":0") for resource in resources)
    return bool(GPU_COUNT.fullmatch(key) and value)
