"""What the user's own data sets share: their paths and their splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from ensembles.core.digest import digest
from ensembles.core.errors import MissingData, UserError
from ensembles.data.base import PARTS, WARNING, Corpus, Dataset, Rows
from ensembles.data.own.hub import hub_files, is_hub_id
from ensembles.data.own.splitting.copies import find_copies, united
from ensembles.data.own.splitting.splits import Splitter
from ensembles.data.readers.header import listed
from ensembles.store.resources import Resources
from ensembles.store.sizes import exceeds

MOST_BYTES = 4 * 2**30
NONE = "none"
"""As `dataset.group` or `dataset.time`, this keeps a random split where the data would call for another."""
FEWEST_GROUPS = 10
"""Copies are kept together only if that leaves more groups than this."""
LARGEST_GROUP = 0.5
"""Nor may they join the user's groups into one with more than this share of the rows."""


def _as_name(value: Any) -> Any:
    """The command line reads a name such as 2024 as a number."""
    return str(value) if isinstance(value, int | float | Path) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(_as_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]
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
        | {"task", "group", "time", "date_order", "dates", "time_zone", "config"}
    )
    """Settings whose whole effect is in the corpus, and which therefore stay out of a run's identity."""
    expects: ClassVar[str]
    has_columns: ClassVar[bool] = False

    path: Name | None = None
    config: Name | None = None
    """The configuration of a data set on the hub, such as one of GLUE's tasks."""
    valid_path: Name | None = None
    test_path: Name | None = None
    test_share: float = Field(gt=0, lt=1)
    valid_share: float = Field(gt=0, lt=1)
    """Of the rows that are left after the test split."""
    group: Name | None = None
    """A column whose equal values stay in one split, and which is no input. With `none`, not even copies do."""

    @field_validator("group")
    @classmethod
    def _group_has_a_meaning(cls, name: str | None) -> str | None:
        if name is not None and name.lower() == NONE:
            return NONE
        if name is not None and not cls.has_columns:
            raise ValueError(f"can only be {NONE}, since this data set has no columns to group by")
        return name

    def identity(self) -> dict[str, Any]:
        return {name: value for name, value in super().identity().items() if name not in self.reading}

    def parts(self, resources: Resources) -> Files:
        if self.stand_in:
            self.generate()  # It refuses, since the user's data have no stand-in.
        if self.path is None:
            raise UserError(f"dataset={self.name} needs dataset.path: {self.expects}, or a Hugging Face hub id.")
        given = {"train": self.path, "valid": self.valid_path, "test": self.test_path}
        files = {part: Path(path).expanduser() for part, path in given.items() if path is not None}
        if is_hub_id(self.path):
            del files["train"]
            files = hub_files(self.path, self.config, resources) | files
        elif self.config is not None:
            raise UserError(f"dataset.config is for a data set on the hub, and {self.path} is a local path. Drop it.")
        for path in files.values():
            if not path.exists():
                raise MissingData(f"{path.absolute()} does not exist. dataset={self.name} reads {self.expects}.")
            if path.is_file() and exceeds(path, MOST_BYTES):
                raise UserError(f"{path} is too large: once decompressed, the limit is 4 GB. Train on a sample of it.")
            is_image_folder = self.kind == "image" and path.is_dir()
            if not path.is_file() and not is_image_folder:
                raise UserError(f"{path} is not a file. dataset={self.name} reads {self.expects}.")
        distinct_files = {path.resolve() for path in files.values()}
        if len(distinct_files) < len(files):
            raise UserError("dataset.path, dataset.valid_path and dataset.test_path must differ. Leave one out.")
        return {part: files[part] for part in given if part in files}

    def files(self, resources: Resources) -> list[Path]:
        return list(self.parts(resources).values())

    def corpus(self, resources: Resources) -> Corpus:
        try:
            return super().corpus(resources)
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}. Mend or remove it.") from error

    def with_copies_together(self, corpus: OwnCorpus) -> OwnCorpus:
        """The corpus, with groups that keep the copies of each example in one split."""
        copies = find_copies(corpus.raw.values)
        if copies is None or corpus.times is not None:  # What recurs at a later time will recur in new rows too.
            return corpus
        distinct_examples = copies.max() + 1
        repeats = f"{len(copies) - distinct_examples:,} of {len(copies):,} examples repeat an earlier one"
        if self.group == NONE:
            return _noted(corpus, f"copies may be in several splits (dataset.group={NONE}): {repeats}")
        groups = copies if corpus.groups is None else united(corpus.groups, copies)
        are_merged = corpus.groups is not None and groups.max() < corpus.groups.max()
        one_dominates = are_merged and np.bincount(groups).max() > LARGEST_GROUP * len(groups)
        if groups.max() < FEWEST_GROUPS or one_dominates:
            doubt = f"{WARNING}Test examples also occur in training: {repeats}, which is too many to keep together."
            return _noted(corpus, doubt)

        notes = [f"copies stay in one split (dataset.group={NONE} parts them): {repeats}"]
        parts = _without_later_copies(corpus.parts, copies)
        if not all(len(rows) for rows in parts.values()):
            raise UserError(
                f"One of the splits of {self.path} holds only copies of another's examples. Give each split examples "
                f"of its own, or accept such scores with dataset.group={NONE}."
            )
        lost = sum(len(corpus.parts[part]) - len(rows) for part, rows in parts.items())
        if lost:
            notes.append(f"left out as copies of your own validation or test examples: {lost:,}")
        corpus = replace(corpus, parts=parts, groups=groups, about=corpus.about | {"grouped": True})
        return _noted(corpus, *notes)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        """Draw the splits for which the user has no file from the training file."""
        rows = dict(corpus.parts)
        splitter = Splitter(corpus.labels, corpus.groups, corpus.times)
        if "test" not in rows:
            rows["train"], rows["test"] = self.test_rows(splitter, rows, seed)
        if "valid" not in rows and len(rows["train"]):
            spare = 1  # A group or a time must remain for training.
            rows["train"], rows["valid"] = splitter.hold_out(rows["train"], self.valid_share, spare, seed, "valid")
        # Only where no training rows are left can "valid" be missing, and then it is empty too.
        return {part: rows.get(part, rows["train"]) for part in PARTS}

    def test_rows(self, splitter: Splitter, rows: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rest of the training file, and the test rows that are drawn from it."""
        spare = 1 if "valid" in rows else 2  # A group or a time must remain for each split that is still to come.
        return splitter.hold_out(rows["train"], self.test_share, spare, seed, "test")


def _noted(corpus: OwnCorpus, *notes: str) -> OwnCorpus:
    return replace(corpus, notes=(*corpus.notes, *notes))


def _without_later_copies(parts: Rows, copies: np.ndarray) -> Rows:
    """The user's own splits, with each example in the last one that has it. So the test set stays as it is."""
    kept = dict(parts)
    is_taken = np.zeros(copies.max() + 1, bool)
    for part in reversed(PARTS):
        if part in parts:
            rows = parts[part]
            examples = copies[rows]
            kept[part] = rows[~is_taken[examples]]
            is_taken[examples] = True
    return kept


def note(title: str, names: Sequence[str], most: int = 12) -> list[str]:
    return [f"{title}: {listed(names, most)}"] if names else []
