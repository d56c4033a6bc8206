"""One table from all budgets: the best measurement in each cell, and the way to its records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from ensembles.core.digest import digest
from ensembles.experiments.tables.spec import Table
from ensembles.report.grid import Grid, Marked
from ensembles.report.tables import layouts
from ensembles.report.tables.claims import best_verdicts
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.not_run import reproducing

Placed = tuple[FilledTable, Measured]


def anchor_of(table: Table) -> str:
    return re.sub(r"\W", "-", table.name.lower())


def records_anchor(each: Measured) -> str:
    """The target of a link from a number to its line among its table's records."""
    return "r" + digest(each.cell.table.name, each.cell.budget.name, each.experiments)[:7]


def budget_of(each: Measured) -> str:
    budget = each.cell.budget
    return f"{'reduced' if budget.reduced or each.data['subset'] else 'full'} scale ({budget.name} budget)"


@dataclass(frozen=True)
class MergedTable:
    budgets: Sequence[FilledTable]
    """This is the table at each budget, from the best on."""

    @property
    def table(self) -> Table:
        return self.budgets[0].table

    @cached_property
    def cells(self) -> list[Placed]:
        """The measured cells. Where two budgets have the same place, the better one's stands."""
        best: dict[object, Placed] = {}
        for filled in self.budgets:
            for each in filled.trained:
                best.setdefault(each.cell.place, (filled, each))
        return list(best.values())

    @cached_property
    def runs(self) -> list[Placed]:
        """Every measured cell that a number of the table or of its verdicts comes from."""
        judged = (each for each in best_verdicts(self.budgets) if each.difference)
        return [*self.cells, *((each.filled, side) for each in judged for side in (each.more, each.less))]

    @property
    def used(self) -> list[FilledTable]:
        """The budgets that it shows something of."""
        if not self.table.has_scores:
            return list(filter(layouts.has_content, self.budgets))[:1]
        return list(dict.fromkeys(filled for filled, _ in self.cells))

    def grid(self) -> Grid:
        """The rows and columns that hold a measurement, each with its budget."""
        table = self.table
        if not table.has_scores:
            return layouts.grid(self.used[0])
        rows: dict[tuple[tuple[str, ...], str], dict[str, Placed]] = {}
        for filled, each in sorted(self.cells, key=lambda placed: self._position(placed[1])):
            rows.setdefault(each.cell.place[:2], {})[each.cell.heading] = filled, each
        by_column = sorted((each.cell for _, each in self.cells), key=lambda cell: table.columns.index(cell.column))
        labels = [*table.labels[:-1], "Method" if table.transposed else table.labels[-1]]
        names = [each for each, _ in rows]
        opens = [number for number in range(len(rows)) if not number or names[number] != names[number - 1]]
        header = list(labels)
        lines = [
            [*(name * (number in opens) for name in names[number]), layouts.label([each for _, each in row.values()])]
            for number, row in enumerate(rows.values())
        ]
        for heading in dict.fromkeys(cell.heading for cell in by_column):
            column = [row.get(heading) for row in rows.values()]
            budgets = {budget_of(placed[1]) for placed in column if placed}
            header.append(f"{heading}: ours" + f", {min(budgets)}" * (len(budgets) == 1))
            printed = any(placed[1].cell.printed for placed in column if placed)
            header += ["Published"] * printed
            for line, placed in zip(lines, column, strict=True):
                line.append(_ours(*placed, len(budgets) > 1) if placed else "not run")
                line += [layouts.published(placed[0], placed[1].cell) if placed else ""] * printed
        legend = " ".join(f"{mark} is {meaning}." for mark, meaning in table.marks.items() if mark in str(lines))
        return Grid(header, lines, len(labels), frozenset(opens[1:]), legend=legend)

    def _position(self, each: Measured) -> tuple[int, tuple[str, ...], int]:
        """Blocks that a budget shows under one name stay together, where the first of them is."""
        cell = each.cell
        same = (other.cell.block for _, other in self.cells if other.cell.names == cell.names)
        return min(map(self.table.blocks.index, same)), cell.names, cell.block.rows.index(cell.row)

    def records(self) -> Grid:
        """A line for each set of runs, with the lines of the file that hold it and the command that repeats it."""
        found: dict[str, Placed] = {}
        for filled, each in self.runs:
            found.setdefault(records_anchor(each), (filled, each))
        lines = [_provenance(anchor, *placed) for anchor, placed in found.items()]
        return Grid(["Runs", "Seeds", "Weights", "Training, s", "Records", "Command"], lines, labels=6)


def _ours(filled: FilledTable, each: Measured, with_budget: bool) -> str:
    return Marked(layouts.score(filled, each) + f", {budget_of(each)}" * with_budget, f"#{records_anchor(each)}")


def _provenance(anchor: str, filled: FilledTable, each: Measured) -> list[str]:
    cell, seeds = each.cell, sorted(each.records)
    places = [filled.records.lines[record["experiment"], seed] for seed, record in each.records.items()]
    file, first, last = places[0][0], min(places)[1], max(places)[1]
    href = f"{filled.budget.name}/records/{quote(file)}#L{first}-L{last}"
    optional = cell.optional or each.experiments != cell.needed
    fewer = seeds[-1] - cell.seeds[0] + 1 if seeds[-1] < cell.seeds[-1] else None
    command = reproducing(filled, cell.experiments[0], seeds=fewer, optional=optional)
    return [
        Marked(", ".join(dict.fromkeys((*cell.names, cell.row.name, cell.heading))), anchor=anchor),
        f"{seeds[0]}–{seeds[-1]}" if seeds[-1] - seeds[0] + 1 == len(seeds) > 1 else ", ".join(map(str, seeds)),
        layouts.weights(each),
        layouts.seconds(each.seconds),
        Marked(f"{filled.budget.name}/{file}, lines {first}–{last}", href),
        Marked(command, tag="code"),
    ]
