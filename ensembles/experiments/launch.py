"""The one launcher: it hands jobs to Hydra, and collects their outcomes. Heavy imports wait until a job starts."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FrameType

from ensembles.config.application import Launched, SweepStart, run_application
from ensembles.core.console import say
from ensembles.core.errors import UserError
from ensembles.experiments.outcome import OUTCOME_FILE, Outcome
from ensembles.store.atomic import read_json

RELAY_SECONDS = 2.0
"""The launching process looks this often for jobs that have ended."""
INTERRUPT_SECONDS = 60.0
"""After Ctrl-C, the jobs have this long to write their checkpoints."""
IDLE_WORKER_SECONDS = 30.0


class StoppedEarly(UserError):
    """The launcher itself has failed, for instance because a worker was killed."""


def _dispatch(launching_process: int, launched: Launched) -> Outcome:
    """Do a job, but never a joblib job in the launching process, which is where joblib leaves a pool of one.

    Such a job forks. Planning has started CUDA or OpenMP's threads in that process, and neither survives a fork.
    """
    if launched.pool is not None and os.getpid() == launching_process:
        worker = _fresh_worker(Path.cwd())
        return worker.submit(_job, launched).result()
    return _job(launched)


@cache
def _fresh_worker(directory: Path) -> Executor:
    """One worker like those of joblib's larger pools.

    A worker stays in the working directory in which it starts, so `directory` makes the cache keep one for each.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=IDLE_WORKER_SECONDS)


def _job(launched: Launched) -> Outcome:
    """Do a job. A plan's jobs form no grid, so they come in numbered files. Any other is what Hydra has composed."""
    from ensembles.experiments.job import Job, run_job

    planned = launched.values.get("planned")
    if planned:
        job_file = Path(planned["folder"]) / f"{planned['job']}.json"
        job = Job(**read_json(job_file))
    else:
        job = Job(overrides=launched.overrides, values=launched.values, swept=launched.swept)
    return run_job(job, launched.job_dir, launched.pool)


class Launch:
    """One command line of `train.py`, as the launching process sees it."""

    def __init__(self, on_end: Callable[[Outcome], None] | None = None) -> None:
        """`on_end` hears of each job of a sweep as it ends, perhaps in another thread."""
        self.on_end = on_end
        self.sweep: SweepStart | None = None
        self._reported: set[Path] = set()
        self._reporting = threading.Lock()
        self._returned: list[Outcome] = []
        """A job outside a sweep has no folder, and returns its outcome directly."""
        self._over = threading.Event()

    def run(self, arguments: Sequence[str]) -> None:
        do_job = partial(_dispatch, os.getpid())
        try:
            self._returned = run_application(arguments, do_job, self._begin)
        except UserError:
            raise
        except Exception as error:
            if self.sweep:  # Jobs report their own errors, so this one is the launcher's.
                cause = f"{type(error).__name__}: {error}"
                raise StoppedEarly(f"The sweep stopped early; the same command resumes it. {cause}") from error
            if isinstance(error, ValueError):  # This is Hydra's word for flags that do not go together.
                raise UserError(str(error)) from error
            raise
        finally:
            self._over.set()
            if self.on_end:
                self._report_ended()

    def outcomes(self) -> list[Outcome]:
        """The outcomes of the jobs that have started, also after an interrupt."""
        if self.sweep is None:
            return self._returned
        return [Outcome.load(job_dir) for job_dir in self._job_dirs()]

    def _begin(self, sweep: SweepStart) -> None:
        from ensembles.experiments.leases import parallel_jobs

        self.sweep = sweep
        if sweep.keeps_logs:
            say(f"The jobs' logs are in {sweep.folder / '.submitit'}")
        elif sweep.pool is not None:
            with suppress(UserError):  # A device that does not exist is reported by each job.
                sweep.pool = parallel_jobs(sweep.pool, sweep.device, sweep.jobs_per_gpu)
            signal.signal(signal.SIGINT, self._wait_for_checkpoints)
        if sweep.keeps_logs or self.on_end:
            threading.Thread(target=self._relay_outcomes, daemon=True).start()

    def _job_dirs(self) -> list[Path]:
        """The folders of the jobs that have started, in the order of their numbers."""
        if self.sweep is None:
            return []
        job_dirs = [file.parent for file in self.sweep.folder.glob(f"*/{OUTCOME_FILE}")]
        # Shorter names go first, which puts 9 before 10. The user's settings may make names that are no numbers.
        return sorted(job_dirs, key=lambda job_dir: (len(job_dir.name), job_dir.name))

    def _wait_for_checkpoints(self, number: int, frame: FrameType | None) -> None:
        """joblib kills its workers on Ctrl-C. The running jobs get it too, and may write their checkpoints first."""
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C ends the wait.
        job_dirs = self._job_dirs()
        deadline = time.monotonic() + INTERRUPT_SECONDS
        while time.monotonic() < deadline:
            if all(Outcome.load(job_dir).ended for job_dir in job_dirs):
                break
            time.sleep(0.1)
        raise KeyboardInterrupt

    def _relay_outcomes(self) -> None:
        while not self._over.wait(RELAY_SECONDS):
            self._report_ended()

    def _report_ended(self) -> None:
        """Report the jobs that have ended since the last call. Some launchers keep a job's own output in a log file."""
        with self._reporting:
            for job_dir in self._job_dirs():
                if job_dir in self._reported:
                    continue
                outcome = Outcome.load(job_dir)
                if not outcome.ended:
                    continue
                self._reported.add(job_dir)
                if self.sweep and self.sweep.keeps_logs:
                    job = " ".join(outcome.overrides)
                    if outcome.error:
                        say(f"Error in {job}: {outcome.error}")
                    else:
                        say(f"Finished {job}")
                if self.on_end:
                    self.on_end(outcome)
