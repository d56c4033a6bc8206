"""One seed of one cell, in whichever process the launcher gives it: tune if asked, train, and leave an outcome."""

import math
import multiprocessing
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
    """The overrides in which it differs from the other jobs of its command. What it prints names them."""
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
        deadline = self.deadline or math.inf
        if time.time() >= deadline:
            raise OutOfTime("The time limit was reached before this run began.")

        untuned = config
        if self.tuning:
            search = Search.of(self.overrides, self.tuning, config.device)
            # Seeds may share one search. Only the seed whose split it uses starts it anew.
            restart = config.force and search.split_of(config.seed) == config.seed
            untuned_run = replace(search.run, config=config, swept=self.swept)
            with working_on(untuned_run.title):
                outcome.tuned = search.tuned(config.seed, restart, deadline)
            if not self.tuning.then_train:
                return
            config = search.config(config.seed, outcome.tuned)

        run = Run.of(config)
        outcome.folder = str(run.folder.path)
        sweep_runs = self._seeds_to_train(run, launched)
        run = replace(run, deadline=deadline, sweep_runs=sweep_runs, swept=self.swept)
        command_began = launched
        if self.planned_at:
            command_began = min(launched, self.planned_at)
        run.result(command_began)

        if self.recording:
            if self.tuning:  # Each seed may choose other settings, so the records go by the untuned ones.
                group = Run.of(untuned).group
            else:
                group = run.group
            self.recording.store(outcome, group)

    def _seeds_to_train(self, run: Run, launched: float) -> int:
        """How many of this run's seeds the sweep had to train when it was launched. All its jobs count the same."""
        swept_seeds = set(self.values.get(SWEPT_SEEDS, ()))
        other_seeds = swept_seeds - {run.config.seed}
        count = 1
        for seed in other_seeds:
            if run.config.force or not run.folder_of(seed).finished_before(launched):
                count += 1
        return count


def run_job(job: Job, job_dir: Path | None, pool: int | None) -> Outcome:
    """Do one job, and report a failure in place of raising it, so that the rest of a sweep goes on.

    `job_dir` is the job's own folder in a sweep. `pool` is joblib's `n_jobs`, if that is the launcher.
    """
    if job_dir:  # This outcome remains if the job gets no chance to write another.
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
        config = parse_config(job.settings)
        with leased(config, pool) as config_with_device:
            job.work(config_with_device, outcome, _launch_time(job_dir))
    except KeyboardInterrupt:
        if job_dir:
            Outcome(overrides=job.overrides, error="Interrupted.").save(job_dir)
        raise
    except (Exception, SystemExit) as error:
        if _from_launcher(error):
            raise
        _report_failure(error, outcome, job_dir)
    if job_dir:
        outcome.save(job_dir)
    return outcome


def _launch_time(job_dir: Path | None) -> float:
    """When the job's sweep was launched. Outside a sweep, every finished run counts as older than the launch."""
    if job_dir is None:
        return math.inf
    launch_file = job_dir.parent / LAUNCH_FILE
    return launch_file.stat().st_mtime


def _report_failure(error: BaseException, outcome: Outcome, job_dir: Path | None) -> None:
    """Tell the outcome and the user of the error that is being handled."""
    outcome.error = _describe(error)
    outcome.out_of_time = isinstance(error, OutOfTime)
    outcome.traceback_file = _traceback_file(outcome, job_dir)

    is_expected = isinstance(error, UserError) or _out_of_memory(error)
    if not is_expected:
        traceback.print_exc()
    if outcome.out_of_time:
        return
    if job_dir:
        say(f"Error in {' '.join(outcome.overrides)}: {outcome.error}")
    else:
        say(f"Error: {outcome.error}")


def _traceback_file(outcome: Outcome, job_dir: Path | None) -> str | None:
    """The file with the traceback: the run's own if it has written one, or else a new one in the job's folder."""
    if outcome.folder:
        file = RunFolder(Path(outcome.folder)).error_file
        if file.exists():
            return str(file)
    if job_dir is None:
        return None
    file = job_dir / "error.txt"
    with suppress(UserError):  # The error may be that the disk is full.
        write_bytes(file, traceback.format_exc().encode())
    return str(file)


def _from_launcher(error: BaseException) -> bool:
    """Whether a launcher's signal handler raised this to end or requeue the job, which is no failure of the run."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raising_module = frames[-1].f_globals.get("__name__", "")
    package = raising_module.split(".")[0]
    return package in ("submitit", "ray")


def _out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    if isinstance(error, RuntimeError):  # On the CPU and on MPS, torch has no class of its own for it.
        return "can't allocate memory" in str(error) or "out of memory" in str(error)
    return False


def _describe(error: BaseException) -> str:
    if _out_of_memory(error):
        return "Memory ran out. Lower train.batch_size, K, the backbone's size, or jobs_per_gpu."
    if isinstance(error, UserError):
        return str(error)
    return f"{type(error).__name__}: {error}"
