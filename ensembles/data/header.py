"""Finding a table's header among its first rows, and a column in the header."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ensembles.errors import UserError

HEADER_WITHIN = 50
Row = tuple[int, list[str]]
"""The number of the line on which a row starts, and its stripped cells."""


def key(name: str) -> str:
    """What is left of a column's name without case, spaces and punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", plain) or plain


def find_columns(path: Path | str, header: Sequence[str], names: Sequence[str]) -> list[int]:
    """Each name's position: where it stands as written, or else in any case and spacing."""
    similar: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        similar.setdefault(key(name), []).append(position)
    if absent := [name for name in names if key(name) not in similar]:
        raise UserError(f"{path} has no column {listed(absent)}. {_instead(absent[0], header)}")
    positions: dict[int, None] = {}
    for name in names:
        found = [position for position in similar[key(name)] if header[position] == name] or similar[key(name)]
        if len(found) > 1:
            raise UserError(f"{path}: columns {found[0] + 1} and {found[1] + 1} are both called {name}. Rename one.")
        if found[0] in positions:
            raise UserError(f"{path} has one column, {header[found[0]]}, where two of such a name are needed.")
        positions[found[0]] = None
    return list(positions)


def choose_header(path: Path, readings: Sequence[Sequence[Row]], names: Sequence[str]) -> tuple[int, Row]:
    """Which of several readings of a file's first rows has the header, and the header.

    It is the first row that holds all the names. Without names, it is the first row that is about as full as any.
    """
    wanted = {key(name) for name in names}
    rows = [(reading, row) for reading, head in enumerate(readings) for row in head if any(row[1])]
    if not names:
        usual = [sorted(_filled(cells) for _, cells in head if any(cells)) or [0] for head in readings]
        widest = max(range(len(readings)), key=lambda reading: usual[reading][len(usual[reading]) // 2])
        width = usual[widest][len(usual[widest]) // 2]
        rows = [(reading, row) for reading, row in rows if reading == widest and _filled(row[1]) >= width - width // 4]
    if found := [(reading, row) for reading, row in rows if wanted <= set(map(key, row[1]))]:
        # A title may be the one word that is looked for, so a row with several cells comes first.
        return min(found, key=lambda each: (_filled(each[1][1]) < 2, each[1][0], -_filled(each[1][1])))
    if not rows:
        raise UserError(f"{path} has no header line: it is empty. If it is truncated or damaged, replace it.")
    header = max((cells for _, (_, cells) in rows), key=lambda row: (len(wanted & set(map(key, row))), _filled(row)))
    keys = set(map(key, header))
    absent = [name for name in names if key(name) not in keys]
    columns = "the columns" if len(absent) > 1 else "the column"
    raise UserError(f"{path} has no header line with {columns} {listed(absent)}. {_instead(absent[0], header)}")


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(name[:40] if name.isprintable() else ascii(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _instead(name: str, header: Sequence[str]) -> str:
    guess = "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(name, header, 1, 0.7))
    return f"{guess}It has: {listed([name for name in header if name], 30)}."
