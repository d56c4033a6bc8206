"""A board whose contenders are known by their predictions alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ensembles.report.explanation.study import Explanation, Load, explain
from ensembles.report.leaderboard.board import USUAL_REFERENCES, Board, Contender
from ensembles.report.statistics import Difference, compared_at_any_seeds
from ensembles.report.tables.lists import unique


@dataclass(frozen=True)
class JudgedBoard(Board):
    constant_from = "test"

    load: Load = field(kw_only=True, compare=False)
    """This reads a contender's predictions for a seed again."""
    classes: Sequence[str] = ()
    remarks: Sequence[str] = ()
    """These sentences say what was left out or assumed."""

    @cached_property
    def explanation(self) -> Explanation | None:
        """Why the scores differ, if some method has given its members. This reads the predictions once more."""
        if all(contender.K < 2 for contender in self.ranked):
            return None
        return explain(self, self.load, self.classes)

    def matching(self, reference: str) -> list[Contender]:
        return [contender for contender in self.ranked if contender.method == reference]

    @cached_property
    def named_references(self) -> list[Contender]:
        """The references that were fixed before any score was seen."""
        found = []
        for name in unique(self.asked or USUAL_REFERENCES):
            found += self.matching(name)
        return found

    @cached_property
    def references(self) -> list[Contender]:
        """The named references, or else the leader."""
        if self.named_references:
            return self.named_references
        return self.ranked[:1]

    def tested_against(self, metric: str) -> Sequence[Contender]:
        """Without a named reference, the scores choose one, and the correction must allow for every pair."""
        if self.named_references:
            return super().tested_against(metric)
        return self.ranked

    def difference(self, first: Contender, second: Contender, metric: str) -> Difference | None:
        return compared_at_any_seeds(first.scores.on(metric), second.scores.on(metric))
