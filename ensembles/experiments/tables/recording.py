"""How a finished run of a table's cell becomes a record in the folder of results."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from ensembles.core.component import Options
from ensembles.core.digest import digest
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.records import Record, Records, SearchFacts
from ensembles.experiments.tables.views import detailed_record
from ensembles.store.runs import RunFolder


def setting_of(group: str, search: Mapping[str, Any] | None) -> str:
    """The hash of an experiment's settings, data and number of trials, given the group of its untuned runs."""
    trials = search["trials"] if search else 0
    return digest(group, trials)[:12]


def describes(record: Record, folder: RunFolder) -> bool:
    """Whether a record is of the run in this folder, and that has not been trained anew since, as `force` does."""
    if not folder.path.name.endswith(record["run"]):
        return False
    if _finished_at(folder) < record.get("finished", ""):  # The record came from another machine.
        return True
    run = folder.finished()
    if run["cost"]["seconds"] != record["seconds"]:
        return False
    # Two short trainings can take the same number of milliseconds. A record's scores are rounded.
    recorded_nll = record["scores"]["test"].get("nll", 0.0)
    present_nll = run["metrics"]["test"].get("nll") or 0.0
    return math.isclose(recorded_nll, present_nll, rel_tol=1e-6, abs_tol=1e-6)


def _finished_at(folder: RunFolder) -> str:
    record_file = folder.path / "record.json"
    ended = datetime.fromtimestamp(record_file.stat().st_mtime, UTC)
    return ended.strftime("%Y-%m-%dT%H:%M:%SZ")


class Recording(Options):
    """All that a record needs beyond the run's folder. It travels with the job, to whichever machine trains it."""

    folder: str
    """The records are stored here."""
    experiment: str
    redrawn: bool
    reductions: list[str]
    nested_sizes: list[int]
    search: dict[str, Any] | None

    def record(self, outcome: Outcome, group: str) -> Record:
        folder = RunFolder(Path(str(outcome.folder)))
        record = detailed_record(folder, self.redrawn, self.nested_sizes)
        record["experiment"] = self.experiment
        record["setting"] = setting_of(group, self.search)
        record["reductions"] = self.reductions
        record["finished"] = _finished_at(folder)
        if self.search and outcome.tuned:
            with_choices = self.search | {"chosen": outcome.tuned.settings}
            record["tuning"] = cast(SearchFacts, with_choices)
        return record

    def store(self, outcome: Outcome, group: str) -> None:
        record = self.record(outcome, group)
        Records(Path(self.folder)).update([record])
