"""Scores, differences and verdicts as text."""

import re

from ensembles.core.metric_table import written
from ensembles.experiments.scores import Scores
from ensembles.report.leaderboard.board import verdict
from ensembles.report.statistics import Difference
from ensembles.report.summary import mean_and_sd


def with_minus(numbers: str) -> str:
    """A true minus sign in place of each hyphen, except in an exponent."""
    return re.sub(r"(?<!e)-", "−", numbers)


def score(value: float, metric: str) -> str:
    return with_minus(written(value, metric))


def signed(value: float, metric: str) -> str:
    return with_minus(written(value, metric, signed=True))


def over_seeds(scores: Scores) -> str:
    """The mean ± sd, or nothing if a seed lacks the metric."""
    return with_minus(mean_and_sd(scores))


def interval(test: Difference, metric: str) -> str:
    if test.interval is None:
        return ""
    low, high = test.interval
    return f"{signed(low, metric)} to {signed(high, metric)}"


def with_interval(test: Difference, metric: str) -> str:
    if test.interval is None:
        return signed(test.mean, metric)
    return f"{signed(test.mean, metric)} ({interval(test, metric)})"


def marked_verdict(test: Difference, metric: str) -> str:
    if test.rows_only:
        return f"{verdict(test, metric)} (these models)"
    return verdict(test, metric)
