"""dataset=csv: the user's own table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ensembles.data.base import Corpus, Preprocessor
from ensembles.data.cells import as_text, fold, respell, unify_spelling
from ensembles.data.column_types import infer_role
from ensembles.data.header import key, listed
from ensembles.data.own import Files, LabelledDataset, Labels, Name, Names, OwnCorpus, note
from ensembles.data.sheets import Layout, Sheet, count_rows, joined, read_blocks
from ensembles.data.tables import TableDataset, TableEncoder
from ensembles.errors import UserError
from ensembles.examples import Raw
from ensembles.store.digest import digest
from ensembles.store.resources import Resources

MOST_CELLS = 100_000_000
MOST_INPUTS = 2_000_000_000
"""Rows times the width after one-hot encoding: 8 GB of float32."""


class SheetDataset(LabelledDataset, Layout):
    """Examples in the rows of a table, with their labels in one column."""

    expects = "a CSV, TSV, Parquet or xlsx file"

    target: Name | None = None

    def labelled_rows(self, files: Files, names: Sequence[str]) -> tuple[dict[str, Sheet], Labels]:
        """Each part's rows that have a label, without the labels' column. `names` are other columns that must exist."""
        if self.target is None:
            header = list(next(read_blocks(files["train"], names, self, every=True)).table.columns)
            raise UserError(
                f"Name the column to predict with dataset.target. {files['train']} has: {listed(header, 30)}."
            )
        sheets = {part: self._whole(path, [self.target, *names]) for part, path in files.items()}
        columns = {part: as_text(sheet.table.pop(*sheet.find([self.target]))) for part, sheet in sheets.items()}
        labels = self.labels(files, columns)
        return {
            part: replace(sheets[part], table=sheets[part].table[kept]) for part, kept in labels.kept.items()
        }, labels

    def _whole(self, path: Path, names: Sequence[str]) -> Sheet:
        blocks, cells, rows = [], 0, count_rows(path) if path.stat().st_size > MOST_CELLS // 10 else 0
        for block in read_blocks(path, names, self, every=True):
            blocks.append(block)
            if max(cells := cells + block.table.size, rows * block.table.shape[1]) > MOST_CELLS:
                raise UserError(f"{path} has over {MOST_CELLS:,} cells, which is the limit. Train on a sample of it.")
        return joined(blocks)


class TableRaw(Raw):
    @cached_property
    def fingerprint(self) -> str:
        """Column by column, so that a large table never turns into Python objects as a whole."""
        columns = (
            (name, digest(np.nan_to_num(column.to_numpy(), nan=np.inf) if column.dtype == float else column.tolist()))
            for name, column in self.values.items()
        )
        return digest(*columns)


class OwnTable(SheetDataset, TableDataset):
    numbers: Names = ()
    categories: Names = ()
    drop: Names = ()
    missing: Names = ()
    """Further cells that stand for a gap in a numeric column."""
    max_categories: PositiveInt
    """A column's rarer values share the slot for unknown ones."""

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        sheets, labels = self.labelled_rows(self.parts(resources), ())
        roles = self._roles(sheets["train"])
        numbers, categories = ([name for name in roles if roles[name] == role] for role in ("number", "category"))
        dropped = [f"{name[:22]} ({role})" for name, role in roles.items() if role not in ("number", "category")]
        if not numbers and not categories:
            besides = f" besides {listed(dropped)}" if dropped else ""
            raise UserError(
                f"{sheets['train'].path} has no column to learn from{besides}. "
                "Name some in dataset.numbers or dataset.categories, or use dataset=text for free text."
            )
        tables = [
            pd.DataFrame(
                sheet.numbers(numbers, self.decimal, self.missing, "dataset.decimal=")
                | {name: sheet.text(name) for name in categories}
            )
            for sheet in sheets.values()
        ]
        # In the order of their names, so that the order in the file decides nothing.
        table = pd.concat(tables, ignore_index=True)[sorted(numbers + categories, key=lambda name: (key(name), name))]
        merged, capped = [], []
        for name in categories:
            written = table[name].astype(object)
            if self.merge_spellings:
                table[name] = respell(written, unify_spelling(tables[0][name]).unique())
            merged += [name] * (table[name].nunique() < written.nunique())
            capped += [name] * (table[name].nunique() > self.max_categories)
        notes = (
            *note(f"{len(numbers)} numeric (dataset.numbers)", numbers),
            *note(f"{len(categories)} categorical (dataset.categories)", categories),
            *note("left out (name them under either setting to keep them)", dropped),
            *note("spellings merged (dataset.merge_spellings)", merged),
            *note(f"only the {self.max_categories} commonest values count (dataset.max_categories)", capped),
            *labels.notes,
        )
        return OwnCorpus(TableRaw(table), labels.ids, labels.classes, labels.parts, notes=notes)

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        table = raw.take(train).values
        encoder = TableEncoder.fit(table)
        encoder = encoder.replace(categories={name: self._commonest(table[name]) for name in encoder.categories})
        if len(raw) * (width := encoder.shape("table", ()).size[0]) > MOST_INPUTS:
            raise UserError(
                f"{len(raw):,} rows of {width:,} inputs each exceed the limit of {MOST_INPUTS:,} values. "
                "Lower dataset.max_categories, or set dataset.limit or dataset.drop."
            )
        return encoder

    def _commonest(self, column: pd.Series) -> tuple[str, ...]:
        counts = column.value_counts().to_dict()
        return tuple(sorted(counts, key=lambda value: (-counts[value], fold(value), value))[: self.max_categories])

    def _roles(self, sheet: Sheet) -> dict[str, str]:
        given: dict[str, str] = {}
        for role, names in (("number", self.numbers), ("category", self.categories), ("dataset.drop", self.drop)):
            for name in sheet.find(names):
                if given.setdefault(name, role) != role:
                    raise UserError(f"{name} is in two of dataset.numbers, dataset.categories and dataset.drop.")
        return {
            name: given.get(name) or infer_role(sheet.path, column, self.missing)
            for name, column in sheet.table.items()
        }
