"""Splits that keep each group's rows together, that follow the order of time, or that test every row once."""

import warnings
from dataclasses import dataclass

import numpy as np

from ensembles.core.seeding import derive, generator
from ensembles.data.own import stratified_hold_out

Parted = tuple[np.ndarray, np.ndarray]
"""The rows that remain for training, and those that are held out. Either is empty if the rows cannot be parted."""


@dataclass(frozen=True)
class Splitter:
    """Parts rows of a corpus. scikit-learn's splitters get whole groups or whole times, so that neither is cut."""

    labels: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None

    def hold_out(self, rows: np.ndarray, share: float, spare: int, *key: int | str) -> Parted:
        """Hold out about this share of the groups, or else of the rows. At least `spare` groups or times remain."""
        if self.times is not None:
            moments, counts = np.unique(self.times[rows], return_counts=True)
            if len(moments) <= spare:
                return rows, rows[:0]
            later = counts[::-1].cumsum()[::-1]
            start = moments[spare + np.abs(later[spare:] - share * len(rows)).argmin()]
            return self._around(rows, self.times[rows] >= start)
        if self.groups is None:
            return stratified_hold_out(rows, self.labels, share, *key)
        units = self._units(rows)
        if (count := min(max(round((units.max() + 1) * share), 1), units.max() + 1 - spare)) < 1:
            return rows, rows[:0]
        held = self._drawn(units, self.labels[rows], count, _state(*key))
        return rows[~held], rows[held]

    def fold(self, rows: np.ndarray, folds: int, seed: int) -> Parted:
        """Hold out fold `seed % folds` of partition `seed // folds`. In time, only earlier rows remain."""
        from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit

        partition, fold = divmod(seed, folds)
        if self.times is not None:
            times = self.times[rows]
            if len(moments := np.unique(times)) <= folds:
                return rows, rows[:0]
            period = moments[list(TimeSeriesSplit(folds).split(moments))[fold][1]]
            rows = rows[times <= period[-1]]
            return self._around(rows, self.times[rows] >= period[0])
        units = self._units(rows)
        if len(strata := _strata(units, self.labels[rows])) < folds:
            return rows, rows[:0]
        if np.bincount(strata).max() < folds:  # scikit-learn refuses these, so each class is dealt out in turn.
            chosen = np.lexsort((generator(partition, "folds").random(len(strata)), strata))[fold::folds]
        else:
            splitter = StratifiedKFold(folds, shuffle=True, random_state=_state(partition, "folds"))
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare class misses some folds.
                chosen = list(splitter.split(strata, strata))[fold][1]
        held = np.isin(units, chosen)
        return rows[~held], rows[held]

    def _units(self, rows: np.ndarray) -> np.ndarray:
        """Each row's group, numbered from 0 without gaps. Without groups, each row is one."""
        return np.arange(len(rows)) if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]

    def _drawn(self, units: np.ndarray, labels: np.ndarray, count: int, state: int) -> np.ndarray:
        """Whether each row is in one of `count` drawn groups.

        If a draw takes all of a class, one of its groups is set aside for training, and the draw is repeated.
        """
        strata = _strata(units, labels)
        free = np.arange(len(strata))
        while True:
            held = np.isin(units, _some(free, strata[free], count, state))
            if labels.dtype.kind == "f" or not (lost := np.flatnonzero(~np.isin(labels, labels[~held]))).size:
                return held
            needed = units[lost[np.unique(labels[lost], return_index=True)[1]]]
            if not len(free := np.setdiff1d(free, needed)):
                return held

    def _around(self, rows: np.ndarray, late: np.ndarray) -> Parted:
        """The early and the late rows. A group with both keeps one side, with a chance of its share of rows there."""
        if self.groups is None:
            return rows[~late], rows[late]
        units = self._units(rows)
        share = np.bincount(units, late) / np.bincount(units)
        lean = share - generator("sides").random(len(share))
        goes_late = lean > 0
        if not goes_late.any():
            goes_late[np.where(share > 0, lean, -np.inf).argmax()] = True
        if goes_late.all():
            goes_late[np.where(share < 1, lean, np.inf).argmin()] = False
        return rows[~late & ~goes_late[units]], rows[late & goes_late[units]]


def _state(*key: int | str) -> int:
    return derive(*key) % 2**32


def _strata(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each group that stands for its rarest class. Numeric targets are all in one stratum."""
    if labels.dtype.kind == "f":
        return np.zeros(units.max() + 1, int)
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(strata, units, rarity[labels])
    return strata


def _some(units: np.ndarray, strata: np.ndarray, count: int, state: int) -> np.ndarray:
    """`count` of these groups, in the proportions of their strata as far as there are enough of each."""
    from sklearn.model_selection import train_test_split

    if count >= len(units):
        return units
    sizes = np.bincount(strata)
    strata = np.where(sizes[strata] > 1, strata, sizes.argmax())
    fits = len(np.unique(strata)) <= min(count, len(units) - count)
    return train_test_split(units, test_size=int(count), stratify=strata if fits else None, random_state=state)[1]
