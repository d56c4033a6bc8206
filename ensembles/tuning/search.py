"""What to search for some overrides, and which split's trials a seed may use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ensembles.cli import composer
from ensembles.config import parse_config
from ensembles.errors import UserError
from ensembles.methods.search import SearchSpace
from ensembles.run import Run
from ensembles.store.digest import digest
from ensembles.store.runs import folder_name
from ensembles.tuning.study import Resolve, Study


@dataclass(frozen=True)
class Search:
    resolve: Resolve
    run: Run
    """With the untuned settings."""
    space: SearchSpace
    metric: str

    @classmethod
    def of(cls, overrides: Sequence[str], metric: str | None = None) -> "Search":
        resolve = composer(overrides)
        values = resolve({})
        run = Run.of(parse_config(values))
        select = values["train"]["select"]  # As the data set has it, so that all methods are chosen alike.
        return cls(resolve, run, _free_space(run, overrides), metric or ("nll" if select == "last" else select))

    @cached_property
    def folder(self) -> Path:
        config, key = self.run.config, digest(self.run.group, repr(self.space), self.metric)[:12]
        return config.runs / "tuning" / folder_name(config.dataset.name, config.method.name, key)

    @property
    def per_split(self) -> bool:
        """If so, one seed's validation rows are test rows of another, which must not use what was chosen on them."""
        return self.run.redraws_test_set

    def study(self, seed: int) -> Study:
        return Study(self.resolve, seed, self.space, self.metric, self.run.source, self.folder / f"seed{seed}")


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
