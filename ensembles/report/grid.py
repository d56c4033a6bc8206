"""A table of plain text, for the terminal, Markdown, CSV or LaTeX. Whatever the text holds, it stays text."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple, Self

from rich.cells import cell_len, set_cell_size

from ensembles.core.formulas import inert

_SYMBOLS = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho σsigma τtau "
    "υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega ≤leq ≥geq ≈approx"
)
"""Each word is a character that pdflatex cannot set as text, followed by its name in mathematics."""
LATEX = {
    **{word[0]: f"$\\{word[1:]}$" for word in _SYMBOLS.split()},
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "°": r"$^\circ$", "–": "--"},
    **{"§": r"\S{}", "‡": r"\ddag{}", "†": r"\dag{}", "²": "$^2$", "→": r"$\to$", "♭": r"$^\flat$"},
}
NARROWEST_HEADING = 14
"""In LaTeX, a heading is wrapped to the width of its columns, or to this many letters."""
LETTERS_BETWEEN_COLUMNS = 2

_MARKUP_SIGN = r"[\\`*\[\]<>|&~$]"
_LETTER_OR_DIGIT = r"[^\W_]"
_OPENING_UNDERSCORE = rf"(?<!{_LETTER_OR_DIGIT})_"  # As in _name.
_CLOSING_UNDERSCORE = rf"_(?!{_LETTER_OR_DIGIT})"  # As in name_.
_MARKUP = re.compile(f"{_MARKUP_SIGN}|{_OPENING_UNDERSCORE}|{_CLOSING_UNDERSCORE}")
"""This matches a character that Markdown may not take as text."""


class Marked(str):
    """A text that HTML and Markdown show as a link, a link's target, code or bold. Anywhere else it is plain."""

    href: str
    anchor: str
    tag: str

    def __new__(cls, text: str, href: str = "", anchor: str = "", tag: Literal["", "code", "strong"] = "") -> Self:
        self = super().__new__(cls, text)
        self.href = href
        self.anchor = anchor
        self.tag = tag
        return self


class Span(NamedTuple):
    """A heading over some neighbouring columns."""

    text: str
    first: int
    width: int


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """This many columns on the left name the row. The others are aligned to the right."""
    rules: frozenset[int] = frozenset()
    """These rows have a line above them."""
    bold: frozenset[tuple[int, int]] = frozenset()
    """These cells, given by row and column, are set in bold."""
    legend: str = ""
    """This line under the table explains its marks."""
    groups: Sequence[str] = ()
    """Each column may have a second heading above its own. Neighbours with the same one share it."""
    light_rules: frozenset[int] = frozenset()
    """These rows have a thinner line above them."""
    prose: frozenset[int] = frozenset()
    """These columns hold words, and are aligned to the left like the labels."""

    def is_text(self, column: int) -> bool:
        return column < self.labels or column in self.prose

    @property
    def spans(self) -> list[Span]:
        spans = []
        first = 0
        for text, same in groupby(self.groups):
            width = len(list(same))
            spans.append(Span(text, first, width))
            first += width
        return spans

    @property
    def flat_header(self) -> list[str]:
        """The headings in one line, for the formats that have no second."""
        if not self.groups:
            return list(self.header)
        headings = []
        for group, heading in zip(self.groups, self.header, strict=True):
            if group and heading:
                headings.append(f"{group}: {heading}")
            elif group:
                headings.append(group)
            else:
                headings.append(heading)
        return headings

    def without(self, heading: str) -> Self:
        """The same table without the column that has this heading, if there is one."""
        kept = [column for column, name in enumerate(self.header) if name != heading]
        new_position = {column: position for position, column in enumerate(kept)}
        return replace(
            self,
            header=[self.header[column] for column in kept],
            rows=[[row[column] for column in kept] for row in self.rows],
            labels=sum(column < self.labels for column in kept),
            bold=frozenset((row, new_position[column]) for row, column in self.bold if column in kept),
            groups=[self.groups[column] for column in kept] if self.groups else (),
            prose=frozenset(new_position[column] for column in self.prose if column in kept),
        )

    def show(self, title: str) -> None:
        print(f"\n{self.text(title)}")

    def text(self, title: str) -> str:
        """The table for a terminal, however wide it is, so that no number is ever cut."""
        lines = []
        for row in (self.flat_header, *self.rows):
            lines.append([" ".join(text.split()) for text in row])
        # Some characters, such as Chinese ones, are two cells wide.
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        gap = " " * LETTERS_BETWEEN_COLUMNS
        aligned = []
        for line in lines:
            padded = [set_cell_size(text, width) for text, width in zip(line, widths, strict=True)]
            aligned.append(gap.join(padded).rstrip())
        header, *rows = aligned
        table_width = sum(widths) + len(gap) * (len(widths) - 1)
        rule = "─" * table_width
        shown = [title, header, rule, *rows]
        if self.legend:
            shown.append(self.legend)
        return "\n".join(shown)

    def markdown(self) -> str:
        header = [_markdown_cell(text) for text in self.flat_header]
        rule = ["---" if self.is_text(column) else "--:" for column in range(len(self.header))]
        rows = self._escaped(_markdown_cell, bold="**{}**")
        # Markdown has no rules, so a row stands in. It begins under the last column of labels.
        blanks = self.labels - 1
        light_rule = [""] * blanks + ["―――"] * (len(header) - blanks)
        for number in sorted(self.light_rules, reverse=True):  # From the bottom, so that no row's number shifts.
            rows.insert(number, light_rule)
        table = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows))
        if self.legend:
            table += f"\n{markdown_text(self.legend)}\n"
        return table

    def csv(self) -> str:
        return csv_text([self.flat_header, *self.rows])

    def latex(self) -> str:
        """The table as a `tabular` for the booktabs package."""
        count = len(self.header)
        columns = "".join("l" if self.is_text(column) else "r" for column in range(count))
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *self._latex_groups()]
        lines.append(" & ".join(latex_text(text) for text in self.header) + r" \\")
        rows = self._escaped(latex_text, bold=r"{{\boldmath\textbf{{{}}}}}")
        for number, row in enumerate(rows):
            if number == 0 or number in self.rules:
                lines.append(r"\midrule")
            elif number in self.light_rules:
                lines.append(rf"\cmidrule(l){{{self.labels}-{count}}}")
            lines.append(" & ".join(row) + r" \\")
        lines.append(r"\bottomrule")
        if self.legend:
            lines.append(rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {latex_text(self.legend)}}} \\")
        return "\n".join([*lines, r"\end{tabular}", ""])

    def _latex_groups(self) -> list[str]:
        """The line of headings that span several columns, and the rules under them."""
        if not any(self.groups):
            return []
        cells = []
        rules = []
        for span in self.spans:
            text = r"\\".join(latex_text(line) for line in self._wrapped(span))
            stacked = r"\begin{tabular}[b]{@{}c@{}}" + text + r"\end{tabular}"
            cells.append(rf"\multicolumn{{{span.width}}}{{c}}{{{stacked}}}")
            if span.text:
                rules.append(rf"\cmidrule(lr){{{span.first + 1}-{span.first + span.width}}}")
        return [" & ".join(cells) + r" \\", "".join(rules)]

    def _wrapped(self, span: Span) -> list[str]:
        width = max(self._letters(span.first, span.width), NARROWEST_HEADING)
        return textwrap.wrap(span.text, width, break_long_words=False, break_on_hyphens=False)

    def _letters(self, first: int, count: int) -> int:
        """How wide the texts of these columns are, with the spaces between them."""
        columns = list(zip(self.header, *self.rows, strict=True))
        widths = [max(map(len, column)) for column in columns[first : first + count]]
        return sum(widths) + LETTERS_BETWEEN_COLUMNS * (count - 1)

    def latex_letters(self) -> int:
        """About how many letters wide the `tabular` is."""
        spans = self.spans or [Span("", first=0, width=len(self.header))]
        widths = []
        for span in spans:
            heading = max((len(line) for line in self._wrapped(span)), default=0)
            widths.append(max(heading, self._letters(span.first, span.width)))
        return sum(widths) + LETTERS_BETWEEN_COLUMNS * (len(spans) - 1)

    def fitted_latex(self) -> str:
        """The `tabular`, scaled down to the line's width if it is wider and the document has the graphicx package."""
        without_graphicx = r"\providecommand{\resizebox}[3]{#3}"  # This stand-in leaves the table as it is.
        scaling = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
        small = r"\small\setlength{\tabcolsep}{4pt}"
        return "{" + small + without_graphicx + scaling + "{%\n" + self.latex().rstrip() + "}}"

    def _escaped(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        """The rows with each text escaped. `bold` is the format of a bold cell."""
        rows = []
        for row, texts in enumerate(self.rows):
            cells = []
            for column, text in enumerate(texts):
                cell = escape(text)
                if (row, column) in self.bold:
                    cell = bold.format(cell)
                cells.append(cell)
            rows.append(cells)
        return rows


def markdown_text(text: str) -> str:
    """Escape a text for Markdown. An underscore inside a word means nothing in Markdown, so it is left alone."""
    plain = " ".join(text.split())
    shown = _MARKUP.sub(r"\\\g<0>", plain)  # Each match gets a backslash in front.
    if not isinstance(text, Marked):
        return shown
    if text.tag == "code":
        if "`" in plain:
            fence = code_fence(plain)
            shown = f"{fence} {plain} {fence}"
        else:
            shown = f"`{plain}`"
    if text.tag == "strong":
        shown = f"**{shown}**"
    if text.href:
        shown = f"[{shown}]({text.href})"
    if text.anchor:
        shown = f'<a id="{text.anchor}"></a>{shown}'
    return shown


def code_fence(code: str, at_least: int = 1) -> str:
    """The backticks that enclose code in Markdown. They must be more than the code holds in a row."""
    most_in_a_row = max(map(len, re.findall("`+", code)), default=0)
    return "`" * max(most_in_a_row + 1, at_least)


def _markdown_cell(text: str) -> str:
    """In a table, a bar ends the cell even inside code."""
    shown = markdown_text(text)
    if isinstance(text, Marked) and text.tag == "code":
        return shown.replace("|", r"\|")
    return shown


def latex_text(text: str) -> str:
    # LaTeX would set two hyphens, as in --out, as one dash.
    parts = [part.translate(str.maketrans(LATEX)) for part in text.split("--")]
    return "-{}-".join(parts)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Write rows as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for row in rows:
        writer.writerow([inert(cell) if isinstance(cell, str) else cell for cell in row])
    return output.getvalue()
