"""One job of a launch, in whichever process the launcher gives it."""

import math
import multiprocessing
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ensembles.config import RunConfig, parse_config
from ensembles.console import say
from ensembles.errors import UserError
from ensembles.launch.leases import leased
from ensembles.launch.outcome import LAUNCH_FILE, Outcome
from ensembles.run import Run
from ensembles.store.atomic import write_bytes
from ensembles.store.runs import RunFolder

Work = Callable[[RunConfig, Outcome], None]
"""Trains with the leased device, and tells the outcome its run's folder."""


def run_job(
    values: Mapping[str, Any], overrides: list[str], job_dir: Path | None, pool: int | None, work: Work | None = None
) -> Outcome:
    """Train one run, and report a failure in place of raising it, so that the rest of a sweep goes on.

    `job_dir` is the job's own folder in a sweep. `pool` is joblib's `n_jobs`, if that is the launcher.
    """

    def train(config: RunConfig, outcome: Outcome) -> None:
        run = Run.of(config)
        outcome.folder = str(run.folder.path)
        run.result(launched=(job_dir.parent / LAUNCH_FILE).stat().st_mtime if job_dir else math.inf)

    if job_dir:
        Outcome(overrides, error="Unfinished: its process was killed, or is still at work.", ended=False).save(job_dir)
    if job_dir is None or pool is None or sys.platform != "linux":
        return _attempt(work or train, values, overrides, job_dir, pool)

    # joblib ends all its workers when one dies, so a child process takes the risk. Its exit also frees the GPU.
    def in_child() -> None:
        with suppress(KeyboardInterrupt):
            _attempt(work or train, values, overrides, job_dir, pool)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    try:
        child.join()
    finally:
        child.join()  # After Ctrl-C, it is writing its checkpoint.
    if child.exitcode:
        error = f"The job's process died with code {child.exitcode}. Code -9 often means that memory ran out."
        say(f"Error in {' '.join(overrides)}: {error}")
        Outcome(overrides, error=error).save(job_dir)
    return Outcome.load(job_dir)


def _attempt(
    work: Work, values: Mapping[str, Any], overrides: list[str], job_dir: Path | None, pool: int | None
) -> Outcome:
    outcome = Outcome(overrides)
    try:
        with leased(parse_config(values), pool) as config:
            work(config, outcome)
    except KeyboardInterrupt:
        if job_dir:
            Outcome(overrides, error="Interrupted.").save(job_dir)
        raise
    except (Exception, SystemExit) as error:
        if _from_launcher(error):
            raise
        outcome.error = _describe(error)
        if outcome.folder and (file := RunFolder(Path(outcome.folder)).error_file).exists():
            outcome.traceback_file = str(file)
        elif job_dir:
            outcome.traceback_file = str(job_dir / "error.txt")
            with suppress(UserError):  # The error may be that the disk is full.
                write_bytes(job_dir / "error.txt", traceback.format_exc().encode())
        if not isinstance(error, UserError) and not _out_of_memory(error):
            traceback.print_exc()
        say(f"Error{' in ' + ' '.join(overrides) if job_dir else ''}: {outcome.error}")
    if job_dir:
        outcome.save(job_dir)
    return outcome


def _from_launcher(error: BaseException) -> bool:
    """Whether a launcher's signal handler raised this to end or requeue the job, which is no failure of the run."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return modules[-1].partition(".")[0] in ("submitit", "ray")


def _out_of_memory(error: BaseException) -> bool:
    """On the CPU and on MPS, torch raises a plain RuntimeError."""
    said = isinstance(error, RuntimeError) and re.search("can't allocate memory|out of memory", str(error))
    return bool(said) or isinstance(error, torch.OutOfMemoryError | MemoryError)


def _describe(error: BaseException) -> str:
    if _out_of_memory(error):
        return "Memory ran out. Lower train.batch_size, K, the backbone's size, or jobs_per_gpu."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
