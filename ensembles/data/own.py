"""What the user's own data sets share: their paths and their splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from ensembles.core.digest import digest
from ensembles.core.errors import MissingData, UserError
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Dataset, Rows, hold_out
from ensembles.data.hub import hub_files, is_hub_id
from ensembles.data.readers.header import listed
from ensembles.store.resources import Resources
from ensembles.store.sizes import exceeds

MOST_BYTES = 4 * 2**30

Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float | Path) else value)]
"""The command line reads a name such as 2024 as a number."""
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
Files = dict[str, Path]
"""The file or folder of "train", and of "valid" and "test" where the user has them."""


@dataclass(frozen=True, eq=False)
class OwnCorpus(Corpus):
    ids: dict[str, np.ndarray] = field(default_factory=dict)
    """The file's columns that may be repeated ids, whether they are inputs or not, with their values numbered."""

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

    path: Name | None = None
    config: Name | None = None
    """The configuration of a data set on the hub, such as one of GLUE's tasks."""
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
            files = hub_files(self.path, self.config, resources) | files
        elif self.config is not None:
            raise UserError(f"dataset.config is for a data set on the hub, and {self.path} is a local path. Drop it.")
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
    """The remaining rows, and a share drawn in the classes' proportions. Every class keeps a row among the first.

    Tags and numbers are drawn at random, which is what the guarantee of a conformal interval rests on.
    """
    count = max(round(len(rows) * share), 1)
    if labels.ndim > 1 or labels.dtype.kind == "f":
        return hold_out(rows, count, *key)
    random = generator(*key)
    shuffled = random.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    drawn = by_class[((np.arange(count) + random.random()) * len(rows) / count).astype(int)]
    emptied = ~np.isin(labels[drawn], labels[np.setdiff1d(rows, drawn, assume_unique=True)])
    returned = drawn[emptied][np.unique(labels[drawn[emptied]], return_index=True)[1]]
    drawn = np.setdiff1d(drawn, returned, assume_unique=True)
    return np.sort(np.setdiff1d(rows, drawn, assume_unique=True)), np.sort(drawn)


def note(title: str, names: Sequence[str], most: int = 12) -> list[str]:
    return [f"{title}: {listed(names, most)}"] if names else []
