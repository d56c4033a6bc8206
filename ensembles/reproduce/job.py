"""One planned run, in whichever process the launcher gives it: tune, train, and leave a compact record."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensembles.config import RunConfig, parse_config
from ensembles.launch.outcome import Outcome
from ensembles.methods.search import LogUniform
from ensembles.reproduce.summaries import summarise
from ensembles.run import Run
from ensembles.store.atomic import locked, read_json, write_json
from ensembles.tuning.search import Search


@dataclass(frozen=True)
class Job:
    overrides: list[str]
    """All but the seed."""
    values: dict[str, Any]
    """The resolved, untuned settings, with the seed."""
    trials: int
    keep_run: bool
    file: str
    """Where the compact record goes."""
    gate_trials: int | None = None
    """For a search's second stage, where that has fewer than `trials`."""

    @classmethod
    def load(cls, planned: Mapping[str, Any]) -> "Job":
        return cls(**read_json(Path(planned["folder"]) / f"{planned['job']}.json"))

    def __call__(self, config: RunConfig, outcome: Outcome) -> None:
        tuning = None
        if self.trials:
            config, tuning = self._tuned(config)
        run = Run.of(config)
        outcome.folder = str(run.folder.path)
        with locked(Path(self.file)):
            if not Path(self.file).exists():
                ours = not run.folder.record()
                write_json(Path(self.file), summarise(run, run.result()) | {"tuning": tuning})
                if ours and not self.keep_run:
                    shutil.rmtree(run.folder.path)

    def _tuned(self, config: RunConfig) -> tuple[RunConfig, dict[str, Any]]:
        others = [override for override in self.overrides if not override.startswith("device=")]
        search = Search.of([*others, f"device={config.device}"], base_first=True)
        seed = config.seed if search.per_split else 0
        chosen = search.tuned(seed, self.gate_trials or self.trials, base_count=self.trials).settings
        tuning = described(search, self.trials, self.gate_trials) | {"chosen": chosen}
        return parse_config(search.resolve({"seed": config.seed} | chosen)), tuning


def described(search: Search, trials: int, gate_trials: int | None) -> dict[str, Any]:
    """A record's `tuning`, without what the search chose."""
    space = {
        key: f"{values.low:g} to {values.high:g}" if isinstance(values, LogUniform) else ", ".join(map(str, values))
        for key, values in search.whole_space.items()
    }
    stages = {"gate_trials": gate_trials or trials} if search.base else {}
    return {"trials": trials, "metric": search.metric, "space": space, **stages}
