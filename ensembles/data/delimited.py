"""The rows of delimited text, however it was saved."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ensembles.data.header import HEADER_WITHIN, Row, choose_header
from ensembles.errors import UserError
from ensembles.store.textfiles import LONGEST_LINE, detect_encoding, stream_lines

SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def delimited_rows(
    path: Path, names: Sequence[str], separator: str | None = None, encoding: str | None = None
) -> tuple[str, Row, Iterator[Row]]:
    """The separator, the header that holds these names, and the rows below it."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    encoding = encoding or detect_encoding(path)
    head, separators = list(islice(stream_lines(path, encoding), HEADER_WITHIN)), separator or SEPARATORS
    if head and "\0" in head[0]:
        raise UserError(f"{path} is not a text file. Save the table as CSV, TSV, Parquet or xlsx.")
    chosen, (start, cells) = choose_header(path, [_head(path, head, each) for each in separators], names)
    separator = separators[chosen]

    def lines() -> Iterator[str]:
        return islice(stream_lines(path, encoding), start - 1, None)

    # Most programs write tab-separated text without quoting, so a quote in a cell need not be closed.
    if separator == "\t" and all(line.count("\t") == len(cells) - 1 for line in lines() if line.strip()):
        rows: Iterator[Row] = (
            (number, [_unquoted(cell.strip()) for cell in line.split("\t")])
            for number, line in enumerate(lines(), start)
        )
    else:
        rows = _records(path, lines(), separator, start)
    return separator, next(rows), rows


def _head(path: Path, lines: list[str], separator: str) -> list[Row]:
    rows = []
    with suppress(UserError):  # The separator may be the wrong one, or the lines may end within a quote.
        for row in _records(path, lines, separator, 1):
            rows.append(row)
    return rows


def _records(path: Path, lines: Iterable[str], separator: str, number: int) -> Iterator[Row]:
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(f"{line}\n")
            yield record[-1]

    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if len(record) > 1 or (cells and cells[-1].endswith("\n")):  # A stray quote swallows the rows below it.
                unpadded = (re.sub(rf'" +(?=[{separator}\n])', '"', line) for line in record)
                next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, [cell.strip() for cell in cells]
            number += len(record)
            record.clear()
    except csv.Error as error:
        raise UserError(
            f'{path}, line {number}: a quote is opened and never closed. Write a quote within a quoted cell as "".'
        ) from error


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"').strip() if (match := _QUOTED.fullmatch(cell)) else cell
