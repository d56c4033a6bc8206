"""backbone=module: any `nn.Module`, built by a function of the user's."""

import importlib
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

from pydantic import field_validator
from torch import nn

from ensembles.backbones.base import Network
from ensembles.backbones.whole import WholeBackbone, WholeNetwork, checked_on_zeros, error_summary
from ensembles.core.errors import UserError
from ensembles.core.examples import Shape
from ensembles.frozen import Pretrained
from ensembles.store.extensions import defining_files
from ensembles.store.resources import Resources

CONTRACT = "It is called as factory(shape, outputs), with one example's shape as a tuple, and returns an nn.Module."
_built: WeakSet[nn.Module] = WeakSet()
"""The modules that factories have returned. Members that got the same one would silently share their weights."""


class Module(WholeBackbone):
    kinds = frozenset({"table", "image"})
    suits_bfloat16 = False
    calls_factory: ClassVar[bool] = True
    """This makes `check_targets` vet a stored run's `factory` before it is imported."""

    factory: str | None
    """The dotted name of a function or a class. It gets one example's shape, which is (features,) or (channels,
    height, width), and the number of outputs."""

    @field_validator("factory", mode="before")
    @classmethod
    def _can_be_called(cls, name: Any) -> Any:
        if name is not None:
            _imported(str(name))
        return name

    @property
    def _dotted(self) -> str:
        if self.factory is None:
            raise UserError(f"backbone=module needs backbone.factory=package.function.\n{CONTRACT}")
        return self.factory

    def pretrained(self, resources: Resources) -> list[Pretrained]:
        """None are known. Every run calls this first, so a missing factory is refused here, before other work."""
        _imported(self._dotted)
        return []

    def build(self, shape: Shape, outputs: int) -> Network:
        call = f"{self._dotted}({shape.size}, {outputs})"
        try:
            factory = _imported(self._dotted)
            module = factory(shape.size, outputs)
        except Exception as error:
            raise UserError(f"backbone.factory: {call} raised {error_summary(error)}{self._place(error)}.") from error
        if not isinstance(module, nn.Module):
            given = "None" if module is None else f"a {type(module).__name__}"
            raise UserError(f"backbone.factory: {call} returned {given}, and not an nn.Module.")
        if module in _built:
            raise UserError(f"backbone.factory: {call} returned the same module twice. Each call must build a new one.")
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise UserError(
                f"backbone.factory: the module from {call} has no parameters to train.\n"
                "Layers count if they are its attributes or in an nn.ModuleList, and not in a plain list."
            )
        _built.add(module)
        remedy = "It must take float32 batches of the shape that the factory is given, and be built on the CPU."
        network = WholeNetwork(module, outputs)
        return checked_on_zeros(network, shape, f"backbone.factory: the module from {call}", remedy)

    def _place(self, error: Exception) -> str:
        """The last line of the factory's file that an error passed through, as the end of a sentence."""
        module, _, _ = self._dotted.rpartition(".")
        files = defining_files(module, _imported(self._dotted))
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        if not frames:
            return ""
        last = frames[-1]
        return f" (in {Path(last.filename).name}, line {last.lineno})"


def _imported(dotted: str) -> Callable[..., Any]:
    """The factory of this name, if it exists and takes two arguments."""
    setting = f"backbone.factory={dotted}"
    module, _, name = dotted.rpartition(".")
    if not module or not all(part.isidentifier() for part in dotted.split(".")):
        raise UserError(f"{setting} is no dotted name. Write my_nets.build for the function build in my_nets.py.")
    try:
        imported_module = importlib.import_module(module)
        found = getattr(imported_module, name, None)
    except (Exception, SystemExit) as error:
        # The hint is for this module or a package above it, and not for something that it imports in turn.
        hint = ""
        if isinstance(error, ModuleNotFoundError):
            missing = error.name
            if module == missing or module.startswith(f"{missing}."):
                hint = " Is its folder on PYTHONPATH?"
        raise UserError(f"{setting}: cannot import {module} ({error_summary(error)}).{hint}") from error
    if isinstance(found, nn.Module) or not callable(found):
        if found is None:
            problem = f"{module} has no {name}"
        else:
            problem = f"{name} is a {type(found).__name__}"
        raise UserError(f"{setting}: {problem}. Name a function or a class.\n{CONTRACT}")
    try:
        inspect.signature(found).bind("shape", "outputs")  # This only matches the arguments, and calls nothing.
    except (TypeError, ValueError) as error:
        raise UserError(f"{setting} does not take two arguments ({error}).\n{CONTRACT}") from error
    return found
