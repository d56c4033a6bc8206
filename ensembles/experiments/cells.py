"""An experiment is cells times seeds. A paper's table, `compare`, `tune` and `-m` are four ways to write cells."""

from collections.abc import Sequence
from dataclasses import dataclass

from ensembles.config.overrides import key_of, values_of
from ensembles.core.component import Options
from ensembles.core.errors import UserError


class Tuning(Options):
    """A search on validation data that comes before a cell's runs."""

    trials: int
    gate_trials: int | None = None
    """The search for a gate has this many trials, where that differs from the base model's `trials`."""
    metric: str | None = None
    """The default is the metric by which the data set's recipe chooses epochs."""
    base_first: bool = True
    """A method whose search space is a gate's alone then starts from the single model's best settings."""
    then_train: bool = True
    """Without it, the search is all that the cell does."""


@dataclass(frozen=True)
class Cell:
    """Runs that differ in their seed alone."""

    overrides: tuple[str, ...]
    seeds: tuple[int, ...]
    tuning: Tuning | None = None


def take_seeds(sweep: Sequence[str]) -> tuple[list[str], tuple[int, ...]]:
    """Split a sweep into its other overrides and the seeds that it names, which may be none."""
    others = [override for override in sweep if key_of(override) != "seed"]
    seed_overrides = [override for override in sweep if key_of(override) == "seed"]
    if not seed_overrides:
        return others, ()
    last = seed_overrides[-1]  # As with any key, the last override wins.
    seeds = values_of(last)
    for seed in seeds:
        if type(seed) is not int or seed < 0:  # `isinstance` would let true and false pass.
            raise UserError(f"{last} should be a list of seeds, such as seed=0,1,2 or seed=range(10).")
    distinct_seeds = tuple(dict.fromkeys(seeds))
    return others, distinct_seeds
