"""From some tables to the engine's cells, and from those cells' finished runs to records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ensembles.config.check import changes
from ensembles.config.overrides import matches, search_path, settings_of, words
from ensembles.core.digest import digest
from ensembles.experiments.cells import Cell, Tuning
from ensembles.experiments.plan import PlannedCell, plan
from ensembles.experiments.records import Record, identity
from ensembles.experiments.tables.cells import TableCell, needed_cells, overrides_of
from ensembles.experiments.tables.spec import Budget, Table
from ensembles.experiments.tables.views import detailed_record
from ensembles.store.runs import RunFolder


@dataclass(frozen=True)
class Request:
    """The part of some tables that is to be trained."""

    budget: Budget
    tables: Sequence[Table]
    overrides: Sequence[str] = ()
    """Every run gets these, which say where it trains and where its files are."""
    trials: int | None = None
    only: str = ""
    optional: bool = False
    most_seeds: int | None = None
    """With a number, only that many of each cell's seeds are trained, from the first on."""

    def cells(self, table: Table) -> Iterator[TableCell]:
        for cell in needed_cells(table, self.budget):
            if (self.optional or not cell.optional) and matches(cell.settings, words(self.only)):
                yield cell

    def experiments(self, table: Table) -> dict[str, Cell]:
        """The engine's cells for a table, by the key of their records."""
        found: dict[str, Cell] = {}
        for cell in self.cells(table) if table.trains else ():
            trials, gate = (cell.trials, cell.most_gate_trials) if self.trials is None else (self.trials, None)
            for key in cell.experiments if self.optional else cell.needed:
                overrides = (*overrides_of(key), *self.budget.overrides, *self.overrides)
                tuning = Tuning(trials=trials, gate_trials=gate) if trials else None
                found[key] = _joined(Cell(overrides, tuple(cell.seeds)[: self.most_seeds], tuning), found.get(key))
        return found

    def planned(self) -> dict[str, "RecordedCell"]:
        """Plan each cell once, however many tables show it. Nothing is downloaded."""
        cells: dict[str, Cell] = {}
        for key, cell in (pair for table in self.tables for pair in self.experiments(table).items()):
            cells[key] = _joined(cell, cells.get(key))
        keys = sorted(cells, key=lambda key: settings_of(key)["dataset"])  # So that each corpus is read once.
        planned = plan([cells[key] for key in keys], download=False)
        return {key: RecordedCell(key, each, self.budget) for key, each in zip(keys, planned, strict=True)}


def _joined(cell: Cell, other: Cell | None) -> Cell:
    """One cell that serves two places: with the seeds of both, and the longer of their searches."""
    if other is None:
        return cell
    tuning = max(filter(None, (cell.tuning, other.tuning)), key=lambda each: each.trials, default=None)
    return Cell(cell.overrides, tuple(sorted({*cell.seeds, *other.seeds})), tuning)


@dataclass(eq=False)
class RecordedCell:
    """A planned cell whose runs become records under a key."""

    key: str
    planned: PlannedCell
    budget: Budget
    _made: dict[int, Record] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        """The hash of its settings, data and number of trials."""
        tuning = self.planned.cell.tuning
        return digest(self.planned.group, tuning.trials if tuning else 0)[:12]

    def outdated(self, stored: Mapping[int, Record]) -> set[int]:
        """The seeds whose records are of other settings, data or search. Without the data, nobody can tell."""
        ours = identity(self.setting, self.planned.search)
        theirs = {seed: identity(record["setting"], record["tuning"]) for seed, record in stored.items()}
        return {seed for seed in stored if self.planned.group and theirs[seed] != ours}

    def records(self) -> list[Record]:
        """One record for each seed that has finished."""
        for seed, outcome in self.planned.finished.items():
            if seed not in self._made:
                record = detailed_record(RunFolder(Path(str(outcome.folder))), self.planned.redrawn)
                record["experiment"], record["setting"], record["reductions"] = self.key, self.setting, self._reductions
                if (search := self.planned.search) and outcome.tuned:
                    record["tuning"] = {**search, "chosen": outcome.tuned.settings}
                self._made[seed] = record
        return list(self._made.values())

    @cached_property
    def _reductions(self) -> list[str]:
        """How its settings differ from the paper budget's, whose values stand in brackets."""
        if not self.budget.reduced or self.planned.config.dataset.stand_in:
            return []
        found = changes(self.planned.config, [*overrides_of(self.key), *search_path(self.budget.config_dir)])
        return [f"{key}={_shown(ours)} ({_shown(paper)})" for key, (paper, ours) in found.items()]


def _shown(value: Any) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()
