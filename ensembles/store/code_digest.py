"""Hashes of Python code that follow what it does, and not its comments, docstrings or layout."""

import ast
import dis
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import nn

from ensembles.core.component import is_ours
from ensembles.core.digest import digest
from ensembles.store.extensions import is_library

LENGTH = 16
MAIN = "__main__"
PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, range, PurePath)
Array: TypeAlias = np.ndarray | torch.Tensor | pd.Series | pd.DataFrame
RECORDING_METHODS = ("append", "extend", "update")
"""Code that calls one of these on a global, such as a list of losses, writes to it and does not depend on it."""


@lru_cache(maxsize=1024)
def source_digest(source: bytes) -> str:
    """The hash of a module's syntax tree, or of its bytes if it is not Python source."""
    try:
        tree = ast.parse(source)
        return digest(_syntax(tree))[:LENGTH]
    except (SyntaxError, ValueError):
        return digest(source.hex())[:LENGTH]


def _syntax(node: Any) -> Any:
    """A syntax tree as plain data. Unlike `ast.dump`, it omits empty fields, which each version of Python adds to."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Some versions of Python leave empty texts between an f-string's fields.
        parts = [part for part in _syntax(node.values) if part != repr("")]
        return ["JoinedStr", parts]
    if isinstance(node, ast.AST):
        fields = {}
        for name, value in ast.iter_fields(node):
            syntax = _syntax(value)
            if syntax not in (None, []):
                fields[name] = syntax
        return [type(node).__name__, fields]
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
    """Collects the hashes of the main program's globals, by describing each as plain data."""

    def __init__(self, program: Mapping[str, Any]) -> None:
        self.program = program
        self.digests: dict[str, str] = {}
        self.modules: list[str] = []
        self._within: list[int] = []
        """The ids of the objects that are being described, since a method refers back to its class."""

    def add(self, name: str, attribute: str | None = None) -> None:
        """Add a global. `attribute` is what the code takes from it, if it does not use it as a whole."""
        if name not in self.program:
            return
        value = self.program[name]
        if attribute in RECORDING_METHODS and not isinstance(value, ModuleType | type):
            self._add_digest(f"{name}.{attribute}", type(value))
        elif attribute == "shape" and isinstance(value, Array):
            self._add_digest(f"{name}.shape", value.shape)
        elif attribute and _holds_settings(value) and attribute in vars(value):
            # A script's other arguments, such as its seed, have no bearing on the model's code.
            self._add_digest(f"{name}.{attribute}", vars(value)[attribute])
        else:
            self._add_digest(name, value)

    def _add_digest(self, name: str, value: Any) -> None:
        if name in self.digests:
            return
        self.digests[name] = ""  # The placeholder ends the recursion where two globals use each other.
        # A global's hash must not depend on which other one has led to it.
        outer = self._within
        self._within = []
        self.digests[name] = digest(self._describe(value))[:LENGTH]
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
        if isinstance(value, Array):
            return self._describe_array(value)
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if isinstance(value, property):
            return self._describe(value.fget)
        if isinstance(value, cached_property):
            return self._describe(value.func)
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, MethodType):
            return self._describe([value.__func__, value.__self__])
        if isinstance(value, BuiltinFunctionType | np.ufunc):
            return value.__name__
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if isinstance(value, type):
            return self._describe_class(value)
        return self._describe([type(value), _state(value)])

    def _describe_array(self, value: Array) -> Any:
        if isinstance(value, pd.DataFrame):
            return self._describe(list(value.items()))
        if isinstance(value, torch.Tensor):
            if nn.parameter.is_lazy(value):
                return "lazy"
            dense = value.detach().cpu().to_dense()
            elements = dense.flatten().contiguous()
            content = elements.view(torch.uint8)  # NumPy lacks some of torch's types, such as bfloat16.
            return digest(str(value.dtype), list(value.shape), content.numpy())
        array = np.asarray(value)
        if array.dtype.hasobject:
            return self._describe(array.tolist())
        return digest(array)

    def _describe_class(self, value: type) -> Any:
        if value.__module__ != MAIN:
            self.modules.append(str(value.__module__))
            return value.__qualname__  # Without its module, since our own code may move.
        members = {name: member for name, member in vars(value).items() if _is_from_class_body(name, member)}
        fields = value.model_fields if issubclass(value, BaseModel) else {}
        defaults = {name: field.default for name, field in fields.items()}
        return self._describe([value.__bases__, members, defaults])

    def _describe_function(self, function: FunctionType) -> Any:
        home = str(function.__globals__.get("__name__"))  # A decorator's wrapper has the `__module__` of another.
        if home == MAIN:
            instructions = list(self._describe_instructions(function.__code__))
            return [instructions, self._describe(_bound_values(function))]
        self.modules.append(home)
        if _is_users(home):  # Its source counts with its module's, but the main program may have filled its closure.
            return [function.__qualname__, self._describe(_bound_values(function))]
        wrapped = vars(function).get("__wrapped__")  # A library's decorator may hold a function of the user's.
        return [function.__qualname__, self._describe(wrapped)]

    def _describe_instructions(self, code: CodeType) -> Iterator[Any]:
        """A function's instructions. The globals that it reads are added, unless it also sets them, like a counter."""
        instructions = list(dis.get_instructions(code))
        assigned = {instruction.argval for instruction in instructions if instruction.opname == "STORE_GLOBAL"}
        for instruction, following in zip_longest(instructions, instructions[1:]):
            operation = instruction.opname
            argument = instruction.argval
            if operation in ("LOAD_GLOBAL", "LOAD_NAME") and argument not in assigned:
                if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    self.add(argument, attribute=following.argval)
                else:
                    self.add(argument)
            if operation == "IMPORT_NAME":
                self.modules.append(argument)
            if isinstance(argument, CodeType):  # A function within this one.
                yield list(self._describe_instructions(argument))
            else:
                yield operation, self._describe(argument)


def _bound_values(function: FunctionType) -> list[Any]:
    """The values that a function was made with: its arguments' defaults, and those in its closure."""
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value.
            enclosed.append(cell.cell_contents)
    return [function.__defaults__, function.__kwdefaults__, enclosed]


def _state(value: Any) -> Any:
    """What tells an object from the others of its class."""
    if isinstance(value, nn.Module):
        options = {name: option for name, option in vars(value).items() if name[0] != "_" and name != "training"}
        weights = [*value.named_parameters(recurse=False), *value.named_buffers(recurse=False)]
        return [options, weights, list(value.named_children())]
    if isinstance(value, Enum):
        return value.name
    if _holds_settings(value):
        return vars(value)
    if "__wrapped__" in getattr(value, "__dict__", ()):  # A function behind a cache, for example.
        return value.__wrapped__
    text = repr(value)
    # By convention, angle brackets mean that the text is not the object's value: it is a file or a logger, say.
    if text.startswith("<") or isinstance(value, torch.device):
        return None
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", text)


def _holds_settings(value: Any) -> bool:
    """Whether an object is just its attributes, like a script's arguments or an object of one of the user's classes."""
    if isinstance(value, type) or not hasattr(value, "__dict__"):
        return False
    return isinstance(value, Namespace | SimpleNamespace) or _is_users(type(value).__module__)


def _is_users(module: str) -> bool:
    if module == MAIN:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_ours(module):
        return False
    return _is_users_file(file)


@lru_cache(maxsize=1024)
def _is_users_file(file: str) -> bool:
    return not is_library(Path(file))


def _is_from_class_body(name: str, member: Any) -> bool:
    """Whether a class's attribute comes from its body, as opposed to what Python and pydantic keep there."""
    if name.startswith(("__", "_abc_")):
        return isinstance(member, FunctionType) and member.__module__ == MAIN
    return True
