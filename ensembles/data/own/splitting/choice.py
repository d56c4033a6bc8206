"""Choosing the columns that a table's splits go by: those that the user names, or else those that it calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ensembles.data.base import WARNING
from ensembles.data.own.base import NONE
from ensembles.data.own.splitting.clues import SOME, outlast_a_split, possible_times, repeated_ids, time_of_series
from ensembles.data.own.splitting.columns import read_times
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import Order, as_dates
from ensembles.data.readers.header import listed
from ensembles.data.readers.sheets import Sheet


class SplitBy(NamedTuple):
    group: str | None
    time: str | None
    notes: list[str]


@dataclass(frozen=True)
class TrainingFile:
    """All that the choice may look at."""

    sheet: Sheet
    targets: np.ndarray
    inputs: pd.DataFrame
    """The typed columns of a table, or the dates beside some texts."""
    no_ids: Sequence[str]
    """These columns are known to be inputs."""
    date_order: Order | None
    has_own_splits: bool


def dates_in(sheet: Sheet, skipped: Sequence[str], order: Order | None) -> pd.DataFrame:
    """A sheet's columns of dates, as far as their order of day and month is known."""
    found = pd.DataFrame(index=sheet.table.index)
    for name in sheet.table.columns.difference(skipped, sort=False):
        dates = as_dates(sheet.path, sheet.table[name])
        if dates and (order or dates.clues.shown or not dates.clues.unclear):
            found[name] = dates.instants(dates.clues.shown or order)
    return found


def choose_split(file: TrainingFile, asked_group: str | None, asked_time: str | None) -> SplitBy:
    """Each of the two settings is a column's name, or `none`, or None to leave the choice to the file."""
    named_group = _named(file.sheet, asked_group)
    named_time = _named(file.sheet, asked_time)
    cells = file.sheet.table.drop(columns=[name for name in (named_group, named_time) if name])
    times = possible_times(cells, file.inputs)

    time = named_time
    if asked_time is None:
        time = time_of_series(times, file.targets)
    ids = []
    if asked_group is None:
        ids = repeated_ids(cells.drop(columns=[*file.no_ids, *times], errors="ignore"), file.inputs, file.targets)
    ids = [found for found in ids if list(file.inputs) != [found.name]]  # The only input stays one.
    telling = [found.name for found in ids if found.agreement >= SOME]
    group = named_group
    if telling:
        group = telling[0]
    elif ids and not file.has_own_splits:  # A name alone is too little to refuse the user's own splits for.
        group = ids[0].name

    if group and time and not (named_group and named_time):
        moments = times[time].to_numpy() if time in times else _moments(file, time)
        if outlast_a_split(file.sheet.text(group).factorize()[0], moments):
            # Both together would leave few rows. Unless the user says, new rows are these ids' later ones.
            if named_group:
                time = None
            else:
                group = None

    notes = []
    if group and not named_group:
        notes.append(f"column {group} holds repeated ids, so it is no input (dataset.group={NONE} keeps it)")
    if time and not named_time:
        notes.append(f"the target drifts with column {time} (dataset.time={NONE} splits at random)")
    if telling and not group:
        notes.append(
            f"{WARNING}Column {listed(telling)} looks like a repeated id, with the same values in training and test "
            f"rows. If the model is meant for new ones, its scores are too good: set dataset.group={telling[0]}."
        )
    return SplitBy(group, time, notes)


def _named(sheet: Sheet, setting: str | None) -> str | None:
    if setting is None or setting == NONE:
        return None
    return sheet.find([setting])[0]


def _moments(file: TrainingFile, name: str) -> np.ndarray:
    """The times in a column that the user has named."""
    if name in file.inputs and file.inputs[name].dtype.kind in "fM":
        return file.inputs[name].to_numpy()
    times, _ = read_times({"train": file.sheet}, name, Conventions(), file.date_order, strict=True)
    return times
