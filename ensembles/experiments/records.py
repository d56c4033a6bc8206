"""A record is the compact account of one run. Tables store theirs in results/<budget>/records/<data set>.jsonl."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ensembles.config.overrides import settings_of
from ensembles.core.digest import digest
from ensembles.core.errors import UserError, reading
from ensembles.store.atomic import locked, read_json, write_bytes, write_json
from ensembles.store.runs import RunRecord, folder_name

FORMAT = 1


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
    """docs/reproducing.md describes the keys."""

    format: int
    experiment: str
    setting: str
    seed: int
    run: str
    marks: list[str]
    scores: dict[str, dict[str, float]]
    parts: NotRequired[dict[str, Mapping[str, list[float]]]]
    """On a fixed test set, these are the pseudo-values of `core/parts.py`, by view and metric."""
    data: DataFacts
    pretrained: list[str]
    params: dict[str, int]
    best_step: int
    seconds: float
    machine: str
    commit: str | None
    tuning: SearchFacts | None
    reductions: list[str]
    regions: NotRequired[dict[str, Any]]
    superclasses: NotRequired[dict[Any, list[int]]]
    angles: NotRequired[list[dict[str, Any]]]


def record_of(run: RunRecord, redrawn: bool) -> Record:
    """The record of an untuned run, from its record.json alone. `redrawn` says if seeds redraw its test set."""
    data, machine = run["data"], run["environment"]
    threads = f", {machine['threads']} thread{'s' * (machine['threads'] > 1)} per run" * (machine["device"] == "cpu")
    return Record(
        format=FORMAT,
        experiment=run["group"],
        setting=run["group"],
        seed=run["config"]["seed"],
        run=run["id"],
        marks=run["marks"],
        scores={part: dict(run["metrics"][part]) for part in ("test", "valid")},
        data=DataFacts(
            sizes=data["sizes"], subset=data["subset"], fingerprint=data["fingerprint"][:12], redrawn=redrawn
        ),
        pretrained=list(dict.fromkeys(weights["name"] for weights in run["pretrained"])),
        params=run["params"],
        best_step=max((stage["best_step"] for stage in run["cost"]["stages"]), default=0),
        seconds=run["cost"]["seconds"],
        machine=f"{machine['hardware']}{threads}, {machine['precision']}",
        commit=machine["commit"],
        tuning=None,
        reductions=[],
    )


class Records:
    """The records of one budget's tables, as they are stored in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._load()

    def _load(self) -> None:
        self.stored: dict[str, dict[int, Record]] = {}
        """The records are kept by experiment and seed."""
        self.lines: dict[tuple[str, int], tuple[str, int]] = {}
        """Each experiment and seed was read from this file and line."""
        for path in sorted(self.folder.glob("*.jsonl")):
            with reading(path):
                lines = enumerate(path.read_text(encoding="utf-8-sig").split("\n"), start=1)
                for number, record in ((number, json.loads(line)) for number, line in lines if line.strip()):
                    if record["format"] > FORMAT:
                        raise UserError(f"{path} has format {record['format']}, which needs a newer ensembles.")
                    self.stored.setdefault(record["experiment"], {})[record["seed"]] = record
                    self.lines[record["experiment"], record["seed"]] = path.name, number
        self.sizes: dict[str, dict[str, Any]] = self._read("sizes")
        """These are the sizes of each data set's splits."""
        self.obstacles: dict[str, str] = self._read("obstacles")
        """These say why the last attempt at an experiment gave no record."""

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        with reading(path):
            return read_json(path) if path.exists() else {}

    def update(
        self,
        records: Iterable[Record] = (),
        sizes: dict[str, dict[str, Any]] | None = None,
        obstacles: dict[str, str] | None = None,
    ) -> None:
        """Add to what is stored, also by other processes. Nothing stored is lost to a rerun that is still partial."""
        offered: dict[str, dict[int, Record]] = {}
        for record in records:
            offered.setdefault(record["experiment"], {})[record["seed"]] = record
        with locked(self.folder):
            self._load()
            for experiment, new in offered.items():
                self.stored[experiment] = _merged(self.stored.get(experiment, {}), new)
            self.sizes |= sizes or {}
            known = self.obstacles | (obstacles or {})
            self.obstacles = {key: why for key, why in known.items() if key not in self.stored | self.sizes}
            self._save()
            self._load()

    def _save(self) -> None:
        files: dict[str, list[str]] = {}
        for experiment, seeds in sorted(self.stored.items()):
            lines = (json.dumps(seeds[seed], ensure_ascii=False, separators=(",", ":")) for seed in sorted(seeds))
            files.setdefault(folder_name(settings_of(experiment)["dataset"]), []).extend(f"{line}\n" for line in lines)
        for dataset, content in files.items():
            write_bytes(self.folder / f"{dataset}.jsonl", "".join(content).encode())
        for name, values in (("sizes", self.sizes), ("obstacles", self.obstacles)):
            if values or (self.folder / f"{name}.json").exists():
                write_json(self.folder / f"{name}.json", dict(sorted(values.items())))


def identity(setting: str, search: SearchFacts | None) -> str:
    """The hash of all that decides a record apart from its seed: its settings and data, and how it was tuned."""
    return digest(setting, {key: value for key, value in search.items() if key != "chosen"})[:12] if search else setting


def _merged(old: dict[int, Record], new: dict[int, Record]) -> dict[int, Record]:
    """Runs of other settings or data are never pooled: they replace the old ones once they are as many."""
    before, after = ({identity(each["setting"], each["tuning"]) for each in some.values()} for some in (old, new))
    if before <= after:
        return old | new
    return new if len(new) >= len(old) else old
