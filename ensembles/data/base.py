"""What every data set provides, and the way from its files to three splits."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field

from ensembles.core.component import Component, Options
from ensembles.core.console import WARNING as WARNING
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Kind, Raw, Shape, Split, TaskName, usual_task
from ensembles.core.parts import cut
from ensembles.core.seeding import generator
from ensembles.core.targets import TargetScale
from ensembles.store.resources import Resources, Source
from ensembles.store.user_code import user_code

PARTS = ("train", "valid", "test")
Rows = dict[str, np.ndarray]
"""The corpus rows in each part."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """A whole data set as it was read, before any seed has touched it."""

    raw: Raw
    labels: np.ndarray
    """Class ids [N], tag ids [N, T] padded with -1, or numbers [N]."""
    classes: tuple[str, ...]
    """A corpus without classes is one for regression."""
    parts: Rows = field(default_factory=dict)
    """The official partition, where there is one."""
    about: dict[str, Any] = field(default_factory=dict)
    """Further facts for the run's record."""
    notes: tuple[str, ...] = ()
    """What was inferred from the files, to print at the start of a run."""
    conventions: Options | None = None
    """How the user's file was read, to be stored with the model."""
    groups: np.ndarray | None = None
    """A number for each example's group [N], if a group must stay in one split."""
    times: np.ndarray | None = None
    """Each example's time [N], if the splits must follow each other. An example with NaN is in no part."""

    @cached_property
    def fingerprint(self) -> str:
        labels = self.labels.astype(np.int64 if self.classes else float)
        splitting: list[Any] = []
        for name, rows in sorted(self.parts.items()):
            splitting += [name, rows]
        if self.groups is not None:
            splitting += ["groups", self.groups]
        if self.times is not None:
            splitting += ["times", np.nan_to_num(self.times, nan=np.inf)]
        return digest(self.raw.fingerprint, labels, self.classes, *splitting)


class Preprocessor(Component):
    """Turns raw examples into tensors. It is fitted on training rows and stored with the model."""

    @abstractmethod
    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape: ...

    @abstractmethod
    def column(self, raw: Raw, device: torch.device) -> Column: ...


@dataclass(frozen=True)
class Data:
    raw: Raw
    shape: Shape
    preprocessor: Preprocessor
    splits: dict[str, Split]
    notes: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    """Where an example has one class, these are the classes' shares of the training rows."""
    test_parts: np.ndarray | None = None
    """Where groups or times decide how the test set is cut for a jackknife, this is each test example's part."""


_last_read: dict[str, Corpus] = {}


class Dataset(Component):
    kind: ClassVar[Kind]
    source: ClassVar[Source | None] = None
    """None for data that is bundled or generated."""
    full_size: ClassVar[int | None] = None
    """The published number of examples. A copy with fewer is reported as a subset."""
    hint: ClassVar[str | None] = None
    """A line to print at the start of a run."""

    name: str
    limit: int | None = Field(None, ge=2)
    """Keep at most this many examples of each split, drawn class by class."""
    stand_in: bool = False
    """Small generated data of the same shape, in place of the real files."""

    def task_name(self) -> TaskName | None:
        """What is to be predicted from the input, or None if that is not known before the data are read."""
        return usual_task(self.kind)

    def task_of(self, classes: Sequence[str]) -> TaskName:
        """The task, given the classes of the corpus."""
        if not classes:
            return "regression"
        return self.task_name() or usual_task(self.kind)

    def shape(self, preprocessor: Preprocessor, classes: tuple[str, ...], target: TargetScale | None = None) -> Shape:
        """All that a network is told about this data set, once its preprocessor and its target's scale are fitted."""
        return preprocessor.shape(self.kind, classes).replace(task=self.task_of(classes), target=target)

    def is_subset(self, corpus: Corpus) -> bool:
        """Whether the copy that was read has fewer examples than the published data set."""
        if self.stand_in or not self.full_size:
            return False
        return len(corpus.raw) < self.full_size

    def has_validation(self) -> bool:
        """False for a data set whose split leaves no rows for validation."""
        return True

    def fit_target(self, targets: np.ndarray) -> TargetScale:
        """The scale on which to learn a numeric target, from its training values."""
        return TargetScale.fit(targets, long_tail=False)

    @abstractmethod
    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        """Read the files that `source` matched."""

    def generate(self) -> Corpus:
        """The stand-in for a data set that has a `source`."""
        raise UserError(f"dataset={self.name} has no stand-in; drop dataset.stand_in=true.")

    @abstractmethod
    def split(self, corpus: Corpus, seed: int) -> Rows: ...

    @abstractmethod
    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        """Fit on the rows `train` of `raw`, and on no others."""

    def encode(
        self, raw: Raw, train: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, device: torch.device
    ) -> tuple[Preprocessor, Column]:
        """The fitted preprocessor, and the inputs of all examples.

        `targets` (classes, tags or standardised numbers) and `groups` are those of the rows `train`.
        """
        preprocessor = self.fit_preprocessor(raw, train)
        return preprocessor, preprocessor.column(raw, device)

    def redraws_test_set(self, corpus: Corpus) -> bool:
        """Whether seeds differ in their test sets."""
        first, *others = (self.split(corpus, seed)["test"] for seed in range(3))
        return not all(np.array_equal(first, other) for other in others)

    def refit_rows(self, corpus: Corpus, rows: Rows) -> np.ndarray:
        """The training rows of a refit, given the splits of its seed."""
        if corpus.times is None:
            return np.union1d(rows["train"], rows["test"])
        # A split by time may have left rows out: those after its fold, and those of groups on both sides of a cut.
        all_rows = np.concatenate(list(corpus.parts.values()))
        others = np.setdiff1d(all_rows, rows["valid"])
        if corpus.groups is None:
            return others
        valid_groups = corpus.groups[rows["valid"]]
        in_valid_group = np.isin(corpus.groups[others], valid_groups)
        return others[~in_valid_group]

    def doubts(self, corpus: Corpus, rows: Rows) -> list[str]:
        """Notes on whatever may make the scores on these splits misleading."""
        return []

    def files(self, resources: Resources) -> list[Path]:
        return resources.find(self.source) if self.source else []

    def corpus(self, resources: Resources) -> Corpus:
        """The last corpus stays in memory, since the jobs of a sweep mostly share one."""
        if self.stand_in and self.source:
            return self.generate()
        files = self.files(resources)
        key = digest(self.dump(), user_code(self.dump()), stamp(*files))
        if key not in _last_read:
            _last_read.clear()
            _last_read[key] = self.read(files, resources)
        return _last_read[key]

    def prepare(self, corpus: Corpus, seed: int, device: torch.device, refit: bool = False) -> Data:
        """The splits of a seed. Under `refit`, the test rows join the training rows."""
        rows = self.split(corpus, seed)
        fewest = {"train": 2, "valid": int(self.has_validation()), "test": 1}
        for part in PARTS:
            if len(rows[part]) < fewest[part]:
                raise UserError(f"{self.name} has {len(corpus.raw)} examples, too few for a {part} split.")
        doubts = self.doubts(corpus, rows)
        if refit:
            no_rows = rows["test"][:0]
            rows = rows | {"train": self.refit_rows(corpus, rows), "test": no_rows}

        raw = corpus.raw
        labels = corpus.labels
        groups = corpus.groups
        test_rows = rows["test"]
        if self.limit is not None:
            kept = {}
            for part in PARTS:
                positions = stratified_subset(labels[rows[part]], self.limit)
                kept[part] = rows[part][positions]
            test_rows = kept["test"]
            all_kept = np.concatenate(list(kept.values()))
            raw = raw.take(all_kept)
            labels = labels[all_kept]
            if groups is not None:
                groups = groups[all_kept]
            rows = consecutive(**{part: len(chosen) for part, chosen in kept.items()})

        train = rows["train"]
        targets = labels[train]
        if not corpus.classes and np.ptp(targets) == 0:
            raise UserError(
                f"The target is {targets[0]:g} in every training row of seed {seed}, so there is nothing to learn."
            )
        scale = None
        if not corpus.classes:
            scale = self.fit_target(targets.astype(float))
            targets = scale.standardised(targets.astype(float))
        train_groups = None if groups is None else groups[train]
        preprocessor, column = self.encode(raw, train, targets, train_groups, device)
        splits = {part: labelled_split((column,), rows[part], labels[rows[part]], scale, device) for part in PARTS}

        notes = list(corpus.notes)
        if scale and scale.bulk:
            notes.append("the target has a long tail, and is learned on a logarithmic scale (dataset.long_tail)")
        notes += doubts
        shape = self.shape(preprocessor, corpus.classes, scale)
        test_parts = _parts_of(corpus, test_rows)
        shares: tuple[float, ...] = ()
        if shape.task == "classification":
            counts = np.bincount(targets.astype(np.int64), minlength=len(corpus.classes))
            shares = tuple((counts / counts.sum()).tolist())
        return Data(raw, shape, preprocessor, splits, tuple(notes), shares, test_parts)


def _parts_of(corpus: Corpus, rows: np.ndarray) -> np.ndarray | None:
    """Each row's part in a jackknife, if groups or times decide it."""
    if not len(rows) or (corpus.groups is None and corpus.times is None):
        return None
    groups = None if corpus.groups is None else corpus.groups[rows]
    times = None if corpus.times is None else corpus.times[rows]
    return cut(len(rows), groups, times)


def labelled_split(
    columns: tuple[Column, ...], rows: np.ndarray, labels: np.ndarray, scale: TargetScale | None, device: torch.device
) -> Split:
    """A split whose labels are classes or tags or, if there is a `scale`, numbers."""
    if scale is None:
        return Split(columns, rows, torch.as_tensor(labels, dtype=torch.long, device=device))
    targets = labels.astype(float)
    standardised = torch.as_tensor(scale.standardised(targets), dtype=torch.float32, device=device)
    return Split(columns, rows, standardised, targets)


def consecutive(**sizes: int) -> Rows:
    """Parts of these sizes that follow one another."""
    parts = {}
    start = 0
    for part, size in sizes.items():
        parts[part] = np.arange(start, start + size)
        start += size
    return parts


def hold_out(rows: np.ndarray, count: int, *key: int | str) -> tuple[np.ndarray, np.ndarray]:
    """The remaining rows, and `count` rows drawn without a look at any label."""
    shuffled = generator(*key).permutation(rows)
    return np.sort(shuffled[count:]), np.sort(shuffled[:count])


def random_split(size: int, seed: int, *, test: float, valid: float) -> Rows:
    """Hold out the share `test` of all rows, then the share `valid` of the rest."""
    rest, test_rows = hold_out(np.arange(size), round(size * test), seed, "test")
    train_rows, valid_rows = hold_out(rest, round(len(rest) * valid), seed, "valid")
    return {"train": train_rows, "valid": valid_rows, "test": test_rows}


def stratified_subset(labels: np.ndarray, count: int) -> np.ndarray:
    """Positions of at most `count` examples in the classes' proportions. The same for every seed."""
    order = generator("subset").permutation(len(labels))
    if count >= len(labels) or labels.ndim > 1:
        return np.sort(order[:count])
    by_class = order[np.argsort(labels[order], kind="stable")]
    # Even steps through examples that are sorted by class meet each class in proportion to its size.
    steps = (np.arange(count) + 0.5) * len(labels) / count
    return np.sort(by_class[steps.astype(int)])
