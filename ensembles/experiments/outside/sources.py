"""Where one model's predictions are: in a table, an .npz file, a run's folder or memory. Each is read when needed."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError, reading
from ensembles.core.predictions import PART
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.header import key, listed
from ensembles.data.readers.schema import Hints, Schema
from ensembles.data.readers.sheets import Layout, Sheet, joined, read_blocks
from ensembles.experiments.outside.arrays import CUT_BY, Checked, checked
from ensembles.experiments.parts import predictions_to_cut
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder, RunRecord

CLASS_COLUMN = re.compile(r"[pP]\s*[_ ]\s*(?P<name>.+)", re.DOTALL)
"""The heading of a class's probabilities, such as "p_cat" or "P cat"."""
NPZ_REMEDY = "Write it with numpy.savez. Labels that are text need labels.astype(str), since pickles are not loaded."


class Source(ABC):
    @property
    @abstractmethod
    def place(self) -> str:
        """What an error calls it."""

    @abstractmethod
    def read(self) -> Checked: ...

    def stored_cut(self) -> np.ndarray | None:
        """Each row's part of the test set, where groups or times have decided it."""
        return None


Seeds = dict[int, Source]
Methods = dict[str, Seeds]
"""One data set's predictions, by method and seed."""


@dataclass(frozen=True)
class TableFile(Source):
    path: Path

    @property
    def place(self) -> str:
        return str(self.path)

    def read(self) -> Checked:
        sheet = joined(list(self._blocks()))
        header = list(sheet.table.columns)
        class_columns = [name for name in header if CLASS_COLUMN.fullmatch(name)]
        keys = [key(name) for name in header]
        if class_columns:
            arrays = self._of_classes(sheet, class_columns)
        elif "prediction" in keys:
            arrays = self._of_numbers(sheet, with_sd="sd" in keys)
        else:
            raise UserError(
                f"{self.path} needs a column p_<class> for each class or, for numbers, a column prediction. "
                f"It has {listed(header)}."
            )
        group_column = _group_column(sheet)
        if group_column:
            arrays["groups"] = _texts(sheet, group_column)
        found = checked(self.place, arrays, lines=sheet.table.index)
        return replace(found, notes=sheet.notes)

    def stored_cut(self) -> np.ndarray | None:
        first_block = next(self._blocks())
        if not _group_column(first_block):
            return None
        return self.read().test[PART]

    def _blocks(self) -> Iterator[Sheet]:
        """All the file's columns, some rows at a time."""
        return read_blocks(self.path, ["label"], Layout(), every=True)

    def _of_classes(self, sheet: Sheet, class_columns: list[str]) -> dict[str, Any]:
        if len(class_columns) == 1:
            raise UserError(f"{self.path} needs a column p_<class> for each class, and has only {class_columns[0]}.")
        return {
            "labels": _texts(sheet, "label"),
            "probs": _numbers(sheet, class_columns).to_numpy(),
            "classes": class_names(class_columns),
        }

    def _of_numbers(self, sheet: Sheet, with_sd: bool) -> dict[str, Any]:
        columns = {"labels": "label", "mean": "prediction"}
        if with_sd:
            columns["sd"] = "sd"
        try:
            table = _numbers(sheet, list(columns.values()))
        except UserError as error:
            raise UserError(f"{error}\nFor classes, give a column p_<class> for each, with its probability.") from error
        return {array: table[column].to_numpy() for array, column in columns.items()}


def _group_column(sheet: Sheet) -> str | None:
    for name in sheet.table.columns:
        if key(name) == "groups":
            return name
    return None


def _texts(sheet: Sheet, name: str) -> np.ndarray:
    """A column's cells, of which only an empty one is a missing value: "NA" may name a class or a group."""
    cells = sheet.text(name)
    return cells.mask(cells == "").to_numpy(object)


def _numbers(sheet: Sheet, names: list[str]) -> pd.DataFrame:
    schema = Schema(columns=dict.fromkeys(names, Number()))
    hints = Hints(name_the_mark="Save the file with decimal points, and no thousands separators.")
    return schema.read(sheet, known={}, hints=hints)


@dataclass(frozen=True)
class NpzFile(Source):
    path: Path

    @property
    def place(self) -> str:
        return str(self.path)

    def read(self) -> Checked:
        with reading(self.path, NPZ_REMEDY), np.load(self.path) as file:
            arrays = dict(file)
        return checked(self.place, arrays)

    def stored_cut(self) -> np.ndarray | None:
        with reading(self.path, NPZ_REMEDY), np.load(self.path) as file:
            has_cut = any(name in file for name in CUT_BY)
        if not has_cut:
            return None
        return self.read().test[PART]


@dataclass(frozen=True)
class OurRun(Source):
    folder: RunFolder

    @property
    def place(self) -> str:
        return str(self.folder.path)

    @cached_property
    def record(self) -> RunRecord:
        record = self.folder.finished()
        if not record["metrics"]["test"]:
            raise UserError(f"{self.place} was trained on its test rows too, and so has no predictions to judge.")
        return record

    @cached_property
    def classes(self) -> tuple[str, ...]:
        with reading(self.folder.path / DESCRIPTION_FILE):
            return tuple(self.folder.description()["classes"])

    def read(self) -> Checked:
        found = checked(self.place, self.folder.predictions())
        return replace(found, classes=self.classes)

    def stored_cut(self) -> np.ndarray | None:
        return predictions_to_cut(self.folder).get(PART)


@dataclass(frozen=True, eq=False)
class InMemory(Source):
    name: str
    arrays: Mapping[str, Any]

    @property
    def place(self) -> str:
        return self.name

    def read(self) -> Checked:
        return checked(self.place, self.arrays)

    def stored_cut(self) -> np.ndarray | None:
        has_cut = any(name in self.arrays for name in CUT_BY)
        if not has_cut:
            return None
        return self.read().test[PART]


def source_at(path: Path) -> Source:
    if not path.exists():
        problem = "is a link that leads nowhere" if path.is_symlink() else "does not exist"
        raise UserError(f"{path} {problem}.")
    if path.is_dir():
        return OurRun(RunFolder(path))
    if path.suffix.lower() == ".npz":
        return NpzFile(path)
    return TableFile(path)


def class_names(columns: Iterable[object]) -> list[str]:
    """The classes that some columns stand for, with or without p_ in front."""
    names = [str(name) for name in columns]
    if all(CLASS_COLUMN.fullmatch(name) for name in names):
        return [CLASS_COLUMN.sub(r"\g<name>", name) for name in names]
    return names
