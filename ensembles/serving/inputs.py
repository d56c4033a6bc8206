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
from ensembles.data.own.conll import check_length
from ensembles.data.readers.cells import cell_text, place
from ensembles.data.readers.header import Row, key, listed
from ensembles.data.readers.image_files import Picture, files_under, is_image, load_picture, parquet_pictures
from ensembles.data.readers.json_lines import is_json_lines
from ensembles.data.readers.parquet import is_parquet
from ensembles.data.readers.schemes import in_scheme
from ensembles.data.readers.sheets import Layout, Sheet, read_blocks
from ensembles.data.readers.word_lines import LINES_TO_JUDGE, is_numbered, sentence_lines
from ensembles.data.readers.workbooks import is_workbook
from ensembles.data.text import as_examples
from ensembles.serving.examples import image_size, split_words, text_columns
from ensembles.serving.image_depth import check_depth
from ensembles.serving.model import Model
from ensembles.serving.tables import column_names, typed_blocks
from ensembles.store.textfiles import detect_encoding, stream_lines

EXAMPLES_PER_BLOCK = 1024
NEARLY_ALL = 0.9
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
    if path.is_file():
        return
    if model.shape.kind == "image" and path.is_dir():
        return
    if path.exists():
        raise UserError(f"{path} is not a file.")
    raise UserError(f"{path.absolute()} does not exist.")


def read_input(model: Model, path: Path, options: Reading, target: str | None = None) -> Iterator[Chunk]:
    """The file's examples, some at a time. `target` names a column of labels, which a table's rows must then have."""
    kind = model.shape.kind
    labels = [target] if target else []
    check_input(model, path)
    if kind == "table":
        return _tables(model, path, options, labels)
    if kind != "image" and not (options.encoding or is_parquet(path) or is_workbook(path)):
        options = options.replace(encoding=detect_encoding(path, model.conventions.encoding))
    columns = text_columns(model, options.column)
    if kind == "text":
        if options.header is False and not options.separator and _has_tabs(path, options.encoding):
            options = options.replace(separator="tab")
        needs_a_table = bool(labels) or len(columns) == 2
        if needs_a_table or not _one_text_a_line(path, columns[0], options):
            return _text_tables(model, path, columns, options, labels)
    if options.keep:
        raise UserError(f"{path} is not read as a table, so it has no columns for --keep.")
    if kind == "text":
        batches = _batched(stream_lines(path, options.encoding))
        return (Chunk(as_examples(lines)) for lines in batches)
    if kind == "image":
        return _images(model, path)
    return _sentences(model, path, options)


def _batched(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while True:
        batch = list(islice(rest, EXAMPLES_PER_BLOCK))
        if not batch:
            return
        yield batch


def _sheets(model: Model, path: Path, names: list[str], options: Reading) -> Iterator[Sheet]:
    """The file's table. One without a header may lack the labels' column, and the others keep their numbers."""
    usual = model.conventions
    target = getattr(model.config.dataset, "target", None)
    if options.header is False and not options.column and not all(name.isdigit() for name in names):
        raise UserError(f"This model finds its columns by name. Give {path} a header line with {listed(names, 30)}.")
    every_column = bool(options.keep) or not names
    for sheet in read_blocks(path, names, options, every_column, usual, options.every_row):
        width = sheet.table.shape[1]
        lacks_one_column = usual.columns == width + 1
        if lacks_one_column and sheet.table.columns[0] == "1" and not options.column:
            numbers_in_training = [str(position + 1) for position in range(width + 1)]
            numbers = [number for number in numbers_in_training if number != target]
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
    inputs = column_names(model)
    said: set[str] = set()
    names = [*inputs, *labels] if inputs else []
    blocks = typed_blocks(model, read=lambda: _sheets(model, path, names, options), decimal=options.decimal)
    for sheet, examples in blocks:
        yield Chunk(examples, _kept(sheet, options, said), sheet=sheet)


def _one_text_a_line(path: Path, column: str, options: Reading) -> bool:
    """Whether a file is no table. Its name does not settle that, since spreadsheets save tables as .txt too."""
    if options.column or options.separator or re.search(r"\.(csv|tsv)(\.gz)?$", path.name.lower()):
        return False
    if is_parquet(path) or is_workbook(path) or is_json_lines(path, options.encoding):
        return False
    head = list(islice(stream_lines(path, options.encoding), LINES_TO_JUDGE))
    tabbed_rows = [line.split("\t") for line in head if "\t" in line]
    has_header = any(key(column) in map(key, fields) for fields in tabbed_rows)
    return not has_header


def _has_tabs(path: Path, encoding: str | None) -> bool:
    """Whether each of a text file's first lines has a tab. Without a header, the texts' commas could outnumber it."""
    if is_parquet(path) or is_workbook(path):
        return False
    head = islice(stream_lines(path, encoding), LINES_TO_JUDGE)
    return all("\t" in line for line in head if line.strip())


def _text_tables(model: Model, path: Path, columns: list[str], options: Reading, labels: list[str]) -> Iterator[Chunk]:
    said: set[str] = set()
    for whole in _sheets(model, path, [*columns, *labels], options):
        for sheet in whole.pieces(EXAMPLES_PER_BLOCK):
            texts = [sheet.text(column) for column in columns]
            yield Chunk(as_examples(*texts), _kept(sheet, options, said), sheet=sheet)


def _images(model: Model, path: Path) -> Iterator[Chunk]:
    pictures: Iterable[Picture]
    if is_parquet(path):  # It is read twice, since its images may not fit in memory.
        check_depth(model, parquet_pictures(path))
        pictures = parquet_pictures(path)
    else:
        pictures = _picture_files(path)
        check_depth(model, pictures)
    white = model.conventions.white
    for batch in _batched(pictures):
        images = np.stack([load_picture(picture, image_size(model), white) for picture in batch])
        if is_parquet(path):
            yield Chunk(images)
        else:
            yield Chunk(images, {"file": [picture.name for picture in batch]})


def _picture_files(path: Path) -> list[Picture]:
    if not path.is_dir():
        return [Picture(path.as_posix(), path)]
    files = list(files_under(path))
    others = [file.name for file in files if not is_image(file)]
    if others:
        warn(f"Left out as no images: {listed(others)}.")
    return [Picture(file.as_posix(), file) for file in files if is_image(file)]


def _sentences(model: Model, path: Path, options: Reading) -> Iterator[Chunk]:
    for batch in _batched(_words_and_lines(model, path, options)):
        yield Chunk([words for words, _ in batch], lines=[lines for _, lines in batch])


def _words_and_lines(model: Model, path: Path, options: Reading) -> Iterator[tuple[list[str], list[str]]]:
    """Each sentence's words, and the lines to which their tags are added."""
    is_csv = not options.lines and bool(re.search(r"\.csv(\.gz)?$", path.name.lower()))
    if is_csv or is_parquet(path) or is_json_lines(path, options.encoding):
        for words in _sentences_in_a_table(model, path, options, is_csv):
            yield words, words
        return

    lines_hold = options.lines or _what_lines_hold(model, path, options.encoding)
    if lines_hold == "sentences":
        known = set(model.shape.vocabulary)
        for number, line in enumerate(stream_lines(path, options.encoding), 1):
            words = split_words(line, known)
            if words:
                check_length(f"{path}, line {number}", len(words))
                yield words, words
        return

    position = None
    for lines in sentence_lines(path, options.encoding, dialects=True):
        first_number, _ = lines[0]
        check_length(f"{path}, line {first_number}", len(lines))
        if position is None:
            position = _words_position(model, lines)
        words = [fields[position] if position < len(fields) else fields[0] for _, fields in lines]
        yield words, ["\t".join(fields) for _, fields in lines]


def _sentences_in_a_table(model: Model, path: Path, options: Reading, is_csv: bool) -> Iterator[list[str]]:
    """The words of each row. A CSV holds running text, and the other formats hold words that are already split."""
    trained_on = model.about.get("words")
    if options.column:
        name = options.column
    elif isinstance(trained_on, str):
        name = trained_on
    elif is_csv:
        name = "text"
    else:
        name = "tokens"
    known = set(model.shape.vocabulary)
    for sheet in read_blocks(path, [name], options):
        for number, value in sheet.column(name).items():
            if not isinstance(value, str):
                texts = [cell_text(word) for word in np.atleast_1d(value)]
                words = [text for text in texts if text]
            elif is_csv:
                words = split_words(value, known)
            else:
                words = value.split()
            where = place(path, sheet.table, number)
            if not words:
                raise UserError(f"{where}: {name} holds no words. Mend or remove the row.")
            check_length(where, len(words))
            yield words


def _words_position(model: Model, lines: list[Row]) -> int:
    """The position of the word among a line's fields.

    It is that of training if the file has training's columns, with or without the tags'. Otherwise the word comes
    first, or second where the first column numbers the words.
    """
    column = model.about.get("words")
    _, first_fields = lines[0]
    width = len(first_fields)
    trained_width = model.conventions.columns
    has_trained_columns = trained_width is None or width in (trained_width, trained_width - 1)
    if isinstance(column, int) and column <= width and has_trained_columns:
        return column - 1
    if width > 1 and len(lines) > 1 and is_numbered(lines):
        return 1
    return 0


def _what_lines_hold(model: Model, path: Path, encoding: str | None) -> str:
    """Words, if the lines end in tags, have tabs between their fields, or form blocks with one number of fields."""
    head = [line.strip() for line in islice(stream_lines(path, encoding), LINES_TO_JUDGE)]
    filled = [line for line in head if line and not line.startswith(("#", "-DOCSTART-"))]
    tags = _tag_spellings(model)
    last_fields = [line.split()[-1] for line in filled]
    ends_in_tags = sum(last in tags for last in last_fields) > NEARLY_ALL * len(filled)

    tab_counts = {line.count("\t") for line in filled}
    has_tabs = len(tab_counts) == 1 and tab_counts != {0}

    widths = {len(line.split()) for line in filled}
    breaks = head[:-1].count("")
    # With an empty line after every line, these would be sentences with space between them.
    has_some_breaks = 0 < breaks < len(filled) - 1
    in_blocks = widths == {1} or (len(widths) == 1 and has_some_breaks)

    if ends_in_tags or has_tabs or in_blocks:
        say(f"Reading {path} with one word on each line (--lines).")
        return "words"
    say(f"Reading {path} with one sentence on each line (--lines).")
    return "sentences"


def _tag_spellings(model: Model) -> set[str]:
    """The model's tags as any scheme might write them."""
    scheme = model.about.get("scheme", "iob2")
    form = model.about.get("form", "B-X")
    own = set()
    for tag in model.shape.classes:
        without_prefix = tag[2:]
        own.update([tag, without_prefix, *in_scheme([tag], scheme, form)])
    spellings = own | {"I"}
    for prefix in "LMU":  # Other schemes mark a span's last word, a middle one, or a span of one word.
        for tag in own:
            spellings.update([f"{prefix}-{tag}", prefix])
    return spellings
