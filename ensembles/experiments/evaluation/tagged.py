"""A file of new tagged sentences, with its tags as a model numbers them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.core.spans import OUTSIDE, UNSEEN, bioes_tags
from ensembles.data.readers.cells import fold
from ensembles.data.readers.header import listed
from ensembles.data.readers.json_lines import is_json_lines
from ensembles.data.readers.parquet import is_parquet
from ensembles.experiments.evaluation.known_data import named_dataset
from ensembles.experiments.evaluation.labelling import Labelled, Labelling, renaming, renaming_pairs
from ensembles.serving.inputs import Reading
from ensembles.serving.model import Model
from ensembles.store.textfiles import detect_encoding

FLAGS = {"dataset.target": "--target", "dataset.words": "--column", "dataset.encoding": "--encoding"}
"""The reader of tagged files names these settings in its messages, and here they are flags."""
PREFIX_LENGTH = len("B-")


def read_tagged(model: Model, path: Path, options: Reading, labelling: Labelling) -> Labelled:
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
    for pair in renaming_pairs(renamings):
        label, _, tag = pair.partition("=")
        tag_by_label[label] = tag
    numbers = [str(number) for number in range(len(tag_by_label))]
    if set(tag_by_label) != set(numbers):
        return []
    return [tag_by_label[number] for number in numbers]


def _with_flags(message: str) -> str:
    """A message of the reader, with this command's flags in place of the settings that it names."""

    def flag_for(match: re.Match[str]) -> str:
        setting = match.group()
        return FLAGS.get(setting, setting)

    message = re.sub(r"dataset\.\w+", flag_for, message)
    return re.sub(r"dataset\.tags=\[.*", "--labels 0=O,1=B-PER,2=I-PER.", message)


def _tag_ids(model: Model, path: Path, tags: Sequence[str], renamings: Sequence[str]) -> np.ndarray:
    """The model's id for each of a file's BIOES tags. `renamings` apply to their types."""
    known = _span_types(model.shape.classes)
    found = _span_types(tags)
    meant = {fold(span_type): span_type for span_type in known}
    meant |= renaming(renamings, known)
    unknown = [span_type for span_type in found if fold(span_type) not in meant]
    if unknown == found:
        raise UserError(
            f"{path} has the types {listed(found)}, and the run has {listed(known)}.\n"
            f"Name the tags' column with --target, or say what they mean, as in --labels {found[0]}={known[0]}."
        )
    if unknown:
        warn(f"The run has no tags for {listed(unknown)} in {path}, so these spans count as missed (--labels).")

    unseen_tags = [tag for tag in bioes_tags([UNSEEN]) if tag != OUTSIDE]
    all_tags = [*model.shape.classes, *unseen_tags]
    id_of_tag = {tag: number for number, tag in enumerate(all_tags)}
    model_tags = [_retyped(tag, meant) for tag in tags]
    return np.array([id_of_tag[tag] for tag in model_tags])


def _span_types(tags: Sequence[str]) -> list[str]:
    """The distinct types in some tags, such as PER for B-PER."""
    span_types = [tag[PREFIX_LENGTH:] for tag in tags if tag != OUTSIDE]
    return list(dict.fromkeys(span_types))


def _retyped(tag: str, meant: dict[str, str]) -> str:
    """The tag with the model's name for its type, given that name for each folded type."""
    if tag == OUTSIDE:
        return OUTSIDE
    prefix = tag[:PREFIX_LENGTH]
    type_in_file = tag[PREFIX_LENGTH:]
    span_type = meant.get(fold(type_in_file), UNSEEN)
    if not span_type:  # `--labels TYPE=` leaves such spans out.
        return OUTSIDE
    return prefix + span_type
