"""Telling a table's examples from its other rows: blank ones, repeats of the header, totals and notes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import as_text, cell_text, matches, place
from ensembles.data.readers.footer import FOOTER_ROWS, footer_rows
from ensembles.data.readers.header import Header, key, listed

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
    ragged = {}
    fitted = []
    for number, cells in rows:
        if len(cells) < width or any(cells[width:]):
            ragged[number] = len(cells)
        if len(cells) != width:
            padded = cells + [""] * width
            cells = padded[:width]
        fitted.append(cells)
    index = pd.Index([number for number, _ in rows], np.int64, name=unit)
    return RawRows(pd.DataFrame(fitted, index, range(width), dtype=dtype), ragged)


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
            blank = [number for number in blank if number in ragged]  # Only the empty lines remain.
        skipped |= dict.fromkeys(blank, True)
        skipped |= dict.fromkeys(headers + remarks, False)
        kept = _without(block.table, blank + headers + remarks)

        notes += block.notes
        notes += _left_out(path, block.table, remarks)
        if not every_row:
            notes += _left_out_as_blank(path, kept, blank)
        table = kept if table is None else pd.concat([table, kept])
    if table is None:
        return

    if table.shape[1] == 1:
        footer = _last_empty_lines(table, ragged)
    else:
        footer = footer_rows(table, ragged, every_row)
        notes += _left_out(path, table, footer)
        skipped |= dict.fromkeys(footer, False)
    table = _without(table, footer)
    yield Examples(_whole_rows(path, header, table, ragged), notes, skipped)


def _without(table: pd.DataFrame, numbers: list[int]) -> pd.DataFrame:
    if not numbers:  # Dropping nothing would still copy the table.
        return table
    return table.drop(index=numbers)


def _last_empty_lines(table: pd.DataFrame, ragged: dict[int, int]) -> list[int]:
    """The numbers of the empty lines that end a file. A line that holds "" is not one of them."""
    numbers = []
    for number in reversed(table.index):
        if ragged.get(number) != 0:
            break
        numbers.append(number)
    return numbers


def _filler(block: RawRows, header: Header, every_row: bool) -> tuple[list[int], list[int], list[int]]:
    """The numbers of a block's blank rows, of its repeats of the header, and of its comments and subtotals."""
    table = block.table
    if table.shape[1] == 1:  # In a single column, an empty cell or the column's own name is an example.
        return [], [], []
    first_words = _possible_words(table[0])

    remarks = {number for number in block.ragged if first_words.get(number, "").startswith(("#", "//"))}
    if header.numeric:
        subtotals = _subtotals(table, first_words)
        if every_row and 0 not in header.numeric:
            subtotals &= block.ragged.keys()  # A whole row that begins with a word could be an example.
        remarks |= subtotals
    return _blank_rows(block), _repeated_headers(table, header, first_words), sorted(remarks)


def _blank_rows(block: RawRows) -> list[int]:
    table = block.table
    width = table.shape[1]

    # A quick look at the last and the first column rules out nearly all rows.
    candidates = np.flatnonzero(_may_be_empty(table[width - 1]))
    if len(candidates):
        candidates = candidates[_may_be_empty(table[0])[candidates]]
    for position in range(width):
        if not len(candidates):
            break
        is_empty = as_text(table[position].iloc[candidates]) == ""
        candidates = candidates[is_empty.to_numpy(bool)]

    # A row that is too long has text in the cells that were cut off.
    return [number for number in table.index[candidates] if block.ragged.get(number, 0) <= width]


def _repeated_headers(table: pd.DataFrame, header: Header, first_words: pd.Series) -> list[int]:
    """A row is compared with a line of the header in full only if it has that line's first name."""
    numbers = []
    for names in header.rows:
        start = next(position for position, name in enumerate(names) if name)
        first_name = names[start]
        if start == 0 and first_name[0].isalpha():
            cells = first_words
        else:
            cells = as_text(table[start])
        if cells.empty:
            continue
        has_first_name = cells.str.lower() == first_name.lower()
        for number in cells.index[has_first_name.to_numpy(bool)]:
            if _keys(table.loc[number]) == _keys(names):
                numbers.append(number)
    return numbers


def _subtotals(table: pd.DataFrame, first_words: pd.Series) -> set[int]:
    """The numbers of the rows that begin as "Subtotal" does, or as "North Total" does where others have "North"."""
    numbers: set[int] = set()
    if len(first_words):
        numbers.update(first_words.index[matches(first_words, _SUBTOTAL)])

    # A group's name may begin with a digit, so all of the column is searched if it is text.
    openings = table[0] if _is_text(table[0]) else first_words
    ends_in_total = np.asarray(pc.ends_with(pa.array(openings), _GROUP_TOTAL))
    if ends_in_total.any():
        named_groups = openings[ends_in_total].str.removesuffix(_GROUP_TOTAL)
        groups = {*as_text(table[0]).unique(), "Grand"}
        numbers.update(named_groups.index[named_groups.isin(groups)])
    return numbers


def _is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def _possible_words(column: pd.Series) -> pd.Series:
    """The cells as text, but for some that are empty or begin as a number does. That saves most of the time."""
    if not _is_text(column):
        return as_text(column)
    cells = pa.array(column)
    # In ASCII, the characters from "-" up to ":" are the minus sign, the point, the slash and the digits.
    is_in_range = pc.and_(pc.greater_equal(cells, "-"), pc.less(cells, ":"))
    is_number = pc.and_not(is_in_range, pc.starts_with(cells, "/"))
    is_no_word = np.asarray(pc.or_(is_number, pc.equal(cells, "")))
    if is_no_word.all():
        return column.iloc[:0]
    return as_text(column[~is_no_word])


def _may_be_empty(column: pd.Series) -> np.ndarray:
    """False for some cells that are surely filled, since they begin with a visible ASCII character."""
    if not _is_text(column):
        return np.ones(len(column), bool)
    cells = pa.array(column)
    return np.asarray(pc.or_(pc.less(cells, "!"), pc.greater(cells, "~")))


def _keys(cells: Iterable[Any]) -> list[str]:
    return [key(text) for text in map(cell_text, cells) if text]


def _left_out(path: Path, table: pd.DataFrame, numbers: Sequence[int]) -> list[str]:
    if not numbers:
        return []
    lines = listed([str(number) for number in numbers], 5)
    return [f"left out as totals or notes: {place(path.name, table, lines)}"]


def _left_out_as_blank(path: Path, kept: pd.DataFrame, blank: Sequence[int]) -> list[str]:
    """Blank rows after the last example are not worth a note."""
    if len(kept) == 0:
        return []
    inner = [number for number in blank if number < kept.index[-1]]
    if not inner:
        return []
    return [f"left out as blank: {len(inner):,}, first {place(path.name, kept, inner[0])}"]


def _whole_rows(path: Path, header: Header, table: pd.DataFrame, ragged: dict[int, int]) -> pd.DataFrame:
    """The table, unless one of its rows has the wrong number of fields. An empty line may stand for an empty cell."""
    misfits = [number for number, fields in ragged.items() if fields > 0]
    wrong = table.index.intersection(pd.Index(misfits, np.int64))
    if len(wrong):
        line = wrong.min()
        raise UserError(
            f"{path}, line {line}: {ragged[line]} fields where the header has {len(header.names)}. "
            "Mend or remove the line, and put quotes around a cell that holds the separator. "
            "If the file is truncated or damaged, replace it."
        )
    return table
