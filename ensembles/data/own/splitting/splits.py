"""Splits that keep each group's rows together, that follow the order of time, or that test every row once."""

import warnings
from dataclasses import dataclass

import numpy as np

from ensembles.core.seeding import derive, generator
from ensembles.data.base import hold_out

Parted = tuple[np.ndarray, np.ndarray]
"""The rows that remain for training, and those that are held out. Either is empty if the rows cannot be parted."""


@dataclass(frozen=True)
class Splitter:
    """Parts rows of a corpus, and cuts neither a group nor a moment in time."""

    labels: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None

    def hold_out(self, rows: np.ndarray, share: float, spare: int, *key: int | str) -> Parted:
        """Hold out about this share of the rows. At least `spare` groups or times remain."""
        if self.times is not None:
            moments, counts = np.unique(self.times[rows], return_counts=True)
            if len(moments) <= spare:
                return rows, rows[:0]
            later = counts[::-1].cumsum()[::-1]
            distances = np.abs(later[spare:] - share * len(rows))
            start = moments[spare + distances.argmin()]
            return self._around(rows, self.times[rows] >= start)
        if self.groups is None:
            return stratified_hold_out(rows, self.labels, share, *key)
        units = self._units(rows)
        if units.max() + 1 <= spare:
            return rows, rows[:0]
        held = self._drawn(units, self.labels[rows], share, spare, *key)
        return rows[~held], rows[held]

    def fold(self, rows: np.ndarray, folds: int, seed: int) -> Parted:
        """Hold out fold `seed % folds` of partition `seed // folds`. In time, only earlier rows remain."""
        from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit

        partition, fold = divmod(seed, folds)
        if self.times is not None:
            times = self.times[rows]
            moments = np.unique(times)
            if len(moments) <= folds:
                return rows, rows[:0]
            _, tested = list(TimeSeriesSplit(folds).split(moments))[fold]
            period = moments[tested]
            rows = rows[times <= period[-1]]
            return self._around(rows, self.times[rows] >= period[0])
        units = self._units(rows)
        strata = _strata(units, self.labels[rows])
        if len(strata) < folds:
            return rows, rows[:0]
        if self.groups is not None:
            dealt = _dealt(np.bincount(units), strata, folds, generator(partition, "folds"))
            chosen = np.flatnonzero(dealt == fold)
        elif np.bincount(strata).max() < folds:  # scikit-learn refuses these, so each class is dealt out in turn.
            noise = generator(partition, "folds").random(len(strata))
            by_class = np.lexsort((noise, strata))
            chosen = by_class[fold::folds]
        else:
            splitter = StratifiedKFold(folds, shuffle=True, random_state=derive(partition, "folds") % 2**32)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare class misses some folds.
                _, chosen = list(splitter.split(strata, strata))[fold]
        held = np.isin(units, chosen)
        return rows[~held], rows[held]

    def _units(self, rows: np.ndarray) -> np.ndarray:
        """Each row's group, numbered 0, 1, 2 and so on. Without groups, each row is one."""
        if self.groups is None:
            return np.arange(len(rows))
        _, units = np.unique(self.groups[rows], return_inverse=True)
        return units

    def _drawn(self, units: np.ndarray, labels: np.ndarray, share: float, spare: int, *key: int | str) -> np.ndarray:
        """Whether each row is in one of the drawn groups, which have about this share of the rows.

        If a draw takes all of a class, one of its groups is set aside for training, and the draw is repeated.
        """
        sizes = np.bincount(units)
        strata = _strata(units, labels)
        free = np.arange(len(sizes))
        while True:
            drawn = free[_some(sizes[free], strata[free], share * len(units), generator(*key))]
            held = np.isin(units, drawn[: len(sizes) - spare])
            if not _are_classes(labels):
                return held
            lost = np.flatnonzero(~np.isin(labels, labels[~held]))
            first_of_each_class = lost[np.unique(labels[lost], return_index=True)[1]]
            free = np.setdiff1d(free, units[first_of_each_class])
            if not len(lost) or not len(free):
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


def stratified_hold_out(
    rows: np.ndarray, labels: np.ndarray, share: float, *key: int | str
) -> tuple[np.ndarray, np.ndarray]:
    """The remaining rows, and a share drawn in the classes' proportions. Every class keeps a row among the first.

    Tags and numbers are drawn at random, which is what the guarantee of a conformal interval rests on.
    """
    count = max(round(len(rows) * share), 1)
    if not _are_classes(labels):
        return hold_out(rows, count, *key)
    random = generator(*key)
    shuffled = random.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    # Even steps through rows that are sorted by class meet each class in proportion to its size.
    steps = (np.arange(count) + random.random()) * len(rows) / count
    drawn = by_class[steps.astype(int)]
    remaining = np.setdiff1d(rows, drawn, assume_unique=True)
    of_emptied_classes = drawn[~np.isin(labels[drawn], labels[remaining])]
    _, first_of_class = np.unique(labels[of_emptied_classes], return_index=True)
    returned = of_emptied_classes[first_of_class]
    drawn = np.setdiff1d(drawn, returned, assume_unique=True)
    return np.sort(np.setdiff1d(rows, drawn, assume_unique=True)), np.sort(drawn)


def _are_classes(labels: np.ndarray) -> bool:
    return labels.ndim == 1 and labels.dtype.kind != "f"


def _strata(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each group that stands for its rarest class. Numbers and tags are all in one stratum."""
    if not _are_classes(labels):
        return np.zeros(units.max() + 1, int)
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(strata, units, rarity[labels])
    return strata


def _some(sizes: np.ndarray, strata: np.ndarray, wanted: float, random: np.random.Generator) -> np.ndarray:
    """One or more of the groups with these sizes, which have about `wanted` rows, in the strata's proportions.

    The strata take turns. Each takes groups in a random order, passes over those that are too large for what is left
    of its share, and hands on the rest of that share.
    """
    order = random.permutation(len(sizes))
    turns = random.permutation(strata.max() + 1)[strata]
    by_turn = order[np.argsort(turns[order], kind="stable")]
    shares = np.bincount(turns, sizes) * wanted / sizes.sum()
    allowed = np.minimum(shares.cumsum() + random.random(), round(wanted))[turns]

    is_taken = np.zeros(len(sizes), bool)
    rows = 0
    within_strata = (by_turn, allowed[by_turn])
    filling_up = (order, np.full(len(order), round(wanted)))
    for candidates, limits in (within_strata, filling_up):
        for group, size, limit in zip(candidates.tolist(), sizes[candidates].tolist(), limits.tolist(), strict=True):
            if rows + size <= limit and not is_taken[group]:
                is_taken[group] = True
                rows += size

    # All the other groups are too large. One of the smallest may still come closer than going without.
    rest = order[~is_taken[order]]
    if len(rest):
        small = rest[sizes[rest] <= 1.5 * sizes[rest].min()][0]
        if rows == 0 or sizes[small] < 2 * (wanted - rows):
            is_taken[small] = True
    return order[is_taken[order]]


def _dealt(sizes: np.ndarray, strata: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each group's fold. Roughly from the largest down, a group joins the fold that lacks most of its stratum and of
    the rows. The noise in that order makes partitions differ."""
    stratum_rows = np.bincount(strata, sizes)
    all_rows = sizes.sum()
    stratum_shares = np.zeros((len(stratum_rows), folds))
    shares = np.zeros(folds)
    dealt = np.empty(len(sizes), int)
    for group in np.argsort(-sizes * random.uniform(0.5, 1, len(sizes))):
        stratum = strata[group]
        fold = (stratum_shares[stratum] + shares).argmin()
        stratum_shares[stratum, fold] += sizes[group] / stratum_rows[stratum]
        shares[fold] += sizes[group] / all_rows
        dealt[group] = fold
    return dealt
