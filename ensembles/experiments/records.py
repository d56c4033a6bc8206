"""A record is the compact account of one run. Tables store theirs in results/<budget>/records/<data set>.jsonl."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from ensembles.config.overrides import settings_of
from ensembles.core.digest import digest
from ensembles.core.errors import UserError, reading
from ensembles.store.atomic import locked, read_json, write_bytes, write_json, writing
from ensembles.store.migrate import current_table_record
from ensembles.store.runs import RunRecord, folder_name

FORMAT = 1
WAITING = "waiting"


class SearchFacts(TypedDict):
    """How a run was tuned. `gate_trials` is there if the base model was tuned first."""

    trials: int
    metric: str
    space: dict[str, str]
    gate_trials: NotRequired[int]
    chosen: NotRequired[dict[str, Any]]


class DataFacts(TypedDict):
    """Two runs with the same seed can be compared if these are equal."""

    sizes: dict[str, int]
    subset: bool
    fingerprint: str
    redrawn: bool


class Record(TypedDict):
    """One line of a data set's file."""

    format: int
    experiment: str
    """The cell's overrides. With the seed, the budget and `tuning["chosen"]`, they repeat the run under train.py."""
    setting: str
    """A hash of the settings, the data and the number of trials."""
    seed: int
    run: str
    """The run's own hash."""
    marks: list[str]
    scores: dict[str, dict[str, float]]
    """By view and metric. The views are `test` and `valid`, and for the test rows also the members `averaged`,
    weighted by an `oracle`, with `mixed_logits`, or the `first3` alone."""
    parts: NotRequired[dict[str, Mapping[str, list[float]]]]
    """On a fixed test set, these are the pseudo-values of `core/parts.py`, by view and metric."""
    data: DataFacts
    pretrained: list[str]
    params: dict[str, int]
    best_step: int
    seconds: float
    machine: str
    commit: str | None
    finished: NotRequired[str]
    """This is when the run ended, in UTC. It tells which of two machines' records is the newer."""
    tuning: SearchFacts | None
    reductions: list[str]
    warnings: NotRequired[list[str]]
    """These notes on the data cast doubt on the scores."""
    regions: NotRequired[dict[str, Any]]
    """This and the next two are what SANE's Figures 1, 3 and 5 draw."""
    superclasses: NotRequired[dict[Any, list[int]]]
    angles: NotRequired[list[dict[str, Any]]]


def record_of(run: RunRecord, redrawn: bool) -> Record:
    """The record of an untuned run, from its record.json alone. `redrawn` says if seeds redraw its test set."""
    data = run["data"]
    pretrained_names = [weights["name"] for weights in run["pretrained"]]
    best_steps = [stage["best_step"] for stage in run["cost"]["stages"]]
    return Record(
        format=FORMAT,
        experiment=run["group"],
        setting=run["group"],
        seed=run["config"]["seed"],
        run=run["id"],
        marks=run["marks"],
        scores={split: dict(run["metrics"][split]) for split in ("test", "valid")},
        data=DataFacts(
            sizes=data["sizes"], subset=data["subset"], fingerprint=data["fingerprint"][:12], redrawn=redrawn
        ),
        pretrained=list(dict.fromkeys(pretrained_names)),
        params=run["params"],
        best_step=max(best_steps, default=0),
        seconds=run["cost"]["seconds"],
        machine=_machine(run["environment"]),
        commit=run["environment"]["commit"],
        tuning=None,
        reductions=[],
    )


def _machine(environment: Mapping[str, Any]) -> str:
    """What a run's time depends on, such as "Apple M2, 4 threads per run, float32"."""
    text = environment["hardware"]
    if environment["device"] == "cpu":
        threads = environment["threads"]
        noun = "threads" if threads > 1 else "thread"
        text += f", {threads} {noun} per run"
    return f"{text}, {environment['precision']}"


def bare_record(method: str, seed: int) -> Record:
    """The record of a model that is known by its predictions alone. Its scores and its data are yet to be filled in."""
    return Record(
        format=FORMAT,
        experiment=method,
        setting=method,
        seed=seed,
        run="",
        marks=[],
        scores={},
        data=DataFacts(sizes={}, subset=False, fingerprint="", redrawn=False),
        pretrained=[],
        params={},
        best_step=0,
        seconds=0.0,
        machine="",
        commit=None,
        tuning=None,
        reductions=[],
    )


Stored = dict[str, dict[int, Record]]
"""Records by experiment and seed."""


class Records:
    """The records of one budget's tables, as they are stored in a folder.

    Runs of other settings or data are never pooled with the stored ones. They wait in a folder of their own until they
    have all the stored seeds, so that a partial rerun blanks no cell and loses no run.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reload()

    def reload(self) -> None:
        self.lines: dict[tuple[str, int], tuple[str, int]] = {}
        """Each stored experiment and seed was read from this file and line."""
        self.stored: Stored = {}
        self.waiting: Stored = {}
        for path, line_number, record in _read_records(self.folder):
            experiment = record["experiment"]
            seed = record["seed"]
            self.stored.setdefault(experiment, {})[seed] = record
            self.lines[experiment, seed] = (path.name, line_number)
        for _, _, record in _read_records(self.folder / WAITING):
            experiment = record["experiment"]
            seed = record["seed"]
            # A process that was killed while it turned waiting records into stored ones may have left them in both.
            stored_by_seed = self.stored.get(experiment, {})
            if record != stored_by_seed.get(seed):
                self.waiting.setdefault(experiment, {})[seed] = record
        self.sizes: dict[str, dict[str, Any]] = self._read("sizes")
        """These are the sizes of each data set's splits."""
        self.obstacles: dict[str, str] = self._read("obstacles")
        """These say why the last attempt at an experiment gave no record."""

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        with reading(path):
            return read_json(path) if path.exists() else {}

    def newest(self, experiment: str) -> dict[int, Record]:
        """An experiment's records of the settings that were trained last."""
        return self.waiting.get(experiment) or self.stored.get(experiment, {})

    def update(
        self,
        records: Iterable[Record] = (),
        sizes: dict[str, dict[str, Any]] | None = None,
        obstacles: dict[str, str] | None = None,
    ) -> None:
        """Add to what is stored. The folder is read again first, since other processes may have added to it."""
        with locked(self.folder):
            self.reload()
            for record in records:
                self._add(record)
            if sizes:
                self.sizes |= sizes
            if obstacles:
                self.obstacles |= obstacles
            for key in [*self.stored, *self.sizes]:  # What has a result has no obstacle any more.
                self.obstacles.pop(key, None)
            self._save()
            self.reload()

    def news_in(self, other: "Records") -> list[Record]:
        """Another folder's records that are worth taking: seeds that these lack, and newer runs."""
        news = []
        for experiment in dict.fromkeys([*other.stored, *other.waiting]):
            our_waiting = self.waiting.get(experiment, {})
            their_stored = other.stored.get(experiment, {})
            their_waiting = other.waiting.get(experiment, {})
            for theirs in (their_stored, their_waiting):
                # Runs of new settings would replace those that wait here, so they need at least the same seeds.
                has_all_waiting_seeds = theirs.keys() >= our_waiting.keys()
                if self._has_settings_of(theirs) or has_all_waiting_seeds:
                    news += _newer(list(theirs.values()), self._all_of(experiment))
        return news

    def clashes_with(self, other: "Records") -> list[str]:
        """The experiments of which another folder has further seeds, but with other settings or data than any here."""
        clashing = []
        for experiment in other.stored:
            theirs = other.newest(experiment)
            further_seeds = theirs.keys() - self.newest(experiment).keys()
            if further_seeds and not self._has_settings_of(theirs):
                clashing.append(experiment)
        return clashing

    def _all_of(self, experiment: str) -> list[Record]:
        stored = self.stored.get(experiment, {})
        waiting = self.waiting.get(experiment, {})
        return [*stored.values(), *waiting.values()]

    def _has_settings_of(self, runs: Mapping[int, Record]) -> bool:
        """Whether some record here is of the same experiment and settings as one of these."""
        for run in runs.values():
            ours = self._all_of(run["experiment"])
            if any(_are_alike(record, run) for record in ours):
                return True
        return False

    def _add(self, record: Record) -> None:
        experiment = record["experiment"]
        stored = self.stored.setdefault(experiment, {})
        if all(_are_alike(other, record) for other in stored.values()):
            stored[record["seed"]] = record
            return
        # Only one set of runs can wait, so waiting runs with other settings than this record's are dropped.
        waited_so_far = self.waiting.pop(experiment, {})
        waiting = {seed: other for seed, other in waited_so_far.items() if _are_alike(other, record)}
        waiting[record["seed"]] = record
        has_all_stored_seeds = waiting.keys() >= stored.keys()
        if has_all_stored_seeds:
            self.stored[experiment] = waiting
        else:
            self.waiting[experiment] = waiting

    def _save(self) -> None:
        _write_records(self.folder, self.stored)
        written = _write_records(self.folder / WAITING, self.waiting)
        for path in sorted((self.folder / WAITING).glob("*.jsonl")):
            if path not in written:
                with writing(path):
                    path.unlink()
        for name, values in (("sizes", self.sizes), ("obstacles", self.obstacles)):
            path = self.folder / f"{name}.json"
            if values or path.exists():
                write_json(path, dict(sorted(values.items())))


def _read_records(folder: Path) -> list[tuple[Path, int, Record]]:
    """Each record in a folder, with its file and line."""
    found = []
    for path in sorted(folder.glob("*.jsonl")):
        with reading(path):
            # `splitlines` would also split at characters that JSON allows within a text.
            lines = path.read_text(encoding="utf-8-sig").split("\n")
            for number, line in enumerate(lines, start=1):
                if not line.strip():
                    continue
                record = json.loads(line)
                if record["format"] > FORMAT:
                    raise UserError(f"{path} has format {record['format']}, which needs a newer ensembles.")
                if "experiment" not in record or "seed" not in record:
                    raise ValueError(f"line {number} is no record of a run")
                migrated = cast(Record, current_table_record(record))
                found.append((path, number, migrated))
    return found


def _write_records(folder: Path, records: Stored) -> list[Path]:
    """Write a file for each data set, and return their paths."""
    files: dict[Path, list[str]] = {}
    for experiment, by_seed in sorted(records.items()):
        dataset = settings_of(experiment)["dataset"]
        path = folder / f"{folder_name(dataset)}.jsonl"
        lines = files.setdefault(path, [])
        for seed in sorted(by_seed):
            line = json.dumps(by_seed[seed], ensure_ascii=False, separators=(",", ":"))
            lines.append(line + "\n")
    for path, lines in files.items():
        content = "".join(lines).encode()
        if not path.exists() or path.read_bytes() != content:
            write_bytes(path, content)
    return list(files)


def _newer(theirs: list[Record], ours: list[Record]) -> list[Record]:
    """Their records that are worth adding to ours. All are of one experiment, and theirs share their settings."""
    if not theirs or not ours:
        return theirs
    ours_by_seed = {record["seed"]: record for record in ours if _are_alike(record, theirs[0])}
    if not ours_by_seed:  # Their settings are new here, and are worth taking only if they were trained later.
        their_latest = max(_finished(record) for record in theirs)
        our_latest = max(_finished(record) for record in ours)
        return theirs if their_latest > our_latest else []
    newer = []
    for record in theirs:
        our_record = ours_by_seed.get(record["seed"])
        if our_record is None or _finished(record) > _finished(our_record):
            newer.append(record)
    return newer


def _are_alike(first: Record, second: Record) -> bool:
    """Whether two records of an experiment have the same settings, data and search, and so may be pooled."""
    return identity_of(first) == identity_of(second)


def _finished(record: Record) -> str:
    """When the run ended, as a text that sorts by time. A record that does not say counts as the oldest."""
    return record.get("finished", "")


def lacks_parts(record: Record) -> bool:
    """Whether the test set is fixed and its parts have no scores, so that verdicts cover seed noise only."""
    return not record["data"]["redrawn"] and "parts" not in record


def identity(setting: str, search: SearchFacts | None) -> str:
    """The hash of all that decides a record apart from its seed: its settings and data, and how it was tuned."""
    if not search:
        return setting
    without_choices = {key: value for key, value in search.items() if key != "chosen"}  # Those vary with the seed.
    return digest(setting, without_choices)[:12]


def identity_of(record: Record) -> str:
    return identity(record["setting"], record["tuning"])
