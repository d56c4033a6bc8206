"""The table that ends a run or a sweep: test metrics as mean ± sd over seeds."""

from collections.abc import Sequence

from ensembles.core.metric_table import written
from ensembles.experiments.scores import Finished, Scores, grouped
from ensembles.report.grid import Grid
from ensembles.store.runs import caveats

METRICS = ("accuracy", "auc", "f1", "rmse", "mae", "r2", "nll", "ece", "coverage")


def mean_and_sd(scores: Scores) -> str:
    """The scores' mean and sample standard deviation, or nothing if a seed lacks the metric."""
    if not scores.complete:
        return ""
    return " ± ".join(written(value, scores.metric) for value in (scores.mean, scores.sd) if value is not None)


def summarise(runs: Sequence[Finished]) -> Grid:
    """One row for each group of runs that differ in their seed alone, and a column for each override that was swept."""
    keys = dict.fromkeys(key for run in runs for key in run.asked if key not in ("method", "K", "seed"))
    swept = [key for key in keys if len({run.asked.get(key) for run in runs}) > 1]
    metrics = [name for name in METRICS if any(name in run.record["metrics"]["test"] for run in runs)]
    rows = []
    for group in grouped(runs):
        method = group.method
        marks = caveats(group.first)
        if marks:
            method += f" ({', '.join(marks)})"
        overrides = [group.asked.get(key, "") for key in swept]
        scores = group.scores()
        numbers = [mean_and_sd(scores.on(name)) for name in metrics]
        rows.append([method, str(group.first["config"]["K"]), *overrides, str(len(group.runs)), *numbers])
    return Grid(["method", "K", *swept, "n", *metrics], rows)
