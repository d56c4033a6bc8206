"""A planned cell of a table, beside the records that it already has."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensembles.config.check import changes
from ensembles.config.overrides import search_path
from ensembles.core.errors import UserError
from ensembles.experiments.plan import PlannedCell
from ensembles.experiments.records import Record, Records, identity, identity_of
from ensembles.experiments.tables.cells import nested_view, overrides_of
from ensembles.experiments.tables.recording import Recording, describes, setting_of
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.survey import is_complete
from ensembles.methods.deep_ensemble import DeepEnsemble
from ensembles.store.runs import RunFolder


@dataclass(eq=False)
class RecordedCell:
    key: str
    planned: PlannedCell
    request: Request
    records: Records

    def __post_init__(self) -> None:
        method = self.planned.config.method
        if self.nested_sizes and not isinstance(method, DeepEnsemble):
            raise UserError(f"{self.key} cannot be `nested`: only a deep ensemble's first members are a smaller one.")
        if self.nested_sizes and self.nested_sizes[-1] > self.planned.config.K:
            raise UserError(f"{self.key} has fewer members than a column's {self.nested_sizes[-1]}. Raise its K.")

    @property
    def nested_sizes(self) -> list[int]:
        return self.request.nested_sizes.get(self.key, [])

    def outdated(self, stored: Mapping[int, Record]) -> set[int]:
        """The seeds whose records are of other settings, data or search. Without the data, nobody can tell."""
        if not self.planned.group:
            return set()
        setting = setting_of(self.planned.group, self.planned.search)
        todays_identity = identity(setting, self.planned.search)
        return {seed for seed, record in stored.items() if identity_of(record) != todays_identity}

    def current(self) -> dict[int, Record]:
        """The records that are of today's settings, and have all that the tables need."""
        found = {}
        for by_experiment in (self.records.stored, self.records.waiting):
            by_seed = by_experiment.get(self.key, {})
            outdated = self.outdated(by_seed)
            for seed, record in by_seed.items():
                if seed in outdated:
                    continue
                has_views = all(nested_view(size) in record["scores"] for size in self.nested_sizes)
                if has_views and is_complete(record):
                    found[seed] = record
        return found

    def unrecorded(self) -> list[Record]:
        """Records for the finished runs that have none yet."""
        current = self.current()
        new_records = []
        for seed, outcome in self.planned.finished.items():
            folder = RunFolder(Path(str(outcome.folder)))
            if seed in current and describes(current[seed], folder):
                continue
            record = self.recording().record(outcome, str(self.planned.group))
            new_records.append(record)
        return new_records

    def recording(self) -> Recording:
        """What its records need beyond their runs' folders. It is made once, since that composes a second config."""
        if self.planned.recording is None:
            self.planned.recording = Recording(
                folder=str(self.records.folder.absolute()),
                experiment=self.key,
                redrawn=self.planned.redrawn,
                reductions=self._reductions(),
                nested_sizes=self.nested_sizes,
                search=dict(self.planned.search) if self.planned.search else None,
            )
        return self.planned.recording

    def _reductions(self) -> list[str]:
        """How its settings differ from the paper budget's, whose values stand in brackets."""
        budget = self.request.budget
        if not budget.reduced or self.planned.config.dataset.stand_in:
            return []
        at_paper_budget = [*overrides_of(self.key), *search_path(budget.config_dir)]
        changed = changes(self.planned.config, at_paper_budget)
        reductions = []
        for key, (at_paper, here) in changed.items():
            reductions.append(f"{key}={_shown(here)} ({_shown(at_paper)})")
        return reductions


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower()
