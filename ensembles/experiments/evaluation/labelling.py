"""Where a file of new examples has its labels, and which of a model's classes they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import fold
from ensembles.data.readers.header import listed

BETWEEN_PAIRS = re.compile(r",(?=[^,]*=)")
"""A class's name may hold commas. So a comma separates two pairs only if an = follows before the next comma."""
SHOWN_CLASSES = 30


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


def renaming_pairs(texts: Sequence[str]) -> list[str]:
    """Each LABEL=CLASS in these texts."""
    pairs = []
    for text in texts:
        pairs += BETWEEN_PAIRS.split(text)
    return pairs


def renaming(texts: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """The class of each folded label that `--labels` names. The empty name leaves a label's examples out."""
    renamed = {}
    for pair in renaming_pairs(texts):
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
    raise UserError(f"--labels {pair} should be LABEL=CLASS, with one of: {listed(classes, SHOWN_CLASSES)}.")
