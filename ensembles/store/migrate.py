"""From what earlier versions stored to today's format. Nothing else knows an old name.

| Format | Runs | Pickled estimators |
|---|---|---|
| 1 | Our classes are named by their modules. | The model's objects, named by their modules. |
| 2 | Our classes have stable names. The user's code and model.json have checksums. | The files of a run's model. |
"""

import importlib
import sys
from types import ModuleType
from typing import Any

from ensembles.core.component import PACKAGE, is_ours

FORMAT = 2

PICKLED_NAMES = {
    "config.RunConfig": "settings",
    "config.WandbSettings": "store.tracking",
    "estimator._in_float64": "store.migrate",
    "examples.Shape": "core.examples",
    "methods.gating.GateEncoder": "methods.shared.gating",
    "methods.gating.Gated": "methods.shared.gating",
    "methods.layered.RepeatedBatch": "methods.shared.layered",
    "methods.member_layers.RankOne": "methods.shared.member_layers",
    "methods.member_layers.SeparateLinear": "methods.shared.member_layers",
    "methods.one_network.OneNetwork": "methods.shared.one_network",
    "model.Model": "serving.model",
}
"""The names in pickles of format 1 that have moved since, each with the module that holds it today."""
SPLIT_SETTINGS = {
    "OwnTable": ("group", "time"),
    "OwnText": ("group", "time"),
    "ImageFolder": ("group",),
    "OwnConll": ("group",),
}
"""The settings by which each class of the user's data can be split."""


def current_record(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a record.json, in today's format."""
    if record["format"] == 1:
        # The user's code is unknown, so there is none to compare with today's.
        config = _with_stable_names(record["config"])
        config["dataset"] = _with_random_splits(config["dataset"])
        return record | {"format": 2, "config": config, "code": {}}
    return record


def _with_random_splits(dataset: dict[str, Any]) -> dict[str, Any]:
    """In format 1, the user's data were split by a group or a time only if the user named one."""
    class_name = str(dataset.get("_target_")).rpartition(".")[2]
    current = dict(dataset)
    for key in SPLIT_SETTINGS.get(class_name, ()):
        if not current.get(key):
            current[key] = "none"
    return current


def current_table_record(record: dict[str, Any]) -> dict[str, Any]:
    """A line of a table's records, under the key of today's cell.

    SANE's variants were compared on a subset of CIFAR-100, with 150 training and 40 test images of each class. The
    cpu budget implied that subset, so the former key did not name it. Today's key does.
    """
    former_start = "backbone=resnet6 dataset=cifar100 dataset.validation_share=0.2 "
    comparison_seed = 100
    subset_test_rows = 4000
    key = record["experiment"]
    is_of_comparison = key.startswith(former_start) and record["seed"] == comparison_seed
    if is_of_comparison and record["data"]["sizes"]["test"] == subset_test_rows:
        current_key = key.replace(" dataset.", " dataset.per_class=[150,40] dataset.", 1)
        return record | {"experiment": current_key}
    return record


def current_description(description: dict[str, Any]) -> dict[str, Any]:
    """The content of a model.json, in today's format.

    The file does not state its format, so each step here must leave one of today's unchanged.
    """
    description = description | {"preprocessor": _with_stable_names(description["preprocessor"])}
    if description.get("conventions"):
        description["conventions"] = current_conventions(description["conventions"])
    return description


def current_conventions(stored: dict[str, Any]) -> dict[str, Any]:
    """How a training file was read, in today's format.

    Format 1 had one mapping each for the columns' decimal marks, units and date orders. Today there is one schema.
    A column of which nothing was stored gets the plain type, and each type's defaults read cells as format 1 did.
    """
    if "marks" not in stored:
        return stored
    current = dict(stored)
    marks = current.pop("marks")
    units = current.pop("units", {})
    missing = current.get("missing", ())
    columns: dict[str, dict[str, Any]] = {}
    for name in marks | units:
        mark = marks.get(name, current.get("decimal"))
        columns[name] = {"kind": "number", "missing": missing, "mark": mark, "unit": units.get(name, "")}
    for name, order in current.pop("date_orders", {}).items():
        columns[name] = {"kind": "date", "missing": missing, "order": order}
    current["inputs"] = {"columns": columns, "left_out": current.pop("left_out", {})}
    if current.get("target"):
        current["target"] = current["target"] | {"missing": missing}
    return current


def _with_stable_names(stored: Any) -> Any:
    """The settings with `ensembles.Sane` in the place of `ensembles.methods.sane.Sane`, and so on."""
    if isinstance(stored, list):
        return [_with_stable_names(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    settings = {key: _with_stable_names(value) for key, value in stored.items()}
    target = settings.get("_target_")
    if isinstance(target, str) and is_ours(target):
        class_name = target.rpartition(".")[2]
        settings["_target_"] = f"{PACKAGE}.{class_name}"
    return settings


def _in_float64(ensemble: object, arguments: tuple[dict[str, Any]]) -> tuple[dict[str, Any]]:
    """The hook by which the networks in pickles of format 1 widen their inputs."""
    inputs = arguments[0]
    widened = {name: tensor.double() for name, tensor in inputs.items()}
    return (widened,)


def provide_pickled_names() -> None:
    """Put each of the `PICKLED_NAMES` where pickle will look for it.

    A pickle names its estimator's class before any part of the model, so the estimators' module calls this in time.
    """
    for old_name, home in PICKLED_NAMES.items():
        old_module, _, name = f"{PACKAGE}.{old_name}".rpartition(".")
        found = getattr(importlib.import_module(f"{PACKAGE}.{home}"), name)
        module = sys.modules.setdefault(old_module, ModuleType(old_module))
        setattr(module, name, found)
