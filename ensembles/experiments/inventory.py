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
from ensembles.store.run_files import RECORD_FILE, run_files
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE, RunFolder, RunRecord, folder_name

State = Literal["finished", "running", "interrupted", "failed", "damaged"]
FOLDER_NAME = re.compile(
    r"(?P<dataset>\w+)-(?P<method>\w+)(-(?P<backbone>\w+))?-K(?P<K>\d+)-seed(?P<seed>\d+)-[0-9a-f]{12}"
)
ALWAYS_KNOWN = ("dataset", "method", "backbone", "loss", "budget", "K", "seed", "refit", "state")
REFITS = "refit"
"""Runs that were trained on their test rows too lie in this folder under `runs_dir`."""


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
        """Remove all that is the run's, unless a job is at work on it. Its folder stays if it holds other files."""
        path, lock = self.folder.path, lock_of(self.folder.path)
        with writing(path):
            try:
                with lock.acquire(blocking=False):
                    self._remove_files()
                    with suppress(OSError):  # Windows keeps a file that is open.
                        Path(lock.lock_file).unlink()
            except Timeout:
                return False
        return True

    def _remove_files(self) -> None:
        folder = self.folder
        if folder.path.is_symlink():
            folder.path.unlink()
            return
        # The record goes first, so that what an interrupt leaves is an unfinished run.
        for name in reversed(run_files(folder.path)):
            (folder.path / name).unlink()
        folder.error_file.unlink(missing_ok=True)
        if folder.partial.exists():
            shutil.rmtree(folder.partial)
        if not any(folder.path.iterdir()):
            folder.path.rmdir()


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
    general = {key: config.get(key) for key in ("K", "seed", "budget")}
    return names | general | {"refit": config.get("refit", False)} | flat


def stored_runs(runs_dir: Path) -> list[StoredRun]:
    """Every run under a folder, in the order of their names, and then the refits."""
    found = []
    for home in (runs_dir, runs_dir / REFITS):
        if home.is_dir():
            paths = sorted(Path(entry) for entry in os.scandir(home) if entry.is_dir())
            found += [inspected(path) for path in paths if _is_run(path)]
    return found


def _is_run(path: Path) -> bool:
    """A folder of the user's may have a record.json too, and a deleted run's may remain for the user's files in it."""
    if not FOLDER_NAME.fullmatch(path.name):
        return (path / RECORD_FILE).exists() and (path / PREDICTIONS_FILE).exists()
    folder = RunFolder(path)
    if any(mark.exists() for mark in (path / RECORD_FILE, folder.partial, folder.error_file)):
        return True
    return bool(run_files(path)) or not any(path.iterdir())


def inspected(path: Path) -> StoredRun:
    """A run with its state. Its weights are looked for, and not read."""
    folder, named = RunFolder(path), FOLDER_NAME.fullmatch(path.name)
    settings: dict[str, Any] = {
        key: int(text) if key in ("K", "seed") else text
        for key, text in (named.groupdict() if named else {}).items()
        if text
    }
    settings["refit"] = path.parent.name == REFITS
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
