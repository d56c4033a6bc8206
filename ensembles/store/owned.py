"""The one way in which a command writes its output: it replaces and removes only files that the product wrote.

A file is ours if a ledger holds its name with its checksum, so one that the user has edited is theirs. Links are never
ours, and are never followed. A file that is empty, or that already has the new content, may be replaced by anyone.

A report in a folder::

    output = OwnFolder(folder, "tables", "--results", released.results_files)
    output.check(["README.md", "cpu/table.csv"])  # Before any training, with all the names that may be written.
    output.stale(files)                           # What `write` would change. It changes nothing itself.
    output.write(files)                           # {"README.md": b"...", "best/model.json": Path("to/copy"), ...}

`write` removes the files that this output had before and now lacks, except those that `keep` asks for. All else in the
folder stays, such as records and the files of an output with another name. The ledger is `.ensembles/<name>.sha256` in
the folder. It follows from the files alone, so it is as reproducible as they are, and is committed with them. Files
that are not committed therefore need an `OwnFolder` of their own. Versions that kept no ledger are covered by
`recognise`, which tells their files by their content, and is asked only while there is no ledger.

All new files are written aside first, and only then take the old ones' places. Meanwhile the ledger holds both
checksums, so after a kill at any moment each file is whole, and the next `write` finishes the job.

`OwnFile` does the same for one file that the user names.
"""

import hashlib
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import NamedTuple

from ensembles.core.errors import UserError, reading
from ensembles.store.atomic import locked, write_bytes, writing

BOOKS = ".ensembles"
"""This folder inside an output's folder holds the ledgers, their locks, and new files until all are whole."""
MOST_NAMED = 3

Content = bytes | Path
"""A file's bytes, or the file to copy them from."""
Files = Mapping[str, Content]
"""An output's files, by their paths below its folder, with forward slashes."""


class Entry(NamedTuple):
    name: str
    checksum: str


def _keep_none(name: str) -> bool:
    return False


@dataclass(frozen=True)
class OwnFolder:
    """The files that one kind of output has in a folder."""

    folder: Path
    name: str
    flag: str
    """A refusal tells the user to choose another folder with this."""
    recognise: Callable[[Path], Iterable[str]]
    """This names the files in a folder that a version without ledgers wrote."""

    def check(self, names: Iterable[str]) -> None:
        """Refuse if the folder cannot be written, or if something that is not ours has one of these names."""
        self._refuse_foreign(names, self._entries())
        # The folder is not made yet, so the nearest one that exists is tried.
        upwards = [self.folder, *self.folder.absolute().parents]
        nearest = next(folder for folder in upwards if folder.exists())
        with writing(self.folder):
            TemporaryFile(dir=nearest).close()

    def stale(self, files: Files, keep: Callable[[str], bool] = _keep_none) -> list[str]:
        """The names that `write` would write or remove."""
        changed = self._changed(_entries_of(files))
        obsolete = self._obsolete(self._entries(), files, keep)
        return sorted(changed + obsolete)

    def write(self, files: Files, keep: Callable[[str], bool] = _keep_none) -> list[str]:
        """Make these the output's files, in their order. Return the names that were written or removed."""
        new = _entries_of(files)
        self._refuse_foreign(files, self._entries() | set(new))  # A refusal then leaves not even a lock behind.
        with locked(self._ledger), writing(self.folder), self._aside() as aside:
            old = self._entries()
            changed = self._changed(new)
            obsolete = self._obsolete(old, files, keep)

            scratch_files = {name: aside / str(number) for number, name in enumerate(changed)}
            for name, scratch in scratch_files.items():
                _store(files[name], scratch)
            self._refuse_foreign(files, old | set(new))  # Someone may have saved a file in the meantime.

            _write_ledger(self._ledger, old | set(new))
            for name, scratch in scratch_files.items():
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                scratch.replace(path)
            for name in obsolete:
                self._remove(name)

            not_rewritten = [entry for entry in old if entry.name not in files]
            kept = {entry for entry in not_rewritten if keep(entry.name) and self._holds(entry)}
            _write_ledger(self._ledger, kept | set(new))
        return sorted(changed + obsolete)

    @property
    def _ledger(self) -> Path:
        return self.folder / BOOKS / f"{self.name}.sha256"

    def _entries(self) -> set[Entry]:
        if self._ledger.is_file():
            return _read_ledger(self._ledger)
        names = [name for name in self.recognise(self.folder) if self._is_plain_file(name)]
        return {Entry(name, _checksum(self.folder / name)) for name in names}

    def _blocker(self, name: str) -> Path | None:
        """A link on the way to this file, or a file where a folder belongs, or the reverse."""
        path = self.folder
        for part in PurePosixPath(name).parts:
            is_no_folder = path.exists() and not path.is_dir()
            if is_no_folder and path != self.folder:
                return path
            path = path / part
            if path.is_symlink():
                return path
        if path.exists() and not path.is_file():
            return path
        return None

    def _is_plain_file(self, name: str) -> bool:
        """Whether this names an ordinary file inside the folder, with no link on the way."""
        # A ledger is only text, which may have come from anywhere.
        if Path(name).anchor or ".." in Path(name).parts:
            return False
        return self._blocker(name) is None and (self.folder / name).is_file()

    def _holds(self, entry: Entry) -> bool:
        """Whether the folder has this file with this content."""
        return self._is_plain_file(entry.name) and _checksum(self.folder / entry.name) == entry.checksum

    def _changed(self, new: Iterable[Entry]) -> list[str]:
        return [entry.name for entry in new if not self._holds(entry)]

    def _obsolete(self, old: set[Entry], files: Files, keep: Callable[[str], bool]) -> list[str]:
        """The files to remove: those that the output no longer has, unless they are kept or have been edited."""
        lacking = [entry for entry in old if entry.name not in files and not keep(entry.name)]
        return sorted(entry.name for entry in lacking if self._holds(entry))

    def _refuse_foreign(self, names: Iterable[str], ours: set[Entry]) -> None:
        foreign = set()
        for name in (*names, f"{BOOKS}/{self._ledger.name}"):
            path = self.folder / name
            blocker = self._blocker(name)
            if blocker:
                foreign.add(blocker)
            elif path != self._ledger and not _may_replace(path, name, ours):
                foreign.add(path)
        if foreign:
            raise _refusal(sorted(foreign), f"another folder with {self.flag}")

    @contextmanager
    def _aside(self) -> Iterator[Path]:
        """Yield an empty folder, in which the new files wait until all are whole."""
        folder = self._ledger.with_suffix(".new")
        shutil.rmtree(folder, ignore_errors=True)  # A writer that was killed has left it.
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _remove(self, name: str) -> None:
        """Remove a file, and the folders that held nothing else."""
        (self.folder / name).unlink()
        with suppress(OSError):  # It ends at the first folder that is not empty.
            for parent in PurePosixPath(name).parents[:-1]:  # The last would be the output's folder itself.
                (self.folder / parent).rmdir()


@dataclass(frozen=True)
class OwnFile:
    """One file that the user names. Its ledger lies in the cache, so that nothing else appears beside it."""

    path: Path
    cache: Path
    recognise: Callable[[Path], bool]
    """This tells by its content whether a file is ours, where the cache knows nothing of it."""

    def check(self) -> None:
        """Refuse if something that is not ours is in the file's place."""
        self._refuse_foreign(self._entries())

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a scratch path to write, which takes the file's place once it is whole."""
        scratch = self.path.with_name(f".{self._key}.{os.getpid()}.tmp")
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield scratch
                _flush(scratch)
                new = {Entry(self._key, _checksum(scratch))}
                old_and_new = self._entries() | new
                self._refuse_foreign(old_and_new)
                self._remember(old_and_new)
                scratch.replace(self.path)
                self._remember(new)
                for abandoned in self.path.parent.glob(f".{self._key}.*.tmp"):
                    abandoned.unlink(missing_ok=True)
            finally:
                scratch.unlink(missing_ok=True)

    @property
    def _key(self) -> str:
        """A hash of the file's path, which names it in its ledger."""
        path_bytes = os.fsencode(self.path.resolve())
        return hashlib.sha256(path_bytes).hexdigest()[:24]

    @property
    def _ledger(self) -> Path:
        return self.cache / "written" / f"{self._key}.sha256"

    def _entries(self) -> set[Entry]:
        if os.access(self._ledger, os.R_OK):
            return _read_ledger(self._ledger)
        if self.path.is_file() and self.recognise(self.path):
            return {Entry(self._key, _checksum(self.path))}
        return set()

    def _remember(self, entries: set[Entry]) -> None:
        with suppress(UserError):  # A server's cache may be read-only, and `recognise` does without it.
            _write_ledger(self._ledger, entries)

    def _refuse_foreign(self, ours: set[Entry]) -> None:
        if not _may_replace(self.path, self._key, ours):
            raise _refusal([self.path], "another file with --out")


def _may_replace(path: Path, name: str, ours: set[Entry]) -> bool:
    if not path.exists() or path.stat().st_size == 0:
        return True
    return Entry(name, _checksum(path)) in ours


def _refusal(paths: list[Path], alternative: str) -> UserError:
    named = ", ".join(map(str, paths[:MOST_NAMED]))
    if len(paths) > MOST_NAMED:
        named += f" and {len(paths) - MOST_NAMED} more"
    them = "it" if len(paths) == 1 else "them"
    return UserError(
        f"{named} would be replaced, but this command did not write {them}, or someone has changed {them} since.\n"
        f"Move {them} away, or name {alternative}."
    )


def _entries_of(files: Files) -> list[Entry]:
    return [Entry(name, _checksum(content)) for name, content in files.items()]


def _checksum(content: Content) -> str:
    """A SHA-256 that ignores the kind of line ends, since git changes those on Windows."""
    checksum = hashlib.sha256()
    if isinstance(content, bytes):
        checksum.update(content.replace(b"\r\n", b"\n"))
    else:
        with reading(content, "Check that it exists and may be read."), content.open("rb") as file:
            while True:
                # A block goes on to the end of its line, so that none ends between a \r and its \n.
                block = file.read(io.DEFAULT_BUFFER_SIZE) + file.readline()
                if not block:
                    break
                checksum.update(block.replace(b"\r\n", b"\n"))
    return checksum.hexdigest()


def _store(content: Content, path: Path) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        shutil.copyfile(content, path)
    _flush(path)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _read_ledger(path: Path) -> set[Entry]:
    """A line that is no entry, such as the marker of a merge conflict, matches no file and so does no harm."""
    with reading(path):
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    entries = set()
    for line in lines:
        checksum, _, name = line.partition("  ")
        if name:
            entries.add(Entry(name, checksum))
    return entries


def _write_ledger(path: Path, entries: set[Entry]) -> None:
    if path.is_file() and _read_ledger(path) == entries:
        return
    lines = [f"{entry.checksum}  {entry.name}\n" for entry in sorted(entries)]
    write_bytes(path, "".join(lines).encode())
