"""A table as its paper prints it, with our values beside the published ones.

A published value stands under the name of the paper's network, and ours under the name of the network that we trained.
Where those differ, ours therefore gets a block or a column of its own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ensembles.experiments.tables.cells import TableCell
from ensembles.experiments.tables.spec import Table, TableRow
from ensembles.report.grid import Grid, Marked
from ensembles.report.tables import texts
from ensembles.report.tables.lists import grouped, unique
from ensembles.report.tables.measured import Measured
from ensembles.report.tables.merged import MergedTable, records_anchor
from ensembles.report.tables.numbers import NONE, weights

Place = tuple[tuple[str, ...], str, str]
"""A block's names, a row's key and a column's heading."""


@dataclass
class Spot:
    """One place in the table, with the texts of its published value and of ours."""

    cell: TableCell
    published: str = ""
    ours: str = ""
    measured: Measured | None = None

    @property
    def trained(self) -> Measured | None:
        """Our measurement, if it comes from runs."""
        if self.measured and self.measured.records:
            return self.measured
        return None


@dataclass
class Line:
    """One line of the printed table."""

    labels: tuple[str, ...]
    """The last one names the line itself, and those before it name its block."""
    spots: dict[str, Spot] = field(default_factory=dict)
    """They are kept by the heading of their column."""
    added: bool = False
    """It is true for a row of ours that the paper does not have."""

    @property
    def block(self) -> tuple[str, ...]:
        return self.labels[:-1]


class Column(NamedTuple):
    heading: str
    source: str
    """This stands under the heading, and says whose values they are."""
    texts: list[str]


class Position(NamedTuple):
    """Where a block or a column stands. Positions sort in the order in which they are shown."""

    number: int
    """This is the number of the block or column in the table's file."""
    is_ours: bool
    """It has a network that the paper does not."""


def usual_seeds(merged: MergedTable) -> int:
    """The commonest number of seeds, which the notes state so that the cells need not."""
    counts = Counter(len(measured.values) for _, measured in merged.cells if measured.values)
    return max(counts, key=lambda seeds: (counts[seeds], seeds), default=0)  # A tie goes to the larger number.


def grid(merged: MergedTable, linked: bool = False) -> Grid:
    """With `linked`, each of our numbers links to its line among the table's records."""
    table = merged.table
    if table.kind == "tuning":
        filled = merged.used[0] if merged.used else merged.plan
        return texts.tuning_grid(filled)
    spots = _spots(merged, linked)
    all_cells = list(merged.as_in_the_paper)
    for filled in merged.budgets:
        all_cells += [measured.cell for measured in filled.as_published]
    order = _Order(table, merged.as_in_the_paper, all_cells)
    if table.transposed:
        lines, headings = _transposed(spots, order)
        return _grid(tuple(reversed(table.labels)), lines, headings)
    lines, headings = _upright(spots, order)
    return _grid(table.labels, lines, headings)


def _spots(merged: MergedTable, linked: bool) -> list[Spot]:
    """A spot for each place that has a value of ours, lacks one, or has a published one."""
    spots: dict[Place, Spot] = {}
    seeds = usual_seeds(merged)
    for filled, measured in merged.cells:
        text = texts.ours(filled, measured, seeds)
        if linked and measured.records:
            text = Marked(text, href=f"#{records_anchor(measured)}")
        spots[measured.cell.place] = Spot(measured.cell, ours=text, measured=measured)
    for measured in merged.lacking:
        spots[measured.cell.place] = Spot(measured.cell, ours="not run")
    for cell in merged.as_in_the_paper:
        if cell.printed and not cell.row.reading_of:
            spot = spots.setdefault(cell.place, Spot(cell))
            spot.published = texts.published(cell, merged.as_in_the_paper)
            if spot.measured and spot.measured.cell.published_on:
                spot.published += f" on {spot.measured.cell.published_on}"
    return list(spots.values())


class _Order:
    """Where blocks, rows and columns stand. One of ours follows the last of the paper's that it stands in for."""

    def __init__(self, table: Table, papers_cells: Sequence[TableCell], all_cells: Sequence[TableCell]) -> None:
        self.table = table
        self._all_cells = all_cells
        self.blocks: dict[tuple[str, ...], Position] = {}
        self.columns: dict[str, Position] = {}
        papers_blocks = {cell.names for cell in papers_cells}
        papers_columns = {cell.heading for cell in papers_cells}
        for cell in all_cells:
            block = Position(table.blocks.index(cell.block), is_ours=cell.names not in papers_blocks)
            if cell.names not in self.blocks or block > self.blocks[cell.names]:
                self.blocks[cell.names] = block
            column = Position(table.columns.index(cell.column), is_ours=cell.heading not in papers_columns)
            if cell.heading not in self.columns or column > self.columns[cell.heading]:
                self.columns[cell.heading] = column

    def rows(self, names: tuple[str, ...] | None = None) -> list[TableRow]:
        """The rows of all blocks with these names, or of all blocks, in their order. Those that we add are last."""
        cells = self._all_cells
        if names is not None:
            cells = [cell for cell in cells if cell.names == names]
        merged: list[TableRow] = []
        for block in unique(cell.block for cell in cells):
            # Going backwards, a row that is new goes before the one that follows it in its own block.
            position = len(merged)
            for row in reversed(block.rows):
                keys = [known.key for known in merged]
                if row.key in keys:
                    position = keys.index(row.key)
                else:
                    merged.insert(position, row)
        return sorted(merged, key=lambda row: row.added)


def _upright(spots: Sequence[Spot], order: _Order) -> tuple[list[Line], list[str]]:
    """A line for each row of each block, and the columns' headings."""
    lines = []
    by_block = grouped(spots, lambda spot: spot.cell.names)
    for names in sorted(by_block, key=lambda names: order.blocks[names]):
        for row in order.rows(names):
            in_row = [spot for spot in by_block[names] if spot.cell.row.key == row.key]
            if in_row:
                labels = (*names, _row_label(row, in_row, order.table))
                by_heading = {spot.cell.heading: spot for spot in in_row}
                lines.append(Line(labels, by_heading, row.added))
    headings = unique(spot.cell.heading for spot in spots)
    headings.sort(key=lambda heading: order.columns[heading])
    return lines, headings


def _transposed(spots: Sequence[Spot], order: _Order) -> tuple[list[Line], list[str]]:
    """The rows go across. Each column becomes a block, with a line for each of the table's blocks."""
    heading_of_row = {}
    for row in order.rows():
        in_row = [spot for spot in spots if spot.cell.row.key == row.key]
        if in_row:
            heading_of_row[row.key] = _row_label(row, in_row, order.table)
    variants = unique(block.variant for block in order.table.blocks)

    def rank(spot: Spot) -> tuple[bool, int, int, Position]:
        """All that is the paper's comes first. Then the order is by column, by variant and by block."""
        column = order.columns[spot.cell.heading]
        variant = variants.index(spot.cell.block.variant)
        return column.is_ours, column.number, variant, order.blocks[spot.cell.names]

    lines: dict[tuple[str, ...], Line] = {}
    for spot in sorted(spots, key=rank):
        labels = (spot.cell.heading, *reversed(spot.cell.names))
        line = lines.setdefault(labels, Line(labels))
        heading = heading_of_row[spot.cell.row.key]
        line.spots[heading] = spot
    return list(lines.values()), list(heading_of_row.values())


def _row_label(row: TableRow, spots: Sequence[Spot], table: Table) -> str:
    has_variants = any(other.reading_of == row.key for other in table.rows)
    is_only_published = not any(spot.ours for spot in spots)
    if has_variants and is_only_published:
        # The paper has one "SANE". What follows the comma, as in "SANE, as printed", tells our variants apart.
        method, _, _ = row.name.rpartition(", ")
        return method or row.name
    return texts.label(row.name, [spot.measured for spot in spots if spot.measured])


def _grid(labels: Sequence[str], lines: Sequence[Line], headings: Sequence[str]) -> Grid:
    columns = _columns(lines, headings)
    rows = []
    rules = set()
    light_rules = set()
    above = None
    for number, line in enumerate(lines):
        if above and above.block != line.block:
            rules.add(number)
        elif above and line.added and not above.added:
            light_rules.add(number)
        values = [column.texts[number] for column in columns]
        rows.append(_fresh_labels(line, above) + values)
        above = line

    header = list(labels) + [column.source for column in columns]
    groups = [""] * len(labels) + [column.heading for column in columns]
    return Grid(
        header,
        rows,
        labels=len(labels),
        rules=frozenset(rules),
        groups=groups,
        light_rules=frozenset(light_rules),
    )


def _columns(lines: Sequence[Line], headings: Sequence[str]) -> list[Column]:
    """Each heading spans a column of published values and one of ours, where there are any."""
    columns = []
    all_spots = [spot for line in lines for spot in line.spots.values()]
    if any(spot.cell.row.params for spot in all_spots):
        columns += _weight_columns(lines)
    for heading in headings:
        spots = [line.spots.get(heading) for line in lines]
        if any(spot and spot.published for spot in spots):
            columns.append(Column(heading, "Paper", [_published(line, heading) for line in lines]))
        if any(spot and spot.ours for spot in spots):
            columns.append(_our_column(heading, spots))
    return columns


def _published(line: Line, heading: str) -> str:
    """As in the paper, a dash marks a value that one of its rows lacks."""
    spot = line.spots.get(heading)
    if spot and spot.published:
        return spot.published
    is_in_the_paper = any(other.published for other in line.spots.values())
    return NONE if is_in_the_paper else ""


def _our_column(heading: str, spots: Sequence[Spot | None]) -> Column:
    """Our values. Those from reduced runs are marked as such: one by one or, if all are, once in the heading."""
    trained = [spot.trained for spot in spots if spot and spot.trained]
    all_reduced = bool(trained) and all(measured.reduced for measured in trained)
    values: list[str] = []
    for spot in spots:
        if spot is None:
            values.append("")
        elif spot.trained and spot.trained.reduced and not all_reduced:
            href = spot.ours.href if isinstance(spot.ours, Marked) else ""
            values.append(Marked(f"{spot.ours}, reduced", href))
        else:
            values.append(spot.ours)
    source = "Ours, reduced" if all_reduced else "Ours"
    return Column(heading, source, values)


def _weight_columns(lines: Sequence[Line]) -> list[Column]:
    """The published numbers of weights and ours, from each line's first spot."""
    published = []
    ours = []
    for line in lines:
        spot = next(iter(line.spots.values()))
        if spot.published:
            published.append(spot.cell.row.params or NONE)
        else:
            published.append("")
        if spot.measured:
            ours.append(weights(spot.measured.weights))
        else:
            ours.append("")
    columns = [Column("# params", "Paper", published), Column("# params", "Ours", ours)]
    return [column for column in columns if any(column.texts)]


def _fresh_labels(line: Line, above: Line | None) -> list[str]:
    """A line's labels, without the names of its block that the line above has shown."""
    labels = list(line.labels)
    if above is None:
        return labels
    for position, name in enumerate(line.block):
        if name != above.labels[position]:
            break
        labels[position] = ""
    return labels
