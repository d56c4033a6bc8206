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
    text = written(scores.mean, scores.metric)
    if scores.sd is not None:
        text += f" ± {written(scores.sd, scores.metric)}"
    return text


def _swept_keys(runs: Sequence[Finished]) -> list[str]:
    """The overrides in which the runs differ, apart from those that the table shows anyway."""
    keys = dict.fromkeys(key for run in runs for key in run.asked)
    swept = []
    for key in keys:
        if key in ("method", "K", "seed"):
            continue
        values = {run.asked.get(key) for run in runs}
        if len(values) > 1:
            swept.append(key)
    return swept


def summarise(runs: Sequence[Finished]) -> Grid:
    """One row for each group of runs that differ in their seed alone, and a column for each override that was swept."""
    swept = _swept_keys(runs)
    recorded: set[str] = set()
    for run in runs:
        recorded.update(run.record["metrics"]["test"])
    metrics = [name for name in METRICS if name in recorded]
    rows = []
    for group in grouped(runs):
        method = group.method
        marks = caveats(group.first)
        if marks:
            method += f" ({', '.join(marks)})"
        overrides = [group.asked.get(key, "") for key in swept]
        scores = group.scores()
        numbers = [mean_and_sd(scores.on(name)) for name in metrics]
        members = group.first["config"]["K"]
        seeds = len(group.runs)
        rows.append([method, str(members), *overrides, str(seeds), *numbers])
    return Grid(["method", "K", *swept, "n", *metrics], rows)
