"""Writing a run that is the mean of several seeds' runs. Each of those lies whole in a folder of its own within it."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ensembles.core.digest import digest
from ensembles.core.examples import Shape
from ensembles.core.predictions import PART, Predictions, parts_of
from ensembles.core.targets import TargetScale
from ensembles.run import RunConfig
from ensembles.serving.means import mean_of, shared_scale
from ensembles.store.atomic import write_json, writing
from ensembles.store.run_files import run_files
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder, RunRecord, part_name
from ensembles.tasks.base import Task


def write_mean(runs: Sequence[RunFolder], out: Path, forecasters: Sequence[RunFolder] = ()) -> None:
    """Write the mean of these runs, which differ in their seed alone, into a new folder.

    It is calibrated on each run's predictions for its own validation rows. Runs that were refitted in time have seen
    both sides of those rows. `forecasters` are then the same seeds' runs that saw only the past, and give the errors.
    """
    records = [run.finished() for run in runs]
    descriptions = [run.description() for run in runs]
    tests = []
    valids = []
    for run in runs:
        test, valid = parts_of(run.predictions())
        tests.append(test)
        valids.append(valid)
    task = _task(records[0], descriptions)
    if forecasters and "mean" in task.answer:
        valids = [_with_forecasts(valid, run) for valid, run in zip(valids, forecasters, strict=True)]
    calibration = task.calibration(on_valid=lambda _: _pooled(valids, task), on_train=lambda: {})
    task = task.calibrated(calibration)

    found = {"valid": _pooled(valids, task), "test": {}}
    if tests[0] and not records[0]["data"]["redrawn"]:  # Otherwise some run has trained on each test row.
        shared = {name: tests[0][name] for name in ("labels", PART) if name in tests[0]}
        found["test"] = mean_of(tests, task) | shared

    folder = RunFolder(out)
    folder.begin("", restart_if_changed=True)
    for run, record in zip(runs, records, strict=True):
        _copy(run, out / part_name(record["config"]["seed"]))
    prefixed_valid = {f"valid_{name}": array for name, array in found["valid"].items()}
    folder.save_predictions(found["test"] | prefixed_valid)
    write_json(folder.result / DESCRIPTION_FILE, descriptions[0] | {"calibration": calibration})
    record = _record(records)
    record["metrics"] = {split: task.metrics(arrays) if arrays else {} for split, arrays in found.items()}
    if not found["test"]:
        sizes = record["data"]["sizes"] | {"test": 0}
        record["data"] = record["data"] | {"sizes": sizes}
    record["checksums"] = folder.new_checksums()
    folder.publish(record)


def _with_forecasts(valid: Predictions, forecaster: RunFolder) -> Predictions:
    """Predictions for validation rows, with the means that this run has predicted for the same rows."""
    _, forecasts = parts_of(forecaster.predictions())
    return valid | {"mean": forecasts["mean"]}


def _task(record: RunRecord, descriptions: Sequence[dict[str, Any]]) -> Task:
    config = RunConfig.model_validate(record["config"])
    first = descriptions[0]
    scales = [TargetScale.model_validate(found["target"]) for found in descriptions if "target" in found]
    shape = Shape(
        kind=config.dataset.kind, classes=first["classes"], task=record["data"]["task"], target=shared_scale(scales)
    )
    return config.task(shape, tuple(first["calibration"].get("shares", ())))


def _pooled(valids: Sequence[Predictions], task: Task) -> Predictions:
    """All the runs' validation rows one after another, as if a single model had predicted them."""
    answers = {}
    for name in task.answer:
        of_all_runs = np.concatenate([valid[name] for valid in valids])
        answers[name] = of_all_runs[:, None]  # [N, 1, ...], as of an ensemble with one member.
    labels = np.concatenate([valid["labels"] for valid in valids])
    tensors = {name: torch.from_numpy(array) for name, array in answers.items()}
    mixed = task.mixed(tensors, torch.ones(1))
    pooled = {name: tensor.numpy() for name, tensor in mixed.items()}
    pooled |= {f"member_{name}": array for name, array in answers.items()}
    return pooled | {"weights": np.ones((len(labels), 1), np.float32), "labels": labels}


def _copy(run: RunFolder, target: Path) -> None:
    with writing(target):
        target.mkdir()
        for name in run_files(run.path):
            shutil.copyfile(run.path / name, target / name)


def _record(records: Sequence[RunRecord]) -> RunRecord:
    """The first run's record, with the identity, the size and the cost of them all."""
    record = records[0].copy()
    record["id"] = digest([part["id"] for part in records])[:12]
    record["group"] = digest(record["group"], "mean")[:12]
    record["mean_of"] = [{"seed": part["config"]["seed"], "id": part["id"]} for part in records]
    record["params"] = {
        "trainable": sum(part["params"]["trainable"] for part in records),
        "frozen": record["params"]["frozen"],
    }
    costs = [part["cost"] for part in records]
    totals = {}
    for name in ("seconds", "steps", "flops"):
        if costs[0][name]:
            totals[name] = sum(cost[name] for cost in costs)
    record["cost"] = costs[0] | totals | {"stages": []}
    record["members"] = {}
    return record
