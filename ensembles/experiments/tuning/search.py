"""What to search for some overrides, and which split's trials a seed may use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from ensembles.config.check import parse_config
from ensembles.config.compose import Resolve, composer
from ensembles.config.overrides import family_of, key_of
from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.experiments.cells import Tuning
from ensembles.experiments.outcome import Tuned
from ensembles.experiments.records import SearchFacts
from ensembles.experiments.tuning.study import Study
from ensembles.experiments.tuning.trials import Settings, Trial
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.run import Run, RunConfig
from ensembles.store.runs import folder_name


@dataclass(frozen=True)
class Search:
    resolve: Resolve
    run: Run
    """This run has the untuned settings."""
    space: SearchSpace
    metric: str
    tuning: Tuning
    base: "Search | None" = None
    """This is the single model's search, whose winner every trial of this one starts from."""

    @classmethod
    def of(cls, overrides: Sequence[str], tuning: Tuning, device: str) -> Self:
        overrides = [*(override for override in overrides if key_of(override) != "device"), f"device={device}"]
        resolve = composer(overrides)
        values = resolve({})
        run = Run.of(parse_config(values))
        select = values["train"]["select"]  # As the data set has it, so that all methods are chosen alike.
        metric, space = run.ranking(tuning.metric, select), _free_space(run, overrides)
        if not run.config.dataset.has_validation():
            name = run.config.dataset.name
            raise UserError(f"{name} has no validation rows to tune on. Hold some out with dataset.valid_share=0.1.")
        base, fixed = None, set(map(key_of, overrides))
        if tuning.base_first and run.config.method.tunes_base_first and not fixed >= OPTIMISER_SPACE.keys():
            common = [override for override in overrides if family_of(override) != "method"]
            base = cls.of([*common, "method=single"], tuning.replace(metric=metric, gate_trials=None), device)
        return cls(resolve, run, space, metric, tuning, base)

    @property
    def trials(self) -> int:
        return self.tuning.gate_trials or self.tuning.trials

    @cached_property
    def folder(self) -> Path:
        config, key = self.run.config, digest(self.run.group, repr(self.space), self.metric)[:12]
        return config.runs / "tuning" / folder_name(config.dataset.name, config.method.name, key)

    def facts(self) -> SearchFacts:
        """The search as a record describes it, without what it chose."""
        space = {
            key: f"{values.low:g} to {values.high:g}" if isinstance(values, LogUniform) else ", ".join(map(str, values))
            for key, values in {**(self.base.space if self.base else {}), **self.space}.items()
        }
        facts: SearchFacts = {"trials": self.tuning.trials, "metric": self.metric, "space": space}
        if self.base:
            facts["gate_trials"] = self.trials
        return facts

    def tuned(self, seed: int, restart: bool = False, deadline: float = math.inf) -> Tuned:
        """Search for this seed's settings, training the trials that are not stored yet."""
        base = self.base.tuned(seed, restart, deadline).settings if self.base else {}
        study = self._study(seed, base)
        return self._best(study, study.search(self.trials, restart, deadline), base)

    def stored(self, seed: int) -> Tuned | None:
        """What `tuned` would give for this seed, if all its trials are stored."""
        base = self.base.stored(seed) if self.base else None
        study = self._study(seed, settings := base.settings if base else {})
        trials = study.stored()[: self.trials]
        return self._best(study, trials, settings) if len(trials) == self.trials and (base or not self.base) else None

    def config(self, seed: int, tuned: Tuned) -> RunConfig:
        return parse_config(self.resolve({"seed": seed} | tuned.settings))

    def split_of(self, seed: int) -> int:
        """The seed on whose split this seed's settings are searched.

        Where seeds redraw the test set, one seed's validation rows are test rows of another, so each has its own.
        """
        return 0 if self.tuning.then_train and not self.run.redraws_test_set else seed

    def _study(self, seed: int, base: Settings) -> Study:
        """The trials for a seed, given what the single model's search chose. Other choices have other trials."""
        seed = self.split_of(seed)
        folder = self.folder / (f"seed{seed}-{digest(base)[:8]}" if base else f"seed{seed}")
        return Study(
            lambda tried: self.resolve(base | dict(tried)), seed, self.space, self.metric, self.run.source, folder
        )

    def _best(self, study: Study, trials: list[Trial], base: Settings) -> Tuned:
        best, (first, *_) = study.winner(trials), trials
        return Tuned(
            settings=base | trials[best].settings,
            trial=best,
            score=(trials[best].valid or {})[self.metric],
            untuned_score=first.valid[self.metric] if first.valid else None,
            folder=str(self.folder),
        )


def _free_space(run: Run, overrides: Sequence[str]) -> SearchSpace:
    """The method's search space, without the keys that the command line sets. A loss that is switched off stays off."""
    method = run.config.method
    fixed = {*map(key_of, overrides), *(f"loss.{name}" for name, weight in run.config.loss if weight == 0)}
    if not method.search_space:
        raise UserError(f"method={method.name} declares no search_space, so there is nothing to tune.")
    if space := {key: values for key, values in method.search_space.items() if key not in fixed}:
        return space
    raise UserError(f"There is nothing to tune: the command line fixes {', '.join(method.search_space)}.")
