"""A file of new examples, read block by block so that its size does not matter."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from ensembles.core.console import say, warn
from ensembles.core.errors import UserError
from ensembles.data.conll import LINES_TO_JUDGE, is_numbered, sentence_lines
from ensembles.data.own_conll import check_length
from ensembles.data.readers.cells import cell_text, place
from ensembles.data.readers.header import Row, key, listed
from ensembles.data.readers.image_files import (
    Picture,
    files_under,
    is_image,
    load_picture,
    parquet_pictures,
    white_level,
)
from ensembles.data.readers.json_lines import is_json_lines
from ensembles.data.readers.parquet import is_parquet
from ensembles.data.readers.schemes import in_scheme
from ensembles.data.readers.sheets import Layout, Sheet, read_blocks
from ensembles.data.readers.workbooks import is_workbook
from ensembles.data.text import as_examples
from ensembles.serving.examples import image_size, split_words, text_columns
from ensembles.serving.model import Model
from ensembles.serving.tables import column_names, typed_blocks
from ensembles.store.textfiles import detect_encoding, stream_lines

EXAMPLES_PER_BLOCK = 1024
T = TypeVar("T")


class Reading(Layout):
    keep: tuple[str, ...] = ()
    """Columns of a table to copy beside the predictions."""
    column: str | None = None
    """The texts' column, if it is not the one that the model was trained on."""
    lines: Literal["words", "sentences"] | None = None
    """For tagging: what one line holds."""
    every_row: ClassVar[bool] = False


class EveryRow(Reading):
    """For predictions, which must line up with their table. To score one, blank rows and totals are left out."""

    every_row = True


@dataclass(frozen=True)
class Chunk:
    examples: Any
    beside: dict[str, list[str]] = field(default_factory=dict)
    """Columns to write before the predictions."""
    lines: list[list[str]] | None = None
    """For tagging: each word's line, to which its tag is added."""
    sheet: Sheet | None = None
    """For examples from a table: their rows, as they were read."""


def check_input(model: Model, path: Path) -> None:
    """Refuse a path that is neither a file nor, for images, a folder."""
    if not path.is_file() and not (model.shape.kind == "image" and path.is_dir()):
        raise UserError(f"{path} is not a file." if path.exists() else f"{path.absolute()} does not exist.")


def read_input(model: Model, path: Path, options: Reading, target: str | None = None) -> Iterator[Chunk]:
    """The file's examples, some at a time. `target` names a column of labels, which a table's rows must then have."""
    kind, labels = model.shape.kind, [target] if target else []
    check_input(model, path)
    if kind == "table":
        return _tables(model, path, options, labels)
    if kind != "image" and not (options.encoding or is_parquet(path) or is_workbook(path)):
        options = options.replace(encoding=detect_encoding(path, model.conventions.encoding))
    columns = text_columns(model, options.column)
    if kind == "text" and options.header is False and not options.separator and _has_tabs(path, options.encoding):
        options = options.replace(separator="tab")
    if kind == "text" and (labels or len(columns) == 2 or not _one_text_a_line(path, columns[0], options)):
        return _text_tables(model, path, columns, options, labels)
    if options.keep:
        raise UserError(f"{path} is not read as a table, so it has no columns for --keep.")
    if kind == "text":
        return (Chunk(as_examples(lines)) for lines in _batched(stream_lines(path, options.encoding)))
    return _images(model, path) if kind == "image" else _sentences(model, path, options)


def _batched(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, EXAMPLES_PER_BLOCK)):
        yield batch


def _sheets(model: Model, path: Path, names: list[str], options: Reading) -> Iterator[Sheet]:
    """The file's table. One without a header may lack the labels' column, and the others keep their numbers."""
    usual, target = model.conventions, getattr(model.config.dataset, "target", None)
    if options.header is False and not options.column and not all(name.isdigit() for name in names):
        raise UserError(f"This model finds its columns by name. Give {path} a header line with {listed(names, 30)}.")
    for sheet in read_blocks(path, names, options, bool(options.keep) or not names, usual, options.every_row):
        if usual.columns == sheet.table.shape[1] + 1 and sheet.table.columns[0] == "1" and not options.column:
            numbers = [str(number) for number in range(1, sheet.table.shape[1] + 2) if str(number) != target]
            sheet = replace(sheet, table=sheet.table.set_axis(numbers, axis=1))
        yield sheet


def _kept(sheet: Sheet, options: Reading, said: set[str]) -> dict[str, list[str]]:
    """The columns to write before the predictions. What the sheet left out is reported, unless it has been `said`."""
    for note in sheet.notes:
        if note not in said:
            said.add(note)
            warn(f"{note[0].upper()}{note[1:]}.")
    return {name: sheet.text(name).tolist() for name in options.keep}


def _tables(model: Model, path: Path, options: Reading, labels: list[str]) -> Iterator[Chunk]:
    inputs, said = column_names(model), set[str]()
    names = [*inputs, *labels] if inputs else []
    for sheet, examples in typed_blocks(model, lambda: _sheets(model, path, names, options), options.decimal):
        yield Chunk(examples, _kept(sheet, options, said), sheet=sheet)


def _one_text_a_line(path: Path, column: str, options: Reading) -> bool:
    """Spreadsheets save tab-separated tables as .txt too."""
    if options.column or options.separator or re.search(r"\.(csv|tsv)(\.gz)?$", path.name.lower()):
        return False
    if is_parquet(path) or is_workbook(path) or is_json_lines(path, options.encoding):
        return False
    head = list(islice(stream_lines(path, options.encoding), LINES_TO_JUDGE))
    return not any("\t" in line and key(column) in map(key, line.split("\t")) for line in head)


def _has_tabs(path: Path, encoding: str | None) -> bool:
    """Whether each of a text file's first lines has a tab. Without a header, the texts' commas could outnumber it."""
    if is_parquet(path) or is_workbook(path):
        return False
    return all("\t" in line for line in islice(stream_lines(path, encoding), LINES_TO_JUDGE) if line.strip())


def _text_tables(model: Model, path: Path, columns: list[str], options: Reading, labels: list[str]) -> Iterator[Chunk]:
    said = set[str]()
    for whole in _sheets(model, path, [*columns, *labels], options):
        for sheet in whole.pieces(EXAMPLES_PER_BLOCK):
            yield Chunk(as_examples(*map(sheet.text, columns)), _kept(sheet, options, said), sheet=sheet)


def _images(model: Model, path: Path) -> Iterator[Chunk]:
    if is_parquet(path):
        pictures = parquet_pictures(path)
    else:
        files = list(files_under(path)) if path.is_dir() else [path]
        if others := [file.name for file in files if path.is_dir() and not is_image(file)]:
            warn(f"Left out as no images: {listed(others)}.")
        pictures = (Picture(file.as_posix(), file) for file in files if is_image(file) or not path.is_dir())
    for number, batch in enumerate(_batched(pictures)):
        if not number and not model.conventions.white and 255 < (level := white_level(batch) or 0) < 65535:
            warn(f"These images reach level {level:,.0f} at most, and white is 65,535 here. Save them with 8 bits.")
        images = np.stack([load_picture(picture, image_size(model), model.conventions.white) for picture in batch])
        yield Chunk(images, {} if is_parquet(path) else {"file": [picture.name for picture in batch]})


def _sentences(model: Model, path: Path, options: Reading) -> Iterator[Chunk]:
    for batch in _batched(_words_and_lines(model, path, options)):
        yield Chunk([words for words, _ in batch], lines=[lines for _, lines in batch])


def _words_and_lines(model: Model, path: Path, options: Reading) -> Iterator[tuple[list[str], list[str]]]:
    column, known = model.about.get("words"), set(model.shape.vocabulary)
    is_table = not options.lines and re.search(r"\.csv(\.gz)?$", path.name.lower())
    if is_table or is_parquet(path) or is_json_lines(path, options.encoding):
        name = options.column or (column if isinstance(column, str) else "text" if is_table else "tokens")
        for sheet in read_blocks(path, [name], options):
            for number, value in sheet.column(name).items():
                if isinstance(value, str):
                    words = split_words(value, known) if is_table else value.split()
                else:
                    words = [text for word in np.atleast_1d(value) if (text := cell_text(word))]
                if not words:
                    raise UserError(
                        f"{place(path, sheet.table, number)}: {name} holds no words. Mend or remove the row."
                    )
                check_length(place(path, sheet.table, number), len(words))
                yield words, words
    elif (options.lines or _what_lines_hold(model, path, options.encoding)) == "sentences":
        for number, line in enumerate(stream_lines(path, options.encoding), 1):
            if words := split_words(line, known):
                check_length(f"{path}, line {number}", len(words))
                yield words, words
    else:
        position = None
        for lines in sentence_lines(path, options.encoding, dialects=True):
            check_length(f"{path}, line {lines[0][0]}", len(lines))
            position = _words_position(model, lines) if position is None else position
            words = [fields[position if position < len(fields) else 0] for _, fields in lines]
            yield words, ["\t".join(fields) for _, fields in lines]


def _words_position(model: Model, lines: list[Row]) -> int:
    """As in training, if the file has training's columns, perhaps but for the tag. Else first, or after the numbers."""
    column, width, trained = model.about.get("words"), len(lines[0][1]), model.conventions.columns
    if isinstance(column, int) and column <= width and (trained is None or width in (trained, trained - 1)):
        return column - 1
    return int(width > 1 and len(lines) > 1 and is_numbered(lines))


def _what_lines_hold(model: Model, path: Path, encoding: str | None) -> str:
    """Words, if the lines end in tags, have tabs between their fields, or form blocks with one number of fields."""
    head = [line.strip() for line in islice(stream_lines(path, encoding), LINES_TO_JUDGE)]
    filled = [line for line in head if line and not line.startswith(("#", "-DOCSTART-"))]
    scheme, form = model.about.get("scheme", "iob2"), model.about.get("form", "B-X")
    tags = {spelling for tag in model.shape.classes for spelling in (tag, tag[2:], *in_scheme([tag], scheme, form))}
    tags |= {written for kind in set(tags) for prefix in "LMU" for written in (f"{prefix}-{kind}", prefix)} | {"I"}
    tagged = sum(line.split()[-1] in tags for line in filled) > 0.9 * len(filled)
    tabs = {line.count("\t") for line in filled}
    widths, breaks = {len(line.split()) for line in filled}, head[:-1].count("")
    in_blocks = widths == {1} or (len(widths) == 1 and 0 < breaks < len(filled) - 1)
    found = "words" if tagged or in_blocks or (len(tabs) == 1 and tabs != {0}) else "sentences"
    say(f"Reading {path} with one {found[:-1]} on each line (--lines).")
    return found
