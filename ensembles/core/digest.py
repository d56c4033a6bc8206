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
            values = np.ascontiguousarray(part).reshape(-1)
            state.update(values.view(np.uint8).data)  # Their bytes, without a copy.
        else:
            state.update(json.dumps(part, sort_keys=True).encode())
        state.update(b"\0")
    return state.hexdigest()


def stamp(*paths: Path) -> str:
    """A cheap key that changes when any of these files, or any file under these folders, is replaced or edited."""
    files = []
    for path in paths:
        if path.is_dir():
            files.extend(sorted(_entries(path, seen=set())))
        else:
            files.append(path)
    facts = []
    for file in files:
        stat = file.stat()
        facts.append((str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(facts)


def _entries(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """All that lies under a folder, in linked folders too. Links that lead nowhere are left out."""
    seen.add(folder.resolve())
    for entry in sorted(folder.glob("*")):
        if not entry.exists():
            continue
        yield entry
        if entry.is_dir() and entry.resolve() not in seen:
            yield from _entries(entry, seen)
