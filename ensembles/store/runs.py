"""A run's folder. Work goes on in `partial/`; `record.json` appears last, so its presence means "finished"."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

import numpy as np

from ensembles.core.console import say, warn
from ensembles.core.errors import UserError, reading
from ensembles.store.atomic import read_json, replacing, write_bytes, write_json, writing
from ensembles.store.migrate import FORMAT, current_description, current_record

DESCRIPTION_FILE = "model.json"
PREDICTIONS_FILE = "predictions.npz"
BLEND_FILE = "blend.json"
_BESIDE_THE_WEIGHTS = frozenset(
    {"record.json", "history.jsonl", "error.txt", "partial", DESCRIPTION_FILE, PREDICTIONS_FILE}
)
_RECORD_KEYS = (
    "format",
    "id",
    "group",
    "marks",
    "pretrained",
    "params.trainable",
    "metrics.valid",
    "metrics.test",
    "config.K",
    "config.seed",
    "config.method.name",
    "config.dataset.name",
    "config.dataset.stand_in",
    "data.sizes",
    "data.fingerprint",
    "data.subset",
    "cost.seconds",
    "cost.stages",
    "environment.source",
)
"""A record that lacks one of these is damaged."""
_UNLISTED_WEIGHTS = {"lightgbm": "lightgbm.txt", "xgboost": "xgboost.json"}
"""An older record lists no weights. These methods keep theirs in these files, and all others in model.safetensors."""


class RunRecord(TypedDict):
    """The content of a run's record.json."""

    format: int
    id: str
    group: str
    """The runs that differ in their seed alone share this name."""
    marks: list[str]
    """`oracle` or `reconstruction`, where they apply."""
    config: dict[str, Any]
    """The resolved settings, in which our classes have their stable names."""
    code: dict[str, str]
    """The hash of each module of the user's own that the run uses."""
    data: dict[str, Any]
    """The `task`, the splits' `sizes`, the content's `fingerprint`, whether it is a `subset` of the published set,
    whether the seed has `redrawn` the test set, and `notes` on how it was read."""
    pretrained: list[dict[str, Any]]
    """The name and checksum of each pretrained model."""
    params: dict[str, int]
    """The `trainable` and `frozen` parameters. A frozen encoder counts once, however many members share it."""
    metrics: dict[str, dict[str, float]]
    """For `valid` and `test`. One is empty if the run had no such rows."""
    cost: dict[str, Any]
    """Training `seconds`, `steps`, `flops`, `peak_memory` in bytes, and each stage's `steps` and `best_step`.

    The FLOPs are those of each stage's first step, scaled up. On a CPU, the peak memory is the whole process's.
    """
    environment: dict[str, Any]
    """The commit, source hash, versions, device, hardware, threads and precision."""
    checksums: NotRequired[dict[str, str]]
    """The SHA-256 of model.json and of each file of weights. Files that an older run lacks here load unchecked."""
    built_on: NotRequired[dict[str, str]]
    """A hash of the model of each of a blend's candidates. If one gets other weights, the blend is chosen again."""
    members: NotRequired[dict[str, Any]]
    """The checksum and cost of each member that another run may copy."""
    mean_of: NotRequired[list[dict[str, Any]]]
    """For the mean of several runs, this has the seed and the id of each."""


class Attempt(NamedTuple):
    """One training of a run, however often it is interrupted."""

    source: str
    """The hash of the source code that began it."""
    token: str


def folder_name(*parts: object) -> str:
    """A name that every file system allows. Hyphens separate the parts, so those within a part become underscores."""
    safe_parts = [re.sub(r"[^A-Za-z0-9_]+", "_", str(part)) for part in parts]
    return "-".join(safe_parts)


def part_name(seed: int) -> str:
    """The folder of one of the runs within a mean of runs."""
    return f"seed{int(seed)}"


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
    def settings_file(self) -> Path:
        """An unfinished run's settings are here, since it has no record yet."""
        return self.partial / "settings.json"

    @property
    def error_file(self) -> Path:
        return self.path / "error.txt"

    def record(self) -> RunRecord | None:
        """The finished run's record in today's format, if there is one."""
        path = self.path / "record.json"
        if not path.exists():
            return None
        with _repairable(path):
            record = read_json(path)
            if isinstance(record, dict) and record.get("format", FORMAT) > FORMAT:
                raise UserError(f"{path} has format {record['format']}, which needs a newer version of ensembles.")
            for key in _RECORD_KEYS:
                if not _has_key(record, key):
                    raise ValueError(f"it has no {key}")
            return cast(RunRecord, current_record(record))

    def finished(self) -> RunRecord:
        """The record of a run that must be finished."""
        record = self.record()
        if record:
            return record
        raise UserError(f"{self.path} is not a finished run: it has no record.json. `ensembles runs` lists the runs.")

    def parts(self) -> list["RunFolder"]:
        """The runs whose mean this finished run is. An ordinary run has none."""
        record = self.finished()
        with reading(self.path / "record.json"):
            id_by_name = {part_name(part["seed"]): part["id"] for part in record.get("mean_of", ())}
        parts = []
        for name, run_id in id_by_name.items():
            part = RunFolder(self.path / name)
            parts.append(part)
            its_record = part.record()
            is_right_run = its_record and its_record["id"] == run_id and "mean_of" not in its_record
            if not is_right_run:
                raise UserError(
                    f"{self.path} is a mean of runs, and {part.path} is missing or holds another run. Copy the whole "
                    "folder, or run its `ensembles compare` again."
                )
        return parts

    def description(self) -> dict[str, Any]:
        """The finished run's model.json in today's format: all that predicting needs beside the record and weights."""
        checksums = self._checksums(self.finished())
        self._check_file(DESCRIPTION_FILE, checksums.get(DESCRIPTION_FILE))
        path = self.path / DESCRIPTION_FILE
        with _repairable(path):
            return current_description(read_json(path))

    def curves(self) -> list[dict[str, Any]]:
        """The finished run's history, with one row for each validation pass."""
        path = self.path / "history.jsonl"
        with _repairable(path):
            lines = path.read_text(encoding="utf-8").splitlines()
            return [json.loads(line) for line in lines]

    def new_checksums(self) -> dict[str, str]:
        """The SHA-256 of the model's description and of each file of weights in `result`."""
        files = sorted(path for path in self.result.iterdir() if path.is_file())
        unchecked = _BESIDE_THE_WEIGHTS - {DESCRIPTION_FILE}
        return {path.name: _checksum(path) for path in files if path.name not in unchecked}

    def check(self, record: RunRecord, others: Sequence[str], contents: bool = True) -> None:
        """Refuse a finished run that lacks its weights or the files `others`. `contents` also compares checksums."""
        checksums = self._checksums(record)
        required = [*checksums, *others]
        # An older record lists no weights. If nothing in the folder could be them, the error names the usual file.
        if "checksums" not in record and not self._may_hold_weights():
            method = record["config"]["method"]["name"]
            required.append(_UNLISTED_WEIGHTS.get(method, "model.safetensors"))
        for name in dict.fromkeys(required):
            checksum = checksums.get(name) if contents else None
            self._check_file(name, checksum)

    def _may_hold_weights(self) -> bool:
        return any(path.name not in _BESIDE_THE_WEIGHTS for path in self.path.iterdir())

    def _checksums(self, record: RunRecord) -> dict[str, str]:
        with _repairable(self.path / "record.json"):
            listed = record.get("checksums", {})
            # The record may be anyone's, so only the last part of a name counts: it must not lead out of the folder.
            return {Path(name).name: checksum for name, checksum in listed.items()}

    def _check_file(self, name: str, checksum: str | None) -> None:
        path = self.path / name
        with _repairable(path):
            if not path.is_file():
                raise ValueError("it is missing")
            if checksum is not None and _checksum(path) != checksum:
                raise ValueError("it is truncated or damaged: its checksum is not the one in record.json")

    def announce_finished(self, record: RunRecord, source: str) -> None:
        """Tell a user who has asked for this run that it is finished. `source` is the hash of today's source code."""
        say(f"{self.path} is already finished; force=true trains it anew.")
        if record["environment"]["source"] != source:
            warn("The source code has changed since this run began.")
        if self.has_checkpoints():
            warn("This is the old result: a forced training of this run is unfinished, and force=true resumes it.")

    def predictions(self) -> dict[str, np.ndarray]:
        path = self.path / PREDICTIONS_FILE
        with _repairable(path), np.load(path) as arrays:
            return dict(arrays)

    def save_predictions(self, arrays: dict[str, np.ndarray]) -> None:
        with replacing(self.result / PREDICTIONS_FILE) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)  # Compressing takes seconds, and floats hardly shrink.

    def save_error(self, traceback: str) -> None:
        with suppress(UserError):  # The error may be that the disk is full.
            write_bytes(self.error_file, traceback.encode())

    def finished_since(self, moment: float) -> bool:
        path = self.path / "record.json"
        return path.exists() and path.stat().st_mtime >= moment

    def finished_before(self, moment: float) -> bool:
        return (self.path / "record.json").exists() and not self.finished_since(moment)

    def has_checkpoints(self) -> bool:
        return any(self.checkpoints.glob("*.pt"))

    def begin(self, source: str, restart_if_changed: bool) -> Attempt:
        """Get ready to train or to resume. `restart_if_changed` also gives up an attempt that cannot be read."""
        path = self.partial / "attempt.json"
        attempt = None
        if path.exists():
            try:
                with _repairable(path):
                    attempt = Attempt(**read_json(path))
            except UserError:
                if not restart_if_changed:  # A damaged attempt is only worth keeping if the user means to resume it.
                    raise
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

    def publish(self, record: RunRecord) -> None:
        """Make the files in `result` the run's result. An older result stays until this one is complete."""
        write_json(self.partial / "complete.json", record)
        self.recover()

    def _remove_old_result(self) -> None:
        """Remove the record, and then the files that it lists. A new blend, for one, may have fewer parts."""
        older: dict[str, str] = {}
        with suppress(UserError):
            older = self._checksums(self.finished())
        for name in ("record.json", *older):
            (self.path / name).unlink(missing_ok=True)

    def recover(self) -> None:
        """Finish a `publish` that was cut short. Every step can be repeated."""
        complete = self.partial / "complete.json"
        if not complete.exists():
            return
        with writing(self.path):
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            (self.partial / "attempt.json").unlink(missing_ok=True)
            self._remove_old_result()
            for file in list(self.result.iterdir()):
                file.replace(self.path / file.name)
            complete.replace(self.path / "record.json")
        shutil.rmtree(self.partial, ignore_errors=True)


def caveats(record: RunRecord) -> list[str]:
    """The words that must stand beside a run's scores, such as "oracle" or "subset"."""
    words = list(record["marks"])
    if record["config"]["dataset"]["stand_in"]:
        words.append("stand-in")
    if record["data"]["subset"]:
        words.append("subset")
    return words


def _has_key(value: Any, dotted_key: str) -> bool:
    for name in dotted_key.split("."):
        if not isinstance(value, dict) or name not in value:
            return False
        value = value[name]
    return True


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _repairable(path: Path) -> AbstractContextManager[None]:
    return reading(path, "Restore the file, or train the run anew by adding force=true to its command.")


def list_records(runs_dir: Path) -> Iterator[tuple[RunFolder, RunRecord]]:
    """Every finished run under `runs_dir`. One that cannot be read is skipped with a warning."""
    for path in sorted(runs_dir.glob("*/record.json")):
        folder = RunFolder(path.parent)
        try:
            record = folder.record()
        except UserError as error:
            warn(str(error))
            continue
        if record:
            yield folder, record
