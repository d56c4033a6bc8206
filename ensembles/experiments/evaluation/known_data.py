"""Examples from the data sets that configs name: a run's own test rows, and another set's as out-of-distribution."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import torch

from ensembles.config.compose import compose
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.core.errors import UserError
from ensembles.core.examples import KIND_NAMES, Kind, Raw
from ensembles.data.base import Dataset, stratified_subset
from ensembles.data.own.base import OwnDataset
from ensembles.data.published.cifar import Cifar
from ensembles.serving.examples import from_python
from ensembles.serving.model import Model

PATHS = ("path", "valid_path", "test_path")


class HeldOut(NamedTuple):
    """A run's test rows, as its data set gives them today."""

    raw: Raw
    labels: np.ndarray
    fingerprint: str
    """This is the whole data set's fingerprint, to be compared with the one in the run's record."""


def named_dataset(name: str, **settings: Any) -> Dataset:
    """The data set that `dataset=NAME` gives, with some of its settings changed."""
    return Dataset.model_validate(_defaults(name) | settings)


@cache
def _defaults(name: str) -> dict[str, Any]:
    return compose([f"dataset={name}"])["dataset"]


@cache
def shipped_datasets() -> dict[str, Kind]:
    """The kind of input of each data set that needs no file from the user."""
    kinds = {}
    for name, target in targets("dataset").items():
        dataset_class = locate(target, Dataset)
        if not issubclass(dataset_class, OwnDataset):
            kinds[name] = dataset_class.kind
    return kinds


def relocated(dataset: Dataset, run: Path, data_dir: Path | None) -> Dataset:
    """The data set with the user's files where they are now.

    Each is looked for in `data_dir`, then from the current folder, and then from the folder that holds `runs_dir`.
    """
    if not isinstance(dataset, OwnDataset):
        return dataset
    moved = {}
    for key in PATHS:
        written = getattr(dataset, key)
        if written:
            moved[key] = _where_it_is_now(written, run, data_dir)
    return dataset.replace(**moved)


def _where_it_is_now(written: str, run: Path, data_dir: Path | None) -> str:
    """A file that is nowhere keeps the path that the run has stored, so that the error names that."""
    path = Path(written).expanduser()
    places = []
    if data_dir:
        file_name = PureWindowsPath(written).name  # This splits at both kinds of slash.
        places += [data_dir / path, data_dir / file_name]
    runs_dir = run.resolve().parent
    places += [path, runs_dir.parent / path]
    for place in places:
        if place.exists():
            return str(place)
    return written


def held_out(model: Model, dataset: Dataset) -> HeldOut:
    """The test rows of this data set under the model's seed."""
    # A shipped data set is safe to download, since we chose its source. For one on the hub, the run's author did.
    resources = model.resources
    if not isinstance(dataset, OwnDataset):
        resources = replace(resources, download=True)
    corpus = dataset.corpus(resources)
    data = dataset.prepare(corpus, model.config.seed, torch.device("cpu"))
    test = data.splits["test"]
    raw = data.raw.take(test.rows)
    labels = model.task.targets(test.truth)
    return HeldOut(raw, labels, corpus.fingerprint)


def check_ood_source(name: str, own: Dataset) -> None:
    """Refuse what is neither a path nor the name of another data set with the same kind of input."""
    shipped = shipped_datasets()
    choices = [other for other, kind in shipped.items() if kind == own.kind and other != own.name]
    if name in choices:
        return
    if name not in shipped:
        if Path(name).expanduser().exists():
            return
        problem = "is neither a file nor a data set"
    elif name == own.name:
        problem = "is the runs' own data set"
    else:
        problem = f"holds no {KIND_NAMES[own.kind]}"
    raise UserError(f"--strangers {name} {problem}. Give a file, or choose from: {', '.join(choices)}.")


def ood_rows(model: Model, name: str) -> Any:
    """The test rows of another data set under seed 0, in the model's form.

    If the run's settings cut its own data to a subset, these rows are cut by the same rule, to as many as it tests on.
    """
    own = model.config.dataset
    other = named_dataset(name, stand_in=own.stand_in)
    is_subset = bool(own.limit)
    if isinstance(own, Cifar) and own.per_class:
        is_subset = True
        if isinstance(other, Cifar):  # The same number of images is spread over another number of classes.
            per_class = [math.ceil(count * own.class_count / other.class_count) for count in own.per_class]
            other = other.replace(per_class=per_class)
    resources = replace(model.resources, download=True)
    corpus = other.corpus(resources)
    rows = other.split(corpus, 0)["test"]
    if is_subset:
        own_test_size = model.about["sizes"]["test"]
        kept = stratified_subset(corpus.labels[rows], own_test_size)
        rows = rows[kept]
    try:
        examples = corpus.raw.take(rows).values
        return from_python(model, examples)
    except UserError as error:
        raise UserError(f"--strangers {name} does not suit runs on {own.name}. {error}") from error
