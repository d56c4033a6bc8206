"""A long text file of numbers, plain, gzipped or zipped, read block by block in constant memory."""

import csv
import gzip
import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ensembles.core.console import progress
from ensembles.core.errors import UserError, reading
from ensembles.data.readers.header import HEADER_WITHIN
from ensembles.store.textfiles import GZIP_MAGIC

BLOCK_CHARACTERS = 1 << 23
ZIP_MAGIC = b"PK\x03\x04"
LARGEST = float(np.finfo(np.float32).max)


def read_labelled_rows(path: Path, width: int) -> Iterator[np.ndarray]:
    """Blocks [rows, width] of finite float32 numbers, of which each row's first is the label 0 or 1.

    Titles and a header above the numbers are skipped, and so are blank rows.
    """
    line, started = 1, False
    with reading(path), path.open("rb") as file, progress(f"Converting {path.name}, once", path.stat().st_size) as bar:
        content = _unpacked(file)
        with io.TextIOWrapper(content, json.detect_encoding(content.peek(4)), errors="replace") as text:
            while block := text.read(BLOCK_CHARACTERS) + text.readline():
                rows = _parse_plain(block, width)
                if rows is None:
                    rows = _parse_by_line(path, block, line, width, started)
                line, started = line + block.count("\n"), started or len(rows) > 0
                bar.advance(file.tell() - bar.done)
                yield rows
    if not started:
        raise UserError(f"{path} has no rows of {width} numbers. If it is truncated or damaged, replace it.")


def _unpacked(file: Any) -> Any:
    """The bytes inside a binary file that can `peek`. Of a zip archive, they are those of its largest file."""
    if file.peek(4).startswith(ZIP_MAGIC):
        archive = zipfile.ZipFile(file)
        file = archive.open(max(archive.infolist(), key=lambda member: member.file_size))
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file


def _parse_plain(block: str, width: int) -> np.ndarray | None:
    """Parse a block of valid, comma-separated rows quickly with pyarrow. Return None for any other block."""
    import pyarrow.csv

    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(block.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, "float64")),
        )
    except pyarrow.ArrowInvalid:
        return None
    rows = np.stack([column.to_numpy() for column in table.columns], axis=1)
    valid = len(rows) and (np.abs(rows) <= LARGEST).all() and np.isin(rows[:, 0], (0, 1)).all()
    return rows.astype(np.float32) if valid and not _is_heading(rows[0].tolist()) else None


def _parse_by_line(path: Path, block: str, first_line: int, width: int, started: bool) -> np.ndarray:
    rows: list[list[float | None]] = []
    for number, line in enumerate(block.split("\n"), first_line):
        cells = _cells(line)
        values = [_number(cell) for cell in cells]
        if not cells or (number <= HEADER_WITHIN and not (started or rows) and _is_heading(values)):
            continue
        if len(cells) != width:
            problem = f"{len(cells)} fields where {width} are expected. If the file is truncated or damaged, replace it"
        elif None in values:
            problem = f"{cells[values.index(None)][:40]!r} in column {values.index(None) + 1} is not a finite number"
        elif values[0] not in (0, 1):
            problem = f"the first column must hold the label 0 or 1, not {cells[0]}"
        else:
            rows.append(values)
            continue
        raise UserError(f"{path}, line {number}: {problem}.")
    return np.array(rows, dtype=np.float32).reshape(-1, width)


def _cells(line: str) -> list[str]:
    """Split a line into cells, without the empty ones at its end. A DOS end-of-file mark counts as a space."""
    line = line.replace("\x1a", " ").strip()
    separator = next((mark for mark in ";|\t," if mark in line), " ")
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> float | None:
    """The cell's number, or None if it is no finite float32. A comma in it is read as a decimal comma."""
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if abs(value) <= LARGEST else None


def _is_heading(values: list[float | None]) -> bool:
    """Whether a row is a title or header: mostly words and no label, or pandas' column numbers 0, 1, 2 and so on."""
    return (values[0] is None and values.count(None) >= len(values) / 2) or values == list(range(len(values)))
