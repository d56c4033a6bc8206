"""The verdict on each pair of methods, on each data set and pooled over them, and the methods' mean ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ensembles.core.metric_table import in_target_units, sign
from ensembles.report.judgement.board import JudgedBoard
from ensembles.report.leaderboard.board import USUAL_REFERENCES, Contender
from ensembles.report.statistics import FEWEST_SEEDS, Difference, corrected, pooled, rescaled
from ensembles.report.tables.lists import grouped, joined, unique
from ensembles.report.tables.needs import needs


@dataclass(frozen=True)
class Claim:
    """The claim that the first method beats the second, with what the data say of it."""

    first: str
    second: str
    metric: str
    datasets: Sequence[str]
    difference: Difference
    """It is corrected for the other pairs."""
    pieces: Sequence[Difference]
    """These are each data set's own difference, without that correction."""

    @property
    def is_pooled(self) -> bool:
        return len(self.datasets) > 1

    @property
    def is_relative(self) -> bool:
        """Whether each data set's difference was divided by the error of always predicting its mean."""
        return self.is_pooled and in_target_units(self.metric)

    @property
    def verdict(self) -> str:
        direction = self.difference.direction(sign(self.metric))
        return "cannot tell" if direction == "inconclusive" else direction

    @property
    def needs(self) -> str:
        """What it would take to settle the claim, if it is open."""
        if self.difference.rows_only or self.difference.interval is None:
            return f"at least {FEWEST_SEEDS} seeds, to judge the methods"
        if self.verdict == "cannot tell":
            return needs(self.pieces, seconds_per_seed=None, published=None)
        return ""

    def comparison(self, among_several: bool) -> str:
        name = f"{self.first} − {self.second}"
        if self.is_pooled:
            name = f"Pooled over {joined(self.datasets)}: {name}"
        elif among_several:
            name = f"{self.datasets[0]}: {name}"
        if self.is_relative:
            name += f" (as a share of the {self.metric} of predicting the mean)"
        if self.difference.rows_only:
            name += " (test rows only: about these models, not the methods)"
        if self.difference.seeds_only:
            name += " (seed noise only)"
        return name

    def row(self, among_several: bool) -> dict[str, Any]:
        """Its line in claims.csv, without the columns that only a paper's claim fills."""
        low, high = self.difference.interval or (None, None)
        return {
            "table": "+".join(self.datasets),
            "claim": f"{self.first} beats {self.second} in {self.metric}",
            "comparison": self.comparison(among_several),
            "ours": self.difference.mean,
            "low": low,
            "high": high,
            "n": self.difference.n,
            "p": self.difference.p,
            "verdict": self.verdict,
            "needs": self.needs,
        }


def all_claims(boards: Sequence[JudgedBoard]) -> list[Claim]:
    """The pooled claims, and then each data set's."""
    claims = []
    for alike in _by_metric(boards):
        claims += _pooled(alike, _pairs(alike))
    for board in boards:
        for first, second in _pairs([board]):
            rival = _named(board, first)
            reference = _named(board, second)
            assert rival and reference
            test = board.against(reference, board.metric).get(rival)
            uncorrected = board.difference(rival, reference, board.metric)
            if test and uncorrected:
                claims.append(Claim(first, second, board.metric, [board.facts.dataset], test, pieces=[uncorrected]))
    return claims


def _by_metric(boards: Sequence[JudgedBoard]) -> list[list[JudgedBoard]]:
    """The groups of data sets that can be pooled. Accuracies and errors in numbers cannot be added."""
    groups = grouped(boards, lambda board: board.metric)
    return [alike for alike in groups.values() if len(alike) > 1]


def _methods(boards: Sequence[JudgedBoard]) -> list[str]:
    """Their names in the order in which they were given, which no score has influenced."""
    names = []
    for board in boards:
        names += [contender.name for contender in board.contenders if contender in board.ranked]
    return unique(names)


def _pairs(boards: Sequence[JudgedBoard]) -> list[tuple[str, str]]:
    """Each method with each reference or, if there is no reference, every pair. A pair occurs once."""
    methods = _methods(boards)
    wanted = boards[0].asked or USUAL_REFERENCES
    references = [name for name in wanted if name in methods]
    if not references:
        return list(combinations(methods, 2))
    pairs: list[tuple[str, str]] = []
    for reference in unique(references):
        for method in methods:
            if method != reference and (reference, method) not in pairs:
                pairs.append((method, reference))
    return pairs


def _named(board: JudgedBoard, name: str) -> Contender | None:
    matches = board.matching(name)
    return matches[0] if matches else None


def _pooled(boards: Sequence[JudgedBoard], pairs: Sequence[tuple[str, str]]) -> list[Claim]:
    """Each pair's mean difference over the data sets that test it. These verdicts are one family."""
    metric = boards[0].metric
    claims = []
    for first, second in pairs:
        tests = {board.facts.dataset: _piece(board, first, second) for board in boards}
        found = {dataset: test for dataset, test in tests.items() if test}
        if len(found) > 1:
            pieces = list(found.values())
            claims.append(Claim(first, second, metric, datasets=list(found), difference=pooled(pieces), pieces=pieces))
    family = corrected([claim.difference for claim in claims])
    return [replace(claim, difference=difference) for claim, difference in zip(claims, family, strict=True)]


def _piece(board: JudgedBoard, first: str, second: str) -> Difference | None:
    """What one data set adds to a pooled difference."""
    rival = _named(board, first)
    reference = _named(board, second)
    if rival is None or reference is None:
        return None
    test = board.difference(rival, reference, board.metric)
    if test is None or test.interval is None:
        return None
    if in_target_units(board.metric):
        # Otherwise the data set with the smallest unit would decide alone.
        assert board.constant
        unit = board.constant.mean(board.metric)
        if unit == 0:  # All labels are equal.
            unit = 1.0
        return rescaled(test, 1 / unit)
    return test


def ranks(boards: Sequence[JudgedBoard]) -> dict[str, list[float]]:
    """The rank on each data set of the methods that have them all, from the best mean rank on. Ties share a rank."""
    by_method: dict[str, list[float]] = {}
    for name in _methods(boards):
        if all(board.matching(name) for board in boards):
            by_method[name] = []
    for board in boards:
        contenders = [board.matching(name)[0] for name in by_method]
        qualities = np.array([board.quality(contender, board.metric) for contender in contenders])
        on_this_board = rankdata(-qualities).tolist()  # `rankdata` gives rank 1 to the lowest value.
        for name, rank in zip(by_method, on_this_board, strict=True):
            by_method[name].append(rank)
    best_first = sorted(by_method, key=lambda name: sum(by_method[name]))
    return {name: by_method[name] for name in best_first}


def unranked(boards: Sequence[JudgedBoard]) -> list[str]:
    """The methods that lack a data set."""
    ranked = ranks(boards)
    return [name for name in _methods(boards) if name not in ranked]
