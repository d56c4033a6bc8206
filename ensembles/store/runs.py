"""A run's folder. Work goes on in `partial/`; `record.json` appears last, so its presence means "finished"."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ensembles.console import warn
from ensembles.errors import UserError, reading
from ensembles.store.atomic import read_json, replacing, write_bytes, write_json, writing

FORMAT = 1
Record = dict[str, Any]


class Attempt(NamedTuple):
    """One training of a run, however often it is interrupted."""

    source: str
    """The hash of the source code that began it."""
    token: str


def folder_name(*parts: object) -> str:
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(part)) for part in parts)


@dataclass(frozen=True)
class RunFolder:
    """Hold `locked(folder.path)` while calling anything that writes."""

    path: Path

    @property
    def partial(self) -> Path:
        return self.path / "partial"

    @property
    def checkpoints(self) -> Path:
        return self.partial / "checkpoints"

    @property
    def result(self) -> Path:
        """Where the new result's files gather until `publish` moves them up."""
        return self.partial / "result"

    @property
    def history(self) -> Path:
        return self.result / "history.jsonl"

    @property
    def error_file(self) -> Path:
        return self.path / "error.txt"

    def record(self) -> Record | None:
        """The finished run's record, if there is one."""
        path = self.path / "record.json"
        if not path.exists():
            return None
        with reading(path):
            record = read_json(path)
            if record["format"] > FORMAT:
                raise UserError(f"{path} has format {record['format']}, which needs a newer version of ensembles.")
            return record

    def predictions(self) -> dict[str, np.ndarray]:
        path = self.path / "predictions.npz"
        with reading(path), np.load(path) as arrays:
            return dict(arrays)

    def save_predictions(self, arrays: dict[str, np.ndarray]) -> None:
        with replacing(self.result / "predictions.npz") as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    def save_error(self, traceback: str) -> None:
        with suppress(UserError):  # The error may be that the disk is full.
            write_bytes(self.error_file, traceback.encode())

    def finished_since(self, moment: float) -> bool:
        path = self.path / "record.json"
        return path.exists() and path.stat().st_mtime >= moment

    def has_checkpoints(self) -> bool:
        return any(self.checkpoints.glob("*.pt"))

    def begin(self, source: str, restart_if_changed: bool) -> Attempt:
        """Get ready to train or to resume."""
        path = self.partial / "attempt.json"
        attempt = Attempt(**read_json(path)) if path.exists() else None
        if attempt and attempt.source != source:
            if restart_if_changed or not self.has_checkpoints():
                attempt = None
            else:
                warn("The source code has changed since this run began; force=true starts it anew.")
        if not attempt:
            shutil.rmtree(self.partial, ignore_errors=True)
            attempt = Attempt(source, uuid.uuid4().hex[:12])
            write_json(path, attempt._asdict())
        shutil.rmtree(self.result, ignore_errors=True)
        write_bytes(self.history, b"")
        self.error_file.unlink(missing_ok=True)
        return attempt

    def add_history(self, row: dict[str, Any]) -> None:
        with writing(self.history), self.history.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def publish(self, record: Record) -> None:
        """Make the files in `result` the run's result. An older result stays until this one is complete."""
        write_json(self.partial / "complete.json", record)
        self.recover()

    def recover(self) -> None:
        """Finish a `publish` that was cut short. Every step can be repeated."""
        complete = self.partial / "complete.json"
        if not complete.exists():
            return
        with writing(self.path):
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            (self.partial / "attempt.json").unlink(missing_ok=True)
            (self.path / "record.json").unlink(missing_ok=True)
            for file in list(self.result.iterdir()):
                file.replace(self.path / file.name)
            complete.replace(self.path / "record.json")
        shutil.rmtree(self.partial, ignore_errors=True)


def list_records(runs_dir: Path) -> Iterator[tuple[RunFolder, Record]]:
    """Every finished run under `runs_dir`. One that cannot be read is skipped with a warning."""
    for path in sorted(runs_dir.glob("*/record.json")):
        folder = RunFolder(path.parent)
        try:
            if record := folder.record():
                yield folder, record
        except UserError as error:
            warn(str(error))
