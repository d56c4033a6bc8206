"""A table's cells with their records."""

from dataclasses import dataclass
from functools import cached_property

from ensembles.core.metrics import sign
from ensembles.experiments.records import Record, Records
from ensembles.experiments.scores import Scores
from ensembles.experiments.tables.cells import TableCell, cells, valid_view
from ensembles.experiments.tables.spec import CHOICE_SEED, Budget, Table
from ensembles.report.tables import numbers

FLAT_GATE = 0.02
"""A gate is flat if the sd of a member's weight over the examples is under this."""


@dataclass(frozen=True, kw_only=True)
class Measured(Scores):
    """A table's cell with its scores, in its column's unit."""

    cell: TableCell
    experiments: tuple[str, ...]
    """The records were chosen from these alternatives of the cell."""

    @property
    def reduced(self) -> bool:
        """Whether it ran on a smaller network, recipe or data set than the published one."""
        return self.cell.reduced or any(record["data"]["subset"] for record in self.records.values())

    @property
    def warnings(self) -> list[str]:
        """What its runs have said of their data that casts doubt on the scores."""
        return list(dict.fromkeys(text for record in self.records.values() for text in record.get("warnings", ())))

    @property
    def weights_text(self) -> str:
        frozen = self.first["params"]["frozen"]
        trainable = numbers.weights(self.weights)
        return f"{trainable} + {numbers.weights(frozen)} frozen" if frozen else trainable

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

    def is_measured(self, measured: Measured) -> bool:
        if self.table.kind == "sizes":
            return measured.cell.dataset in self.records.sizes
        return self.table.kind == "settings" or bool(measured.records)

    @property
    def has_content(self) -> bool:
        """Whether the table is worth files of its own: it holds a measurement, or is read from the configs."""
        return any(self.is_measured(measured) for measured in self.cells)

    @cached_property
    def reasons(self) -> dict[str, list[Measured]]:
        """The cells without a measurement, by why they have none."""
        found: dict[str, list[Measured]] = {}
        for measured in self.cells:
            if not self.is_measured(measured):
                found.setdefault(self._reason(measured.cell), []).append(measured)
        return found

    def _reason(self, cell: TableCell) -> str:
        for key in (cell.dataset,) if self.table.kind == "sizes" else cell.experiments:
            if key in self.records.obstacles:
                return self.records.obstacles[key]
        if self.table.kind == "sizes":
            return "has not been counted yet"
        if cell.optional:
            return f"is outside the {self.budget.name} budget's list"
        return self.budget.unmeasured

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
        if not self.table.trains:
            return {}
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
