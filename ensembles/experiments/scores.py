"""What an experiment gives: each cell's scores by seed, be they from run folders or from committed records."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ensembles.config.overrides import key_of
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.parts import parts_in
from ensembles.experiments.records import DataFacts, Record, record_of
from ensembles.store.runs import RunFolder, RunRecord


@dataclass(frozen=True)
class Scores:
    """One cell's records by seed, read for one metric."""

    records: Mapping[int, Record]
    metric: str = "accuracy"
    view: str = "test"
    """This names the split, or another way to combine the members, among a record's `scores`."""
    scale: float = 1.0
    """Records hold fractions, so 100 gives per cent."""

    def on(self, metric: str) -> Self:
        return replace(self, metric=metric)

    @cached_property
    def values(self) -> dict[int, float]:
        """The score of each seed that has one."""
        values = {}
        for seed, record in self.records.items():
            scores = record["scores"].get(self.view, {})
            if scores.get(self.metric) is not None:
                values[seed] = self.scale * scores[self.metric]
        return values

    def parts(self, seed: int) -> np.ndarray | None:
        """A seed's pseudo-values for the parts of a fixed test set, if its record has them."""
        by_view = self.records[seed].get("parts", {})
        by_metric = by_view.get(self.view, {})
        values = by_metric.get(self.metric)
        if values is None:
            return None
        return self.scale * np.array(values)

    @property
    def numeric(self) -> bool:
        """Whether the runs predict numbers, and not classes."""
        return any("rmse" in scores for scores in self.first["scores"].values())

    @property
    def complete(self) -> bool:
        """Whether every seed has this metric."""
        return len(self.values) == len(self.records)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values.values())

    @property
    def sd(self) -> float | None:
        """The sample standard deviation, which one seed does not have."""
        if len(self.values) < 2:
            return None
        return statistics.stdev(self.values.values())

    @property
    def first(self) -> Record:
        """The record of the lowest seed."""
        return self.records[min(self.records)]

    @property
    def data(self) -> DataFacts:
        """These are the first seed's. With folds or groups, the other seeds' splits may have other sizes."""
        return self.first["data"]

    @property
    def test_per_train(self) -> float:
        """The ratio of test to training examples over all seeds, where those redraw the test set, and otherwise 0."""
        if not self.data["redrawn"]:
            return 0.0
        sizes_by_seed = [record["data"]["sizes"] for record in self.records.values()]
        test_examples = sum(sizes["test"] for sizes in sizes_by_seed)
        training_examples = sum(sizes["train"] for sizes in sizes_by_seed)
        return test_examples / training_examples

    @property
    def weights(self) -> float:
        """The mean number of trainable weights, since tuning and early stopping can change it from seed to seed."""
        return statistics.fmean(record["params"]["trainable"] for record in self.records.values())

    @property
    def seconds(self) -> float:
        """The median time to train one run, without its tuning."""
        return statistics.median(record["seconds"] for record in self.records.values())


class Finished(NamedTuple):
    """A finished run, with the settings that were given to ask for it."""

    folder: RunFolder
    record: RunRecord
    asked: Mapping[str, str]


@dataclass(frozen=True)
class RunGroup:
    """Finished runs that differ in their seed alone."""

    runs: Mapping[int, Finished]
    asked: Mapping[str, str]
    """These are the settings that asked for them. One that made no difference to the runs is left out."""

    @property
    def first(self) -> RunRecord:
        first_run = next(iter(self.runs.values()))
        return first_run.record

    @property
    def method(self) -> str:
        return self.first["config"]["method"]["name"]

    @property
    def splitting(self) -> Mapping[str, float | None]:
        """Runs on data of one fingerprint have the same splits, seed by seed, if this is equal.

        It is the splits' sizes or, where those depend on the seed, the settings that decide them.
        """
        dataset = self.first["config"]["dataset"]
        if dataset.get("folds"):
            return {name: dataset.get(name) for name in ("valid_share", "limit")}
        data = self.first["data"]
        names_a_group = dataset.get("group") not in (None, "none")
        if data.get("grouped") or names_a_group:
            return {name: dataset.get(name) for name in ("valid_share", "test_share", "limit")}
        return data["sizes"]

    def scores(self, redrawn: bool = False) -> Scores:
        records = {}
        for seed, run in self.runs.items():
            records[seed] = record_of(run.record, redrawn)
            test_metrics = run.record["metrics"]["test"]
            records[seed]["parts"] = {"test": parts_in(run.folder, test_metrics)}
        return Scores(records)


def finished_runs(outcomes: Iterable[Outcome]) -> list[Finished]:
    """The runs that these jobs have left."""
    runs = []
    for outcome in outcomes:
        if outcome.error or not outcome.folder:
            continue
        folder = RunFolder(Path(outcome.folder))
        record = folder.record()
        if record:
            runs.append(Finished(folder, record, _as_typed(outcome.overrides)))
    return runs


def _as_typed(overrides: Sequence[str]) -> dict[str, str]:
    """Each key's value as the user typed it, which is how a report shows it: 1e-3, and not 0.001."""
    texts = {}
    for override in overrides:
        _, _, text = override.partition("=")
        texts[key_of(override)] = text
    return texts


def grouped(runs: Sequence[Finished]) -> list[RunGroup]:
    """Gather the runs that differ in their seed alone. A run that was asked for twice counts once."""
    by_group: dict[str, list[Finished]] = {}
    for run in runs:
        by_group.setdefault(run.record["group"], []).append(run)
    groups = []
    for alike in by_group.values():
        by_seed = {run.record["config"]["seed"]: run for run in alike}
        agreed = {}
        for key, text in alike[0].asked.items():
            if key != "seed" and all(run.asked.get(key) == text for run in alike):
                agreed[key] = text
        groups.append(RunGroup(by_seed, agreed))
    return groups
