"""What the user's own data sets share: their paths, their classes and their splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from ensembles.core.digest import digest
from ensembles.core.errors import MissingData, UserError
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Dataset, Rows, consecutive, hold_out
from ensembles.data.hub import hub_files, is_hub_id
from ensembles.data.readers.cells import fold, place, respell, unify_spelling
from ensembles.data.readers.header import listed
from ensembles.store.resources import Resources
from ensembles.store.sizes import exceeds

MOST_BYTES = 4 * 2**30
MOST_CLASSES = 2000
FEW_VALUES = 20
"""A column with no more distinct values than this is never taken for a measurement or an id."""

Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float | Path) else value)]
"""The command line reads a name such as 2024 as a number."""
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
Files = dict[str, Path]
"""The file or folder of "train", and of "valid" and "test" where the user has them."""


@dataclass(frozen=True, eq=False)
class OwnCorpus(Corpus):
    @cached_property
    def fingerprint(self) -> str:
        """`about` says how to read new examples and how to write their labels, so it is part of the content."""
        return digest(super().fingerprint, self.about)


class OwnDataset(Dataset):
    reading: ClassVar[frozenset[str]] = frozenset(
        {"path", "valid_path", "test_path", "target", "classes", "blank_label", "encoding", "separator", "decimal"}
        | {"sheet", "numbers", "categories", "drop", "text", "words", "merge_spellings", "header", "multiline", "tags"}
    )
    """Settings whose whole effect is in the corpus, and which therefore stay out of a run's identity."""
    expects: ClassVar[str]

    path: Name | None = None
    valid_path: Name | None = None
    test_path: Name | None = None
    test_share: float = Field(gt=0, lt=1)
    valid_share: float = Field(gt=0, lt=1)
    """Of the rows that are left after the test split."""

    def identity(self) -> dict[str, Any]:
        return {name: value for name, value in super().identity().items() if name not in self.reading}

    def parts(self, resources: Resources) -> Files:
        if self.stand_in:
            self.generate()
        if self.path is None:
            raise UserError(f"dataset={self.name} needs dataset.path: {self.expects}, or a Hugging Face hub id.")
        given = {"train": self.path, "valid": self.valid_path, "test": self.test_path}
        files = {part: Path(path).expanduser() for part, path in given.items() if path is not None}
        if is_hub_id(self.path):
            del files["train"]
            files = hub_files(self.path, resources) | files
        for path in files.values():
            if not path.exists():
                raise MissingData(f"{path.absolute()} does not exist. dataset={self.name} reads {self.expects}.")
            if path.is_file() and exceeds(path, MOST_BYTES):
                raise UserError(f"{path} is too large: once decompressed, the limit is 4 GB. Train on a sample of it.")
            if not path.is_file() and not (path.is_dir() and self.kind == "image"):
                raise UserError(f"{path} is not a file. dataset={self.name} reads {self.expects}.")
        if len({path.resolve() for path in files.values()}) < len(files):
            raise UserError("dataset.path, dataset.valid_path and dataset.test_path must differ. Leave one out.")
        return {part: files[part] for part in given if part in files}

    def files(self, resources: Resources) -> list[Path]:
        return list(self.parts(resources).values())

    def corpus(self, resources: Resources) -> Corpus:
        try:
            return super().corpus(resources)
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}. Mend or remove it.") from error

    def split(self, corpus: Corpus, seed: int) -> Rows:
        """Draw the splits for which the user has no file from the training file."""
        rows = dict(corpus.parts)
        for part, share in (("test", self.test_share), ("valid", self.valid_share)):
            if part not in rows:
                rows["train"], rows[part] = stratified_hold_out(rows["train"], corpus.labels, share, seed, part)
        return {part: rows[part] for part in ("train", "valid", "test")}


def stratified_hold_out(
    rows: np.ndarray, labels: np.ndarray, share: float, *key: int | str
) -> tuple[np.ndarray, np.ndarray]:
    """The remaining rows, and a share drawn in the classes' proportions. Every class keeps a row among the first."""
    count = max(round(len(rows) * share), 1)
    if labels.ndim > 1:
        return hold_out(rows, count, *key)
    random = generator(*key)
    shuffled = random.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    drawn = by_class[((np.arange(count) + random.random()) * len(rows) / count).astype(int)]
    emptied = ~np.isin(labels[drawn], labels[np.setdiff1d(rows, drawn)])
    returned = drawn[emptied][np.unique(labels[drawn[emptied]], return_index=True)[1]]
    drawn = np.setdiff1d(drawn, returned)
    return np.setdiff1d(rows, drawn), drawn


@dataclass(frozen=True)
class Labels:
    ids: np.ndarray
    classes: tuple[str, ...]
    kept: dict[str, np.ndarray]
    """For each part that has labels, which of its examples do."""
    notes: list[str]

    @property
    def parts(self) -> Rows:
        return consecutive(**{part: int(kept.sum()) for part, kept in self.kept.items()})


class LabelledDataset(OwnDataset):
    """One class for each example."""

    classes: Literal["all"] | Names | None = None
    """Keep only these, in this order. `all` accepts labels that look like measurements."""
    blank_label: Name | None = None
    """The class of examples without a label, which are otherwise left out."""
    merge_spellings: bool = True
    """Labels and categories that differ in case or spacing alone are one."""

    def labels(self, files: Files, columns: dict[str, pd.Series]) -> Labels:
        """`columns` holds each part's labels as text, indexed by what a message should call the example."""
        if self.blank_label:
            columns = {part: column.replace("", self.blank_label) for part, column in columns.items()}
        classes = self._classes(files["train"], columns["train"])
        ids, kept, notes = [], {}, []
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
                if part == "train" or getattr(self, f"{part}_path"):
                    raise UserError(f"{path} has no example of the classes {listed(classes)}. Give it labels.")
                notes.append(f"{path.name} has no labels, so the {part} split is drawn from the training data")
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
        shown = listed([f"{name[:28]} ({count:,})" for name, count in zip(classes, counts, strict=True)], 12)
        return Labels(
            np.concatenate(ids), classes, kept, [f"{len(classes)} classes (dataset.classes): {shown}", *notes]
        )

    def _classes(self, path: Path, written: pd.Series) -> tuple[str, ...]:
        if isinstance(self.classes, tuple):
            rarest_first = list(written.value_counts().index[::-1])
            classes = tuple(respell(pd.Series(self.classes, dtype=object), rarest_first).unique())
        else:
            given = written[written != ""]
            counts = (unify_spelling(given) if self.merge_spellings else given).value_counts()
            if self.classes is None:
                _refuse_measurements(path, written.name, counts)
            classes = tuple(sorted(counts.index, key=_natural))
        if len(classes) < 2:
            found = f"only the class {classes[0]!r}" if classes else "no labels"
            raise UserError(f"{path}: {written.name} has {found}, and a classifier needs at least two classes.")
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


def _refuse_measurements(path: Path, name: object, counts: pd.Series) -> None:
    numbers = [number for label in counts.index if (number := _number(label)) is not None]
    numeric, fractions = len(numbers) > 0.9 * len(counts), any(number % 1 for number in numbers)
    many, mostly_unique = len(counts) > FEW_VALUES, len(counts) > max(counts.sum() / 2, 4)
    if mostly_unique or (many and numeric and (fractions or counts.min() < 3)):
        what = "a continuous target" if numeric else "ids or free text"
        raise UserError(
            f"{path}: {name} has {len(counts):,} distinct values in {counts.sum():,} examples, such as "
            f"{listed(list(counts.index[:3]))}, which looks like {what}. Only classes can be predicted: choose "
            "another target, or group the values. If these are classes, set dataset.classes=all."
        )


def note(title: str, names: Sequence[str], most: int = 12) -> list[str]:
    return [f"{title}: {listed(names, most)}"] if names else []
