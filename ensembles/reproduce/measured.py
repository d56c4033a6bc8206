"""A table's cells with their records."""

import statistics
from dataclasses import dataclass
from functools import cached_property

from ensembles.report.statistics import Difference, paired
from ensembles.reproduce.records import Entry, Records
from ensembles.reproduce.spec import Budget, Cell, Table, cells


@dataclass(frozen=True)
class Measured:
    cell: Cell
    entries: dict[int, Entry]
    """By seed."""
    experiments: tuple[str, ...]
    """The cell's alternatives that they were chosen from."""

    @cached_property
    def values(self) -> dict[int, float]:
        """In the column's unit."""
        cell = self.cell
        found = {seed: entry["scores"][cell.view].get(cell.column.metric) for seed, entry in self.entries.items()}
        return {seed: cell.column.scale * value for seed, value in found.items() if value is not None}

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values.values())

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def first(self) -> Entry:
        return self.entries[min(self.entries)]

    def minus(self, other: "Measured") -> Difference | None:
        """Paired over the seeds that both have. None unless they saw the same data."""
        seeds = sorted(self.values.keys() & other.values.keys())
        if not seeds or self.first["data"] != other.first["data"]:
            return None
        data = self.first["data"]
        overlap = data["sizes"]["test"] / data["sizes"]["train"] if data["redrawn"] else 0.0
        return paired([self.values[seed] - other.values[seed] for seed in seeds], overlap)


@dataclass(frozen=True)
class Sheet:
    """One table at one budget."""

    table: Table
    budget: Budget
    records: Records

    @cached_property
    def cells(self) -> list[Measured]:
        return [self._measured(cell) for cell in cells(self.table, self.budget)]

    @property
    def rows(self) -> list[list[Measured]]:
        width = len(self.table.columns)
        return [self.cells[start : start + width] for start in range(0, len(self.cells), width)]

    @property
    def trained(self) -> list[Measured]:
        return [each for each in self.cells if each.entries]

    def baseline(self, cell: Cell) -> Measured | None:
        """The cell that this one's gain is measured from."""
        place = (cell.block, self.table.baseline, cell.column)
        same = (each for each in self.cells if (each.cell.block, each.cell.row.name, each.cell.column) == place)
        return next(same, None) if cell.row.name != self.table.baseline else None

    def _measured(self, cell: Cell) -> Measured:
        """An optional alternative counts once it has all the seeds of the first."""
        first, *others = (self.records.entries.get(experiment, {}).keys() for experiment in cell.experiments)
        experiments = cell.experiments if all(seeds >= first for seeds in others) else cell.needed
        return Measured(cell, self._chosen(cell, experiments), experiments)

    def _chosen(self, cell: Cell, experiments: tuple[str, ...]) -> dict[int, Entry]:
        """For each seed that all alternatives have, the best on its validation data. A tie goes to the first."""
        stored = [self.records.entries.get(experiment, {}) for experiment in experiments]
        if len(stored) == 1:
            return stored[0]
        view = "valid" if cell.view == "test" else f"valid_{cell.view}"
        return {
            seed: max((each[seed] for each in stored), key=lambda entry: entry["scores"][view][cell.column.metric])
            for seed in sorted(set(stored[0]).intersection(*stored))
        }
