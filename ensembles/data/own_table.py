"""dataset=csv: the user's own table."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt

from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Raw, TensorColumn
from ensembles.data.base import Corpus, Preprocessor
from ensembles.data.date_inputs import as_seconds
from ensembles.data.labels import Labels
from ensembles.data.own import Names, OwnCorpus, note
from ensembles.data.own_dates import DateColumns
from ensembles.data.own_encoder import fit_encoder, with_profiles
from ensembles.data.own_sheet import SheetDataset
from ensembles.data.readers.cells import as_text, commonest_spellings, respell
from ensembles.data.readers.column_types import gap_words, infer_role, likely_gap_code
from ensembles.data.readers.conventions import Conventions, numbers, unclear_readings
from ensembles.data.readers.dates import as_dates
from ensembles.data.readers.header import UNNAMED, key, listed
from ensembles.data.readers.numerals import Numerals, common_unit
from ensembles.data.readers.sheets import Sheet
from ensembles.data.split_columns import NAME_THE_ORDER
from ensembles.data.tables import TableDataset, TableEncoder
from ensembles.store.resources import Resources

MOST_LISTED = 100
MOST_INPUTS = 2_000_000_000
"""Rows times the width after one-hot encoding: 8 GB of float32."""


class TableRaw(Raw):
    @cached_property
    def fingerprint(self) -> str:
        """Column by column, so that a large table never turns into Python objects as a whole."""
        return digest(*((name, digest(_content(column))) for name, column in self.values.items()))


def _content(column: pd.Series) -> np.ndarray | list[str]:
    if column.dtype.kind == "M":
        return np.nan_to_num(as_seconds(column), nan=-np.inf)[:, None]
    return np.nan_to_num(column.to_numpy(), nan=np.inf) if column.dtype == float else column.tolist()


class OwnTable(SheetDataset, TableDataset):
    revision = 3

    numbers: Names = ()
    categories: Names = ()
    drop: Names = ()
    missing: Names = ()
    """Further cells that stand for a gap in a numeric column."""
    max_categories: PositiveInt
    """A column's commonest values get an indicator each. If it has more, all its values get `Profiles` too."""

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        sheets, labels = self.labelled_rows(self.parts(resources), ())
        roles, columns, dates, conventions = self._inferred(sheets["train"], labels)
        numeric, categories = list(columns), [name for name in roles if roles[name] == "category"]
        dropped = [f"{name[:40]} ({why})" for name, why in conventions.left_out.items() if why != "dataset.group"]
        if not numeric and not categories and not dates.values:
            if dates.unsettled:
                raise UserError(next(iter(dates.unsettled.values())))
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
            days = dates.values if part == "train" else dates.of_another(sheet, conventions, NAME_THE_ORDER)
            tables.append(pd.DataFrame(numbers(columns, marks) | words | days, copy=False))
        # In the order of their names, so that the order in the file decides nothing.
        table = pd.concat(tables, ignore_index=True)[sorted(tables[0], key=lambda name: (key(name), name))]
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
            *dates.notes,
            *note("left out (name them under either setting to keep them)", dropped, MOST_LISTED),
            *note("read as gaps in numeric columns", gaps),
            *note("read with the decimal mark of other columns (dataset.decimal)", borrowed),
            *note("only some cells end in %, and so only those are divided by 100", mixed),
            *note("taken as numbers, though they look like codes for a gap (dataset.missing)", codes),
            *note("spellings merged (dataset.merge_spellings)", merged),
            *note(
                f"over {self.max_categories} values, so also encoded by count and mean target (dataset.max_categories)",
                capped,
            ),
            *labels.notes,
        )
        corpus = OwnCorpus(TableRaw(table), labels.ids, labels.classes, labels.parts, {}, notes, conventions)
        return self.with_splits(corpus, sheets)

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        encoder = fit_encoder(raw.take(train).values, self.max_categories)
        if len(raw) * (width := encoder.shape("table", ()).size[0]) > MOST_INPUTS:
            raise UserError(
                f"{len(raw):,} rows of {width:,} inputs each exceed the limit of {MOST_INPUTS:,} values. "
                "Lower dataset.max_categories, or set dataset.limit or dataset.drop."
            )
        return encoder

    def encode(
        self, raw: Raw, train: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, device: torch.device
    ) -> tuple[Preprocessor, Column]:
        if not isinstance(encoder := self.fit_preprocessor(raw, train), TableEncoder):  # A subclass may have its own.
            return encoder, encoder.column(raw, device)
        encoder, inputs = with_profiles(encoder, raw.values, train, targets, groups)
        return encoder, TensorColumn("x", torch.from_numpy(inputs), device)

    def _given_roles(self, sheet: Sheet) -> dict[str, str]:
        given: dict[str, str] = {}
        for role, names in (("number", self.numbers), ("category", self.categories), ("dataset.drop", self.drop)):
            for name in sheet.find(names):
                if given.setdefault(name, role) != role:
                    raise UserError(f"{name} is in two of dataset.numbers, dataset.categories and dataset.drop.")
        for name in sheet.find([self.group] if self.group else []):
            if given.get(name, "dataset.drop") != "dataset.drop":
                raise UserError(f"{name} is dataset.group, which is no input. Take it out of the list of columns.")
            given[name] = "dataset.group"
        return given

    def _inferred(
        self, sheet: Sheet, labels: Labels
    ) -> tuple[dict[str, str], dict[str, Numerals], DateColumns, Conventions]:
        """Each column's role, the columns of numbers and of dates, and the conventions as far as these decide them."""
        given, roles, columns, dated, units = self._given_roles(sheet), {}, {}, {}, dict[str, str]()
        for name, column in sheet.table.items():
            if name in given:
                role, unit = given[name], common_unit(column, self.missing) if given[name] == "number" else ""
                numerals = Numerals(sheet.path, column, self.missing, unit) if role == "number" else None
            elif not name.startswith(UNNAMED) and (found := as_dates(sheet.path, column, self.missing)):
                dated[name] = found
                continue
            else:
                role, numerals, unit = infer_role(sheet.path, column, self.missing)
            if numerals and role == "number":
                columns[name] = numerals
                units |= {name: unit} if unit else {}
            if role != "empty" or not name.startswith(UNNAMED):  # That is only a separator too many.
                roles[name] = role
        dates = DateColumns.of(dated, self.date_order, NAME_THE_ORDER)
        left_out = {name: role for name, role in roles.items() if role not in ("number", "category")}
        left_out |= dict.fromkeys(dates.unsettled, "unclear dates")
        conventions = self.conventions(sheet, labels).replace(units=units, left_out=left_out, date_orders=dates.orders)
        return roles, columns, dates, conventions
