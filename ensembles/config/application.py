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
    """The job's overrides of the keys whose values the sweep varies."""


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
        folder = Path(config.hydra.sweep.dir).expanduser().absolute()
        with read_write(config.hydra):
            config.hydra.sweep.dir = str(folder)
            config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(str(folder))}")

        launcher = config.hydra.launcher
        start = SweepStart(
            folder=folder,
            runs_dir=Path(config.runs_dir).expanduser(),
            wandb=resolved(config.wandb),
            device=config.device,
            jobs_per_gpu=config.jobs_per_gpu,
            pool=launcher.get("n_jobs"),
            keeps_logs="submitit" in launcher["_target_"],
        )
        on_sweep = _listeners[-1]
        on_sweep(start)
        if start.pool is not None:
            launcher.n_jobs = start.pool


def job_values(config: DictConfig, context: Any) -> dict[str, Any]:
    """A job's resolved settings, given its config and Hydra's own settings for it."""
    users_folders = []
    for source in context.runtime.config_sources:
        if source.provider == "command-line" or "searchpath" in source.provider:  # --config-dir, or hydra.searchpath
            users_folders.append(source.path)

    def compose_candidate(overrides: Sequence[str], own_overrides: Sequence[str]) -> dict[str, Any]:
        return compose([*overrides, *search_path(*users_folders)])

    return with_candidates(resolved(config), list(context.overrides.task), compose_candidate)


def _swept_seeds(arguments: Sequence[str]) -> list[int]:
    """The seeds that a command line lists. There are none if a sweeper draws them, as from an interval."""
    seed_overrides = [word for word in arguments if word.startswith("seed=")]
    if not seed_overrides:
        return []
    try:
        seeds = values_of(seed_overrides[-1])
    except UserError:
        return []
    return [seed for seed in seeds if type(seed) is int]


def _swept(arguments: Sequence[str], context: Any) -> tuple[str, ...]:
    """A job's overrides of the keys that are swept on the command line, or in `hydra.sweeper.params`."""
    command_line = get_args_parser().parse_args(hydra_arguments(arguments))
    keys = {key_of(word) for word in command_line.overrides if parse(word).is_sweep_override()}
    sweeper_params = context.sweeper.get("params") or ()
    keys.update(key.lstrip("+") for key in sweeper_params)
    return tuple(word for word in context.overrides.task if key_of(word) in keys)


def run_application(
    arguments: Sequence[str], job: Callable[[Launched], T], on_sweep: Callable[[SweepStart], None]
) -> list[T]:
    """Do what Hydra does with this command line, and return the results of the jobs that ran in this process."""
    results: list[T] = []

    def task(config: DictConfig) -> None:
        context = HydraConfig.get()
        job_dir = None
        pool = None
        if context.mode == RunMode.MULTIRUN:
            job_dir = Path(context.runtime.output_dir)
            pool = context.launcher.get("n_jobs")
        # A launcher may start the job elsewhere, and the user's relative paths are meant from where they typed them.
        with contextlib.chdir(context.runtime.cwd):
            values = job_values(config, context)
            launched = Launched(
                values=values | {SWEPT_SEEDS: _swept_seeds(arguments)},
                overrides=list(context.overrides.task),
                job_dir=job_dir,
                pool=pool,
                swept=_swept(arguments, context),
            )
            results.append(job(launched))

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Makes Hydra raise its errors, so that they can be put briefly.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    OmegaConf.register_new_resolver("ensembles.choices", listing, replace=True)
    recipes.register()
    original_argv = sys.argv
    sys.argv = [sys.argv[0], *hydra_arguments(arguments)]  # Hydra reads its arguments from nowhere else.
    _listeners.append(on_sweep)
    try:
        with explained(), remembering():
            as_application = hydra.main(str(CONFIG_DIR), "train", version_base="1.3")
            application = as_application(task)
            application()
    finally:
        sys.argv = original_argv
        _listeners.pop()
    return results
