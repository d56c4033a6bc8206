"""The labels of a user's examples: classes, or numbers to predict."""

import re
from collections.abc import Callable, Sequence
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
from ensembles.data.own.base import Files, Name, Names, OwnDataset, note
from ensembles.data.readers.cells import Words, as_text, first_cell, fold, name_in_words, place
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.durations import are_durations
from ensembles.data.readers.header import listed
from ensembles.data.readers.inference import FEW_VALUES, NO_SENTINELS, as_number, with_notation
from ensembles.data.readers.numerals import Mark, Numerals, are_numbers, is_missing, missing_codes, units_of
from ensembles.data.readers.schema import Hints, read_number
from ensembles.data.readers.sentinels import sentinels_in, usual_sentinels
from ensembles.data.readers.spellings import case_matters, commonest_spellings, respell

MOST_CLASSES = 2000
MANY_RANKS = 5
"""With more classes than this that are all numbers, a run mentions that it could predict them as numbers."""
MOST_RANKS = 10
"""More whole numbers than this are classes only if the user or the column's name says so."""
SAMPLED_LABELS = 5 * MOST_CLASSES
MOSTLY = 0.7
"""A target is continuous only if more than this share of its labels are amounts or lengths of time."""
NEARLY_ALL = 0.9
"""Labels count as numbers if more than this share of the distinct ones are."""
_NAMES_CLASSES = re.compile(r"\b(label|class|category|type|code|id|subfolder)(s|es)?\b")
_NO_LABEL = frozenset({"?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"})
"""Programs write these for a missing label. Unlike them, words such as none and unknown are usual classes."""
_MEND_A_TARGET = ", and the target is read as numbers (dataset.task). Mend it or empty it"


@dataclass(frozen=True)
class Labels:
    ids: np.ndarray
    """Each example's class, or its number if there are no classes."""
    classes: tuple[str, ...]
    kept: dict[str, np.ndarray]
    """For each part that has labels, which of its examples do."""
    notes: list[str]
    written: Number | None = None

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
    missing: Names = ()
    """Further cells that stand for a missing number, date or label. With `none`, a code such as -999 is a value."""
    merge_spellings: bool | Literal["auto"] = "auto"
    """Labels and categories that differ in case or spacing alone are one. `auto` spares codes such as AA and Aa."""

    @model_validator(mode="after")
    def _numbers_have_no_classes(self) -> Self:
        if self.task == "regression" and (self.classes or self.blank_label):
            raise ValueError("dataset.task=regression has no classes, so drop dataset.classes and dataset.blank_label")
        return self

    def task_name(self) -> TaskName | None:
        if self.classes or self.blank_label:
            return "classification"
        return None if self.task == "auto" else self.task

    def fit_target(self, targets: np.ndarray) -> TargetScale:
        scale = TargetScale.fit(targets, self.long_tail)
        return scale.replace(never_negative=bool(targets.min() >= 0))

    def labels(
        self, files: Files, columns: dict[str, pd.Series], marks: Callable[[str], Mark | None] = lambda part: None
    ) -> Labels:
        """`columns` holds each part's labels, indexed by what a message should call the example.

        `marks` gives the decimal mark of a part's other cells, for a target that does not show its own.
        """
        columns = {part: self._unless_hidden(part, column) for part, column in columns.items()}
        if self.task == "regression":
            return self._numbers(files, columns, marks)
        words = {part: Words(column) for part, column in columns.items()}
        if self.task_name() is None and self._is_continuous(words["train"]):
            return self._numbers(files, columns, marks)
        return self._classified(files, words)

    def _unless_hidden(self, part: str, column: pd.Series) -> pd.Series:
        """The hub hides a split's labels by giving -1 for all of them, also where they are numbers to predict."""
        is_from_the_hub = part != "train" and not getattr(self, f"{part}_path")
        if is_from_the_hub and column.eq(-1).all():
            return pd.Series("", column.index, dtype=object, name=column.name)
        return column

    def _counts(self, words: Words) -> pd.Series:
        """How often each label occurs, under its commonest spelling."""
        counts = words.counts.drop("", errors="ignore")
        if not self.merge_spellings:
            return counts
        keep_case = self.merge_spellings == "auto" and case_matters(counts)
        spellings = respell(counts.index.to_series(), commonest_spellings(counts, keep_case))
        merged_counts = counts.groupby(spellings.to_numpy(), sort=False).sum()
        return merged_counts.sort_values(ascending=False, kind="stable")

    def _is_continuous(self, words: Words) -> bool:
        """Whether the labels are numbers, and too many or too rare to be classes."""
        values = words.cells.iloc[:SAMPLED_LABELS]
        if len(values) < SAMPLED_LABELS:
            counts = self._counts(words)
            if len(counts) <= MOST_CLASSES and not _are_no_classes(counts):
                return False
        values = values[~is_missing(values)]
        if values.empty:
            return False
        units = units_of(values)
        two_commonest_units = units.value_counts().index[:2]
        has_common_unit = units.isin(two_commonest_units).to_numpy(bool)
        is_amount = has_common_unit | are_durations(values)
        return bool(is_amount.mean() > MOSTLY)

    def _numbers(self, files: Files, columns: dict[str, pd.Series], marks: Callable[[str], Mark | None]) -> Labels:
        settings = Conventions.of_settings(self)
        name = str(columns["train"].name)
        numerals = Numerals(files["train"], columns["train"], self.missing)
        number, numerals = as_number(numerals, _MEND_A_TARGET)
        found = []
        kept = {}
        notes: list[str] = []
        for part, column in columns.items():
            path = files[part]
            if part != "train":
                numerals = number.parse(path, column)
            if not numerals.marks:
                raise numerals.misfit(remedy=_MEND_A_TARGET)
            decimal = settings.decimal
            if decimal is None and len(numerals.unclear):
                decimal = marks(part)
            settled, series = read_number(number, numerals, None, Hints(decimal))
            values = series.to_numpy()
            if self.missing != NO_SENTINELS:
                refuse_sentinels(path, column, values)
            if part == "train":
                number = with_notation(settled, numerals, values)

            absent = np.isnan(values)
            if absent.all():
                self._do_without(part, path, f"{path} has no number in {name}. Give it labels.", notes)
                continue
            if absent.any():
                first = place(path.name, column, column.index[absent.argmax()])
                notes.append(f"left out for want of a number to predict: {absent.sum():,}, first {first}")
            found.append(values[~absent])
            kept[part] = ~absent
        train_values = found[0]
        if np.ptp(train_values) == 0:
            raise UserError(
                f"{files['train']}: {name} is {train_values[0]:g} in every row, so there is nothing to predict."
            )
        if self.missing != NO_SENTINELS:
            number = number.replace(sentinels=usual_sentinels(train_values.min(), train_values.max()))
        what = "a length of time, in seconds" if number.clock else "a number"
        notes.insert(0, f"regression (dataset.task): {name} is {what}")
        return Labels(np.concatenate(found), classes=(), kept=kept, notes=notes, written=number)

    def _do_without(self, part: str, path: Path, problem: str, notes: list[str]) -> None:
        """A part has no labels. That is a fault unless it is one that the user has not asked for, such as a hub's."""
        if part == "train" or getattr(self, f"{part}_path"):
            raise UserError(problem)
        notes.append(f"{path.name} has no labels, so the {part} split is drawn from the training data")

    def _classified(self, files: Files, columns: dict[str, Words]) -> Labels:
        if self.missing and self.missing != NO_SENTINELS:
            columns = {part: _emptied(words, self.missing) for part, words in columns.items()}
        if self.missing != NO_SENTINELS and not self.classes and not self.blank_label:
            doubtful = missing_by_their_look(columns["train"])
            if len(doubtful):
                raise UserError(
                    f"{first_cell(files['train'], doubtful)} looks like a code for a missing label. To leave those "
                    "examples out, list it in dataset.missing, or the real classes in dataset.classes. If it is a "
                    "class, set dataset.classes=all."
                )
        if self.blank_label:
            columns = {part: _with_blanks_as(words, self.blank_label) for part, words in columns.items()}
        classes = self._classes(files["train"], columns["train"])
        ids = []
        kept = {}
        notes: list[str] = []
        for part, words in columns.items():
            path = files[part]
            column = words.column
            cells = words.cells
            # `cells` are the distinct labels, and `codes` gives each row's. One that is no class gets -1.
            class_of_cell = pd.Index(classes).get_indexer(respell(cells, classes))
            class_of_row = class_of_cell[words.codes]
            has_class = class_of_row >= 0
            is_blank_cell = (cells == "").to_numpy(bool)
            blank = is_blank_cell[words.codes]
            other = as_text(column[~has_class & ~blank])
            if len(other) and not isinstance(self.classes, tuple):
                raise UserError(
                    f"{place(path, other, other.index[0])}: the label {other.iloc[0][:40]!r} is not among the training "
                    f"labels, {listed(classes)}. Mend it, or list the classes to keep in dataset.classes."
                )
            if not has_class.any():
                problem = f"{path} has no example of the classes {listed(classes)}. Give it labels."
                self._do_without(part, path, problem, notes)
                continue

            if blank.any():
                first = place(path.name, column, column.index[blank.argmax()])
                notes.append(f"left out for want of a label (dataset.blank_label): {blank.sum():,}, first {first}")
            is_spelled_as_class = cells.isin(classes).to_numpy(bool)
            merged = cells[(class_of_cell >= 0) & ~is_spelled_as_class]
            notes += note(f"other spellings of a class in {path.name} (dataset.merge_spellings)", list(merged))
            if len(other):
                notes.append(f"left out as not in dataset.classes: {len(other):,} in {path.name}")
            ids.append(class_of_row[has_class])
            kept[part] = has_class

        train_ids = ids[0]
        counts = np.bincount(train_ids, minlength=len(classes))
        if not counts.all():
            raise UserError(f"{files['train']} has no example of {classes[counts.argmin()]!r} from dataset.classes.")
        if counts.min() == 1:
            rows = columns["train"].column.index[kept["train"]]
            alone = np.flatnonzero(counts[train_ids] == 1)
            places = []
            for position in alone:
                label = classes[train_ids[position]]
                places.append(f"{label[:28]} ({rows.name} {rows[position]})")
            notes += note("classes with one example, which may be typing errors or rows of totals", places)
        all_are_numbers = all(_number(name) is not None for name in classes)
        if self.task_name() is None and len(classes) > MANY_RANKS and all_are_numbers:
            notes.append("the classes are numbers, which dataset.task=regression would predict as such")
        with_counts = [f"{name[:28]} ({count:,})" for name, count in zip(classes, counts, strict=True)]
        notes.insert(0, f"{len(classes)} classes (dataset.classes): {listed(with_counts, 12)}")
        return Labels(np.concatenate(ids), classes, kept, notes)

    def _classes(self, path: Path, words: Words) -> tuple[str, ...]:
        name = str(words.column.name)
        if isinstance(self.classes, tuple):
            rarest_first = list(words.counts.index[::-1])
            asked = pd.Series(self.classes, dtype=object)
            as_in_the_file = respell(asked, rarest_first)
            classes = tuple(as_in_the_file.unique())
        else:
            counts = self._counts(words)
            if self.classes is None and _mostly_unique(counts):
                what = "a continuous target" if self._is_continuous(words) else "ids or free text"
                raise UserError(
                    f"{path}: {name} has {len(counts):,} distinct values in {counts.sum():,} examples, such as "
                    f"{listed(list(counts.index[:3]))}, which looks like {what}. "
                    "If these are classes, set dataset.classes=all."
                )
            if self.task_name() is None and _may_be_counts(name, counts):
                raise UserError(
                    f"{path}: {name} has {len(counts):,} different whole numbers. For a count or a rating, set "
                    "dataset.task=regression. If they stand for classes, set dataset.task=classification."
                )
            classes = tuple(sorted(counts.index, key=_natural))
        if len(classes) < 2:
            found = f"only the class {classes[0]!r}" if classes else "no labels"
            raise UserError(
                f"{path}: {name} has {found}, so there is nothing to predict: that takes at least two values."
            )
        if len(classes) > MOST_CLASSES:
            raise UserError(
                f"{path}: {name} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
                "Merge some, or list those to keep in dataset.classes."
            )
        return classes


def _number(label: str) -> float | None:
    if not re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", label):
        return None
    return float(label.replace(",", "."))


def _natural(label: str) -> tuple[bool, float, str, str]:
    """A key that sorts numbers first, by their value, and then the other labels by their spelling."""
    number = _number(label)
    return number is None, number or 0, fold(label), label


def _mostly_unique(counts: pd.Series) -> bool:
    return bool(len(counts) > max(counts.sum() / 2, 4))


def _are_no_classes(counts: pd.Series) -> bool:
    """Whether labels with these counts look like measurements, ids or free text."""
    if _mostly_unique(counts):
        return True
    numbers = _numbers_among(counts)
    if len(numbers) <= NEARLY_ALL * len(counts):
        return False
    if any(number % 1 for number in numbers):
        return len(counts) > MANY_RANKS
    return bool(len(counts) > FEW_VALUES and counts.min() < 3)


def _may_be_counts(name: str, counts: pd.Series) -> bool:
    """Whether the labels could as well be amounts as numbered classes. Nothing in the values tells these apart."""
    numbers = _numbers_among(counts)
    if len(numbers) <= max(MOST_RANKS, NEARLY_ALL * len(counts)):
        return False
    return not _NAMES_CLASSES.search(name_in_words(name))


def _numbers_among(counts: pd.Series) -> list[float]:
    """The labels that are numbers, also as $5 or 5%."""
    labels = as_text(counts.index.to_series())
    numerals = Numerals("", labels[are_numbers(labels)])
    if numerals.marks:
        return numerals.values().tolist()
    return [number for number in map(_number, labels) if number is not None]


def are_declared_missing(words: Words, missing: Sequence[str]) -> np.ndarray:
    """Whether each row's label is one of these cells, or a number that equals one of them."""
    lower_cased = [cell.lower() for cell in missing]
    as_written = words.cells.str.lower().isin(lower_cased).to_numpy(bool)
    by_value = np.isin(_as_numbers(words.cells), missing_codes(missing))
    return (as_written | by_value)[words.codes]


def _emptied(words: Words, missing: Sequence[str]) -> Words:
    is_declared = are_declared_missing(words, missing)
    return Words(as_text(words.column).mask(is_declared, ""))


def _with_blanks_as(words: Words, label: str) -> Words:
    return Words(as_text(words.column).replace("", label))


def _as_numbers(labels: pd.Series) -> np.ndarray:
    """NaN stands for a label that is no number."""
    return np.array([_number(label) for label in labels], float)


def missing_by_their_look(words: Words) -> pd.Series:
    """The labels such as NA and -999, which may be no class at all."""
    numbers = _as_numbers(words.cells)
    sentinels = sentinels_in(numbers[words.codes])
    is_code = np.isin(numbers, sentinels)
    is_word = words.cells.str.lower().isin(_NO_LABEL).to_numpy(bool)
    looks_missing = is_code | is_word
    return words.column[looks_missing[words.codes]]


def refuse_sentinels(path: Path | str, column: pd.Series, values: np.ndarray) -> None:
    """Rows would be lost if a real target were taken for a sentinel, so that is for the user to say."""
    codes = sentinels_in(values)
    if codes:
        raise may_be_missing(path, column[values == codes[0]], [f"{code:.15g}" for code in codes])


def may_be_missing(path: Path | str, cells: pd.Series, codes: Sequence[str]) -> UserError:
    return UserError(
        f"{first_cell(path, cells)} looks like a code for a missing value. To leave those rows out, set "
        f"dataset.missing=[{','.join(codes)}]. If it is a real value, set dataset.missing=none."
    )
