"""Where a run finds its input files and keeps what it derives from them."""

import os
import shutil
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import platformdirs
import torch

from ensembles.core.console import warn
from ensembles.core.errors import MissingData, UserError
from ensembles.store.atomic import locked, replacing, writing

LONGEST_CAUSE = 600


def cache_folder() -> Path:
    folder = os.environ.get("ENSEMBLES_CACHE") or platformdirs.user_cache_dir("ensembles")
    return Path(folder).expanduser()


def default_data_dir() -> Path:
    """The `data_dir` of configs/train.yaml, for the commands that compose no settings."""
    return Path(os.environ.get("ENSEMBLES_DATA", "data")).expanduser()


@dataclass(frozen=True)
class Source:
    """Files that live in `<data_dir>/<folder>/`."""

    folder: str
    layouts: Sequence[Sequence[str]]
    """The accepted sets of file names or glob patterns, best first. Each must match for its set to count."""
    origin: str
    """Where a person can get the files."""
    download: Callable[[Path], None] | None = None
    """Fills an empty folder with one of the layouts."""
    verified: bool = False
    """Whether the download is checked against a checksum that we ship."""

    def match(self, root: Path) -> list[Path] | None:
        """The files under `root` of the first layout that is complete there."""
        for layout in self.layouts:
            by_pattern = [self._glob(root, pattern) for pattern in layout]
            if all(by_pattern):
                return [path for paths in by_pattern for path in paths]
        return None

    def _glob(self, root: Path, pattern: str) -> list[Path]:
        in_folder = os.path.normpath(f"{self.folder}/{pattern}")
        return sorted(root.glob(in_folder))


@dataclass(frozen=True)
class Resources:
    data_dir: Path
    """May be read-only."""
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    stand_in: bool = False
    """Use generated data and tiny random encoders, and read no file."""
    cache_dir: Path = field(default_factory=cache_folder)
    download: bool | Literal["verified"] = field(default=True, compare=False)
    """Whether missing files may be downloaded. "verified" allows only those whose checksum we ship.

    A stored run may come from anyone, so it gets "verified" unless the user allows more.
    """

    def may_download(self, verified: bool = False) -> bool:
        if self.download == "verified":
            return verified
        return bool(self.download)

    def find(self, source: Source) -> list[Path]:
        """The source's files in the order of their layout: a local copy, else an earlier download, else a new one."""
        downloads = self.cache_dir / "downloads"
        found = source.match(self.data_dir) or source.match(downloads)
        if found:
            return found

        best_layout = source.layouts[0]
        wanted = f"{source.folder}/{best_layout[0]}"
        where = (self.data_dir / source.folder).absolute()
        remedy = f"Put {' and '.join(best_layout)} in {where} (from {source.origin}), or set data_dir."
        if source.download is None or not self.may_download(source.verified):
            raise MissingData(f"{wanted} was not found.\n{remedy}", wanted, downloadable=source.download is not None)
        with locked(downloads / source.folder):
            if not source.match(downloads):  # Another process may have fetched them while this one waited.
                try:
                    _download(source.download, downloads / source.folder)
                except Exception as error:
                    problem = f"{wanted} was not found, and its download failed ({_cause(error)})."
                    raise MissingData(f"{problem}\n{remedy}", wanted) from error
        found = source.match(downloads)
        if found:
            return found
        raise MissingData(f"The download of {source.folder} lacks the expected files.\n{remedy}", wanted)

    def arrays(self, name: str, key: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Arrays that are computed once for this key, however many processes ask, and then read from the cache."""
        path = self.cache_dir / name / f"{key[:32]}.npz"
        with locked(path):
            if path.exists():
                try:
                    with np.load(path) as stored:
                        return dict(stored)
                except Exception:
                    warn(f"The cache file {path} is damaged; computing it again.")
            arrays = compute()
            with replacing(path) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            return arrays


def _cause(error: Exception) -> str:
    """The whole error on one line. The hub gives the reason, such as a licence to accept, only after its first line."""
    message = textwrap.shorten(str(error), LONGEST_CAUSE, placeholder=" ...")
    if isinstance(error, UserError):
        return message
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    kind = f"HTTP status {status}" if status else type(error).__name__
    if not message:
        return kind
    return f"{kind}: {message}"


def _download(fill: Callable[[Path], None], folder: Path) -> None:
    """The files arrive in a scratch folder, so that a broken download is never taken for the data."""
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    with writing(folder):
        scratch.mkdir(parents=True)
        folder.mkdir(exist_ok=True)
    try:
        fill(scratch)
        for path in scratch.iterdir():
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
