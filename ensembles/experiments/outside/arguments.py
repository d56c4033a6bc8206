"""The predictions that `ensembles.judge` is given in Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensembles.core.errors import UserError
from ensembles.core.metric_table import METRICS, NUMBERS
from ensembles.experiments.outside.arrays import NUMBER_KINDS
from ensembles.experiments.outside.sources import InMemory, Methods, Source, class_names, source_at

UNNAMED = "your data"
NUMBER_METRICS = [name for name, metric in METRICS.items() if metric.ranks == NUMBERS]
EXAMPLE = 'Give each method a list with one array for each seed, as in {"mine": [probs_0, probs_1]}.'


def in_arguments(predictions: Any, labels: Any, metric: str | None) -> dict[str, Methods]:
    """Each data set's predictions. Several data sets are one more level of dictionaries, in both arguments."""
    if not isinstance(predictions, Mapping) or not predictions:
        raise UserError(f"predictions must be a dictionary of methods, or a folder. {EXAMPLE}")
    if not all(_is_dataset(value) for value in predictions.values()):
        return {UNNAMED: _methods("predictions", predictions, labels, metric)}
    found = {}
    for name, methods in predictions.items():
        if labels is None:
            own_labels = None
        elif isinstance(labels, Mapping) and name in labels:
            own_labels = labels[name]
        else:
            raise UserError(f"With several data sets, labels must be a dictionary that has {name!r} too.")
        found[str(name)] = _methods(f"predictions[{name!r}]", methods, own_labels, metric)
    return found


def _is_dataset(value: Any) -> bool:
    """Whether it is a dictionary of methods by name, and not one of seeds or of one model's arrays."""
    if not isinstance(value, Mapping) or not value or _are_named_arrays(value):
        return False
    return all(isinstance(name, str) for name in value)


def _are_named_arrays(value: Any) -> bool:
    """Whether it holds one model's arrays. "mean" may also be the name of a method, which then has a list."""
    if not isinstance(value, Mapping):
        return False
    return any(hasattr(value.get(name), "shape") for name in ("probs", "mean"))


def _methods(place: str, methods: Mapping[Any, Any], labels: Any, metric: str | None) -> Methods:
    found: Methods = {}
    for method, models in methods.items():
        own_place = f"{place}[{method!r}]"
        sources = {}
        for seed, model in _by_seed(own_place, models, labels).items():
            model_place = f"{own_place}[{seed}]"
            sources[seed] = _source(model_place, model, _labels_of(labels, seed), metric)
        found[str(method)] = sources
    return found


def _by_seed(place: str, models: Any, labels: Any) -> dict[int, Any]:
    if _is_one_model(models, labels):
        return {0: models}
    if isinstance(models, Mapping):
        by_seed = dict(models)
    elif hasattr(models, "__iter__"):
        by_seed = dict(enumerate(models))
    else:
        by_seed = {}
    if not by_seed or not all(isinstance(seed, int | np.integer) for seed in by_seed):
        raise UserError(f"{place} has no predictions by seed. {EXAMPLE}")
    return {int(seed): by_seed[seed] for seed in sorted(by_seed)}


def _is_one_model(models: Any, labels: Any) -> bool:
    """Whether the list of seeds was left out. An array with a row for each label is no stack of seeds."""
    if _path_of(models) or _are_named_arrays(models):
        return True
    if not hasattr(models, "shape") or labels is None or _are_by_seed(labels):
        return False
    return models.shape[:1] == np.shape(labels)[:1]  # Slices, since a single number has no first axis.


def _are_by_seed(labels: Any) -> bool:
    if isinstance(labels, Mapping):
        return True
    if not isinstance(labels, list | tuple) or len(labels) == 0:
        return False
    return np.ndim(labels[0]) > 0  # The first entry is then a whole seed's labels, and not one label.


def _labels_of(labels: Any, seed: int) -> Any:
    if not _are_by_seed(labels):
        return labels
    try:
        return labels[seed]
    except LookupError:
        raise UserError(f"labels has none for seed {seed}.") from None


def _path_of(model: Any) -> Path | None:
    """The file or folder that it names. What `ensembles.train` returns has a `folder`."""
    path = getattr(model, "folder", model)
    if not isinstance(path, str | os.PathLike):
        return None
    return Path(path).expanduser()


def _source(place: str, model: Any, labels: Any, metric: str | None) -> Source:
    path = _path_of(model)
    if path:
        return source_at(path)
    arrays = {} if labels is None else {"labels": labels}
    if isinstance(model, Mapping):
        return InMemory(place, arrays | dict(model))
    if labels is None:
        raise UserError(f"{place} needs labels, which are the second argument.")
    if _has_class_columns(model):
        return InMemory(place, arrays | {"probs": model, "classes": class_names(model.columns)})
    try:
        values = np.asarray(model)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{place} is no array of numbers ({error}).") from error
    if values.ndim == 3:  # [N, K, C]
        return InMemory(place, arrays | {"probs": values.mean(1), "member_probs": values})
    is_column = values.ndim == 1 or values.shape[1:] == (1,)
    if is_column and _are_numbers(np.asarray(labels), metric):
        return InMemory(place, arrays | {"mean": values})
    if values.ndim == 2 and _are_members_numbers(values, np.asarray(labels), metric):
        return InMemory(place, arrays | {"mean": values.mean(1), "member_mean": values})
    return InMemory(place, arrays | {"probs": values})


def _has_class_columns(model: Any) -> bool:
    """Whether it is a data frame whose columns are named after the classes. By default, pandas numbers them."""
    if not isinstance(model, pd.DataFrame):
        return False
    return len(model.columns) > 1 and not isinstance(model.columns, pd.RangeIndex)


def _are_members_numbers(values: np.ndarray, labels: np.ndarray, metric: str | None) -> bool:
    """Whether the columns of an array [N, K] are members, which each predict a number, and not classes."""
    if values.dtype.kind not in NUMBER_KINDS or labels.dtype.kind not in NUMBER_KINDS:
        return False
    if metric in NUMBER_METRICS:
        return True
    has_fractions = bool((labels % 1 > 0).any())
    return has_fractions and len(np.unique(labels)) > values.shape[1]


def _are_numbers(labels: np.ndarray, metric: str | None) -> bool:
    """Whether one value for each row predicts a number. With two labels, it is the second one's probability."""
    if metric in NUMBER_METRICS:
        return True
    distinct_labels = pd.unique(labels.ravel())
    return len(distinct_labels) > 2
