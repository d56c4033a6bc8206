"""Telling a table's examples from its other rows: blank ones, repeats of the header, totals and notes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, as_text, cell_text, matches, place
from ensembles.data.readers.header import Header, key, listed, numeric_columns
from ensembles.data.readers.numerals import are_numbers

FOOTER_ROWS = 30
"""Totals and notes are looked for among this many last rows."""
_TOTAL = re.compile(
    r"(grand |column |overall )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|insgesamt|average|mean|median|"
    r"итого|всего|合计|总计|合計)\b(\W+\w+){0,2}\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[#*]|//|```|(notes?|sources?|generated|exported|copyright|©)\b.", re.IGNORECASE)
_SUBTOTAL = r"(?i)(?:sub[- ]?total|zwischensumme)(?:[ :(-]+[^ ]+){0,2}:?"
_GROUP_TOTAL = " Total"
"""A spreadsheet's subtotal has this after the name of its group."""

Skipped = dict[int, bool]
"""The number of each row below the header that is no example, and whether it is an empty line."""


@dataclass(frozen=True)
class RawRows:
    """Rows as a file has them, indexed by their numbers there, with the columns numbered from 0."""

    table: pd.DataFrame
    ragged: dict[int, int] = field(default_factory=dict)
    """The number of fields in each row that has too few or too many. An empty line has none."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user about doubtful choices in reading these rows."""


class Examples(NamedTuple):
    table: pd.DataFrame
    notes: list[str]
    skipped: Skipped


def padded_rows(rows: Sequence[tuple[int, list[Any]]], width: int, unit: str, dtype: Any) -> RawRows:
    """Pad or cut rows of any length to a table of this width, and note those that did not fit it."""
    ragged = {number: len(cells) for number, cells in rows if len(cells) < width or any(cells[width:])}
    cells = [row if len(row) == width else (row + [""] * width)[:width] for _, row in rows]
    index = pd.Index([number for number, _ in rows], np.int64, name=unit)
    return RawRows(pd.DataFrame(cells, index, range(width), dtype=dtype), ragged)


def data_rows(path: Path, header: Header, blocks: Iterable[RawRows], every_row: bool = False) -> Iterator[Examples]:
    """Each block's examples, and what else it holds.

    With `every_row`, all that could be an example is one, be it a row of empty cells or one that looks like a total.
    """
    table = None
    ragged: dict[int, int] = {}
    notes: list[str] = []
    skipped: Skipped = {}
    for block in blocks:
        # The last rows wait, since they may turn out to be the footer.
        if table is not None and len(table) > FOOTER_ROWS and len(block.table) >= FOOTER_ROWS:
            yield Examples(_whole_rows(path, header, table, ragged), notes, skipped)
            table = None
            notes = []
            skipped = {}
        ragged |= block.ragged
        blank, headers, remarks = _filler(block, header, every_row)
        if every_row:
            for number in blank:
                if ragged.get(number):  # Too few separators in a row of nothing else are no damage.
                    del ragged[number]
            blank = [number for number in blank if number in ragged]
        skipped |= dict.fromkeys(blank, True) | dict.fromkeys(headers + remarks, False)
        kept = block.table
        if blank or headers or remarks:
            kept = kept.drop(index=blank + headers + remarks)

        notes += [*block.notes, *_left_out(path, block.table, remarks)]
        inner = [number for number in blank if len(kept) and number < kept.index[-1]]
        if inner and not every_row:
            notes.append(f"left out as blank: {len(inner):,}, first {place(path.name, kept, inner[0])}")
        table = kept if table is None else pd.concat([table, kept])
    if table is None:
        return
    if table.shape[1] == 1:  # Empty lines, unlike lines that hold "".
        footer = list(takewhile(lambda number: ragged.get(number) == 0, table.index[::-1]))
    else:
        footer = _footer(table, ragged, every_row)
        notes += _left_out(path, table, footer)
        skipped |= dict.fromkeys(footer, False)
    if footer:
        table = table.drop(index=footer)
    yield Examples(_whole_rows(path, header, table, ragged), notes, skipped)


def _filler(block: RawRows, header: Header, every_row: bool) -> tuple[list[int], list[int], list[int]]:
    """The numbers of a block's blank rows, of its repeats of the header, and of its comments and subtotals."""
    table = block.table
    if table.shape[1] == 1:  # In a single column, an empty cell or the column's own name is an example.
        return [], [], []
    first = _possible_words(table[0])
    rows = np.flatnonzero(_may_be_empty(table[table.shape[1] - 1]))
    if len(rows):
        rows = rows[_may_be_empty(table[0])[rows]]
    for position in range(table.shape[1]):
        if not len(rows):
            break
        rows = rows[(as_text(table[position].iloc[rows]) == "").to_numpy(bool)]
    blank = [number for number in table.index[rows] if block.ragged.get(number, 0) <= table.shape[1]]

    headers = []
    for written in header.rows:
        at = next(position for position, cell in enumerate(written) if cell)
        is_among_first = at == 0 and written[0][0].isalpha()
        cells = first if is_among_first else as_text(table[at])
        if cells.empty:
            continue
        same = cells.str.lower() == written[at].lower()
        headers += [number for number in same.index[same.to_numpy(bool)] if _keys(table.loc[number]) == _keys(written)]

    remarks = {number for number in block.ragged if first.get(number, "").startswith(("#", "//"))}
    if header.numeric:
        subtotals = set(first.index[matches(first, _SUBTOTAL)]) if len(first) else set()
        openings = table[0] if isinstance(table[0].dtype, pd.StringDtype) else first
        ends_in_total = np.asarray(pc.ends_with(pa.array(openings), _GROUP_TOTAL))
        if ends_in_total.any():
            of_groups = openings[ends_in_total].str.removesuffix(_GROUP_TOTAL)
            subtotals.update(of_groups.index[of_groups.isin({*as_text(table[0]).unique(), "Grand"})])
        if every_row and 0 not in header.numeric:
            subtotals &= block.ragged.keys()
        remarks |= subtotals
    return blank, headers, sorted(remarks)


def _possible_words(column: pd.Series) -> pd.Series:
    """The cells as text, but for some that are empty or begin as a number does. That saves most of the time."""
    if not isinstance(column.dtype, pd.StringDtype):
        return as_text(column)
    cells = pa.array(column)
    is_number = pc.and_(pc.greater_equal(cells, "-"), pc.less(cells, ":"))
    passed_over = pc.or_(pc.and_not(is_number, pc.starts_with(cells, "/")), pc.equal(cells, ""))
    kept = ~np.asarray(passed_over)
    return as_text(column[kept]) if kept.any() else column.iloc[:0]


def _may_be_empty(column: pd.Series) -> np.ndarray:
    """False for some cells that are surely filled, since they begin with a visible ASCII character."""
    if not isinstance(column.dtype, pd.StringDtype):
        return np.ones(len(column), bool)
    cells = pa.array(column)
    return np.asarray(pc.or_(pc.less(cells, "!"), pc.greater(cells, "~")))


def _keys(cells: Iterable[Any]) -> list[str]:
    return [key(text) for text in map(cell_text, cells) if text]


def _footer(table: pd.DataFrame, ragged: dict[int, int], every_row: bool) -> list[int]:
    """The row numbers of the totals and notes that end the table."""
    rows = []
    for number, *values in table.iloc[-2 * FOOTER_ROWS :].itertuples():
        cells = [cell_text(value) for value in values]
        if any(cells):
            rows.append((number, cells))
    if len(rows) < 2:
        return []
    above = [cells for _, cells in rows[: len(rows) // 2]]
    numeric = numeric_columns(above)
    footer: list[int] = []
    for number, cells in reversed(rows[len(above) :]):
        filled = [position for position, cell in enumerate(cells) if cell]
        at = filled[0]
        opening = cells[at]
        if any(opening == row[at] for row in above):
            break
        is_ragged = number in ragged
        is_misplaced = at in numeric and not are_numbers(pd.Series([opening], dtype=TEXT))[0]
        if every_row and not (is_ragged or is_misplaced):
            break
        has_holes = any(not cell and all(row[position] for row in above) for position, cell in enumerate(cells))
        is_total = numeric and _TOTAL.fullmatch(opening) and (is_misplaced or has_holes)
        is_alone = len(filled) == 1 and (is_ragged or (is_misplaced and " " in opening))
        is_remark = _REMARK.match(opening) and (is_ragged or (len(filled) == 1 and len(cells) > 2))
        if not (is_total or is_alone or is_remark):
            break
        footer.insert(0, number)
    return footer


def _left_out(path: Path, table: pd.DataFrame, numbers: Sequence[int]) -> list[str]:
    if not numbers:
        return []
    return [f"left out as totals or notes: {place(path.name, table, listed([*map(str, numbers)], 5))}"]


def _whole_rows(path: Path, header: Header, table: pd.DataFrame, ragged: dict[int, int]) -> pd.DataFrame:
    wrong = table.index.intersection(pd.Index([number for number in ragged if ragged[number]], np.int64))
    if len(wrong):
        raise UserError(
            f"{path}, line {wrong.min()}: {ragged[wrong.min()]} fields where the header has {len(header.names)}. "
            "Mend or remove the line, and put quotes around a cell that holds the separator. "
            "If the file is truncated or damaged, replace it."
        )
    return table
