"""From arrays in any usual form to checked predictions. `place` names their file or argument in an error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.calibration import NORMAL_REACH
from ensembles.core.errors import UserError
from ensembles.core.parts import PARTS, cut
from ensembles.core.predictions import PART, Predictions, parts_of
from ensembles.data.readers.cells import cell_text, fold
from ensembles.data.readers.header import listed

FLOAT_NOISE = 1e-4
ROUNDING_PER_CLASS = 0.005
"""A probability with two decimals may be off by this much."""
MOST_ROUNDING = 0.05
"""However many classes there are, their probabilities' sum may be off by no more than this."""
NUMBER_KINDS = "iuf"
"""These are numpy's `dtype.kind` for signed integers, unsigned integers and floats."""
ANY_SIZE = None
"""In a wanted shape, this allows any size for its axis."""
CUT_BY = ("groups", PART)
"""These arrays tell which rows are not independent. A run stores the second."""
BY_CLASS = ("probs", "member_probs")
"""These arrays have the classes on their last axis."""


@dataclass(frozen=True)
class Checked:
    """One model's predictions, with labels that count the classes from 0."""

    test: Predictions
    valid: Predictions
    classes: tuple[str, ...] = ()
    """These are the classes' names, if the predictions gave any beyond their numbers."""
    notes: Sequence[str] = ()

    def with_classes(self, classes: Sequence[str], order: Sequence[int]) -> "Checked":
        """The same predictions, in which class `order[i]` has become class i, and has the i-th of these names."""
        test = _reordered(self.test, order)
        valid = _reordered(self.valid, order)
        return replace(self, test=test, valid=valid, classes=tuple(classes))


def checked(place: str, arrays: Mapping[str, Any], lines: pd.Index | None = None) -> Checked:
    """`arrays` are named as in predictions.npz, and may add `classes` or `sd`. `lines` number a file's rows."""
    given = {name: np.asarray(array) for name, array in arrays.items()}
    classes: tuple[str, ...] = ()
    if "classes" in given:
        given_names = given.pop("classes").tolist()
        classes = tuple(cell_text(name) for name in given_names)
    test, valid = parts_of(given)
    if "lengths" in test:
        raise UserError(f"{place} holds tags, and judge takes classes and numbers. `ensembles report` ranks taggers.")
    if not classes:
        classes = _classes_in(test)
    test = _Rows(place, test, lines).checked(classes)
    if valid:
        valid = _Rows(f"{place} (the valid_ arrays)", valid, lines=None).checked(classes)
    if "mean" in test:
        return Checked(test, valid)
    return _in_sorted_order(Checked(test, valid, classes))


def _classes_in(test: Predictions) -> tuple[str, ...]:
    """The classes of unnamed columns. Where the labels are names, these are the sorted labels, as in scikit-learn."""
    if "labels" not in test or "probs" not in test:
        return ()
    labels = test["labels"]
    probs = test["probs"]
    if probs.ndim == 2 and probs.shape[1] > 1:
        width = probs.shape[1]
    else:  # One column is the probability of the second of two classes.
        width = 2
    if _are_indices(labels, width):
        return ()
    distinct = pd.Series(labels.ravel()).dropna().unique().tolist()
    if len(distinct) != width:
        return ()
    names = [cell_text(label) for label in distinct]
    are_numbers = labels.dtype.kind in NUMBER_KINDS
    return tuple(_sorted(names, as_numbers=are_numbers))


def _are_indices(labels: np.ndarray, width: int) -> bool:
    """Whether the labels count this many columns from 0."""
    are_numeric = labels.dtype == bool or labels.dtype.kind in NUMBER_KINDS
    if not are_numeric or not labels.size:
        return False
    if labels.dtype.kind == "f" and not (labels == labels.round()).all():
        return False
    return bool(labels.min() >= 0 and labels.max() < width)


def _sorted(names: Sequence[str], as_numbers: bool) -> list[str]:
    return sorted(names, key=float) if as_numbers else sorted(names)


def _in_sorted_order(found: Checked) -> Checked:
    """The predictions with their classes sorted, so that the order of a file's columns decides nothing."""
    if not found.classes:
        return found
    numbers = [_number(name) for name in found.classes]
    all_are_numbers = None not in numbers
    classes = _sorted(found.classes, as_numbers=all_are_numbers)
    order = [found.classes.index(name) for name in classes]
    if set(numbers) == set(range(len(classes))):
        classes = []  # Such names say no more than the columns' positions.
    return found.with_classes(classes, order)


def _reordered(predictions: Predictions, order: Sequence[int]) -> Predictions:
    if not predictions or list(order) == sorted(order):
        return predictions
    moved = {}
    for name in BY_CLASS:
        if name in predictions:
            moved[name] = predictions[name][..., order]
    new_number_of_class = np.argsort(order)  # This inverts the permutation.
    moved["labels"] = new_number_of_class[predictions["labels"]]
    return predictions | moved


def _number(name: str) -> float | None:
    try:
        return float(name.replace(",", "."))
    except ValueError:
        return None


def position_of(name: str, classes: Sequence[str]) -> int | None:
    """Which class a name means: the one that is spelled so, or else the only one that is the same word or number."""
    if name in classes:
        return classes.index(name)
    number = _number(name)
    alike = []
    for position, known in enumerate(classes):
        is_same_word = fold(known) == fold(name)
        is_same_number = number is not None and _number(known) == number
        if is_same_word or is_same_number:
            alike.append(position)
    if len(alike) != 1:
        return None
    return alike[0]


class _Rows:
    """The arrays for one set of rows, while they are checked."""

    def __init__(self, place: str, arrays: Predictions, lines: pd.Index | None) -> None:
        self.place = place
        self.arrays = arrays
        self.lines = lines

    def checked(self, classes: Sequence[str]) -> Predictions:
        answers = [name for name in ("probs", "mean") if name in self.arrays]
        if "labels" not in self.arrays or len(answers) != 1:
            raise UserError(
                f"{self.place} needs the array labels, and either probs for classes or mean for numbers. "
                f"It has {listed(list(self.arrays)) or 'none'}."
            )
        labels = _flat(self.arrays["labels"])
        if labels.ndim != 1 or len(labels) < 2:
            raise UserError(
                f"{self.place}: labels need one value for each of two or more rows, not shape {labels.shape}."
            )
        self._refuse(pd.isna(labels), "the label is missing")
        self.arrays = self.arrays | {"labels": labels}
        if "mean" in self.arrays:
            found = self._of_numbers()
        else:
            found = self._of_classes(classes)
        for name in CUT_BY:
            if name in self.arrays:
                found[PART] = self._cut(name)
        return found

    def _cut(self, name: str) -> np.ndarray:
        """Each row's part of the test set. Rows with the same value in this array stay together."""
        groups = _flat(self.arrays[name])
        if groups.shape != self.arrays["labels"].shape:
            raise UserError(f"{self.place}: {name} needs one value for each label, and has the shape {groups.shape}.")
        self._refuse(pd.isna(groups), f"{name} has a missing value")
        numbered, distinct = pd.factorize(groups, sort=True)
        if len(distinct) <= PARTS:  # Each group is a part of its own.
            return numbered
        return cut(len(groups), groups=numbered)

    def _of_classes(self, classes: Sequence[str]) -> Predictions:
        if _flat(self.arrays["probs"]).ndim == 1:
            second = self._numbers("probs")  # One column is the probability of the second of two classes.
            self.arrays["probs"] = np.stack([1 - second, second], axis=1)
        probs = self._shares("probs", (ANY_SIZE,), "probabilities")
        width = probs.shape[1]
        if classes and (len(classes) != width or len(set(classes)) != width):
            raise UserError(f"{self.place} has {width} columns of probabilities for the classes {listed(classes)}.")
        found = {"labels": self._indices(classes, width), "probs": probs}
        if "member_probs" in self.arrays:
            found["member_probs"] = self._shares("member_probs", (ANY_SIZE, width), "members' probabilities")
            found |= self._weights(members=found["member_probs"].shape[1])
        return found

    def _of_numbers(self) -> Predictions:
        found = {name: self._numbers(name).astype(np.float64) for name in ("labels", "mean")}
        if "sd" in self.arrays:
            found["variance"] = self._positive_numbers("sd") ** 2
        if "variance" in self.arrays:
            found["variance"] = self._positive_numbers("variance")
        if "variance" in found:
            margin = NORMAL_REACH * np.sqrt(found["variance"])
            found["lower"] = found["mean"] - margin
            found["upper"] = found["mean"] + margin
            for name in ("lower", "upper"):
                if name in self.arrays:  # A given bound replaces that of the normal distribution.
                    found[name] = self._numbers(name)
        if "member_mean" in self.arrays:
            found["member_mean"] = self._numbers("member_mean", (ANY_SIZE,))
            found |= self._weights(members=found["member_mean"].shape[1])
        return found

    def _positive_numbers(self, name: str) -> np.ndarray:
        numbers = self._numbers(name).astype(np.float64)
        self._refuse(numbers <= 0, f"the {name} is not positive")
        return numbers

    def _weights(self, members: int) -> Predictions:
        if "weights" not in self.arrays:
            return {}
        return {"weights": self._shares("weights", (members,), "weights")}

    def _numbers(self, name: str, row_shape: tuple[int | None, ...] = ()) -> np.ndarray:
        """An array of finite floats, with a row of this shape for each label."""
        array = self.arrays[name]
        if not row_shape:
            array = _flat(array)
        wanted = (len(self.arrays["labels"]), *row_shape)
        if not _has_shape(array, wanted):
            sizes = ", ".join("any" if size is ANY_SIZE else str(size) for size in wanted)
            raise UserError(f"{self.place}: {name} has the shape {array.shape}, and the labels call for ({sizes}).")
        if array.dtype not in (np.float32, np.float64):
            try:
                array = array.astype(np.float64)
            except (TypeError, ValueError):
                raise UserError(f"{self.place}: {name} must hold numbers. For classes, give probabilities.") from None
        self._refuse(~np.isfinite(array), f"{name} has a missing or infinite value")
        return array

    def _shares(self, name: str, row_shape: tuple[int | None, ...], what: str) -> np.ndarray:
        """An array whose last axis sums to 1. What rounding added or lost is put right, as it would sway the NLL."""
        shares = self._numbers(name, row_shape)
        remedy = "Logits need a softmax first, and per cent a division by 100"
        if shares.min() < -FLOAT_NOISE or shares.max() > 1 + FLOAT_NOISE:
            outside = (shares < -FLOAT_NOISE) | (shares > 1 + FLOAT_NOISE)
            self._refuse(outside, f"these are not {what}, since one lies outside 0 to 1. {remedy}")
        width = shares.shape[-1]
        sums = shares @ np.ones(width, shares.dtype)  # Over a short axis, this is faster than `sum`.
        deviations = np.abs(sums - 1)
        tolerance = min(ROUNDING_PER_CLASS * width, MOST_ROUNDING) + FLOAT_NOISE
        too_far = deviations > tolerance
        if too_far.any():
            first_sum = sums[too_far][0]
            self._refuse(too_far, f"these are not {what}, since they sum to {first_sum:.4g} and not to 1")
        if deviations.max() > FLOAT_NOISE:
            shares = shares / sums[..., None]
        if shares.min() < 0:
            shares = shares.clip(0)
        return shares

    def _indices(self, classes: Sequence[str], width: int) -> np.ndarray:
        """Each label as the number of its column of probabilities."""
        labels = self.arrays["labels"]
        if not classes and _are_indices(labels, width):
            return labels.astype(np.int64, copy=False)
        codes, distinct = pd.factorize(labels)
        names = [cell_text(label) for label in distinct.tolist()]
        if not classes:
            raise UserError(
                f"{self.place} has {width} columns of probabilities, but the labels are {listed(sorted(names))}. "
                f"Number them from 0 to {width - 1}, or add an array `classes` that names the columns."
            )
        positions = [position_of(name, classes) for name in names]
        no_label_is_a_class = set(positions) == {None}
        if no_label_is_a_class:
            # The columns have names, and the labels may count them. If 0 is absent, they may as well count from 1.
            column_numbers = [str(number) for number in range(width)]
            counted = [position_of(name, column_numbers) for name in names]
            if 0 in counted:
                positions = counted
        if None in positions:
            unknown = positions.index(None)
            problem = f"the label {names[unknown]!r} has no probabilities. The classes are {listed(classes)}"
            self._refuse(codes == unknown, problem)
        return np.array(positions)[codes]

    def _refuse(self, faulty: np.ndarray, problem: str) -> None:
        """Name the first row in which this mask is true, if there is one."""
        if faulty.any():
            faulty_rows = faulty.reshape(len(faulty), -1).any(1)
            row = int(faulty_rows.argmax())
            if self.lines is None:
                where = f"row {row}"
            else:
                unit = self.lines.name or "line"
                where = f"{unit} {self.lines[row]}"
            raise UserError(f"{self.place}, {where}: {problem}.")


def _has_shape(array: np.ndarray, wanted: tuple[int | None, ...]) -> bool:
    """Whether the array has this shape, and is not empty."""
    if array.ndim != len(wanted) or array.size == 0:
        return False
    return all(size in (ANY_SIZE, actual) for size, actual in zip(wanted, array.shape, strict=True))


def _flat(array: np.ndarray) -> np.ndarray:
    """Networks often give a column [N, 1] where [N] is meant."""
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    return array
