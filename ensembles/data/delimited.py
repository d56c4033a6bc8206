"""Delimited text with known columns, however it was saved."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ensembles.errors import UserError
from ensembles.store.textfiles import read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
"""Gaps in a numeric column. In any other column these are words."""


def read_columns(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """These columns as stripped text, indexed by line number.

    The header is the first line that holds all the names, in any order, case and spacing. Lines above it, blank rows
    and repeats of it are skipped.
    """
    lines = read_text(path).split("\n")
    start, separator, header = _find_header(path, lines, names)
    positions = [header.index(_key(name)) for name in names]
    width = max(position for position, name in enumerate(header) if name) + 1
    body = io.StringIO("\n".join(lines[start + 1 :]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    try:
        for row in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in row]
            if not any(cells) or (_key(cells[0]) == header[0] and list(map(_key, cells)) == header):
                continue
            if len(cells) < width or any(cells[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: {len(cells)} fields where the header has {width}. "
                    "If the file is truncated or damaged, replace it."
                )
            rows[line] = [cells[position] for position in positions]
    except csv.Error as error:
        raise UserError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from error
    if not rows:
        raise UserError(f"{path} has a header but no rows.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(names), dtype=object)


def parse_numbers(path: Path, column: pd.Series) -> pd.Series:
    """A column from `read_columns` as floats. Its own cells tell whether a comma is a decimal or a thousands mark."""
    cells = column.str.normalize("NFKC").str.replace(r"[\s']", "", regex=True).str.replace("−", "-")
    cells = cells[~cells.str.lower().isin(MISSING)]
    readings, failures = [], []
    for point, group in (".,", ",."):
        pattern = rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+|\d+)(?:\{point}\d*)?|\{point}\d+)(?:[eE][-+]?\d+)?"
        fits = cells.str.fullmatch(pattern).astype(bool)
        if fits.all():
            readings.append(cells.str.replace(group, "").str.replace(point, ".").astype(np.float64))
        else:
            failures.append(fits.index[~fits][0])
    if not readings or not np.isfinite(readings[0]).all():
        line = max(failures) if not readings else readings[0].abs().idxmax()
        raise UserError(f"{path}, line {line}: {column[line]!r} in column {column.name} is not a number.")
    if len(readings) == 2 and (commas := cells[cells.str.contains(",")]).size:
        raise UserError(
            f"{path}, line {commas.index[0]}: {commas.iloc[0]!r} in column {column.name} may have a decimal comma or a "
            "thousands separator. Save the file with decimal points and no separators."
        )
    return readings[0].reindex(column.index)


def unify_spelling(column: pd.Series) -> pd.Series:
    """Categories that differ only in case, spacing or the width of their letters take their commonest spelling."""
    spellings: dict[str, str] = {}
    unified = {
        value: spellings.setdefault(" ".join(unicodedata.normalize("NFKC", value).casefold().split()), value)
        for value in column.value_counts().index
    }
    return column.map(unified).astype(object)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _find_header(path: Path, lines: list[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    lacking = list(names)
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in SEPARATORS:
            header = [_key(cell) for cell in line.split(separator)]
            absent = [name for name in names if _key(name) not in header]
            if not absent:
                return number, separator, header
            lacking = min(lacking, absent, key=len)
    shown = ", ".join(lacking[:5]) + (" and others" if len(lacking) > 5 else "")
    raise UserError(f"{path} has no header line with the columns {shown}. If it is truncated or damaged, replace it.")
