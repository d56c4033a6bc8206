"""Reading one data set's predictions in turn, and making sure that they are about the same classes and rows."""

from dataclasses import dataclass, field

import numpy as np

from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.core.predictions import Predictions
from ensembles.data.readers.header import listed
from ensembles.experiments.outside.arrays import Checked, position_of
from ensembles.experiments.outside.sources import OurRun, Source

ROUNDED_SPREAD = 1e-3
ROUNDED_SIZE = 1e-5
"""Two files may round a numeric label differently: by these shares of the labels' sd and of the label itself."""
SHARE_AMONG_LABELS = 0.9
"""Predictions look like classes if this share of them occurs among the labels. The test rows may lack a rare class."""


@dataclass
class Agreement:
    """The kind of target, the classes and the labels. The first source to give each sets it, and the rest must fit."""

    numbers_asked: bool = False
    """Whether the user has chosen a metric for numbers."""
    classes: tuple[str, ...] = ()
    labels: dict[int, np.ndarray] = field(default_factory=dict)
    """The test labels of each seed."""
    _named_by: str = ""
    _labelled_by: dict[int, str] = field(default_factory=dict)
    _kind: str | None = None
    _kind_given_by: str = ""
    _contents: dict[tuple[str, str], str] = field(default_factory=dict)
    """For each method and hash of its predictions, this is the place that had them first."""

    def read(self, source: Source, seed: int) -> Checked:
        found = source.read()
        self._check_kind(source, found.test)
        found = self._with_the_same_classes(source, found)
        self._check_labels(source, seed, found.test["labels"])
        found.test["labels"] = self.labels[seed]
        return found

    def refuse_copy(self, source: Source, method: str, test: Predictions) -> None:
        """A copy under another seed would hide the noise between seeds. Our runs are told apart by their ids."""
        if isinstance(source, OurRun):
            content = source.record["id"]
        else:
            answers = test["probs"] if "probs" in test else test["mean"]
            content = digest(test["labels"], answers.astype(np.float32))
        earlier = self._contents.setdefault((method, content), source.place)
        if earlier != source.place:
            raise UserError(
                f"{source.place} is a copy of {earlier}, so it is no further seed.\n"
                "Train with another seed or, if the method has no randomness, keep just one of them."
            )

    def differing_seeds(self) -> list[str]:
        """Two places whose labels show that the seeds have different test rows, if there are any."""
        first, *others = self.labels
        for seed in others:
            if _first_difference(self.labels[seed], self.labels[first]) is not None:
                return [self._labelled_by[first], self._labelled_by[seed]]
        return []

    def _check_kind(self, source: Source, test: Predictions) -> None:
        if "probs" in test:
            class_count = test["probs"].shape[1]
            kind = f"{class_count} classes"
        else:
            kind = "numbers"
        if kind == "numbers" and not self.numbers_asked and _look_like_classes(test):
            raise UserError(
                f"{source.place} seems to hold predicted classes: its predictions are whole numbers among the labels.\n"
                "Give each class's probability or, if these are numbers, name a metric for them, such as rmse."
            )
        if self._kind is None:
            self._kind = kind
            self._kind_given_by = source.place
        elif kind != self._kind:
            raise UserError(f"{source.place} predicts {kind}, but {self._kind_given_by} predicts {self._kind}.")

    def _with_the_same_classes(self, source: Source, found: Checked) -> Checked:
        if not found.classes:
            return found
        if not self.classes:
            self.classes = found.classes
            self._named_by = source.place
        positions = [position_of(name, found.classes) for name in self.classes]
        order = [position for position in positions if position is not None]
        if len(set(order)) < len(self.classes):
            raise UserError(
                f"{source.place} has the classes {listed(found.classes)}, "
                f"but {self._named_by} has {listed(self.classes)}."
            )
        return found.with_classes(self.classes, order)

    def _check_labels(self, source: Source, seed: int, labels: np.ndarray) -> None:
        if seed not in self.labels:
            self.labels[seed] = labels
            self._labelled_by[seed] = source.place
        known = self.labels[seed]
        other = self._labelled_by[seed]
        row = _first_difference(labels, known)
        if row is None:
            return
        if len(labels) != len(known):
            problem = f"{source.place} has {len(labels):,} labels, but {other} has {len(known):,}."
        else:
            problem = (
                f"{source.place} has other labels than {other}: "
                f"that of example {row + 1:,} is {self._name(labels[row])}, and there it is {self._name(known[row])}."
            )
        raise UserError(f"{problem}\nFor one seed, all methods must predict the same test rows in the same order.")

    def _name(self, label: np.number) -> str:
        if self.classes:
            return repr(self.classes[int(label)])
        return f"{label:.7g}"


def _first_difference(labels: np.ndarray, known: np.ndarray) -> int | None:
    """The first row in which the labels differ, if any. It is 0 if there are not equally many."""
    if len(labels) != len(known):
        return 0
    if known.dtype.kind == "f":
        differ = ~np.isclose(labels, known, rtol=ROUNDED_SIZE, atol=ROUNDED_SPREAD * known.std())
    else:
        differ = labels != known
    if not differ.any():
        return None
    return int(differ.argmax())


def _look_like_classes(test: Predictions) -> bool:
    """Such predictions come from `predict` where `predict_proba` was meant, and their RMSE would mean nothing."""
    labels = test["labels"]
    predicted = test["mean"]
    are_whole_numbers = (predicted == predicted.round()).all() and (labels == labels.round()).all()
    if "variance" in test or not are_whole_numbers:
        return False
    share_among_labels = np.isin(predicted, labels).mean()
    return bool(share_among_labels >= SHARE_AMONG_LABELS)
