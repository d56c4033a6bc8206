"""A table as its paper prints it, with our values beside the published ones.

A published value stands under the name of the paper's network, and ours under the name of the network that we trained.
Where those differ, ours therefore gets a block or a column of its own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ensembles.experiments.tables.cells import TableCell
from ensembles.experiments.tables.spec import Table, TableRow
from ensembles.report.grid import Grid, Marked
from ensembles.report.tables import texts
from ensembles.report.tables.lists import grouped
from ensembles.report.tables.measured import Measured
from ensembles.report.tables.merged import MergedTable, records_anchor
from ensembles.report.tables.numbers import NONE, weights

Place = tuple[tuple[str, ...], str, str]
"""A block's names, a row's key and a column's heading."""


@dataclass
class Spot:
    """All that stands in one place."""

    cell: TableCell
    published: str = ""
    ours: str = ""
    measured: Measured | None = None


@dataclass
class Line:
    labels: tuple[str, ...]
    spots: dict[str, Spot] = field(default_factory=dict)
    """They are kept by the heading of their column."""
    added: bool = False


def usual_seeds(merged: MergedTable) -> int:
    """The commonest number of seeds, which the notes state so that the cells need not."""
    counts = Counter(len(measured.values) for _, measured in merged.cells if measured.values)
    return max(counts, key=lambda seeds: (counts[seeds], seeds), default=0)


def grid(merged: MergedTable, linked: bool = False) -> Grid:
    """With `linked`, each of our numbers links to its line among the table's records."""
    table = merged.table
    if table.kind == "tuning":
        return texts.tuning_grid(merged.used[0] if merged.used else merged.plan)
    spots = _spots(merged, linked)
    everything = [*merged.as_in_the_paper, *(side.cell for filled in merged.budgets for side in filled.as_published)]
    order = _Order(table, merged.as_in_the_paper, everything)
    if table.transposed:
        lines, headings = _transposed(spots, order)
        return _grid(tuple(reversed(table.labels)), lines, headings)
    lines, headings = _upright(spots, order)
    return _grid(table.labels, lines, headings)


def _spots(merged: MergedTable, linked: bool) -> dict[Place, Spot]:
    spots: dict[Place, Spot] = {}
    seeds = usual_seeds(merged)
    for filled, measured in merged.cells:
        text = texts.ours(filled, measured, seeds)
        if linked and measured.records:
            text = Marked(text, f"#{records_anchor(measured)}")
        spots[measured.cell.place] = Spot(measured.cell, ours=text, measured=measured)
    for measured in merged.lacking:
        spots[measured.cell.place] = Spot(measured.cell, ours="not run")
    for cell in merged.as_in_the_paper:
        if cell.printed and not cell.row.reading_of:
            spot = spots.setdefault(cell.place, Spot(cell))
            spot.published = texts.published(cell, merged.as_in_the_paper)
            if spot.measured and spot.measured.cell.published_on:
                spot.published += f" on {spot.measured.cell.published_on}"
    return spots


class _Order:
    """Where blocks, rows and columns stand. One of ours follows the last of the paper's that it stands in for."""

    def __init__(self, table: Table, papers: Sequence[TableCell], everything: Sequence[TableCell]) -> None:
        self.table = table
        self.blocks: dict[tuple[str, ...], tuple[int, bool]] = {}
        self.columns: dict[str, tuple[int, bool]] = {}
        own_blocks, own_columns = {cell.names for cell in papers}, {cell.heading for cell in papers}
        for cell in everything:
            block = table.blocks.index(cell.block), cell.names not in own_blocks
            column = table.columns.index(cell.column), cell.heading not in own_columns
            self.blocks[cell.names] = max(block, self.blocks.get(cell.names, block))
            self.columns[cell.heading] = max(column, self.columns.get(cell.heading, column))
        self._everything = everything

    def rows(self, names: tuple[str, ...] | None = None) -> list[TableRow]:
        """The rows of all blocks with these names, or of all blocks, in their order. Those that we add are last."""
        blocks = dict.fromkeys(cell.block for cell in self._everything if names in (None, cell.names))
        merged: list[TableRow] = []
        for block in blocks:
            position = len(merged)
            for row in reversed(block.rows):
                keys = [known.key for known in merged]
                if row.key in keys:
                    position = keys.index(row.key)
                else:
                    merged.insert(position, row)
        return sorted(merged, key=lambda row: row.added)


def _upright(spots: dict[Place, Spot], order: _Order) -> tuple[list[Line], list[str]]:
    lines = []
    by_block = grouped(spots.items(), lambda item: item[0][0])
    for names in sorted(by_block, key=lambda names: order.blocks[names]):
        for row in order.rows(names):
            own = {heading: spot for (_, key, heading), spot in by_block[names] if key == row.key}
            if own:
                lines.append(Line((*names, _row_label(row, list(own.values()), order.table)), own, row.added))
    headings = sorted(dict.fromkeys(heading for _, _, heading in spots), key=lambda heading: order.columns[heading])
    return lines, headings


def _transposed(spots: dict[Place, Spot], order: _Order) -> tuple[list[Line], list[str]]:
    """The rows go across. Each column becomes a block, with a line for each of the table's blocks."""
    labels = {}
    for row in order.rows():
        own = [spot for (_, key, _), spot in spots.items() if key == row.key]
        if own:
            labels[row.key] = _row_label(row, own, order.table)
    variants = list(dict.fromkeys(block.variant for block in order.table.blocks))

    def position(item: tuple[Place, Spot]) -> tuple[object, ...]:
        (names, _, heading), spot = item
        column, is_ours = order.columns[heading]
        return is_ours, column, variants.index(spot.cell.block.variant), order.blocks[names]

    lines: dict[tuple[str, ...], Line] = {}
    for (names, key, heading), spot in sorted(spots.items(), key=position):
        line_labels = (heading, *reversed(names))
        lines.setdefault(line_labels, Line(line_labels)).spots[labels[key]] = spot
    return list(lines.values()), list(labels.values())


def _row_label(row: TableRow, spots: Sequence[Spot], table: Table) -> str:
    has_readings = any(other.reading_of == row.key for block in table.blocks for other in block.rows)
    if has_readings and not any(spot.ours for spot in spots):
        return row.name.rpartition(", ")[0] or row.name  # The paper has one "SANE", which we read in several ways.
    return texts.label(row.name, [spot.measured for spot in spots if spot.measured])


def _grid(labels: Sequence[str], lines: Sequence[Line], headings: Sequence[str]) -> Grid:
    """Each heading spans a column of published values and one of ours, where there are any."""
    columns: list[tuple[str, str, list[str]]] = []
    if any(spot.cell.row.params for line in lines for spot in line.spots.values()):
        columns += _weight_columns(lines)
    for heading in headings:
        spots = [line.spots.get(heading) for line in lines]
        if any(spot and spot.published for spot in spots):
            columns.append(
                (heading, "Paper", [_published(spot, line) for spot, line in zip(spots, lines, strict=True)])
            )
        if any(spot and spot.ours for spot in spots):
            columns.append((heading, *_our_column(spots)))

    rows, rules, light_rules = [], set(), set()
    for number, line in enumerate(lines):
        above = lines[number - 1] if number else None
        if above and above.labels[:-1] != line.labels[:-1]:
            rules.add(number)
        elif above and line.added and not above.added:
            light_rules.add(number)
        rows.append([*_fresh_labels(line, above), *(column[number] for _, _, column in columns)])
    header = [*labels, *(source for _, source, _ in columns)]
    groups = [*("" for _ in labels), *(heading for heading, _, _ in columns)]
    return Grid(header, rows, len(labels), frozenset(rules), groups=groups, light_rules=frozenset(light_rules))


def _published(spot: Spot | None, line: Line) -> str:
    """As in the paper, a dash marks a value that one of its rows lacks."""
    if spot and spot.published:
        return spot.published
    return NONE if any(other.published for other in line.spots.values()) else ""


def _our_column(spots: Sequence[Spot | None]) -> tuple[str, list[str]]:
    """Its heading and its texts. What ran at reduced scale says so, in the heading if all of it did."""
    scores = [spot.measured for spot in spots if spot and spot.measured and spot.measured.records]
    if scores and all(measured.reduced for measured in scores):
        return "Ours, reduced", [spot.ours if spot else "" for spot in spots]
    column: list[str] = []
    for spot in spots:
        if spot and spot.measured and spot.measured.records and spot.measured.reduced:
            column.append(Marked(f"{spot.ours}, reduced", getattr(spot.ours, "href", "")))
        else:
            column.append(spot.ours if spot else "")
    return "Ours", column


def _weight_columns(lines: Sequence[Line]) -> list[tuple[str, str, list[str]]]:
    published, ours = [], []
    for line in lines:
        spot = next(iter(line.spots.values()))
        published.append((spot.cell.row.params or NONE) if spot.published else "")
        ours.append(weights(spot.measured.weights) if spot.measured else "")
    return [("# params", source, column) for source, column in (("Paper", published), ("Ours", ours)) if any(column)]


def _fresh_labels(line: Line, above: Line | None) -> list[str]:
    """A line's labels, without the names of its block that the line above has shown."""
    labels = list(line.labels)
    for position in range(len(labels) - 1):
        if above and above.labels[: position + 1] == line.labels[: position + 1]:
            labels[position] = ""
    return labels
