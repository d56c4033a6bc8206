"""dataset=csv: the user's own table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Preprocessor
from ensembles.data.labels import LabelledDataset, Labels
from ensembles.data.own import Files, Name, Names, OwnCorpus, note
from ensembles.data.readers.cells import as_text, commonest_spellings, fold, respell
from ensembles.data.readers.column_types import gap_words, infer_role, likely_gap_code
from ensembles.data.readers.conventions import Conventions, numbers, unclear_readings, usual_mark
from ensembles.data.readers.header import UNNAMED, find_columns, key, listed
from ensembles.data.readers.numerals import Numerals, common_unit
from ensembles.data.readers.sheets import Layout, Sheet, count_rows, joined, read_blocks
from ensembles.data.tables import TableDataset, TableEncoder
from ensembles.store.resources import Resources

MOST_LISTED = 100
MOST_CELLS = 100_000_000
MOST_INPUTS = 2_000_000_000
"""Rows times the width after one-hot encoding: 8 GB of float32."""


class SheetDataset(LabelledDataset, Layout):
    """Examples in the rows of a table, with their labels in one column."""

    expects = "a CSV, TSV, Parquet, JSON lines or xlsx file"

    target: Name | None = None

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

    def _whole(self, path: Path, names: Sequence[str]) -> Sheet:
        blocks, cells, rows = [], 0, count_rows(path) if path.stat().st_size > MOST_CELLS // 10 else 0
        for block in read_blocks(path, names, self, every=True):
            blocks.append(block)
            if max(cells := cells + block.table.size, rows * block.table.shape[1]) > MOST_CELLS:
                raise UserError(f"{path} has over {MOST_CELLS:,} cells, which is the limit. Train on a sample of it.")
        header = list(blocks[0].table.columns)
        find_columns(path, header, header)  # Refuses two columns of one name.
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
    revision = 2

    numbers: Names = ()
    categories: Names = ()
    drop: Names = ()
    missing: Names = ()
    """Further cells that stand for a gap in a numeric column."""
    max_categories: PositiveInt
    """A column's rarer values share the slot for unknown ones."""

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        sheets, labels = self.labelled_rows(self.parts(resources), ())
        roles, columns, conventions = self._inferred(sheets["train"], labels)
        numeric, categories = list(columns), [name for name in roles if roles[name] == "category"]
        dropped = [f"{name[:40]} ({why})" for name, why in conventions.left_out.items()]
        if not numeric and not categories:
            besides = f" besides {listed(dropped)}" if dropped else ""
            raise UserError(
                f"{sheets['train'].path} has no column to learn from{besides}. "
                "Name some in dataset.numbers or dataset.categories, or use dataset=text for free text."
            )
        gaps = list(dict.fromkeys(word for column in columns.values() for word in gap_words(column)))
        mixed = [name for name, column in columns.items() if column.mixes_per_cent]
        tables, borrowed = [], []
        for part, sheet in sheets.items():
            columns = columns if part == "train" else conventions.numerals(sheet, numeric)
            marks = conventions.marks_in([columns], sheet.separator, self.decimal, "dataset.decimal=")
            conventions = conventions.replace(marks=marks) if part == "train" else conventions
            borrowed += [] if self.decimal else unclear_readings(columns, marks)
            words = {name: as_text(column) for name, column in sheet.select(categories).items()}
            tables.append(pd.DataFrame(numbers(columns, marks) | words, copy=False))
        # In the order of their names, so that the order in the file decides nothing.
        table = pd.concat(tables, ignore_index=True)[sorted(numeric + categories, key=lambda name: (key(name), name))]
        merged, capped = [], []
        for name in categories:
            known = commonest_spellings(tables[0][name]) if self.merge_spellings else []
            spellings = pd.Series(table[name].unique())
            table[name], distinct = respell(table[name], known), respell(spellings, known).nunique()
            merged += [name] * (distinct < len(spellings))
            capped += [name] * (distinct > self.max_categories)
        codes = [f"{name} ({code:.0f})" for name in numeric if (code := likely_gap_code(table[name]))]
        notes = (
            *note(f"{len(numeric)} numeric (dataset.numbers)", numeric),
            *note(f"{len(categories)} categorical (dataset.categories)", categories),
            *note("left out (name them under either setting to keep them)", dropped, MOST_LISTED),
            *note("read as gaps in numeric columns", gaps),
            *note("read with the decimal mark of other columns (dataset.decimal)", borrowed),
            *note("only some cells end in %, and so only those are divided by 100", mixed),
            *note("taken as numbers, though they look like codes for a gap (dataset.missing)", codes),
            *note("spellings merged (dataset.merge_spellings)", merged),
            *note(f"only the {self.max_categories} commonest values count (dataset.max_categories)", capped),
            *labels.notes,
        )
        return OwnCorpus(TableRaw(table), labels.ids, labels.classes, labels.parts, {}, notes, conventions)

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        table = raw.take(train).values
        encoder = TableEncoder.fit(table)
        encoder = encoder.replace(
            categories={name: self._commonest(table[name]) for name in encoder.categories},
            flagged=[name for name in encoder.numbers if table[name].hasnans],
        )
        if len(raw) * (width := encoder.shape("table", ()).size[0]) > MOST_INPUTS:
            raise UserError(
                f"{len(raw):,} rows of {width:,} inputs each exceed the limit of {MOST_INPUTS:,} values. "
                "Lower dataset.max_categories, or set dataset.limit or dataset.drop."
            )
        return encoder

    def _commonest(self, column: pd.Series) -> tuple[str, ...]:
        counts = column.value_counts().to_dict()
        return tuple(sorted(counts, key=lambda value: (-counts[value], fold(value), value))[: self.max_categories])

    def _inferred(self, sheet: Sheet, labels: Labels) -> tuple[dict[str, str], dict[str, Numerals], Conventions]:
        """Each column's role, the numeric columns, and the conventions as far as these decide them."""
        given: dict[str, str] = {}
        for role, names in (("number", self.numbers), ("category", self.categories), ("dataset.drop", self.drop)):
            for name in sheet.find(names):
                if given.setdefault(name, role) != role:
                    raise UserError(f"{name} is in two of dataset.numbers, dataset.categories and dataset.drop.")
        roles, columns, units = {}, {}, dict[str, str]()
        for name, column in sheet.table.items():
            if name in given:
                role, unit = given[name], common_unit(column, self.missing) if given[name] == "number" else ""
                numerals = Numerals(sheet.path, column, self.missing, unit) if role == "number" else None
            else:
                role, numerals, unit = infer_role(sheet.path, column, self.missing)
            if numerals and role == "number":
                columns[name] = numerals
                units |= {name: unit} if unit else {}
            if role != "empty" or not name.startswith(UNNAMED):  # That is only a separator too many.
                roles[name] = role
        left_out = {name: role for name, role in roles.items() if role not in ("number", "category")}
        return roles, columns, self.conventions(sheet, labels).replace(units=units, left_out=left_out)
