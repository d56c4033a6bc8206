"""A model's predictions as plain arrays, which is how a run stores them."""

from typing import Literal

import numpy as np

TaskName = Literal["classification", "tagging", "regression"]
Predictions = dict[str, np.ndarray]
"""`probs` [N, C], `member_probs` [N, K, C], `weights` [N, K], and whatever the task adds. Regression has `mean` and
`variance` in place of `probs`."""
PART = "part"
"""Predictions have this array, with each example's part of the test set, where groups or times decide the cut."""


def parts_of(stored: Predictions) -> tuple[Predictions, Predictions]:
    """A run's stored predictions for its test rows, and those for its validation rows. Either may be empty."""
    test = {name: array for name, array in stored.items() if not name.startswith("valid_")}
    valid = {name.removeprefix("valid_"): array for name, array in stored.items() if name.startswith("valid_")}
    return test, valid


def kept(predictions: Predictions, examples: np.ndarray) -> Predictions:
    """The predictions for the examples in this mask. In tagging, an example is a sentence."""
    rows = examples
    if "lengths" in predictions:
        rows = examples.repeat(predictions["lengths"])
    selected = {}
    for name, array in predictions.items():
        if name in ("lengths", PART):  # These have an entry for each example, and the others for each word.
            selected[name] = array[examples]
        else:
            selected[name] = array[rows]
    return selected
