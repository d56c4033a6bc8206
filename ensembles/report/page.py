"""A document made of parts, written as Markdown or as one self-contained HTML page. Text stays text in both."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader

from ensembles.report.grid import Grid, markdown_text

TEMPLATES = Environment(
    loader=PackageLoader("ensembles.report"), autoescape=True, trim_blocks=True, keep_trailing_newline=True
)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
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


Part = str | Heading | Bullets | Code | Grid | Illustration
"""A string is a paragraph."""


def as_markdown(title: str, parts: Sequence[Part]) -> str:
    return "\n".join(map(_as_markdown, [Heading(title, 1), *parts]))


def _as_markdown(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {markdown_text(text)}\n"
        case Bullets(items):
            return "".join(f"- {markdown_text(item)}\n" for item in items)
        case Code(text):
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
            return f"{fence}sh\n{text}\n{fence}\n"
        case Illustration(file, _, description):
            return f"![{markdown_text(description)}]({file})\n"
        case Grid():
            return part.markdown()
    return markdown_text(part) + "\n"


def as_html(title: str, parts: Sequence[Part]) -> str:
    """The document as one page. If it has more than four sections, a list of them stands before the first."""
    sections = [(n, part.text) for n, part in enumerate(parts) if isinstance(part, Heading) and part.level == 2]
    named = [(type(part).__name__, part) for part in parts]
    return TEMPLATES.get_template("page.html").render(title=title, parts=named, sections=sections)
