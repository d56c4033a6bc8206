"""A whole file of new examples with their labels, in the form that a model's task scores."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.own.image_folder import FILE_COLUMN, METADATA
from ensembles.data.readers.cells import as_text, fold, place
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.header import key, listed
from ensembles.data.readers.parquet import is_parquet
from ensembles.data.readers.schema import read_number, usual_mark
from ensembles.data.readers.sheets import Layout, Sheet, joined, read_blocks
from ensembles.data.readers.spellings import respell
from ensembles.experiments.evaluation.labelling import Labelled, Labelling, renaming
from ensembles.experiments.evaluation.tagged import read_tagged
from ensembles.serving.examples import text_columns
from ensembles.serving.inputs import Chunk, Reading, check_input, read_input
from ensembles.serving.model import Model
from ensembles.serving.tables import column_names, hints_for

USUAL_TARGET = "label"
FIRST_COLUMNS = ("1", "2", "3")
"""In a file without a header, these hold a pair of texts and its label, in any order."""
SHOWN_LABEL_LENGTH = 40
SHOWN_FILE_NAME_LENGTH = 80
SHOWN_CLASSES = 4


class AsWritten(NamedTuple):
    """A file's examples, with their labels as the file has them."""

    examples: Any
    labels: pd.Series
    sheet: Sheet | None
    """These are the first rows of the table that holds the labels, if one does."""


def read_labelled(model: Model, path: Path, options: Reading, labelling: Labelling) -> Labelled:
    """The examples that have a label. A warning counts the others."""
    check_input(model, path)
    if model.shape.per_token:
        return read_tagged(model, path, options, labelling)
    if model.shape.kind == "image":
        examples, column, sheet = _images(model, path, options, labelling)
    else:
        examples, column, sheet = _rows(model, path, options, labelling)

    if model.shape.classes:
        labels = _class_ids(model, path, as_text(column), labelling)
    elif labelling.renamed:
        raise UserError("--labels names classes, and this run predicts a number.")
    else:
        labels = _numbers(model, path, column, sheet, options)

    is_missing = np.isnan(labels)
    if is_missing.all():
        raise UserError(f"{path} has no example with a label. For examples without labels, use --strangers.")
    if is_missing.any():
        first_row = column.index[is_missing.argmax()]
        first = place(path, column, first_row)
        warn(f"Left out for want of a label that the run knows: {is_missing.sum():,}, first {first}.")

    kept = np.flatnonzero(~is_missing)
    label_type = np.int64 if model.shape.classes else float
    groups = _groups(model, path, options, labelling)
    if groups is not None:
        groups = groups[kept]
    kept_examples = Raw(examples).take(kept).values
    kept_labels = labels[kept].astype(label_type)
    return Labelled(kept_examples, kept_labels, groups)


def _groups(model: Model, path: Path, options: Reading, labelling: Labelling) -> np.ndarray | None:
    """Each example's group, if the model was trained with groups and the file has their column."""
    column = model.group_column
    if not column:
        return None
    options, target = _columns(model, options, labelling)
    try:
        with_group_column = options.replace(keep=(column,))
        chunks = list(read_input(model, path, with_group_column, target))
    except UserError:  # The model does not need the column, so the file may lack it.
        return None
    groups: list[Any] = []
    for chunk in chunks:
        groups.extend(chunk.beside[column])
    return np.array(groups)


def read_unlabelled(model: Model, path: Path, options: Reading, labelling: Labelling) -> Any:
    """All of a file's examples, whether it has labels or not."""
    options, _target = _columns(model, options, labelling)
    chunks = list(read_input(model, path, options))
    return _examples(path, chunks)


def _examples(path: Path, chunks: Sequence[Chunk]) -> Any:
    """The examples of all chunks together."""
    blocks = [chunk.examples for chunk in chunks]
    if not blocks:
        raise UserError(f"{path} holds no examples.")
    if isinstance(blocks[0], pd.DataFrame):
        return pd.concat(blocks, ignore_index=True)
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    return list(chain.from_iterable(blocks))


def _columns(model: Model, options: Reading, labelling: Labelling) -> tuple[Reading, str]:
    """How to read the file, and the labels' column."""
    # A model that was trained on named columns has no use for those names in a file without a header.
    if model.shape.kind == "text" and options.header is False and model.conventions.header is not False:
        return _numbered_columns(model, options, labelling.target)
    if labelling.target:
        return options, labelling.target
    dataset = model.config.dataset
    trained_target = getattr(dataset, "target", None)
    if not trained_target:  # CIFAR has its column's name in `label`.
        trained_target = getattr(dataset, "label", USUAL_TARGET)
    return options, str(trained_target)


def _numbered_columns(model: Model, options: Reading, target: str | None) -> tuple[Reading, str]:
    """By default the texts come first and then the labels, in the first columns that the flags leave free."""
    is_pair = len(text_columns(model)) == 2
    if is_pair:
        if options.column:
            columns = list(text_columns(model, options.column))
        else:
            free = [number for number in FIRST_COLUMNS if number != target]
            columns = free[:2]
        if not target:
            target = next(number for number in FIRST_COLUMNS if number not in columns)
        return options.replace(column=",".join(columns)), target

    column = options.column
    if not column:
        column = "2" if target == "1" else "1"
    if not target:
        target = "1" if column == "2" else "2"
    return options.replace(column=column), target


def _rows(model: Model, path: Path, options: Reading, labelling: Labelling) -> AsWritten:
    """A table's examples and their labels."""
    options, target = _columns(model, options, labelling)
    is_text = model.shape.kind == "text"
    inputs = text_columns(model, options.column) if is_text else column_names(model)
    if any(key(name) == key(target) for name in inputs):
        raise UserError(f"The column {target} is an input of this run. Name the labels' column with --target.")
    try:
        chunks = list(read_input(model, path, options, target))
        sheets = [chunk.sheet for chunk in chunks if chunk.sheet]
        if inputs:
            labels_by_sheet = [sheet.column(target) for sheet in sheets]
        else:  # The model's inputs have no names, so the label is the one further column, which comes first.
            columns_in_file = sheets[0].table.shape[1]
            input_count = model.shape.size[0]
            if columns_in_file <= input_count:
                raise UserError(f"{path} has no labels. Begin each row with its label.")
            labels_by_sheet = [sheet.table.iloc[:, 0] for sheet in sheets]
    except UserError as error:
        if not _is_about_missing_column(str(error), target):
            raise
        flags = "--target"
        if is_text:
            flags += " and the texts' with --column, or add --no-header"
        raise UserError(f"{error}\nName the labels' column with {flags}.") from error
    return AsWritten(_examples(path, chunks), pd.concat(labels_by_sheet), sheets[0])


def _is_about_missing_column(message: str, column: str) -> bool:
    """Whether a reader's message says that the file lacks this column, as in "has no column label."."""
    complaint = r"has no (header line with the )?columns? "
    other_columns = r"[^.]*"
    this_column = rf"\b{re.escape(column)}\."
    return re.search(complaint + other_columns + this_column, message) is not None


def _images(model: Model, path: Path, options: Reading, labelling: Labelling) -> AsWritten:
    """Images and their labels, which are in a Parquet column, in a table beside them, or the names of subfolders."""
    _, target = _columns(model, options, labelling)
    if is_parquet(path):
        blocks = list(read_blocks(path, [target], Layout()))
        sheet = joined(blocks)
        chunks = list(read_input(model, path, options))
        return AsWritten(_examples(path, chunks), sheet.column(target), sheet)
    if not path.is_dir():
        raise UserError(f"{path} has no labels. Give a folder with a subfolder for each class, or a Parquet file.")

    chunks = list(read_input(model, path, options))
    images = _examples(path, chunks)
    files = []
    for chunk in chunks:
        files += [Path(file).relative_to(path).as_posix() for file in chunk.beside["file"]]
    subfolders = [_top_folder(file) for file in files]

    # Where a folder has both, the subfolders go first, unless the user or the model names another column.
    prefers_subfolders = any(subfolders) and target == USUAL_TARGET and not labelling.target
    if prefers_subfolders or not (path / METADATA).is_file():
        by_file = pd.Index(files, name="image")
        labels = pd.Series(subfolders, index=by_file, dtype=object, name=target)
        return AsWritten(images, labels, sheet=None)

    blocks = list(read_blocks(path / METADATA, [FILE_COLUMN, target], options))
    sheet = joined(blocks)
    names = sheet.text(FILE_COLUMN)
    listed_files = [Path(name.replace("\\", "/")).as_posix() for name in names]
    positions = pd.Index(files).get_indexer(listed_files)  # It is -1 for a file that is not there.
    if (positions < 0).any():
        row = names.index[positions.argmin()]
        absent_file = names[row][:SHOWN_FILE_NAME_LENGTH]
        raise UserError(f"{place(sheet.path, names, row)}: there is no image {absent_file!r} in {path}.")
    return AsWritten(images[positions], sheet.column(target), sheet)


def _top_folder(relative_path: str) -> str:
    """The first folder in a file's path. It is empty for a file that is in none."""
    folder, slash, _ = relative_path.partition("/")
    return folder if slash else ""


def _class_ids(model: Model, path: Path, written: pd.Series, labelling: Labelling) -> np.ndarray:
    """Each label's class, or NaN where training would have left the example out too."""
    classes = model.shape.classes
    dataset = model.config.dataset
    renamed = renaming(labelling.renamed, classes)
    name_of_blank = getattr(dataset, "blank_label", None) or ""
    meant = {}
    for label in written.unique():
        if fold(label) in renamed:
            meant[label] = renamed[fold(label)]
        elif label:
            meant[label] = label
        else:
            meant[label] = name_of_blank
    meant_names = written.astype(object).map(meant)
    names = respell(meant_names, classes)
    ids = pd.Index(classes).get_indexer(names)  # It is -1 for a name that is no class.

    has_no_class = ids < 0
    has_label = (names != "").to_numpy(bool)
    unknown = written[has_no_class & has_label]
    # A run that was told which classes to keep has left out all others, so their rows are no mistake.
    keeps_some_classes = isinstance(getattr(dataset, "classes", None), tuple)
    may_leave_out = keeps_some_classes and not has_no_class.all()
    if len(unknown) > 0 and not may_leave_out:
        where = place(path, unknown, unknown.index[0])
        first_unknown = unknown.iloc[0][:SHOWN_LABEL_LENGTH]
        raise UserError(
            f"{where}: the label {first_unknown!r} is not among the run's classes, {listed(classes)}.\n"
            f"Say what it means, as in --labels {_example_renaming(unknown, classes)}. `LABEL=` leaves its rows out."
        )
    return np.where(has_no_class, np.nan, ids)


def _example_renaming(unknown: pd.Series, classes: Sequence[str]) -> str:
    """A value of `--labels` for these unknown labels. If they are small numbers, they likely count the classes."""
    numbers = {str(number) for number in range(len(classes))}
    if not set(unknown) <= numbers:
        first_unknown = unknown.iloc[0][:SHOWN_LABEL_LENGTH]
        return f"{first_unknown}={classes[0]}"
    pairs = [f"{number}={name}" for number, name in enumerate(classes[:SHOWN_CLASSES])]
    if len(classes) > SHOWN_CLASSES:
        pairs.append("...")
    return ",".join(pairs)


def _numbers(model: Model, path: Path, column: pd.Series, sheet: Sheet | None, options: Reading) -> np.ndarray:
    """A numeric target with NaN for missing values. Its decimal mark is decided as an input's is."""
    conventions = model.conventions
    number = conventions.target or Number(missing=conventions.missing, mark=conventions.decimal)
    numerals = number.parse(path, column)
    if not numerals.marks:  # Under no decimal mark are all the cells numbers.
        raise numerals.misfit(remedy=", and this run predicts a number. Mend it or empty it")
    decimal = options.decimal
    if decimal is None and sheet and len(numerals.unclear):
        decimal = usual_mark(sheet)
    separator = sheet.separator if sheet else None
    _, values = read_number(number, numerals, separator, hints_for(decimal))
    return values.to_numpy(float)
