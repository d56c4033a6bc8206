"""Telling the quotes around a cell from stray ones, which would make a parser swallow the rows that follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ensembles.core.errors import UserError
from ensembles.store import textfiles

_WITHIN_QUOTES = re.compile(r'(?:[^"]|"")*+')
"""All up to the next quote that is not doubled."""


class Mended(NamedTuple):
    text: str
    """Whole rows, quoted as a program would have written them."""
    held: str
    """The last row, if one of its quotes may be closed in the text that follows."""
    notes: list[str]


@dataclass
class Doubts:
    """The lines on which a quote could open a cell of several lines or be text, by how it was read."""

    as_cell: list[int] = field(default_factory=list)
    as_text: list[int] = field(default_factory=list)

    def add(self, line: int, is_stray: bool) -> None:
        if is_stray:
            self.as_text.append(line)
        else:
            self.as_cell.append(line)

    def notes(self, path: Path) -> list[str]:
        notes = []
        for meaning, lines in (("a cell of several lines", self.as_cell), ("text in a row of one line", self.as_text)):
            if lines:
                place = f"{len(lines):,}, first {path.name}, line {lines[0]}"
                notes.append(f"open quotes read as {meaning} (dataset.multiline or --multiline): {place}")
        return notes


@dataclass(frozen=True)
class Quotes:
    path: Path
    separator: str
    multiline: bool | None = None
    """Whether a quoted cell may span lines that look like whole rows. By default, those lines tell."""
    width: int = 0
    """The number of columns. While it is unknown, the separator may be the wrong one, and nothing is refused."""
    labels: frozenset[str] = frozenset()
    """The values that recur in the first and last column of the first rows."""

    @property
    def _cell_ends(self) -> str:
        """The characters that end a cell, as they stand between the brackets of a regular expression."""
        return re.escape(self.separator) + r"\n"

    def mended(self, text: str, first_line: int, more: bool = False) -> Mended:
        """Some whole lines with each stray quote made part of its cell's text. `more` says that lines follow."""
        if not self._has_odd_quote(text):
            return Mended(text, "", [])
        ends = self._cell_ends
        padding = "" if self.separator == " " else " *"
        opening = re.compile(rf'(?<![^{ends}]){padding}"')  # A quote at the start of a cell.
        closing = re.compile(rf'"{padding}(?=[{ends}])')  # A quote at the end of a cell.
        rest_of_cell = re.compile(rf"[^{ends}]*")

        finished: list[str] = []  # The pieces of all rows before `row_start`.
        row: list[str] = []  # The pieces of the row that begins there.
        row_start = 0
        doubts = Doubts()
        position = 0
        line = first_line
        while True:
            quote = opening.search(text, position)
            if quote is None:
                break

            # All before this quote stays as it is.
            earlier_rows, line_end, earlier_cells = text[position : quote.start()].rpartition("\n")
            if line_end:
                finished += [*row, earlier_rows, line_end]
                row = []
                row_start = quote.start() - len(earlier_cells)
                line += earlier_rows.count("\n") + 1
            row.append(earlier_cells)

            content = _matched(_WITHIN_QUOTES, text, quote.end())
            end = quote.end() + len(content)
            may_close_later = more and end == len(text)
            if may_close_later and end - row_start <= textfiles.LONGEST_LINE:
                return Mended("".join(finished), text[row_start:], doubts.notes(self.path))

            closed = closing.match(text, end)
            is_stray = closed is None
            if self._may_swallow_cells(content):
                lines = _lines_around(text, quote.start(), end)
                is_stray = self._is_stray(lines, closed is not None, line)
                if self.multiline is None and self.separator != "\t" and self._are_rows(lines):
                    doubts.add(line, is_stray)

            if closed and not is_stray:
                row.append(f'"{content}"')
                position = closed.end()
                line += content.count("\n")
            else:
                cell = _matched(rest_of_cell, text, quote.start())
                escaped = cell.replace('"', '""')
                row.append(f'"{escaped}"')
                position = quote.start() + len(cell)
        return Mended("".join([*finished, *row, text[position:]]), "", doubts.notes(self.path))

    def _has_odd_quote(self, text: str) -> bool:
        """Whether a quote follows a space, or opens a cell and does not close it on the same line."""
        if '"' not in text:
            return False
        ends = self._cell_ends
        breaks = r"\t\n" if self.separator == "\t" else r"\n"
        # Each of these is tested just after a quote, since the search is fastest if it begins with a fixed character.
        follows_space = r'(?<= ")'
        opens_cell = rf'(?<![^{ends}]")'
        stays_open = rf'(?!(?:[^"{breaks}]|"")*+"[{ends}])'
        return re.search(f'"(?:{follows_space}|{opens_cell}{stays_open})', text) is not None

    def _may_swallow_cells(self, content: str) -> bool:
        """Commas between quotes are ordinary. A line end is suspect, and so is a tab where tabs separate cells."""
        if "\n" in content:
            return True
        return self.separator == "\t" and "\t" in content

    def _is_stray(self, lines: Sequence[str], is_closed: bool, number: int) -> bool:
        """Whether a quote is text, although the next one is only in a later cell or in the last of these lines."""
        if len(lines) == 1:
            is_whole_without_quotes = len(lines[0].split(self.separator)) == self.width
            return is_whole_without_quotes or not is_closed
        if self.multiline is False:
            return True
        if self.multiline is None and self._are_examples(lines):
            return True
        if not is_closed and self.width:
            raise UserError(
                f"{self.path}, line {number}: a quote is opened and never closed. Write a quote within a quoted cell "
                'as "". If each line is one row, set dataset.multiline=false, or --multiline false when predicting.'
            )
        return not is_closed

    def _are_rows(self, lines: Sequence[str]) -> bool:
        """Whether the first two of these lines, split at every separator, would each be a whole row."""
        if self.width <= 1:
            return False
        for cells in self._first_rows(lines, 2):
            surplus = "".join(cells[self.width :])
            if len(cells) < self.width or surplus.strip():
                return False
        return True

    def _are_examples(self, lines: Sequence[str]) -> bool:
        """Whether each of these lines is surely a row of its own, and they are not one cell that looks so."""
        if not self._are_rows(lines):
            return False
        if self.separator == "\t":  # Most programs write tabs without quoting.
            return True

        # With other separators, it takes a known label beside the line end, or a third whole row.
        rows = self._first_rows(lines, 3)
        if len(rows) > 1:
            before_line_end = rows[0][self.width - 1].strip()
            after_line_end = rows[1][0].strip()
            if before_line_end in self.labels or after_line_end in self.labels:
                return True
        has_third_row = len(rows) == 3 and len(rows[2]) == self.width
        return has_third_row and '"' in lines[-1]

    def _first_rows(self, lines: Sequence[str], count: int) -> list[list[str]]:
        """The cells of the first lines that are not blank, with no regard for quotes."""
        filled = (line for line in lines if line.strip())
        return [line.split(self.separator) for line in islice(filled, count)]


def _lines_around(text: str, start: int, end: int) -> list[str]:
    """The whole lines in which the text from `start` to `end` lies."""
    first = text.rfind("\n", 0, start) + 1
    last = text.find("\n", end)
    if last < 0:
        last = len(text)
    return text[first:last].split("\n")


def _matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    """What a pattern that may be empty matches at a position."""
    found = pattern.match(text, position)
    assert found
    return found[0]
