"""A document made of parts, written as Markdown or as one self-contained HTML page. Text stays text in both."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader

from ensembles.report.grid import Grid, Marked, markdown_text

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
FEWEST_SECTIONS_FOR_CONTENTS = 5


def section(title: str, parts: Sequence[Part]) -> list[Part]:
    """The parts under a heading of their own, with their headings one level down."""
    lowered = [replace(part, level=part.level + 1) if isinstance(part, Heading) else part for part in parts]
    return [Heading(title), *lowered]


def with_contents(parts: Sequence[Part]) -> list[Part]:
    """The same parts and, if they have many sections, a list of those before the first.

    A heading within a section is listed if it has an anchor of its own.
    """
    anchored: list[Part] = []
    sections: list[list[str]] = []
    taken: set[str] = set()
    first = 0
    for part in parts:
        if isinstance(part, Heading):
            anchor = part.text.anchor if isinstance(part.text, Marked) else ""
            if part.level == 2:
                if not sections:
                    first = len(anchored)
                anchor = anchor or _free_anchor(part.text, taken)
                taken.add(anchor)
                sections.append([Marked(part.text, f"#{anchor}", tag="strong")])
                part = Heading(Marked(part.text, anchor=anchor))
            elif anchor and sections:
                separator = ": " if len(sections[-1]) == 1 else " · "
                sections[-1] += [separator, Marked(part.text, f"#{anchor}")]
        anchored.append(part)
    if len(sections) < FEWEST_SECTIONS_FOR_CONTENTS:
        return list(parts)
    anchored.insert(first, Contents([Prose(pieces) for pieces in sections]))
    return anchored


def _free_anchor(heading: str, taken: set[str]) -> str:
    """Such as "under-shift", which is what GitHub would call it too."""
    anchor = "-".join(re.findall(r"[a-z0-9]+", heading.lower()))
    if not anchor or anchor in taken:
        anchor += f"-{len(taken) + 1}"
    return anchor


def as_markdown(title: str, parts: Sequence[Part]) -> str:
    return markdown_parts([Heading(title, 1), *parts])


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
            # Code is fenced by more backticks than it holds in a row, and by three at least.
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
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
    return figures | {f"{name}.md": as_markdown(title, parts).encode(), f"{name}.html": as_html(title, parts).encode()}
