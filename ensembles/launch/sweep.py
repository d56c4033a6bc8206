"""A sweep as the launching process sees it: its jobs' outcomes, its table and its exit code."""

import signal
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from ensembles.config import WandbSettings
from ensembles.console import say
from ensembles.launch.outcome import OUTCOME_FILE, Outcome, report_failures, show_scores
from ensembles.tracking import log_table

RELAY_SECONDS = 2.0
INTERRUPT_SECONDS = 60.0


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs_dir: Path
    wandb: Mapping[str, Any]
    _over: threading.Event = field(default_factory=threading.Event)

    def _job_dirs(self) -> list[Path]:
        """Of the jobs that have started, in their order."""
        found = (path.parent for path in self.folder.glob(f"*/{OUTCOME_FILE}"))
        return sorted(found, key=lambda path: (len(path.name), path.name))

    def wait_on_interrupt(self) -> None:
        """joblib kills its workers on Ctrl-C. Let the running jobs, which get it too, write checkpoints first."""

        def wait(number: int, frame: FrameType | None) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            running, deadline = self._job_dirs(), time.monotonic() + INTERRUPT_SECONDS
            while (
                running := [path for path in running if not Outcome.load(path).ended]
            ) and time.monotonic() < deadline:
                time.sleep(0.1)
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, wait)

    def relay_outcomes(self) -> None:
        """Report each job as it ends, for launchers that keep a job's own output in a log file."""

        def relay() -> None:
            reported: set[Path] = set()
            while not self._over.wait(RELAY_SECONDS):
                for path in self._job_dirs():
                    if path not in reported and (outcome := Outcome.load(path)).ended:
                        reported.add(path)
                        job = " ".join(outcome.overrides)
                        say(f"Error in {job}: {outcome.error}" if outcome.error else f"Finished {job}")

        say(f"The jobs' logs are in {self.folder / '.submitit'}")
        threading.Thread(target=relay, daemon=True).start()

    def outcomes(self) -> list[Outcome]:
        """Of all the jobs, once the launcher has returned."""
        self._over.set()
        return [Outcome.load(path) for path in self._job_dirs()]

    def conclude(self) -> int:
        """Print the table and the failures, and return the exit code."""
        outcomes = self.outcomes()
        summary = show_scores(outcomes, ", mean ± sd over n seeds")
        if summary:
            log_table(WandbSettings(**self.wandb), self.runs_dir, self.folder.name, summary.header, summary.rows)
        return report_failures(outcomes)
