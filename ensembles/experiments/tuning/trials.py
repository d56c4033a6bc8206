"""Trials, and how Optuna picks the next one.

A proposal depends on the finished trials and on a seed alone. So a search keeps no state but its list of trials, and
one that was interrupted ends exactly as if it had not been.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ensembles.core.errors import require
from ensembles.core.metric_table import sign
from ensembles.core.seeding import derive
from ensembles.methods.search import LogUniform, SearchSpace

Settings = dict[str, Any]
"""A value for each key of a search space."""


@dataclass(frozen=True)
class Trial:
    settings: Settings
    valid: dict[str, float] | None
    """These are the validation metrics, or None if training diverged."""

    def cost(self, metric: str) -> tuple[float, float] | None:
        """A key by which the best trial sorts first. As among a run's epochs, a tie goes to the lower NLL."""
        if self.valid is None:
            return None
        lower_is_better = -sign(metric) * self.valid[metric]
        tie_breaker = self.valid.get("nll", 0.0)
        return lower_is_better, tie_breaker


def best_trial(trials: Sequence[Trial], metric: str) -> int | None:
    """The number of the best trial, or None if all of them diverged."""
    costs = {}
    for number, trial in enumerate(trials):
        cost = trial.cost(metric)
        if cost is not None:
            costs[number] = cost
    if not costs:
        return None
    return min(costs, key=lambda number: costs[number])


def propose(space: SearchSpace, trials: Sequence[Trial], metric: str, seed: int) -> Settings:
    """The next settings to try, from Optuna's tree-structured Parzen estimator."""
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    distributions = {}
    for key, values in space.items():
        if isinstance(values, LogUniform):
            distributions[key] = optuna.distributions.FloatDistribution(values.low, values.high, log=True)
        else:
            distributions[key] = optuna.distributions.CategoricalDistribution(values)

    sampler_seed = derive(seed, "tune", len(trials)) % 2**32  # The sampler takes 32 bits.
    sampler = optuna.samplers.TPESampler(seed=sampler_seed)
    study = optuna.create_study(sampler=sampler)
    for trial in trials:
        is_in_space = all(_holds(values, trial.settings[key]) for key, values in space.items())
        if not is_in_space:
            continue
        cost = trial.cost(metric)
        if cost is None:
            # The sampler counts a pruned trial among the worst, and would ignore a failed one.
            outcome = {"state": optuna.trial.TrialState.PRUNED}
        else:
            value, _tie_breaker = cost
            outcome = {"value": value}
        past_trial = optuna.trial.create_trial(params=trial.settings, distributions=distributions, **outcome)
        study.add_trial(past_trial)
    return study.ask(distributions).params


def _holds(values: LogUniform | tuple[float | str, ...], value: Any) -> bool:
    """Whether a range or a list of choices holds the value. The untuned settings of trial 0 may lie outside."""
    if isinstance(values, LogUniform):
        return value is not None and values.low <= value <= values.high
    return value in values
