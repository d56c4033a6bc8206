"""A whole file of new examples with their labels, in the form that a model's task scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.core.spans import OUTSIDE, UNSEEN, bioes_tags
from ensembles.data.own.image_folder import FILE_COLUMN, METADATA
from ensembles.data.readers.cells import as_text, fold, place
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.header import key, listed
from ensembles.data.readers.json_lines import is_json_lines
from ensembles.data.readers.parquet import is_parquet
from ensembles.data.readers.schema import read_number, usual_mark
from ensembles.data.readers.sheets import Layout, Sheet, joined, read_blocks
from ensembles.data.readers.spellings import respell
from ensembles.experiments.evaluation.known_data import named_dataset
from ensembles.serving.examples import text_columns
from ensembles.serving.inputs import Chunk, Reading, check_input, read_input
from ensembles.serving.model import Model
from ensembles.serving.tables import column_names, hints_for
from ensembles.store.textfiles import detect_encoding

USUAL_TARGET = "label"
FLAGS = {"dataset.target": "--target", "dataset.words": "--column", "dataset.encoding": "--encoding"}
"""The reader of tagged files names these settings in its messages, and here they are flags."""


@dataclass(frozen=True)
class Labelling:
    """Where a file has its labels, and what they mean."""

    target: str | None = None
    """The labels' column, if it is not the one that the model was trained on."""
    renamed: Sequence[str] = ()
    """Each of these is `LABEL=CLASS`, or several with commas between them. `LABEL=` leaves those examples out."""


class Labelled(NamedTuple):
    examples: Any
    labels: np.ndarray
    """A class id or a number for each example or, for tagging, a tag id for each word."""
    groups: np.ndarray | None = None
    """If the model was trained with `dataset.group` and the file has that column, this is each example's group."""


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
        return _tagged(model, path, options, labelling)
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

    lacking = np.isnan(labels)
    if lacking.all():
        raise UserError(f"{path} has no example with a label. For examples without labels, use --strangers.")
    if lacking.any():
        first = place(path, column, column.index[lacking.argmax()])
        warn(f"Left out for want of a label that the run knows: {lacking.sum():,}, first {first}.")

    kept = np.flatnonzero(~lacking)
    label_type = np.int64 if model.shape.classes else float
    groups = _groups(model, path, options, labelling)
    if groups is not None:
        groups = groups[kept]
    return Labelled(Raw(examples).take(kept).values, labels[kept].astype(label_type), groups)


def _groups(model: Model, path: Path, options: Reading, labelling: Labelling) -> np.ndarray | None:
    column = model.group_column
    if not column:
        return None
    options, target = _columns(model, options, labelling)
    try:
        chunks = list(read_input(model, path, options.replace(keep=(column,)), target))
    except UserError:  # The model does not need the column, so the file may lack it.
        return None
    return np.array([cell for chunk in chunks for cell in chunk.beside[column]])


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
    trained_target = getattr(dataset, "target", None) or getattr(dataset, "label", USUAL_TARGET)
    return options, str(trained_target)


def _numbered_columns(model: Model, options: Reading, target: str | None) -> tuple[Reading, str]:
    """By default the texts come first and then the labels, in the first columns that the flags leave free."""
    is_pair = len(text_columns(model)) == 2
    if is_pair:
        if options.column:
            columns = list(text_columns(model, options.column))
        else:
            free = [number for number in ("1", "2", "3") if number != target]
            columns = free[:2]
        if not target:
            target = next(number for number in ("1", "2", "3") if number not in columns)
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
            if sheets[0].table.shape[1] <= model.shape.size[0]:
                raise UserError(f"{path} has no labels. Begin each row with its label.")
            labels_by_sheet = [sheet.table.iloc[:, 0] for sheet in sheets]
    except UserError as error:
        lacks_target = re.search(rf"has no (header line with the )?columns? [^.]*\b{re.escape(target)}\.", str(error))
        if not lacks_target:
            raise
        flags = "--target"
        if is_text:
            flags += " and the texts' with --column, or add --no-header"
        raise UserError(f"{error}\nName the labels' column with {flags}.") from error
    return AsWritten(_examples(path, chunks), pd.concat(labels_by_sheet), sheets[0])


def _images(model: Model, path: Path, options: Reading, labelling: Labelling) -> AsWritten:
    """Images and their labels, which are in a Parquet column, in a table beside them, or the names of subfolders."""
    _, target = _columns(model, options, labelling)
    if is_parquet(path):
        sheet = joined(list(read_blocks(path, [target], Layout())))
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
        labels = pd.Series(subfolders, index=pd.Index(files, name="image"), dtype=object, name=target)
        return AsWritten(images, labels, sheet=None)

    sheet = joined(list(read_blocks(path / METADATA, [FILE_COLUMN, target], options)))
    names = sheet.text(FILE_COLUMN)
    listed_files = [Path(name.replace("\\", "/")).as_posix() for name in names]
    positions = pd.Index(files).get_indexer(listed_files)  # It is -1 for a file that is not there.
    if (positions < 0).any():
        row = names.index[positions.argmin()]
        raise UserError(f"{place(sheet.path, names, row)}: there is no image {names[row][:80]!r} in {path}.")
    return AsWritten(images[positions], sheet.column(target), sheet)


def _top_folder(relative_path: str) -> str:
    """The first folder in a file's path. It is empty for a file that is in none."""
    folder, slash, _ = relative_path.partition("/")
    return folder if slash else ""


def _class_ids(model: Model, path: Path, written: pd.Series, labelling: Labelling) -> np.ndarray:
    """Each label's class, or NaN where training would have left the example out too."""
    classes = model.shape.classes
    dataset = model.config.dataset
    renamed = _renaming(labelling.renamed, classes)
    name_of_blank = getattr(dataset, "blank_label", None) or ""
    meant = {}
    for label in written.unique():
        meant[label] = renamed.get(fold(label), label or name_of_blank)
    names = respell(written.astype(object).map(meant), classes)
    ids = pd.Index(classes).get_indexer(names)  # It is -1 for a name that is no class.

    has_no_class = ids < 0
    has_label = (names != "").to_numpy(bool)
    unknown = written[has_no_class & has_label]
    # A run that was told which classes to keep has left out all others, so their rows are no mistake.
    keeps_some_classes = isinstance(getattr(dataset, "classes", None), tuple)
    if len(unknown) > 0 and (not keeps_some_classes or has_no_class.all()):
        where = place(path, unknown, unknown.index[0])
        raise UserError(
            f"{where}: the label {unknown.iloc[0][:40]!r} is not among the run's classes, {listed(classes)}.\n"
            f"Say what it means, as in --labels {_example_renaming(unknown, classes)}. `LABEL=` leaves its rows out."
        )
    return np.where(has_no_class, np.nan, ids)


def _example_renaming(unknown: pd.Series, classes: Sequence[str]) -> str:
    """A value of `--labels` for these unknown labels. If they are small numbers, they likely count the classes."""
    numbers = {str(number) for number in range(len(classes))}
    if not set(unknown) <= numbers:
        return f"{unknown.iloc[0][:40]}={classes[0]}"
    pairs = [f"{number}={name}" for number, name in enumerate(classes[:4])]
    if len(classes) > 4:
        pairs.append("...")
    return ",".join(pairs)


def _pairs(texts: Sequence[str]) -> list[str]:
    """Each LABEL=CLASS in these texts. A class's name may hold commas, so one separates only before the next =."""
    pairs = []
    for text in texts:
        pairs += re.split(r",(?=[^,]*=)", text)
    return pairs


def _renaming(texts: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """The class of each folded label that `--labels` names. The empty name leaves a label's examples out."""
    renamed = {}
    for pair in _pairs(texts):
        label, name = _label_and_class(pair, classes)
        renamed[fold(label)] = name
    return renamed


def _label_and_class(pair: str, classes: Sequence[str]) -> tuple[str, str]:
    """A name may itself hold an equals sign, as in <=50K. So the pair is cut at the first one that a class follows."""
    by_folded_name = {fold(name): name for name in (*classes, "")}
    for sign in re.finditer("=", pair):
        label = pair[: sign.start()]
        name = pair[sign.end() :]
        if name in classes:
            return label, name
        if fold(name) in by_folded_name:
            return label, by_folded_name[fold(name)]
    raise UserError(f"--labels {pair} should be LABEL=CLASS, with one of: {listed(classes, 30)}.")


def _numbers(model: Model, path: Path, column: pd.Series, sheet: Sheet | None, options: Reading) -> np.ndarray:
    """A numeric target with NaN for missing values. Its decimal mark is decided as an input's is."""
    conventions = model.conventions
    number = conventions.target or Number(missing=conventions.missing, mark=conventions.decimal)
    numerals = number.parse(path, column)
    if not numerals.marks:
        raise numerals.misfit(remedy=", and this run predicts a number. Mend it or empty it")
    decimal = options.decimal
    if decimal is None and sheet and len(numerals.unclear):
        decimal = usual_mark(sheet)
    separator = sheet.separator if sheet else None
    _, values = read_number(number, numerals, separator, hints_for(decimal))
    return values.to_numpy(float)


def _tagged(model: Model, path: Path, options: Reading, labelling: Labelling) -> Labelled:
    """Tagged sentences, read as `dataset=conll` reads them. A span of an unknown type can only be missed."""
    settings = _conll_settings(model, path, options, labelling)
    renamings = labelling.renamed
    tags: Sequence[str] = _numbered_tags(renamings)
    if tags:
        renamings = ()  # The reader applies them.
    else:
        tags = getattr(model.config.dataset, "tags", ())
    try:
        dataset = named_dataset("conll", path=str(path), tags=tags, **settings)
        corpus = dataset.read([path], model.resources)
    except UserError as error:
        raise UserError(_with_flags(str(error))) from error
    model_id_of_tag = _tag_ids(model, path, corpus.classes, renamings)
    tag_of_word = corpus.labels[corpus.labels >= 0]  # The rest is padding.
    return Labelled(corpus.raw.values, model_id_of_tag[tag_of_word])


def _conll_settings(model: Model, path: Path, options: Reading, labelling: Labelling) -> dict[str, Any]:
    """The settings of `dataset=conll` for this file: what the flags say, or else what the model was trained on."""
    if is_parquet(path):
        encoding = None
        columns_have_names = True
    else:
        encoding = options.encoding or detect_encoding(path, model.conventions.encoding)
        columns_have_names = is_json_lines(path, encoding)

    scheme = model.about.get("scheme")
    if scheme not in ("plain", "io"):  # Any other scheme shows in the file's own tags.
        scheme = None
    settings: dict[str, Any] = {"encoding": encoding, "scheme": scheme}

    for setting, given in (("words", options.column), ("target", labelling.target)):
        if given:
            is_position = not columns_have_names and given.isdecimal() and int(given) > 0
            settings[setting] = int(given) if is_position else given
            continue
        # The training file's column helps only if both files name their columns, or both count them.
        trained = getattr(model.config.dataset, setting, None)
        trained_by_name = isinstance(trained, str)
        if trained_by_name == columns_have_names:
            settings[setting] = trained
    return settings


def _numbered_tags(renamings: Sequence[str]) -> list[str]:
    """The tags that `--labels 0=O,1=B-PER,...` lists. There are none unless its labels are the numbers from 0 on."""
    tag_by_label = {}
    for pair in _pairs(renamings):
        label, _, tag = pair.partition("=")
        tag_by_label[label] = tag
    numbers = [str(number) for number in range(len(tag_by_label))]
    if set(tag_by_label) != set(numbers):
        return []
    return [tag_by_label[number] for number in numbers]


def _with_flags(message: str) -> str:
    """A message of the reader, with this command's flags in place of the settings that it names."""
    message = re.sub(r"dataset\.\w+", lambda setting: FLAGS.get(setting[0], setting[0]), message)
    return re.sub(r"dataset\.tags=\[.*", "--labels 0=O,1=B-PER,2=I-PER.", message)


def _tag_ids(model: Model, path: Path, tags: Sequence[str], renamings: Sequence[str]) -> np.ndarray:
    """The model's id for each of a file's BIOES tags. `renamings` apply to their types."""
    known = _span_types(model.shape.classes)
    found = _span_types(tags)
    meant = {fold(span_type): span_type for span_type in known} | _renaming(renamings, known)
    unknown = [span_type for span_type in found if fold(span_type) not in meant]
    if unknown == found:
        raise UserError(
            f"{path} has the types {listed(found)}, and the run has {listed(known)}.\n"
            f"Name the tags' column with --target, or say what they mean, as in --labels {found[0]}={known[0]}."
        )
    if unknown:
        warn(f"The run has no tags for {listed(unknown)} in {path}, so these spans count as missed (--labels).")

    unseen_tags = [tag for tag in bioes_tags([UNSEEN]) if tag != OUTSIDE]
    id_of_tag = {tag: number for number, tag in enumerate([*model.shape.classes, *unseen_tags])}
    return np.array([id_of_tag[_retyped(tag, meant)] for tag in tags])


def _span_types(tags: Sequence[str]) -> list[str]:
    """The distinct types in some tags, such as PER for B-PER."""
    return list(dict.fromkeys(tag[2:] for tag in tags if tag != OUTSIDE))


def _retyped(tag: str, meant: dict[str, str]) -> str:
    """The tag with the model's name for its type, given that name for each folded type."""
    if tag == OUTSIDE:
        return OUTSIDE
    prefix = tag[:2]
    span_type = meant.get(fold(tag[2:]), UNSEEN)
    if not span_type:  # `--labels TYPE=` leaves such spans out.
        return OUTSIDE
    return prefix + span_type
