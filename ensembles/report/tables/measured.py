"""A table's cells with their records."""

from dataclasses import dataclass
from functools import cached_property

from ensembles.core.metric_table import sign
from ensembles.experiments.records import Record, Records
from ensembles.experiments.scores import Scores
from ensembles.experiments.tables.cells import TableCell, cells, valid_view
from ensembles.experiments.tables.spec import CHOICE_SEED, Budget, Table
from ensembles.report.tables import numbers
from ensembles.report.tables.lists import unique

FLAT_GATE = 0.02
"""A gate is flat if the sd of a member's weight over the examples is under this."""
CONSTANT_WEIGHT = 1e-6
"""An sd as small as this comes from rounding alone: the member's weight is the same for all examples."""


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
        warnings: list[str] = []
        for record in self.records.values():
            warnings += record.get("warnings", ())
        return unique(warnings)

    @property
    def weights_text(self) -> str:
        text = numbers.weights(self.weights)
        frozen = self.first["params"]["frozen"]
        if frozen:
            text += f" + {numbers.weights(frozen)} frozen"
        return text

    @property
    def flat_gates(self) -> int:
        """On how many seeds a learned gate gave all examples nearly the same weights."""
        if self.cell.view == "averaged":  # This view does not use the gate.
            return 0
        split = "valid" if self.cell.view.startswith("valid") else "test"
        count = 0
        for record in self.records.values():
            if "gate" not in record["params"]:
                continue
            weight_sd = record["scores"][split].get("weight_sd")
            if weight_sd is not None and weight_sd < FLAT_GATE:
                count += 1
        return count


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
        blocks: dict[tuple[str, ...], dict[str, dict[str, Measured]]] = {}  # By block, then row, then column.
        for measured in self.as_published:
            block_names, row_key, heading = measured.cell.place
            block = blocks.setdefault(block_names, {})
            row = block.setdefault(row_key, {})
            earlier = row.setdefault(heading, measured)
            if measured.cell.printed and not earlier.cell.printed:
                row[heading] = measured

        rows = []
        for block in blocks.values():
            for row in block.values():
                rows.append(list(row.values()))
        return rows

    @property
    def cells(self) -> list[Measured]:
        return [measured for row in self.rows for measured in row]

    @property
    def trained(self) -> list[Measured]:
        return [measured for measured in self.cells if measured.records]

    def is_measured(self, measured: Measured) -> bool:
        if self.table.kind == "sizes":
            return measured.cell.dataset in self.records.sizes
        if self.table.kind == "settings":  # Such a table is read from the configs.
            return True
        return bool(measured.records)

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
                reason = self._reason(measured.cell)
                found.setdefault(reason, []).append(measured)
        return found

    def _reason(self, cell: TableCell) -> str:
        obstacles = self.records.obstacles
        if self.table.kind == "sizes":
            return obstacles.get(cell.dataset, "has not been counted yet")
        for experiment in cell.experiments:
            if experiment in obstacles:
                return obstacles[experiment]
        if cell.optional:
            return f"is outside the {self.budget.name} budget's list"
        return self.budget.unmeasured

    def baseline(self, cell: TableCell) -> Measured | None:
        """The cell that this one's gain is measured from."""
        if cell.row.name == self.table.baseline:
            return None
        for measured in self.as_published:
            other = measured.cell
            if other.row.name == self.table.baseline and other.block == cell.block and other.column == cell.column:
                return measured
        return None

    def measured(self, cell: TableCell) -> Measured:
        """A cell with its records. An optional alternative counts once it has all the seeds of the first."""
        seeds_by_alternative = [set(self._stored(experiment)) for experiment in cell.experiments]
        seeds_of_first = seeds_by_alternative[0]
        if all(seeds >= seeds_of_first for seeds in seeds_by_alternative):
            experiments = cell.experiments
        else:
            experiments = cell.needed
        return Measured(
            records=self._chosen(cell, experiments),
            metric=cell.column.metric,
            view=cell.view,
            scale=cell.column.factor,
            cell=cell,
            experiments=experiments,
        )

    def _stored(self, experiment: str) -> dict[int, Record]:
        """An experiment's records. The seeds from `CHOICE_SEED` on are kept for the tables that choose a setting."""
        if not self.table.trains:
            return {}
        by_seed = self.records.stored.get(experiment, {})
        if self.table.kind == "choice":
            return {seed: record for seed, record in by_seed.items() if seed >= CHOICE_SEED}
        return {seed: record for seed, record in by_seed.items() if seed < CHOICE_SEED}

    def _chosen(self, cell: TableCell, experiments: tuple[str, ...]) -> dict[int, Record]:
        """For each seed that all alternatives have, the best on its validation data. A tie goes to the first."""
        alternatives = [self._stored(experiment) for experiment in experiments]
        if len(alternatives) == 1:
            return alternatives[0]

        def merit(record: Record) -> float:
            metric = cell.column.metric
            valid_scores = record["scores"][valid_view(cell.view)]
            return sign(metric) * valid_scores[metric]

        seeds_by_alternative = [set(by_seed) for by_seed in alternatives]
        common_seeds = set.intersection(*seeds_by_alternative)
        chosen = {}
        for seed in sorted(common_seeds):
            records = [by_seed[seed] for by_seed in alternatives]
            chosen[seed] = max(records, key=merit)
        return chosen
