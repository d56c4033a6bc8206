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
        if kind == "class":
            problem = _import_problem(name, run)
        else:
            problem = _factory_problem(name, run)
        if problem:
            raise UserError(f"{run} needs the {kind} {name}, {problem}")


def named_code(settings: Any) -> Iterator[tuple[Literal["class", "function"], str]]:
    """The classes and the factories in dumped settings. Each class is yielded before it is imported."""
    if isinstance(settings, list):
        for item in settings:
            yield from named_code(item)
    if not isinstance(settings, Mapping):
        return
    if "_target_" in settings:
        target = str(settings["_target_"])
        yield "class", target
        if settings.get("factory") is not None:
            component_class = locate(target, Component)  # This imports it, so the caller must have seen it first.
            if getattr(component_class, "calls_factory", False):
                yield "function", str(settings["factory"])
    for value in settings.values():
        yield from named_code(value)


def defining_files(module: str, function: Any) -> list[Path]:
    """The file of a loaded module and, if it has imported `function` from elsewhere, the file that defines that."""
    files = []
    for name in (module, home_of(function)):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file) not in files:
            files.append(Path(file))
    return files


def home_of(function: Any) -> str:
    """The name of the module that defines a function or a class."""
    if isinstance(function, partial):
        return home_of(function.func)
    return str(getattr(function, "__module__", ""))


def _factory_problem(factory: str, run: Path) -> str | None:
    """Why this function may not be called, as the end of a sentence.

    A class shows by its base that it is meant for this, and a function does not. So being loaded is not enough: both
    the module that is named and the one that defines the function must be the user's.
    """
    module, _, name = factory.rpartition(".")
    if module in sys.modules:
        problem = _ownership_problem(module, run)
    else:
        problem = _import_problem(factory, run)
    if problem:
        return problem
    if _top_package(module) == PACKAGE:
        return NOT_THE_USERS
    try:
        imported = importlib.import_module(module)
        function = vars(imported).get(name)
    except Exception as error:
        return f"but {module} cannot be imported ({type(error).__name__}: {error})."
    if not callable(function):
        return f"but {module} defines no such function."
    return _ownership_problem(home_of(function), run)


def _ownership_problem(module: str, run: Path) -> str | None:
    """Why a loaded module does not count as the user's code, as the end of a sentence."""
    loaded = sys.modules.get(module)
    package = _top_package(module)
    if loaded is None or package == PACKAGE or package in sys.stdlib_module_names:
        return NOT_THE_USERS
    file_name = vars(loaded).get("__file__")
    if not file_name:  # A notebook has no file, and nor has a built-in module.
        return None if module == "__main__" else NOT_THE_USERS
    file = Path(file_name).absolute()
    if _came_with(run, file):
        return f"from {file}, which came with the run and is never called. Copy it elsewhere. {HOW_TO_SUPPLY}"
    if is_library(file):
        return NOT_THE_USERS
    return None


def _top_package(module: str) -> str:
    return module.split(".")[0]


def _came_with(run: Path, file: Path) -> bool:
    """Whether a file is in a run's folder, be it by its path as it is written or by where its links lead."""
    return file.resolve().is_relative_to(run.resolve()) or file.is_relative_to(run.absolute())


def is_library(file: Path) -> bool:
    """Whether a file is Python's own, or was installed with a package that does not depend on ours."""
    file = file.absolute()
    if _is_installed_extension(file):
        return False
    if any(file.is_relative_to(folder) for folder in _pythons_folders()):
        return True
    # A package may also be installed into another folder, as with pip's --target.
    roots = [Path(entry).absolute() for entry in sys.path if entry]
    roots_of_file = [str(root) for root in roots if file.is_relative_to(root)]
    for package in metadata.distributions(path=roots_of_file):
        is_installed = bool(package.read_text("RECORD"))  # The metadata that a build leaves in a project has none.
        if is_installed and _lists(package, file):
            return True
    return False


def _site_folders() -> list[Path]:
    return [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]


def _pythons_folders() -> list[Path]:
    """The folders of installed packages and of the standard library."""
    return [*_site_folders(), Path(sysconfig.get_path("stdlib"))]


def _is_installed_extension(file: Path) -> bool:
    return any(_holds(package, file) for package in _packages_that_need_us(tuple(sys.path)))


@lru_cache(maxsize=1)
def _packages_that_need_us(search_path: tuple[str, ...]) -> list[metadata.Distribution]:
    return [package for package in metadata.distributions(path=list(search_path)) if _needs_us(package)]


def _import_problem(target: str, run: Path) -> str | None:
    """Why this class may not be imported, as the end of a sentence."""
    *parts, name = target.split(".")
    module = ".".join(parts)
    is_program = "__main__" in parts
    if _top_package(module) == PACKAGE and not is_program:
        return None

    loaded = sys.modules.get(module)
    if loaded:
        found = vars(loaded).get(name)  # `getattr` could make a package import one of its parts.
        if isinstance(found, type):
            return None
        return f"but {module} defines no such class."

    is_malformed = not parts or "" in parts
    if is_malformed or is_program or parts[0] in sys.stdlib_module_names:
        return "which is in no extension. Loading a run imports neither programs nor the standard library."
    specs = package_specs(module)
    if len(specs) < len(parts):
        return f"but the extension {module} is missing. {HOW_TO_SUPPLY}"

    # Importing a module also runs each package above it, so all of them must be the user's.
    for depth, spec in enumerate(specs):
        if spec.origin is None:  # A folder without an __init__.py, which runs nothing.
            continue
        file = Path(spec.origin).absolute()
        if _came_with(run, file):
            return f"from {file}, which came with the run and is never imported. Copy it elsewhere. {HOW_TO_SUPPLY}"
        root = file.parents[depth]  # The folder in which Python finds the top package.
        is_package = spec.submodule_search_locations is not None
        if is_package:  # Its __init__.py lies one folder further down than a module's file.
            root = file.parents[depth + 1]
        if not _provided(file, root):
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
            folders_of_parent = list(specs[-1].submodule_search_locations or ())
            spec = PathFinder.find_spec(part, folders_of_parent)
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
    if any(_holds(package, file) for package in metadata.distributions(path=[str(root)])):
        return False  # It belongs to an installed package that does not depend on ours.
    return root.resolve() in _added_folders()


def _needs_us(distribution: metadata.Distribution) -> bool:
    our_name_alone = rf"{PACKAGE}(?![\w.-])"  # It may be followed by a version or by extras, but not by more of a name.
    requirements = distribution.requires or ()
    return any(re.match(our_name_alone, requirement, re.IGNORECASE) for requirement in requirements)


def _holds(distribution: metadata.Distribution, file: Path) -> bool:
    """Whether the file was installed with this package or, for an editable install, is part of its source."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    is_editable = origin.get("dir_info", {}).get("editable")
    if not is_editable:
        return _lists(distribution, file)
    url_path = urlparse(origin["url"]).path
    source = Path(url2pathname(url_path))
    in_source = file.resolve().is_relative_to(source.resolve())
    # A project's folder often holds its virtual environment, and with it all the libraries.
    in_environment = file.resolve().is_relative_to(Path(sys.prefix).resolve())
    return in_source and not in_environment


def _lists(distribution: metadata.Distribution, file: Path) -> bool:
    """Whether the file is in the package's list of its files."""
    namesakes = [listed for listed in distribution.files or () if listed.name == file.name]
    return any(Path(str(listed.locate())).absolute() == file for listed in namesakes)


def _added_folders() -> set[Path]:
    """The folders of `sys.path` that are there by the user's wish: from PYTHONPATH, or added by their program."""
    entries = [Path(entry).resolve() for entry in sys.path if entry]
    if not sys.flags.safe_path:
        start_folder = _start_folder()
        if start_folder in entries:
            entries.remove(start_folder)  # Once, since the program may have added the same folder itself.

    python_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    named = {Path(entry).resolve() for entry in python_path if entry}
    has_stray_separator = bool(named) and "" in python_path
    # Python takes the empty entry in "PYTHONPATH=mine:" for the current folder, which the user did not ask for.
    if has_stray_separator and Path.cwd().resolve() in entries:
        entries.remove(Path.cwd().resolve())

    added_by_program = set(entries) - _automatic_folders()
    return added_by_program | named


def _automatic_folders() -> set[Path]:
    """The folders that Python searches unasked: its own, those of installed packages, and those in .pth files."""
    folders = _pythons_folders()
    for site_folder in _site_folders():
        for listing in site_folder.glob("*.pth"):
            lines = listing.read_text(errors="replace").splitlines()
            folders += [site_folder / line for line in lines if line]
    return {folder.resolve() for folder in folders}


def _start_folder() -> Path | None:
    """The folder that Python itself put first on `sys.path`: the script's, or the current one under `python -m`."""
    main = sys.modules["__main__"]
    if getattr(main, "__spec__", None):
        return Path.cwd().resolve()
    script = getattr(main, "__file__", None)
    if not script:
        return None
    return Path(script).resolve().parent
