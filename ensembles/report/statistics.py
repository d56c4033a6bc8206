"""The one rule for verdicts: differences paired by seed, with an error that covers the seeds and the test rows.

`pairs_of` pairs two cells' scores, `tested` gives their difference an interval, `pooled` averages differences over data
sets, and `corrected` applies Holm's method to a family of them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import stats

from ensembles.core.metric_table import in_target_units
from ensembles.experiments.scores import Scores

ROUNDING = 2.1e-6
"""Committed records have six decimals, so two equal differences can lie this far apart."""
FEWEST_SEEDS = 3
LEVEL = 0.95
FLOAT_NOISE = 1e-12
TRIMMED_SHARE = 0.2
Direction = Literal["supported", "contradicted", "inconclusive", "too few seeds"]


@dataclass(frozen=True)
class Difference:
    """The mean of paired differences. Under `FEWEST_SEEDS` pairs it has no interval and no p-value."""

    mean: float
    n: int
    interval: tuple[float, float] | None = None
    p: float | None = None
    """It is two-sided, against a difference of zero."""
    error: float = 0.0
    """This is the mean's standard error."""
    freedom: float = 0.0
    """These are the error's degrees of freedom."""
    floor: float = 0.0
    """This much of the mean's variance comes from the choice of rows, and no number of seeds removes it."""
    seeds_only: bool = False
    """It is true if the test set is fixed and its parts are unknown, so that the error leaves out the test rows."""
    rows_only: bool = False
    """It is true if the error leaves out the seeds, so that it is about the models at hand and not their methods."""
    trimmed: bool = False
    """It is true if `mean` is a trimmed mean."""
    tied: bool = False
    """It is true if all differences are equal. Then the interval tells their sign, and bounds no effect."""

    def direction(self, sign: int = 1) -> Direction:
        """Whether the interval agrees that the difference is positive or, for a `sign` of -1, negative."""
        if self.interval is None:
            return "too few seeds"
        low, high = sorted(sign * end for end in self.interval)
        if low > 0:
            return "supported"
        if high < 0:
            return "contradicted"
        return "inconclusive"

    def covers(self, effect: float) -> bool | None:
        if self.interval is None:
            return None
        low, high = self.interval
        return low <= effect <= high


@dataclass(frozen=True)
class Pairs:
    """One score less another on one data set, by seed."""

    differences: Mapping[int, float]
    parts: Mapping[int, np.ndarray] | None = None
    """On a fixed test set, these are each seed's differences between the two runs' pseudo-values."""
    test_per_train: float = 0.0
    """Where seeds redraw the split, this is the ratio of test rows to training rows."""
    rounding: float = 0.0
    """Differences that lie closer together than this are equal."""
    trimmed: bool = False


def compared(first: Scores, second: Scores) -> Difference | None:
    """The first scores less the second, over the seeds that both have. It is None unless they saw the same data."""
    pairs = pairs_of(first, second)
    return tested(pairs) if pairs else None


def compared_at_any_seeds(first: Scores, second: Scores) -> Difference | None:
    """`compared`, except that too few seeds still get a test, which is over the parts of the test rows alone."""
    pairs = pairs_of(first, second)
    if pairs is None:
        return None
    found = tested(pairs)
    if found.interval:
        return found
    parts = _paired_parts(first, second, list(pairs.differences))
    if parts is None:
        return found
    table = np.array(list(parts.values()))  # [seeds, parts]
    part_count = table.shape[1]
    if not first.data["redrawn"]:
        table = table.mean(axis=0, keepdims=True)
    # Redrawn test sets overlap to an unknown degree. The mean of their errors is the most that any overlap gives.
    sd_over_parts = float(table.std(axis=1, ddof=1).mean())
    error = sd_over_parts / math.sqrt(part_count)
    parts_tie = np.ptp(table, axis=1).max() <= pairs.rounding
    if parts_tie:
        mean = found.mean if abs(found.mean) > pairs.rounding else 0.0
        tie = _as_sign_test(mean, part_count)
        return _with_test(replace(tie, n=found.n, rows_only=True))
    return _with_test(replace(found, error=error, freedom=part_count - 1, floor=error**2, rows_only=True))


def pairs_of(first: Scores, second: Scores) -> Pairs | None:
    """The first scores less the second, by seed. It is None if they share no seed, or saw different data."""
    seeds = sorted(first.values.keys() & second.values.keys())
    if not seeds:
        return None
    # The data are compared seed by seed, since folds and splits by group differ in size from one seed to the next.
    if any(first.records[seed]["data"] != second.records[seed]["data"] for seed in seeds):
        return None
    differences = {seed: first.values[seed] - second.values[seed] for seed in seeds}
    if in_target_units(first.metric):  # Such a score is rounded to significant digits, and not to decimals.
        unit = abs(first.mean)
    else:
        unit = first.scale
    pairs = Pairs(differences, rounding=ROUNDING * unit)
    if first.data["redrawn"]:
        # A regression's NLL has no upper bound, so one diverged split could swamp twenty others.
        unbounded = first.metric.removesuffix("_scaled") == "nll" and first.numeric
        return replace(pairs, test_per_train=first.test_per_train, trimmed=unbounded)
    if len(seeds) < FEWEST_SEEDS:
        return pairs  # They get no test, so their parts need not be computed.
    return replace(pairs, parts=_paired_parts(first, second, seeds))


def _paired_parts(first: Scores, second: Scores, seeds: Sequence[int]) -> dict[int, np.ndarray] | None:
    """Each seed's differences between the pseudo-values. It is None unless all runs have equally many parts."""
    parts = {}
    for seed in seeds:
        ours = first.parts(seed)
        theirs = second.parts(seed)
        if ours is None or theirs is None or len(ours) != len(theirs):
            return None
        parts[seed] = ours - theirs
    part_counts = {len(row) for row in parts.values()}
    if len(part_counts) > 1:
        return None
    return parts


def averaged(networks: Sequence[Pairs]) -> Pairs:
    """Several networks' differences on one data set as one. Each seed averages the networks that have it."""
    seeds = sorted({seed for pairs in networks for seed in pairs.differences})
    differences = {}
    for seed in seeds:
        of_seed = [pairs.differences[seed] for pairs in networks if seed in pairs.differences]
        differences[seed] = float(np.mean(of_seed))
    tables = [pairs.parts for pairs in networks if pairs.parts]
    part_counts = {len(row) for table in tables for row in table.values()}
    if len(tables) < len(networks) or len(part_counts) > 1:
        return replace(networks[0], differences=differences, parts=None)
    parts = {}
    for seed in seeds:
        rows = [table[seed] for table in tables if seed in table]
        parts[seed] = np.mean(rows, axis=0)
    return replace(networks[0], differences=differences, parts=parts)


def tested(pairs: Pairs) -> Difference:
    """The pairs' mean difference, with its 95% interval."""
    differences = np.array(list(pairs.differences.values()))
    count = len(differences)
    mean = float(differences.mean())
    if count < FEWEST_SEEDS:
        return Difference(mean, count)
    noise = pairs.rounding or FLOAT_NOISE
    seeds_tie = bool(np.ptp(differences) <= noise)
    if pairs.parts:
        table = np.array([pairs.parts[seed] for seed in pairs.differences])
        if np.ptp(table) > noise:
            found = _over_seeds_and_parts(mean, table, pairs.test_per_train, seeds_tie)
            return _with_test(found)
    if seeds_tie:
        beyond_noise = mean if abs(mean) > noise else 0.0
        found = _as_sign_test(beyond_noise, count)
    elif pairs.trimmed:
        found = _trimmed(differences)
    else:
        error = float(differences.std(ddof=1)) / math.sqrt(count)
        found = Difference(mean, count, error=error, freedom=count - 1)
    # Redrawn splits share training rows. This term makes it the corrected resampled t-test (Nadeau and Bengio 2003).
    floor = found.error**2 * count * pairs.test_per_train
    error = math.sqrt(found.error**2 + floor)
    seeds_only = not pairs.parts and not pairs.test_per_train
    return _with_test(replace(found, error=error, floor=floor, seeds_only=seeds_only))


def _over_seeds_and_parts(mean: float, table: np.ndarray, test_per_train: float, seeds_tie: bool) -> Difference:
    """The two-way analysis of variance of a table of seeds by parts, in which both are drawn at random.

    A score may also rest on test rows that the seeds redraw. Then the seeds' term gets the correction for overlap.
    """
    seeds, parts = table.shape
    by_seed = table.mean(axis=1)
    by_part = table.mean(axis=0)
    residuals = table - by_seed[:, None] - by_part + table.mean()
    residual_freedom = (seeds - 1) * (parts - 1)
    # These are the three mean squares.
    seed_square = parts * by_seed.var(ddof=1) * (1 + seeds * test_per_train)
    part_square = seeds * by_part.var(ddof=1)
    residual_square = np.square(residuals).sum() / residual_freedom
    if seeds_tie:
        seed_square = residual_square  # Seeds that differ on other rows tie only by chance, as counts of rows can.
    terms = [(seed_square, seeds - 1)]  # Each has its degrees of freedom.
    if part_square > residual_square:
        terms += [(part_square, parts - 1), (-residual_square, residual_freedom)]
    variance = sum(square for square, _ in terms) / table.size
    floor = max(part_square - residual_square, 0.0) / table.size
    return Difference(mean, seeds, error=math.sqrt(variance), freedom=_satterthwaite(terms), floor=float(floor))


def _trimmed(differences: np.ndarray) -> Difference:
    """The trimmed mean, with Yuen's standard error from the winsorised differences."""
    count = len(differences)
    at_each_end = int(TRIMMED_SHARE * count)
    middle = np.sort(differences)[at_each_end : count - at_each_end]
    winsorised = differences.clip(middle[0], middle[-1])
    kept = len(middle)
    variance = (count - 1) * winsorised.var(ddof=1) / (kept * (kept - 1))
    error = math.sqrt(variance)
    return Difference(float(middle.mean()), count, error=error, freedom=kept - 1, trimmed=at_each_end > 0)


def _as_sign_test(mean: float, count: int) -> Difference:
    """Equal differences say nothing about their spread, since scores that count examples tie by chance.

    They get the standard error at which the t-test agrees with the sign test.
    """
    one_sided_p = 0.5**count  # This is the chance that all differences have this sign.
    t = float(stats.t.isf(one_sided_p, count - 1))
    error = abs(mean) / t
    return Difference(mean, count, error=error, freedom=count - 1, tied=True)


def pooled(differences: Sequence[Difference]) -> Difference:
    """The plain mean of several data sets' tested differences. Its `n` counts the pairs of all."""
    count = len(differences)
    variances = [(difference.error**2, difference.freedom) for difference in differences]
    found = Difference(
        mean=sum(difference.mean for difference in differences) / count,
        n=sum(difference.n for difference in differences),
        error=math.sqrt(sum(variance for variance, _ in variances)) / count,
        freedom=_satterthwaite(variances),
        floor=sum(difference.floor for difference in differences) / count**2,
        seeds_only=any(difference.seeds_only for difference in differences),
        rows_only=any(difference.rows_only for difference in differences),
        trimmed=any(difference.trimmed for difference in differences),
        tied=all(difference.tied for difference in differences),
    )
    return _with_test(found)


def rescaled(difference: Difference, factor: float) -> Difference:
    """A tested difference in another unit."""
    mean = difference.mean * factor
    error = difference.error * factor
    floor = difference.floor * factor**2
    return _with_test(replace(difference, mean=mean, error=error, floor=floor))


def _satterthwaite(terms: Sequence[tuple[float, float]]) -> float:
    """The degrees of freedom of a sum of variances, each of which is given with its own."""
    spread = sum(variance**2 / freedom for variance, freedom in terms)
    if not spread:  # All variances are zero, so any degrees of freedom give the same interval.
        _, first_freedom = terms[0]
        return first_freedom
    total = sum(variance for variance, _ in terms)
    return max(float(total**2 / spread), 1.0)


def _with_test(difference: Difference) -> Difference:
    """The difference with the p-value and the interval that its mean, error and degrees of freedom give."""
    if difference.error:
        t = abs(difference.mean) / difference.error
        p = float(2 * stats.t.sf(t, difference.freedom))
    elif difference.mean:
        p = 0.0
    else:
        p = 1.0
    return _at_level(replace(difference, p=p), alpha=1 - LEVEL)


def corrected(family: Sequence[Difference]) -> list[Difference]:
    """A family of comparisons with Holm's p-values, and intervals that exclude zero just where those are under 0.05.

    Holm tests the smallest of m p-values at 0.05/m, the next at 0.05/(m-1), and stops at the first that fails. Each
    interval has the level of its own step, and those after the stop have the level of the step that failed.
    """
    found = list(family)
    adjusted = holm([difference.p for difference in family])
    ranked = sorted((difference.p, index) for index, difference in enumerate(family) if difference.p is not None)
    undecided = len(ranked)
    for _, index in ranked:
        with_adjusted_p = replace(family[index], p=adjusted[index])
        found[index] = _at_level(with_adjusted_p, alpha=(1 - LEVEL) / undecided)
        if found[index].direction() != "inconclusive":
            undecided -= 1
    return found


def _at_level(difference: Difference, alpha: float) -> Difference:
    margin = float(stats.t.isf(alpha / 2, difference.freedom)) * difference.error
    return replace(difference, interval=(difference.mean - margin, difference.mean + margin))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust p-values by Holm's method. None stands for a comparison without a test, which does not count."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        tests_left = len(ranked) - rank
        highest = max(highest, tests_left * p)  # The adjusted values keep the order of the plain ones.
        highest = min(highest, 1.0)
        adjusted[index] = highest
    return adjusted
