"""What to search for some overrides, and which split's trials a seed may use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ensembles.cli import composer
from ensembles.config import parse_config
from ensembles.errors import UserError
from ensembles.methods.search import OPTIMISER_SPACE, SearchSpace
from ensembles.run import Run
from ensembles.store.digest import digest
from ensembles.store.runs import folder_name
from ensembles.tuning.study import Resolve, Study
from ensembles.tuning.trials import Settings, Trial


@dataclass(frozen=True)
class Search:
    resolve: Resolve
    run: Run
    """With the untuned settings."""
    space: SearchSpace
    metric: str
    base: "Search | None" = None
    """The single model's search, whose winner every trial of this one starts from."""

    @classmethod
    def of(cls, overrides: Sequence[str], metric: str | None = None, base_first: bool = False) -> "Search":
        """`base_first` applies to the methods whose own trials leave the optimiser's settings alone."""
        resolve = composer(overrides)
        values = resolve({})
        run = Run.of(parse_config(values))
        select = values["train"]["select"]  # As the data set has it, so that all methods are chosen alike.
        metric, space = metric or ("nll" if select == "last" else select), _free_space(run, overrides)
        base, fixed = None, set(map(key_of, overrides))
        if base_first and run.config.method.tunes_base_first and not fixed >= OPTIMISER_SPACE.keys():
            common = [override for override in overrides if key_of(override).partition(".")[0] != "method"]
            base = cls.of([*common, "method=single"], metric)
        return cls(resolve, run, space, metric, base)

    @property
    def whole_space(self) -> SearchSpace:
        """The keys of both stages."""
        return {**(self.base.space if self.base else {}), **self.space}

    @cached_property
    def folder(self) -> Path:
        config, key = self.run.config, digest(self.run.group, repr(self.space), self.metric)[:12]
        return config.runs / "tuning" / folder_name(config.dataset.name, config.method.name, key)

    @property
    def per_split(self) -> bool:
        """If so, one seed's validation rows are test rows of another, which must not use what was chosen on them."""
        return self.run.redraws_test_set

    def study(self, seed: int, base: Settings | None = None) -> Study:
        """`base` is what the single model's search chose for this seed. Other choices have other trials."""
        folder = self.folder / (f"seed{seed}-{digest(base)[:8]}" if base else f"seed{seed}")
        fixed = base or {}
        return Study(lambda tried: self.resolve(fixed | tried), seed, self.space, self.metric, self.run.source, folder)

    def tuned(self, seed: int, count: int, restart: bool = False, base_count: int | None = None) -> "Tuned":
        """Search this seed's split, with `count` trials in each stage unless `base_count` is given."""
        base = self.base.tuned(seed, base_count or count, restart).settings if self.base else {}
        study = self.study(seed, base)
        trials = study.search(count, restart)
        winner = study.winner(trials)
        return Tuned(study, trials, winner, base | trials[winner].settings)


class Tuned(NamedTuple):
    """The outcome of a search on one split."""

    study: Study
    trials: list[Trial]
    winner: int
    """The best trial's number."""
    settings: Settings
    """All that was chosen, the base model's settings included."""


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _free_space(run: Run, overrides: Sequence[str]) -> SearchSpace:
    """The method's search space, without the keys that the command line sets. A loss that is switched off stays off."""
    method = run.config.method
    fixed = {*map(key_of, overrides), *(f"loss.{name}" for name, weight in run.config.loss if weight == 0)}
    if not method.search_space:
        raise UserError(f"method={method.name} declares no search_space, so there is nothing to tune.")
    if space := {key: values for key, values in method.search_space.items() if key not in fixed}:
        return space
    raise UserError(f"There is nothing to tune: the command line fixes {', '.join(method.search_space)}.")
