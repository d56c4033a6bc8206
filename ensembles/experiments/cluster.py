"""Planning on one machine, such as a cluster's login node, for jobs that train on another."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ensembles.config.launchers import device_on_cluster, on_a_cluster
from ensembles.core.console import warn
from ensembles.experiments.plan import PlannedCell
from ensembles.store.runs import RunFolder, RunRecord
from ensembles.training.acceleration import Precision
from ensembles.training.devices import resolve_device


def jobs_device(device: str, overrides: Sequence[str]) -> str:
    """The type of device that the jobs will train on. For a cluster, this machine's own devices have no say."""
    if on_a_cluster(overrides):
        return device_on_cluster(device, overrides)
    return resolve_device(device).type


def follow_jobs(cells: Sequence[PlannedCell]) -> None:
    """Plan again the cells whose jobs have chosen another precision than was expected of their cluster."""
    chosen = None
    for planned in cells:
        jobs_choose = planned.config.precision == "auto" and not planned.config.plain
        if not jobs_choose or not on_a_cluster(planned.cell.overrides):
            continue
        other: Precision = "float32" if planned.precision == "bfloat16" else "bfloat16"
        if any(_trained_in(other, record, planned) for record in _finished_records(planned)):
            chosen = other
            planned.precision = other
            planned.locate(download=False)
    if chosen:
        warn(f"The cluster's nodes chose {chosen}. Add precision={chosen}, so that the next plan finds these runs.")


def _finished_records(planned: PlannedCell) -> Iterator[RunRecord]:
    for outcome in planned.finished.values():
        if outcome.folder:
            record = RunFolder(Path(outcome.folder)).record()
            if record:
                yield record


def _trained_in(precision: Precision, record: RunRecord, planned: PlannedCell) -> bool:
    """Whether a run was trained in this precision, which is not the one that the plan expected."""
    method = planned.config.method
    if method.neural:
        return record["environment"]["precision"] == precision
    # A blend has no precision of its own. Its group changes with the precision of the runs that it mixes.
    is_blend = bool(method.others())
    return is_blend and record["group"] != planned.group
