"""A document made of blocks, written as Markdown or as one self-contained HTML page. Text stays text in both."""

import base64
import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ensembles.report.grid import Grid, markdown_text

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 90rem; margin: 2rem auto;
  padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de; }
p, li { max-width: 56rem; }
li { font-size: 14px; }
.grid { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; border-block: 2px solid; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .5rem; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid; vertical-align: bottom; }
td.number { white-space: nowrap; }
.number { text-align: right; }
.rule td { border-top: 1px solid #8c959f; }
tr:hover td { background: #f3f5f7; }
pre { background: #f3f5f7; padding: .6rem; white-space: pre-wrap; overflow-wrap: anywhere; }
img { max-width: 100%; }
nav { columns: 20rem; font-size: 14px; }
nav a { display: block; }
"""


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
class Picture:
    file: str
    """Where the Markdown finds it. The HTML page holds the picture itself."""
    png: bytes
    description: str


Block = str | Heading | Bullets | Code | Grid | Picture
"""A string is a paragraph."""


def as_markdown(title: str, blocks: Sequence[Block]) -> str:
    return "\n".join(map(block_as_markdown, [Heading(title, 1), *blocks]))


def block_as_markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {markdown_text(text)}\n"
        case Bullets(items):
            return "".join(f"- {markdown_text(item)}\n" for item in items)
        case Code(text):
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
            return f"{fence}sh\n{text}\n{fence}\n"
        case Picture(file, _, description):
            return f"![{markdown_text(description)}]({file})\n"
        case Grid():
            return block.markdown()
    return markdown_text(block) + "\n"


def as_html(title: str, blocks: Sequence[Block]) -> str:
    """A page with more than four sections gets a list of them before the first."""
    sections = [(n, block.text) for n, block in enumerate(blocks) if isinstance(block, Heading) and block.level == 2]
    parts = [_block_as_html(block, number) for number, block in enumerate(blocks)]
    if len(sections) > 4:
        links = "".join(f'<a href="#part{number}">{html.escape(text)}</a>' for number, text in sections)
        parts.insert(sections[0][0], f"<nav>{links}</nav>\n")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(title)}</title>\n<style>{STYLE}</style>\n"
        f"<h1>{html.escape(title)}</h1>\n{''.join(parts)}</html>\n"
    )


def _block_as_html(block: Block, number: int) -> str:
    match block:
        case Heading(text, level):
            return f'<h{level} id="part{number}">{html.escape(text)}</h{level}>\n'
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{html.escape(item)}</li>' for item in items)}</ul>\n"
        case Code(text):
            return f"<pre>{html.escape(text)}</pre>\n"
        case Picture(_, png, description):
            data = base64.b64encode(png).decode()
            return f'<img alt="{html.escape(description)}" src="data:image/png;base64,{data}">\n'
        case Grid():
            return block.html()
    return f"<p>{html.escape(block)}</p>\n"
