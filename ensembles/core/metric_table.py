"""What each metric is. A new one is a row here, and its computation in `metrics.py`, which `scoring.py` calls."""

from dataclasses import dataclass
from typing import Literal

from ensembles.core.predictions import TaskName

HIGHER = 1
LOWER = -1
NEITHER = 0
CLASSES: tuple[TaskName, ...] = ("classification",)
CLASSES_AND_TAGS: tuple[TaskName, ...] = ("classification", "tagging")
NUMBERS: tuple[TaskName, ...] = ("regression",)
DOUBT_SUFFIXES = ("_entropy", "_information", "_model_sd")
"""An out-of-distribution metric's name ends in one of these if it rests on another measure of doubt than the usual."""


@dataclass(frozen=True)
class Metric:
    title: str
    better: int
    unit: Literal["share", "plain", "target"]
    """A table shows a share in per cent. A score in the target's units, or their square, may have any size."""
    ranks: tuple[TaskName, ...] = ()
    """Methods can be ranked by it in these tasks."""
    recorded: bool = True
    """Whether a table's records hold it. The others are computed for a report."""


METRICS = {
    "accuracy": Metric("accuracy", HIGHER, "share", CLASSES_AND_TAGS),
    "balanced_accuracy": Metric("balanced accuracy", HIGHER, "share", CLASSES),
    "auc": Metric("AUC", HIGHER, "share", CLASSES),
    "pr_auc": Metric("PR-AUC", HIGHER, "share", CLASSES),
    "f1": Metric("F1", HIGHER, "share", CLASSES_AND_TAGS),
    "precision": Metric("precision", HIGHER, "share"),
    "recall": Metric("recall", HIGHER, "share"),
    "rmse": Metric("RMSE", LOWER, "target", NUMBERS),
    "mae": Metric("MAE", LOWER, "target", NUMBERS),
    "r2": Metric("R²", HIGHER, "plain", NUMBERS),
    "crps": Metric("CRPS", LOWER, "target", NUMBERS),
    "nll": Metric("NLL", LOWER, "plain", CLASSES_AND_TAGS + NUMBERS),
    "brier": Metric("Brier score", LOWER, "plain", CLASSES_AND_TAGS),
    "ece": Metric("ECE", LOWER, "share", CLASSES_AND_TAGS),
    "coverage": Metric("90% coverage", NEITHER, "share"),
    # After temperature scaling.
    "nll_scaled": Metric("scaled NLL", LOWER, "plain", CLASSES_AND_TAGS + NUMBERS, recorded=False),
    "ece_scaled": Metric("scaled ECE", LOWER, "share", CLASSES_AND_TAGS, recorded=False),
    "coverage_scaled": Metric("scaled 90% coverage", NEITHER, "share", recorded=False),
    "temperature": Metric("temperature", NEITHER, "plain", recorded=False),
    # Of the members.
    "member_accuracy": Metric("member accuracy", HIGHER, "share"),
    "disagreement": Metric("disagreement", NEITHER, "share"),
    "weight_sd": Metric("sd of the weights", NEITHER, "share"),
    "dominance": Metric("dominance", NEITHER, "share"),
    "theta_gap": Metric("gap in θ", NEITHER, "plain"),
    # The terms of a squared error.
    "squared_error": Metric("squared error", LOWER, "target", recorded=False),
    "member_error": Metric("members' own error", LOWER, "target", recorded=False),
    "diversity": Metric("diversity", HIGHER, "target", recorded=False),
    "gate_gain": Metric("gate's gain", HIGHER, "target", recorded=False),
    # Of abstaining, where the risk is the error rate or the squared error, and of out-of-distribution data.
    "aurc": Metric("AURC", LOWER, "share", recorded=False),
    "aurc_of_numbers": Metric("AURC", LOWER, "target", recorded=False),
    "ood_auroc": Metric("AUROC", HIGHER, "share", recorded=False),
    "ood_aupr": Metric("AUPR", HIGHER, "share", recorded=False),
    "ood_fpr95": Metric("FPR95", LOWER, "share", recorded=False),
}
RANKING = tuple(name for name, metric in METRICS.items() if metric.ranks)
RECORDED = tuple(name for name, metric in METRICS.items() if metric.recorded)


def about(name: str) -> Metric:
    """The row of a metric. Any other number that a record holds, such as a cost, goes by its name."""
    for suffix in DOUBT_SUFFIXES:
        name = name.removesuffix(suffix)
    if name in METRICS:
        return METRICS[name]
    return Metric(name, NEITHER, "plain", recorded=False)


def metric_title(name: str) -> str:
    return about(name).title


def sign(name: str) -> int:
    """-1 for a metric whose lower values are better, and 1 for any other."""
    return -1 if about(name).better == LOWER else 1


def in_target_units(name: str) -> bool:
    return about(name).unit == "target"


def rankings(task: TaskName) -> list[str]:
    """The metrics of a run's own record by which methods can be ranked in this task."""
    return [name for name in RECORDED if task in METRICS[name].ranks]


def written(value: float, name: str, signed: bool = False) -> str:
    """A score as text: four decimals or, in the target's units, four significant digits."""
    style = "z.4f"  # "z" drops the minus of a value that rounds to zero.
    if in_target_units(name):
        style = "z#.4g"
    if signed:
        style = f"+{style}"
    return format(value, style).removesuffix(".")  # "#" keeps trailing zeros, but also the point in "1234."
