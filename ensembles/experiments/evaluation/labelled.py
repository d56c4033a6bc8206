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
from ensembles.data.image_folder import FILE_COLUMN, METADATA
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


def read_labelled(model: Model, path: Path, options: Reading, labelling: Labelling) -> Labelled:
    """The examples that have a label. A warning counts the others."""
    check_input(model, path)
    if model.shape.per_token:
        return _tagged(model, path, options, labelling)
    examples, column, sheet = (_images if model.shape.kind == "image" else _rows)(model, path, options, labelling)
    if model.shape.classes:
        labels = _class_ids(model, path, as_text(column), labelling)
    elif labelling.renamed:
        raise UserError("--labels names classes, and this run predicts a number.")
    else:
        labels = _numbers(model, path, column, sheet, options)
    if (lacking := np.isnan(labels)).all():
        raise UserError(f"{path} has no example with a label. For examples without labels, use --strangers.")
    if lacking.any():
        first = place(path, column, column.index[lacking.argmax()])
        warn(f"Left out for want of a label that the run knows: {lacking.sum():,}, first {first}.")
    kept = np.flatnonzero(~lacking)
    labels = labels[kept].astype(np.int64 if model.shape.classes else float)
    groups = _groups(model, path, options, labelling)
    return Labelled(Raw(examples).take(kept).values, labels, None if groups is None else groups[kept])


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
    return _examples(path, list(read_input(model, path, _columns(model, options, labelling)[0])))


def _examples(path: Path, chunks: Sequence[Chunk]) -> Any:
    if not (blocks := [chunk.examples for chunk in chunks]):
        raise UserError(f"{path} holds no examples.")
    if isinstance(blocks[0], pd.DataFrame):
        return pd.concat(blocks, ignore_index=True)
    return np.concatenate(blocks) if isinstance(blocks[0], np.ndarray) else list(chain.from_iterable(blocks))


def _columns(model: Model, options: Reading, labelling: Labelling) -> tuple[Reading, str]:
    """The reading, and the labels' column. Without a header, texts and labels are by default the first two columns."""
    dataset, target = model.config.dataset, labelling.target
    if model.shape.kind == "text" and options.header is False and model.conventions.header is not False:
        if len(text_columns(model)) == 2:
            numbers = [number for number in "123" if number != target]
            columns = text_columns(model, options.column) if options.column else numbers[:2]
            unused = [number for number in "123" if number not in columns]
            return options.replace(column=",".join(columns)), target or unused[0]
        column = options.column or ("2" if target == "1" else "1")
        return options.replace(column=column), target or ("1" if column == "2" else "2")
    return options, target or str(getattr(dataset, "target", None) or getattr(dataset, "label", USUAL_TARGET))


def _rows(model: Model, path: Path, options: Reading, labelling: Labelling) -> tuple[Any, pd.Series, Sheet | None]:
    """A table's examples, its labels as they are written, and its first rows."""
    options, target = _columns(model, options, labelling)
    is_text = model.shape.kind == "text"
    inputs = text_columns(model, options.column) if is_text else column_names(model)
    if key(target) in map(key, inputs):
        raise UserError(f"The column {target} is an input of this run. Name the labels' column with --target.")
    try:
        chunks = list(read_input(model, path, options, target))
        sheets = [chunk.sheet for chunk in chunks if chunk.sheet]
        if not inputs and sheets[0].table.shape[1] <= model.shape.size[0]:
            raise UserError(f"{path} has no labels. Begin each row with its label.")
        columns = [sheet.column(target) if inputs else sheet.table.iloc[:, 0] for sheet in sheets]
    except UserError as error:
        if re.search(rf"has no (header line with the )?columns? [^.]*\b{re.escape(target)}\.", str(error)):
            flags = "--target and the texts' with --column, or add --no-header" if is_text else "--target"
            raise UserError(f"{error}\nName the labels' column with {flags}.") from error
        raise
    return _examples(path, chunks), pd.concat(columns), sheets[0]


def _images(model: Model, path: Path, options: Reading, labelling: Labelling) -> tuple[Any, pd.Series, Sheet | None]:
    """Images and their labels, which are in a Parquet column, in a table beside them, or the names of subfolders."""
    target = _columns(model, options, labelling)[1]
    if not path.is_dir() and not is_parquet(path):
        raise UserError(f"{path} has no labels. Give a folder with a subfolder for each class, or a Parquet file.")
    if is_parquet(path):
        sheet = joined(list(read_blocks(path, [target], Layout())))
        return _examples(path, list(read_input(model, path, options))), sheet.column(target), sheet
    images = _examples(path, chunks := list(read_input(model, path, options)))
    files = pd.Index([Path(file).relative_to(path).as_posix() for each in chunks for file in each.beside["file"]])
    folders = [file.partition("/")[0] if "/" in file else "" for file in files]
    if not (path / METADATA).is_file() or (target == USUAL_TARGET and any(folders) and not labelling.target):
        return images, pd.Series(folders, files.rename("image"), object, target), None
    sheet = joined(list(read_blocks(path / METADATA, [FILE_COLUMN, target], options)))
    names = sheet.text(FILE_COLUMN)
    rows = files.get_indexer([Path(name.replace("\\", "/")).as_posix() for name in names])
    if (rows < 0).any():
        row = names.index[rows.argmin()]
        raise UserError(f"{place(sheet.path, names, row)}: there is no image {names[row][:80]!r} in {path}.")
    return images[rows], sheet.column(target), sheet


def _class_ids(model: Model, path: Path, written: pd.Series, labelling: Labelling) -> np.ndarray:
    """Each label's class, or NaN where training would have left the example out too."""
    classes, dataset = model.shape.classes, model.config.dataset
    renamed = _renaming(labelling.renamed, classes)
    blank = getattr(dataset, "blank_label", None) or ""
    meant = {label: renamed.get(fold(label), label or blank) for label in written.unique()}
    names = respell(written.astype(object).map(meant), classes)
    ids = pd.Index(classes).get_indexer(names)
    unknown = written[(ids < 0) & (names != "").to_numpy(bool)]
    if len(unknown) and (not isinstance(getattr(dataset, "classes", None), tuple) or (ids < 0).all()):
        numbers = [str(number) for number in range(len(classes))]
        example = f"{unknown.iloc[0][:40]}={classes[0]}"
        if set(unknown) <= set(numbers):
            example = ",".join(map("=".join, zip(numbers[:4], classes, strict=False))) + ",..." * (len(classes) > 4)
        raise UserError(
            f"{place(path, unknown, unknown.index[0])}: the label {unknown.iloc[0][:40]!r} is not among the run's "
            f"classes, {listed(classes)}.\nSay what it means, as in --labels {example}. `LABEL=` leaves its rows out."
        )
    return np.where(ids < 0, np.nan, ids)


def _pairs(texts: Sequence[str]) -> list[str]:
    return [pair for text in texts for pair in re.split(r",(?=[^,]*=)", text)]


def _renaming(texts: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """The class of each folded label that `--labels` names. A name may itself hold an equals sign, as in <=50K."""
    known, renamed = {fold(name): name for name in (*classes, "")}, {}
    for pair in _pairs(texts):
        cuts = [(pair[: sign.start()], pair[sign.end() :]) for sign in re.finditer("=", pair)]
        if not (cuts := [(label, name) for label, name in cuts if fold(name) in known]):
            raise UserError(f"--labels {pair} should be LABEL=CLASS, with one of: {listed(classes, 30)}.")
        label, name = cuts[0]
        renamed[fold(label)] = name if name in classes else known[fold(name)]
    return renamed


def _numbers(model: Model, path: Path, column: pd.Series, sheet: Sheet | None, options: Reading) -> np.ndarray:
    """A numeric target with NaN for its gaps. Its decimal mark is decided as an input's is."""
    conventions = model.conventions
    number = conventions.target or Number(missing=conventions.missing, mark=conventions.decimal)
    numerals = number.parse(path, column)
    if not numerals.marks:
        raise numerals.misfit(remedy=", and this run predicts a number. Mend it or empty it")
    decimal = options.decimal
    if decimal is None and sheet and len(numerals.unclear):
        decimal = usual_mark(sheet)
    _, values = read_number(number, numerals, sheet.separator if sheet else None, hints_for(decimal))
    return values.to_numpy(float)


def _tagged(model: Model, path: Path, options: Reading, labelling: Labelling) -> Labelled:
    """Tagged sentences, read as `dataset=conll` reads them. A span of an unknown type can only be missed."""
    dataset, scheme = model.config.dataset, model.about.get("scheme")
    encoding = None if is_parquet(path) else options.encoding or detect_encoding(path, model.conventions.encoding)
    has_names = encoding is None or is_json_lines(path, encoding)
    settings: dict[str, Any] = {"encoding": encoding, "scheme": scheme if scheme in ("plain", "io") else None}
    for setting, given in (("words", options.column), ("target", labelling.target)):
        trained = getattr(dataset, setting, None)
        if given:
            settings[setting] = int(given) if given.isdecimal() and int(given) and not has_names else given
        elif isinstance(trained, str) == has_names:
            settings[setting] = trained
    numbered = dict(pair.partition("=")[::2] for pair in _pairs(labelling.renamed))
    by_number = bool(numbered) and set(numbered) == set(map(str, range(len(numbered))))
    tags = [numbered[str(number)] for number in range(len(numbered))] if by_number else getattr(dataset, "tags", ())
    try:
        corpus = named_dataset("conll", path=str(path), tags=tags, **settings).read([path], model.resources)
    except UserError as error:
        message = re.sub(r"dataset\.\w+", lambda found: FLAGS.get(found[0], found[0]), str(error))
        raise UserError(re.sub(r"dataset\.tags=\[.*", "--labels 0=O,1=B-PER,2=I-PER.", message)) from error
    ids = _tag_ids(model, path, corpus.classes, () if by_number else labelling.renamed)
    return Labelled(corpus.raw.values, ids[corpus.labels[corpus.labels >= 0]])


def _tag_ids(model: Model, path: Path, tags: Sequence[str], renamings: Sequence[str]) -> np.ndarray:
    """The model's id for each of a file's BIOES tags. `renamings` apply to their types."""
    known, found = ([*dict.fromkeys(tag[2:] for tag in some if tag != OUTSIDE)] for some in (model.shape.classes, tags))
    meant = {fold(kind): kind for kind in known} | _renaming(renamings, known)
    unknown = [kind for kind in found if fold(kind) not in meant]
    if unknown == found:
        raise UserError(
            f"{path} has the types {listed(found)}, and the run has {listed(known)}.\n"
            f"Name the tags' column with --target, or say what they mean, as in --labels {found[0]}={known[0]}."
        )
    if unknown:
        warn(f"The run has no tags for {listed(unknown)} in {path}, so these spans count as missed (--labels).")
    ids = {tag: number for number, tag in enumerate((*model.shape.classes, *bioes_tags([UNSEEN])[1:]))}
    kinds = [meant.get(fold(tag[2:]), UNSEEN) if tag != OUTSIDE else "" for tag in tags]
    return np.array([ids[tag[:2] + kind if kind else OUTSIDE] for tag, kind in zip(tags, kinds, strict=True)])
