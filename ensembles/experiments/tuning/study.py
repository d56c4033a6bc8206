"""The search on one split. It trains and validates; it never predicts a test example."""

import math
import shutil
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ensembles.config.check import parse_config
from ensembles.config.compose import Resolve
from ensembles.core.console import say, warn
from ensembles.core.errors import Diverged, OutOfTime, UserError, reading
from ensembles.core.metric_table import written
from ensembles.experiments.leases import leased
from ensembles.experiments.tuning.trials import Settings, Trial, best_trial, propose
from ensembles.methods.search import SearchSpace
from ensembles.run import Run
from ensembles.store.atomic import locked, read_json, write_json


@dataclass(frozen=True)
class Study:
    resolve: Resolve
    seed: int
    space: SearchSpace
    metric: str
    source: str
    """This is the hash of the source code."""
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "trials.json"

    def search(self, count: int, restart: bool = False, deadline: float = math.inf) -> list[Trial]:
        """The first `count` trials. Those that are not stored yet are trained, and each is stored as it ends."""
        with locked(self.folder):
            if restart:
                shutil.rmtree(self.folder, ignore_errors=True)
            trials = self._load()
            while len(trials) < count:
                if time.time() >= deadline:
                    raise OutOfTime("The time limit is reached. With more time, the same command goes on from here.")
                settings = self._next_settings(trials)
                valid_metrics = self._validate(settings, deadline)
                trials.append(Trial(settings, valid_metrics))
                self._save(trials)
                shutil.rmtree(self.folder / "checkpoints", ignore_errors=True)
                self._report(trials, count)
        return trials[:count]

    def winner(self, trials: list[Trial]) -> int:
        """The number of the best of these trials."""
        number = best_trial(trials, self.metric)
        if number is None:
            raise UserError(
                f"All {len(trials)} trials diverged. Set train.clip, or fix a lower rate on the command line."
            )
        return number

    def stored(self) -> list[Trial]:
        if not self.file.exists():
            return []
        with reading(self.file):
            content = read_json(self.file)
            return [Trial(**trial) for trial in content["trials"]]

    def _save(self, trials: list[Trial]) -> None:
        entries = [asdict(trial) for trial in trials]
        write_json(self.file, {"source": self.source, "trials": entries})

    def _load(self) -> list[Trial]:
        """The stored trials, of which the user is told."""
        trials = self.stored()
        if trials:
            say(f"seed {self.seed}: {len(trials)} finished trials are stored in {self.folder}.")
            if read_json(self.file)["source"] != self.source:
                warn("The source code has changed since the last of them; force=true starts the search anew.")
        return trials

    def _values(self, settings: Settings) -> dict[str, Any]:
        return self.resolve({"seed": self.seed} | settings)

    def _next_settings(self, trials: list[Trial]) -> Settings:
        if trials:
            return propose(self.space, trials, self.metric, self.seed)
        # The untuned settings go first, so that a search never ends below them on validation data.
        untuned = self._values({})
        return {key: _look_up(untuned, key) for key in self.space}

    def _validate(self, settings: Settings, deadline: float) -> dict[str, float] | None:
        """Train with these settings, and return the validation metrics. A trial that cannot finish has none."""
        try:
            proposed = parse_config(self._values(settings))
        except UserError as error:  # It clashes with a setting on the command line.
            warn(f"Skipping a trial: {error}")
            return None
        with leased(proposed) as config:
            run = replace(Run.of(config), deadline=deadline)
            trainer = run.trainer(self.folder / "checkpoints" / run.id)
            prepared = run.prepare(trainer)
            ensemble = prepared.ensemble
            training = prepared.training
            try:
                config.method.fit(ensemble, training)
                calibration = training.calibration(ensemble)
                task = training.setup.task.calibrated(calibration)
                predictions = training.predict(ensemble, training.valid, task)
                metrics = task.metrics(predictions)
            except Diverged:
                return None
        if self.metric not in metrics:
            raise UserError(f"This run has no validation {self.metric}. Choose --metric from: {', '.join(metrics)}.")
        return metrics

    def _report(self, trials: list[Trial], count: int) -> None:
        last = trials[-1]
        if last.valid:
            score = written(last.valid[self.metric], self.metric)
            outcome = f"valid {self.metric} {score}"
        else:
            outcome = "diverged or skipped"
        if best_trial(trials, self.metric) == len(trials) - 1:
            outcome += ", the best so far"
        say(f"seed {self.seed}, trial {len(trials)}/{count}: {outcome} ({describe(last.settings)})")


def _look_up(values: Any, dotted_key: str) -> Any:
    """The value of a key such as `train.lr` in nested settings."""
    for part in dotted_key.split("."):
        values = values[part]
    return values


def describe(settings: Settings) -> str:
    words = []
    for key, value in settings.items():
        if type(value) is float:
            words.append(f"{key}={value:.3g}")
        else:
            words.append(f"{key}={value}")
    return " ".join(words)
