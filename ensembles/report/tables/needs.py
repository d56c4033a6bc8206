"""What would settle an open line: about how many seeds and hours, or that no number of seeds can."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scipy import stats

from ensembles.report.statistics import LEVEL, Difference, pooled

POWER = 0.8
MOST_SEEDS = 10_000


def seeds_to_settle(differences: Sequence[Difference], effect: float) -> int | None:
    """The seeds on each data set that would tell this effect from zero, or None if the rows' own noise is too large.

    They must give a test the chance `POWER` of finding the effect, and must also shrink today's interval until it
    leaves out zero or the effect.
    """
    mean = pooled(differences).mean
    widest_margin = max(abs(mean), abs(mean - effect))
    seeds = min(difference.n for difference in differences)
    while seeds < MOST_SEEDS:
        seeds = max(seeds + 1, math.ceil(1.1 * seeds))  # Steps of a tenth are enough for a rough figure.
        future = pooled([_with_seeds(difference, seeds) for difference in differences])
        margin = stats.t.isf((1 - LEVEL) / 2, future.freedom) * future.error
        smallest_findable_effect = margin + stats.t.ppf(POWER, future.freedom) * future.error
        if smallest_findable_effect <= abs(effect) and margin < widest_margin:
            return seeds
    return None


def _with_seeds(difference: Difference, seeds: int) -> Difference:
    """The same difference as more seeds would measure it: their part of the variance shrinks, and the floor stays."""
    if seeds <= difference.n:
        return difference
    variance_of_seeds = max(difference.error**2 - difference.floor, 0.0)
    variance = variance_of_seeds * difference.n / seeds + difference.floor
    return replace(difference, n=seeds, error=math.sqrt(variance), freedom=seeds - 1)


def needs(differences: Sequence[Difference], seconds_per_seed: Sequence[float] | None, published: float | None) -> str:
    """What the mean of these data sets' differences needs. Without a published effect, the measured one stands in."""
    if published:
        effect = published
        what = "the published effect"
    else:
        effect = pooled(differences).mean
        what = "an effect of this size"
    seeds = seeds_to_settle(differences, effect)
    if seeds is None:
        return f"no number of seeds can tell {what} from zero with so few test rows"
    wanted = f"about {_roughly(seeds)} seeds"
    if len(differences) > 1:
        wanted += " on each data set"
    if seconds_per_seed is not None:
        added = [max(seeds - difference.n, 0) for difference in differences]
        seconds_by_dataset = [count * seconds for count, seconds in zip(added, seconds_per_seed, strict=True)]
        hours = sum(seconds_by_dataset) / 3600
        wanted += f" ({_duration(hours)} more)"
    return f"{wanted} to tell {what} from zero"


def _duration(hours: float) -> str:
    if hours < 1:
        return "under 1 hour"
    rounded = _roughly(hours)
    if rounded == "1":
        return "1 hour"
    return f"{rounded} hours"


def _roughly(number: float) -> str:
    two_digits = float(f"{number:.2g}")
    return f"{two_digits:,g}"
