"""Knowing that a command's runs are finished, without importing torch or reading the data.

A run's folder is named after the content of its data, which takes seconds to work out. So each job leaves a receipt
under its resolved settings. It names the folder, and holds only while nothing else that decided the name has changed.
"""

import os
import site
import socket
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from ensembles.config.preview import Preview
from ensembles.core import version
from ensembles.core.digest import Stamps, digest, stamp
from ensembles.core.errors import UserError
from ensembles.experiments.outcome import Outcome
from ensembles.store.atomic import read_json, write_json
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE, RunFolder, RunRecord

if TYPE_CHECKING:
    from ensembles.run import Run

PACKAGE = Path(__file__).parents[1]
VARIABLES = ("ENSEMBLES_", "HF_", "HUGGINGFACE_", "XDG_CACHE_HOME", "HOME", "PYTHONPATH", "CUDA_VISIBLE_DEVICES")
"""The environment variables that begin so decide where files are found, or which device and precision `auto` means."""


class Receipt(BaseModel):
    folder: str
    source: str
    """This is the hash of the source code, as a record has it."""
    machine: str
    stamps: list[tuple[tuple[Path, ...], str]]
    """These are the files of data and of pretrained weights, with their stamps at the time when they were read."""
    listings: list[tuple[Path, bool, str]]
    """A file that appears in one of these folders may be preferred to those. Each has its `_listing`'s arguments."""


class Recalled(NamedTuple):
    outcome: Outcome
    folder: RunFolder
    record: RunRecord
    source: str


@contextmanager
def leaving_receipt(values: Mapping[str, Any], run: "Run", stamps: Stamps) -> Iterator[None]:
    """Once the block has finished the run, note that these settings led to it, as things stood before the block."""
    receipt = None
    with suppress(OSError):
        # The Hugging Face cache says in `refs` which of a model's snapshots is the current one.
        refs = [path.parents[1] / "refs" for paths in stamps for path in paths if path.parent.name == "snapshots"]
        receipt = Receipt(
            folder=str(run.folder.path),
            source=run.source,
            machine=_machine(),
            stamps=[*stamps.items(), *(((path,), stamp(path)) for path in refs)],
            listings=[(*place, _listing(*place)) for place in _places(run, stamps)],
        )
    yield
    with suppress(OSError, UserError):  # A finished run can be asked for in a folder that is read-only.
        if receipt and _is_predictable(values, run):
            write_json(_file(values), receipt.model_dump(mode="json"))


def recall(preview: Preview) -> list[Recalled]:
    """The run of each of a command's jobs, if all are known to be finished and whole. Otherwise the list is empty."""
    found, machine, stamp_of, listing_of = [], cache(_machine), cache(stamp), cache(_listing)
    with suppress(Exception):  # Whatever is amiss, the command meets it again on its usual way, and reports it there.
        for overrides, values in preview.jobs:
            receipt = Receipt(**read_json(_file(values)))
            if not _holds(receipt, machine(), stamp_of, listing_of):
                return []
            folder = RunFolder(Path(receipt.folder))
            folder.check(record := folder.finished(), [DESCRIPTION_FILE, PREDICTIONS_FILE])
            found.append(Recalled(Outcome(overrides=overrides, folder=receipt.folder), folder, record, receipt.source))
        return found
    return []


def _holds(receipt: Receipt, machine: str, stamp_of: Callable[..., str], listing_of: Callable[..., str]) -> bool:
    return (
        receipt.machine == machine
        and all(stamp_of(*paths) == then for paths, then in receipt.stamps)
        and all(listing_of(folder, deep) == then for folder, deep, then in receipt.listings)
    )


def _file(values: Mapping[str, Any]) -> Path:
    key = digest(repr(values), str(Path.cwd()), socket.gethostname())
    return Path(values["runs_dir"]).expanduser() / ".receipts" / f"{key[:32]}.json"


def _is_predictable(values: Mapping[str, Any], run: "Run") -> bool:
    """Whether a receipt can vouch for this run.

    It cannot if the user's code takes part, which may read anything, or if ours has been edited since it was loaded.
    Nor can it for a data set's id on the hub, which becomes a path as soon as a folder has the owner's name.
    """
    path = getattr(run.config.dataset, "path", None)
    return (
        not run.config.force
        and not _names_users_code(values)
        and (path is None or Path(path).expanduser().exists())
        and all(file.stat().st_ctime < version.IMPORTED_AT for file in PACKAGE.rglob("*.py"))
    )


def _names_users_code(values: Any) -> bool:
    if isinstance(values, Mapping):
        outside = "factory" in values or not str(values.get("_target_", "ensembles.")).startswith("ensembles.")
        return outside or _names_users_code(list(values.values()))
    return isinstance(values, list) and any(map(_names_users_code, values))


def _machine() -> str:
    """A key that changes with our code, the installed packages, the GPUs and the `VARIABLES`."""
    sites = *site.getsitepackages(), site.getusersitepackages()
    packages = sorted(path.name for folder in sites for path in Path(folder).glob("*.dist-info"))
    files = [*sorted(PACKAGE.rglob("*.py")), *sorted(Path("/dev").glob("nvidia[0-9]*"))]
    variables = {name: value for name, value in os.environ.items() if name.startswith(VARIABLES)}
    return digest(sys.version, packages, stamp(*files), variables)


def _places(run: "Run", stamps: Stamps) -> Sequence[tuple[Path, bool]]:
    """Where the run's files were looked for: in `data_dir` itself, and below their folders there and in the cache."""
    roots = run.resources.data_dir, run.resources.cache_dir / "downloads"
    read = [path for paths in stamps for path in paths]
    names = {path.parts[len(root.parts)] for root in roots for path in read if root in path.parents}
    if run.pretrained:
        names.add("pretrained")
    deep = [(root / name, True) for root in roots for name in sorted(names - {".."})]
    return [(roots[0], False), *deep] if read else []


def _listing(folder: Path, deep: bool) -> str:
    return digest(sorted(map(str, folder.glob("**/*" if deep else "*"))))
