"""Columns that give the target away. Only the training rows are looked at."""

import numpy as np
import pandas as pd

from ensembles.data.base import WARNING, Corpus
from ensembles.data.own.agreement import Agreement, comparable, neighbours, sample_of
from ensembles.data.readers.header import listed

FEWEST_PAIRS = 30
FEWEST_OF_A_CLASS = 5
GIVES_A_CLASS = 0.95
GIVES_A_NUMBER = 0.99
"""Thresholds for the share of the target's variation that one column explains."""


def leak_notes(corpus: Corpus, train: np.ndarray) -> list[str]:
    """The wording does not depend on the seed, so that a leaderboard shows a warning once."""
    table = corpus.raw.values
    if not isinstance(table, pd.DataFrame):
        return []
    rows = sample_of(train)
    if corpus.groups is not None:  # The rows of one group agree, and say nothing about new groups.
        _, first_of_group = np.unique(corpus.groups[rows], return_index=True)
        rows = rows[np.sort(first_of_group)]
    target = Agreement.of(corpus.labels[rows])
    telling = []
    for name in table:
        values = comparable(table[name].iloc[rows])
        if _gives_away(values, target):
            telling.append(str(name))
    if not telling:
        return []
    return [
        f"{WARNING}Column {listed(telling)} alone gives the target away. If it is not known at the time of "
        "predicting, leave it out with dataset.drop."
    ]


def _gives_away(values: np.ndarray, target: Agreement) -> bool:
    pairs = neighbours(values)
    is_ordered = values.dtype.kind == "f"
    if not is_ordered:  # Categories have no order, so only equal ones count.
        are_equal = values[pairs.first] == values[pairs.second]
        is_known = values[pairs.first] >= 0  # A missing value has the code -1.
        pairs = pairs.where(are_equal & is_known)
    if len(pairs.first) < max(FEWEST_PAIRS, len(values) / 3):
        return False
    if target.values.dtype.kind == "f":
        return target.among(pairs) >= GIVES_A_NUMBER
    if target.among(pairs) >= GIVES_A_CLASS:
        return True
    # With few rows of a class the agreement stays low, even if each class has a range of its own.
    _, sizes = np.unique(target.values, return_counts=True)
    changes = np.count_nonzero(target.values[pairs.first] != target.values[pairs.second])
    outside_largest_class = sizes.sum() - sizes.max()
    each_class_has_a_range = is_ordered and changes < len(sizes)
    return bool(each_class_has_a_range and outside_largest_class >= FEWEST_OF_A_CLASS)
