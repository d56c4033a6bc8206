"""Hydra's main function: it reads a command line, and calls one job, or many through a launcher."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from ensembles.config import recipes
from ensembles.config.blending import with_candidates
from ensembles.config.compose import compose, explained, resolved
from ensembles.config.loader import remembering
from ensembles.config.overrides import hydra_arguments, key_of, parse, quoted, search_path, values_of
from ensembles.core.choices import CONFIG_DIR, listing
from ensembles.core.errors import UserError

T = TypeVar("T")
SWEPT_SEEDS = "swept_seeds"
"""Beside a job's settings, this key lists the seeds for which its sweep has the same settings."""


@dataclass(frozen=True)
class Launched:
    """What Hydra hands to one job, in whichever process the launcher has chosen."""

    values: dict[str, Any]
    overrides: list[str]
    job_dir: Path | None
    """In a sweep, each job has this folder to itself."""
    pool: int | None
    """This is joblib's `n_jobs`, if joblib is the launcher."""
    swept: tuple[str, ...]
    """These are the overrides whose values the sweep varies."""


@dataclass
class SweepStart:
    """What is known of a sweep before its launcher is built. A change to `pool` reaches the launcher."""

    folder: Path
    runs_dir: Path
    wandb: dict[str, Any]
    device: str
    jobs_per_gpu: int
    pool: int | None
    keeps_logs: bool
    """It is true for a launcher that writes the jobs' output to files."""


_listeners: list[Callable[[SweepStart], None]] = []
"""Hydra builds its callbacks from YAML, so this is how the caller's function reaches `RememberSweep`."""


class RememberSweep(Callback):
    """Hydra calls this in the launching process, before it builds the launcher."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        # Jobs may start in another directory, so they are told the sweep's folder by its absolute path.
        folder, launcher = Path(config.hydra.sweep.dir).expanduser().absolute(), config.hydra.launcher
        with read_write(config.hydra):
            config.hydra.sweep.dir = str(folder)
            config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(str(folder))}")
        places = config.device, config.jobs_per_gpu, launcher.get("n_jobs")
        runs_dir, keeps_logs = Path(config.runs_dir).expanduser(), "submitit" in launcher["_target_"]
        start = SweepStart(folder, runs_dir, resolved(config.wandb), *places, keeps_logs)
        _listeners[-1](start)
        if start.pool is not None:
            launcher.n_jobs = start.pool


def job_values(config: DictConfig, context: Any) -> dict[str, Any]:
    """A job's resolved settings, given its config and Hydra's own settings for it."""
    sources = context.runtime.config_sources
    folders = [each.path for each in sources if each.provider == "command-line" or "searchpath" in each.provider]
    return with_candidates(
        resolved(config), list(context.overrides.task), lambda words, _: compose([*words, *search_path(*folders)])
    )


def _swept_seeds(arguments: Sequence[str]) -> list[int]:
    """The seeds that a command line lists. Other sweepers than Hydra's own may draw theirs, and then it lists none."""
    with contextlib.suppress(UserError):
        seeds = next((values_of(word) for word in reversed(arguments) if word.startswith("seed=")), [])
        return [seed for seed in seeds if type(seed) is int]
    return []


def _swept(arguments: Sequence[str], context: Any) -> tuple[str, ...]:
    """A job's overrides of the keys that are swept on the command line, or in `hydra.sweeper.params`."""
    typed = get_args_parser().parse_args(hydra_arguments(arguments)).overrides
    keys = {key_of(word) for word in typed if parse(word).is_sweep_override()}
    keys.update(key.lstrip("+") for key in context.sweeper.get("params") or ())
    return tuple(word for word in context.overrides.task if key_of(word) in keys)


def run_application(
    arguments: Sequence[str], job: Callable[[Launched], T], on_sweep: Callable[[SweepStart], None]
) -> list[T]:
    """Do what Hydra does with this command line, and return the results of the jobs that ran in this process."""
    results: list[T] = []

    def task(config: DictConfig) -> None:
        context = HydraConfig.get()
        job_dir = Path(context.runtime.output_dir) if context.mode == RunMode.MULTIRUN else None
        pool = context.launcher.get("n_jobs") if job_dir else None
        with contextlib.chdir(context.runtime.cwd):
            values = job_values(config, context) | {SWEPT_SEEDS: _swept_seeds(arguments)}
            results.append(
                job(Launched(values, list(context.overrides.task), job_dir, pool, _swept(arguments, context)))
            )

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Makes Hydra raise its errors, so that they can be put briefly.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    OmegaConf.register_new_resolver("ensembles.choices", listing, replace=True)
    recipes.register()
    given, sys.argv = sys.argv, [sys.argv[0], *hydra_arguments(arguments)]
    _listeners.append(on_sweep)
    try:
        with explained(), remembering():
            hydra.main(str(CONFIG_DIR), "train", version_base="1.3")(task)()
    finally:
        sys.argv = given
        _listeners.pop()
    return results
