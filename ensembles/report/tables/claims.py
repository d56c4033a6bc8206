"""The comparisons that a table's claims ask for: one cell less another, on one data set."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ensembles.core.errors import UserError
from ensembles.experiments.tables.cells import TableCell, control
from ensembles.experiments.tables.spec import NETWORK, Claim, TableBlock
from ensembles.report.statistics import Difference, compared
from ensembles.report.tables.lists import with_commas
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.texts import label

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
        more = self.more.cell
        less = self.less.cell
        if self.claim is POSITIVE_CONTROL:
            return "Deep ensemble", "Single model"
        if more.column != less.column:
            return f"{more.row.name} at {more.heading}", less.heading
        if more.row.id:  # The rows are of different blocks, and may have the same name.
            return _with_block(more), _with_block(less)
        return more.row.name, less.row.name

    @property
    def place(self) -> str:
        """Which cells are compared."""
        more = self.more.cell
        less = self.less.cell
        difference = name_of_difference([self])
        if self.claim is POSITIVE_CONTROL:
            where = with_commas(more.dataset_title, more.network, more.column.metric)
        elif more.column != less.column:
            where = ", ".join([*more.names, more.row.name])
            difference = f"{more.heading} − {less.heading}"
        elif more.row.id:  # The sides name their blocks.
            where = more.heading
        else:
            where = with_commas(*more.names, more.heading)
        return f"{where}: {difference}"

    @property
    def key(self) -> Hashable:
        """Which runs and scores are compared. One run can fill several cells, so two comparisons can share a key."""
        return _source_of(self.more), _source_of(self.less)

    @property
    def effect(self) -> float | None:
        """The published difference."""
        more = self.more.cell.published
        less = self.less.cell.published
        if more is None or less is None:
            return self.claim.effect
        return round(more - less, self.more.cell.column.digits)

    @property
    def effect_on(self) -> str:
        """The network behind the published difference, where it is not ours."""
        if self.effect is None:
            return ""
        return self.less.cell.published_on or self.more.cell.published_on

    @property
    def reduced(self) -> bool:
        return self.more.reduced or self.less.reduced


def name_of_difference(alike: Sequence[Comparison]) -> str:
    """What these comparisons all compare, with its rows' caveats, such as "SANE − DivE² (reconstruction)"."""
    more_name, less_name = alike[0].sides
    more = label(more_name, [comparison.more for comparison in alike])
    less = label(less_name, [comparison.less for comparison in alike])
    return f"{more} − {less}"


def _source_of(side: Measured) -> tuple[str, str, str]:
    """Which records a cell's scores come from, and which of their scores they are."""
    return side.cell.experiments[0], side.cell.view, side.metric


def _with_block(cell: TableCell) -> str:
    """The name of a cell's row, after the first name of its block."""
    row_name = cell.row.name.lower()
    if not cell.names:
        return row_name
    return f"{cell.names[0]}, {row_name}"


def comparisons(filled: FilledTable) -> list[Comparison]:
    """Each distinct comparison of the table's claims, measured or not."""
    found = []
    for claim in filled.table.claims:
        own = [Comparison(claim, more, less, filled) for more, less in _compared(filled, claim)]
        if not own and filled.budget.config_dir:  # Of our own tables, a budget may omit the cells.
            raise UserError(
                f"In the table {filled.table.name}, the claim {claim.text!r} compares nothing. Check its `blocks`. "
                "Rows of different blocks need an `id` each, by which the claim names them."
            )
        found += own
    return distinct(found)


def distinct(found: Sequence[Comparison]) -> list[Comparison]:
    """The comparisons without repeats. Where a claim compares the same runs again, a published effect is preferred."""
    kept: dict[Hashable, Comparison] = {}
    for comparison in found:
        key = comparison.budget, comparison.claim.text, comparison.key
        earlier = kept.setdefault(key, comparison)
        if earlier.effect is None and comparison.effect is not None:
            kept[key] = comparison
    return list(kept.values())


def control_of(comparison: Comparison) -> Comparison | None:
    """The deep ensemble against the single model, on a comparison's data and with its network."""
    filled = comparison.filled
    claimed = comparison.more.cell
    sides = [_control_side(filled, cell, claimed.block) for cell in control(claimed)]
    if len(sides) < 2:  # A budget may omit either.
        return None
    deep_ensemble, single_model = sides
    return Comparison(POSITIVE_CONTROL, deep_ensemble, single_model, filled)


def _control_side(filled: FilledTable, cell: TableCell, block: TableBlock) -> Measured:
    """A control's cell with its records. The block's own cell of the same runs, if any, brings the published value."""
    source = (cell.experiments[0], "test", cell.column.metric)
    for measured in filled.as_published:
        if measured.cell.block == block and _source_of(measured) == source:
            return measured
    return filled.measured(cell)


def _is_in(cell: TableCell, rows: Sequence[str]) -> bool:
    """Whether the cell is in one of these rows, or in a variant of one."""
    return cell.row.key in rows or cell.row.reading_of in rows


def _compared(filled: FilledTable, claim: Claim) -> Iterator[tuple[Measured, Measured]]:
    """Each pair of cells of which the claim says that the first is the better."""
    for more in filled.as_published:
        if not _is_claimed(more.cell, claim):
            continue
        for less in filled.as_published:
            if _is_rival(less.cell, more.cell, claim):
                yield more, less


def _is_claimed(cell: TableCell, claim: Claim) -> bool:
    """Whether the claim says that this cell is better than some other."""
    if not _is_in(cell, [claim.row]):
        return False
    if claim.column is not None and claim.column != cell.column.name:
        return False
    if claim.blocks is None:
        return True
    # A claim names its blocks by the paper's networks, whichever the budget trains.
    block = ", ".join(cell.block.names).replace(NETWORK, cell.paper_network)
    return block in claim.blocks


def _is_rival(cell: TableCell, claimed: TableCell, claim: Claim) -> bool:
    """Whether the claim says that `claimed` is better than this cell."""
    if not _is_in(cell, claim.than):
        return False
    if cell.row.id is None and cell.block != claimed.block:  # Only a row with an id is compared across blocks.
        return False
    # Several columns may have the name "{network}", so only a claim about another column goes by the name.
    if claim.than_column:
        in_column = cell.column.name == claim.than_column
    else:
        in_column = cell.column == claimed.column
    return in_column and _variants_match(claimed, cell)


def _variants_match(first: TableCell, second: TableCell) -> bool:
    """Where two methods both have a variant, the original is compared with the original, and variant with variant."""
    rows_with_variants = {row.reading_of for row in first.table.rows}
    for cell in (first, second):
        original = cell.row.reading_of or cell.row.key
        if original not in rows_with_variants:
            return True
    return bool(first.row.reading_of) == bool(second.row.reading_of)
