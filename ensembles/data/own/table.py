"""dataset=csv: the user's own table."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt, field_validator

from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Raw, TensorColumn
from ensembles.data.base import Corpus, Preprocessor
from ensembles.data.date_inputs import as_seconds
from ensembles.data.own.base import NONE, Name, Names, OwnCorpus, note
from ensembles.data.own.encoder import fit_encoder, with_profiles, with_trends
from ensembles.data.own.schema_notes import schema_notes
from ensembles.data.own.sheet import SheetDataset
from ensembles.data.readers.header import key, listed
from ensembles.data.readers.inference import LOCAL, Declared, infer_schema, personal_ids
from ensembles.data.readers.schema import ID, Hints
from ensembles.data.readers.sheets import Sheet
from ensembles.data.tables import TableDataset, TableEncoder
from ensembles.store.resources import Resources

MOST_INPUTS = 2_000_000_000
"""Rows times the width after one-hot encoding: 8 GB of float32."""


class TableRaw(Raw):
    @cached_property
    def fingerprint(self) -> str:
        """Column by column, so that a large table never turns into Python objects as a whole."""
        columns = [(name, digest(_content(column))) for name, column in self.values.items()]
        return digest(*columns)


def _content(column: pd.Series) -> np.ndarray | list[str]:
    if column.dtype.kind == "M":
        return np.nan_to_num(as_seconds(column), nan=-np.inf)[:, None]
    if column.dtype == float:
        return np.nan_to_num(column.to_numpy(), nan=np.inf)
    return column.tolist()


class OwnTable(SheetDataset, TableDataset):
    revision = 4

    numbers: Names = ()
    categories: Names = ()
    dates: Names = ()
    drop: Names = ()
    time_zone: Name | None = None
    """The zone to which times with an offset are converted, or `local` for each time's own wall clock."""
    max_categories: PositiveInt
    """A column's commonest values get an indicator each. If it has more, all its values get `Profiles` too."""

    @field_validator("time_zone")
    @classmethod
    def _zone_exists(cls, name: str | None) -> str | None:
        if name not in (None, LOCAL):
            try:
                pd.Timestamp(0, tz=name)
            except (KeyError, ValueError, OSError):
                raise ValueError(f"should be {LOCAL}, UTC, or a zone such as Europe/Berlin") from None
        return name

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        sheets, labels = self.labelled_rows(self.parts(resources), names=())
        declared = self.declared(sheets["train"])
        inferred = infer_schema(sheets["train"], declared)
        schema = inferred.schema
        if not schema.columns:
            dropped = [f"{name[:40]} ({reason})" for name, reason in schema.left_out.items()]
            besides = f" besides {listed(dropped)}" if dropped else ""
            raise UserError(
                f"{sheets['train'].path} has no column to learn from{besides}. "
                "Name some in dataset.numbers or dataset.categories, or use dataset=text for free text."
            )
        train = schema.table(inferred.parsed, inferred.known)
        known_inputs = [name for name, role in declared.roles.items() if role in ("number", "category", "date")]
        split_by = self.split_by(sheets, labels, train, known_inputs)
        if split_by.group in schema.columns:
            schema = schema.without(split_by.group, "dataset.group")
        if self.group != NONE:  # Ids are no inputs, since a model would have to store them.
            ids_of_people = personal_ids(train[list(schema.columns)])
            for name in (*split_by.ids, *ids_of_people):
                is_inferred_input = name in schema.columns and name not in known_inputs
                if is_inferred_input and len(schema.columns) > 1:
                    schema = schema.without(name, ID)
        known = {name: inferred.known[name] for name in schema.categories}
        inferred = inferred._replace(schema=schema, known=known)
        tables = [train[list(schema.columns)]]
        for part, sheet in sheets.items():
            if part != "train":
                tables.append(schema.read(sheet, known, declared.hints))
        # In the order of their names, so that the order in the file decides nothing.
        names = sorted(schema.columns, key=lambda name: (key(name), name))
        table = pd.concat(tables, ignore_index=True)[names]

        capped = [name for name, values in inferred.known.items() if len(values) > self.max_categories]
        notes = (
            *schema_notes(inferred, tables[0], declared),
            *note(
                f"over {self.max_categories} values, so also encoded by count and mean target (dataset.max_categories)",
                capped,
            ),
            *labels.notes,
        )
        # The same wall clock in another zone is other data, since new times are converted to that zone.
        zones = {name: date.zone for name, date in schema.dates.items() if date.zone}
        about = {"time_zones": zones} if zones else {}
        conventions = self.conventions(sheets["train"], labels).replace(inputs=schema)
        corpus = OwnCorpus(TableRaw(table), labels.ids, labels.classes, labels.parts, about, notes, conventions)
        return self.with_splits(corpus, sheets, split_by)

    def declared(self, sheet: Sheet) -> Declared:
        """What these settings say about a table's columns."""
        hints = Hints(self.decimal, self.date_order)
        return Declared(self._given_roles(sheet), self.missing, self.merge_spellings, self.time_zone, hints)

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        encoder = fit_encoder(raw.take(train).values, self.max_categories)
        (width,) = encoder.shape("table", ()).size
        if len(raw) * width > MOST_INPUTS:
            raise UserError(
                f"{len(raw):,} rows of {width:,} inputs each exceed the limit of {MOST_INPUTS:,} values. "
                "Lower dataset.max_categories, or set dataset.limit or dataset.drop."
            )
        return encoder

    def encode(
        self, raw: Raw, train: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, device: torch.device
    ) -> tuple[Preprocessor, Column]:
        encoder = self.fit_preprocessor(raw, train)
        if not isinstance(encoder, TableEncoder):  # A subclass may have its own.
            return encoder, encoder.column(raw, device)
        encoder = with_trends(encoder, raw.values, train, targets)
        encoder, inputs = with_profiles(encoder, raw.values, train, targets, groups)
        return encoder, TensorColumn("x", torch.from_numpy(inputs), device)

    def _given_roles(self, sheet: Sheet) -> dict[str, str]:
        given: dict[str, str] = {}
        lists = {"number": self.numbers, "category": self.categories, "date": self.dates, "dataset.drop": self.drop}
        for role, names in lists.items():
            for name in sheet.find(names):
                earlier_role = given.setdefault(name, role)
                if earlier_role != role:
                    raise UserError(
                        f"{name} is in two of dataset.numbers, dataset.categories, dataset.dates and dataset.drop."
                    )
        group = [self.group] if self.group and self.group != NONE else []
        for name in sheet.find(group):
            if name in given and given[name] != "dataset.drop":
                raise UserError(f"{name} is dataset.group, which is no input. Take it out of the list of columns.")
            given[name] = "dataset.group"
        return given
