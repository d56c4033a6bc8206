"""Which of a board's contenders to keep, by validation scores, and whether a much cheaper one would do."""

from dataclasses import replace

from ensembles.core.metrics import sign, written
from ensembles.report.leaderboard.board import NAMES, Board, Contender, verdict
from ensembles.report.statistics import Difference

MUCH_CHEAPER = 3.0
"""A method is much cheaper than another if it trains this many times as fast."""
AS_GOOD = 0.02
"""A method is as good if the data do not show it worse, and its mean is behind by at most this share of the score."""


def by_validation(board: Board) -> list[Contender]:
    """The contenders from the best mean validation score on, or none if one lacks it. A tie goes to the quicker."""
    metric = _metric(board)
    found = {each: replace(each.scores, view="valid", metric=metric) for each in board.ranked}
    if not all(scores.complete for scores in found.values()):
        return []
    return sorted(found, key=lambda each: (-sign(metric) * float(f"{found[each].mean:.9g}"), each.scores.seconds))


def _metric(board: Board) -> str:
    """A temperature is fitted to the validation rows, so their scores are taken without it."""
    return board.metric.removesuffix("_scaled")


def _as_good(test: Difference, best: Contender, metric: str) -> bool:
    """Few seeds separate hardly anything, so the means must be close too."""
    return verdict(test, metric) != "worse" and -sign(metric) * test.mean <= AS_GOOD * abs(best.mean(metric))


def recommendation(board: Board, folder: str) -> str:
    """What the folder of the best run holds, in a few sentences."""
    if not (found := by_validation(board)):
        return f"There is no {folder}/, since some runs have no validation score to choose by. See dataset.valid_share."
    best, *others = found
    seed = min(best.scores.records)
    said = f"{folder}/ holds {best.name}, seed {seed}, which has the best mean validation {NAMES[_metric(board)]}."
    tests = board.against(best, board.metric)
    for each in others:
        ratio, test = best.scores.seconds / max(each.scores.seconds, 1e-3), tests.get(each)
        if ratio >= MUCH_CHEAPER and test and test.interval and _as_good(test, best, board.metric):
            mean, low, high = (written(value, board.metric, signed=True) for value in (test.mean, *test.interval))
            difference = f"{mean}, from {low} to {high}".replace("-", "−")
            return (
                f"{said} {each.name} is much cheaper and, as far as the data can tell, as good: it trains {ratio:,.0f} "
                f"times as fast, and its test {NAMES[board.metric]} differs by {difference}."
            )
    return said
