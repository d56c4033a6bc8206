"""Choosing the columns that a table's splits go by: those that the user names, or else those that it calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.data.own.base import NONE
from ensembles.data.own.splitting.clues import (
    MOSTLY_FILLED,
    RepeatedId,
    outlast_a_split,
    possible_times,
    repeated_ids,
    time_of_series,
)
from ensembles.data.own.splitting.columns import JOINED_DATE, read_times, with_joined_date
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.dates import Order, as_dates
from ensembles.data.readers.sheets import Sheet


class SplitBy(NamedTuple):
    group: str | None
    time: str | None
    ids: list[str]
    """The columns that plainly hold ids, whether or not the splits go by them."""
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
        if not dates:
            continue
        order_is_known = order or dates.clues.shown
        if order_is_known or not dates.clues.unclear:
            found[name] = dates.instants(dates.clues.shown or order)
    return found


def choose_split(file: TrainingFile, asked_group: str | None, asked_time: str | None) -> SplitBy:
    """Each of the two settings is a column's name, or `none`, or None to leave the choice to the file."""
    named_group = _named(file.sheet, asked_group)
    named_time = _named(file.sheet, asked_time)
    named = [name for name in (named_group, named_time) if name]
    cells = file.sheet.table.drop(columns=named, errors="ignore")
    times = possible_times(cells, file.inputs)
    joined = with_joined_date(file.sheet).table
    if JOINED_DATE in joined:
        times[JOINED_DATE] = joined[JOINED_DATE]

    time = named_time
    if asked_time is None:
        time = _series(file, times)
    ids = []
    if asked_group != NONE:
        candidates = cells.drop(columns=[*file.no_ids, *times], errors="ignore")
        ids = repeated_ids(candidates, file.inputs, file.targets)
    # A table's only input is never taken for an id, since nothing would be left to learn from.
    ids = [found for found in ids if list(file.inputs) != [found.name]]
    telling = [found.name for found in ids if found.tells]
    group = named_group or _group(file, ids)

    both_are_named = named_group and named_time
    if group and time and not both_are_named:
        moments = times[time].to_numpy() if time in times else _moments(file, time)
        group_of_row, _ = file.sheet.text(group).factorize()
        # If the groups last long, splitting by both would leave few rows, and either alone may flatter.
        if outlast_a_split(group_of_row, moments):
            if named_group:
                raise UserError(
                    f"{file.sheet.path}: the target drifts with column {time}, and the groups of {group} span much of "
                    f"that time. To test on later rows of new groups, set dataset.time={time}. To test on new groups "
                    f"in the same period, set dataset.time={NONE}."
                )
            if group in telling:
                raise _new_or_the_same(file, group, f"has the same ids early and late in {time}")
            group = None

    notes = []
    if group and not named_group:
        notes.append(f"column {group} holds repeated ids, so it is no input (dataset.group={NONE} keeps it)")
    if time and not named_time:
        notes.append(f"the target drifts with column {time} (dataset.time={NONE} splits at random)")
    marked_ids = [found.name for found in ids if found.is_marked]
    return SplitBy(group, time, marked_ids, notes)


def _series(file: TrainingFile, times: dict[str, pd.Series]) -> str | None:
    """The column with which the target drifts. Many rows are not left out for want of a time unless the user says."""
    name = time_of_series(times, file.targets)
    if name and times[name].notna().mean() < MOSTLY_FILLED:
        raise UserError(
            f"{file.sheet.path}: the target drifts with column {name}, which {times[name].isna().sum():,} rows lack. "
            f"To split by time without those rows, set dataset.time={name}. To split at random, set "
            f"dataset.time={NONE}."
        )
    return name


def _group(file: TrainingFile, ids: Sequence[RepeatedId]) -> str | None:
    """Of these ids, with the most telling first, the one that is to group the splits."""
    sure = [found for found in ids if not found.may_be_category]
    telling = [found.name for found in sure if found.tells]
    if not telling:
        if ids and ids[0].tells:
            raise _new_or_the_same(file, ids[0].name, "may hold repeated ids")
        if sure and not file.has_own_splits:  # A name alone is too little to refuse the user's own splits for.
            return sure[0].name
        return None
    group = telling[0]
    # An id that contains the groups takes their place: a patient's visits stay together too if the patient does.
    for other in telling[1:]:
        group_of_row = file.sheet.text(group).to_numpy()
        others_per_group = file.sheet.text(other).groupby(group_of_row).nunique()
        others_per_group = others_per_group.drop("", errors="ignore")
        if others_per_group.max() == 1:
            group = other
    return group


def _new_or_the_same(file: TrainingFile, name: str, problem: str) -> UserError:
    """The error that asks whether new rows will have new values in this column, or the same ones."""
    keep = f"dataset.categories=[{name}]" if name in file.inputs else f"dataset.group={NONE}"
    return UserError(
        f"{file.sheet.path}: column {name} tells of the target, and {problem}. If new rows will have other values "
        f"in it, as new patients do, set dataset.group={name}. If they will have the same, set {keep}."
    )


def _named(sheet: Sheet, setting: str | None) -> str | None:
    if setting is None or setting == NONE:
        return None
    return with_joined_date(sheet).find([setting])[0]


def _moments(file: TrainingFile, name: str) -> np.ndarray:
    """The times in a column that the user has named."""
    if name in file.inputs and file.inputs[name].dtype.kind in "fM":
        return file.inputs[name].to_numpy()
    times, _ = read_times({"train": file.sheet}, name, Conventions(), file.date_order, strict=True)
    return times
