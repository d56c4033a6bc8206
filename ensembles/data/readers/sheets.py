"""A table in any file format, read block by block with each row's number: delimited text, xlsx, Parquet, JSON lines."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow.parquet
from pydantic import field_validator

from ensembles.core.component import Options
from ensembles.core.errors import UserError, reading
from ensembles.data.readers.cells import as_text, cell_text
from ensembles.data.readers.delimited import BLANKS, SEPARATORS, Delimited, first_lines, is_aligned
from ensembles.data.readers.header import HEAD_ROWS, Header, Variants, find_columns, find_header, key, listed
from ensembles.data.readers.json_lines import is_json_lines, json_columns, json_frames
from ensembles.data.readers.numerals import Mark
from ensembles.data.readers.parquet import is_parquet, parquet_columns, parquet_frames
from ensembles.data.readers.quotes import Quotes
from ensembles.data.readers.rows import RawRows, Skipped, data_rows, padded_rows
from ensembles.data.readers.workbooks import is_workbook, read_workbook
from ensembles.store.textfiles import BLOCK_BYTES, detect_encoding, open_bytes

ROWS_PER_BLOCK = 8192
CELLS_PER_BLOCK = 4_000_000
MOST_COLUMNS = 20_000
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": BLANKS}


class Encoded(Options):
    encoding: str | None = None

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, name: str | None) -> str | None:
        if not name:
            return name
        try:
            "".encode(name).decode(name)  # This refuses codecs that are not for text, such as base64.
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("should be an encoding that Python knows, such as utf-8, cp1251 or shift_jis") from None


class Layout(Encoded):
    """How a file was saved. What is left at None is worked out from the file."""

    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None
    decimal: Mark | None = None
    sheet: str | None = None
    header: bool | None = None
    """Whether the file has a header. Without one, the columns are called 1, 2, 3 and so on."""
    multiline: bool | None = None
    """Whether a quote that is open at the end of a line goes on in the next. If not, it is part of the text."""

    @field_validator("sheet", mode="before")
    @classmethod
    def _a_name_may_be_a_number(cls, name: Any) -> Any:
        return name if name is None else str(name)


@dataclass(frozen=True)
class Sheet:
    """Rows of a table, indexed by their numbers in the file. A column holds text, or else typed values."""

    path: Path | str
    table: pd.DataFrame
    separator: str | None = None
    """The separator of a delimited text file. It is None for formats that store numbers as numbers."""
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)
    """Sentences for the user about what was left out of the file, up to these rows."""
    skipped: Skipped = field(default_factory=dict)

    def pieces(self, rows: int) -> Iterator["Sheet"]:
        """This sheet, some rows at a time. The first piece has the notes and the skipped rows."""
        for start in range(0, len(self.table), rows):
            table = self.table.iloc[start : start + rows]
            if start == 0:
                yield replace(self, table=table)
            else:
                yield replace(self, table=table, notes=[], skipped={})

    def find(self, names: Sequence[str]) -> list[str]:
        """The names of these columns as the header spells them."""
        header = list(self.table.columns)
        return [header[position] for position in find_columns(self.path, header, names)]

    def select(self, names: Sequence[str]) -> pd.DataFrame:
        """A table of these columns, headed by the given names rather than the file's spelling of them."""
        positions = find_columns(self.path, list(self.table.columns), names)
        return self.table.iloc[:, positions].set_axis(names, axis=1)

    def column(self, name: str) -> pd.Series:
        (position,) = find_columns(self.path, list(self.table.columns), [name])
        return self.table.iloc[:, position]

    def text(self, name: str) -> pd.Series:
        return as_text(self.column(name))


def read_blocks(
    path: Path,
    names: Sequence[str],
    layout: Layout,
    every: bool = False,
    usual: Layout | None = None,
    every_row: bool = False,
) -> Iterator[Sheet]:
    """Read in blocks the table that has these columns, in any order, case and spacing.

    Its other columns may be left out, unless `every` is set. What `layout` leaves open is taken to be as `usual` has
    it, unless the file plainly differs. `every_row` keeps blank rows, and those that only look like totals.
    """
    usual = usual or layout
    if layout.header is None:
        layout = layout.replace(header=usual.header)
    if layout.multiline is None:
        layout = layout.replace(multiline=usual.multiline)

    blocks: Iterator[Sheet]
    if is_parquet(path):
        columns = _wanted(path, parquet_columns(path), names, every)
        frames = parquet_frames(path, columns, block_rows(len(columns)))
        blocks = (Sheet(path, frame) for frame in frames)
    elif is_workbook(path):
        blocks = _workbook_blocks(path, names, layout, usual.sheet, every_row)
    else:
        encoding = layout.encoding or detect_encoding(path, usual.encoding)
        if is_json_lines(path, encoding):
            columns = _wanted(path, json_columns(path, encoding), names, every)
            frames = json_frames(path, encoding, columns, block_rows(len(columns)))
            blocks = (Sheet(path, frame, encoding=encoding) for frame in frames)
        else:
            blocks = text_sheets(path, names, layout.replace(encoding=encoding), usual.separator, every_row)
    first = next(blocks, None)
    if first is None or first.table.empty:
        raise UserError(f"{path} has a header but no rows.")
    yield first
    yield from blocks


def read_columns(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Read the named columns of a file as stripped text, indexed by line number."""
    sheet = joined(list(read_blocks(path, names, Layout())))
    return pd.DataFrame({name: sheet.text(name) for name in names}).astype(object)


def joined(blocks: Sequence[Sheet]) -> Sheet:
    notes = []
    for block in blocks:
        notes += block.notes
    table = pd.concat([block.table for block in blocks])
    return replace(blocks[0], table=table, notes=notes)


def count_rows(path: Path) -> int:
    """Estimate a file's number of rows quickly. A text file gives its number of lines, and a workbook gives 0."""
    if is_workbook(path):
        return 0
    with reading(path), open_bytes(path) as file:
        if is_parquet(path):
            return pyarrow.parquet.read_metadata(file).num_rows
        lines = 0
        while True:
            block = file.read(BLOCK_BYTES)
            if not block:
                return lines
            lines += block.count(b"\n")


def block_rows(columns: int) -> int:
    return min(ROWS_PER_BLOCK, CELLS_PER_BLOCK // max(columns, 1))


def _wanted(path: Path, header: list[str], names: Sequence[str], every: bool) -> list[str]:
    _check_width(path, len(header))
    positions = find_columns(path, header, names)
    if every:
        return header
    return [header[position] for position in positions]


def _check_width(path: Path, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise UserError(f"{path} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Save fewer of them.")


def _sheets(form: Sheet, header: Header, blocks: Iterable[RawRows], every_row: bool) -> Iterator[Sheet]:
    """Yield each block's examples as a sheet. `form` is an empty sheet that gives the path, separator and encoding."""
    notes = [*form.notes, *header.notes]
    for table, left_out, skipped in data_rows(Path(form.path), header, blocks, every_row):
        named = table.set_axis(header.names, axis=1)
        yield replace(form, table=named, notes=[*notes, *left_out], skipped=skipped)
        notes = []


def text_sheets(
    path: Path, names: Sequence[str], layout: Layout, usual: str | None = None, every_row: bool = False
) -> Iterator[Sheet]:
    """The blocks of delimited text. `usual` names the separator to prefer."""
    encoding = layout.encoding or detect_encoding(path)
    lines = first_lines(path, encoding)
    expected_name = layout.separator or usual
    expected = SEPARATOR_NAMES[expected_name] if expected_name else None
    candidates = [expected] if expected else []
    if not layout.separator:
        candidates += [separator for separator in _possible_separators(lines) if separator != expected]
    files = []
    heads = []
    for separator in candidates:
        file = Delimited(encoding, Quotes(path, separator, layout.multiline))
        head = file.head(lines)
        if separator == BLANKS and expected != BLANKS and not is_aligned(lines, head):
            continue
        files.append(file)
        heads.append(head)
    _check_width(path, _first_rows_width(heads))
    chosen, header = find_header(path, heads, names, layout.header)
    file = files[chosen].with_rows(len(header.names), header.body)
    form = Sheet(path, pd.DataFrame(), file.separator, encoding)
    return _sheets(form, header, file.blocks(header.start), every_row)


def _possible_separators(lines: Sequence[str]) -> list[str]:
    # All signs that the file lacks give the same single column, so the first stands for them.
    absent = [sign for sign in SEPARATORS if not any(sign in line for line in lines)]
    redundant = absent[1:]
    return [sign for sign in SEPARATORS if sign not in redundant] + [BLANKS]


def _first_rows_width(heads: Variants) -> int:
    """The most cells that either of a file's first two rows has, under any separator."""
    width = 0
    for head in heads:
        for _, cells in head[:2]:
            width = max(width, len(cells))
    return width


def _workbook_blocks(
    path: Path, names: Sequence[str], layout: Layout, usual: str | None, every_row: bool
) -> Iterator[Sheet]:
    sheets, notes = read_workbook(path, layout.sheet)
    if usual:
        named_as_usual = {title: rows for title, rows in sheets.items() if key(title) == key(usual)}
        sheets = named_as_usual or sheets
    heads = []
    for sheet_rows in sheets.values():
        head = []
        for number, row in enumerate(sheet_rows[:HEAD_ROWS], 1):
            head.append((number, [cell_text(value) for value in row]))
        heads.append(head)
    chosen, header = find_header(path, heads, names, layout.header)
    wanted = set(map(key, names)) if layout.header is not False else set()

    def could_be_header(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return len(filled) > 1 and wanted <= set(map(key, cells))

    rivals = []
    for title, head in zip(sheets, heads, strict=True):
        if any(could_be_header(cells) for _, cells in head):
            rivals.append(title)
    if len(rivals) > 1:
        raise UserError(
            f"{path} has such a table on the sheets {listed(rivals)}. Name one with dataset.sheet, or with "
            "--sheet when predicting."
        )
    width = len(header.names)
    _check_width(path, width)
    chosen_rows = list(sheets.values())[chosen]
    body = chosen_rows[header.start - 1 :]
    numbered = list(enumerate(body, header.start))
    block = padded_rows(numbered, width, unit="row", dtype=object)
    form = Sheet(path, pd.DataFrame(), notes=notes)
    return _sheets(form, header, [block], every_row)
