"""The comparisons that a table's claims ask for: one cell less another, on one data set."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ensembles.core.errors import UserError
from ensembles.experiments.tables.cells import TableCell, control
from ensembles.experiments.tables.spec import NETWORK, Claim
from ensembles.report.statistics import Difference, compared
from ensembles.report.tables.measured import FilledTable, Measured

POSITIVE_CONTROL = Claim(
    text="Positive control: the deep ensemble beats the single model", row="", than=(), family="controls"
)


@dataclass(frozen=True)
class Comparison:
    claim: Claim
    more: Measured
    """The claim is that this cell is the better."""
    less: Measured
    filled: FilledTable

    @cached_property
    def difference(self) -> Difference | None:
        return compared(self.more, self.less)

    @property
    def budget(self) -> str:
        return self.filled.budget.name

    @property
    def sides(self) -> tuple[str, str]:
        """The names of what is compared, without the data set and the network."""
        more, less = self.more.cell, self.less.cell
        if self.claim is POSITIVE_CONTROL:
            return "Deep ensemble", "Single model"
        if more.column != less.column:
            return f"{more.row.name} at {more.heading}", less.heading
        if more.row.id:
            return _with_block(more), _with_block(less)
        return more.row.name, less.row.name

    @property
    def place(self) -> str:
        """Which cells are compared."""
        more, less = self.more.cell, self.less.cell
        if self.claim is POSITIVE_CONTROL:
            where = [more.dataset_title, more.network, more.column.metric]
        elif more.column != less.column:
            return f"{', '.join((*more.names, more.row.name))}: {more.heading} − {less.heading}"
        elif more.row.id:
            where = [more.heading]
        else:
            where = [*more.names, more.heading]
        return f"{', '.join(filter(None, where))}: {' − '.join(self.sides)}"

    @property
    def key(self) -> Hashable:
        """One run can fill several cells, and comparing it again is no new comparison."""
        return tuple((side.cell.experiments[0], side.cell.view, side.metric) for side in (self.more, self.less))

    @property
    def effect(self) -> float | None:
        """The published difference."""
        high, low = self.more.cell.published, self.less.cell.published
        if high is None or low is None:
            return self.claim.effect
        return round(high - low, self.more.cell.column.digits)

    @property
    def effect_on(self) -> str:
        """The network behind the published difference, where it is not ours."""
        if self.effect is None:
            return ""
        return self.less.cell.published_on or self.more.cell.published_on

    @property
    def reduced(self) -> bool:
        return self.more.reduced or self.less.reduced


def _with_block(cell: TableCell) -> str:
    return ", ".join((*cell.names[:1], cell.row.name.lower()))


def comparisons(filled: FilledTable) -> list[Comparison]:
    """Each distinct comparison of the table's claims, measured or not."""
    found = []
    for claim in filled.table.claims:
        own = [Comparison(claim, more, less, filled) for more, less in _compared(filled, claim)]
        if not own and filled.budget.config_dir:
            raise UserError(
                f"In the table {filled.table.name}, the claim {claim.text!r} compares nothing. Check its `blocks`. "
                "Rows of different blocks need an `id` each, by which the claim names them."
            )
        found += own
    return distinct(found)


def distinct(found: Sequence[Comparison]) -> list[Comparison]:
    """Of one claim's comparisons of the same runs, the first that has a published effect."""
    kept: dict[Hashable, Comparison] = {}
    for comparison in found:
        key = comparison.budget, comparison.claim.text, comparison.key
        if key not in kept or (kept[key].effect is None and comparison.effect is not None):
            kept[key] = comparison
    return list(kept.values())


def control_of(comparison: Comparison) -> Comparison | None:
    """The deep ensemble against the single model, on a comparison's data and with its network."""
    filled, claimed, sides = comparison.filled, comparison.more.cell, []
    for cell in control(claimed):
        # The table's own row, where it has one, brings the published value.
        rows = (side for side in filled.as_published if side.cell.block == claimed.block)
        same = (side for side in rows if side.cell.experiments[0] == cell.experiments[0] and side.view == "test")
        own = next((side for side in same if side.metric == cell.column.metric), None)
        sides.append(own or filled.measured(cell))
    if len(sides) < 2:  # A budget may omit either.
        return None
    return Comparison(POSITIVE_CONTROL, sides[0], sides[1], filled)


def _is(cell: TableCell, rows: Sequence[str]) -> bool:
    """Whether the cell is in one of these rows, or in another reading of one."""
    return cell.row.key in rows or cell.row.reading_of in rows


def _compared(filled: FilledTable, claim: Claim) -> Iterator[tuple[Measured, Measured]]:
    for more in filled.as_published:
        cell = more.cell
        if not _is(cell, [claim.row]) or claim.column not in (None, cell.column.name):
            continue
        block = ", ".join(cell.block.names).replace(NETWORK, cell.paper_network)
        if claim.blocks is not None and block not in claim.blocks:
            continue
        for less in filled.as_published:
            other = less.cell
            if not _is(other, claim.than) or (other.row.id is None and other.block != cell.block):
                continue
            # Several columns may have the name "{network}", so only a claim about another column goes by the name.
            in_column = other.column.name == claim.than_column if claim.than_column else other.column == cell.column
            if in_column and _read_alike(cell, other):
                yield more, less


def _read_alike(first: TableCell, second: TableCell) -> bool:
    """Where two rows both have a second reading, the first is compared with the first, the second with the second."""
    with_readings = {row.reading_of for block in first.table.blocks for row in block.rows}
    if all((cell.row.reading_of or cell.row.key) in with_readings for cell in (first, second)):
        return bool(first.row.reading_of) == bool(second.row.reading_of)
    return True
