"""Writes that appear whole or not at all, and locks that die with their process."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ensembles.core.console import say
from ensembles.core.errors import UserError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a full disk or a read-only folder."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is intact. "
            "Free some space or choose another folder, and run the same command again."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It takes the place of `path` once complete. Of two writers, the later wins."""
    token = uuid.uuid4().hex[:12]
    scratch = path.with_name(f".{path.name[:40]}.{token}.tmp")  # The whole name with additions might be too long.
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    write_bytes(path, text.encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def lock_of(path: Path) -> FileLock:
    """The lock that a process holds while it is at work on `path`."""
    return FileLock(path.parent / ".locks" / path.name)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only process at work on `path`. The operating system frees the lock when its holder dies."""
    with writing(path):
        (path.parent / ".locks").mkdir(parents=True, exist_ok=True)
        lock = lock_of(path)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Another process is at work on {path}; waiting for it.")
            lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()
