"""Telling a table's examples from its other rows: blank ones, repeats of the header, totals and notes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, as_text, cell_text, matches, place
from ensembles.data.readers.header import Header, key, numeric_columns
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


@dataclass(frozen=True)
class RawRows:
    """Rows as a file has them, indexed by their numbers there, with the columns numbered from 0."""

    table: pd.DataFrame
    ragged: dict[int, int] = field(default_factory=dict)
    """The number of fields in each row that has too few or too many."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user about doubtful choices in reading these rows."""


def padded_rows(rows: Sequence[tuple[int, list[Any]]], width: int, unit: str, dtype: Any) -> RawRows:
    """Pad or cut rows of any length to a table of this width, and note those that did not fit it."""
    ragged = {number: len(cells) for number, cells in rows if len(cells) < width or any(cells[width:])}
    cells = [row if len(row) == width else (row + [""] * width)[:width] for _, row in rows]
    index = pd.Index([number for number, _ in rows], np.int64, name=unit)
    return RawRows(pd.DataFrame(cells, index, range(width), dtype=dtype), ragged)


def data_rows(path: Path, header: Header, blocks: Iterable[RawRows]) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """Each block's examples, with a sentence about each row of it that holds something else."""
    table, ragged, notes = None, dict[int, int](), list[str]()
    for block in blocks:
        if table is not None and len(table) > FOOTER_ROWS and len(block.table) >= FOOTER_ROWS:
            yield _whole_rows(path, header, table, ragged), notes
            table, notes = None, []
        ragged |= block.ragged
        kept, blank, remarks = _without_filler(block, header)
        notes += [*block.notes, *_left_out(path, block.table, remarks)]
        if len(kept) and len(inner := [number for number in blank if number < kept.index[-1]]):
            notes.append(f"left out as blank: {len(inner):,}, first {place(path.name, kept, inner[0])}")
        table = kept if table is None else pd.concat([table, kept])
    if table is not None:
        footer = _footer(table, ragged)
        notes += _left_out(path, table, footer) if table.shape[1] > 1 else []
        yield _whole_rows(path, header, table.iloc[: len(table) - len(footer)], ragged), notes


def _without_filler(block: RawRows, header: Header) -> tuple[pd.DataFrame, list[int], list[int]]:
    """A block without its filler rows, the numbers of its blank rows, and those of its comments and subtotals.

    Repeats of the header are left out too.
    """
    table = block.table
    if table.shape[1] == 1:  # In a single column, an empty cell or the column's own name is an example.
        return table, [], []
    first = as_text(table[0])
    blank = np.flatnonzero((first == "").to_numpy(bool))
    for position in range(1, table.shape[1]):
        if len(blank):
            blank = blank[(as_text(table[position].iloc[blank]) == "").to_numpy(bool)]
    empty = [number for number in table.index[blank] if block.ragged.get(number, 0) <= table.shape[1]]
    skipped = list(empty)
    for written in header.rows:
        at = next(position for position, cell in enumerate(written) if cell)
        same = (as_text(table[at]) if at else first).str.lower() == written[at].lower()
        skipped += [number for number in same.index[same.to_numpy(bool)] if _keys(table.loc[number]) == _keys(written)]
    remarks = [number for number in block.ragged if first[number].startswith(("#", "//"))]
    if header.has_numbers:
        of_groups = first[first.str.endswith(_GROUP_TOTAL).to_numpy(bool)].str.removesuffix(_GROUP_TOTAL)
        groups = {*first.unique(), "Grand"} if len(of_groups) else set()
        remarks = sorted({*remarks, *table.index[matches(first, _SUBTOTAL)], *of_groups.index[of_groups.isin(groups)]})
    return (table.drop(index=skipped + remarks) if skipped or remarks else table), empty, remarks


def _keys(cells: Iterable[Any]) -> list[str]:
    return [key(text) for cell in cells if (text := cell_text(cell))]


def _footer(table: pd.DataFrame, ragged: dict[int, int]) -> list[int]:
    """The row numbers of the totals and notes that end the table."""
    rows = [(number, [*map(cell_text, cells)]) for number, *cells in table.iloc[-2 * FOOTER_ROWS :].itertuples()]
    if table.shape[1] == 1:  # Empty lines, unlike lines that hold "".
        return [*takewhile(lambda number: ragged.get(number) == 0, table.index[::-1])][::-1]
    if len(rows) < 2:
        return []
    above = [cells for _, cells in rows[: max(len(rows) // 2, 1)]]
    numeric, footer = numeric_columns(above), list[int]()
    for number, cells in reversed(rows[len(above) :]):
        filled = [position for position, cell in enumerate(cells) if cell]
        at, opening = filled[0] if filled else 0, cells[filled[0]] if filled else ""
        new = all(opening != row[at] for row in above)
        misplaced = at in numeric and not are_numbers(pd.Series([opening], dtype=TEXT))[0]
        holes = any(not cell and all(row[position] for row in above) for position, cell in enumerate(cells))
        total = numeric and _TOTAL.fullmatch(opening) and (misplaced or holes)
        lone = len(filled) == 1 and (number in ragged or (misplaced and " " in opening))
        remark = _REMARK.match(opening) and (number in ragged or (len(filled) == 1 and len(cells) > 2))
        if not (new and (total or lone or remark)):
            break
        footer.insert(0, number)
    return footer


def _left_out(path: Path, table: pd.DataFrame, numbers: Sequence[int]) -> list[str]:
    if not numbers:
        return []
    shown = [
        f"{number} ({', '.join(filter(None, map(cell_text, table.loc[number])))[:40]!r})" for number in numbers[:5]
    ]
    more = f" and {len(numbers) - 5:,} more" * (len(numbers) > 5)
    return [f"left out as totals or notes: {place(path.name, table, ', '.join(shown))}{more}"]


def _whole_rows(path: Path, header: Header, table: pd.DataFrame, ragged: dict[int, int]) -> pd.DataFrame:
    if len(wrong := table.index.intersection(pd.Index([number for number in ragged if ragged[number]], np.int64))):
        raise UserError(
            f"{path}, line {wrong.min()}: {ragged[wrong.min()]} fields where the header has {len(header.names)}. "
            "Mend or remove the line, and put quotes around a cell that holds the separator. "
            "If the file is truncated or damaged, replace it."
        )
    return table
