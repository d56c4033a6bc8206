"""What the user's tables and texts share: a row for each example, and splits by group, by time or into folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from ensembles.core.errors import UserError
from ensembles.data.base import WARNING, Corpus, Rows
from ensembles.data.own.base import NONE, Files, Name, OwnCorpus
from ensembles.data.own.labels import LabelledDataset, Labels
from ensembles.data.own.leaks import leak_notes
from ensembles.data.own.splitting.choice import SplitBy, TrainingFile, choose_split, dates_in
from ensembles.data.own.splitting.columns import read_groups, read_times
from ensembles.data.own.splitting.splits import Splitter
from ensembles.data.own.totals import without_total
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import Order
from ensembles.data.readers.header import find_columns, key, listed
from ensembles.data.readers.schema import usual_mark
from ensembles.data.readers.sheets import Layout, Sheet, count_rows, joined, read_blocks

MOST_CELLS = 100_000_000


class SheetDataset(LabelledDataset, Layout):
    """Examples in the rows of a table, with their labels in one column."""

    expects = "a CSV, TSV, Parquet, JSON lines or xlsx file"
    has_columns = True

    target: Name | None = None
    time: Name | None = None
    """A column by which training, validation and test rows follow each other, or `none`."""
    folds: int | None = Field(None, ge=2)
    """Seed s tests on fold s mod n of the partition s div n, in place of `test_share`."""
    date_order: Order | None = None
    """How to read dates such as 01/02/03, where a column does not show it."""

    @field_validator("time")
    @classmethod
    def _none_in_any_case(cls, name: str | None) -> str | None:
        return NONE if name is not None and name.lower() == NONE else name

    @model_validator(mode="after")
    def _splits_have_a_meaning(self) -> Self:
        if self.folds and self.test_path:
            raise ValueError("dataset.folds tests on every row of dataset.path, so drop it or dataset.test_path")
        names = [key(name) for name in (self.target, *self.named_for_splits) if name is not None]
        if len(set(names)) < len(names):
            raise ValueError("dataset.target, dataset.group and dataset.time must name different columns")
        return self

    @property
    def named_for_splits(self) -> list[str]:
        """The columns that `group` and `time` name."""
        return [name for name in (self.group, self.time) if name and name != NONE]

    def labelled_rows(self, files: Files, names: Sequence[str]) -> tuple[dict[str, Sheet], Labels]:
        """Each part's rows that have a label, without the labels' column. `names` are other columns that must exist."""
        if self.target is None:
            first_block = next(read_blocks(files["train"], names, self, every=True))
            header = list(first_block.table.columns)
            raise UserError(
                f"Name the column to predict with dataset.target. {files['train']} has: {listed(header, 30)}."
            )
        sheets = {part: self._whole(path, [self.target, *names]) for part, path in files.items()}
        sheets = {part: without_total(sheet, self.target) for part, sheet in sheets.items()}
        columns = {}
        for part, sheet in sheets.items():
            (target,) = sheet.find([self.target])
            columns[part] = sheet.table.pop(target)
        labels = self.labels(files, columns, marks=lambda part: usual_mark(sheets[part]))
        for sheet in sheets.values():
            labels.notes.extend(sheet.notes)
            if not self.encoding and sheet.encoding == "cp1252":
                labels.notes.append(f"{Path(sheet.path).name} is not UTF-8, and is read as cp1252 (dataset.encoding)")
        labelled = {}
        for part, kept in labels.kept.items():
            sheet = sheets[part]
            labelled[part] = sheet if kept.all() else replace(sheet, table=sheet.table[kept])
        return labelled, labels

    def conventions(self, sheet: Sheet, labels: Labels) -> Conventions:
        """Those of the training file that do not depend on what its inputs' columns hold."""
        columns = None
        if self.header is False:
            columns = sheet.table.shape[1] + 1  # The labels' column has been taken out of the sheet.
        return Conventions.of_settings(self).replace(encoding=sheet.encoding, columns=columns, target=labels.written)

    def split_by(
        self, sheets: Mapping[str, Sheet], labels: Labels, inputs: pd.DataFrame | None, no_ids: Sequence[str]
    ) -> SplitBy:
        """The columns that the user has named, or else those that the training file calls for.

        `inputs` are that file's typed columns, if it is a table. `no_ids` are columns that are known to be inputs.
        """
        sheet = sheets["train"]
        if inputs is None:
            inputs = dates_in(sheet, no_ids, self.date_order)
        targets = labels.ids[labels.parts["train"]]
        file = TrainingFile(sheet, targets, inputs, no_ids, self.date_order, has_own_splits=len(sheets) > 1)
        return choose_split(file, self.group, self.time)

    def with_splits(self, corpus: OwnCorpus, sheets: Mapping[str, Sheet], by: SplitBy) -> OwnCorpus:
        """The corpus of these sheets, with the groups and the times that its splits go by."""
        conventions = corpus.conventions
        assert isinstance(conventions, Conventions)
        if self.folds and "test" in sheets:
            raise UserError(f"{self.path} has a test split of its own, so drop dataset.folds.")
        if by.time and "valid" in sheets and "test" not in sheets:
            raise UserError(
                f"In a split by time (column {by.time}), test rows come after the validation rows, so they cannot be "
                f"drawn from the training file. Give dataset.test_path too, or set dataset.time={NONE}."
            )
        notes = [*corpus.notes, *by.notes]
        if by.group:
            groups, about_groups = read_groups(sheets, by.group, bool(self.merge_spellings))
            notes += about_groups
            corpus = replace(corpus, groups=groups, about=corpus.about | {"grouped": True, "group": by.group})
        if by.time:
            date = conventions.inputs.dates.get(by.time)
            order = date.order if date else self.date_order
            times, about_times = read_times(sheets, by.time, conventions, order, strict=self.time is not None)
            notes += about_times
            has_time = ~np.isnan(times)
            parts = {part: rows[has_time[rows]] for part, rows in corpus.parts.items()}
            corpus = replace(corpus, times=times, parts=parts, about=corpus.about | {"time": by.time})
        if by.group and by.time:
            notes.append("a group that spans splits keeps its rows in one, and loses the others")
        if self.folds:
            how = "a period, after training on what came before" if by.time else "one"
            notes.append(f"{self.folds} folds (dataset.folds): each of the seeds 0 to {self.folds - 1} tests on {how}")
            corpus = replace(corpus, about=corpus.about | {"folds": self.folds})
        return self.with_copies_together(replace(corpus, notes=tuple(notes)))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        rows = super().split(corpus, seed)
        is_plain = corpus.groups is None and corpus.times is None and not self.folds
        if not is_plain and not all(map(len, rows.values())):
            raise self._too_few(corpus)
        return rows

    def test_rows(self, splitter: Splitter, rows: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
        if self.folds:
            return splitter.fold(rows["train"], self.folds, seed)
        return super().test_rows(splitter, rows, seed)

    def redraws_test_set(self, corpus: Corpus) -> bool:
        """Decided without drawing any: with few groups, several seeds may draw the same test set by chance."""
        if "test" in corpus.parts:
            return False
        return bool(self.folds) or corpus.times is None

    def doubts(self, corpus: Corpus, rows: Rows) -> list[str]:
        notes = leak_notes(corpus, rows["train"])
        if not corpus.classes:
            return notes
        counts = np.bincount(corpus.labels[rows["train"]], minlength=len(corpus.classes))
        absent = [name for name, count in zip(corpus.classes, counts, strict=True) if not count]
        if absent:
            notes.append(f"{WARNING}The split leaves no training row of the class {listed(absent)}.")
        return notes

    def _too_few(self, corpus: Corpus) -> UserError:
        rows = corpus.parts["train"]
        counts = []
        if corpus.groups is not None:
            counts.append(f"{len(np.unique(corpus.groups[rows])):,} groups (dataset.group)")
        if corpus.times is not None:
            counts.append(f"{len(np.unique(corpus.times[rows])):,} distinct times (dataset.time)")
        if not counts:
            counts.append(f"{len(rows):,} rows")
        problem = f"{self.path} has {' and '.join(counts)}, too few for training, validation and test rows"
        if self.folds:
            return UserError(f"{problem} in each of {self.folds} folds. Lower dataset.folds.")
        return UserError(f"{problem}. Name a column with more values, or {NONE}.")

    def _whole(self, path: Path, names: Sequence[str]) -> Sheet:
        # Counting the rows first refuses a huge file without reading it. A small file needs no count: in plain text,
        # nearly every cell takes two bytes or more.
        is_plain = path.suffix.lower() in (".csv", ".tsv")
        harmless_bytes = 2 * MOST_CELLS if is_plain else MOST_CELLS // 10
        rows = count_rows(path) if path.stat().st_size > harmless_bytes else 0
        blocks = []
        cells = 0
        for block in read_blocks(path, names, self, every=True):
            blocks.append(block)
            cells += block.table.size
            if max(cells, rows * block.table.shape[1]) > MOST_CELLS:
                raise UserError(f"{path} has over {MOST_CELLS:,} cells, which is the limit. Train on a sample of it.")
        header = list(blocks[0].table.columns)
        find_columns(path, header, header)  # Refuses two columns of one name.
        return joined(blocks)
