"""A document made of parts, written as Markdown or as one self-contained HTML page. Text stays text in both."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader

from ensembles.report.grid import Grid, markdown_text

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


Part = str | Prose | Heading | Bullets | Code | Markdown | Grid | Illustration | Fold
"""A string is a paragraph."""


def as_markdown(title: str, parts: Sequence[Part]) -> str:
    return markdown_parts([Heading(title, 1), *parts])


def markdown_parts(parts: Sequence[Part]) -> str:
    return "\n".join(map(_as_markdown, parts))


def _as_markdown(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {markdown_text(text)}\n"
        case Bullets(items):
            return "".join(f"- {_as_markdown(item)}" for item in items)
        case Prose(pieces):
            spaced = (" " * text[:1].isspace() + markdown_text(text) + " " * text[-1:].isspace() for text in pieces)
            return " ".join("".join(spaced).split()) + "\n"
        case Fold(summary, parts):
            return f"<details><summary>{html.escape(summary)}</summary>\n\n{markdown_parts(parts)}\n</details>\n"
        case Code(text):
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
            return f"{fence}sh\n{text}\n{fence}\n"
        case Markdown(text):
            return f"{text}\n"
        case Illustration(file, _, description):
            return f"![{markdown_text(description)}]({file})\n"
        case Grid():
            return part.markdown()
    return markdown_text(part) + "\n"


def as_html(title: str, parts: Sequence[Part]) -> str:
    """The document as one page. If it has more than four sections, a list of them stands before the first."""
    sections = [(n, part.text) for n, part in enumerate(parts) if isinstance(part, Heading) and part.level == 2]
    return TEMPLATES.get_template("page.html").render(title=title, parts=parts, sections=sections)
