"""From resolved settings to a checked `RunConfig`, with a short message for whatever cannot work."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from pydantic import ValidationError

from ensembles.backbones.base import Backbone
from ensembles.config.compose import compose, composer
from ensembles.config.limits import check_sizes
from ensembles.config.overrides import search_path, without_references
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
        values = _with_checked_candidates(values)
        config = RunConfig.model_validate(values)
        check_sizes(config.dump())
        _check_combinations(config)
        config = _as_the_method_uses_it(config)
        task = config.dataset.task_name()  # It is None if the user's file decides, once it is read.
        if task and not any_task:
            config = config.for_task(task)
    except ValidationError as error:
        raise UserError(_explain(error)) from error
    return config


def _check_combinations(config: RunConfig) -> None:
    """Refuse settings that are valid each by itself, but not together."""
    if config.tuned_seed is not None and config.tuned_seed != config.seed:
        raise UserError(
            f"These settings were tuned on seed {config.tuned_seed}'s validation rows, some of which are test rows "
            f"of seed {config.seed}. Tune each seed: ensembles tune ... seed=0,1,2."
        )
    if config.plain and (config.precision == "bfloat16" or config.compile is True):
        raise UserError("plain=true means float32 and no compiling. Drop precision=bfloat16 and compile=true.")
    config.method.check(config.dataset.kind)


def _as_the_method_uses_it(config: RunConfig) -> RunConfig:
    method = config.method
    train = config.train
    # If a metric of the decisions chooses the epoch, then by default it chooses their thresholds too.
    if train.select in get_args(Decided) and config.dataset.kind != "tags":
        train = train.replace(threshold=train.threshold or train.select)
    return config.replace(
        K=getattr(method, "K", 1),
        backbone=method.backbone(config.backbone),
        train=method.recipe(train),
    )


def _with_checked_candidates(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings, with each of a blend's candidates checked as its own run would be.

    Those that do not suit the task are kept here, and are sorted out once the task is known.
    """
    if "candidates" not in values["method"]:
        return values
    candidates = []
    for candidate_values in values["method"]["candidates"]:
        config = parse_config(candidate_values, any_task=True)
        candidates.append({name: getattr(config, name) for name in Candidate.model_fields})
    method = {**values["method"], "candidates": candidates}
    return {**values, "method": method}


def configure(
    overrides: Sequence[str], settings: Mapping[str, Any], config_dir: str | os.PathLike[str] | None = None
) -> RunConfig:
    """The checked config for some overrides and for `settings`, which are Python's values under nested keys."""
    values = {key: _literal(value) for key, value in dotted(settings).items()}
    # A group's name picks a file, which only an override can do. The other values are set once the files are merged.
    group_choices = []
    for group in GROUPS:
        for key in (group, f"{group}.name"):
            if key in values:
                name = values.pop(key)
                group_choices.append(f"{group}={name}")
    resolve = composer([*group_choices, *overrides, *search_path(config_dir)])
    return parse_config(resolve(values))


def changes(config: RunConfig, reference: Sequence[str]) -> dict[str, tuple[Any, Any]]:
    """The settings in which this run differs from the `reference` overrides, each as (their value, this run's)."""
    reference_config = parse_config(compose(reference))
    theirs = _used(reference_config)
    ours = _used(config)
    changed = {}
    for key, our_value in ours.items():
        their_value = theirs.get(key)
        if our_value != their_value:
            changed[key] = (their_value, our_value)
    return changed


def _used(config: RunConfig) -> dict[str, Any]:
    """The settings that bear on a run's result, by the keys that users type."""
    groups = {"method": config.method.dump(), "dataset": config.dataset.dump()}
    if config.method.neural:
        groups["backbone"] = config.backbone.dump()
        groups["train"] = config.train.dump()
    groups["method"].pop("candidates", None)  # These follow from `method.among`.
    return {_users_name(key): value for key, value in dotted(groups).items()}


def _users_name(key: str) -> str:
    """The key as users type it, which is `loss.s_b` for `method.loss.s_b`."""
    for inner, outer in SHARED.items():
        if key == inner or key.startswith(f"{inner}."):
            return outer + key.removeprefix(inner)
    return key


def _literal(value: Any) -> Any:
    """A value from Python, as a config holds it."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    if isinstance(value, str | os.PathLike):
        return without_references(os.fspath(value))
    return value


def _class_of(group: str, base: type[Component], values: Mapping[str, Any]) -> Any:
    try:
        return locate(values[group]["_target_"], base)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{group} needs a `_target_` that names its class: {error}.") from error


def _check_kinds(values: Mapping[str, Any]) -> None:
    """Refuse a method or a backbone that does not work on the data set's kind of input.

    This comes before the values are checked, because a data set's recipe need not fit an unsuitable backbone.
    """
    kind = _class_of("dataset", Dataset, values).kind
    for group, base in (("method", Method), ("backbone", Backbone)):
        if kind not in _class_of(group, base, values).kinds:
            choices = [name for name, target in targets(group).items() if kind in locate(target, base).kinds]
            raise UserError(
                f"{group}={values[group].get('name')} does not work on {KIND_NAMES[kind]} "
                f"(dataset={values['dataset'].get('name')}). Choose from: {', '.join(choices)}."
            )


def _explain(error: ValidationError) -> str:
    lines = []
    for problem in error.errors():
        dotted_key = ".".join(str(step) for step in problem["loc"])
        key = _users_name(dotted_key)
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "extra_forbidden":
            line = f"{key} is not a known setting."
        elif isinstance(problem["input"], Mapping):  # A whole group is too long to show.
            line = f"{key}: {message}."
        else:
            line = f"{key}={problem['input']} {message}."
        if line not in lines:  # A shared setting, such as K, is checked in two places.
            lines.append(line)
    return "\n".join(lines)
