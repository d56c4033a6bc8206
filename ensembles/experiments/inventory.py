"""The runs under a folder, in whatever state, and filters on them. Nothing here imports torch."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from filelock import Timeout

from ensembles.config.compose import compose
from ensembles.config.overrides import key_of, matches, values_of
from ensembles.core.errors import UserError, reading
from ensembles.core.nested import dotted
from ensembles.store.atomic import lock_of, read_json, writing
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE, RunFolder, RunRecord, folder_name

State = Literal["finished", "running", "interrupted", "failed", "damaged"]
FOLDER_NAME = re.compile(
    r"(?P<dataset>\w+)-(?P<method>\w+)(-(?P<backbone>\w+))?-K(?P<K>\d+)-seed(?P<seed>\d+)-[0-9a-f]{12}"
)
ALWAYS_KNOWN = ("dataset", "method", "backbone", "loss", "budget", "K", "seed", "state")


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    state: State
    settings: dict[str, Any]
    """These are the settings that it uses, by their dotted keys. Of a damaged run, only its folder's name may tell."""
    record: RunRecord | None = None
    problem: str | None = None
    """This says what is wrong with a damaged or failed run."""

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def id(self) -> str:
        return self.record["id"] if self.record else self.name.rpartition("-")[2]

    def size(self) -> int:
        """The bytes in its folder. A running job may remove a file at any moment."""
        total = 0
        for folder, _, names in os.walk(self.folder.path):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(f"{folder}/{name}").st_size
        return total

    def delete(self) -> bool:
        """Remove its folder, unless a job is at work on it."""
        path, lock = self.folder.path, lock_of(self.folder.path)
        with writing(path):
            try:
                with lock.acquire(blocking=False):
                    if path.is_symlink():
                        path.unlink()
                    else:
                        (path / "record.json").unlink(missing_ok=True)  # What an interrupt leaves is then unfinished.
                        shutil.rmtree(path)
            except Timeout:
                return False
        return True


def data_name(config: Mapping[str, Any]) -> str:
    """The name of the user's file or folder, or else of the data set."""
    return PureWindowsPath(config["dataset"].get("path") or "").name or config["dataset"]["name"]


def used_settings(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The settings that a run uses, by the keys that users type. Its name tells whether it has a backbone."""
    method = dict(config["method"])
    groups = {"dataset": config["dataset"], "loss": method.pop("loss", {}), "gate_encoder": method.pop("encoder", {})}
    groups["method"] = {key: value for key, value in method.items() if key not in ("K", "candidates")}
    backbone = config.get("backbone", {})
    if name.startswith(folder_name(config["dataset"]["name"], method["name"], backbone.get("name"), "K")):
        groups |= {"backbone": backbone, "train": config["train"]}
    flat = dotted(groups)
    names = {group: flat.pop(f"{group}.name") for group in ("dataset", "method", "backbone") if group in groups}
    return names | {key: config.get(key) for key in ("K", "seed", "budget")} | flat


def stored_runs(runs_dir: Path) -> list[StoredRun]:
    """Every run under a folder, in the order of their names."""
    paths = (Path(entry) for entry in os.scandir(runs_dir) if entry.is_dir()) if runs_dir.is_dir() else ()
    return [
        inspected(path) for path in sorted(paths) if FOLDER_NAME.fullmatch(path.name) or (path / "record.json").exists()
    ]


def inspected(path: Path) -> StoredRun:
    """A run with its state. Its weights are looked for, and not read."""
    folder, named = RunFolder(path), FOLDER_NAME.fullmatch(path.name)
    settings = {
        key: int(text) if key in ("K", "seed") else text
        for key, text in (named.groupdict() if named else {}).items()
        if text
    }
    running, record = folder.partial.exists() and _is_locked(path), None
    try:
        if record := folder.record():
            with reading(path / "record.json"):
                settings = used_settings(record["config"], record["group"])
            if not running:
                folder.check(record, [DESCRIPTION_FILE, PREDICTIONS_FILE], contents=False)
            return StoredRun(folder, "running" if running else "finished", settings, record)
    except UserError as error:
        return StoredRun(folder, "running" if running else "damaged", settings, problem=str(error))
    with suppress(UserError), reading(folder.settings_file):
        settings = used_settings(read_json(folder.settings_file), path.name)
    if not running and folder.error_file.exists():
        last_line = folder.error_file.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        return StoredRun(folder, "failed", settings, problem=last_line)
    return StoredRun(folder, "running" if running else "interrupted", settings)


def _is_locked(path: Path) -> bool:
    try:
        with lock_of(path).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # Nobody works in a folder that cannot be written.
        return False


def chosen(runs: Sequence[StoredRun], filters: Sequence[str]) -> list[StoredRun]:
    """The runs that match all the filters, which are overrides. A word without "=" names one run."""
    names = [word for word in filters if "=" not in word]
    overrides = [word for word in filters if "=" in word]
    known = {*ALWAYS_KNOWN, *(key for run in runs for key in run.settings)}
    if runs and (unknown := [key_of(word) for word in overrides if key_of(word) not in known]):
        close = get_close_matches(unknown[0], known, 1)
        raise UserError(f"No run has a setting {unknown[0]}." + "".join(f" Did you mean {key}?" for key in close))
    return [
        run
        for run in ({each.name: each for each in (named_run(runs, name) for name in names)}.values() if names else runs)
        if fits(run.settings | {"state": run.state}, overrides)
    ]


def named_run(runs: Sequence[StoredRun], name: str) -> StoredRun:
    """The one run with this folder, this name, or an id that begins like this."""
    path = Path(name).expanduser()
    found = [run for run in runs if path.resolve() == run.folder.path.resolve() or name == run.name]
    found = found or [run for run in runs if name and run.id.startswith(name)]
    if len(found) != 1:
        many = f"{len(found)} runs have an id that begins with {name}. Give more of it."
        raise UserError(many if found else f"There is no run {name}. `ensembles runs` lists them; a filter needs an =.")
    return found[0]


def fits(settings: Mapping[str, Any], filters: Sequence[str]) -> bool:
    """Whether a run with these `used_settings` matches all the filters."""
    return all(_fits(settings, override) for override in filters)


def _fits(settings: Mapping[str, Any], override: str) -> bool:
    if (key := key_of(override)) == "loss" and override[0] != "~":  # A run stores the loss's values, and not its name.
        ours = _loss("full") | {key: value for key, value in settings.items() if key.startswith("loss.")}
        return "loss.s_b" in settings and any(ours == _loss(str(name)) for name in values_of(override))
    if key == "dataset.path" and (path := settings.get(key)):  # Its last part is enough, since that is what is listed.
        return any(matches({key: each}, [override]) for each in (path, PureWindowsPath(path).name))
    return matches(settings, [override])


@cache
def _loss(name: str) -> dict[str, Any]:
    return dotted({"loss": compose([f"loss={name}"])["loss"]})
