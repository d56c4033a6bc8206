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
    r"(?P<dataset>\w+)"  # cifar10
    r"-(?P<method>\w+)"  # -sane
    r"(-(?P<backbone>\w+))?"  # -resnet6, which an outside learner lacks
    r"-K(?P<K>\d+)"  # -K5
    r"-seed(?P<seed>\d+)"  # -seed0
    r"-[0-9a-f]{12}"  # the run's id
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
        if self.record:
            return self.record["id"]
        _, _, run_id = self.name.rpartition("-")  # A run's folder ends with its id.
        return run_id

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
        lock = lock_of(self.folder.path)
        with writing(self.folder.path):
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
    dataset = config["dataset"]
    path = PureWindowsPath(dataset.get("path") or "")  # It splits at both kinds of slash, wherever the run was made.
    return path.name or dataset["name"]


def used_settings(config: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The settings that a run uses, by the keys that users type. Its name tells whether it has a backbone."""
    method = dict(config["method"])
    # A method holds copies of these, which users set at the top level.
    loss = method.pop("loss", {})
    gate_encoder = method.pop("encoder", {})
    method.pop("K", None)
    method.pop("candidates", None)  # These follow from `method.among`.
    groups = {"dataset": config["dataset"], "loss": loss, "gate_encoder": gate_encoder, "method": method}

    backbone = config.get("backbone", {})
    start_with_backbone = folder_name(config["dataset"]["name"], method["name"], backbone.get("name"), "K")
    if name.startswith(start_with_backbone):
        groups["backbone"] = backbone
        groups["train"] = config["train"]
    details = dotted(groups)

    settings: dict[str, Any] = {}
    for group in ("dataset", "method", "backbone"):
        if group in groups:
            settings[group] = details.pop(f"{group}.name")  # Users type method=sane, and not method.name=sane.
    for key in ("K", "seed", "budget"):
        settings[key] = config.get(key)
    settings["refit"] = config.get("refit", False)
    return settings | details


def stored_runs(runs_dir: Path) -> list[StoredRun]:
    """Every run under a folder, in the order of their names, and then the refits."""
    found = []
    for home in (runs_dir, runs_dir / REFITS):
        if home.is_dir():
            paths = sorted(Path(entry) for entry in os.scandir(home) if entry.is_dir())
            found += [inspected(path) for path in paths if _is_run(path)]
    return found


def _is_run(path: Path) -> bool:
    """Whether a folder is a run's.

    A record.json alone does not tell, since a user's folder may have one too. Nor does the name alone, since a deleted
    run's folder remains if the user has put files into it.
    """
    if not FOLDER_NAME.fullmatch(path.name):
        return (path / RECORD_FILE).exists() and (path / PREDICTIONS_FILE).exists()
    folder = RunFolder(path)
    if (path / RECORD_FILE).exists() or folder.partial.exists() or folder.error_file.exists():
        return True
    if run_files(path):
        return True
    is_empty = not any(path.iterdir())
    return is_empty


def inspected(path: Path) -> StoredRun:
    """A run with its state. Its weights are looked for, and not read."""
    folder = RunFolder(path)
    settings = _settings_in_path(path)
    running = folder.partial.exists() and _is_locked(path)

    try:
        record = folder.record()
        if record:
            with reading(path / RECORD_FILE):
                settings = used_settings(record["config"], record["group"])
            if running:  # It is being trained anew, so its files may be replaced at any moment.
                return StoredRun(folder, "running", settings, record)
            folder.check(record, [DESCRIPTION_FILE, PREDICTIONS_FILE], contents=False)
            return StoredRun(folder, "finished", settings, record)
    except UserError as error:
        state: State = "running" if running else "damaged"
        return StoredRun(folder, state, settings, problem=str(error))

    # The run is unfinished. If it has not stored its settings, those in its folder's name must do.
    with suppress(UserError), reading(folder.settings_file):
        settings = used_settings(read_json(folder.settings_file), path.name)
    if running:
        return StoredRun(folder, "running", settings)
    if folder.error_file.exists():
        traceback = folder.error_file.read_text(encoding="utf-8", errors="replace")
        last_line = traceback.strip().split("\n")[-1]
        return StoredRun(folder, "failed", settings, problem=last_line)
    return StoredRun(folder, "interrupted", settings)


def _settings_in_path(path: Path) -> dict[str, Any]:
    """The few settings that the name and the place of a run's folder tell."""
    settings: dict[str, Any] = {}
    match = FOLDER_NAME.fullmatch(path.name)
    if match:
        settings["dataset"] = match["dataset"]
        settings["method"] = match["method"]
        if match["backbone"]:
            settings["backbone"] = match["backbone"]
        settings["K"] = int(match["K"])
        settings["seed"] = int(match["seed"])
    settings["refit"] = path.parent.name == REFITS
    return settings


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
    if runs:
        _check_keys(runs, overrides)
    if names:
        by_folder_name = {}  # Two words may name the same run.
        for name in names:
            run = named_run(runs, name)
            by_folder_name[run.name] = run
        runs = list(by_folder_name.values())
    matching = []
    for run in runs:
        settings = run.settings | {"state": run.state}
        if fits(settings, overrides):
            matching.append(run)
    return matching


def _check_keys(runs: Sequence[StoredRun], overrides: Sequence[str]) -> None:
    """Refuse a filter on a key that no run has. It is most likely mistyped, and would quietly match nothing."""
    known = set(ALWAYS_KNOWN)
    for run in runs:
        known.update(run.settings)
    unknown = [key_of(override) for override in overrides if key_of(override) not in known]
    if not unknown:
        return
    message = f"No run has a setting {unknown[0]}."
    close = get_close_matches(unknown[0], known, n=1)
    if close:
        message += f" Did you mean {close[0]}?"
    raise UserError(message)


def named_run(runs: Sequence[StoredRun], name: str) -> StoredRun:
    """The one run with this folder, this name, or an id that begins like this."""
    path = Path(name).expanduser().resolve()
    found = [run for run in runs if run.folder.path.resolve() == path or run.name == name]
    if name and not found:
        found = [run for run in runs if run.id.startswith(name)]
    if not found:
        raise UserError(f"There is no run {name}. `ensembles runs` lists them; a filter needs an =.")
    if len(found) > 1:
        raise UserError(f"{len(found)} runs have an id that begins with {name}. Give more of it.")
    return found[0]


def fits(settings: Mapping[str, Any], filters: Sequence[str]) -> bool:
    """Whether a run with these `used_settings` matches all the filters."""
    return all(_fits(settings, override) for override in filters)


def _fits(settings: Mapping[str, Any], override: str) -> bool:
    key = key_of(override)
    if key == "loss" and not override.startswith("~"):  # `matches` explains that a filter cannot be negated.
        return _has_loss(settings, values_of(override))
    if key == "dataset.path" and settings.get(key):
        # The path's last part is enough, since that is what is listed.
        file_name = PureWindowsPath(settings[key]).name
        return matches(settings, [override]) or matches({key: file_name}, [override])
    return matches(settings, [override])


def _has_loss(settings: Mapping[str, Any], names: Sequence[Any]) -> bool:
    """Whether a run has one of the losses of these names. It stores the loss's values, and not its name."""
    if "loss.s_b" not in settings:  # Its method has no such loss.
        return False
    stored = {key: value for key, value in settings.items() if key.startswith("loss.")}
    values = _loss_values("full") | stored  # An older run lacks the keys that were added since.
    return any(values == _loss_values(str(name)) for name in names)


@cache
def _loss_values(name: str) -> dict[str, Any]:
    loss = compose([f"loss={name}"])["loss"]
    return dotted({"loss": loss})
