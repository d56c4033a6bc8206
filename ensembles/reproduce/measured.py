"""A table's cells with their records."""

import statistics
from dataclasses import dataclass
from functools import cached_property

from ensembles.report.statistics import Difference, paired
from ensembles.reproduce.records import Entry, Records
from ensembles.reproduce.spec import CHOICE_SEED, Budget, Cell, Table, cells, valid_view

FLAT_GATE = 0.02
"""A gate is flat if the sd of a member's weight over the examples is under this."""
ROUNDING = 2.1e-6
"""Records have six decimals, so two equal differences can lie this far apart."""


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
        found = {
            seed: entry["scores"].get(cell.view, {}).get(cell.column.metric) for seed, entry in self.entries.items()
        }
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

    @property
    def weights(self) -> float:
        """Trainable weights, as the mean over seeds, since tuning and early stopping can change their number."""
        return statistics.fmean(entry["params"]["trainable"] for entry in self.entries.values())

    @property
    def seconds(self) -> float:
        """The median time to train one run, without its tuning."""
        return statistics.median(entry["seconds"] for entry in self.entries.values())

    @property
    def flat_gates(self) -> int:
        """On how many seeds a learned gate gave all examples nearly the same weights."""
        gated = (entry for entry in self.entries.values() if "gate" in entry["params"] and self.cell.view != "averaged")
        part = "valid" if self.cell.view.startswith("valid") else "test"
        return sum(entry["scores"][part].get("weight_sd", 1) < FLAT_GATE for entry in gated)

    def minus(self, other: "Measured") -> Difference | None:
        """Paired over the seeds that both have. None unless they saw the same data."""
        seeds = sorted(self.values.keys() & other.values.keys())
        if not seeds or self.first["data"] != other.first["data"]:
            return None
        data = self.first["data"]
        overlap = data["sizes"]["test"] / data["sizes"]["train"] if data["redrawn"] else 0.0
        differences = [self.values[seed] - other.values[seed] for seed in seeds]
        return paired(differences, overlap, rounding=ROUNDING * self.cell.column.scale)


@dataclass(frozen=True)
class Sheet:
    """One table at one budget."""

    table: Table
    budget: Budget
    records: Records

    @cached_property
    def as_published(self) -> list[Measured]:
        """Every cell of the paper's layout, also where several hold the same runs at this budget."""
        return [self.measured(cell) for cell in cells(self.table, self.budget)]

    @cached_property
    def rows(self) -> list[list[Measured]]:
        """The cells that are shown: each place once, with the first published network that has a value for it."""
        blocks: dict[tuple[str, ...], dict[str, dict[str, Measured]]] = {}
        for each in self.as_published:
            names, row, heading = each.cell.place
            line = blocks.setdefault(names, {}).setdefault(row, {})
            if heading not in line or (each.cell.printed and not line[heading].cell.printed):
                line[heading] = each
        return [list(line.values()) for block in blocks.values() for line in block.values()]

    @property
    def cells(self) -> list[Measured]:
        return [each for line in self.rows for each in line]

    @property
    def trained(self) -> list[Measured]:
        return [each for each in self.cells if each.entries]

    def baseline(self, cell: Cell) -> Measured | None:
        """The cell that this one's gain is measured from."""
        place = (cell.block, self.table.baseline, cell.column)
        same = (each for each in self.as_published if (each.cell.block, each.cell.row.name, each.cell.column) == place)
        return next(same, None) if cell.row.name != self.table.baseline else None

    def measured(self, cell: Cell) -> Measured:
        """An optional alternative counts once it has all the seeds of the first."""
        first, *others = (self._stored(cell, experiment).keys() for experiment in cell.experiments)
        experiments = cell.experiments if all(seeds >= first for seeds in others) else cell.needed
        return Measured(cell, self._chosen(cell, experiments), experiments)

    def _stored(self, cell: Cell, experiment: str) -> dict[int, Entry]:
        """An experiment's records, without the seeds that chose a setting unless this table is that choice."""
        found = self.records.entries.get(experiment, {})
        return {seed: entry for seed, entry in found.items() if (seed >= CHOICE_SEED) == (self.table.kind == "choice")}

    def _chosen(self, cell: Cell, experiments: tuple[str, ...]) -> dict[int, Entry]:
        """For each seed that all alternatives have, the best on its validation data. A tie goes to the first."""
        stored = [self._stored(cell, experiment) for experiment in experiments]
        if len(stored) == 1:
            return stored[0]
        view = valid_view(cell.view)
        return {
            seed: max((each[seed] for each in stored), key=lambda entry: entry["scores"][view][cell.column.metric])
            for seed in sorted(set(stored[0]).intersection(*stored))
        }
