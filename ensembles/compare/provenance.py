"""How a leaderboard was made, in a form that can be published: no path of this machine is in it."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from ensembles.cli import compose
from ensembles.compare.plan import Plan, key_of
from ensembles.config import RunConfig, parse_config
from ensembles.errors import UserError
from ensembles.store.runs import Record

LOCAL = ("data_dir", "runs_dir", "force", "launcher", "hydra", "wandb", "checkpoint_seconds")
"""Settings that change no result, and may say something about the machine or its user."""


@dataclass(frozen=True)
class Provenance:
    command: str
    dataset: str
    sizes: dict[str, int]
    subset: bool
    stand_in: bool
    budget: str
    reductions: list[str]
    backbones: list[str]
    pretrained: list[str]
    trained_on: list[str]
    timed_on: str
    commits: list[str]
    left_out: dict[str, str]


def describe(
    plan: Plan, records: Sequence[Record], flags: Sequence[str], timed_on: str, left_out: dict[str, str]
) -> Provenance:
    config, data = plan.first, records[0]["data"]
    words = [_public(word) for word in plan.arguments() if key_of(word).partition(".")[0] not in LOCAL]
    environments = [record["environment"] for record in records]
    return Provenance(
        command=shlex.join(["ensembles", "compare", *words, *flags]),
        dataset=data_name(config),
        sizes=data["sizes"],
        subset=data["subset"],
        stand_in=config.dataset.stand_in,
        budget=config.budget,
        reductions=reductions(plan),
        backbones=sorted({each.backbone.name for each in plan.configs.values() if each.method.neural}),
        pretrained=sorted({_bare(weights["name"]) for record in records for weights in record["pretrained"]}),
        trained_on=sorted(set(map(machine, environments))),
        timed_on=timed_on,
        commits=sorted({each["commit"][:10] + each["commit"][40:] for each in environments if each["commit"]}),
        left_out=left_out,
    )


def machine(environment: Mapping[str, Any]) -> str:
    threads = environment["threads"]
    cores = f", {threads} thread{'s' * (threads > 1)}" if environment["device"] == "cpu" else ""
    return f"{environment['hardware']}{cores}, torch {environment['versions']['torch']}"


def data_name(config: RunConfig) -> str:
    path = getattr(config.dataset, "path", None)
    return (path and PureWindowsPath(path).name) or config.dataset.name


def reductions(plan: Plan) -> list[str]:
    """Each setting that the budget or the command line has moved away from `budget=paper`, and for which methods."""
    keys = {override: key_of(override) for override in plan.overrides}
    naming = [
        override
        for override, key in keys.items()
        if key == "backbone" or (key.partition(".")[0] in ("dataset", "hydra") and key != "dataset.limit")
    ]
    methods: dict[str, list[str]] = {}
    for name, config in plan.configs.items():
        try:
            full = dict(_settings(parse_config(compose([*naming, f"method={name}"]))))
        except UserError:  # The method runs only with the other overrides, which the command shows.
            continue
        for key, value in _settings(config):
            if key in full and value != full[key]:
                methods.setdefault(f"{key} {_shown(full[key])} → {_shown(value)}", []).append(name)
    changes: dict[str, list[str]] = {}
    networks = [name for name, config in plan.configs.items() if config.method.neural]
    for change, names in methods.items():
        changes.setdefault(_group_name(names, networks, len(plan.configs)), []).append(change)
    return [f"{who}: {', '.join(what)}" for who, what in changes.items()]


def _group_name(names: list[str], networks: list[str], methods: int) -> str:
    if len(names) == methods:
        return "all methods"
    if set(names) <= set(networks) and 2 * len(names) > len(networks) > 2:
        others = [name for name in networks if name not in names]
        return "all networks" + (f" but {', '.join(others)}" if others else "")
    return ", ".join(names)


def _settings(config: RunConfig) -> Iterator[tuple[str, Any]]:
    groups = ("dataset", "method", *(("backbone", "train") if config.method.neural else ()))
    for group in groups:
        for key, value in _flat(group, getattr(config, group).dump()):
            yield "K" if key == "method.K" else key, value


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        yield key, value
        return
    for name, inner in value.items():
        yield from _flat(f"{key}.{name}", inner)


def _shown(value: Any) -> str:
    return _bare(value) if isinstance(value, str) else json.dumps(value)


def _bare(value: str) -> str:
    """An absolute path is cut to its last part. A relative one, or a hub id, stays."""
    local = value.startswith("~") or PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute()
    return PureWindowsPath(value).name if local else value


def _public(override: str) -> str:
    key, equals, value = override.partition("=")
    quote = value[0] if value.startswith(("'", '"')) else ""
    return f"{key}{equals}{quote}{_bare(value.strip(quote))}{quote}"
