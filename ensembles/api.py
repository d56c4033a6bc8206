"""`ensembles.train` and `ensembles.load`: the command line's runs, from Python."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf.errors import ConfigAttributeError

from ensembles.cli import composer
from ensembles.config import RunConfig, parse_config
from ensembles.errors import UserError
from ensembles.launch.leases import leased
from ensembles.run import Run
from ensembles.seeding import private_randomness
from ensembles.serving.trained import TrainedRun

GROUPS = ("method", "backbone", "dataset", "loss", "budget")
Choice = str | Mapping[str, Any]
"""A config's name, or its settings with the name under "name"."""
_shipped = lru_cache(maxsize=16)(composer)


@private_randomness()
def train(
    *overrides: str,
    method: Choice | None = None,
    dataset: Choice | None = None,
    backbone: Choice | None = None,
    K: int | None = None,
    seed: int | None = None,
    budget: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> TrainedRun:
    """Train one run, or resume it, or find it finished, exactly as `ensembles train` does.

    `overrides` are written as on the command line. A keyword sets the setting of its name, and a dictionary several
    below it, as in `train={"epochs": 5}`. `config_dir` holds further configs, like `--config-dir`.
    """
    named = {"method": method, "dataset": dataset, "backbone": backbone, "K": K, "seed": seed, "budget": budget}
    given = {key: value for key, value in named.items() if value is not None} | settings
    with leased(configure(overrides, given, config_dir)) as config:
        run = Run.of(config)
        run.result()
    return TrainedRun.load(run.folder.path.absolute(), str(run.resources.device))


def load(run: str | os.PathLike[str], device: str = "cpu", data_dir: str | Path | None = None) -> TrainedRun:
    """The finished run in this folder. `data_dir` is where its frozen encoder is, if it has one that has moved."""
    return TrainedRun.load(Path(run), device, data_dir)


def configure(
    overrides: tuple[str, ...], settings: Mapping[str, Any], config_dir: str | os.PathLike[str] | None = None
) -> RunConfig:
    values = dict(_flat(settings))
    chosen = [f"{group}={values.pop(key)}" for group in GROUPS for key in (group, f"{group}.name") if key in values]
    if config_dir is None:
        resolve = _shipped((*chosen, *overrides))
    else:
        folder = Path(config_dir).expanduser().absolute().as_posix().replace("'", "\\'")
        resolve = composer([*chosen, *overrides, f"hydra.searchpath=['file://{folder}']"])
    try:
        return parse_config(resolve(values))
    except UserError as error:
        if isinstance(cause := error.__cause__, ConfigAttributeError):
            raise UserError(f"There is no setting {cause.full_key}.") from cause
        raise


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _literal(value)


def _literal(value: Any) -> Any:
    """As a config holds it. There, `${` would start a reference to another setting."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_literal(each) for each in value]
    return os.fspath(value).replace("${", "\\${") if isinstance(value, str | os.PathLike) else value
