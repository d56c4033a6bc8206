"""A table in any file format: delimited text, xlsx or Parquet. It is read block by block, with each row's number."""

import codecs
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow.parquet
from pydantic import field_validator

from ensembles.component import Options
from ensembles.data import cells as cell
from ensembles.data.delimited import delimited_rows
from ensembles.data.header import HEADER_WITHIN, Row, choose_header, find_columns, key, listed
from ensembles.data.parquet import is_parquet, parquet_columns, parquet_frames
from ensembles.errors import UserError, reading
from ensembles.store.textfiles import byte_blocks

ROWS_PER_BLOCK, CELLS_PER_BLOCK = 8192, 4_000_000
MOST_COLUMNS = 20_000
UNNAMED = "Unnamed: "
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


class Layout(Options):
    """How a file was saved. What is left at None is worked out from the file."""

    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None
    decimal: cell.Mark | None = None
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("sheet", mode="before")
    @classmethod
    def _a_name_may_be_a_number(cls, name: Any) -> Any:
        return name if name is None else str(name)

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("should be an encoding that Python knows, such as utf-8, cp1251 or shift_jis") from None


@dataclass(frozen=True)
class Sheet:
    """Rows of a table, indexed by their numbers in the file. A column holds stripped text, or else typed values."""

    path: Path | str
    table: pd.DataFrame
    separator: str | None = None
    """None where the format has numbers of its own."""

    def find(self, names: Sequence[str]) -> list[str]:
        """These columns, as the header spells them."""
        header = list(self.table.columns)
        return [header[position] for position in find_columns(self.path, header, names)]

    def column(self, name: str) -> pd.Series:
        return self.table[name if name in self.table else self.find([name])[0]]

    def text(self, name: str) -> pd.Series:
        return cell.as_text(self.column(name))

    def decimal_mark(self, names: Sequence[str], missing: Collection[str] = ()) -> cell.Mark | None:
        """The one that these columns of a text file show."""
        return cell.evident_mark([self.column(name) for name in names], missing) if self.separator else None

    def numbers(
        self, names: Sequence[str], decimal: cell.Mark | None, missing: Collection[str], option: str
    ) -> dict[str, pd.Series]:
        """A column that does not show its decimal mark takes `decimal`, or that of the others. `option` sets it."""
        columns = {name: self.column(name) for name in names}
        columns = {name: each if cell.is_numeric(each) else cell.as_text(each) for name, each in columns.items()}
        with suppress(cell.AmbiguousNumber):
            return {name: cell.parse_numbers(self.path, each, cell.MARKS, missing) for name, each in columns.items()}
        marks: Collection[cell.Mark] = cell.MARKS if self.separator == ";" else ()
        if mark := decimal or self.decimal_mark(names, missing):
            marks = (mark,)
        try:
            return {name: cell.parse_numbers(self.path, each, marks, missing) for name, each in columns.items()}
        except cell.AmbiguousNumber as error:
            raise UserError(f"{error} Or name the decimal mark: {option}comma or {option}point.") from error


def read_blocks(path: Path, names: Sequence[str], layout: Layout, every: bool = False) -> Iterator[Sheet]:
    """The columns with these names, in any order, case and spacing; with `every`, all columns.

    Rows above the header, blank rows and repeats of the header are skipped. Without names, the header may be absent.
    """
    if is_parquet(path):
        blocks = _parquet_blocks(path, names, every)
    elif _is_workbook(path):
        blocks = _workbook_blocks(path, names, every, layout.sheet)
    else:
        separator, header, rows = delimited_rows(
            path, names, layout.separator and SEPARATOR_NAMES[layout.separator], layout.encoding
        )
        blocks = _blocks(path, header, rows, names, every, separator)
    if (first := next(blocks, None)) is None:
        raise UserError(f"{path} has a header but no rows.")
    yield first
    yield from blocks


def count_rows(path: Path) -> int:
    """A quick estimate, which counts a text file's lines. A workbook gives 0."""
    with reading(path):
        if is_parquet(path):
            return pyarrow.parquet.read_metadata(path).num_rows
        return 0 if _is_workbook(path) else sum(block.count(b"\n") for block in byte_blocks(path))


def joined(blocks: Sequence[Sheet]) -> Sheet:
    return replace(blocks[0], table=pd.concat([block.table for block in blocks]))


def read_columns(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """These columns as stripped text, indexed by line number."""
    sheet = joined(list(read_blocks(path, names, Layout())))
    return pd.DataFrame({name: sheet.text(name) for name in names}).astype(object)


def _chosen(path: Path, header: list[str], names: Sequence[str], every: bool) -> list[int]:
    if len(header) > MOST_COLUMNS:
        raise UserError(f"{path} has {len(header):,} columns, and the limit is {MOST_COLUMNS:,}. Save fewer of them.")
    return find_columns(path, header, header if every else names)


def _block_rows(columns: int) -> int:
    return min(ROWS_PER_BLOCK, CELLS_PER_BLOCK // max(columns, 1))


def _blocks(
    path: Path, first: Row, rows: Iterator[Row], names: Sequence[str], every: bool, separator: str | None
) -> Iterator[Sheet]:
    written = first[1]
    width = max(position for position, name in enumerate(written) if name) + 1
    header = [name or f"{UNNAMED}{position}" for position, name in enumerate(written[:width])]
    keys = [key(name) for name in written]
    if not names and cell.fits(pd.Series(header, dtype=cell.TEXT)).any(0).all() and not _counts(header):
        header, keys, rows = [str(number + 1) for number in range(width)], [], chain([first], rows)
    positions, unit = _chosen(path, header, names, every), "line" if separator else "row"

    def checked() -> Iterator[Row]:
        for number, cells in rows:
            if not any(cells) or (
                len(cells) == len(keys) and cells[0].lower() == written[0].lower() and repeats(cells)
            ):
                continue
            if not separator:  # A workbook's cells cannot slip, so what stands beside the table is a remark.
                cells += [""] * (width - len(cells))
            elif len(cells) < width or any(cells[len(written) :]):
                raise UserError(
                    f"{path}, line {number}: {len(cells)} fields where the header has {width}. "
                    "Mend or remove the line. If the file is truncated or damaged, replace it."
                )
            yield number, [cells[position] for position in positions]

    def repeats(cells: list[str]) -> bool:
        return all(key(each) == name for each, name in zip(cells, keys, strict=True))

    body = checked()
    while block := dict(islice(body, _block_rows(len(positions)))):
        index, columns = pd.Index(list(block), name=unit), [header[position] for position in positions]
        yield Sheet(path, pd.DataFrame(list(block.values()), index, columns, dtype=cell.TEXT), separator)


def _counts(header: list[str]) -> bool:
    """pandas calls the columns of an array 0, 1, 2 and so on."""
    return len(header) > 2 and header == [str(number) for number in range(len(header))]


def _parquet_blocks(path: Path, names: Sequence[str], every: bool) -> Iterator[Sheet]:
    header = parquet_columns(path)
    columns = [header[position] for position in _chosen(path, header, names, every)]
    return (Sheet(path, frame) for frame in parquet_frames(path, columns, _block_rows(len(columns))))


def _is_workbook(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0" or (start == b"PK\x03\x04" and path.suffix.lower() in (".zip", ".ods")):
        raise UserError(f"{path} is an archive, or a workbook that is not plain xlsx. Save the table as xlsx or CSV.")
    return start == b"PK\x03\x04"


def _workbook_blocks(path: Path, names: Sequence[str], every: bool, title: str | None) -> Iterator[Sheet]:
    import openpyxl

    with reading(path), path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter here.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            if not (sheets := [each for each in book.worksheets if title is None or key(each.title) == key(title)]):
                raise UserError(f"{path} has no sheet {title}. It has: {listed(book.sheetnames)}.")
            heads = [list(islice(_sheet_rows(sheet), HEADER_WITHIN)) for sheet in sheets]
            chosen, header = choose_header(path, heads, names)
            wanted = set(map(key, names))
            rivals = [each.title for each, head in zip(sheets, heads, strict=True) if _has_header(head, wanted)]
            if len(rivals) > 1:
                raise UserError(
                    f"{path} has such a table on the sheets {listed(rivals)}. Name one with dataset.sheet, or with "
                    "--sheet when predicting."
                )
            yield from _blocks(path, header, islice(_sheet_rows(sheets[chosen]), header[0], None), names, every, None)


def _has_header(head: list[Row], keys: set[str]) -> bool:
    return any(sum(map(bool, cells)) > 1 and keys <= set(map(key, cells)) for _, cells in head)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs store wrong ones.
    return enumerate(([cell.cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True)), 1)
