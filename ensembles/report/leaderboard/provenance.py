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
from ensembles.experiments.scores import Finished, RunGroup
from ensembles.report.leaderboard.board import BoardFacts, Contender
from ensembles.report.paths import is_near, public_path
from ensembles.report.tables.lists import unique
from ensembles.store.runs import RunRecord

LOCAL = ("data_dir", "runs_dir", "force", "launcher", "hydra", "wandb", "checkpoint_seconds")
"""These settings change no result, and may say something about the machine or its user."""
Changes = Mapping[str, tuple[object, object]]
"""Each changed setting has its value in the full recipe here, and then the value that was used."""
COMMIT_DIGITS = 40
SHOWN_COMMIT_DIGITS = 10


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
        paths = [public(str(value)) for value in values]
        swept = ",".join(quoted(path) for path in paths)
        return f"{key}={swept}"

    words = ["ensembles", name]
    for override in overrides:
        # For `report`, the folder of runs decides what is on the page.
        chooses_the_runs = name == "report" and key_of(override) == "runs_dir"
        if family_of(override) not in LOCAL or chooses_the_runs:
            words.append(shown(override))
    for flag in flags:
        words.append(public(flag) if isinstance(flag, Path) else flag)
    command = shlex.join(words)
    if python_path:
        folders = os.pathsep.join(public(folder) for folder in python_path)
        command = f"PYTHONPATH={shlex.quote(folders)} {command}"
    return command, unique(elsewhere)


def _is_absolute_path(value: object) -> bool:
    return isinstance(value, str) and Path(value).expanduser().is_absolute()


def extension_folders(components: Iterable[object]) -> list[Path]:
    """The folders on PYTHONPATH that hold the classes of these objects, as far as they are not ours."""
    modules = {type(component).__module__ for component in components}
    users_modules = [sys.modules[name] for name in modules if not name.startswith("ensembles.")]
    files = [Path(str(module.__file__)).resolve() for module in users_modules]
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [Path(entry) for entry in entries if entry]

    def holds_a_file(folder: Path) -> bool:
        return any(file.is_relative_to(folder.resolve()) for file in files)

    return [folder for folder in folders if holds_a_file(folder)]


def machine(environment: Mapping[str, Any]) -> str:
    hardware = environment["hardware"]
    if environment["device"] == "cpu":
        threads = environment["threads"]
        noun = "threads" if threads > 1 else "thread"
        hardware += f", {threads} {noun}"
    return f"{hardware}, torch {environment['versions']['torch']}"


def runs_of(groups: Sequence[RunGroup]) -> list[Finished]:
    runs: list[Finished] = []
    for group in groups:
        runs += group.runs.values()
    return runs


def data_notes(records: Sequence[RunRecord]) -> list[str]:
    """What these runs noted while reading their data, with each note once."""
    notes: list[str] = []
    for record in records:
        notes += record["data"].get("notes", ())
    return unique(notes)


def board_facts(
    groups: Sequence[RunGroup], contenders: Sequence[Contender], reductions: Mapping[str, Changes]
) -> BoardFacts:
    records = [run.record for run in runs_of(groups)]
    config = records[0]["config"]
    data = records[0]["data"]
    environments = [record["environment"] for record in records]
    commits = [environment["commit"] for environment in environments if environment["commit"]]
    networks = [contender for contender in contenders if "backbone" in contender.settings]
    network_names = [network.name for network in networks]
    budgets = {group.asked.get("budget") or group.first["config"]["budget"] for group in groups}
    pretrained = set()
    for record in records:
        for weights in record["pretrained"]:
            pretrained.add(public_path(weights["name"]))
    return BoardFacts(
        dataset=data_name(config),
        sizes=data["sizes"],
        subset=data["subset"],
        stand_in=config["dataset"]["stand_in"],
        budget=", ".join(sorted(budgets)),
        notes=data_notes(records),
        reductions=_by_contenders(reductions, network_names) if reductions else None,
        backbones=sorted({network.settings["backbone"] for network in networks}),
        pretrained=sorted(pretrained),
        trained_on=sorted({machine(environment) for environment in environments}),
        commits=sorted({short_commit(commit) for commit in commits}),
    )


def short_commit(commit: str) -> str:
    """The start of the hash, and any mark of uncommitted changes that follows it."""
    return commit[:SHOWN_COMMIT_DIGITS] + commit[COMMIT_DIGITS:]


def unequal_recipes(contenders: Sequence[Contender]) -> list[str]:
    """Each setting of the training or the backbone that is not the same for all networks, with who has which value."""
    networks = [contender for contender in contenders if "backbone" in contender.settings]
    keys: list[str] = []
    for network in networks:
        keys += network.settings.keys()
    found = []
    for key in unique(keys):
        if not key.startswith(("train.", "backbone.")) or key.endswith("_target_"):
            continue
        holders: dict[str, list[str]] = {}
        for network in networks:
            if key in network.settings:
                shown = _shown(network.settings[key])
                holders.setdefault(shown, []).append(network.name)
        if len(holders) > 1:
            values = [f"{value} for {', '.join(names)}" for value, names in holders.items()]
            found.append(f"{key} is {'; '.join(values)}")
    return found


def _by_contenders(reductions: Mapping[str, Changes], networks: list[str]) -> list[str]:
    """A line for each set of contenders that share some changes."""
    holders: dict[str, list[str]] = {}
    for name, found in reductions.items():
        for key, (full, ours) in found.items():
            change = f"{key} {_shown(full)} → {_shown(ours)}"
            holders.setdefault(change, []).append(name)
    lines: dict[str, list[str]] = {}
    for change, names in holders.items():
        who = _group_name(names, networks, method_count=len(reductions))
        lines.setdefault(who, []).append(change)
    return [f"{who}: {', '.join(what)}" for who, what in lines.items()]


def _group_name(names: list[str], networks: list[str], method_count: int) -> str:
    """A short way to name these contenders, such as "all networks but single"."""
    if len(names) == method_count:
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
