"""One table from several budgets: the best measurement in each cell, and the way to its records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from ensembles.core.digest import digest
from ensembles.experiments.records import Record
from ensembles.experiments.tables.cells import TableCell, cells
from ensembles.experiments.tables.loading import load_budget
from ensembles.experiments.tables.spec import Table
from ensembles.report.grid import Grid, Marked
from ensembles.report.tables import numbers
from ensembles.report.tables.commands import reproducing
from ensembles.report.tables.lists import grouped, stretches, unique
from ensembles.report.tables.measured import FilledTable, Measured

Placed = tuple[FilledTable, Measured]


def anchor_of(table: Table) -> str:
    return re.sub(r"\W", "-", table.name.lower())


def records_anchor(measured: Measured) -> str:
    """The target of a link from a number to its line among its table's records."""
    cell = measured.cell
    return "r" + digest(cell.table.name, cell.budget.name, cell.place)[:7]


@dataclass(frozen=True)
class MergedTable:
    budgets: Sequence[FilledTable]
    """This is the table at each budget, from the best on."""
    plan: FilledTable
    """This budget's cells are shown even while they have no measurement."""
    borrows_planned: bool = True
    """Whether other budgets may fill any place. If not, they fill only those that are optional in the plan."""

    @property
    def table(self) -> Table:
        return self.plan.table

    @cached_property
    def cells(self) -> list[Placed]:
        """The measured cells. Where two budgets have the same place, the first one's stands."""
        best: dict[object, Placed] = {}
        optional_places = {measured.cell.place for measured in self.plan.cells if measured.cell.optional}
        for filled in self.budgets:
            for measured in filled.cells:
                may_borrow = self.borrows_planned or measured.cell.place in optional_places
                if filled is not self.plan and not may_borrow:
                    continue
                if filled.is_measured(measured):
                    best.setdefault(measured.cell.place, (filled, measured))
        return list(best.values())

    @cached_property
    def lacking(self) -> list[Measured]:
        """The planned cells that no budget has measured."""
        places = {measured.cell.place for _, measured in self.cells}
        planned = [measured for measured in self.plan.cells if not measured.cell.optional]
        return [measured for measured in planned if measured.cell.place not in places]

    @cached_property
    def as_in_the_paper(self) -> list[TableCell]:
        """The cells with the paper's own networks, which is where its values belong."""
        paper_budget = load_budget("paper", self.plan.budget.config_dir)
        return list(cells(self.table, paper_budget))

    @property
    def has_published_values(self) -> bool:
        return any(cell.printed for cell in self.as_in_the_paper)

    @property
    def used(self) -> list[FilledTable]:
        """The budgets that it shows something of."""
        return unique(filled for filled, _ in self.cells)

    def records(self) -> Grid:
        """A line for each number of the table, with the records that it comes from and the command for those runs."""
        rows = []
        for filled, measured in self.cells:
            rows += _provenance(filled, measured)
        header = ["Cell", "Seeds", "Scores", "Weights", "Training, s", "Records", "Command"]
        return Grid(header, rows, labels=len(header))


def _provenance(filled: FilledTable, measured: Measured) -> list[list[str]]:
    """One line or, where seeds chose different alternatives of the cell, one for each unbroken run of records."""
    seeds = measured.values or measured.records  # A table of tuned settings has records, and no scores.
    by_location = {}  # A record's location is its file and its line there.
    for seed in seeds:
        record = measured.records[seed]
        location = filled.records.lines[record["experiment"], record["seed"]]
        by_location[location] = record

    rows = []
    by_experiment = grouped(sorted(by_location), lambda location: by_location[location]["experiment"])
    for locations in by_experiment.values():
        file, _ = locations[0]  # All of an experiment's records are in one file.
        for first, last in stretches(line for _, line in locations):
            records = [by_location[file, line] for line in range(first, last + 1)]
            href = f"{filled.budget.name}/records/{quote(file)}#L{first}-L{last}"
            link = Marked(f"{filled.budget.name}/{file}: {_span(first, last)}", href)
            rows.append(["", *_facts(measured, records), link, _command(filled, measured, records)])

    if rows:  # Only the first line names the cell.
        cell = measured.cell
        name = ", ".join(unique([*cell.names, cell.row.name, cell.heading]))
        first_row = rows[0]
        first_row[0] = Marked(name, anchor=records_anchor(measured))
    return rows


def _facts(measured: Measured, records: Sequence[Record]) -> list[str]:
    seeds = [record["seed"] for record in records]
    scores = [measured.values[seed] for seed in seeds if seed in measured.values]
    return [
        ", ".join(_span(first, last) for first, last in stretches(seeds)),
        ", ".join(numbers.plain(score, measured.cell.column.digits) for score in scores),
        measured.weights_text,
        numbers.seconds(measured.seconds),
    ]


def _command(filled: FilledTable, measured: Measured, records: Sequence[Record]) -> str:
    seeds = ",".join(str(record["seed"]) for record in records)
    search = records[0]["tuning"]
    trials = search["trials"] if search else 0
    tune = None if trials == measured.cell.trials else trials  # The table's own number needs no flag.
    experiment = records[0]["experiment"]
    command = reproducing(filled, only=f"{experiment} seed={seeds}", exact=True, tune=tune)
    return Marked(command, tag="code")


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"
