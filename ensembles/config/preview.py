"""The jobs that a command line of `train.py` stands for, worked out without launching them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hydra._internal.utils import get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from ensembles.config.application import job_values
from ensembles.config.compose import expanded, own_hydra
from ensembles.config.launchers import ON_THIS_MACHINE
from ensembles.config.overrides import hydra_arguments

Jobs = Iterator[tuple[list[str], dict[str, Any]]]


class Preview(NamedTuple):
    sweep: bool
    jobs: Jobs
    """These are each job's overrides and resolved settings. They are composed one by one, as they are asked for."""


def preview(arguments: Sequence[str]) -> Preview | None:
    """None if the command is faulty, or does more than to run a grid of jobs, as with `--help` or another sweeper."""
    flags = vars(get_args_parser().parse_args(hydra_arguments(arguments)))
    overrides, multirun, config_dir = flags.pop("overrides"), flags.pop("multirun"), flags.pop("config_dir")
    if any(flags.values()):
        return None
    with suppress(Exception), own_hydra(Path(config_dir) if config_dir else None) as loader:  # Launching reports it.
        config = loader.load_configuration("train", overrides, RunMode.MULTIRUN if multirun else RunMode.RUN)
        sweep = multirun or config.hydra.mode == RunMode.MULTIRUN
        if _is_plain(config, sweep):
            return Preview(sweep, _jobs(loader, expanded(overrides, loader) if sweep else [overrides]))
    return None


def _is_plain(config: DictConfig, sweep: bool) -> bool:
    """Whether all that launching does is to run a grid of jobs on this machine, with no callback and no wandb table."""
    context = config.hydra
    grid = context.sweeper["_target_"].endswith(".BasicSweeper") and not context.sweeper.params
    silent = list(context.callbacks) == ["remember_sweep"] and not (sweep and config.wandb.mode != "disabled")
    here = context.launcher["_target_"].endswith(ON_THIS_MACHINE)
    return grid and silent and here and context.mode != RunMode.RUN


def _jobs(loader: ConfigLoader, commands: Sequence[Sequence[str]]) -> Jobs:
    for words in commands:
        config = loader.load_configuration("train", list(words), RunMode.RUN)
        with open_dict(config):
            context = config.pop("hydra")
        if context.job.env_set:
            raise ValueError("hydra.job.env_set may change the settings, but only once the job has started")
        yield list(context.overrides.task), job_values(config, context)
