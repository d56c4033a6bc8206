"""The labels of a user's examples: classes, or numbers to predict."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from ensembles.core.errors import UserError
from ensembles.core.examples import TaskName
from ensembles.core.targets import TargetScale
from ensembles.data.base import Rows, consecutive
from ensembles.data.own import Files, Name, Names, OwnDataset, note
from ensembles.data.readers.cells import as_text, fold, place, respell, unify_spelling
from ensembles.data.readers.column_types import FEW_VALUES, likely_gap_code
from ensembles.data.readers.conventions import Conventions, Written
from ensembles.data.readers.header import listed
from ensembles.data.readers.numerals import MISSING, Mark, Numerals, are_numbers, common_unit

MOST_CLASSES = 2000
MANY_RANKS = 5
"""With more classes than this that are all numbers, a run mentions that it could predict them as numbers."""


@dataclass(frozen=True)
class Labels:
    ids: np.ndarray
    """Each example's class, or its number if there are no classes."""
    classes: tuple[str, ...]
    kept: dict[str, np.ndarray]
    """For each part that has labels, which of its examples do."""
    notes: list[str]
    written: Written | None = None

    @property
    def parts(self) -> Rows:
        return consecutive(**{part: int(kept.sum()) for part, kept in self.kept.items()})


class LabelledDataset(OwnDataset):
    """One class or one number for each example."""

    task: Literal["auto", "classification", "regression"] = "auto"
    """`auto` means regression if the target is continuous."""
    long_tail: bool | None = None
    """Whether to learn a numeric target on a logarithmic scale. By default, its training values decide."""
    classes: Literal["all"] | Names | None = None
    """Keep only these, in this order. `all` accepts labels that look like measurements."""
    blank_label: Name | None = None
    """The class of examples without a label, which are otherwise left out."""
    merge_spellings: bool = True
    """Labels and categories that differ in case or spacing alone are one."""

    @model_validator(mode="after")
    def _numbers_have_no_classes(self) -> Self:
        if self.task == "regression" and (self.classes or self.blank_label):
            raise ValueError("dataset.task=regression has no classes, so drop dataset.classes and dataset.blank_label")
        return self

    def task_name(self) -> TaskName | None:
        return "classification" if self.classes or self.blank_label else None if self.task == "auto" else self.task

    def fit_target(self, targets: np.ndarray) -> TargetScale:
        return TargetScale.fit(targets, self.long_tail)

    def labels(
        self, files: Files, columns: dict[str, pd.Series], marks: Callable[[str], Mark | None] = lambda part: None
    ) -> Labels:
        """`columns` holds each part's labels, indexed by what a message should call the example.

        `marks` gives the decimal mark of a part's other cells, for a target that does not show its own.
        """
        texts = {part: as_text(column) for part, column in columns.items()}
        if self.task == "regression" or (self.task_name() is None and self._is_continuous(texts["train"])):
            return self._numbers(files, columns, marks)
        return self._classified(files, texts)

    def _counts(self, written: pd.Series) -> pd.Series:
        given = written[written != ""]
        return (unify_spelling(given) if self.merge_spellings else given).value_counts()

    def _is_continuous(self, written: pd.Series) -> bool:
        """Whether the labels are numbers, and too many or too rare to be classes."""
        counts = self._counts(written)
        if len(counts) <= MOST_CLASSES and not _are_no_classes(counts):
            return False
        values = counts.index.to_series()
        values = values[~values.str.lower().isin(MISSING)]
        return bool(len(values) and are_numbers(values.str.removesuffix(common_unit(values))).mean() > 0.7)

    def _numbers(self, files: Files, columns: dict[str, pd.Series], marks: Callable[[str], Mark | None]) -> Labels:
        name, unit, found, kept, notes = str(columns["train"].name), common_unit(columns["train"]), [], {}, list[str]()
        conventions = Conventions.of_settings(self)
        for part, column in columns.items():
            path, numerals = files[part], Numerals(files[part], column, conventions.missing, unit)
            if not numerals.marks:
                raise numerals.misfit(remedy=", and the target is read as numbers (dataset.task). Mend it or empty it")
            hint = conventions.decimal or (marks(part) if len(numerals.unclear) else None)
            own = conventions.marks_in([{name: numerals}], None, hint, "dataset.decimal=")
            conventions = conventions.replace(marks=own) if part == "train" else conventions
            values = numerals.values(own.get(name))
            if (gaps := values.isna().to_numpy()).all():
                self._do_without(part, path, f"{path} has no number in {name}. Give it labels.", notes)
                continue
            if gaps.any():
                first = place(path.name, column, column.index[gaps.argmax()])
                notes.append(f"left out for want of a number to predict: {gaps.sum():,}, first {first}")
            found.append(values.to_numpy()[~gaps])
            kept[part] = ~gaps
        low, high = found[0].min(), found[0].max()
        if low == high:
            raise UserError(f"{files['train']}: {name} is {low:g} in every row, so there is nothing to predict.")
        if code := likely_gap_code(pd.Series(found[0])):
            notes.append(f"{code:.0f} is taken as a value of {name}, though it looks like a code for a gap")
        summary = f"regression (dataset.task): {name} is a number from {low:.12g} to {high:.12g}"
        return Labels(
            np.concatenate(found), (), kept, [summary, *notes], Written(mark=conventions.marks.get(name), unit=unit)
        )

    def _do_without(self, part: str, path: Path, problem: str, notes: list[str]) -> None:
        """A part has no labels. That is a fault unless it is one that the user has not asked for, such as a hub's."""
        if part == "train" or getattr(self, f"{part}_path"):
            raise UserError(problem)
        notes.append(f"{path.name} has no labels, so the {part} split is drawn from the training data")

    def _classified(self, files: Files, columns: dict[str, pd.Series]) -> Labels:
        if self.blank_label:
            columns = {part: column.replace("", self.blank_label) for part, column in columns.items()}
        classes = self._classes(files["train"], columns["train"])
        ids, kept, notes = [], {}, list[str]()
        for part, written in columns.items():
            codes, spellings = written.factorize()
            found = pd.Index(classes).get_indexer(respell(pd.Series(spellings), classes))[codes]
            blank, path = (written == "").to_numpy(bool), files[part]
            other = written[(found < 0) & ~blank]
            if len(other) and not isinstance(self.classes, tuple):
                raise UserError(
                    f"{place(path, other, other.index[0])}: the label {other.iloc[0][:40]!r} is not among the training "
                    f"labels, {listed(classes)}. Mend it, or list the classes to keep in dataset.classes."
                )
            if (found < 0).all():
                problem = f"{path} has no example of the classes {listed(classes)}. Give it labels."
                self._do_without(part, path, problem, notes)
                continue
            if blank.any():
                first = place(path.name, written, written.index[blank.argmax()])
                notes.append(f"left out for want of a label (dataset.blank_label): {blank.sum():,}, first {first}")
            if len(merged := written[(found >= 0) & ~written.isin(classes).to_numpy(bool)].unique()):
                notes += note(f"other spellings of a class in {path.name} (dataset.merge_spellings)", list(merged))
            if len(other):
                notes.append(f"left out as not in dataset.classes: {len(other):,} in {path.name}")
            ids.append(found[found >= 0])
            kept[part] = found >= 0
        counts = np.bincount(ids[0], minlength=len(classes))
        if not counts.all():
            raise UserError(f"{files['train']} has no example of {classes[counts.argmin()]!r} from dataset.classes.")
        if len(alone := np.flatnonzero(counts[ids[0]] == 1)):
            written = columns["train"][kept["train"]].iloc[alone]
            places = [f"{label[:28]} ({written.index.name} {number})" for number, label in written.items()]
            notes += note("classes with one example, which may be typing errors or rows of totals", places)
        if self.task_name() is None and len(classes) > MANY_RANKS and None not in map(_number, classes):
            notes.append("the classes are numbers, which dataset.task=regression would predict as such")
        shown = listed([f"{name[:28]} ({count:,})" for name, count in zip(classes, counts, strict=True)], 12)
        return Labels(
            np.concatenate(ids), classes, kept, [f"{len(classes)} classes (dataset.classes): {shown}", *notes]
        )

    def _classes(self, path: Path, written: pd.Series) -> tuple[str, ...]:
        if isinstance(self.classes, tuple):
            rarest_first = list(written.value_counts().index[::-1])
            classes = tuple(respell(pd.Series(self.classes, dtype=object), rarest_first).unique())
        else:
            counts = self._counts(written)
            if self.classes is None and _mostly_unique(counts):
                what = "a continuous target" if self._is_continuous(written) else "ids or free text"
                raise UserError(
                    f"{path}: {written.name} has {len(counts):,} distinct values in {counts.sum():,} examples, such as "
                    f"{listed(list(counts.index[:3]))}, which looks like {what}. "
                    "If these are classes, set dataset.classes=all."
                )
            classes = tuple(sorted(counts.index, key=_natural))
        if len(classes) < 2:
            found = f"only the class {classes[0]!r}" if classes else "no labels"
            raise UserError(
                f"{path}: {written.name} has {found}, so there is nothing to predict: that takes at least two values."
            )
        if len(classes) > MOST_CLASSES:
            raise UserError(
                f"{path}: {written.name} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
                "Merge some, or list those to keep in dataset.classes."
            )
        return classes


def _number(label: str) -> float | None:
    return float(label.replace(",", ".")) if re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", label) else None


def _natural(label: str) -> tuple[bool, float, str, str]:
    number = _number(label)
    return number is None, number or 0, fold(label), label


def _mostly_unique(counts: pd.Series) -> bool:
    return bool(len(counts) > max(counts.sum() / 2, 4))


def _are_no_classes(counts: pd.Series) -> bool:
    """Whether labels with these counts look like measurements, ids or free text."""
    numbers = [number for label in counts.index if (number := _number(label)) is not None]
    numeric, fractions = len(numbers) > 0.9 * len(counts), any(number % 1 for number in numbers)
    return _mostly_unique(counts) or bool(len(counts) > FEW_VALUES and numeric and (fractions or counts.min() < 3))
