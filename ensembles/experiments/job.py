"""One seed of one cell, in whichever process the launcher gives it: tune if asked, train, and leave an outcome."""

import math
import multiprocessing
import re
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ensembles.config.application import SWEPT_SEEDS
from ensembles.config.check import parse_config
from ensembles.core.component import Options
from ensembles.core.console import say, working_on
from ensembles.core.errors import OutOfTime, UserError
from ensembles.experiments.cells import Tuning
from ensembles.experiments.leases import leased
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.tables.recording import Recording
from ensembles.experiments.tuning.search import Search
from ensembles.run import Run, RunConfig
from ensembles.store.atomic import write_bytes
from ensembles.store.runs import RunFolder

LAUNCH_FILE = "multirun.yaml"
"""Hydra writes it into a sweep's folder when the sweep is launched."""


class Job(Options):
    overrides: list[str]
    values: dict[str, Any]
    """These are the settings that the overrides give, before any tuning, and the seeds of the job's sweep."""
    swept: tuple[str, ...] = ()
    """These of its overrides tell it from the other jobs of its command. Its lines name them."""
    tuning: Tuning | None = None
    deadline: float | None = None
    """At this time of the clock, its training gives up."""
    planned_at: float | None = None
    """A plan may launch several times. `force` spares what it has trained since this time, such as a blend's parts."""
    recording: Recording | None = None
    """For a table's cell, the job stores its record at once, so that no stop of the whole command can lose it."""

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if key != SWEPT_SEEDS}

    def work(self, config: RunConfig, outcome: Outcome, launched: float) -> None:
        """Do the job with a config that has its leased device, and tell the outcome what is known as it goes."""
        if self.deadline and time.time() >= self.deadline:
            raise OutOfTime("The time limit was reached before this run began.")
        untuned = config
        if tuning := self.tuning:
            search = Search.of(self.overrides, tuning, config.device)
            anew = config.force and search.split_of(config.seed) == config.seed
            with working_on(replace(search.run, config=config, swept=self.swept).title):
                outcome.tuned = search.tuned(config.seed, anew, self.deadline or math.inf)
            if not tuning.then_train:
                return
            config = search.config(config.seed, outcome.tuned)
        run = Run.of(config)
        outcome.folder = str(run.folder.path)
        run = replace(run, deadline=self.deadline or math.inf, sweep_runs=self._alike(run, launched), swept=self.swept)
        run.result(min(launched, self.planned_at or math.inf))
        if self.recording:
            group = Run.of(untuned).group if tuning else run.group
            self.recording.store(outcome, group)

    def _alike(self, run: Run, launched: float) -> int:
        """How many of this run's seeds the sweep had to train when it was launched. All its jobs count the same."""
        others = map(run.folder_of, set(self.values.get(SWEPT_SEEDS, ())) - {run.config.seed})
        return 1 + sum(run.config.force or not folder.finished_before(launched) for folder in others)


def run_job(job: Job, job_dir: Path | None, pool: int | None) -> Outcome:
    """Do one job, and report a failure in place of raising it, so that the rest of a sweep goes on.

    `job_dir` is the job's own folder in a sweep. `pool` is joblib's `n_jobs`, if that is the launcher.
    """
    if job_dir:
        error = "Unfinished: its process was killed, or is still at work."
        Outcome(overrides=job.overrides, error=error, ended=False).save(job_dir)
    if job_dir is None or pool is None or sys.platform != "linux":
        return _attempt(job, job_dir, pool)

    # joblib ends all its workers when one dies, so a child process takes the risk. Its exit also frees the GPU.
    def in_child() -> None:
        with suppress(KeyboardInterrupt):
            _attempt(job, job_dir, pool)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    try:
        child.join()
    finally:
        child.join()  # After Ctrl-C, it is writing its checkpoint.
    if child.exitcode:
        error = f"The job's process died with code {child.exitcode}. Code -9 often means that memory ran out."
        say(f"Error in {' '.join(job.overrides)}: {error}")
        Outcome(overrides=job.overrides, error=error).save(job_dir)
    return Outcome.load(job_dir)


def _attempt(job: Job, job_dir: Path | None, pool: int | None) -> Outcome:
    outcome = Outcome(overrides=job.overrides)
    try:
        with leased(parse_config(job.settings), pool) as config:
            job.work(config, outcome, (job_dir.parent / LAUNCH_FILE).stat().st_mtime if job_dir else math.inf)
    except KeyboardInterrupt:
        if job_dir:
            Outcome(overrides=job.overrides, error="Interrupted.").save(job_dir)
        raise
    except (Exception, SystemExit) as error:
        if _from_launcher(error):
            raise
        outcome.error, outcome.out_of_time = _describe(error), isinstance(error, OutOfTime)
        if outcome.folder and (file := RunFolder(Path(outcome.folder)).error_file).exists():
            outcome.traceback_file = str(file)
        elif job_dir:
            outcome.traceback_file = str(job_dir / "error.txt")
            with suppress(UserError):  # The error may be that the disk is full.
                write_bytes(job_dir / "error.txt", traceback.format_exc().encode())
        if not isinstance(error, UserError) and not _out_of_memory(error):
            traceback.print_exc()
        if not outcome.out_of_time:
            say(f"Error{' in ' + ' '.join(job.overrides) if job_dir else ''}: {outcome.error}")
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
