"""Estimates of GPU time at the paper budget, by arithmetic on each experiment's steps and FLOPs."""

from functools import cache

from ensembles.core.choices import CONFIG_DIR
from ensembles.experiments.tables.spec import Budget
from ensembles.store.atomic import read_json

WORK_FILE = CONFIG_DIR / "tables" / "budgets" / "work.json"
"""scripts/count_work.py writes it, with each experiment's steps and FLOPs per step."""
GPU_FLOPS = 3e13
SHORTEST_STEP = 0.002
"""In seconds. A small network's step waits for its kernels to be launched, however few its FLOPs."""
METHOD = (
    "No GPU was measured. The hours are arithmetic: each lacking run's steps and FLOPs are counted from its config, "
    f"and a step of one network is assumed to run at {GPU_FLOPS / 1e12:g} TFLOP/s and to take at least "
    f"{SHORTEST_STEP * 1000:g} ms. A run that stops early is taken to last three times its patience. Trees, gates, "
    "validation and frozen features are left out, and shared members count again, so the truth may be several times "
    "more or less."
)


def applies_to(budget: Budget) -> bool:
    """The work is counted for our own tables at the paper budget alone."""
    return not budget.reduced and budget.config_dir is None


def gpu_seconds(budget: Budget, experiment: str) -> float:
    """The estimate for one training. It is 0 for what is not counted."""
    if not applies_to(budget):
        return 0.0
    steps, flops = _work().get(experiment, (0, 0))
    return steps * max(flops / GPU_FLOPS, SHORTEST_STEP)


def hours_text(seconds: float) -> str:
    """Hours, with the two digits that an estimate deserves."""
    if seconds == 0:
        return "0"
    hours = seconds / 3600
    if hours < 1:
        return "under 1"
    rounded = float(f"{hours:.2g}")
    return f"{rounded:,.0f}"


@cache
def _work() -> dict[str, list[float]]:
    return read_json(WORK_FILE)
