"""A document made of parts, written as Markdown or as one self-contained HTML page. Text stays text in both."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader

from ensembles.report.grid import Grid, Marked, code_fence, markdown_text

TEMPLATES = Environment(
    loader=PackageLoader("ensembles.report"), autoescape=True, trim_blocks=True, keep_trailing_newline=True
)
TEMPLATES.filters["kind"] = lambda part: type(part).__name__


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Prose:
    """A paragraph whose pieces may be `Marked`. A piece brings its own spaces."""

    pieces: Sequence[str]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str | Prose]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Markdown:
    """Markdown that the user wrote for the page. The HTML page shows it as it was typed."""

    text: str


@dataclass(frozen=True)
class Illustration:
    file: str
    """The Markdown finds it under this name. The HTML page holds the picture itself."""
    png: bytes
    description: str

    @property
    def base64(self) -> str:
        return b64encode(self.png).decode()


@dataclass(frozen=True)
class Fold:
    """Parts that stay folded away under one line until the reader opens them."""

    summary: str
    parts: Sequence["Part"]


@dataclass(frozen=True)
class Contents:
    lines: Sequence[Prose]
    """Each has a link to a section, and links to the headings in it."""


Part = str | Prose | Heading | Bullets | Code | Markdown | Grid | Illustration | Fold | Contents
"""A string is a paragraph."""
SECTION_LEVEL = 2
FEWEST_SECTIONS_FOR_CONTENTS = 5


def section(title: str, parts: Sequence[Part]) -> list[Part]:
    """The parts under a heading of their own, with their headings one level down."""
    lowered: list[Part] = []
    for part in parts:
        if isinstance(part, Heading):
            part = replace(part, level=part.level + 1)
        lowered.append(part)
    return [Heading(title), *lowered]


def with_contents(parts: Sequence[Part]) -> list[Part]:
    """The same parts and, if they have many sections, a list of those before the first.

    A heading within a section is listed if it has an anchor of its own.
    """
    anchored: list[Part] = []
    lines: list[list[str]] = []  # Each section has a line of links.
    taken: set[str] = set()
    first_section = 0
    for part in parts:
        if isinstance(part, Heading):
            anchor = part.text.anchor if isinstance(part.text, Marked) else ""
            if part.level == SECTION_LEVEL:
                if not lines:
                    first_section = len(anchored)
                if not anchor:
                    anchor = _free_anchor(part.text, taken)
                taken.add(anchor)
                lines.append([Marked(part.text, href=f"#{anchor}", tag="strong")])
                part = Heading(Marked(part.text, anchor=anchor))
            elif anchor and lines:
                line = lines[-1]
                separator = ": " if len(line) == 1 else " · "  # As in "Section: first · second".
                line.extend([separator, Marked(part.text, href=f"#{anchor}")])
        anchored.append(part)
    if len(lines) < FEWEST_SECTIONS_FOR_CONTENTS:
        return list(parts)
    contents = Contents([Prose(pieces) for pieces in lines])
    anchored.insert(first_section, contents)
    return anchored


def _free_anchor(heading: str, taken: set[str]) -> str:
    """An anchor that is not yet taken. For "Under shift" it is "under-shift", as on GitHub."""
    anchor = "-".join(re.findall(r"[a-z0-9]+", heading.lower()))
    if not anchor or anchor in taken:
        anchor += f"-{len(taken) + 1}"
    return anchor


def as_markdown(title: str, parts: Sequence[Part]) -> str:
    return markdown_parts([Heading(title, level=1), *parts])


def markdown_parts(parts: Sequence[Part]) -> str:
    return "\n".join(map(_as_markdown, parts))


def _as_markdown(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {markdown_text(text)}\n"
        case Bullets(items) | Contents(items):
            return "".join(f"- {_as_markdown(item)}" for item in items)
        case Prose(pieces):
            joined = "".join(_with_its_spaces(piece) for piece in pieces)
            return " ".join(joined.split()) + "\n"
        case Fold(summary, parts):
            return f"<details><summary>{html.escape(summary)}</summary>\n\n{markdown_parts(parts)}\n</details>\n"
        case Code(text):
            fence = code_fence(text, at_least=3)
            return f"{fence}sh\n{text}\n{fence}\n"
        case Markdown(text):
            return f"{text}\n"
        case Illustration(file, _, description):
            return f"![{markdown_text(description)}]({file})\n"
        case Grid():
            return part.markdown()
    return markdown_text(part) + "\n"


def _with_its_spaces(piece: str) -> str:
    """A piece of prose as Markdown, with the spaces at its ends that escaping takes away."""
    shown = markdown_text(piece)
    if piece[:1].isspace():
        shown = " " + shown
    if piece[-1:].isspace():
        shown += " "
    return shown


def as_html(title: str, parts: Sequence[Part]) -> str:
    return TEMPLATES.get_template("page.html").render(title=title, parts=with_contents(parts))


def page_files(name: str, title: str, parts: Sequence[Part]) -> dict[str, bytes]:
    """A report's page as Markdown with its figures, and as HTML."""
    figures = {part.file: part.png for part in parts if isinstance(part, Illustration)}
    pages = {
        f"{name}.md": as_markdown(title, parts).encode(),
        f"{name}.html": as_html(title, parts).encode(),
    }
    return figures | pages
