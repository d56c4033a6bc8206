"""Telling the quotes around a cell from stray ones, which would make a parser swallow the rows that follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ensembles.core.errors import UserError
from ensembles.store import textfiles

_WITHIN_QUOTES = re.compile(r'(?:[^"]|"")*+')


class Mended(NamedTuple):
    text: str
    """Whole rows, quoted as a program would have written them."""
    held: str
    """The last row, if one of its quotes may be closed in the text that follows."""
    notes: list[str]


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

    def mended(self, text: str, first_line: int, more: bool = False) -> Mended:
        """Some whole lines with each stray quote made part of its cell's text. `more` says that lines follow."""
        if not self._has_odd_quote(text):
            return Mended(text, "", [])
        ends = re.escape(self.separator) + r"\n"
        padding = "" if self.separator == " " else " *"
        opening = re.compile(rf'(?<![^{ends}]){padding}"')
        closing = re.compile(rf'"{padding}(?=[{ends}])')
        unquoted = re.compile(rf"[^{ends}]*")

        rows: list[str] = []
        cells: list[str] = []  # The pieces of the row that begins at `row_start`.
        doubtful: dict[bool, list[int]] = {False: [], True: []}
        position = 0
        row_start = 0
        line = first_line
        while True:
            quote = opening.search(text, position)
            if quote is None:
                return Mended("".join([*rows, *cells, text[position:]]), "", self._notes(doubtful))
            before, line_end, in_row = text[position : quote.start()].rpartition("\n")
            if line_end:
                rows += [*cells, before, line_end]
                cells = []
                row_start = quote.start() - len(in_row)
                line += before.count("\n") + 1
            cells.append(in_row)

            content = _matched(_WITHIN_QUOTES, text, quote.end())
            end = quote.end() + len(content)
            if more and end == len(text) and end - row_start <= textfiles.LONGEST_LINE:
                return Mended("".join(rows), text[row_start:], self._notes(doubtful))
            closed = closing.match(text, end)
            is_stray = closed is None
            if "\n" in content or (self.separator == "\t" and "\t" in content):
                lines_start = text.rfind("\n", 0, quote.start()) + 1
                lines_end = text.find("\n", end)
                if lines_end < 0:
                    lines_end = len(text)
                lines = text[lines_start:lines_end].split("\n")
                is_stray = self._is_stray(lines, closed is not None, line)
                if self.multiline is None and self.separator != "\t" and self._are_rows(lines):
                    doubtful[is_stray].append(line)

            if closed and not is_stray:
                cells.append(f'"{content}"')
                position = closed.end()
                line += content.count("\n")
            else:
                cell = _matched(unquoted, text, quote.start())
                cells.append('"' + cell.replace('"', '""') + '"')
                position = quote.start() + len(cell)

    def _has_odd_quote(self, text: str) -> bool:
        """Whether a quote follows a space, or opens a cell and does not close it on the same line."""
        ends = re.escape(self.separator) + r"\n"
        breaks = r"\t\n" if self.separator == "\t" else r"\n"
        closed = rf'(?:[^"{breaks}]|"")*+"[{ends}]'
        return '"' in text and bool(re.search(rf'"(?:(?<= ")|(?<![^{ends}]")(?!{closed}))', text))

    def _is_stray(self, lines: Sequence[str], is_closed: bool, number: int) -> bool:
        """Whether a quote is text, although the next one is only in a later cell or in the last of these lines."""
        if len(lines) == 1:
            return not is_closed or len(lines[0].split(self.separator)) == self.width
        if self.multiline is False or (self.multiline is None and self._are_examples(lines)):
            return True
        if not is_closed and self.width:
            raise UserError(
                f"{self.path}, line {number}: a quote is opened and never closed. Write a quote within a quoted cell "
                'as "". If each line is one row, set dataset.multiline=false, or --multiline false when predicting.'
            )
        return not is_closed

    def _are_rows(self, lines: Sequence[str]) -> bool:
        """Whether the first two of these lines, split at every separator, would each be a whole row."""
        rows = self._split(lines, 2)
        return self.width > 1 and all(len(row) >= self.width and not "".join(row[self.width :]).strip() for row in rows)

    def _are_examples(self, lines: Sequence[str]) -> bool:
        """Most programs write tabs without quoting. With other separators, it takes a label or three whole rows."""
        if not self._are_rows(lines):
            return False
        if self.separator == "\t":
            return True
        rows = self._split(lines, 3)
        if len(rows) > 1 and self.labels & {rows[0][self.width - 1].strip(), rows[1][0].strip()}:
            return True
        return len(rows) == 3 and len(rows[2]) == self.width and '"' in lines[-1]

    def _split(self, lines: Sequence[str], count: int) -> list[list[str]]:
        return [line.split(self.separator) for line in islice(filter(str.strip, lines), count)]

    def _notes(self, doubtful: dict[bool, list[int]]) -> list[str]:
        notes = []
        for is_stray, lines in doubtful.items():
            if lines:
                reading = "text in a row of one line" if is_stray else "a cell of several lines"
                place = f"{len(lines):,}, first {self.path.name}, line {lines[0]}"
                notes.append(f"open quotes read as {reading} (dataset.multiline or --multiline): {place}")
        return notes


def _matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    """What a pattern that may be empty matches at a position."""
    found = pattern.match(text, position)
    assert found
    return found[0]
