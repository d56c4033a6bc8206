"""Paths as a page may show them: without anything about the machine or its user."""

import os
from pathlib import Path


def is_near(path: str | os.PathLike[str]) -> bool:
    """Whether the path was typed as a relative one, or lies in the current folder."""
    whole = Path(path).expanduser()
    return not whole.is_absolute() or whole.resolve().is_relative_to(Path.cwd().resolve())


def public_path(path: str | os.PathLike[str]) -> str:
    """The path from the current folder if it is near, and otherwise its last part."""
    whole = Path(path).expanduser()
    if not whole.is_absolute():
        return os.fspath(path)
    if not is_near(whole):
        return whole.name
    return whole.resolve().relative_to(Path.cwd().resolve()).as_posix()
