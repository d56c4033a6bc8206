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
        elsewhere.extend([] if is_near(path) else [public_path(path)])
        return public_path(path)

    def shown(word: str) -> str:
        key, values = word.partition("=")[0], values_of(word) if "glob(" not in word else []
        if all(not isinstance(value, str) or not Path(value).expanduser().is_absolute() for value in values):
            return word
        return (
            setting(key, public(values[0]))
            if len(values) == 1
            else f"{key}={','.join(quoted(public(str(v))) for v in values)}"
        )

    kept = [
        word for word in overrides if family_of(word) not in LOCAL or (name, key_of(word)) == ("report", "runs_dir")
    ]
    words = [*map(shown, kept), *(public(flag) if isinstance(flag, Path) else flag for flag in flags)]
    prefix = f"PYTHONPATH={shlex.quote(os.pathsep.join(map(public, python_path)))} " if python_path else ""
    return prefix + shlex.join(["ensembles", name, *words]), list(dict.fromkeys(elsewhere))


def extension_folders(components: Iterable[object]) -> list[Path]:
    """The folders on PYTHONPATH that hold the classes of these objects, as far as they are not ours."""
    modules = {type(component).__module__ for component in components}
    files = [Path(str(sys.modules[name].__file__)).resolve() for name in modules if not name.startswith("ensembles.")]
    folders = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    return [folder for folder in folders if any(file.is_relative_to(folder.resolve()) for file in files)]


def machine(environment: Mapping[str, Any]) -> str:
    threads = environment["threads"]
    cores = f", {threads} thread{'s' * (threads > 1)}" if environment["device"] == "cpu" else ""
    return f"{environment['hardware']}{cores}, torch {environment['versions']['torch']}"


def board_facts(
    groups: Sequence[RunGroup], contenders: Sequence[Contender], reductions: Mapping[str, Changes]
) -> BoardFacts:
    records = [run.record for group in groups for run in group.runs.values()]
    config, data, environments = records[0]["config"], records[0]["data"], [each["environment"] for each in records]
    networks = [each.name for each in contenders if "backbone" in each.settings]
    return BoardFacts(
        dataset=data_name(config),
        sizes=data["sizes"],
        subset=data["subset"],
        stand_in=config["dataset"]["stand_in"],
        budget=", ".join(sorted({group.asked.get("budget") or group.first["config"]["budget"] for group in groups})),
        notes=list(dict.fromkeys(note for record in records for note in record["data"].get("notes", ()))),
        reductions=_by_contenders(reductions, networks) if reductions else None,
        backbones=sorted({each.settings["backbone"] for each in contenders if each.name in networks}),
        pretrained=sorted({public_path(weights["name"]) for record in records for weights in record["pretrained"]}),
        trained_on=sorted(set(map(machine, environments))),
        commits=sorted({each["commit"][:10] + each["commit"][40:] for each in environments if each["commit"]}),
    )


def unequal_recipes(contenders: Sequence[Contender]) -> list[str]:
    """Each setting of the training or the backbone that is not the same for all networks, with who has which value."""
    networks, found = [each for each in contenders if "backbone" in each.settings], []
    for key in dict.fromkeys(
        key for each in networks for key in each.settings if key.startswith(("train.", "backbone."))
    ):
        holders: dict[str, list[str]] = {}
        for each in networks:
            if key in each.settings and not key.endswith("_target_"):
                holders.setdefault(_shown(each.settings[key]), []).append(each.name)
        if len(holders) > 1:
            found.append(
                f"{key} is " + "; ".join(f"{value} for {', '.join(names)}" for value, names in holders.items())
            )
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
    if set(names) <= set(networks) and 2 * len(names) > len(networks) > 2:
        others = [name for name in networks if name not in names]
        return "all networks" + (f" but {', '.join(others)}" if others else "")
    return ", ".join(names)


def _shown(value: Any) -> str:
    return public_path(value) if isinstance(value, str) else json.dumps(value)
