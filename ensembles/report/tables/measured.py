"""A table's cells with their records."""

from dataclasses import dataclass
from functools import cached_property

from ensembles.core.metrics import sign
from ensembles.experiments.records import Record, Records
from ensembles.experiments.scores import Scores
from ensembles.experiments.tables.cells import TableCell, cells, valid_view
from ensembles.experiments.tables.spec import CHOICE_SEED, Budget, Table

FLAT_GATE = 0.02
"""A gate is flat if the sd of a member's weight over the examples is under this."""


@dataclass(frozen=True, kw_only=True)
class Measured(Scores):
    """A table's cell with its scores, in its column's unit."""

    cell: TableCell
    experiments: tuple[str, ...]
    """The records were chosen from these alternatives of the cell."""

    @property
    def flat_gates(self) -> int:
        """On how many seeds a learned gate gave all examples nearly the same weights."""
        gated = (
            record for record in self.records.values() if "gate" in record["params"] and self.cell.view != "averaged"
        )
        part = "valid" if self.cell.view.startswith("valid") else "test"
        return sum(record["scores"][part].get("weight_sd", 1) < FLAT_GATE for record in gated)


@dataclass(frozen=True, eq=False)
class FilledTable:
    """One table at one budget, with the records that fill its cells."""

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
        return [each for each in self.cells if each.records]

    def baseline(self, cell: TableCell) -> Measured | None:
        """The cell that this one's gain is measured from."""
        place = (cell.block, self.table.baseline, cell.column)
        same = (each for each in self.as_published if (each.cell.block, each.cell.row.name, each.cell.column) == place)
        return next(same, None) if cell.row.name != self.table.baseline else None

    def measured(self, cell: TableCell) -> Measured:
        """A cell with its records. An optional alternative counts once it has all the seeds of the first."""
        first, *others = (self._stored(cell, experiment).keys() for experiment in cell.experiments)
        experiments = cell.experiments if all(seeds >= first for seeds in others) else cell.needed
        reading = cell.column.metric, cell.view, cell.column.factor
        return Measured(self._chosen(cell, experiments), *reading, cell=cell, experiments=experiments)

    def _stored(self, cell: TableCell, experiment: str) -> dict[int, Record]:
        """An experiment's records, without the seeds that chose a setting unless this table is that choice."""
        found = self.records.stored.get(experiment, {})
        return {
            seed: record for seed, record in found.items() if (seed >= CHOICE_SEED) == (self.table.kind == "choice")
        }

    def _chosen(self, cell: TableCell, experiments: tuple[str, ...]) -> dict[int, Record]:
        """For each seed that all alternatives have, the best on its validation data. A tie goes to the first."""
        stored = [self._stored(cell, experiment) for experiment in experiments]
        if len(stored) == 1:
            return stored[0]
        view, metric = valid_view(cell.view), cell.column.metric
        return {
            seed: max((each[seed] for each in stored), key=lambda record: sign(metric) * record["scores"][view][metric])
            for seed in sorted(set(stored[0]).intersection(*stored))
        }
