"""Finding a table's header among its first rows, and a column in the header."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import regex

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT
from ensembles.data.readers.numerals import MISSING, are_numbers

HEADER_WITHIN = 50
HEAD_ROWS = 80
"""The number of rows read to find the header. It exceeds `HEADER_WITHIN`, as a header is judged by the rows below."""
UNNAMED = "Unnamed: "
NO_HEADER = "If the file has no header, set dataset.header=false (or --no-header), and name columns by number from 1."
Row = tuple[int, list[str]]
"""The number of the line on which a row starts, and its stripped cells."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: list[list[str]]
    """The rows that the names were taken from. There are none if the columns are only numbered."""
    body: list[Row]
    """The first rows below the header."""
    start: int
    """The line on which the examples begin."""
    notes: list[str]

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns whose first rows hold numbers."""
        return numeric_columns([cells for _, cells in self.body])


def key(name: str) -> str:
    """A column's name without case, spaces and punctuation, for comparing names. Signs such as % and $ are kept."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return regex.sub(r"[^\p{L}\p{N}\p{M}\p{S}%#]", "", plain) or plain


def find_columns(path: Path | str, header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position of each name in the header. An exact match comes first, then one in any case and spacing."""
    similar: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        similar.setdefault(key(name), []).append(position)
    absent = [name for name in names if key(name) not in similar]
    if absent:
        raise UserError(f"{path} has no column {listed(absent)}. {_instead(absent[0], header)}")
    positions: dict[int, None] = {}
    for name in names:
        candidates = similar[key(name)]
        exact = [position for position in candidates if header[position] == name]
        found = exact or candidates
        if len(found) > 1:
            raise UserError(f"{path}: columns {found[0] + 1} and {found[1] + 1} are both called {name}. Rename one.")
        if found[0] in positions:
            raise UserError(f"{path} has one column, {header[found[0]]}, where two of such a name are needed.")
        positions[found[0]] = None
    return list(positions)


def find_header(
    path: Path, readings: Sequence[Sequence[Row]], names: Sequence[str], present: bool | None = None
) -> tuple[int, Header]:
    """Which of several readings of a file's first rows holds a table with these columns, and that table's header.

    `present` says whether there is a header. By default there is one, unless no names are given and the table begins
    with numbers alone.
    """
    readings = [[row for row in rows if any(row[1])] for rows in readings]
    if not any(readings):
        raise UserError(f"{path} has no header line: it is empty. If it is truncated or damaged, replace it.")
    if names and present is not False:
        chosen, at = _row_with(path, readings, names)
    else:
        chosen, at = _first_full_row(readings, any_row=present is False)
    rows = readings[chosen]
    number, cells = rows[at]
    notes = [f"left out above the table: {_shown(rows[:at])}"] if at else []
    is_headless = present is False
    if present is None and not names:
        is_headless = all(_numbers(cells)) and not _counts(cells)
    if is_headless:
        return chosen, Header([str(position + 1) for position in range(len(cells))], [], rows[at:], number, notes)
    if names and present is None and _is_example(rows, at, names):
        raise UserError(f"{path} seems to have no header: line {number} holds {listed(names)}, as data. {NO_HEADER}")
    return chosen, _header_at(rows, at)


def _row_with(path: Path, readings: Sequence[Sequence[Row]], names: Sequence[str]) -> tuple[int, int]:
    """The reading and the position of the first row that holds all the names, alone or with an adjacent row."""
    wanted = set(map(key, names))
    keys = {}
    for reading, rows in enumerate(readings):
        for at, (number, cells) in enumerate(rows):
            if number <= HEADER_WITHIN:
                keys[reading, at] = set(map(key, cells))
    found = [place for place in keys if wanted <= keys[place]]
    if found:
        return min(found, key=lambda place: _rank(readings[place[0]], place[1]))

    def cells_at(place: tuple[int, int]) -> list[str]:
        reading, at = place
        return readings[reading][at][1]

    nearest = sorted(keys, key=lambda place: (-len(wanted & keys[place]), -_filled(cells_at(place))))
    for reading, at in nearest[:2]:
        if wanted <= set(map(key, _header_at(readings[reading], at).names)):
            return reading, at
    raise _no_header(path, names, cells_at(nearest[0]) if nearest else [])


def _no_header(path: Path, names: Sequence[str], nearest: Sequence[str]) -> UserError:
    absent = [name for name in names if key(name) not in set(map(key, nearest))]
    columns = "the columns" if len(absent) > 1 else "the column"
    message = f"{path} has no header line with {columns} {listed(absent)}. {_instead(absent[0], nearest)}"
    looks_like_data = any(_numbers(nearest)) or max(map(len, nearest), default=0) > 30
    if absent[0].isdigit() or looks_like_data:
        message += f" {NO_HEADER}"
    return UserError(message)


def _rank(rows: Sequence[Row], at: int) -> tuple[bool, bool, int, int, int]:
    """A sort key, lower for a likelier header. Full rows come first, as a title may hold the name sought."""
    number, cells = rows[at]
    filled = _filled(cells)
    usual = sorted(_filled(row) for _, row in rows)[len(rows) // 2]
    full_rows_below = [row for _, row in rows[at + 1 : at + 4] if _filled(row) >= usual]
    is_title = filled < usual and any(not any(_numbers(row)) for row in full_rows_below)
    misfits = sum(len(row) != len(cells) for _, row in rows[at:])
    return filled < 2, is_title, number, -filled, misfits


def _first_full_row(readings: Sequence[Sequence[Row]], any_row: bool) -> tuple[int, int]:
    """The reading with the most columns, and its first row about as full as most. `any_row` counts empty cells too."""
    size = len if any_row else _filled
    typical = []
    for rows in readings:
        by_size = sorted((cells for _, cells in rows), key=size)
        typical.append(by_size[len(rows) // 2] if rows else [])

    def merit(cells: list[str]) -> tuple[bool, int]:
        # Decimal commas would give more columns than the semicolons or tabs between them do.
        is_clean = size(cells) > 1 and not regex.search(r"\d[;\t|][-+]?\d", ",".join(cells))
        return is_clean, size(cells)

    chosen = typical.index(max(typical, key=merit))
    width = size(typical[chosen])
    fewest = width - width // 4
    first_full = next(at for at, (_, cells) in enumerate(readings[chosen]) if size(cells) >= fewest)
    return chosen, first_full


def _is_example(rows: Sequence[Row], at: int, names: Sequence[str]) -> bool:
    """Whether the row that holds the names is one of the examples, as where a label happens to be the name."""
    cells = rows[at][1]
    keys = [key(cell) for cell in cells]
    if key(names[0]) not in keys or _counts(cells) or len(cells) < 2:
        return False
    position = keys.index(key(names[0]))
    others = [row for _, row in rows if len(row) == len(cells) and row != cells]
    recurs = any(row[position] == cells[position] for row in others)
    follows_rows = sum(len(row) == len(cells) and _filled(row) >= _filled(cells) for _, row in rows[:at]) > 1
    numeric = numeric_columns(others)
    is_like_them = bool(numeric) and all(_numbers([cells[column] for column in numeric]))
    return recurs + follows_rows + is_like_them >= 2


def _header_at(rows: Sequence[Row], at: int) -> Header:
    """The header in this row, together with a row of units or of further names below it, or of groups above it."""
    number, cells = rows[at]
    above = list(rows[:at])
    body = list(rows[at + 1 :])
    written = [cells]
    names = list(cells)
    start = number + 1 + sum(name.count("\n") for name in cells)
    notes = []
    if _continues_header(body):
        notes.append(f"read as part of the header: {_shown(body[:1])}")
        written.append(body.pop(0)[1])
        names = _joined(names, written[1])
        start = body[0][0]
    elif above and _filled(above[-1][1]) > 1 and ("" in names[1:] or len(set(names)) < len(names)):
        names = _joined(above[-1][1], names, groups=True)
    if _has_row_names(names, body):
        names.insert(0, "")
    while not names[-1] and any(len(cells) < len(names) for _, cells in body):  # Only the header ends in a separator.
        names.pop()
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(names)]
    if above:
        notes.append(f"left out above the header: {_shown(above)}")
    return Header(names, written, body, start, notes)


def _continues_header(body: Sequence[Row]) -> bool:
    """Whether the first row below the header has no number, and words wherever the other rows have numbers."""
    if len(body) < 3:
        return False
    first = body[0][1]
    if any(_numbers(first)):
        return False
    numeric = numeric_columns([cells for _, cells in body[1:]])
    due = [first[position] for position in numeric if position < len(first)]
    words = [cell for cell in due if cell.lower() not in MISSING]
    below = {(position, cell) for _, cells in body[1:] for position, cell in enumerate(cells)}
    familiar = any(cell.lower() not in MISSING and (position, cell) in below for position, cell in enumerate(first))
    return bool(words) and not familiar


def _joined(upper: Sequence[str], lower: Sequence[str], groups: bool = False) -> list[str]:
    """Merge two header rows into names. The upper has groups if it has blanks or repeats, else the lower has units."""
    width = max(len(upper), len(lower))
    upper = [*upper, *[""] * (width - len(upper))]
    lower = [*lower, *[""] * (width - len(lower))]
    pairs = list(zip(upper, lower, strict=True))
    has_blanks = any(bottom and not top for top, bottom in pairs[1:])
    has_repeats = len(set(upper)) < _filled(upper)
    if not groups and not has_blanks and not has_repeats:
        return upper
    names = [bottom or top for top, bottom in pairs]
    spans = pd.Series([top or None for top in upper], dtype=TEXT).ffill().fillna("")
    counts = Counter(names)
    for position, (top, name) in enumerate(zip(spans, names, strict=True)):
        if name and counts[name] > 1:
            names[position] = f"{top} {name}".strip()
    return names


def _has_row_names(names: Sequence[str], body: Sequence[Row]) -> bool:
    """Whether each row begins with a name that has no header cell, as R's `write.table` writes them."""
    firsts = [cells[0] for _, cells in body]
    longer = all(len(cells) == len(names) + 1 for _, cells in body) and any(cells[-1] for _, cells in body)
    if not longer or len(body) < 2 or len(set(firsts)) < len(firsts):
        return False
    if key(names[0]).endswith(("id", "index", "name")):
        return False
    return not any(_numbers(firsts)) or all(first.isdigit() for first in firsts)


def numeric_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The positions at which these rows hold numbers, apart from missing values and the odd word."""
    if not rows:
        return []
    cells = np.array(list(zip_longest(*rows, fillvalue="")), dtype=object).T
    flat = pd.Series(cells.ravel(), dtype=TEXT)
    numbers = are_numbers(flat).reshape(cells.shape).sum(0)
    filled = (~flat.str.lower().isin(list(MISSING))).to_numpy(bool).reshape(cells.shape).sum(0)
    return np.flatnonzero((numbers > 0) & (numbers >= 0.8 * filled)).tolist()


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(name[:60] if name.isprintable() else ascii(name[:60]) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def _numbers(cells: Sequence[str]) -> list[bool]:
    """For each cell that is not empty, whether it is a number."""
    return are_numbers(pd.Series([cell for cell in cells if cell], dtype=TEXT)).tolist()


def _counts(cells: Sequence[str]) -> bool:
    """Whether the cells only number the columns: 0, 1, 2 and so on, as pandas does, or 1, 2, 3, as people do."""
    from_zero = [str(number) for number in range(len(cells))]
    from_one = [str(number + 1) for number in range(len(cells))]
    return len(cells) > 2 and list(cells) in (from_zero, from_one)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _shown(rows: Sequence[Row]) -> str:
    """Where these rows are. Reports show this, so it quotes no cell."""
    return f"line {listed([str(number) for number, _ in rows], 3)}"


def _instead(name: str, header: Sequence[str]) -> str:
    closest = difflib.get_close_matches(name, header, n=1, cutoff=0.7)
    guess = f"Did you mean {closest[0]}? " if closest else ""
    return f"{guess}It has: {listed([name for name in header if name], 30)}."
