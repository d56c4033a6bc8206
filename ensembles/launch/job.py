"""One job of a launch, in whichever process the launcher gives it."""

import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ensembles.config import parse_config
from ensembles.console import say
from ensembles.errors import UserError
from ensembles.launch.leases import leased
from ensembles.launch.outcome import Outcome
from ensembles.run import Run
from ensembles.store.atomic import write_bytes


def run_job(values: Mapping[str, Any], overrides: list[str], job_dir: Path | None, neighbours: int) -> Outcome:
    """Train one run, and report a failure in place of raising it, so that the rest of a sweep goes on.

    `job_dir` is the job's own folder in a sweep. `neighbours` is how many jobs share this machine at a time.
    """
    outcome, run = Outcome(overrides), None
    if job_dir:
        Outcome(overrides, error="The job's process ended before the run did.", ended=False).save(job_dir)
    try:
        with leased(parse_config(values), neighbours) as config:
            run = Run.of(config)
            outcome.folder = str(run.folder.path)
            run.result()
    except (Exception, SystemExit) as error:
        if _from_launcher(error):
            raise
        outcome.error = _describe(error)
        if run and run.folder.error_file.exists():
            outcome.traceback_file = str(run.folder.error_file)
        elif job_dir:
            outcome.traceback_file = str(job_dir / "error.txt")
            with suppress(UserError):  # The error may be that the disk is full.
                write_bytes(job_dir / "error.txt", traceback.format_exc().encode())
        if not isinstance(error, UserError | torch.OutOfMemoryError):
            traceback.print_exc()
        say(f"Error{' in ' + ' '.join(overrides) if job_dir else ''}: {outcome.error}")
    if job_dir:
        outcome.save(job_dir)
    return outcome


def _from_launcher(error: BaseException) -> bool:
    """Whether a launcher's signal handler raised this to end or requeue the job, which is no failure of the run."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return modules[-1].partition(".")[0] in ("submitit", "ray")


def _describe(error: BaseException) -> str:
    if isinstance(error, torch.OutOfMemoryError):
        return "The device ran out of memory. Lower train.batch_size, K or jobs_per_gpu."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
