"""Finding a table's header among its first rows, and a column in the header."""

import difflib
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT
from ensembles.data.readers.numerals import MISSING, are_numbers, is_missing

HEADER_WITHIN = 50
HEAD_ROWS = 80
"""The number of rows read to find the header. It exceeds `HEADER_WITHIN`, as a header is judged by the rows below."""
UNNAMED = "Unnamed: "
NO_HEADER = "If the file has no header, set dataset.header=false (or --no-header), and name columns by number from 1."
Row = tuple[int, list[str]]
"""The number of the line on which a row starts, and its stripped cells."""
Variants = Sequence[Sequence[Row]]
"""A file's first rows in each way to read it: under each separator, or on each sheet of a workbook."""
LONGEST_LIKELY_NAME = 30
ROWS_BELOW_A_TITLE = 3
"""A row is a title if a fuller row of words follows within this many."""
NUMERIC_SHARE = 0.8
"""A column holds numbers if at least this share of its filled cells are."""
LISTED_CHARACTERS = 60
"""A message shows this much of a name."""


class _Place(NamedTuple):
    """Where a row is among a file's `Variants`."""

    variant: int
    at: int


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
    kept = regex.sub(r"[^\p{Letter}\p{Number}\p{Mark}\p{Symbol}%#]", "", plain)
    return kept or plain  # A name may be all punctuation.


def find_columns(path: Path | str, header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position of each name in the header. An exact match comes first, then one in any case and spacing."""
    similar: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        similar.setdefault(key(name), []).append(position)
    absent = [name for name in names if key(name) not in similar]
    if absent:
        raise UserError(f"{path} has no column {listed(absent)}. {_instead(absent[0], header)}")
    positions: list[int] = []
    taken: set[int] = set()
    for name in names:
        candidates = similar[key(name)]
        exact = [position for position in candidates if header[position] == name]
        position, *rivals = exact or candidates
        if rivals:
            raise UserError(f"{path}: columns {position + 1} and {rivals[0] + 1} are both called {name}. Rename one.")
        if position in taken:
            raise UserError(f"{path} has one column, {header[position]}, where two of such a name are needed.")
        positions.append(position)
        taken.add(position)
    return positions


def find_header(
    path: Path, variants: Variants, names: Sequence[str], present: bool | None = None
) -> tuple[int, Header]:
    """Which variant of a file's first rows holds a table with these columns, and that table's header.

    `present` says whether there is a header. By default there is one, unless no names are given and the table begins
    with numbers alone.
    """
    variants = [_without_blank_rows(rows) for rows in variants]
    if not any(variants):
        raise UserError(f"{path} has no header line: it is empty. If it is truncated or damaged, replace it.")
    if names and present is not False:
        chosen, at = _row_with(path, variants, names)
    else:
        chosen, at = _first_full_row(variants, empty_cells_too=present is False)
    rows = variants[chosen]
    number, cells = rows[at]

    is_headless = present is False
    if present is None and not names:
        is_headless = all(_are_numbers(cells)) and not _are_column_numbers(cells)
    if is_headless:
        column_numbers = [str(position + 1) for position in range(len(cells))]
        notes = [f"left out above the table: {_lines_of(rows[:at])}"] if at else []
        return chosen, Header(names=column_numbers, rows=[], body=list(rows[at:]), start=number, notes=notes)
    if names and present is None and _is_example(rows, at, names):
        raise UserError(f"{path} seems to have no header: line {number} holds {listed(names)}, as data. {NO_HEADER}")
    return chosen, _header_at(rows, at)


def _without_blank_rows(rows: Sequence[Row]) -> list[Row]:
    return [(number, cells) for number, cells in rows if any(cells)]


def _row_with(path: Path, variants: Variants, names: Sequence[str]) -> _Place:
    """The likeliest header among the rows that hold all the names, alone or with an adjacent row."""
    wanted = set(map(key, names))
    cells_at: dict[_Place, list[str]] = {}
    for variant, rows in enumerate(variants):
        for at, (number, cells) in enumerate(rows):
            if number <= HEADER_WITHIN:
                cells_at[_Place(variant, at)] = cells
    names_at = {place: wanted.intersection(map(key, cells)) for place, cells in cells_at.items()}
    complete = [place for place, found in names_at.items() if found == wanted]
    if complete:
        return min(complete, key=lambda place: _rank(variants[place.variant], place.at))

    def nearness(place: _Place) -> tuple[int, int]:
        return len(names_at[place]), _filled(cells_at[place])

    # The names may be spread over a header of two rows. Those would be the two that come nearest to holding them all.
    nearest = sorted(cells_at, key=nearness, reverse=True)
    for place in nearest[:2]:
        header = _header_at(variants[place.variant], place.at)
        if wanted <= set(map(key, header.names)):
            return place
    nearest_cells = cells_at[nearest[0]] if nearest else []
    raise _no_header(path, names, nearest_cells)


def _no_header(path: Path, names: Sequence[str], nearest: Sequence[str]) -> UserError:
    present = set(map(key, nearest))
    absent = [name for name in names if key(name) not in present]
    columns = "the columns" if len(absent) > 1 else "the column"
    message = f"{path} has no header line with {columns} {listed(absent)}. {_instead(absent[0], nearest)}"
    has_long_cell = any(len(cell) > LONGEST_LIKELY_NAME for cell in nearest)
    looks_like_data = any(_are_numbers(nearest)) or has_long_cell
    if absent[0].isdigit() or looks_like_data:
        message += f" {NO_HEADER}"
    return UserError(message)


def _rank(rows: Sequence[Row], at: int) -> tuple[bool, bool, int, int, int]:
    """A sort key, lower for a likelier header. Full rows come first, as a title may hold the name sought."""
    number, cells = rows[at]
    filled = _filled(cells)
    is_lone_cell = filled < 2
    usually_filled = statistics.median_high(_filled(row) for _, row in rows)
    is_title = False
    if filled < usually_filled:
        below = rows[at + 1 : at + 1 + ROWS_BELOW_A_TITLE]
        full_rows_below = [row for _, row in below if _filled(row) >= usually_filled]
        is_title = any(_has_no_number(row) for row in full_rows_below)
    rows_of_other_length = sum(len(row) != len(cells) for _, row in rows[at:])
    return is_lone_cell, is_title, number, -filled, rows_of_other_length


def _first_full_row(variants: Variants, empty_cells_too: bool) -> _Place:
    """In the variant with the most columns, the first row that has at least three quarters of the usual cells."""
    size = len if empty_cells_too else _filled
    median_rows = []
    for rows in variants:
        by_size = sorted((cells for _, cells in rows), key=size)
        median_rows.append(by_size[len(rows) // 2] if rows else [])

    def merit(variant: int) -> tuple[bool, int]:
        cells = median_rows[variant]
        # Decimal commas would give more columns than the semicolons or tabs between them do.
        has_unsplit_numbers = regex.search(r"\d[;\t|][-+]?\d", ",".join(cells))
        is_well_split = size(cells) > 1 and not has_unsplit_numbers
        return is_well_split, size(cells)

    chosen = max(range(len(variants)), key=merit)
    width = size(median_rows[chosen])
    fewest = width - width // 4
    full_rows = [at for at, (_, cells) in enumerate(variants[chosen]) if size(cells) >= fewest]
    return _Place(chosen, full_rows[0])


def _is_example(rows: Sequence[Row], at: int, names: Sequence[str]) -> bool:
    """Whether the row that holds the names is one of the examples, as where a label happens to be the name."""
    _, cells = rows[at]
    keys = [key(cell) for cell in cells]
    first_name = key(names[0])
    if first_name not in keys or _are_column_numbers(cells) or len(cells) < 2:
        return False
    position = keys.index(first_name)
    others = [row for _, row in rows if len(row) == len(cells) and row != cells]
    alike_above = [row for _, row in rows[:at] if len(row) == len(cells) and _filled(row) >= _filled(cells)]
    in_numeric_columns = [cells[column] for column in numeric_columns(others)]

    # It takes two of these three signs.
    name_recurs = any(row[position] == cells[position] for row in others)
    follows_examples = len(alike_above) > 1
    has_numbers_like_others = bool(in_numeric_columns) and all(_are_numbers(in_numeric_columns))
    return sum([name_recurs, follows_examples, has_numbers_like_others]) >= 2


def _header_at(rows: Sequence[Row], at: int) -> Header:
    """The header in this row, together with a row of units or of further names below it, or of groups above it."""
    number, cells = rows[at]
    above = list(rows[:at])
    body = list(rows[at + 1 :])
    written = [cells]
    names = list(cells)
    line_ends_in_names = sum(name.count("\n") for name in cells)
    start = number + line_ends_in_names + 1
    notes = []
    if _continues_header(body):
        notes.append(f"read as part of the header: {_lines_of(body[:1])}")
        _, lower = body.pop(0)
        written.append(lower)
        names = _joined(names, lower)
        start, _ = body[0]
    elif above:
        _, upper = above[-1]
        needs_groups = "" in names[1:] or _has_repeats(names)
        if needs_groups and _filled(upper) > 1:
            names = _joined(upper, names, groups=True)

    if _has_row_names(names, body):
        names.insert(0, "")
    # An empty last name is no column if some rows lack it: then only the header ends in a separator.
    while not names[-1] and any(len(row) < len(names) for _, row in body):
        names.pop()
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(names)]
    if above:
        notes.append(f"left out above the header: {_lines_of(above)}")
    return Header(names, written, body, start, notes)


def _continues_header(body: Sequence[Row]) -> bool:
    """Whether the first row below the header has no number, a word where others have numbers, and no cell of theirs."""
    if len(body) < 3:
        return False
    first, *others = [cells for _, cells in body]
    if any(_are_numbers(first)):
        return False
    words = {position: cell for position, cell in enumerate(first) if cell.lower() not in MISSING}
    for cells in others:
        if any(words.get(position) == cell for position, cell in enumerate(cells)):
            return False
    return any(position in words for position in numeric_columns(others))


def _joined(upper: Sequence[str], lower: Sequence[str], groups: bool = False) -> list[str]:
    """Merge two header rows into names. The upper has groups if it has blanks or repeats, else the lower has units."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    tops = [top for top, _ in pairs]
    has_blanks = any(bottom and not top for top, bottom in pairs[1:])
    has_repeats = len(set(tops)) < _filled(tops)
    if not groups and not has_blanks and not has_repeats:
        return tops

    # A name that occurs twice gets its group's in front. A group reaches to the next filled cell of the upper row.
    names = [bottom or top for top, bottom in pairs]
    counts = Counter(names)
    group = ""
    for position, name in enumerate(names):
        if tops[position]:
            group = tops[position]
        if name and counts[name] > 1:
            names[position] = f"{group} {name}".strip()
    return names


def _has_row_names(names: Sequence[str], body: Sequence[Row]) -> bool:
    """Whether each row begins with a name that has no header cell, as R's `write.table` writes them."""
    rows = [cells for _, cells in body]
    if len(rows) < 2 or any(len(cells) != len(names) + 1 for cells in rows):
        return False
    if not any(cells[-1] for cells in rows):  # The rows only end in a separator.
        return False
    first_cells = [cells[0] for cells in rows]
    if _has_repeats(first_cells) or key(names[0]).endswith(("id", "index", "name")):
        return False
    return _has_no_number(first_cells) or all(cell.isdigit() for cell in first_cells)


def numeric_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The positions at which these rows hold numbers, apart from missing values and the odd word."""
    if not rows:
        return []
    columns = list(zip_longest(*rows, fillvalue=""))
    cells = np.array(columns, dtype=object).T  # [rows, columns]
    flat = pd.Series(cells.ravel(), dtype=TEXT)
    is_number = are_numbers(flat).reshape(cells.shape)
    is_filled = ~is_missing(flat).reshape(cells.shape)
    numbers = is_number.sum(axis=0)
    filled = is_filled.sum(axis=0)
    is_numeric = (numbers > 0) & (numbers >= NUMERIC_SHARE * filled)
    return np.flatnonzero(is_numeric).tolist()


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first names for a message, and how many more there are."""
    shown = ", ".join(_printable(name) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def _printable(name: str) -> str:
    shortened = name[:LISTED_CHARACTERS]
    return shortened if name.isprintable() else ascii(shortened)


def _are_numbers(cells: Sequence[str]) -> list[bool]:
    """For each cell that is not empty, whether it is a number."""
    filled = pd.Series([cell for cell in cells if cell], dtype=TEXT)
    return are_numbers(filled).tolist()


def _has_no_number(cells: Sequence[str]) -> bool:
    return not any(_are_numbers(cells))


def _are_column_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells only number the columns: 0, 1, 2 and so on, as pandas does, or 1, 2, 3, as people do."""
    from_zero = [str(number) for number in range(len(cells))]
    from_one = [str(number + 1) for number in range(len(cells))]
    return len(cells) > 2 and list(cells) in (from_zero, from_one)


def _has_repeats(cells: Sequence[str]) -> bool:
    return len(set(cells)) < len(cells)


def _filled(cells: Sequence[str]) -> int:
    """The number of cells that are not empty."""
    return sum(map(bool, cells))


def _lines_of(rows: Sequence[Row]) -> str:
    """Where these rows are. Reports show this, so it quotes no cell."""
    numbers = [str(number) for number, _ in rows]
    return f"line {listed(numbers, most=3)}"


def _instead(name: str, header: Sequence[str]) -> str:
    """What to tell a user whose file lacks the column of this name."""
    closest = difflib.get_close_matches(name, header, n=1, cutoff=0.7)
    guess = f"Did you mean {closest[0]}? " if closest else ""
    present = [cell for cell in header if cell]
    return f"{guess}It has: {listed(present, most=30)}."
