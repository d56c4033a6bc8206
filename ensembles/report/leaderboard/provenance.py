"""How a leaderboard was made, in a form that can be published: no path of this machine is in it."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensembles.config.overrides import family_of, key_of, quoted, setting, values_of
from ensembles.experiments.inventory import data_name
from ensembles.experiments.scores import RunGroup
from ensembles.report.leaderboard.board import BoardFacts, Contender
from ensembles.report.paths import is_near, public_path

LOCAL = ("data_dir", "runs_dir", "force", "launcher", "hydra", "wandb", "checkpoint_seconds")
"""These settings change no result, and may say something about the machine or its user."""
Changes = Mapping[str, tuple[object, object]]


@dataclass(frozen=True)
class Provenance:
    """What holds for all the boards of a page."""

    command: str
    elsewhere: Sequence[str] = ()
    """The command names these files and folders by their last part, since they lay outside the current folder."""
    timed_on: str | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    kept: Sequence[str] = ()
    """For each board, this says which model was kept."""


def repeating(
    name: str, overrides: Sequence[str], flags: Sequence[str | Path], python_path: Sequence[Path] = ()
) -> tuple[str, list[str]]:
    """The command that makes a page again, and the paths that it could not show in full."""
    elsewhere: list[str] = []

    def public(path: str | Path) -> str:
        if not is_near(path):
            elsewhere.append(public_path(path))
        return public_path(path)

    def shown(override: str) -> str:
        if "glob(" in override:
            return override
        values = values_of(override)
        if not any(_is_absolute_path(value) for value in values):
            return override
        key = override.partition("=")[0]
        if len(values) == 1:
            return setting(key, public(values[0]))
        swept = ",".join(quoted(public(str(value))) for value in values)
        return f"{key}={swept}"

    words = ["ensembles", name]
    for override in overrides:
        # For `report`, the folder of runs decides what is on the page.
        if family_of(override) not in LOCAL or (name == "report" and key_of(override) == "runs_dir"):
            words.append(shown(override))
    for flag in flags:
        words.append(public(flag) if isinstance(flag, Path) else flag)
    command = shlex.join(words)
    if python_path:
        folders = os.pathsep.join(public(folder) for folder in python_path)
        command = f"PYTHONPATH={shlex.quote(folders)} {command}"
    return command, list(dict.fromkeys(elsewhere))


def _is_absolute_path(value: object) -> bool:
    return isinstance(value, str) and Path(value).expanduser().is_absolute()


def extension_folders(components: Iterable[object]) -> list[Path]:
    """The folders on PYTHONPATH that hold the classes of these objects, as far as they are not ours."""
    modules = {type(component).__module__ for component in components}
    files = [Path(str(sys.modules[name].__file__)).resolve() for name in modules if not name.startswith("ensembles.")]
    folders = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return [folder for folder in folders if any(file.is_relative_to(folder.resolve()) for file in files)]


def machine(environment: Mapping[str, Any]) -> str:
    hardware = environment["hardware"]
    if environment["device"] == "cpu":
        threads = environment["threads"]
        hardware += f", {threads} threads" if threads > 1 else f", {threads} thread"
    return f"{hardware}, torch {environment['versions']['torch']}"


def board_facts(
    groups: Sequence[RunGroup], contenders: Sequence[Contender], reductions: Mapping[str, Changes]
) -> BoardFacts:
    records = [run.record for group in groups for run in group.runs.values()]
    config = records[0]["config"]
    data = records[0]["data"]
    environments = [record["environment"] for record in records]
    commits = [environment["commit"] for environment in environments if environment["commit"]]
    networks = [contender for contender in contenders if "backbone" in contender.settings]
    network_names = [network.name for network in networks]
    return BoardFacts(
        dataset=data_name(config),
        sizes=data["sizes"],
        subset=data["subset"],
        stand_in=config["dataset"]["stand_in"],
        budget=", ".join(sorted({group.asked.get("budget") or group.first["config"]["budget"] for group in groups})),
        notes=list(dict.fromkeys(note for record in records for note in record["data"].get("notes", ()))),
        reductions=_by_contenders(reductions, network_names) if reductions else None,
        backbones=sorted({network.settings["backbone"] for network in networks}),
        pretrained=sorted({public_path(weights["name"]) for record in records for weights in record["pretrained"]}),
        trained_on=sorted(set(map(machine, environments))),
        commits=sorted({_short_commit(commit) for commit in commits}),
    )


def _short_commit(commit: str) -> str:
    """The start of the hash, and any mark of uncommitted changes that follows its 40 digits."""
    return commit[:10] + commit[40:]


def unequal_recipes(contenders: Sequence[Contender]) -> list[str]:
    """Each setting of the training or the backbone that is not the same for all networks, with who has which value."""
    networks = [contender for contender in contenders if "backbone" in contender.settings]
    keys = dict.fromkeys(key for network in networks for key in network.settings)
    found = []
    for key in keys:
        if not key.startswith(("train.", "backbone.")) or key.endswith("_target_"):
            continue
        holders: dict[str, list[str]] = {}
        for network in networks:
            if key in network.settings:
                holders.setdefault(_shown(network.settings[key]), []).append(network.name)
        if len(holders) > 1:
            values = [f"{value} for {', '.join(names)}" for value, names in holders.items()]
            found.append(f"{key} is {'; '.join(values)}")
    return found


def _by_contenders(reductions: Mapping[str, Changes], networks: list[str]) -> list[str]:
    """A line for each set of contenders that share some changes."""
    holders: dict[str, list[str]] = {}
    for name, found in reductions.items():
        for key, (full, ours) in found.items():
            holders.setdefault(f"{key} {_shown(full)} → {_shown(ours)}", []).append(name)
    lines: dict[str, list[str]] = {}
    for change, names in holders.items():
        lines.setdefault(_group_name(names, networks, len(reductions)), []).append(change)
    return [f"{who}: {', '.join(what)}" for who, what in lines.items()]


def _group_name(names: list[str], networks: list[str], methods: int) -> str:
    if len(names) == methods:
        return "all methods"
    are_most_networks = set(names) <= set(networks) and len(names) > len(networks) / 2
    if not are_most_networks or len(networks) <= 2:
        return ", ".join(names)
    others = [name for name in networks if name not in names]
    if others:
        return f"all networks but {', '.join(others)}"
    return "all networks"


def _shown(value: Any) -> str:
    return public_path(value) if isinstance(value, str) else json.dumps(value)
