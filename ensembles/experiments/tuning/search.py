"""What to search for some overrides, and which split's trials a seed may use."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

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
        overrides = [override for override in overrides if key_of(override) != "device"]
        overrides.append(f"device={device}")
        resolve = composer(overrides)
        values = resolve({})
        run = Run.of(parse_config(values))
        select = values["train"]["select"]  # As the data set has it, so that all methods are chosen alike.
        metric = run.ranking(tuning.metric, select)
        space = _free_space(run, overrides)
        if not run.config.dataset.has_validation():
            name = run.config.dataset.name
            raise UserError(f"{name} has no validation rows to tune on. Hold some out with dataset.valid_share=0.1.")

        fixed_keys = {key_of(override) for override in overrides}
        base_has_free_keys = any(key not in fixed_keys for key in OPTIMISER_SPACE)
        base = None
        if tuning.base_first and run.config.method.tunes_base_first and base_has_free_keys:
            common = [override for override in overrides if family_of(override) != "method"]
            base_tuning = tuning.replace(metric=metric, gate_trials=None)
            base = cls.of([*common, "method=single"], base_tuning, device)
        return cls(resolve, run, space, metric, tuning, base)

    @property
    def trials(self) -> int:
        return self.tuning.gate_trials or self.tuning.trials

    @cached_property
    def folder(self) -> Path:
        config = self.run.config
        key = digest(self.run.group, repr(self.space), self.metric)[:12]
        return config.runs / "tuning" / folder_name(config.dataset.name, config.method.name, key)

    def facts(self) -> SearchFacts:
        """The search as a record describes it, without what it chose."""
        space: dict[str, str] = {}
        if self.base:
            space |= _in_words(self.base.space)
        space |= _in_words(self.space)
        facts: SearchFacts = {"trials": self.tuning.trials, "metric": self.metric, "space": space}
        if self.base:
            facts["gate_trials"] = self.trials
        return facts

    def tuned(self, seed: int, restart: bool = False, deadline: float = math.inf) -> Tuned:
        """Search for this seed's settings, training the trials that are not stored yet."""
        base_settings: Settings = {}
        if self.base:
            base_settings = self.base.tuned(seed, restart, deadline).settings
        study = self._study(seed, base_settings)
        trials = study.search(self.trials, restart, deadline)
        return self._best(study, trials, base_settings)

    def stored(self, seed: int) -> Tuned | None:
        """What `tuned` would give for this seed, if all its trials are stored."""
        base_settings: Settings = {}
        if self.base:
            base_result = self.base.stored(seed)
            if base_result is None:
                return None
            base_settings = base_result.settings
        study = self._study(seed, base_settings)
        trials = study.stored()[: self.trials]
        if len(trials) < self.trials:
            return None
        return self._best(study, trials, base_settings)

    def config(self, seed: int, tuned: Tuned) -> RunConfig:
        values = self.resolve({"seed": seed} | tuned.settings)
        return parse_config(values)

    def split_of(self, seed: int) -> int:
        """The seed on whose split this seed's settings are searched.

        Where seeds redraw the test set, one seed's validation rows are test rows of another, so each has its own.
        """
        if self.tuning.then_train and not self.run.redraws_test_set:
            return 0
        return seed

    def _study(self, seed: int, base_settings: Settings) -> Study:
        """The trials for a seed, given what the single model's search chose. Other choices have other trials."""
        split_seed = self.split_of(seed)
        name = f"seed{split_seed}"
        if base_settings:
            name += "-" + digest(base_settings)[:8]

        def resolve(tried: Mapping[str, Any]) -> dict[str, Any]:
            return self.resolve(base_settings | dict(tried))

        return Study(resolve, split_seed, self.space, self.metric, self.run.source, self.folder / name)

    def _best(self, study: Study, trials: list[Trial], base_settings: Settings) -> Tuned:
        number = study.winner(trials)
        best = trials[number]
        assert best.valid is not None  # A trial that diverged never wins.
        untuned = trials[0]
        untuned_score = untuned.valid[self.metric] if untuned.valid else None
        return Tuned(
            settings=base_settings | best.settings,
            trial=number,
            score=best.valid[self.metric],
            untuned_score=untuned_score,
            folder=str(self.folder),
        )


def _free_space(run: Run, overrides: Sequence[str]) -> SearchSpace:
    """The method's search space, without the keys that the command line sets. A loss that is switched off stays off."""
    method = run.config.method
    if not method.search_space:
        raise UserError(f"method={method.name} declares no search_space, so there is nothing to tune.")
    fixed_keys = {key_of(override) for override in overrides}
    for name, weight in run.config.loss:
        if weight == 0:
            fixed_keys.add(f"loss.{name}")
    space = {key: values for key, values in method.search_space.items() if key not in fixed_keys}
    if not space:
        raise UserError(f"There is nothing to tune: the command line fixes {', '.join(method.search_space)}.")
    return space


def _in_words(space: SearchSpace) -> dict[str, str]:
    """Each key's range or choices, as a page shows them."""
    texts = {}
    for key, values in space.items():
        if isinstance(values, LogUniform):
            texts[key] = f"{values.low:g} to {values.high:g}"
        else:
            texts[key] = ", ".join(str(value) for value in values)
    return texts
