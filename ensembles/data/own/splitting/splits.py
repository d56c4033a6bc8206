"""Splits that keep each group's rows together, that follow the order of time, or that test every row once."""

import warnings
from dataclasses import dataclass

import numpy as np

from ensembles.core.seeding import derive, generator
from ensembles.data.base import hold_out

Parted = tuple[np.ndarray, np.ndarray]
"""The rows that remain for training, and those that are held out. Either is empty if the rows cannot be parted."""
NEARLY_SMALLEST = 1.5
"""A group counts among the smallest if it has at most this many times the rows of the very smallest."""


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
                return _unparted(rows)
            # The held-out rows start at the moment whose tail, which is its rows and all later ones, is nearest to
            # the share.
            earlier_rows = counts.cumsum() - counts
            tail_rows = len(rows) - earlier_rows
            distances = np.abs(tail_rows[spare:] - share * len(rows))
            start = moments[spare + distances.argmin()]
            return self._around(rows, late=self.times[rows] >= start)
        if self.groups is None:
            return stratified_hold_out(rows, self.labels, share, *key)
        units = self._units(rows)
        group_count = units.max() + 1
        if group_count <= spare:
            return _unparted(rows)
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
                return _unparted(rows)
            all_folds = list(TimeSeriesSplit(folds).split(moments))
            _, tested = all_folds[fold]
            period = moments[tested]
            rows = rows[times <= period[-1]]
            return self._around(rows, late=self.times[rows] >= period[0])
        units = self._units(rows)
        strata = _strata(units, self.labels[rows])
        if len(strata) < folds:
            return _unparted(rows)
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
                all_folds = list(splitter.split(strata, strata))
            _, chosen = all_folds[fold]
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
        wanted_rows = share * len(units)
        most_groups = len(sizes) - spare
        candidates = np.arange(len(sizes))
        while True:
            chosen = _choose_groups(sizes[candidates], strata[candidates], wanted_rows, generator(*key))
            drawn = candidates[chosen]
            held = np.isin(units, drawn[:most_groups])
            if not _are_classes(labels):
                return held
            class_remains = np.isin(labels, labels[~held])
            if class_remains.all():
                return held
            rows_of_lost_classes = np.flatnonzero(~class_remains)
            _, first_of_class = np.unique(labels[rows_of_lost_classes], return_index=True)
            set_aside = units[rows_of_lost_classes[first_of_class]]
            candidates = np.setdiff1d(candidates, set_aside)
            if not len(candidates):
                return held

    def _around(self, rows: np.ndarray, late: np.ndarray) -> Parted:
        """The early and the late rows. A group that has both goes to one side, and its other rows are dropped.

        Its chance of going to a side is the share of its rows that lie there.
        """
        if self.groups is None:
            return rows[~late], rows[late]
        units = self._units(rows)
        late_share = np.bincount(units, weights=late) / np.bincount(units)
        draws = generator("sides").random(len(late_share))
        margin = late_share - draws
        goes_late = margin > 0
        # Each side keeps at least one group: of those that have rows there, the one that came nearest to going there.
        if not goes_late.any():
            nearest = np.where(late_share > 0, margin, -np.inf).argmax()
            goes_late[nearest] = True
        if goes_late.all():
            nearest = np.where(late_share < 1, margin, np.inf).argmin()
            goes_late[nearest] = False
        in_late_group = goes_late[units]
        return rows[~late & ~in_late_group], rows[late & in_late_group]


def _unparted(rows: np.ndarray) -> Parted:
    """All rows remain, and none is held out."""
    return rows, rows[:0]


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
    class_remains = np.isin(labels[drawn], labels[remaining])
    of_emptied_classes = drawn[~class_remains]
    _, first_of_class = np.unique(labels[of_emptied_classes], return_index=True)
    returned = of_emptied_classes[first_of_class]
    drawn = np.setdiff1d(drawn, returned, assume_unique=True)
    remaining = np.setdiff1d(rows, drawn, assume_unique=True)
    return np.sort(remaining), np.sort(drawn)


def _are_classes(labels: np.ndarray) -> bool:
    return labels.ndim == 1 and labels.dtype.kind != "f"


def _strata(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each group that stands for its rarest class. Numbers and tags are all in one stratum."""
    group_count = units.max() + 1
    if not _are_classes(labels):
        return np.zeros(group_count, int)
    rarest_first = np.argsort(np.bincount(labels), kind="stable")
    rank_of_class = np.empty_like(rarest_first)
    rank_of_class[rarest_first] = np.arange(len(rarest_first))
    # Each group starts above all ranks, and ends with the lowest rank among its rows.
    strata = np.full(group_count, len(rank_of_class))
    np.minimum.at(strata, units, rank_of_class[labels])
    return strata


def _choose_groups(sizes: np.ndarray, strata: np.ndarray, wanted: float, random: np.random.Generator) -> np.ndarray:
    """One or more of the groups with these sizes, which have about `wanted` rows, in the strata's proportions.

    The strata take turns. Each takes groups in a random order, passes over those that are too large for what is left
    of its share, and hands on the rest of that share.
    """
    order = random.permutation(len(sizes))
    turn_of_stratum = random.permutation(strata.max() + 1)
    turns = turn_of_stratum[strata]
    by_turn = order[np.argsort(turns[order], kind="stable")]
    wanted_in_turn = np.bincount(turns, weights=sizes) * wanted / sizes.sum()
    # Rows come in whole numbers, so adding a random fraction rounds each limit up or down at random.
    limit_after_turn = wanted_in_turn.cumsum() + random.random()
    limit_after_turn = np.minimum(limit_after_turn, round(wanted))

    is_taken = np.zeros(len(sizes), bool)

    def take_those_that_fit(groups: np.ndarray, limits: np.ndarray) -> None:
        """Take each group in turn, unless all the rows taken would then exceed its limit."""
        rows = int(sizes[is_taken].sum())
        for group, size, limit in zip(groups.tolist(), sizes[groups].tolist(), limits.tolist(), strict=True):
            if rows + size <= limit and not is_taken[group]:
                is_taken[group] = True
                rows += size

    take_those_that_fit(by_turn, limits=limit_after_turn[turns[by_turn]])
    # Groups of any stratum fill up what is left.
    take_those_that_fit(order, limits=np.full(len(order), round(wanted)))

    # All the other groups are too large. One of the smallest may still come closer than going without.
    rest = order[~is_taken[order]]
    if len(rest):
        is_small = sizes[rest] <= NEARLY_SMALLEST * sizes[rest].min()
        first_small = rest[is_small][0]
        taken_rows = sizes[is_taken].sum()
        comes_closer = sizes[first_small] < 2 * (wanted - taken_rows)
        if taken_rows == 0 or comes_closer:
            is_taken[first_small] = True
    return order[is_taken[order]]


def _dealt(sizes: np.ndarray, strata: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each group's fold.

    Roughly from the largest down, each group joins the fold that so far has least: of the group's stratum and of all
    rows, with the two shares added.
    """
    stratum_rows = np.bincount(strata, weights=sizes)
    all_rows = sizes.sum()
    share_of_stratum = np.zeros((len(stratum_rows), folds))
    share_of_all = np.zeros(folds)
    noisy_sizes = sizes * random.uniform(0.5, 1, len(sizes))  # The noise makes partitions differ.
    largest_first = np.argsort(-noisy_sizes)
    dealt = np.empty(len(sizes), int)
    for group in largest_first:
        stratum = strata[group]
        fullness = share_of_stratum[stratum] + share_of_all
        fold = fullness.argmin()
        share_of_stratum[stratum, fold] += sizes[group] / stratum_rows[stratum]
        share_of_all[fold] += sizes[group] / all_rows
        dealt[group] = fold
    return dealt
