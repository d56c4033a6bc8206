"""The compact records that tables are made from: results/<budget>/records/<data set>.jsonl, a line for each run."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ensembles.errors import UserError, reading
from ensembles.reproduce.spec import settings_of
from ensembles.store.atomic import locked, read_json, write_bytes, write_json
from ensembles.store.digest import digest

FORMAT = 1
Entry = dict[str, Any]
"""docs/reproducing.md lists the keys."""


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._load()

    def _load(self) -> None:
        self.entries: dict[str, dict[int, Entry]] = {}
        """By experiment and seed."""
        for path in sorted(self.folder.glob("*.jsonl")):
            with reading(path):
                for entry in map(json.loads, filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n"))):
                    if entry["format"] > FORMAT:
                        raise UserError(f"{path} has format {entry['format']}, which needs a newer ensembles.")
                    self.entries.setdefault(entry["experiment"], {})[entry["seed"]] = entry
        self.sizes: dict[str, dict[str, Any]] = self._read("sizes")
        """Each data set's splits."""
        self.obstacles: dict[str, str] = self._read("obstacles")
        """Why the last attempt at an experiment gave no record."""

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        with reading(path):
            return read_json(path) if path.exists() else {}

    def update(
        self,
        entries: Iterable[Entry] = (),
        sizes: dict[str, dict[str, Any]] | None = None,
        obstacles: dict[str, str] | None = None,
    ) -> None:
        """Add to what is stored, also by other processes. Nothing stored is lost to a rerun that is still partial."""
        offered: dict[str, dict[int, Entry]] = {}
        for entry in entries:
            offered.setdefault(entry["experiment"], {})[entry["seed"]] = entry
        with locked(self.folder):
            self._load()
            for experiment, new in offered.items():
                self.entries[experiment] = _merged(self.entries.get(experiment, {}), new)
            self.sizes |= sizes or {}
            known = self.obstacles | (obstacles or {})
            self.obstacles = {key: why for key, why in known.items() if key not in self.entries | self.sizes}
            self._save()

    def _save(self) -> None:
        files: dict[str, list[str]] = {}
        for experiment, seeds in sorted(self.entries.items()):
            lines = (json.dumps(seeds[seed], ensure_ascii=False, separators=(",", ":")) for seed in sorted(seeds))
            files.setdefault(settings_of(experiment)["dataset"], []).extend(f"{line}\n" for line in lines)
        for dataset, content in files.items():
            write_bytes(self.folder / f"{dataset}.jsonl", "".join(content).encode())
        for name, values in (("sizes", self.sizes), ("obstacles", self.obstacles)):
            if values or (self.folder / f"{name}.json").exists():
                write_json(self.folder / f"{name}.json", dict(sorted(values.items())))


def identity(entry: Entry) -> str:
    """The hash of all that decides a record apart from its seed: its settings and data, and how it was tuned."""
    tuning = {key: value for key, value in (entry["tuning"] or {}).items() if key != "chosen"}
    return digest(entry["setting"], tuning)[:12] if tuning else entry["setting"]


def _merged(old: dict[int, Entry], new: dict[int, Entry]) -> dict[int, Entry]:
    """Runs of other settings or data are never pooled: they replace the old ones once they are as many."""
    if set(map(identity, old.values())) <= set(map(identity, new.values())):
        return old | new
    return new if len(new) >= len(old) else old
