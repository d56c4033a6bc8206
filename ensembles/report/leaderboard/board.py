"""The contenders on one data set, and what can be concluded from their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ensembles.config.overrides import words
from ensembles.core.metric_table import sign
from ensembles.experiments.inventory import fits
from ensembles.experiments.scores import Scores
from ensembles.report.leaderboard.family import Family
from ensembles.report.statistics import Difference, compared
from ensembles.report.tables.lists import unique

USUAL_REFERENCES = ("single", "deep_ensemble")
COSTS = {"parameters": "parameters", "flops": "training FLOPs", "predict_seconds": "prediction time"}
UNEVEN = 1.2
"""Classes are uneven if the commonest has this many times its even share."""


@dataclass(frozen=True, eq=False)
class Contender:
    """One method with one choice of settings."""

    method: str
    scores: Scores
    """Beside the test metrics, these hold the scaled ones and the costs. Prediction is timed on one seed alone."""
    K: int = 1
    shown: Mapping[str, str] = field(default_factory=dict)
    """These settings tell it from the board's other contenders."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """These are all the settings that its runs used, by their dotted keys."""
    reliability: np.ndarray = field(default_factory=lambda: np.zeros((2, 3, 0)))
    """These are the `bin_sums` over all seeds, before and after temperature scaling, with the shape [2, 3, bins]."""
    curves: Sequence[Sequence[Mapping[str, Any]]] = ()
    """Each stage of each seed has its rows of history here."""
    folders: Mapping[int, Path] = field(default_factory=dict)
    """These are its runs' folders, by seed."""
    blends: Sequence[Mapping[str, float]] = ()
    """If it is a blend, each seed has its methods' shares here."""

    @property
    def sole_method(self) -> str | None:
        """The one method that a blend consists of in every seed, if there is one."""
        methods: set[str] = set()
        for shares in self.blends:
            methods.update(shares)
        return methods.pop() if len(methods) == 1 else None

    @property
    def name(self) -> str:
        settings = [f"{key}={value}" for key, value in self.shown.items()]
        return " ".join([self.method, *settings])

    @property
    def marks(self) -> list[str]:
        return self.scores.first["marks"]

    @property
    def label(self) -> str:
        if not self.marks:
            return self.name
        return f"{self.name} ({', '.join(self.marks)})"

    def has(self, metric: str) -> bool:
        scores = self.scores.on(metric)
        if metric == "predict_seconds":  # It is timed on one seed alone.
            return bool(scores.values)
        return scores.complete

    def mean(self, metric: str) -> float:
        return self.scores.on(metric).mean


@dataclass(frozen=True)
class BoardFacts:
    """What a reader must know about a board's data and runs."""

    dataset: str
    sizes: Mapping[str, int] = field(default_factory=dict)
    subset: bool = False
    stand_in: bool = False
    budget: str = "paper"
    notes: Sequence[str] = ()
    reductions: Sequence[str] | None = None
    """These lines say how the recipes differ from the paper's. Only `compare` knows that; otherwise this is None."""
    backbones: Sequence[str] = ()
    pretrained: Sequence[str] = ()
    trained_on: Sequence[str] = ()
    commits: Sequence[str] = ()


@dataclass(frozen=True)
class Board:
    constant_from: ClassVar[str] = "validation"
    """The constant row takes its answer from these rows."""

    contenders: Sequence[Contender]
    metric: str
    facts: BoardFacts
    constant: Contender | None = None
    """This row gives every example the same answer. It is shown last, and takes no part in rankings and tests."""
    asked: Sequence[str] = ()
    """This is what `--against` was given."""
    cut: np.ndarray | None = field(default=None, compare=False)
    """Where all seeds share the test rows, this is each row's part. All contenders' standard errors use these parts."""

    @property
    def rows(self) -> list[Contender]:
        if self.constant is None:
            return self.listed
        return [*self.listed, self.constant]

    @property
    def uneven(self) -> bool:
        """Whether one class is so common that accuracy flatters."""
        if self.constant is None or not self.constant.has("balanced_accuracy"):
            return False
        # Always answering the commonest class has that class's share as its accuracy, and an even share as its recall.
        return self.constant.mean("accuracy") > UNEVEN * self.constant.mean("balanced_accuracy")

    @property
    def seeds(self) -> list[int]:
        """Every seed that some contender has."""
        seeds: list[int] = []
        for contender in self.contenders:
            seeds += contender.scores.records.keys()
        return unique(seeds)

    @property
    def same_seeds(self) -> bool:
        return all(len(contender.scores.records) == len(self.seeds) for contender in self.contenders)

    @property
    def numeric(self) -> bool:
        """Whether the contenders predict numbers, and not classes."""
        return self.contenders[0].has("rmse")

    @property
    def test_per_train(self) -> float:
        return self.contenders[0].scores.test_per_train

    @property
    def ranked(self) -> list[Contender]:
        """The contenders from the best on. An oracle reads the test labels, so it is not among them."""
        fair = [contender for contender in self.contenders if "oracle" not in contender.marks]
        return sorted(fair, key=lambda contender: (-self.quality(contender, self.metric), contender.name))

    @property
    def listed(self) -> list[Contender]:
        oracles = [contender for contender in self.contenders if "oracle" in contender.marks]
        return [*self.ranked, *oracles]

    def quality(self, contender: Contender, metric: str) -> float:
        """The mean score, with the sign that makes higher better."""
        signed_mean = sign(metric) * contender.mean(metric)
        return float(f"{signed_mean:.12g}")  # Unrounded, equal accuracies can differ in their last bit.

    def is_no_better_than_constant(self, contender: Contender) -> bool:
        if self.constant is None or not self.constant.has(self.metric):
            return False
        return self.quality(self.constant, self.metric) >= self.quality(contender, self.metric)

    @property
    def validation_metric(self) -> str:
        """A temperature is fitted to the validation rows, so their scores are taken without it."""
        return self.metric.removesuffix("_scaled")

    @cached_property
    def validated(self) -> list[Contender]:
        """The contenders from the best mean validation score on, or none if one lacks it. A tie goes to the quicker.

        A blend that is simply another row is left out, since only rounding could put it ahead.
        """
        metric = self.validation_metric
        names = [contender.name for contender in self.ranked]
        scores = {
            contender: replace(contender.scores, view="valid", metric=metric)
            for contender in self.ranked
            if contender.sole_method not in names
        }
        if not all(valid.complete for valid in scores.values()):
            return []

        def place(contender: Contender) -> tuple[float, float]:
            rounded = float(f"{scores[contender].mean:.9g}")
            return -sign(metric) * rounded, contender.scores.seconds

        return sorted(scores, key=place)

    @property
    def chosen(self) -> Contender:
        """The contender to recommend."""
        if self.validated:
            return self.validated[0]
        return self.ranked[0]

    def matching(self, reference: str) -> list[Contender]:
        """The contenders that a value of `--against` names."""
        return [contender for contender in self.ranked if fits(contender.settings, as_filters(reference))]

    @cached_property
    def references(self) -> list[Contender]:
        """The contenders that the others are compared with."""
        found = []
        for text in self.asked or USUAL_REFERENCES:
            found += self.matching(text)
        return unique(found)

    def leader(self, metric: str) -> Contender | None:
        rivals = [contender for contender in self.ranked if contender.has(metric)]
        return max(rivals, key=lambda contender: self.quality(contender, metric), default=None)

    def against(self, reference: Contender, metric: str) -> dict[Contender, Difference]:
        """Each other contender minus `reference` on their shared seeds. It must be one of `tested_against`."""
        if metric not in self._families:
            rivals = [contender for contender in self.ranked if contender.has(metric)]
            wanted = self.tested_against(metric)
            references = [contender for contender in rivals if contender in wanted]
            self._families[metric] = Family(rivals, references, partial(self.difference, metric=metric))
        return self._families[metric].against(reference)

    def tested_against(self, metric: str) -> Sequence[Contender]:
        """The contenders that all others are tested against. The correction covers all those pairs."""
        leader = self.leader(metric)
        if leader is None:
            return [*self.references, self.chosen]
        return [*self.references, leader, self.chosen]

    def difference(self, first: Contender, second: Contender, metric: str) -> Difference | None:
        """The first minus the second, before any correction."""
        return compared(first.scores.on(metric), second.scores.on(metric))

    @cached_property
    def _families(self) -> dict[str, Family[Contender]]:
        return {}

    def front(self, cost: str) -> list[Contender]:
        """The Pareto front, from the cheapest: no other contender is as good and as cheap, and better in either."""
        priced = [contender for contender in self.ranked if contender.has(cost)]

        def dominates(first: Contender, second: Contender) -> bool:
            saving = second.mean(cost) - first.mean(cost)
            gain = self.quality(first, self.metric) - self.quality(second, self.metric)
            return saving >= 0 and gain >= 0 and (saving > 0 or gain > 0)

        front = []
        for contender in priced:
            if not any(dominates(other, contender) for other in priced):
                front.append(contender)
        return sorted(front, key=lambda contender: contender.mean(cost))


def as_filters(reference: str) -> list[str]:
    """A value of `--against` as overrides: "sane K=2" gives ["method=sane", "K=2"]."""
    return [word if "=" in word else f"method={word}" for word in words(reference)]


def separated(difference: Difference | None) -> bool:
    """Whether the difference has an interval that excludes zero."""
    return difference is not None and difference.direction() in ("supported", "contradicted")


def verdict(difference: Difference, metric: str) -> str:
    """The verdict of the claims' rule, in a leaderboard's words."""
    direction = difference.direction(sign(metric))
    in_words = {"supported": "better", "contradicted": "worse", "inconclusive": "cannot separate"}
    return in_words.get(direction, direction)
