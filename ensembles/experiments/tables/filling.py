"""Filling tables: in which order to train them, fetching their data, and storing the records of what finishes."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.overrides import words
from ensembles.core.console import warn
from ensembles.core.errors import MissingData, UserError
from ensembles.experiments.cluster import follow_jobs
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.plan import launch
from ensembles.experiments.records import Records
from ensembles.experiments.tables.request import RecordedCell, Request
from ensembles.experiments.tables.spec import Table
from ensembles.store.resources import Resources

CELLS_BETWEEN_DELETIONS = 8
"""At a budget that keeps no run folders, at most this many cells have theirs at a time."""


class Filling:
    """A request's planned cells, with the records that they add to."""

    def __init__(self, request: Request, records: Records, missing_only: bool = False) -> None:
        self.request, self.records = request, records
        self.missing_only = missing_only or not request.budget.keep_runs
        """With it, a seed needs no run if its record is of today's settings, data and search."""
        self.cells = request.planned()
        self._keys = {table.name: list(request.experiments(table)) for table in request.tables}
        self.lacking: dict[str, None] = {}
        """These are the messages about the data that could not be had."""
        self.outdated = [key for key, cell in self.cells.items() if self._settle(cell)]

    def cells_of(self, table: Table) -> list[RecordedCell]:
        return [self.cells[key] for key in self._keys[table.name]]

    def order(self) -> list[tuple[Table, float]]:
        """The tables from the cheapest on, each with the seconds that it adds to those before it."""
        left, counted, ordered = list(self.request.tables), set[RecordedCell](), []

        def added_seconds(table: Table) -> float:
            return sum(each.planned.seconds for each in self.cells_of(table) if each not in counted)

        while left:
            cheapest = min(left, key=added_seconds)
            ordered.append((cheapest, added_seconds(cheapest)))
            counted.update(self.cells_of(cheapest))
            left.remove(cheapest)
        return ordered

    def fill(self, table: Table) -> list[Outcome]:
        """Train what a table lacks, from the quickest run on, and record what has finished even after Ctrl-C."""
        if table.kind == "sizes":
            self._count(table)
        self._fetch(cells := self.cells_of(table))
        cells.sort(key=lambda each: each.planned.run_seconds if each.planned.pending else 0)
        step = max(len(cells), 1) if self.request.budget.keep_runs else CELLS_BETWEEN_DELETIONS
        return [outcome for start in range(0, len(cells), step) for outcome in self._train(cells[start : start + step])]

    def _settle(self, cell: RecordedCell) -> set[int]:
        """Spare a cell the seeds whose records are enough, and return those whose records are outdated."""
        stored = self.records.stored.get(cell.key, {}) if self.missing_only else {}
        cell.planned.settled = stored.keys() - (outdated := cell.outdated(stored))
        for seed in cell.planned.settled:
            cell.planned.finished.pop(seed, None)
        return outdated

    def _train(self, cells: Sequence[RecordedCell]) -> list[Outcome]:
        waiting = {each.key: set(each.planned.pending) for each in cells if not each.planned.obstacle}
        try:
            outcomes = launch([each.planned for each in cells])
        finally:
            follow_jobs([each.planned for each in cells])
            self.records.update(record for each in cells for record in each.records())
        for each in cells:
            if each.planned.finished and each.outdated(self.records.stored.get(each.key, {})):
                warn(f"The table keeps older records of {each.key}, until the new settings have as many seeds.")
        failed = [key for key, seeds in waiting.items() if seeds - self.cells[key].planned.finished.keys()]
        self.records.update(obstacles=dict.fromkeys(failed, "failed in training"))
        for outcome in outcomes:
            if outcome.folder and not outcome.error and not self.request.budget.keep_runs:
                shutil.rmtree(outcome.folder, ignore_errors=True)
        return outcomes

    def _fetch(self, cells: Sequence[RecordedCell]) -> None:
        """Download what these cells lack, trying each file once."""
        failed: dict[str, UserError] = {}
        for cell in cells:
            planned, before = cell.planned, cell.planned.obstacle
            if isinstance(before, MissingData) and before.downloadable and planned.pending:
                if str(before) not in failed:
                    planned.locate(download=True)
                    self._settle(cell)
                if planned.obstacle:
                    planned.obstacle = failed.setdefault(str(before), planned.obstacle)
            if planned.obstacle and planned.pending:
                self._note(cell.key, planned.obstacle)

    def _count(self, table: Table) -> None:
        """Record the sizes of the splits of each data set in a table."""
        for name, cell in {cell.dataset: cell for cell in self.request.cells(table)}.items():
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
