"""A sweep as the launching process sees it: its jobs' outcomes, its table and its exit code."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensembles.config import WandbSettings
from ensembles.console import say
from ensembles.launch.outcome import OUTCOME_FILE, Outcome, show_scores
from ensembles.store.atomic import read_json
from ensembles.tracking import log_table

RELAY_SECONDS = 2.0


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs_dir: Path
    wandb: Mapping[str, Any]
    _over: threading.Event = field(default_factory=threading.Event)

    def _files(self) -> list[Path]:
        """In the jobs' order."""
        return sorted(self.folder.glob(f"*/{OUTCOME_FILE}"), key=lambda path: (len(str(path)), path))

    def relay_outcomes(self) -> None:
        """Report each job as it ends, for launchers that keep a job's own output in a log file."""

        def relay() -> None:
            reported: set[Path] = set()
            while not self._over.wait(RELAY_SECONDS):
                for path in self._files():
                    if path not in reported and (outcome := Outcome(**read_json(path))).ended:
                        reported.add(path)
                        job = " ".join(outcome.overrides)
                        say(f"Error in {job}: {outcome.error}" if outcome.error else f"Finished {job}")

        say(f"The jobs' logs are in {self.folder / '.submitit'}")
        threading.Thread(target=relay, daemon=True).start()

    def conclude(self) -> int:
        """Print the table and the failures, and return the exit code."""
        self._over.set()
        outcomes = [Outcome(**read_json(path)) for path in self._files()]
        summary = show_scores(outcomes, ", mean ± sd over n seeds")
        if summary:
            log_table(WandbSettings(**self.wandb), self.runs_dir, self.folder.name, summary.header, summary.rows)
        failed = [outcome for outcome in outcomes if outcome.error]
        if failed:
            say(f"\n{len(failed)} of {len(outcomes)} jobs failed:")
        for outcome in failed:
            say(f"  {' '.join(outcome.overrides)}\n    {' '.join(str(outcome.error).splitlines())}")
            if outcome.traceback_file:
                say(f"    Traceback: {outcome.traceback_file}")
        return 1 if failed else 0
