"""The user's own code behind some settings. It is part of a run's identity, and is checked when the run is loaded."""

import ast
import importlib
import importlib.util
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple

from ensembles.core.component import PACKAGE, is_ours
from ensembles.core.errors import UserError
from ensembles.store.code_digest import MAIN, definition_digests, source_digest
from ensembles.store.extensions import home_of, is_library, named_code, package_specs

Code = dict[str, str]
"""The hash of each module, by its name. The main program has one for each definition, such as `__main__.build`."""


class Imported(NamedTuple):
    """A module's source at the time of one import. Reloading the module gives it another `spec`."""

    spec: ModuleSpec
    source: bytes


_imported: dict[str, Imported] = {}
"""A file may be edited while this process, such as a long sweep, goes on with the code that it has imported."""


def user_code(settings: Any) -> Code:
    """The hashes of the user's code that these dumped settings name, and of all the user's modules that it imports.

    It describes the code that this process runs. It is empty if the settings name only our own.
    """
    code: Code = {}
    waiting: list[str] = []
    dotted_names = [dotted for _, dotted in named_code(settings)]
    for dotted in dotted_names:
        if is_ours(dotted):
            continue
        module, _, name = dotted.rpartition(".")
        found = getattr(importlib.import_module(module), name, None)
        if module == MAIN:
            digests, modules = definition_digests(name, vars(sys.modules[MAIN]))
            code |= {f"{MAIN}.{defined}": value for defined, value in digests.items()}
            waiting += modules
        else:
            waiting += [module, home_of(found)]
    # The package that holds a method is followed wherever it lies, since it may be installed like any library.
    own_packages = {dotted.split(".")[0] for dotted in dotted_names}
    visited = {MAIN}
    while waiting:
        module = waiting.pop()
        for name, spec in _users_modules(module, own_packages):
            if name not in visited:
                visited.add(name)
                source = _running_source(name, spec)
                code[name] = source_digest(source)
                is_package = spec.submodule_search_locations is not None
                waiting += _imports(source, name, is_package)
    return dict(sorted(code.items()))


def changed(recorded: Mapping[str, str], settings: Any) -> list[str]:
    """The files, or the main program's definitions, that differ from those in a stored run's `code`."""
    if not recorded:
        return []
    today = user_code(settings)
    differing = [name for name in recorded if name in today and today[name] != recorded[name]]
    if differing:  # A module that is no longer imported is not to blame if its importer has changed.
        return [_place(name) for name in differing]
    return [name for name in recorded if name not in today]


def require_imported_as_saved(code: Code) -> None:
    """Refuse to go on with a module that the user has edited since this process imported it."""
    for name in code:
        if name in _imported and name in sys.modules:
            file = Path(str(_imported[name].spec.origin))
            if file.is_file() and source_digest(file.read_bytes()) != code[name]:
                raise _edited_since_import(file)


def _place(name: str) -> str:
    """Where the user finds the code that has this name in a `Code`."""
    if name.startswith(f"{MAIN}."):
        definition = name.removeprefix(f"{MAIN}.")
        return f"{definition} in the main program"
    spec = package_specs(name)[-1]
    return str(spec.origin)


def _users_modules(module: str, own_packages: set[str]) -> Iterator[tuple[str, ModuleSpec]]:
    """The files of the user's that importing this module would run: its packages' and its own. None is imported."""
    parts = module.split(".")
    package = parts[0]
    if package in (PACKAGE, MAIN, "") or package in sys.builtin_module_names:
        return
    for depth, spec in enumerate(package_specs(module), start=1):
        if not spec.has_location:  # A folder without an __init__.py, or a part of Python.
            continue
        if package not in own_packages and is_library(Path(str(spec.origin))):
            return
        yield ".".join(parts[:depth]), spec


def _running_source(name: str, spec: ModuleSpec) -> bytes:
    """What the module's file held when this process imported it, or what it holds now if it is yet to be imported."""
    loaded_spec = getattr(sys.modules.get(name), "__spec__", None)
    if name in _imported and _imported[name].spec is loaded_spec:
        return _imported[name].source
    file = Path(str(spec.origin))
    if file.is_file():
        source = file.read_bytes()
    else:  # It may lie in a zip archive.
        loader: Any = spec.loader
        source = loader.get_data(spec.origin)
    if loaded_spec:
        if _newer_than_its_bytecode(loaded_spec):
            raise _edited_since_import(file)
        _imported[name] = Imported(loaded_spec, source)
    return source


def _newer_than_its_bytecode(spec: ModuleSpec) -> bool:
    """Whether an imported module's file was saved again after the import, which noted its time in the bytecode."""
    if sys.dont_write_bytecode or type(spec.loader) is not SourceFileLoader or not spec.cached:
        return False
    # Opening it for writing fails in a read-only folder, where the import could not have noted the time either.
    with suppress(OSError, struct.error), Path(spec.cached).open("r+b") as bytecode:
        # By PEP 552, four bytes of a magic number are followed by flags, and by the source's time in 32 bits.
        goes_by_hash, noted_time = struct.unpack("<4xII", bytecode.read(12))
        if goes_by_hash:
            return False
        source_time = int(Path(str(spec.origin)).stat().st_mtime)
        return noted_time != source_time % 2**32
    return False


def _edited_since_import(file: Path) -> UserError:
    return UserError(
        f"{file} has changed since Python imported it, so its old code would run. "
        "Start Python anew, or reload that module and then those that import it."
    )


def _imports(source: bytes, module: str, is_package: bool) -> Iterator[str]:
    """The names of the modules that some source may import, within its functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # It is a compiled extension, or a broken file that nothing has imported.
        return
    package = module if is_package else module.rpartition(".")[0]
    for node in ast.walk(tree):
        for name in _imported_by(node):
            with suppress(ImportError):  # A relative import outside a package, which would fail if it were run.
                yield importlib.util.resolve_name(name, package)


def _imported_by(node: ast.AST) -> list[str]:
    """The modules that one statement or call may import. A relative name keeps its leading dots."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        parent = "." * node.level
        if node.module:
            parent += f"{node.module}."
        return [parent + alias.name for alias in node.names]  # Each may be a module itself.
    if isinstance(node, ast.Call) and node.args:
        is_import = ast.unparse(node.func).endswith(("import_module", "__import__"))
        first_argument = node.args[0]
        if is_import and isinstance(first_argument, ast.Constant):
            return [str(first_argument.value)]
    return []
