"""Trials, and how Optuna picks the next one.

A proposal depends on the finished trials and on a seed alone. So a search keeps no state but its list of trials, and
one that was interrupted ends exactly as if it had not been.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ensembles.core.errors import require
from ensembles.core.metrics import sign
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
        return -sign(metric) * self.valid[metric], self.valid.get("nll", 0.0)


def best_trial(trials: Sequence[Trial], metric: str) -> int | None:
    """The number of the best trial, or None if all of them diverged."""
    costs = {number: cost for number, trial in enumerate(trials) if (cost := trial.cost(metric)) is not None}
    return min(costs, key=costs.__getitem__, default=None)


def propose(space: SearchSpace, trials: Sequence[Trial], metric: str, seed: int) -> Settings:
    """The next settings to try, from Optuna's tree-structured Parzen estimator."""
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = {
        key: optuna.distributions.FloatDistribution(values.low, values.high, log=True)
        if isinstance(values, LogUniform)
        else optuna.distributions.CategoricalDistribution(values)
        for key, values in space.items()
    }
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=derive(seed, "tune", len(trials)) % 2**32))
    for trial in trials:
        if all(_holds(values, trial.settings[key]) for key, values in space.items()):
            cost = trial.cost(metric)
            # The sampler counts a pruned trial among the worst, and would ignore a failed one.
            outcome = {"value": cost[0]} if cost else {"state": optuna.trial.TrialState.PRUNED}
            study.add_trial(optuna.trial.create_trial(params=trial.settings, distributions=distributions, **outcome))
    return study.ask(distributions).params


def _holds(values: LogUniform | tuple[float | str, ...], value: Any) -> bool:
    """The untuned settings, which are trial 0, may lie outside the space."""
    if isinstance(values, LogUniform):
        return value is not None and values.low <= value <= values.high
    return value in values
