"""Which modules a stored run may name. Importing a module runs it, so that is decided before anything is imported."""

import importlib.util
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from ensembles.core.errors import UserError

PACKAGE = "ensembles"
HOW_TO_SUPPLY = (
    "If you trust that code, put its folder on PYTHONPATH, import it before loading the run, or install it as a "
    f"package that depends on {PACKAGE}."
)


def check_targets(stored: Any, run: Path) -> None:
    """Refuse a run unless each `_target_` in these stored settings is ours or in one of the user's extensions."""
    if isinstance(stored, Mapping) and "_target_" in stored and (problem := _problem(str(stored["_target_"]), run)):
        raise UserError(f"{run} needs the class {stored['_target_']}, {problem}")
    if isinstance(stored, Mapping | list):
        for value in stored.values() if isinstance(stored, Mapping) else stored:
            check_targets(value, run)


def _problem(target: str, run: Path) -> str | None:
    """Why this class may not be imported, as the end of a sentence."""
    *parts, name = target.split(".")
    module = ".".join(parts)
    if parts[:1] == [PACKAGE] and "__main__" not in parts:
        return None
    if loaded := sys.modules.get(module):  # `getattr` could make a package import one of its parts.
        return None if isinstance(vars(loaded).get(name), type) else f"but {module} defines no such class."
    if not parts or "__main__" in parts or not all(parts) or parts[0] in sys.stdlib_module_names:
        return "which is in no extension. Loading a run imports neither programs nor the standard library."
    specs = list(_specs(parts))
    if len(specs) < len(parts):
        return f"but the extension {module} is missing. {HOW_TO_SUPPLY}"
    for depth, spec in enumerate(specs):
        if spec.origin is None:  # A folder without an __init__.py, which runs nothing.
            continue
        file = Path(spec.origin).absolute()
        if file.resolve().is_relative_to(run.resolve()) or file.is_relative_to(run.absolute()):
            return f"from {file}, which came with the run and is never imported. Copy it elsewhere. {HOW_TO_SUPPLY}"
        if not _provided(file, root=file.parents[depth + (spec.submodule_search_locations is not None)]):
            return f"from {file}, which you have not provided as an extension. {HOW_TO_SUPPLY}"
    return None


def _specs(parts: list[str]) -> Iterator[ModuleSpec]:
    """Where Python would find each package of a dotted name, as far as they exist. None of them is imported."""
    loaded = sys.modules.get(parts[0])
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(parts[0])
    for part in parts[1:]:
        if spec is None:
            return
        yield spec
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is not None:
        yield spec


def _provided(file: Path, root: Path) -> bool:
    """Whether the user offers this file, which Python finds in the folder `root`, as an extension."""
    if any(_needs_us(each) and _holds(each, file) for each in metadata.distributions()):
        return True
    installed = any(_holds(each, file) for each in metadata.distributions(path=[str(root)]))
    return not installed and root.resolve() in _added_folders()


def _needs_us(distribution: metadata.Distribution) -> bool:
    return any(re.match(rf"{PACKAGE}(?![\w.-])", line, re.IGNORECASE) for line in distribution.requires or ())


def _holds(distribution: metadata.Distribution, file: Path) -> bool:
    """Whether the file was installed with this package or, for an editable install, is part of its source."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        source = Path(url2pathname(urlparse(origin["url"]).path)).resolve()
        return file.resolve().is_relative_to(source) and not file.resolve().is_relative_to(Path(sys.prefix).resolve())
    return any(
        Path(str(each.locate())).absolute() == file for each in distribution.files or () if each.name == file.name
    )


def _added_folders() -> set[Path]:
    """The folders of `sys.path` that are there by the user's wish: from PYTHONPATH, or added by their program."""
    sites = [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]
    automatic = [*sites, Path(sysconfig.get_path("stdlib"))]
    for listing in (path for folder in sites for path in folder.glob("*.pth")):
        automatic += [listing.parent / line for line in listing.read_text(errors="replace").splitlines() if line]
    entries = [Path(entry).resolve() for entry in sys.path if entry]
    if not sys.flags.safe_path and (first := _start_folder()) in entries:
        entries.remove(first)  # Once, since the program may have added the same folder itself.
    named = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if "" in named and any(named) and Path.cwd().resolve() in entries:  # A stray separator adds the current folder.
        entries.remove(Path.cwd().resolve())
    return set(entries) - {folder.resolve() for folder in automatic} | {Path(each).resolve() for each in named if each}


def _start_folder() -> Path | None:
    """The folder that Python itself put first on `sys.path`: the script's, or the current one under `python -m`."""
    main = sys.modules["__main__"]
    if getattr(main, "__spec__", None):
        return Path.cwd().resolve()
    return Path(file).resolve().parent if (file := getattr(main, "__file__", None)) else None
