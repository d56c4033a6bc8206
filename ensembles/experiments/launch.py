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
INTERRUPT_SECONDS = 60.0
IDLE_WORKER_SECONDS = 30.0


class StoppedEarly(UserError):
    """The launcher itself has failed, for instance because a worker was killed."""


def _dispatch(launching_process: int, launched: Launched) -> Outcome:
    """Do a job, but never a joblib job in the launching process, which is where joblib leaves a pool of one.

    Such a job forks. Planning has started CUDA or OpenMP's threads in that process, and neither survives a fork.
    """
    if launched.pool is not None and os.getpid() == launching_process:
        return _fresh_worker(Path.cwd()).submit(_job, launched).result()
    return _job(launched)


@cache
def _fresh_worker(directory: Path) -> Executor:
    """One worker like those of joblib's larger pools. It starts in the working directory, which is this one."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=IDLE_WORKER_SECONDS)


def _job(launched: Launched) -> Outcome:
    """A plan's jobs form no grid, so they come in numbered files. Any other job is what Hydra has composed."""
    from ensembles.experiments.job import Job, run_job

    if planned := launched.values.get("planned"):
        job = Job(**read_json(Path(planned["folder"]) / f"{planned['job']}.json"))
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
        self._lone: list[Outcome] = []
        self._over = threading.Event()

    def run(self, arguments: Sequence[str]) -> None:
        try:
            self._lone = run_application(arguments, partial(_dispatch, os.getpid()), self._begin)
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
        return [Outcome.load(path) for path in self._job_dirs()] if self.sweep else self._lone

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
        files = self.sweep.folder.glob(f"*/{OUTCOME_FILE}") if self.sweep else ()
        return sorted((file.parent for file in files), key=lambda path: (len(path.name), path.name))

    def _wait_for_checkpoints(self, number: int, frame: FrameType | None) -> None:
        """joblib kills its workers on Ctrl-C. The running jobs get it too, and may write their checkpoints first."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        started, deadline = self._job_dirs(), time.monotonic() + INTERRUPT_SECONDS
        while not all(Outcome.load(path).ended for path in started) and time.monotonic() < deadline:
            time.sleep(0.1)
        raise KeyboardInterrupt

    def _relay_outcomes(self) -> None:
        while not self._over.wait(RELAY_SECONDS):
            self._report_ended()

    def _report_ended(self) -> None:
        """Report the jobs that have ended since the last call. Some launchers keep a job's own output in a log file."""
        with self._reporting:
            for path in self._job_dirs():
                if path in self._reported:
                    continue
                outcome = Outcome.load(path)
                if not outcome.ended:
                    continue
                self._reported.add(path)
                if self.sweep and self.sweep.keeps_logs:
                    job = " ".join(outcome.overrides)
                    say(f"Error in {job}: {outcome.error}" if outcome.error else f"Finished {job}")
                if self.on_end:
                    self.on_end(outcome)
