"""Finding the columns by which a table has to be split: a repeated id, and the time of a series."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ensembles.data.date_inputs import as_seconds
from ensembles.data.own.agreement import Agreement, Pairs, comparable, neighbours, sample_of
from ensembles.data.own.splitting.columns import as_periods
from ensembles.data.own.splitting.copies import copied_rows
from ensembles.data.readers.cells import as_text, matches, name_in_words, take_cells
from ensembles.data.readers.inference import FEW_VALUES, is_surely_called_id, names_an_entity

FEWEST_NAMED_IDS = 6
IDS_PER_CLASS = 4
"""A column with fewer values for each class may be the classes under other names."""
FEWEST_DIFFERENCES = 30
SOME = 0.25
MOST = 0.75
NEARLY_ALL = 0.9
"""Levels of agreement between the rows that share a value."""
FEWEST_TIMES = 20
MOSTLY_FILLED = 0.95
SERIAL_CORRELATION = 0.1
STANDARD_ERRORS = 4
"""In a series, the targets at successive times correlate at least this much, and this far beyond chance."""
STEADY = 0.9
"""In a panel that is sorted by its subjects, the time goes on in at least this share of the steps between rows."""
MOST_CLASSES_TRIED = 10
FIRST_CELLS = 200
LONG_SPAN = 0.25
"""A group that spans more than this share of the rows' times is likely to be cut by a split in time."""

_NUMBERED = r"\pL*[-_ #]?\d[-_./\d\pL]*"  # "17", "p-017", "case #3b"
_HEXADECIMAL = r"[-0-9a-f]{16,}"
_CODE = f"{_NUMBERED}|{_HEXADECIMAL}"
_ADDRESS = r"\S+@\S+"
_HASH = r"[-0-9a-f]{32,}"
_ADDRESS_OR_HASH = f"{_ADDRESS}|{_HASH}"
_FRACTION = r"[-+]?\d*[.,]\d*[1-9]\d*"  # "2.50" and ",5", but not "2.00"
_KIND_OR_MEASURE = re.compile(
    r"\b(age|year|month|week|day|date|hour|minute|time|size|count|amount|price|score|type|kind|category|brand|model|"
    r"town|city|county|district|region|state|country|area|neighbou?rhood|zip(code)?|post(al|code))s?\b"
)
"""New rows will have the same towns and hours as the old ones, so these are inputs however much they tell."""
_TIME = re.compile(r"\b(date|timestamp|ts|year|period|step|t)\b")
_TIME_OR_CYCLE = re.compile(r"\b(time|quarter|month|week|day|hour|minutes?|seconds?)\b")
"""If such a number starts anew in the file, it is a place in the calendar, which new rows will have too."""
_NO_EVENT = re.compile(r"\b(birth\w*|born|dob|built|founded|expir\w+)\b")
"""Such a date describes a row's subject, and does not say when the row came about."""


@dataclass(frozen=True)
class RepeatedId:
    name: str
    agreement: float
    """How far the targets of the rows with one id agree, from about 0 to 1."""
    tells: bool
    """Whether they agree more than other rows do, so that knowing an id's other rows would help."""
    may_be_category: bool
    """Whether new rows could as well have the same values, as they would have the same ten stores."""
    is_marked: bool
    """Whether its name or the form of its values shows it, and not only the agreement."""


def repeated_ids(cells: pd.DataFrame, inputs: pd.DataFrame, labels: np.ndarray) -> list[RepeatedId]:
    """Those of the columns in `cells` that are repeated ids, with the most telling first.

    `inputs` are the typed columns that a model would get for the same rows, if it gets any.
    """
    names = [str(name) for name in cells if _may_be_id(cells[name], inputs.get(name))]
    if not names:
        return []
    rows = sample_of(np.arange(len(labels)))
    sampled = inputs.iloc[rows]
    copies = copied_rows(sampled) if inputs.shape[1] else None
    if copies is not None:  # Copies agree in everything, and would make an id of any column.
        _, first_of_copies = np.unique(copies, return_index=True)
        rows = rows[first_of_copies]
        sampled = sampled.iloc[first_of_copies]
    target = Agreement.of(labels[rows])
    tried = [_as_id(take_cells(cells[name], rows), sampled, target) for name in names]
    found = sorted(filter(None, tried), key=lambda column: (-column.agreement, column.name))
    # Beside a better id, a number that one person's rows share is more likely their income than another id.
    numbers = inputs.select_dtypes(float).columns
    better = [column for column in found if column.is_marked or column.name not in numbers]
    if any(column.tells for column in better):
        return better
    return found


def _may_be_id(cells: pd.Series, typed: pd.Series | None) -> bool:
    """A quick look, which spares most columns of a large table a closer one."""
    name = str(cells.name)
    if typed is not None and typed.dtype.kind == "M":
        return False
    if _KIND_OR_MEASURE.search(name_in_words(name)) and not names_an_entity(name):
        return False
    if typed is not None and typed.dtype.kind == "f":
        first_numbers = typed.to_numpy()[:FIRST_CELLS]
        is_fraction = first_numbers % 1 > 0
        return not is_fraction.any()
    first_texts = as_text(cells.iloc[:FIRST_CELLS])
    return not matches(first_texts, _FRACTION).any()


def _as_id(cells: pd.Series, inputs: pd.DataFrame, target: Agreement) -> RepeatedId | None:
    """An id is known by its name, or else by many values whose rows agree in the target for no other reason."""
    name = str(cells.name)
    is_input = name in inputs
    is_number = is_input and inputs[name].dtype.kind == "f"
    if is_number:
        codes, values = inputs[name].factorize()
    else:
        codes, values = as_text(cells).replace("", None).factorize()
    fewest = FEWEST_NAMED_IDS if names_an_entity(name) else FEW_VALUES + 1
    filled = (codes >= 0).sum()
    if not fewest <= len(values) < filled:
        return None
    pairs = neighbours(inputs[name].to_numpy() if is_number else codes)
    pairs = pairs.where(codes[pairs.first] >= 0)  # A missing value has the code -1.
    is_same = codes[pairs.first] == codes[pairs.second]
    same = pairs.where(is_same)
    adjacent = pairs.where(~is_same) if is_number else None
    agreement = _agreement_within(target, same, adjacent)

    spellings = as_text(pd.Series(values[:FIRST_CELLS])).str.lower()
    is_regression = target.values.dtype.kind == "f"
    classes = 1 if is_regression else len(np.unique(target.values))
    if agreement >= NEARLY_ALL and len(values) <= classes:
        return None  # These are the classes themselves, as when the task is to tell authors apart.
    is_marked = names_an_entity(name) or bool(matches(spellings, _ADDRESS_OR_HASH).all())
    if is_marked:
        is_id = len(values) > FEW_VALUES or agreement >= MOST
        may_be_id = is_surely_called_id(name) and not _KIND_OR_MEASURE.search(name_in_words(name))
    elif len(values) <= max(FEW_VALUES, IDS_PER_CLASS * classes) or agreement < SOME:
        return None
    else:
        # A person's rows share their height too, whereas a category goes with any values of the other columns.
        other_columns = (column for other_name, column in inputs.items() if other_name != name)
        others = (Agreement.of(comparable(column)) for column in other_columns)
        has_traits = any(_agreement_within(other, same, adjacent) >= NEARLY_ALL for other in others)
        has_few_rows_each = len(values) ** 2 >= len(codes)
        if matches(spellings, _CODE).all():
            is_id = agreement >= MOST or (has_traits and has_few_rows_each)
            mostly_repeats = len(values) <= filled / 2
            # Only the pairs with adjacent values tell a number that is an id from a measurement.
            evidence = same if adjacent is None else adjacent
            may_be_id = has_few_rows_each and mostly_repeats and _is_beyond_chance(agreement, target, evidence)
        else:
            needed = MOST if has_traits else NEARLY_ALL
            is_id = is_input and agreement >= needed
            may_be_id = is_input and has_few_rows_each and agreement >= MOST
    if not is_id and not may_be_id:
        return None
    tells = agreement >= SOME or _is_beyond_chance(agreement, target, same)
    return RepeatedId(name, agreement, tells, may_be_category=not is_id, is_marked=is_marked)


def _is_beyond_chance(agreement: float, column: Agreement, pairs: Pairs) -> bool:
    expected_differences = column.differing * len(pairs.first)
    standard_errors = agreement * np.sqrt(expected_differences)
    return bool(standard_errors > STANDARD_ERRORS)


def _agreement_within(column: Agreement, same: Pairs, adjacent: Pairs | None) -> float:
    """How far the rows of one id agree. For a measurement it is 0, since rows with adjacent values agree too."""
    expected_differences = column.differing * len(same.first)
    if expected_differences < FEWEST_DIFFERENCES:  # So few pairs may all agree by chance.
        return 0.0
    agreement = column.among(same)
    if adjacent is not None and column.among(adjacent) > agreement / 2:
        return 0.0
    return agreement


def possible_times(cells: pd.DataFrame, inputs: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that may say when each row came about: dates, periods, and rising numbers with a name like day."""
    found = {}
    for name in map(str, cells.columns):
        words = name_in_words(name)
        kind = inputs[name].dtype.kind if name in inputs else None
        if kind == "M":
            found[name] = inputs[name]
        elif kind != "f" and _begins_with_periods(cells[name]):
            found[name] = as_periods(cells[name])
        elif _TIME.search(words) or _TIME_OR_CYCLE.search(words):
            numbers = inputs[name] if name in inputs else pd.to_numeric(cells[name], errors="coerce")
            needed = 1.0 if _TIME_OR_CYCLE.search(words) else STEADY
            if numbers.dtype.kind in "fi" and _steadiness(numbers.dropna()) >= needed:
                found[name] = numbers.astype(float)
    return {name: column for name, column in found.items() if not _NO_EVENT.search(name_in_words(name))}


def _begins_with_periods(cells: pd.Series) -> bool:
    periods = as_periods(cells.iloc[:FIRST_CELLS])
    return bool(periods.notna().mean() >= MOSTLY_FILLED)


def _steadiness(numbers: pd.Series) -> float:
    """The share of the changes from row to row that go in the commoner direction."""
    steps = np.diff(numbers.to_numpy())
    rises = int((steps > 0).sum())
    falls = int((steps < 0).sum())
    return max(rises, falls) / max(rises + falls, 1)


def time_of_series(times: Mapping[str, pd.Series], labels: np.ndarray) -> str | None:
    """The column along which the target drifts most clearly, if it does along any. Then neighbours give it away."""
    best = None
    clearest = float(STANDARD_ERRORS)
    for name in sorted(times):
        filled = times[name].notna().to_numpy()
        count = times[name].nunique()
        if filled.mean() < 0.5 or count < FEWEST_TIMES:
            continue
        known_times = times[name][filled]
        correlation = max(_serial_correlation(known_times, signal) for signal in _signals(labels[filled]))
        standard_errors = correlation * np.sqrt(count)
        if correlation >= SERIAL_CORRELATION and standard_errors > clearest:
            best = name
            clearest = standard_errors
    return best


def _signals(labels: np.ndarray) -> Iterable[np.ndarray]:
    """The ranks of a numeric target, or an indicator for each of the commonest classes."""
    if labels.dtype.kind == "f":
        return [pd.Series(labels).rank().to_numpy()]
    commonest = pd.Series(labels).value_counts().index[:MOST_CLASSES_TRIED]
    return ((labels == label).astype(float) for label in commonest)


def _serial_correlation(times: pd.Series, signal: np.ndarray) -> float:
    """The correlation between the signal's means at successive times, apart from what recurs with the calendar."""
    residuals = pd.Series(signal - signal.mean(), times.index)
    if times.dtype.kind == "M":
        days = (times.max() - times.min()).days
        # A cycle of 350 days is nearly a year.
        places_by_cycle_days = {1: times.dt.hour, 7: times.dt.day_of_week, 350: times.dt.month}
        for cycle_days, place_in_cycle in places_by_cycle_days.items():
            if days >= 2 * cycle_days:  # What is seen only once cannot be told from a drift.
                residuals -= residuals.groupby(place_in_cycle).transform("mean")
        times = pd.Series(as_seconds(times), times.index)
    means = residuals.groupby(times).mean().to_numpy()
    if means.std() <= 1e-6 * signal.std():
        return 0.0
    means = means - means.mean()
    return float(means[:-1] @ means[1:] / (means @ means))


def outlast_a_split(groups: np.ndarray, times: np.ndarray) -> bool:
    """Whether most rows are in groups that span much of the time, as a shop's sales do."""
    ranks = pd.Series(times).rank(pct=True).groupby(groups)
    spans = ranks.transform("max") - ranks.transform("min")
    return bool(spans.median() > LONG_SPAN)
