"""A quick look at what a large request lacks. It composes no config and reads no data, which would take a minute."""

from pathlib import Path
from typing import NamedTuple

from ensembles.config.compose import compose
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.core.errors import UserError
from ensembles.data.base import Dataset
from ensembles.experiments.estimate import workloads
from ensembles.experiments.records import Record, Records, lacks_parts
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.schedule import Backlog, Slot
from ensembles.experiments.tables.spec import CHOICE_SEED
from ensembles.store.resources import Resources


def is_complete(record: Record) -> bool:
    """Whether a record has all that a verdict needs. A seed that chose a setting gets no verdict."""
    return record["seed"] >= CHOICE_SEED or not lacks_parts(record)


def survey(request: Request, records: Records, missing_only: bool) -> Backlog:
    """What the request lacks. A run needs a record and, unless `missing_only` is set, that record's folder too."""
    settings = compose(request.overrides)
    run_ids = set()
    if not settings["force"]:
        run_ids = _finished_run_ids(Path(settings["runs_dir"]).expanduser())
    pending = set()
    for key, wanted in request.wanted.items():
        for seed in wanted.seeds:
            record = records.newest(key).get(seed)
            if record is None:
                pending.add(Slot(key, seed))
                continue
            record_is_enough = missing_only and is_complete(record)
            has_folder = record["run"] in run_ids
            if not record_is_enough and not has_folder:
                pending.add(Slot(key, seed))

    copies = local_copies(request)
    lacking = {}
    for key, wanted in request.wanted.items():
        if wanted.example.dataset in copies.problems:
            lacking[key] = copies.problems[wanted.example.dataset]
    return Backlog(request, frozenset(pending), lacking, copies.subsets, checked=False)


def _finished_run_ids(runs_dir: Path) -> set[str]:
    run_ids = set()
    for record_file in runs_dir.glob("*/record.json"):
        _, _, run_id = record_file.parent.name.rpartition("-")  # A run's folder ends with its id.
        run_ids.add(run_id)
    return run_ids


class LocalCopies(NamedTuple):
    subsets: list[str]
    problems: dict[str, str]
    """Each of these data sets is not there, and has the message that says so."""


def local_copies(request: Request) -> LocalCopies:
    """Which of the papers' data sets in a request are absent or partial, judging by the files' names and sizes."""
    settings = compose(request.overrides)
    data_dir = Path(settings["data_dir"]).expanduser()
    resources = Resources(data_dir, download=False)
    cells = [wanted.example for wanted in request.wanted.values()]
    needed = {cell.dataset for cell in cells if not cell.settings.get("dataset.stand_in")}
    papers_datasets = workloads().keys()
    classes = targets("dataset")
    copies = LocalCopies(subsets=[], problems={})
    for name in sorted(needed & papers_datasets):
        source = locate(classes[name], Dataset).source
        try:
            if source and is_too_small(name, resources.find(source)):
                copies.subsets.append(name)
        except UserError as error:
            copies.problems[name] = str(error)
    return copies


def fewest_bytes(dataset: str) -> float:
    """No whole copy of this large data set is smaller, in any format. It is 0 for the sets that are quickly read."""
    workload = workloads().get(dataset, {})
    return 1e6 * workload.get("fewest_megabytes", 0)


def is_too_small(dataset: str, paths: list[Path]) -> bool:
    """Whether these files and folders are too small to hold all of the data set."""
    bytes_to_find = fewest_bytes(dataset)
    for path in paths:
        files = path.rglob("*") if path.is_dir() else [path]
        for file in files:
            if bytes_to_find <= 0:  # Stop early, since a folder of images may have a hundred thousand more files.
                return False
            bytes_to_find -= file.stat().st_size
    return bytes_to_find > 0
