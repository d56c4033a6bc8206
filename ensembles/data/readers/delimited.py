"""The rows of delimited text. pyarrow reads the blocks with one whole row on each line, and `csv` reads the rest."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT
from ensembles.data.readers.header import HEAD_ROWS, Row
from ensembles.data.readers.rows import RawRows, padded_rows
from ensembles.store import textfiles

SEPARATORS = ",;\t|"
COLUMNS_PER_BLOCK = 1000
"""A block grows by its usual size for each this many columns, since it takes a fixed time for each column."""
BYTES_PER_FIELD = 1024
"""The bytes allowed for each field in a piece that pyarrow parses. Short pieces are quickest, but must hold a row."""
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class _Record(NamedTuple):
    """One row, and the positions of its first line and of the line after its last."""

    start: int
    end: int
    cells: list[str]
    has_line_end: bool
    """Whether a quote is still open at the end of one of its lines."""
    doubtful: bool = False
    """Whether its quote might as well have been a stray one, or the other way round."""


@dataclass(frozen=True)
class Delimited:
    """A text file, read with one separator."""

    path: Path
    encoding: str
    separator: str
    multiline: bool | None = None
    """Whether a quoted cell may span lines that look like whole rows. By default, those lines tell."""
    width: int = 0
    """The number of columns, once the header is known."""
    fields: int = 0
    """The usual number of fields, which is higher where rows end in separators."""
    ends: frozenset[str] = frozenset()
    """The values, such as labels, in the first and last column of the first rows. They help to spot stray quotes."""

    def head(self, lines: Sequence[str]) -> list[Row]:
        """The rows in the file's first lines. The separator may be the wrong one, so nothing is refused yet."""
        return [(record.start + 1, record.cells) for record in self._records(lines)]

    def with_rows(self, width: int, rows: Sequence[Row]) -> "Delimited":
        """A copy with `width`, `fields` and `ends` set from the column count and the first rows below the header."""
        whole = [cells for _, cells in rows if len(cells) >= width]
        ends = frozenset(cell for cells in whole for cell in (cells[0], cells[width - 1]) if cell)
        fields = Counter(map(len, whole)).most_common(1)[0][0] if whole else width
        return replace(self, width=width, fields=fields, ends=ends)

    def blocks(self, first: int) -> Iterator[RawRows]:
        """The rows from line `first` on."""
        size = textfiles.BLOCK_BYTES * math.ceil(self.width / COLUMNS_PER_BLOCK)
        number, held = 1, ""
        for block in chain(textfiles.text_blocks(self.path, self.encoding, size), [""]):
            *above, text = (held + block).split("\n", max(first - number, 0))
            number, held = number + len(above), ""
            if text and (table := self._regular(text, number)) is not None:
                yield RawRows(table)
            elif text:
                lines = text.split("\n")[:-1]
                records = list(self._records(lines, more=bool(block)))
                last = "\n".join([*lines[records[-1].start :], ""])
                if block and records[-1].has_line_end and len(last) <= textfiles.LONGEST_LINE:
                    held, records = last, records[:-1]  # It may go on in the next block.
                for record in records:
                    if record.has_line_end:
                        self._check_quotes(lines[record.start : record.end], number + record.start)
                rows = padded_rows([(number + each.start, each.cells) for each in records], self.width, "line", TEXT)
                yield replace(rows, notes=self._quote_notes(records, number))
            number += text.count("\n") - held.count("\n")

    def _regular(self, text: str, number: int) -> pd.DataFrame | None:
        """The block as a table, if each of its lines is one whole row."""
        ends = re.escape(self.separator) + r"\n"
        odd_quote = rf'"(?:(?<= ")|(?<![^{ends}]")(?!(?:[^"\n]|"")*+"[{ends}]))'
        if self.width < 2 or self.separator == " " or re.search(odd_quote, text):
            return None
        names, content = [str(position) for position in range(self.fields)], text.encode()
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=BYTES_PER_FIELD * max(self.fields, 256)
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
            ).combine_chunks()
            columns = [pd.array(column, TEXT) for column in table.columns]
            if not any((column != "").any() for column in columns[self.width :]):
                index = pd.RangeIndex(number, number + len(table), name="line")
                return pd.DataFrame(dict(enumerate(columns[: self.width])), index)
        return None

    def _records(self, lines: Sequence[str], more: bool = False) -> Iterator[_Record]:
        """Parse lines into rows. `more` says that lines follow, so a quote in the last one cannot be judged yet."""
        csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
        start = 0
        while start < len(lines):
            rest = (f"{lines[position]}\n" for position in range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=True)
            cells = next(reader)
            end = start + reader.line_num
            has_line_end = end - start > 1 or "\n" in "".join(cells[-1:])
            waits = more and has_line_end and end == len(lines) and not "".join(lines[start + 1 :]).strip()
            judged = '"' in lines[start] and not waits
            doubtful = judged and has_line_end and self.multiline is None and self._are_rows(lines[start:end])
            if judged and self._has_stray_quote(lines[start:end], len(cells), has_line_end):
                cells = [_unquoted(cell.strip()) for cell in lines[start].split(self.separator)]
                end, has_line_end = start + 1, False
            cells = [cell.strip() for cell in cells] if lines[start].strip() else []
            yield _Record(start, end, cells, has_line_end, doubtful and self.separator != "\t")
            start = end

    def _are_rows(self, lines: Sequence[str]) -> bool:
        """Whether the first two of these lines, split at every separator, would each be a whole row."""
        rows = [line.split(self.separator) for line in islice(filter(str.strip, lines), 2)]
        return self.width > 1 and all(len(row) >= self.width and not "".join(row[self.width :]).strip() for row in rows)

    def _has_stray_quote(self, record: Sequence[str], fields: int, has_line_end: bool) -> bool:
        """Whether the quotes in these lines are literal text, though `csv` read them as one row of `fields` cells.

        Most programs write tab-separated text without quoting. With other separators, a cell of several lines is taken
        apart only if one of them seems to begin or end with a label, or if three or more all look like rows.
        """
        if has_line_end and self.multiline is not None:
            return not self.multiline
        if not self._are_rows(record):
            return False
        rows = [line.split(self.separator) for line in islice(filter(str.strip, record), 3)]
        if self.separator == "\t":
            return len(rows) > 1 or len(rows[0]) == self.width or fields < self.width
        has_label = len(rows) > 1 and bool({rows[0][self.width - 1].strip(), rows[1][0].strip()} & self.ends)
        return has_label or (len(rows) == 3 and len(rows[2]) == self.width and '"' in record[-1])

    def _quote_notes(self, records: Sequence[_Record], first: int) -> list[str]:
        """A sentence for each of the two ways in which these records' doubtful quotes were read."""
        notes = []
        for spans, reading in ((True, "a cell of several lines"), (False, "text in a row of one line")):
            if lines := [first + each.start for each in records if each.doubtful and each.has_line_end == spans]:
                place = f"{len(lines):,}, first {self.path.name}, line {lines[0]}"
                notes.append(f"open quotes read as {reading} (dataset.multiline or --multiline): {place}")
        return notes

    def _check_quotes(self, record: Sequence[str], number: int) -> None:
        unpadded = (re.sub(rf'" +(?={re.escape(self.separator)}|$)', '"', line) + "\n" for line in record)
        try:
            next(csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise UserError(
                f"{self.path}, line {number}: a quote is opened and never closed. "
                'Write a quote within a quoted cell as "".'
            ) from error


def first_lines(path: Path, encoding: str) -> list[str]:
    lines = list(islice(textfiles.stream_lines(path, encoding), HEAD_ROWS))
    if lines and lines[0].count("\0") > 1:
        raise UserError(f"{path} is not a text file. Save the table as CSV, TSV, Parquet or xlsx.")
    return lines


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell
