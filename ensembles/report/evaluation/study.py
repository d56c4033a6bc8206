"""The measurements of the contenders on one data set, pooled over seeds and compared by the one verdict rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from ensembles.experiments.evaluation.measure import TEST, Condition, Cuts, Measurements
from ensembles.experiments.evaluation.shifts import SEVERITIES
from ensembles.experiments.inventory import used_settings
from ensembles.experiments.scores import RunGroup, Scores
from ensembles.report.blocks.columns import Column
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.report.leaderboard.family import Family
from ensembles.report.leaderboard.provenance import board_facts
from ensembles.report.statistics import FEWEST_SEEDS, Difference, pairs_of, tested
from ensembles.report.tables.lists import unique

CLASS_OOD_SCORES = {"": "1 − max p", "_entropy": "entropy", "_information": "mutual information"}
NUMBER_OOD_SCORES = {"": "predicted sd", "_model_sd": "members' disagreement"}
"""These are the out-of-distribution scores, by their metrics' suffixes."""
NEW_DATA = "data"
OUT_OF_DISTRIBUTION = "strangers"
"""These two kinds of conditions are named after their flags."""
VIEW = "evaluated"


def kind_of(condition: Condition) -> str:
    """It is "test", `NEW_DATA`, `OUT_OF_DISTRIBUTION` or a shift's name."""
    kind, _, _ = condition.data.partition(":")  # Among several sources, each has its name after a colon.
    return kind


@dataclass(frozen=True)
class Quantity:
    """One number for each run: a metric's mean over some sets of examples."""

    title: str
    metric: str
    conditions: tuple[Condition, ...]
    less_clean: bool = False
    """Whether the metric on the clean test rows is subtracted."""

    def of(self, run: Measurements) -> float | None:
        values = []
        for condition in self.conditions:
            if condition not in run or self.metric not in run[condition].metrics:
                return None
            values.append(run[condition].metrics[self.metric])
        if self.less_clean:
            return fmean(values) - run[TEST].metrics[self.metric]
        return fmean(values)

    def parts_of(self, run: Measurements, recorded: Mapping[str, list[float]]) -> list[float] | None:
        """The quantity's pseudo-values: the same mean and difference as in `of`, taken part by part.

        `recorded` has the pseudo-values of the run's own test scores.
        """
        rows = []
        conditions = list(self.conditions)
        if self.less_clean:
            conditions.append(TEST)
        for condition in conditions:
            values = run[condition].parts.get(self.metric)
            if values is None and condition == TEST:
                values = recorded.get(self.metric)
            if values is None:
                return None
            rows.append(values)
        if self.less_clean:
            *shifted, clean = rows
            change = np.mean(shifted, axis=0) - clean
            return change.tolist()
        return np.mean(rows, axis=0).tolist()

    @property
    def kind(self) -> str:
        """The kind of examples that it is measured on."""
        return kind_of(self.conditions[0])


def has_verdicts(board: Board) -> bool:
    return len(board.ranked) > 1 and len(board.seeds) >= FEWEST_SEEDS


def cuts_of(boards: Sequence[Board]) -> Cuts:
    """The cut of the test rows for each run that will get verdicts. The others are spared the time of scoring parts."""
    cuts = {}
    for board in filter(has_verdicts, boards):
        for contender in board.ranked:
            for record in contender.scores.records.values():
                cuts[record["run"]] = board.cut
    return cuts


def refitted_board(group: RunGroup, measured: Mapping[str, Measurements]) -> Board:
    """A board for runs without test rows. Their scores on the first new data stand in for those."""
    scores = group.scores()
    config = group.first["config"]
    for record in scores.records.values():
        measurements = measured[record["run"]]
        first_data = next(iter(measurements.values()))
        record["scores"]["test"] = first_data.metrics
    settings = used_settings(config, group.first["group"])
    contender = Contender(group.method, scores, K=config["K"], settings=settings)
    facts = board_facts([group], [contender], reductions={})
    return Board([contender], "nll", facts)


@dataclass(frozen=True)
class Study:
    board: Board
    measured: Mapping[str, Measurements]
    """Each run's measurements are here, by its id."""
    sources: Mapping[Condition, str]
    """The page calls each file or data set by this name."""

    @cached_property
    def metric(self) -> str:
        """The score that says how good the answers are, whatever their uncertainty."""
        if self.board.numeric:
            return "rmse"
        return "f1" if self.tagging else "accuracy"

    @property
    def tagging(self) -> bool:
        return self.board.contenders[0].has("recall")

    @property
    def main_metrics(self) -> list[str]:
        calibration = "coverage" if self.board.numeric else "ece"
        return [self.metric, "nll", calibration]

    @property
    def ood_scores(self) -> dict[str, str]:
        return NUMBER_OOD_SCORES if self.board.numeric else CLASS_OOD_SCORES

    @property
    def has_scaled_scores(self) -> bool:
        return "nll_scaled" in self.metrics_on(self.labelled[0])

    @cached_property
    def contenders(self) -> list[Contender]:
        """From the best on the clean test rows on, with oracles last."""
        return replace(self.board, metric=self.metric).listed

    @cached_property
    def rivals(self) -> list[Contender]:
        return [contender for contender in self.contenders if contender in self.board.ranked]

    @cached_property
    def references(self) -> list[Contender]:
        """Those that `--against` names, or else the usual ones, or else the best on the clean test rows."""
        if self.board.references:
            return self.board.references
        return self.rivals[:1]

    @cached_property
    def conditions(self) -> list[Condition]:
        conditions: list[Condition] = []
        for contender in self.rivals:
            for run in self.runs(contender).values():
                conditions += run.keys()
        return unique(conditions)

    @property
    def tested(self) -> bool:
        """False for runs that were refitted on their test rows."""
        return TEST in self.conditions

    @property
    def labelled(self) -> list[Condition]:
        """The clean test rows, if there are any, and then the new data."""
        clean = [TEST] if self.tested else []
        return [*clean, *self.of_kind(NEW_DATA)]

    @property
    def shifts(self) -> list[str]:
        return unique(condition.data for condition in self.conditions if condition.severity)

    def of_kind(self, kind: str) -> list[Condition]:
        """The conditions of `NEW_DATA`, or those that are `OUT_OF_DISTRIBUTION`."""
        return [condition for condition in self.conditions if kind_of(condition) == kind]

    def shifted(self, names: Sequence[str] = (), severities: Sequence[int] = SEVERITIES) -> tuple[Condition, ...]:
        """These shifts at these severities. By default that is all of them."""
        names = names or self.shifts
        conditions = []
        for name in names:
            conditions += [Condition(name, severity) for severity in severities]
        return tuple(conditions)

    def runs(self, contender: Contender) -> dict[int, Measurements]:
        records = contender.scores.records
        return {seed: self.measured[records[seed]["run"]] for seed in sorted(records)}

    def metrics_on(self, condition: Condition) -> list[str]:
        """Every metric that some run has on these examples."""
        names: list[str] = []
        for contender in self.contenders:
            for run in self.runs(contender).values():
                if condition in run:
                    names += run[condition].metrics.keys()
        return unique(names)

    def size(self, condition: Condition) -> int:
        runs = self.runs(self.rivals[0])
        first_run = next(iter(runs.values()))
        return first_run[condition].size

    def metric_of(self, quantity: Quantity) -> str:
        """The quantity's row in the table of metrics."""
        if quantity.metric == "aurc" and self.board.numeric:
            return "aurc_of_numbers"
        return quantity.metric

    def scores(self, contender: Contender, quantity: Quantity) -> Scores:
        """The contender's records, with the quantity as a further view among their scores."""
        name = self.metric_of(quantity)
        records = {}
        for seed, run in self.runs(contender).items():
            record = contender.scores.records[seed].copy()
            value = quantity.of(run)
            view = {} if value is None else {name: value}
            record["scores"] = record["scores"] | {VIEW: view}
            records[seed] = record
        return Scores(records, name, VIEW)

    def column(self, quantity: Quantity) -> Column:
        return Column(
            quantity.title,
            self.metric_of(quantity),
            scores=lambda contender: self.scores(contender, quantity),
            rivals=self.rivals,
            against=lambda reference: self.family(quantity).against(reference),
        )

    def family(self, quantity: Quantity) -> Family[Contender]:
        """Each rival against each reference, on the seeds that both have."""
        if quantity not in self._families:
            scores = {rival: self._with_parts(rival, quantity) for rival in self.rivals}

            def compare(first: Contender, second: Contender) -> Difference | None:
                pairs = pairs_of(scores[first], scores[second])
                if pairs is None:
                    return None
                if quantity.kind == OUT_OF_DISTRIBUTION:
                    # These examples are told from the test rows, which may be redrawn.
                    pairs = replace(pairs, test_per_train=self.board.test_per_train)
                return tested(pairs)

            self._families[quantity] = Family(self.rivals, self.references, compare)
        return self._families[quantity]

    @cached_property
    def _families(self) -> dict[Quantity, Family[Contender]]:
        return {}

    def _with_parts(self, contender: Contender, quantity: Quantity) -> Scores:
        """The quantity's scores, ready for a test."""
        scores = self.scores(contender, quantity)
        runs = self.runs(contender)
        for seed in scores.values:
            record = scores.records[seed]
            if quantity.kind in (NEW_DATA, OUT_OF_DISTRIBUTION):  # These examples are the same for every seed.
                record["data"] = record["data"] | {"redrawn": False}
            if not record["data"]["redrawn"] and len(runs) >= FEWEST_SEEDS:
                recorded = record.get("parts", {}).get("test", {})
                parts = quantity.parts_of(runs[seed], recorded)
                by_metric = {} if parts is None else {scores.metric: parts}
                record["parts"] = {VIEW: by_metric}
        return scores

    def curves(self, contender: Contender, name: str, conditions: Sequence[Condition]) -> list[np.ndarray]:
        """This curve for each seed and each of these conditions. There are none unless all of them have it."""
        found = []
        for run in self.runs(contender).values():
            for condition in conditions:
                if condition not in run or name not in run[condition].curves:
                    return []
                found.append(run[condition].curves[name])
        return found
