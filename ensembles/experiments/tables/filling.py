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
        self.request = request
        self.records = records
        self.missing_only = missing_only
        """With it, a seed needs no run if its record is of today's settings, data and search."""
        engine_cells = [request.engine_cell(wanted) for wanted in request.wanted.values()]
        planned_cells = plan(engine_cells, download=False)
        self.cells = {}
        for key, planned in zip(request.wanted, planned_cells, strict=True):
            cell = RecordedCell(key, planned, request, records)
            self._settle(cell)
            self.cells[key] = cell
        self.lacking: dict[str, None] = {}
        """Its keys are the messages about the data that could not be had, each once and in their order."""
        self.outcomes: list[Outcome] = []
        self.backlog = self._backlog()
        self._done: set[Slot] = set()
        self._began = time.monotonic()

    def _backlog(self) -> Backlog:
        pending: set[Slot] = set()
        lacking = {}
        outdated = []
        timed = {}
        for key, cell in self.cells.items():
            planned = cell.planned
            pending.update(Slot(key, seed) for seed in planned.pending)
            if planned.obstacle:
                lacking[key] = str(planned.obstacle)
            if self.missing_only and cell.outdated(self.records.newest(key)):
                outdated.append(key)
            if self.request.budget.config_dir and planned.pending:  # Our own tables' times are in their budgets.
                timed[key] = planned.seconds / len(planned.pending)
        subsets = local_copies(self.request).subsets
        return Backlog(self.request, frozenset(pending), lacking, subsets, outdated, timed)

    def _settle(self, cell: RecordedCell) -> None:
        """Spare a cell the seeds whose records are enough."""
        if self.missing_only:
            cell.planned.settled = set(cell.current())
        else:
            cell.planned.settled = set()
        for seed in cell.planned.settled:
            cell.planned.finished.pop(seed, None)

    def left(self) -> list[Slot]:
        """The runs that were pending and have not finished since."""
        return [slot for slot in sorted(self.backlog.pending) if not self._is_finished(slot)]

    def _is_finished(self, slot: Slot) -> bool:
        cell = self.cells[slot.key]
        if slot.seed in cell.planned.finished:
            return True
        return self.missing_only and slot.seed in cell.current()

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
        keys = sorted({slot.key for slot in slots})
        self._fetch([self.cells[key] for key in keys])
        ready = [slot for slot in slots if self._is_ready(slot)]
        if not ready:
            return

        if not self.request.budget.keep_runs:
            runs_per_launch = RUNS_BETWEEN_DELETIONS
        elif deadline:
            runs_per_launch = RUNS_BETWEEN_LOOKS_AT_THE_CLOCK
        else:
            runs_per_launch = len(ready)
        for start in range(0, len(ready), runs_per_launch):
            if deadline is not None and time.time() >= deadline:
                return
            self._train(ready[start : start + runs_per_launch], deadline)

    def _is_ready(self, slot: Slot) -> bool:
        planned = self.cells[slot.key].planned
        return not planned.obstacle and slot.seed in planned.pending

    def _train(self, slots: Sequence[Slot], deadline: float | None) -> None:
        runs = []
        slot_by_overrides = {}
        for slot in slots:
            cell = self.cells[slot.key]
            cell.planned.recording = cell.recording()  # The cell's jobs take it along.
            runs.append((cell.planned, slot.seed))
            overrides = cell.planned.overrides_of(slot.seed)
            slot_by_overrides[tuple(overrides)] = slot

        def slot_of(outcome: Outcome) -> Slot:
            return slot_by_overrides[tuple(outcome.overrides)]

        def on_end(outcome: Outcome) -> None:
            if not outcome.error:
                self._show_progress(slot_of(outcome))

        try:
            outcomes = launch_runs(runs, deadline, on_end)
        finally:
            keys = dict.fromkeys(slot.key for slot in slots)
            follow_jobs([self.cells[key].planned for key in keys])
            self.records.reload()  # The jobs have added to them.
        self.outcomes += outcomes
        for outcome in outcomes:
            if outcome.error and not outcome.out_of_time:
                slot = slot_of(outcome)
                self.records.update(obstacles={slot.key: "failed in training"})
            if outcome.folder and not outcome.error and not self.request.budget.keep_runs:
                run = inspected(Path(outcome.folder))
                run.delete()

    def _show_progress(self, slot: Slot) -> None:
        self._done.add(slot)
        total = len(self.backlog.slots())
        done_before = total - len(self.backlog.pending)
        done = done_before + len(self._done)
        line = f"Campaign: {done:,} of {total:,} runs done"
        remaining = sorted(self.backlog.pending - self._done)
        if remaining:
            line += f", about {duration(self.seconds_for(remaining))} left"
        say(line + ".")

    def seconds_for(self, slots: Sequence[Slot]) -> float:
        """The time that these runs will take, at the pace of those that this command has finished."""
        expected = self.backlog.cost(slots)
        if not self._done:
            return expected
        elapsed = time.monotonic() - self._began
        expected_so_far = self.backlog.cost(sorted(self._done))
        return expected * elapsed / expected_so_far

    def _fetch(self, cells: Sequence[RecordedCell]) -> None:
        """Download what these cells lack, trying each file once."""
        # Cells that lack the same file have the same message, so that is the key of a failed download's error.
        failures: dict[str, UserError] = {}
        for cell in cells:
            planned = cell.planned
            if not planned.pending:
                continue
            if isinstance(planned.obstacle, MissingData) and planned.obstacle.downloadable:
                missing = str(planned.obstacle)
                if missing in failures:
                    planned.obstacle = failures[missing]
                else:
                    planned.locate(download=True)
                    self._settle(cell)
                    self._record(cell)
                    if planned.obstacle:
                        failures[missing] = planned.obstacle
            if planned.obstacle and planned.pending:
                self._note(cell.key, planned.obstacle)

    def _count(self, table: Table) -> None:
        """Record the sizes of the splits of each data set in a table."""
        cell_by_dataset = {cell.dataset: cell for cell in self.request.cells(table)}
        shared = [*self.request.budget.overrides, *self.request.overrides]
        for name, cell in cell_by_dataset.items():
            if self.missing_only and name in self.records.sizes:
                continue
            overrides = [*words(cell.experiments[0]), "method=single", *shared]
            config = parse_config(compose(overrides))
            dataset = config.dataset
            try:
                data_dir = Path(config.data_dir).expanduser()
                resources = Resources(data_dir, stand_in=dataset.stand_in)
                corpus = dataset.corpus(resources)
            except UserError as error:
                self._note(name, error)
                continue
            rows_by_split = dataset.split(corpus, 0)  # Seed 0's split stands for all.
            sizes = {split: len(rows_by_split[split]) for split in sorted(rows_by_split)}
            is_subset = dataset.is_subset(corpus)
            self.records.update(sizes={name: sizes | {"subset": is_subset}})

    def _note(self, key: str, error: UserError) -> None:
        """Keep the whole message for the user, and a reason without this machine's paths for the table's notes."""
        self.lacking[str(error)] = None
        if isinstance(error, MissingData):
            why = f"lacks {error.lacking}"
        else:
            why = "has data that could not be read"
        self.records.update(obstacles={key: why})
