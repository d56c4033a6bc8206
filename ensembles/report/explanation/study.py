"""The members of each contender on one data set, over its seeds. One seed's predictions are in memory at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ensembles.core.predictions import Predictions
from ensembles.experiments.records import Record
from ensembles.experiments.scores import Scores
from ensembles.report.explanation.members import QUARTERS, Members, squared_errors, subset_sizes
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.report.leaderboard.family import Family
from ensembles.report.statistics import Difference, compared_at_any_seeds, corrected

TERMS = ("squared_error", "member_error", "diversity", "gate_gain")
Load = Callable[[Contender, int], Predictions]
"""This reads a contender's test predictions for a seed, with each row's part."""


@dataclass(frozen=True, eq=False)
class Explained:
    """What was measured of one contender's members, over its seeds."""

    contender: Contender
    records: Mapping[int, Record]
    """Their views are `terms`, `own`, `averaged`, `oracle`, and the number of members in a plain mean."""
    members: int
    """This is the fewest that any seed has."""
    variance: float | None
    """It needs the same members on the same test rows in two or more seeds."""
    has_gate: bool
    routing: Mapping[int, np.ndarray]
    """Where weights depend on the example, each seed has its `weights_by_class` here."""

    @property
    def name(self) -> str:
        return self.contender.label

    def scores(self, view: str | int, metric: str) -> Scores:
        return Scores(self.records, metric, str(view))

    def term(self, name: str) -> float:
        return self.scores("terms", name).mean

    @property
    def bias(self) -> float | None:
        return None if self.variance is None else self.term("member_error") - self.variance

    def sizes(self, metric: str) -> list[int]:
        """The numbers of members whose plain mean was scored in every seed."""
        return [size for size in range(1, self.members + 1) if self.scores(size, metric).complete]

    @property
    def heaviest_weights(self) -> np.ndarray:
        """The weight [C] of each class's heaviest member, as the mean over the seeds. Which member that is may vary."""
        heaviest = np.array([weights.max(1) for weights in self.routing.values()])  # [seeds, C]
        # A class without test rows has NaN. Unlike `np.nanmean`, a mask does not warn if all seeds have that.
        known = np.ma.masked_invalid(heaviest)
        return known.mean(0).filled(np.nan)


@dataclass(frozen=True)
class Explanation:
    board: Board
    methods: Sequence[Explained]
    classes: Sequence[str]
    """These name the rows of a gate's routing."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("rmse",) if self.board.numeric else ("accuracy", "nll")

    @property
    def loss(self) -> str:
        return "mean squared error" if self.board.numeric else "Brier score"

    @property
    def ensembles(self) -> list[Explained]:
        return [method for method in self.methods if method.members > 1]

    @property
    def routed(self) -> list[Explained]:
        return [method for method in self.methods if method.routing]

    @cached_property
    def references(self) -> list[Explained]:
        """The board's references, or else its leader. Those with most members come first, since they explain most."""
        wanted = self.board.references or self.board.ranked[:1]
        found = [method for method in self.methods if method.contender in wanted]
        return sorted(found, key=lambda method: -method.members)

    @cached_property
    def differences(self) -> dict[str, Family[Explained]]:
        """For each term, every method less each reference."""

        def family(term: str) -> Family[Explained]:
            def compare(first: Explained, second: Explained) -> Difference | None:
                return compared_at_any_seeds(first.scores("terms", term), second.scores("terms", term))

            return Family(self.methods, self.references, compare)

        return {term: family(term) for term in TERMS}

    def compared_with(self, reference: Explained) -> list[Explained]:
        """The methods that have a difference from this reference."""
        return list(self.differences["squared_error"].against(reference))

    def term_differences(self, method: Explained, reference: Explained) -> dict[str, Difference]:
        """The method less the reference, in each term."""
        return {term: self.differences[term].against(reference)[method] for term in TERMS}

    @cached_property
    def gate_gains(self) -> dict[str, dict[Explained, Difference]]:
        """For each metric, each gated method's score less that of the plain mean of the same members."""
        gains = {}
        for metric in self.metrics:
            tests = {}
            for method in self.ensembles:
                test = compared_at_any_seeds(method.scores("own", metric), method.scores("averaged", metric))
                if test and method.has_gate:
                    tests[method] = test
            corrected_tests = corrected(list(tests.values()))
            gains[metric] = dict(zip(tests, corrected_tests, strict=True))
        return gains


def explain(board: Board, load: Load, classes: Sequence[str]) -> Explanation:
    methods = [_explained(contender, load) for contender in board.ranked]
    if board.numeric:
        classes = QUARTERS
    return Explanation(board, methods, classes)


def _explained(contender: Contender, load: Load) -> Explained:
    records = {}
    routing = {}
    centroids = _Centroids()
    counts = []
    gates = []
    for seed, record in sorted(contender.scores.records.items()):
        members = Members(load(contender, seed))
        records[seed] = _record(record, members)
        counts.append(members.count)
        gates.append(members.has_gate)
        weights = members.test.get("weights")
        if members.has_gate and weights is not None and _depend_on_the_example(weights):
            routing[seed] = members.weights_by_class()
            sd_by_member = weights.std(0, dtype=np.float64)
            records[seed]["scores"]["own"]["weight_sd"] = float(sd_by_member.mean())
        if not record["data"]["redrawn"]:
            centroids.add(members)
    explained = Explained(contender, records, members=min(counts), variance=None, has_gate=any(gates), routing=routing)
    if len(records) > 1 and centroids.seeds == len(records):
        variance = centroids.variance(explained.term("member_error"))
        return replace(explained, variance=variance)
    return explained


def _depend_on_the_example(weights: np.ndarray) -> bool:
    """Whether some member's weight differs between the rows of `weights` [N, K]."""
    ranges = np.ptp(weights, axis=0)
    return bool(ranges.any())


def _record(record: Record, members: Members) -> Record:
    """The run's record, with the scores of its members in place of its own."""
    terms, term_parts = members.terms()
    scores = {"terms": terms, "own": members.scores(members.own)}
    parts: dict[str, Mapping[str, list[float]]] = {"terms": term_parts}
    for size in subset_sizes(members.count):
        scores[str(size)] = members.scores_of_size(size)
    if members.count > 1:
        averaged = members.averaged if members.has_gate else members.own
        scores |= {"averaged": members.scores(averaged), "oracle": members.scores(members.oracle())}
        parts |= {"own": members.parts(members.own), "averaged": members.parts(averaged)}
    return record | {"scores": scores, "parts": parts}


class _Centroids:
    """Each member's mean output over the seeds."""

    def __init__(self) -> None:
        self.seeds = 0
        self.sums: np.ndarray = np.zeros(0)
        self.labels: np.ndarray = np.zeros(0)

    def add(self, members: Members) -> None:
        if self.seeds == 0:
            self.sums = np.zeros(members.outputs.shape)
            self.labels = members.labels
        if members.outputs.shape == self.sums.shape:  # A blend may have other members in each seed.
            self.sums += members.outputs
            self.seeds += 1

    def variance(self, member_error: float) -> float:
        """The members' mean variance over the seeds: their mean error, less that of their centroids."""
        count = self.sums.shape[1]
        errors = []
        for k in range(count):
            centroid = self.sums[:, k] / self.seeds
            errors.append(squared_errors(centroid, self.labels).mean())
        around_centroids = max(member_error - float(np.mean(errors)), 0.0)
        # A centroid of few seeds keeps some of their variance, which would otherwise pass for bias.
        return around_centroids * self.seeds / (self.seeds - 1)
