"""The rows of delimited text, as pyarrow parses them, each with the number of its line."""

import codecs
import math
import re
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
_BETWEEN_CELLS = re.compile(r'(?<![^ \t\n])("(?:[^"\n]|"")*+")(?![^ \t\n])|([ \t]+)')
_MARGINS = re.compile(r"^ | $", re.MULTILINE)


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
        text = self.quotes.mended(self._with_one_separator("\n".join([*lines, ""])), 1).text
        table, others, _ = self._parse(text, 1)
        rows = [(number, [cell.strip()]) for number, cell in table[0].items()]
        return sorted(rows + others)

    def with_rows(self, width: int, rows: Sequence[Row]) -> Self:
        """This file, once the number of its columns and the first rows below its header are known."""
        whole = [cells for _, cells in rows if len(cells) >= width]
        ends = Counter(cell for cells in whole for cell in (cells[0], cells[width - 1]) if cell)
        labels = frozenset(cell for cell, count in ends.items() if count > 1)
        fields = Counter(map(len, whole)).most_common(1)[0][0] if whole else width
        return replace(self, quotes=replace(self.quotes, width=width, labels=labels), fields=fields)

    def blocks(self, first: int) -> Iterator[RawRows]:
        """The rows from line `first` on."""
        size = textfiles.BLOCK_BYTES * math.ceil(self.quotes.width / COLUMNS_PER_BLOCK)
        number = 1
        held = ""
        for block in chain(textfiles.text_blocks(self.quotes.path, self.encoding, size), [""]):
            text = held + self._with_one_separator(block)
            *above, text = text.split("\n", max(first - number, 0))
            number += len(above)
            text, held, notes = self.quotes.mended(text, number, more=bool(block))
            if text:
                table, others, number = self._parse(text, number)
                yield replace(self._fitted(table, others), notes=notes)

    def _with_one_separator(self, text: str) -> str:
        if self.separator != BLANKS:
            return text
        return _MARGINS.sub("", _BETWEEN_CELLS.sub(lambda found: found[1] or " ", text))

    def _fitted(self, table: pd.DataFrame, others: list[Row]) -> RawRows:
        """All rows, cut or padded to the header's width."""
        width = self.quotes.width
        if self.fields > width:
            too_long = (table.iloc[:, width:] != "").any(axis=1)
            others += [(number, [cell.strip() for cell in cells]) for number, *cells in table[too_long].itertuples()]
            table = table[~too_long].iloc[:, :width]
        if not others:
            return RawRows(table)
        padded = padded_rows(others, width, "line", TEXT)
        return RawRows(pd.concat([table, padded.table]).sort_index(), padded.ragged)

    def _parse(self, text: str, first: int) -> tuple[pd.DataFrame, list[Row], int]:
        """The rows that have the usual number of fields, the others, and the number of the line that follows."""
        table, unusual = _read_csv(text, self.separator, self.fields)
        is_usual = np.ones(len(table) + len(unusual), bool)
        is_usual[[row.number - 1 for row in unusual]] = False
        heights = np.ones(len(is_usual), np.int64)
        if '"' in text:
            heights[is_usual] += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
            heights[~is_usual] += np.array([row.text.count("\n") for row in unusual], np.int64)
        numbers = first + np.cumsum(heights) - heights

        columns = {position: pd.array(column, TEXT) for position, column in enumerate(table.columns)}
        frame = pd.DataFrame(columns, pd.Index(numbers[is_usual], name="line"), copy=False)
        others = dict(zip(numbers[~is_usual].tolist(), _cells_of(unusual, self.separator), strict=True))
        # An empty line is to be a row without cells. To pyarrow it is one of empty cells.
        blank = frame.index[_blank_rows(table)]
        if len(blank) or others:
            lines = text.split("\n")
            empty = [number for number in (*blank, *others) if not lines[number - first].strip(" ")]
            others |= {number: [] for number in empty}
            frame = frame.drop(index=empty, errors="ignore")
        return frame, list(others.items()), first + int(heights.sum())


def _blank_rows(table: pa.Table) -> np.ndarray:
    """Whether each row may have been a line of spaces at most."""
    if table.num_columns == 1:
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(table.column(0)), ""))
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
    if content.startswith(codecs.BOM_UTF8):  # pyarrow drops one, and this one is a cell's.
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
    cells: dict[int, list[str]] = {}
    for length, alike in by_length.items():
        if length > MOST_FIELDS:
            cells |= {row.number: ["?"] * length for row in alike}
            continue
        table, _ = _read_csv("".join(f"{row.text}\n" for row in alike), separator, length)
        for row, *texts in zip(alike, *table.to_pydict().values(), strict=True):
            cells[row.number] = [text.strip() for text in texts]
    return [cells[row.number] for row in rows]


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
    if width < 2 or count < 0.8 * widths.total():
        return False
    table = [lines[number - 1].strip() for number, cells in rows if len(cells) == width]
    if any(all(separator in line for line in table) for separator in ",;|"):
        return False
    # One tab between all cells is a separator of its own, under which a cell may hold spaces or nothing.
    lines_with_runs = sum(bool(re.search(r"[^\s] {2,}[^\s]|[^\s]\t\t+[^\s]", line)) for line in table)
    tab_counts = {line.count("\t") for line in table} - {0}
    return lines_with_runs > len(table) / 2 or len(tab_counts) != 1
