"""Filling tables: planning their cells, fetching their data, and training the runs that they lack, stage by stage."""

import time
from collections.abc import Sequence
from pathlib import Path

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.overrides import words
from ensembles.core.console import duration, say
from ensembles.core.errors import MissingData, UserError
from ensembles.experiments.cluster import follow_jobs
from ensembles.experiments.inventory import inspected
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.plan import launch_runs, plan
from ensembles.experiments.records import Records
from ensembles.experiments.tables.recorded import RecordedCell
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.schedule import Backlog, Slot
from ensembles.experiments.tables.spec import Table
from ensembles.experiments.tables.survey import local_copies
from ensembles.store.resources import Resources

RUNS_BETWEEN_DELETIONS = 8
"""At a budget that keeps no run folders, at most this many runs have theirs at a time."""
RUNS_BETWEEN_LOOKS_AT_THE_CLOCK = 48
"""A job that starts after the deadline ends at once, but still takes a moment, so few are launched together."""


class Filling:
    """A request's planned cells, with the records that they add to."""

    def __init__(self, request: Request, records: Records, missing_only: bool = False) -> None:
        """Plan each cell once, however many tables show it. Nothing is downloaded or written."""
        self.request, self.records = request, records
        self.missing_only = missing_only
        """With it, a seed needs no run if its record is of today's settings, data and search."""
        planned = plan([request.engine_cell(wanted) for wanted in request.wanted.values()], download=False)
        self.cells = {}
        for key, cell in zip(request.wanted, planned, strict=True):
            self.cells[key] = RecordedCell(key, cell, request, records)
            self._settle(self.cells[key])
        self.lacking: dict[str, None] = {}
        """These are the messages about the data that could not be had."""
        self.outcomes: list[Outcome] = []
        self.backlog = self._backlog()
        self._done: set[Slot] = set()
        self._began = time.monotonic()

    def _backlog(self) -> Backlog:
        pending: set[Slot] = set()
        lacking, outdated, timed = {}, [], {}
        for key, cell in self.cells.items():
            planned = cell.planned
            pending.update(Slot(key, seed) for seed in planned.pending)
            if planned.obstacle:
                lacking[key] = str(planned.obstacle)
            if self.missing_only and cell.outdated(self.records.newest(key)):
                outdated.append(key)
            if self.request.budget.config_dir and planned.pending:
                timed[key] = planned.seconds / len(planned.pending)
        subsets = local_copies(self.request).subsets
        return Backlog(self.request, frozenset(pending), lacking, subsets, outdated, timed)

    def _settle(self, cell: RecordedCell) -> None:
        """Spare a cell the seeds whose records are enough."""
        cell.planned.settled = set(cell.current()) if self.missing_only else set()
        for seed in cell.planned.settled:
            cell.planned.finished.pop(seed, None)

    def left(self) -> list[Slot]:
        """The runs that were pending and have not finished since."""
        return [slot for slot in sorted(self.backlog.pending) if not self._is_finished(slot)]

    def _is_finished(self, slot: Slot) -> bool:
        cell = self.cells[slot.key]
        return slot.seed in cell.planned.finished or (self.missing_only and slot.seed in cell.current())

    def record_what_exists(self) -> None:
        """Store the records that need no training: those of finished runs, and the sizes of the data sets."""
        for cell in self.cells.values():
            self._record(cell)
        for table in self.request.tables:
            if table.kind == "sizes":
                self._count(table)
        self._began = time.monotonic()

    def _record(self, cell: RecordedCell) -> None:
        records = cell.unrecorded()
        if records:
            self.records.update(records)

    def fill(self, slots: Sequence[Slot], deadline: float | None = None) -> None:
        """Train these runs in their order, until the deadline. Each job stores its own record."""
        self._fetch([self.cells[key] for key in sorted({slot.key for slot in slots})])
        ready = [slot for slot in slots if self._is_ready(slot)]
        together = max(len(ready), 1)
        if deadline:
            together = RUNS_BETWEEN_LOOKS_AT_THE_CLOCK
        if not self.request.budget.keep_runs:
            together = RUNS_BETWEEN_DELETIONS
        for start in range(0, len(ready), together):
            if deadline is None or time.time() < deadline:
                self._train(ready[start : start + together], deadline)

    def _is_ready(self, slot: Slot) -> bool:
        planned = self.cells[slot.key].planned
        return not planned.obstacle and slot.seed in planned.pending

    def _train(self, slots: Sequence[Slot], deadline: float | None) -> None:
        runs, slot_of = [], {}
        for slot in slots:
            cell = self.cells[slot.key]
            cell.recording()  # The cell's jobs take it along.
            runs.append((cell.planned, slot.seed))
            slot_of[tuple(cell.planned.overrides_of(slot.seed))] = slot

        def on_end(outcome: Outcome) -> None:
            if not outcome.error:
                self._show_progress(slot_of[tuple(outcome.overrides)])

        try:
            outcomes = launch_runs(runs, deadline, on_end)
        finally:
            follow_jobs(list(dict.fromkeys(planned for planned, _ in runs)))
            self.records.reload()
        self.outcomes += outcomes
        for outcome in outcomes:
            if outcome.error and not outcome.out_of_time:
                self.records.update(obstacles={slot_of[tuple(outcome.overrides)].key: "failed in training"})
            if outcome.folder and not outcome.error and not self.request.budget.keep_runs:
                inspected(Path(outcome.folder)).delete()

    def _show_progress(self, slot: Slot) -> None:
        self._done.add(slot)
        total, pending = len(self.backlog.slots()), self.backlog.pending
        line = f"Campaign: {total - len(pending) + len(self._done):,} of {total:,} runs done"
        if pending - self._done:
            line += f", about {duration(self.seconds_for(sorted(pending - self._done)))} left"
        say(line + ".")

    def seconds_for(self, slots: Sequence[Slot]) -> float:
        """The time that these runs will take, at the pace of those that this command has finished."""
        expected = self.backlog.cost(slots)
        if not self._done:
            return expected
        return expected * (time.monotonic() - self._began) / self.backlog.cost(sorted(self._done))

    def _fetch(self, cells: Sequence[RecordedCell]) -> None:
        """Download what these cells lack, trying each file once."""
        failed: dict[str, UserError] = {}
        for cell in cells:
            planned, before = cell.planned, cell.planned.obstacle
            if isinstance(before, MissingData) and before.downloadable and planned.pending:
                if str(before) not in failed:
                    planned.locate(download=True)
                    self._settle(cell)
                    self._record(cell)
                if planned.obstacle:
                    planned.obstacle = failed.setdefault(str(before), planned.obstacle)
            if planned.obstacle and planned.pending:
                self._note(cell.key, planned.obstacle)

    def _count(self, table: Table) -> None:
        """Record the sizes of the splits of each data set in a table."""
        for name, cell in {cell.dataset: cell for cell in self.request.cells(table)}.items():
            if self.missing_only and name in self.records.sizes:
                continue
            shared = [*self.request.budget.overrides, *self.request.overrides]
            config = parse_config(compose([*words(cell.experiments[0]), "method=single", *shared]))
            dataset = config.dataset
            try:
                corpus = dataset.corpus(Resources(Path(config.data_dir).expanduser(), stand_in=dataset.stand_in))
            except UserError as error:
                self._note(name, error)
                continue
            sizes = {part: len(rows) for part, rows in sorted(dataset.split(corpus, 0).items())}
            subset = not dataset.stand_in and len(corpus.raw) < (dataset.full_size or 0)
            self.records.update(sizes={name: sizes | {"subset": subset}})

    def _note(self, key: str, error: UserError) -> None:
        """Keep the whole message for the user, and a reason without this machine's paths for the table's notes."""
        self.lacking[str(error)] = None
        why = f"lacks {error.lacking}" if isinstance(error, MissingData) else "has data that could not be read"
        self.records.update(obstacles={key: why})
