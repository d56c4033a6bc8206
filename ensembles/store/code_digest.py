"""Hashes of Python code that follow what it does, and not its comments, docstrings or layout."""

import ast
import dis
import inspect
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pydantic import BaseModel

from ensembles.core.digest import digest

LENGTH = 16
PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, range, PurePath)


@lru_cache(maxsize=1024)
def source_digest(source: bytes) -> str:
    """The hash of a module's syntax tree, or of its bytes if it is not Python source."""
    try:
        return digest(_syntax(ast.parse(source)))[:LENGTH]
    except (SyntaxError, ValueError):
        return digest(source.hex())[:LENGTH]


def _syntax(node: Any) -> Any:
    """A syntax tree as plain data. Unlike `ast.dump`, it omits empty fields, which each version of Python adds to."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Some versions of Python leave empty texts between an f-string's fields.
        return ["JoinedStr", [part for part in _syntax(node.values) if part != repr("")]]
    if isinstance(node, ast.AST):
        fields = {name: _syntax(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def definition_digests(name: str, program: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """The hashes of a global of the main program and of the globals that it uses, and the modules that those use.

    A notebook has no file, and most of a script has no bearing on its model. So this goes by the live objects.
    """
    definitions = _Definitions(program)
    definitions.add(name)
    return definitions.digests, definitions.modules


class _Definitions:
    def __init__(self, program: Mapping[str, Any]) -> None:
        self.program = program
        self.digests: dict[str, str] = {}
        self.modules: list[str] = []
        self._within: list[int] = []
        """The ids of the objects that are being described, since a method refers back to its class."""

    def add(self, name: str) -> None:
        if name in self.program and name not in self.digests:
            self.digests[name] = ""
            outer, self._within = self._within, []
            self.digests[name] = digest(self._describe(self.program[name]))[:LENGTH]
            self._within = outer

    def _describe(self, value: Any) -> Any:
        if isinstance(value, PLAIN_TYPES):
            return repr(value)
        if id(value) in self._within:
            return "itself"
        self._within.append(id(value))
        description = self._describe_object(value)
        self._within.pop()
        return description

    def _describe_object(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.append(value.__name__)
            return value.__name__
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(digest(self._describe(item)) for item in value)
        if isinstance(value, dict):
            return self._describe(list(value.items()))
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if isinstance(value, property):
            return self._describe(value.fget)
        if isinstance(value, cached_property):
            return self._describe(value.func)
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, type | FunctionType):
            return self._describe_definition(value)
        # Of any other object, such as an array or a data frame, only the class counts.
        return self._describe(type(value))

    def _describe_definition(self, value: type | FunctionType) -> Any:
        if value.__module__ != "__main__":
            self.modules.append(str(value.__module__))
            return value.__qualname__  # Without its module, since our own code may move.
        if isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if _is_written(name, member)}
            fields = value.model_fields if issubclass(value, BaseModel) else {}
            defaults = {name: field.default for name, field in fields.items()}
            return self._describe([value.__bases__, members, defaults])
        function = inspect.unwrap(value)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        given = self._describe([function.__defaults__, function.__kwdefaults__, enclosed])
        return [list(self._steps(function.__code__)), given]

    def _steps(self, code: CodeType) -> Iterator[Any]:
        """A function's instructions. The globals that it reads are added, unless it also sets them, like a counter."""
        steps = list(dis.get_instructions(code))
        assigned = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        for step in steps:
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval not in assigned:
                self.add(step.argval)
            if step.opname == "IMPORT_NAME":
                self.modules.append(step.argval)
            if isinstance(step.argval, CodeType):
                yield list(self._steps(step.argval))
            else:
                yield step.opname, self._describe(step.argval)


def _is_written(name: str, member: Any) -> bool:
    """Whether a class's attribute comes from its body, as opposed to what Python and pydantic keep there."""
    if name.startswith(("__", "_abc_")):
        return isinstance(member, FunctionType) and member.__module__ == "__main__"
    return True
