"""Which modules a stored run may name. Importing a module runs it, so that is decided before anything is imported."""

import importlib.util
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlparse
from urllib.request import url2pathname

from ensembles.core.component import PACKAGE, Component, locate
from ensembles.core.errors import UserError

HOW_TO_SUPPLY = (
    "If you trust that code, put its folder on PYTHONPATH, import it before loading the run, or install it as a "
    f"package that depends on {PACKAGE}."
)
NOT_THE_USERS = (
    "which is not your own code. Loading a run calls no function of Python's, ours or another installed package's: "
    "train with a factory of your own that calls it."
)


def check_targets(stored: Any, run: Path) -> None:
    """Refuse a run unless each `_target_` in these stored settings is ours or in one of the user's extensions.

    The `factory` of a class that `calls_factory` must be the user's own function.
    """
    for kind, name in named_code(stored):
        problem = _problem(name, run) if kind == "class" else _factory_problem(name, run)
        if problem:
            raise UserError(f"{run} needs the {kind} {name}, {problem}")


def named_code(settings: Any) -> Iterator[tuple[Literal["class", "function"], str]]:
    """The classes and the factories in dumped settings. Each class is yielded before it is imported."""
    if isinstance(settings, Mapping) and "_target_" in settings:
        target = str(settings["_target_"])
        yield "class", target
        if settings.get("factory") is not None and getattr(locate(target, Component), "calls_factory", False):
            yield "function", str(settings["factory"])
    if isinstance(settings, Mapping | list):
        for value in settings.values() if isinstance(settings, Mapping) else settings:
            yield from named_code(value)


def defining_files(module: str, function: Any) -> list[Path]:
    """The files of a loaded module and of the one that defines its function, which differ if it only imports that."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in (module, home_of(function)))
    return list(dict.fromkeys(Path(file) for file in files if file))


def home_of(function: Any) -> str:
    """The name of the module that defines a function or a class."""
    return home_of(function.func) if isinstance(function, partial) else str(getattr(function, "__module__", ""))


def _factory_problem(factory: str, run: Path) -> str | None:
    """Why this function may not be called, as the end of a sentence.

    A class shows by its base that it is meant for this, and a function does not. So being loaded is not enough: both
    the module that is named and the one that defines the function must be the user's.
    """
    module, _, name = factory.rpartition(".")
    if problem := _foreign(module, run) if module in sys.modules else _problem(factory, run):
        return problem
    if module.partition(".")[0] == PACKAGE:
        return NOT_THE_USERS
    try:
        function = vars(importlib.import_module(module)).get(name)
    except Exception as error:
        return f"but {module} cannot be imported ({type(error).__name__}: {error})."
    if not callable(function):
        return f"but {module} defines no such function."
    return _foreign(home_of(function), run)


def _foreign(module: str, run: Path) -> str | None:
    """Why a loaded module does not count as the user's code, as the end of a sentence."""
    loaded, top = sys.modules.get(module), module.partition(".")[0]
    if loaded is None or top == PACKAGE or top in sys.stdlib_module_names:
        return NOT_THE_USERS
    if not (name := vars(loaded).get("__file__")):  # A notebook has no file, and nor has a built-in module.
        return None if module == "__main__" else NOT_THE_USERS
    file = Path(name).absolute()
    if file.resolve().is_relative_to(run.resolve()) or file.is_relative_to(run.absolute()):
        return f"from {file}, which came with the run and is never called. Copy it elsewhere. {HOW_TO_SUPPLY}"
    return NOT_THE_USERS if is_library(file) else None


def is_library(file: Path) -> bool:
    """Whether a file is Python's own, or was installed with a package that does not depend on ours."""
    file = file.absolute()
    if _is_installed_extension(file):
        return False
    sites = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    if any(file.is_relative_to(folder) for folder in sites):
        return True
    roots = [Path(entry).absolute() for entry in sys.path if entry]
    beside = [str(root) for root in roots if file.is_relative_to(root)]
    return any(_lists(package, file) for package in metadata.distributions(path=beside) if package.read_text("RECORD"))


def _is_installed_extension(file: Path) -> bool:
    return any(_holds(package, file) for package in _packages_that_need_us(tuple(sys.path)))


@lru_cache(maxsize=1)
def _packages_that_need_us(search_path: tuple[str, ...]) -> list[metadata.Distribution]:
    return [package for package in metadata.distributions(path=list(search_path)) if _needs_us(package)]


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
    specs = package_specs(module)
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


def package_specs(module: str) -> list[ModuleSpec]:
    """Where Python would find each package of a dotted name, as far as they exist. None of them is imported."""
    parts = module.split(".")
    specs: list[ModuleSpec] = []
    for depth, part in enumerate(parts, start=1):
        loaded = sys.modules.get(".".join(parts[:depth]))
        if loaded:
            spec = vars(loaded).get("__spec__")
        elif specs:
            spec = PathFinder.find_spec(part, list(specs[-1].submodule_search_locations or ()))
        else:
            spec = importlib.util.find_spec(part)
        if spec is None:
            break
        specs.append(spec)
    return specs


def _provided(file: Path, root: Path) -> bool:
    """Whether the user offers this file, which Python finds in the folder `root`, as an extension."""
    if _is_installed_extension(file):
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
    return _lists(distribution, file)


def _lists(distribution: metadata.Distribution, file: Path) -> bool:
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
