"""What the user's tables and texts share: a row for each example, and splits by group, by time or into folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ensembles.core.errors import UserError
from ensembles.data.base import PARTS, WARNING, Corpus, Rows
from ensembles.data.labels import LabelledDataset, Labels
from ensembles.data.leaks import leak_notes, repeated_ids
from ensembles.data.own import Files, Name, OwnCorpus
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import Order
from ensembles.data.readers.header import find_columns, key, listed
from ensembles.data.readers.schema import usual_mark
from ensembles.data.readers.sheets import Layout, Sheet, count_rows, joined, read_blocks
from ensembles.data.split_columns import read_groups, read_times
from ensembles.data.splits import Splitter

MOST_CELLS = 100_000_000


class SheetDataset(LabelledDataset, Layout):
    """Examples in the rows of a table, with their labels in one column."""

    expects = "a CSV, TSV, Parquet, JSON lines or xlsx file"

    target: Name | None = None
    group: Name | None = None
    """A column whose equal values stay in one split. It is no input."""
    time: Name | None = None
    """A column by which training, validation and test rows follow each other."""
    folds: int | None = Field(None, ge=2)
    """Seed s tests on fold s mod n of the partition s div n, in place of `test_share`."""
    date_order: Order | None = None
    """How to read dates such as 01/02/03, where a column does not show it."""

    @model_validator(mode="after")
    def _splits_have_a_meaning(self) -> Self:
        if self.folds and self.test_path:
            raise ValueError("dataset.folds tests on every row of dataset.path, so drop it or dataset.test_path")
        names = [key(name) for name in (self.target, self.group, self.time) if name is not None]
        if len(set(names)) < len(names):
            raise ValueError("dataset.target, dataset.group and dataset.time must name different columns")
        return self

    def labelled_rows(self, files: Files, names: Sequence[str]) -> tuple[dict[str, Sheet], Labels]:
        """Each part's rows that have a label, without the labels' column. `names` are other columns that must exist."""
        if self.target is None:
            header = list(next(read_blocks(files["train"], names, self, every=True)).table.columns)
            raise UserError(
                f"Name the column to predict with dataset.target. {files['train']} has: {listed(header, 30)}."
            )
        sheets = {part: self._whole(path, [self.target, *names]) for part, path in files.items()}
        columns = {part: sheet.table.pop(*sheet.find([self.target])) for part, sheet in sheets.items()}
        labels = self.labels(files, columns, lambda part: usual_mark(sheets[part]))
        for sheet in sheets.values():
            labels.notes.extend(sheet.notes)
            if not self.encoding and sheet.encoding == "cp1252":
                labels.notes.append(f"{Path(sheet.path).name} is not UTF-8, and is read as cp1252 (dataset.encoding)")
        return {
            part: sheets[part] if kept.all() else replace(sheets[part], table=sheets[part].table[kept])
            for part, kept in labels.kept.items()
        }, labels

    def conventions(self, sheet: Sheet, labels: Labels) -> Conventions:
        """Those of the training file that do not depend on what its inputs' columns hold."""
        columns = sheet.table.shape[1] + 1 if self.header is False else None
        return Conventions.of_settings(self).replace(encoding=sheet.encoding, columns=columns, target=labels.written)

    def with_splits(self, corpus: OwnCorpus, sheets: Mapping[str, Sheet], texts: Sequence[str] = ()) -> OwnCorpus:
        """The corpus of these sheets, with what its splits go by. `texts` name columns of texts, which are no ids."""
        conventions = corpus.conventions
        assert isinstance(conventions, Conventions)
        if self.folds and "test" in sheets:
            raise UserError(f"{self.path} has a test split of its own, so drop dataset.folds.")
        if self.time and "valid" in sheets and "test" not in sheets:
            raise UserError(
                "With dataset.time, test rows come after the validation rows, so they cannot be drawn from the "
                "training file. Give dataset.test_path too, or drop dataset.valid_path."
            )
        groups, times, parts, notes = None, None, corpus.parts, list[str]()
        if self.group:
            groups, notes = read_groups(sheets, sheets["train"].find([self.group])[0], bool(self.merge_spellings))
        if self.time:
            (name,) = sheets["train"].find([self.time])
            date = conventions.inputs.dates.get(name)
            times, more = read_times(sheets, name, conventions, date.order if date else self.date_order)
            parts = {part: rows[~np.isnan(times[rows])] for part, rows in parts.items()}
            notes += more + ["a group that spans splits keeps its rows in one, and loses the others"] * bool(self.group)
        if self.folds:
            how = "a period, after training on what came before" if self.time else "one"
            notes.append(f"{self.folds} folds (dataset.folds): each of the seeds 0 to {self.folds - 1} tests on {how}")
        return replace(
            corpus,
            parts=parts,
            about=corpus.about | ({"folds": self.folds} if self.folds else {}),
            notes=(*corpus.notes, *notes),
            groups=groups,
            times=times,
            ids={}
            if self.group
            else repeated_ids(sheets, [name for name in sheets["train"].table if name not in texts]),
        )

    def split(self, corpus: Corpus, seed: int) -> Rows:
        if not (self.group or self.time or self.folds):
            return super().split(corpus, seed)
        rows, splitter = dict(corpus.parts), Splitter(corpus.labels, corpus.groups, corpus.times)
        for part, share in (("test", self.test_share), ("valid", self.valid_share)):
            if part in rows:
                continue
            if part == "test" and self.folds:
                rows["train"], rows[part] = splitter.fold(rows["train"], self.folds, seed)
            else:
                spare = 2 if part == "test" and "valid" not in rows else 1
                rows["train"], rows[part] = splitter.hold_out(rows["train"], share, spare, seed, part)
            if not (len(rows["train"]) and len(rows[part])):
                raise self._too_few(corpus)
        return {part: rows[part] for part in PARTS}

    def redraws_test_set(self, corpus: Corpus) -> bool:
        """With few groups, some seeds draw the same ones by chance, so that a look at them would not tell."""
        return "test" not in corpus.parts and bool(self.folds or not self.time)

    def doubts(self, corpus: Corpus, rows: Rows) -> list[str]:
        notes = leak_notes(corpus, rows) if isinstance(corpus, OwnCorpus) else []
        trained = np.bincount(corpus.labels[rows["train"]], minlength=len(corpus.classes)) if corpus.classes else ()
        if absent := [name for name, count in zip(corpus.classes, trained, strict=True) if not count]:
            notes.append(f"{WARNING}The split leaves no training row of the class {listed(absent)}.")
        return notes

    def _too_few(self, corpus: Corpus) -> UserError:
        rows = corpus.parts["train"]
        kinds = (("groups (dataset.group)", corpus.groups), ("distinct times (dataset.time)", corpus.times))
        counts = [f"{len(np.unique(values[rows])):,} {what}" for what, values in kinds if values is not None]
        remedy = "Lower dataset.folds." if self.folds else "Name a column with more values."
        return UserError(
            f"{self.path} has {' and '.join(counts) or f'{len(rows):,} rows'}, too few for training, validation and "
            f"test rows{f' in each of {self.folds} folds' if self.folds else ''}. {remedy}"
        )

    def _whole(self, path: Path, names: Sequence[str]) -> Sheet:
        blocks, cells, rows = [], 0, count_rows(path) if path.stat().st_size > MOST_CELLS // 10 else 0
        for block in read_blocks(path, names, self, every=True):
            blocks.append(block)
            if max(cells := cells + block.table.size, rows * block.table.shape[1]) > MOST_CELLS:
                raise UserError(f"{path} has over {MOST_CELLS:,} cells, which is the limit. Train on a sample of it.")
        header = list(blocks[0].table.columns)
        find_columns(path, header, header)  # Refuses two columns of one name.
        return joined(blocks)
