"""Fitting the encoder of a user's table, whose columns may have long tails, dates, and very many categories."""

import numpy as np
import pandas as pd
import torch

from ensembles.data.bins import edges, sampled
from ensembles.data.date_inputs import Calendar, as_seconds
from ensembles.data.own.trends import with_trend
from ensembles.data.profiles import Profiles, folds_of, signals_of
from ensembles.data.readers.cells import fold
from ensembles.data.readers.spellings import FEWEST_ROWS
from ensembles.data.scaling import fit_scale
from ensembles.data.tables import TableEncoder

MOST_PROBED = 100
"""The probe for a trend allows for at most this many numeric columns."""


def fit_encoder(table: pd.DataFrame, max_categories: int) -> TableEncoder:
    """All that the training rows decide without their labels."""
    numbers = {}
    bends = {}
    dates = {}
    categories = {}
    for label, column in table.items():
        name = str(label)
        if column.dtype.kind == "M":
            dates[name] = Calendar.fit(as_seconds(column))
        elif pd.api.types.is_numeric_dtype(column):
            centre, scale, bends[name] = fit_scale(column.to_numpy(np.float64, na_value=np.nan))
            numbers[name] = (centre, scale)
        else:
            categories[name] = _learnable(column)[:max_categories]
    flagged = tuple(name for name in numbers if table[name].hasnans)
    encoder = TableEncoder(numbers=numbers, categories=categories, flagged=flagged, bends=bends, dates=dates)
    return _with_bins(encoder, table)


def with_trends(encoder: TableEncoder, table: pd.DataFrame, train: np.ndarray, targets: np.ndarray) -> TableEncoder:
    """The encoder, in which a date's trend goes on beyond the training range if the rows `train` bear that out."""
    if not encoder.dates:
        return encoder
    chosen = sampled(np.arange(len(train)))
    some = table.iloc[train[chosen]]
    signals = signals_of(targets)[chosen]
    probed = list(encoder.numbers)[:MOST_PROBED]
    numbers = [np.nan_to_num(encoder.scaled(some[name])) for name in probed]
    others = np.reshape(numbers, (len(probed), len(some))).T  # [N, F], also where F is 0.
    dates = {
        name: with_trend(calendar, as_seconds(some[name]), others, signals) for name, calendar in encoder.dates.items()
    }
    return _with_bins(encoder.replace(dates=dates), some)


def _with_bins(encoder: TableEncoder, table: pd.DataFrame) -> TableEncoder:
    some = table.iloc[sampled(np.arange(len(table)))]
    bins = [edges(encoder.scaled(some[name])) for name in encoder.numbers]
    for name, calendar in encoder.dates.items():
        seconds = torch.from_numpy(as_seconds(some[name].dropna()))
        numbers, _ = calendar.inputs(seconds)
        bins += [edges(column) for column in numbers.numpy().T]
    return encoder.replace(bins=bins)


def with_profiles(
    encoder: TableEncoder, table: pd.DataFrame, train: np.ndarray, targets: np.ndarray, groups: np.ndarray | None
) -> tuple[TableEncoder, np.ndarray]:
    """The encoder with profiles for its columns that have values beyond their indicators, and the table's inputs.

    `targets` and `groups` are those of the rows `train`, whose inputs are made without their own labels.
    """
    columns = {name: table[name].iloc[train] for name in encoder.categories}
    common = {}
    rare = {}
    for name, column in columns.items():
        values = _learnable(column, groups)
        slots = len(encoder.categories[name])
        common[name] = values[:slots]
        if len(values) > slots:
            rare[name] = sorted(values[slots:])
    encoder = encoder.replace(categories=common)
    if not rare:
        return encoder, encoder.inputs(table)

    signals = signals_of(targets)
    folds = folds_of(len(train), groups)
    fitted = {name: Profiles.fit(columns[name], common[name], rare[name], signals, folds) for name in rare}
    out_of_fold = np.hstack([inputs for _, inputs in fitted.values()])
    sample = out_of_fold[sampled(np.arange(len(out_of_fold)))]
    profile_bins = [edges(column) for column in sample.T]
    start = len(encoder.bins)  # Each numeric input has its bins, and the profiles' inputs follow the others.
    encoder = encoder.replace(
        profiles={name: profiles for name, (profiles, _) in fitted.items()},
        bins=(*encoder.bins, *profile_bins),
    )
    inputs = encoder.inputs(table)
    inputs[train, start : len(encoder.bins)] = out_of_fold
    return encoder, inputs


def _learnable(column: pd.Series, groups: np.ndarray | None = None) -> tuple[str, ...]:
    """The values that can tell of new rows, with the commonest first. No other is stored, as it may name a person."""
    counts = column.value_counts()
    counts = counts[counts >= FEWEST_ROWS]
    if groups is not None:
        groups_per_value = pd.Series(groups).groupby(column.to_numpy()).nunique()
        in_several_groups = groups_per_value[counts.index].to_numpy() > 1
        counts = counts[in_several_groups]
    sizes = counts.to_dict()
    return tuple(sorted(sizes, key=lambda value: (-sizes[value], fold(value), value)))
