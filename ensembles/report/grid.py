"""A table of plain text, written as Markdown, CSV, LaTeX or HTML. Whatever the text holds, it stays text."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "θ": r"$\theta$", "°": r"$^\circ$", "–": "--"},
    **{"§": r"\S{}", "‡": r"\ddag{}", "†": r"\dag{}", "²": "$^2$"},
}


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns on the left name the row. The others are aligned to the right."""
    rules: frozenset[int] = field(default_factory=frozenset)
    """The rows that have a line above them."""

    def markdown(self) -> str:
        rule = ["---" if column < self.labels else "--:" for column in range(len(self.header))]
        lines = [list(map(markdown_text, self.header)), rule, *(list(map(markdown_text, row)) for row in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def csv(self) -> str:
        return csv_text([self.header, *self.rows])

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        for number, row in enumerate([self.header, *self.rows], start=-1):
            lines += [r"\midrule"] if number == 0 or number in self.rules else []
            lines.append(" & ".join(map(latex_text, row)) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def html(self) -> str:
        def cells(tag: str, row: Sequence[str]) -> str:
            kinds = ("" if column < self.labels else ' class="number"' for column in range(len(row)))
            return "".join(f"<{tag}{kind}>{html.escape(text)}</{tag}>" for kind, text in zip(kinds, row, strict=True))

        starts = ('<tr class="rule">' if number in self.rules else "<tr>" for number in range(len(self.rows)))
        body = "".join(f"{start}{cells('td', row)}</tr>\n" for start, row in zip(starts, self.rows, strict=True))
        return f'<div class="grid"><table>\n<tr>{cells("th", self.header)}</tr>\n{body}</table></div>\n'


def markdown_text(text: str) -> str:
    """An underscore inside a word means nothing in Markdown, so it is left alone."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    return "-{}-".join(part.translate(str.maketrans(LATEX)) for part in text.split("--"))


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([_inert(cell) for cell in row] for row in rows)
    return output.getvalue()


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", str(cell)) else cell
