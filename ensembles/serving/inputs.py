"""A file of new examples, read block by block so that its size does not matter."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from ensembles.console import say, warn
from ensembles.data.conll import sentence_lines
from ensembles.data.header import key, listed
from ensembles.data.image_files import Picture, files_under, is_image, load_picture, parquet_pictures
from ensembles.data.own_conll import check_length
from ensembles.data.parquet import is_parquet
from ensembles.data.sheets import Layout, read_blocks
from ensembles.data.tables import TableEncoder
from ensembles.data.text import clean_text
from ensembles.errors import UserError
from ensembles.model import Model
from ensembles.serving.examples import column_names, from_sheet, image_size, split_words
from ensembles.store.textfiles import stream_lines

EXAMPLES_PER_BLOCK = 1024
LINES_TO_JUDGE = 200
T = TypeVar("T")


class Reading(Layout):
    keep: tuple[str, ...] = ()
    """Columns of a table to copy beside the predictions."""
    column: str | None = None
    """The texts' column, if it is not the one that the model was trained on."""
    lines: Literal["words", "sentences"] | None = None
    """For tagging: what one line holds."""


@dataclass(frozen=True)
class Block:
    examples: Any
    beside: dict[str, list[str]] = field(default_factory=dict)
    """Columns to write before the predictions."""
    lines: list[list[str]] | None = None
    """For tagging: each word's line, to which its tag is added."""


def read_input(model: Model, path: Path, options: Reading) -> Iterator[Block]:
    kind = model.shape.kind
    if not path.is_file() and not (kind == "image" and path.is_dir()):
        raise UserError(f"{path} is not a file." if path.exists() else f"{path.absolute()} does not exist.")
    column = options.column or model.about.get("text", "text")
    if kind == "table":
        return _tables(model, path, options)
    if kind == "text" and not _one_text_a_line(path, column, options):
        return _text_tables(path, column, options)
    if options.keep:
        raise UserError(f"{path} is not read as a table, so it has no columns for --keep.")
    if kind == "text":
        return (Block([*map(clean_text, lines)]) for lines in _batched(stream_lines(path, options.encoding)))
    return _images(model, path) if kind == "image" else _sentences(model, path, options)


def _batched(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, EXAMPLES_PER_BLOCK)):
        yield batch


def _with(names: list[str], keep: tuple[str, ...]) -> list[str]:
    keys = set(map(key, names))
    return [*names, *{key(name): name for name in keep if key(name) not in keys}.values()]


def _tables(model: Model, path: Path, options: Reading) -> Iterator[Block]:
    names, encoder = column_names(model), model.preprocessor
    categories = encoder.categories if isinstance(encoder, TableEncoder) else {}
    decimal, unseen = options.decimal, dict[str, str]()
    for number, sheet in enumerate(read_blocks(path, names and _with(names, options.keep), options, every=not names)):
        examples = from_sheet(model, sheet, decimal)
        if not number and not decimal:  # A short last block may not show the mark by itself.
            decimal = sheet.decimal_mark([name for name in names or sheet.table if name not in categories])
        for name, known in categories.items():
            if len(new := examples[name][~examples[name].isin(known)]):
                unseen.setdefault(name, f"{name[:16]} ({new.iloc[0][:18]!r})")
        yield Block(examples, {name: sheet.text(name).tolist() for name in options.keep})
    if unseen:
        warn(f"Values that the model does not know count as unknown, in {listed(list(unseen.values()))}.")


def _one_text_a_line(path: Path, column: str, options: Reading) -> bool:
    """Spreadsheets save tab-separated tables as .txt too."""
    if options.column or options.separator or re.search(r"\.(csv|tsv|xlsx?|parquet|pq)(\.gz)?$", path.name.lower()):
        return False
    head = list(islice(stream_lines(path, options.encoding), LINES_TO_JUDGE))
    return not any("\t" in line and key(column) in map(key, line.split("\t")) for line in head)


def _text_tables(path: Path, column: str, options: Reading) -> Iterator[Block]:
    for sheet in read_blocks(path, _with([column], options.keep), options):
        beside = {name: sheet.text(name).tolist() for name in options.keep}
        yield Block([clean_text(text) for text in sheet.text(column)], beside)


def _images(model: Model, path: Path) -> Iterator[Block]:
    if is_parquet(path):
        pictures = parquet_pictures(path)
    else:
        files = filter(is_image, files_under(path)) if path.is_dir() else [path]
        pictures = (Picture(file.as_posix(), file) for file in files)
    for batch in _batched(pictures):
        images = np.stack([load_picture(picture, image_size(model)) for picture in batch])
        yield Block(images, {} if is_parquet(path) else {"file": [picture.name for picture in batch]})


def _sentences(model: Model, path: Path, options: Reading) -> Iterator[Block]:
    for batch in _batched(_words_and_lines(model, path, options)):
        yield Block([words for words, _ in batch], lines=[lines for _, lines in batch])


def _words_and_lines(model: Model, path: Path, options: Reading) -> Iterator[tuple[list[str], list[str]]]:
    column = model.about.get("words")
    if is_parquet(path):
        name = options.column or (column if isinstance(column, str) else "tokens")
        for sheet in read_blocks(path, [name], options):
            for number, value in sheet.column(name).items():
                words = value.split() if isinstance(value, str) else [*map(str, np.atleast_1d(value))]
                check_length(f"{path}, row {number}", len(words))
                yield from [(words, words)] if words else []
    elif (options.lines or _what_lines_hold(model, path, options.encoding)) == "sentences":
        known = set(model.shape.vocabulary)
        for number, line in enumerate(stream_lines(path, options.encoding), 1):
            if words := split_words(line, known):
                check_length(f"{path}, line {number}", len(words))
                yield words, words
    else:
        position = column - 1 if isinstance(column, int) else 0
        for lines in sentence_lines(path, options.encoding, dialects=True):
            check_length(f"{path}, line {lines[0][0]}", len(lines))
            words = [fields[position if position < len(fields) else 0] for _, fields in lines]
            yield words, ["\t".join(fields) for _, fields in lines]


def _what_lines_hold(model: Model, path: Path, encoding: str | None) -> str:
    """Words, if the lines end in tags or form blocks with one number of fields."""
    head = [line.split() for line in islice(stream_lines(path, encoding), LINES_TO_JUDGE)]
    filled = [fields for fields in head if fields and not fields[0].startswith(("#", "-DOCSTART-"))]
    tags = {spelling for tag in model.shape.classes for spelling in (tag, tag[2:], f"L{tag[1:]}", f"U{tag[1:]}")}
    tagged = sum(fields[-1] in tags for fields in filled) > 0.9 * len(filled)
    widths, breaks = {len(fields) for fields in filled}, head[:-1].count([])
    found = "words" if tagged or widths == {1} or (len(widths) == 1 and 0 < breaks < len(filled) - 1) else "sentences"
    say(f"Reading {path} with one {found[:-1]} on each line (--lines).")
    return found
