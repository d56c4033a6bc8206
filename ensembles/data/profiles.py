"""A few numbers for each value of a column that has too many values for an indicator each.

The numbers are how often the value occurs in training, and the mean target there (target encoding). A training row
must not see its own label in them, so it gets the numbers that the other folds of the training rows give.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from ensembles.core.component import Options
from ensembles.core.seeding import generator

FOLDS = 5
PRIOR_ROWS = 5
"""A value's mean is taken as if it had this many more rows with the overall mean, so a rare value's says little."""
MOST_MEANS = 16
LEAST_SCALE = 0.1
"""Numbers that hardly vary in training are not magnified beyond this, since they may vary more in new rows."""


class Profiles(Options):
    rare: tuple[str, ...]
    """The column's training values that have no indicator."""
    numbers: tuple[tuple[float, ...], ...]
    """A row for each value with an indicator, then for each rare one, and last for any other value."""

    @classmethod
    def fit(
        cls, column: pd.Series, common: Sequence[str], rare: Sequence[str], signals: np.ndarray, folds: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The profiles of a column's training rows, and the inputs that those rows themselves get [N, W]."""
        size = len(common) + len(rare) + 1
        slots = pd.Index([*common, *rare]).get_indexer(column) % size  # Any other value gives -1, so the last slot.
        out_of_fold = np.zeros((len(slots), 1 + signals.shape[1]))  # A count, and a mean for each signal.
        for fold in np.unique(folds):
            in_fold = folds == fold
            others = ~in_fold
            if others.any():
                summary = _summary(slots[others], signals[others], size, share=others.mean())
                out_of_fold[in_fold] = summary[slots[in_fold]]
        mean = out_of_fold.mean(0)
        scale = np.maximum(out_of_fold.std(0), LEAST_SCALE)
        of_all_rows = _summary(slots, signals, size, share=1.0)
        numbers = ((of_all_rows - mean) / scale).round(5)
        return cls(rare=tuple(rare), numbers=numbers.tolist()), (out_of_fold - mean) / scale

    @property
    def width(self) -> int:
        return len(self.numbers[0])


def signals_of(targets: np.ndarray) -> np.ndarray:
    """What is averaged over a value's rows [N, S]: a standardised number, or indicators of the classes.

    Of two classes one is enough. Very many classes each get a random code of signs, which keeps the width bounded.
    """
    if targets.dtype.kind == "f":
        return targets[:, None]
    classes, ids = np.unique(targets, return_inverse=True)
    if len(classes) > MOST_MEANS:
        codes = generator("class codes").choice([-1.0, 1.0], (len(classes), MOST_MEANS))
    elif len(classes) == 2:
        codes = np.eye(2)[:, 1:]
    else:
        codes = np.eye(len(classes))
    deviation = codes[ids].std(0)
    scaled_codes = codes / np.where(deviation > 0, deviation, 1)
    return scaled_codes[ids]


def folds_of(count: int, groups: np.ndarray | None) -> np.ndarray:
    """The fold of each of `count` training rows. The rows of a group share one, as their labels tell of each other."""
    if groups is None:
        units = np.arange(count)
    else:
        _, units = np.unique(groups, return_inverse=True)
    fold_of_unit = generator("profiles").permutation(units.max() + 1) % FOLDS
    return fold_of_unit[units]


def _summary(slots: np.ndarray, signals: np.ndarray, size: int, share: float) -> np.ndarray:
    """Each slot's log count and shrunken means, from rows that are this `share` of the training rows."""
    counts = np.bincount(slots, minlength=size)
    sums = [np.bincount(slots, weights=signal - signal.mean(), minlength=size) for signal in signals.T]
    means = np.stack(sums, axis=1) / (counts + PRIOR_ROWS)[:, None]
    log_counts = np.log1p(counts / share)
    summary = np.column_stack((log_counts, means))
    summary[-1] = 0  # A value that is too rare to be stored is like one that training lacks.
    return summary
