"""Planning on one machine, such as a cluster's login node, for jobs that train on another."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ensembles.config.launchers import asks_for_gpus
from ensembles.core.console import warn
from ensembles.settings import RunConfig
from ensembles.store.runs import RunFolder, RunRecord
from ensembles.training.acceleration import Precision
from ensembles.training.devices import resolve_device

if TYPE_CHECKING:
    from ensembles.experiments.plan import PlannedCell


def on_a_cluster(overrides: Sequence[str]) -> bool:
    return asks_for_gpus(overrides) is not None


def jobs_device(device: str, overrides: Sequence[str]) -> str:
    """The type of device that the jobs will train on. For a cluster, this machine's own devices have no say."""
    if not on_a_cluster(overrides):
        return resolve_device(device).type
    return ("cuda" if asks_for_gpus(overrides) else "cpu") if device == "auto" else device.partition(":")[0]


def for_planning(config: RunConfig, overrides: Sequence[str]) -> tuple[RunConfig, Precision | Literal["auto"]]:
    """A config that works on this machine, and the `precision` that gives its runs the same names as the jobs'.

    A cluster's GPUs are taken to have bfloat16. The jobs still choose for themselves, which `follow_jobs` notices.
    """
    device = jobs_device(config.device, overrides)
    if not on_a_cluster(overrides):
        return config, config.precision
    halved = device == "cuda" and config.precision == "auto" and config.backbone.suits_bfloat16
    return config.replace(device="cpu"), "bfloat16" if halved else config.precision


def follow_jobs(cells: Sequence["PlannedCell"]) -> None:
    """Plan again the cells whose jobs have chosen another precision than was expected of their cluster."""
    chosen = None
    for cell in cells:
        if cell.config.precision != "auto" or cell.config.plain or not on_a_cluster(cell.cell.overrides):
            continue
        other: Precision = "float32" if cell.precision == "bfloat16" else "bfloat16"
        folders = (RunFolder(Path(outcome.folder)) for outcome in cell.finished.values() if outcome.folder)
        if any((record := folder.record()) and _trained_in(other, record, cell) for folder in folders):
            cell.precision = chosen = other
            cell.locate(download=False)
    if chosen:
        warn(f"The cluster's nodes chose {chosen}. Add precision={chosen}, so that the next plan finds these runs.")


def _trained_in(precision: Precision, record: RunRecord, cell: "PlannedCell") -> bool:
    """A blend has no precision of its own. Its name follows those of the runs that it mixes."""
    if cell.config.method.neural:
        return record["environment"]["precision"] == precision
    return bool(cell.config.method.others()) and record["group"] != cell.group
