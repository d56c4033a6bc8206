"""Content hashes."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """SHA-256 of arrays and of anything that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(json.dumps(part, sort_keys=True).encode())
        state.update(b"\0")
    return state.hexdigest()


def stamp(*paths: Path) -> str:
    """A cheap key that changes when any of these files, or any file under these folders, is replaced or edited."""
    files = [file for path in paths for file in (sorted(_entries(path, set())) if path.is_dir() else [path])]
    stats = [(file.resolve(), file.stat()) for file in files]
    return digest([(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats])


def _entries(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """All that lies under a folder, in linked folders too. Links that lead nowhere are left out."""
    seen.add(folder.resolve())
    for entry in filter(Path.exists, sorted(folder.glob("*"))):
        yield entry
        if entry.is_dir() and entry.resolve() not in seen:
            yield from _entries(entry, seen)
