"""From resolved settings to a checked `RunConfig`, with a short message for whatever cannot work."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from pydantic import ValidationError

from ensembles.backbones.base import Backbone
from ensembles.config.compose import compose, composer
from ensembles.config.limits import check_sizes
from ensembles.config.overrides import search_path
from ensembles.core.choices import targets
from ensembles.core.component import Component, locate
from ensembles.core.errors import UserError
from ensembles.core.examples import KIND_NAMES
from ensembles.core.nested import dotted
from ensembles.data.base import Dataset
from ensembles.methods.base import Candidate, Method
from ensembles.run import RunConfig
from ensembles.tasks.decisions import Decided

GROUPS = ("method", "backbone", "dataset", "loss", "budget")
SHARED = {"method.K": "K", "method.loss": "loss", "method.encoder": "gate_encoder"}
"""Methods take these settings from the top level, where they have the names that users know."""


def parse_config(values: Mapping[str, Any], any_task: bool = False) -> RunConfig:
    """Check resolved settings, and put the backbone and the recipe as the method will use them."""
    _check_kinds(values)
    try:
        config = RunConfig.model_validate(_with_checked_candidates(values))
        check_sizes(config.dump())
        if config.tuned_seed not in (None, config.seed):
            raise UserError(
                f"These settings were tuned on seed {config.tuned_seed}'s validation rows, some of which are test rows "
                f"of seed {config.seed}. Tune each seed: ensembles tune ... seed=0,1,2."
            )
        if config.plain and (config.precision == "bfloat16" or config.compile is True):
            raise UserError("plain=true means float32 and no compiling. Drop precision=bfloat16 and compile=true.")
        method, train = config.method, config.train
        method.check(config.dataset.kind)
        if train.select in get_args(Decided) and config.dataset.kind != "tags":
            train = train.replace(threshold=train.threshold or train.select)
        task = config.dataset.task_name()  # It is None if the user's file decides, once it is read.
        config = config.replace(
            K=getattr(method, "K", 1), backbone=method.backbone(config.backbone), train=method.recipe(train)
        )
        return config.for_task(task) if task and not any_task else config
    except ValidationError as error:
        raise UserError(_explain(error)) from error


def _with_checked_candidates(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings, with each of a blend's candidates as its own run has it. A task sorts them out later."""
    if "candidates" not in values["method"]:
        return values
    configs = [parse_config(each, any_task=True) for each in values["method"]["candidates"]]
    candidates = [{name: getattr(each, name) for name in Candidate.model_fields} for each in configs]
    return {**values, "method": {**values["method"], "candidates": candidates}}


def configure(
    overrides: Sequence[str], settings: Mapping[str, Any], config_dir: str | os.PathLike[str] | None = None
) -> RunConfig:
    """The checked config for some overrides and for `settings`, which are Python's values under nested keys."""
    values = {key: _literal(value) for key, value in dotted(settings).items()}
    chosen = [f"{group}={values.pop(key)}" for group in GROUPS for key in (group, f"{group}.name") if key in values]
    everything = (*chosen, *overrides, *search_path(config_dir))
    return parse_config(composer(everything)(values))


def changes(config: RunConfig, reference: Sequence[str]) -> dict[str, tuple[Any, Any]]:
    """Each setting that this run uses with another value than the `reference` overrides give: theirs, then ours."""
    theirs, ours = _used(parse_config(compose(reference))), _used(config)
    return {key: (theirs.get(key), value) for key, value in ours.items() if value != theirs.get(key)}


def _used(config: RunConfig) -> dict[str, Any]:
    used = ("method", "dataset", *("backbone", "train") * config.method.neural)
    groups = {group: getattr(config, group).dump() for group in used}
    groups["method"].pop("candidates", None)
    return {_users_name(key): value for key, value in dotted(groups).items()}


def _users_name(key: str) -> str:
    inner = next((inner for inner in SHARED if f"{key}.".startswith(f"{inner}.")), None)
    return SHARED[inner] + key.removeprefix(inner) if inner else key


def _literal(value: Any) -> Any:
    """The value as a config holds it. There, `${` would start a reference to another setting."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_literal(each) for each in value]
    return os.fspath(value).replace("${", "\\${") if isinstance(value, str | os.PathLike) else value


def _class_of(group: str, base: type[Component], values: Mapping[str, Any]) -> Any:
    try:
        return locate(values[group]["_target_"], base)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{group} needs a `_target_` that names its class: {error}.") from error


def _check_kinds(values: Mapping[str, Any]) -> None:
    """This comes before the values are checked, because a data set's recipe need not fit an unsuitable backbone."""
    kind = _class_of("dataset", Dataset, values).kind
    for group, base in (("method", Method), ("backbone", Backbone)):
        if kind not in _class_of(group, base, values).kinds:
            choices = [name for name, target in targets(group).items() if kind in locate(target, base).kinds]
            raise UserError(
                f"{group}={values[group].get('name')} does not work on {KIND_NAMES[kind]} "
                f"(dataset={values['dataset'].get('name')}). Choose from: {', '.join(choices)}."
            )


def _explain(error: ValidationError) -> str:
    lines: dict[str, None] = {}
    for problem in error.errors():
        key = _users_name(".".join(map(str, problem["loc"])))
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "extra_forbidden":
            lines[f"{key} is not a known setting."] = None
        elif isinstance(problem["input"], Mapping):
            lines[f"{key}: {message}."] = None
        else:
            lines[f"{key}={problem['input']} {message}."] = None
    return "\n".join(lines)
