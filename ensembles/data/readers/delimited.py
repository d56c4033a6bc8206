"""The rows of delimited text, as pyarrow parses them, each with the number of its line."""

import codecs
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT
from ensembles.data.readers.header import HEAD_ROWS, Row
from ensembles.data.readers.quotes import Quotes
from ensembles.data.readers.rows import RawRows, padded_rows
from ensembles.store import textfiles

SEPARATORS = ",;\t|"
BLANKS = " "
"""As a separator, this stands for any run of spaces and tabs."""
COLUMNS_PER_BLOCK = 1000
"""A block grows by its usual size for each this many columns, since it takes a fixed time for each column."""
MOST_FIELDS = 100_000
"""pyarrow needs memory for each field, so the cells of a row that no table may have are only counted."""
ALIGNED_SHARE = 0.8
"""Text is a table between spaces only if at least this share of its rows have the same number of cells."""
_NOT_BLANK = r"[^ \t\n]"
_QUOTED_CELL = rf'(?<!{_NOT_BLANK})"(?:[^"\n]|"")*+"(?!{_NOT_BLANK})'
"""Such as "New York", with a space, a tab or the line's end on either side."""
_QUOTED_CELL_OR_BLANKS = re.compile(rf"(?P<quoted>{_QUOTED_CELL})|[ \t]+")
"""A quoted cell is matched whole, so that the spaces within it are not taken for separators."""
_MARGINS = re.compile(r"^ | $", re.MULTILINE)
_PADDING = re.compile(r"\S {2,}\S|\S\t{2,}\S")
"""Several spaces, or several tabs, between two cells."""


@dataclass(frozen=True)
class Delimited:
    """A text file, read with one separator."""

    encoding: str
    quotes: Quotes
    fields: int = 1
    """The usual number of fields, which exceeds that of the columns where rows end in separators."""

    @property
    def separator(self) -> str:
        return self.quotes.separator

    def head(self, lines: Sequence[str]) -> list[Row]:
        """The rows in the file's first lines. The separator may be the wrong one, so nothing is refused yet."""
        if not lines:
            return []
        text = self._with_one_separator("\n".join(lines) + "\n")
        mended = self.quotes.mended(text, first_line=1)
        # `fields` is still 1, so the table has the rows of one cell, and all longer rows are among the others.
        table, others, _ = self._parse(mended.text, first_line=1)
        single_cells = [(number, [cell.strip()]) for number, cell in table[0].items()]
        return sorted(single_cells + others)

    def with_rows(self, width: int, rows: Sequence[Row]) -> Self:
        """This file, once the number of its columns and the first rows below its header are known."""
        whole_rows = [cells for _, cells in rows if len(cells) >= width]
        outer_cells = Counter(cells[0] for cells in whole_rows)
        outer_cells.update(cells[width - 1] for cells in whole_rows)
        labels = frozenset(cell for cell, count in outer_cells.items() if cell and count > 1)

        fields = width
        if whole_rows:
            fields = statistics.mode(len(cells) for cells in whole_rows)
        quotes = replace(self.quotes, width=width, labels=labels)
        return replace(self, quotes=quotes, fields=fields)

    def blocks(self, first_line: int) -> Iterator[RawRows]:
        """The rows from this line on."""
        size = textfiles.BLOCK_BYTES * math.ceil(self.quotes.width / COLUMNS_PER_BLOCK)
        text_blocks = textfiles.text_blocks(self.quotes.path, self.encoding, size)
        line = 1
        held = ""  # A row whose open quote may be closed in the next block.
        # An empty block stands for the file's end, at which a row that is still held has to be parsed.
        for block in chain(text_blocks, [""]):
            text = held + self._with_one_separator(block)
            lines_to_skip = max(first_line - line, 0)
            *skipped, text = text.split("\n", maxsplit=lines_to_skip)
            line += len(skipped)
            text, held, notes = self.quotes.mended(text, line, more=block != "")
            if text:
                table, others, line = self._parse(text, line)
                yield replace(self._fitted(table, others), notes=notes)

    def _with_one_separator(self, text: str) -> str:
        """Under `BLANKS`, put exactly one space between cells, and none at either end of a line."""
        if self.separator != BLANKS:
            return text
        text = _QUOTED_CELL_OR_BLANKS.sub(_quoted_cell_or_space, text)
        return _MARGINS.sub("", text)

    def _fitted(self, table: pd.DataFrame, others: list[Row]) -> RawRows:
        """All rows, cut or padded to the header's width."""
        width = self.quotes.width
        if self.fields > width:
            # Rows end in separators, so the surplus fields should be empty. A row with text there joins the others.
            surplus = table.iloc[:, width:]
            too_long = (surplus != "").any(axis=1)
            for number, *cells in table[too_long].itertuples():
                others.append((number, [cell.strip() for cell in cells]))
            table = table[~too_long].iloc[:, :width]
        if not others:
            return RawRows(table)
        padded = padded_rows(others, width, unit="line", dtype=TEXT)
        all_rows = pd.concat([table, padded.table]).sort_index()
        return RawRows(all_rows, padded.ragged)

    def _parse(self, text: str, first_line: int) -> tuple[pd.DataFrame, list[Row], int]:
        """The rows that have the usual number of fields, the others, and the number of the line that follows."""
        table, unusual = _read_csv(text, self.separator, self.fields)
        row_count = len(table) + len(unusual)
        is_usual = np.ones(row_count, bool)
        is_usual[[row.number - 1 for row in unusual]] = False  # pyarrow numbers rows from 1.

        lines_per_row = np.ones(row_count, np.int64)
        if '"' in text:  # Only a quoted cell can hold line ends.
            lines_per_row[is_usual] += _line_ends_in_rows(table)
            lines_per_row[~is_usual] += np.array([row.text.count("\n") for row in unusual], np.int64)
        lines_above_row = np.cumsum(lines_per_row) - lines_per_row
        first_line_of_row = first_line + lines_above_row
        next_line = first_line + int(lines_per_row.sum())

        columns = {position: pd.array(column, TEXT) for position, column in enumerate(table.columns)}
        index = pd.Index(first_line_of_row[is_usual], name="line")
        frame = pd.DataFrame(columns, index, copy=False)
        lines_of_others = first_line_of_row[~is_usual].tolist()
        others = dict(zip(lines_of_others, _cells_of(unusual, self.separator), strict=True))

        # An empty line must become a row without cells. pyarrow gives it empty cells, so only the text can tell.
        maybe_empty = [*frame.index[_may_be_empty_lines(table)], *others]
        if maybe_empty:
            lines = text.split("\n")
            empty = [number for number in maybe_empty if lines[number - first_line].strip(" ") == ""]
            others |= {number: [] for number in empty}
            frame = frame.drop(index=empty, errors="ignore")
        return frame, list(others.items()), next_line


def _quoted_cell_or_space(found: re.Match[str]) -> str:
    return found["quoted"] or " "


def _line_ends_in_rows(table: pa.Table) -> np.ndarray:
    """The number of line ends within the cells of each row."""
    counts = np.zeros(len(table), np.int64)
    for column in table.columns:
        counts += np.asarray(pc.count_substring(column, "\n"))
    return counts


def _may_be_empty_lines(table: pa.Table) -> np.ndarray:
    """Whether each row may have been a line of spaces at most."""
    if table.num_columns == 1:
        stripped = pc.utf8_trim_whitespace(table.column(0))
        return np.asarray(pc.equal(stripped, ""))
    first_cells = table.column(0)
    last_cells = table.column(table.num_columns - 1)
    return np.asarray(pc.and_(pc.equal(first_cells, ""), pc.equal(last_cells, "")))


def _read_csv(text: str, separator: str, fields: int) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows with this many fields as text, and the other rows unparsed."""
    unusual = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        unusual.append(row)
        return "skip"

    names = [str(position) for position in range(fields)]
    content = text.encode()
    if content.startswith(codecs.BOM_UTF8):  # This mark belongs to a cell, so pyarrow gets another one to drop.
        content = codecs.BOM_UTF8 + content
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # In a single piece, pyarrow need not search for the rows' ends first, and cells may still hold line ends.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    return table.combine_chunks(), unusual


def _cells_of(rows: Sequence[pyarrow.csv.InvalidRow], separator: str) -> list[list[str]]:
    """The stripped cells of rows of any lengths. Those of one length are parsed together."""
    by_length = defaultdict(list)
    for row in rows:
        by_length[row.actual_columns].append(row)
    cells_by_number: dict[int, list[str]] = {}
    for length, alike in by_length.items():
        if length > MOST_FIELDS:
            for row in alike:
                cells_by_number[row.number] = ["?"] * length  # Only their count is needed, to refuse the row.
            continue
        text = "".join(f"{row.text}\n" for row in alike)
        table, _ = _read_csv(text, separator, length)
        columns = table.to_pydict().values()
        parsed_rows = zip(*columns, strict=True)
        for row, cells in zip(alike, parsed_rows, strict=True):
            cells_by_number[row.number] = [cell.strip() for cell in cells]
    return [cells_by_number[row.number] for row in rows]


def first_lines(path: Path, encoding: str) -> list[str]:
    lines = list(islice(textfiles.stream_lines(path, encoding), HEAD_ROWS))
    if lines and lines[0].count("\0") > 1:
        raise UserError(f"{path} is not a text file. Save the table as CSV, TSV, Parquet or xlsx.")
    return lines


def is_aligned(lines: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether a file's first lines, which give these rows under `BLANKS`, look like columns between spaces and tabs."""
    widths = Counter(len(cells) for _, cells in rows if cells)
    if not widths:
        return False
    width, count = widths.most_common(1)[0]
    if width < 2 or count < ALIGNED_SHARE * widths.total():
        return False
    table_lines = [lines[number - 1].strip() for number, cells in rows if len(cells) == width]
    for separator in ",;|":
        if all(separator in line for line in table_lines):
            return False

    padded_lines = [line for line in table_lines if _PADDING.search(line)]
    if len(padded_lines) > len(table_lines) / 2:
        return True
    # If all lines with tabs have equally many, the tab alone is the separator, and a cell may hold spaces or nothing.
    tab_counts = {line.count("\t") for line in table_lines if "\t" in line}
    is_tab_separated = len(tab_counts) == 1
    return not is_tab_separated
