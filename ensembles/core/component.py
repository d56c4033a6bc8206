"""Typed, frozen settings. A YAML file's `_target_` names the class that checks and holds them."""

import importlib
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from ensembles.core.choices import targets
from ensembles.core.errors import UserError

PACKAGE = "ensembles"

_our_classes: dict[str, type["Component"]] = {}
"""Those of our own components that have been imported, by their stable names."""


class Options(BaseModel):
    """A group of settings.

    A field with a default in Python stays out of a run's hash while it holds that default. So give a new option the
    default that leaves results unchanged, and never change one: put the values that you prefer in the YAML file.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        """To Python `true` is 1, so pydantic would take `K=true`."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and annotation in (int, float):
            raise ValueError("should be a number")
        return value

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """An object that an earlier release pickled gets the defaults of the fields that it lacks."""
        fields = type(self).model_fields
        defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
        values = defaults | state["__dict__"]
        super().__setstate__(state | {"__dict__": values})

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy of these settings, with the given fields changed."""
        values = dict(self) | changes
        return type(self)(**values)

    def identity(self) -> dict[str, Any]:
        """The settings that enter a run's hash: every field that does not hold its Python default."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        return {name: _plain(value, "identity") for name, value in self if value != defaults[name]}

    def dump(self) -> dict[str, Any]:
        """Plain data from which `model_validate` rebuilds this object."""
        return {name: _plain(value, "dump") for name, value in self}


class Component(Options):
    """Settings with behaviour: a method, a backbone, a data set or a preprocessor."""

    revision: ClassVar[int] = 1
    """A version number. Raise it when the same settings give other results, so that stored runs are not reused."""
    stored_as: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if is_ours(cls.__module__):
            _our_classes[cls.stable_name()] = cls

    @classmethod
    def stable_name(cls) -> str:
        """What hashes and stored runs call this class. One that is renamed keeps its old name as `stored_as`."""
        return vars(cls).get("stored_as", cls.__name__)  # Through `vars`, so that a subclass does not inherit it.

    @model_validator(mode="wrap")
    @classmethod
    def _choose_class(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        if not isinstance(value, Mapping) or "_target_" not in value:
            return handler(value)
        settings = dict(value)
        chosen_class = locate(settings.pop("_target_"), cls)
        return chosen_class.model_validate(settings)

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "class": self.stable_name(), "revision": self.revision}

    def dump(self) -> dict[str, Any]:
        """Our own classes are named without their modules, as `ensembles.Sane`, so that they are free to move."""
        module = type(self).__module__
        if is_ours(module):
            target = f"{PACKAGE}.{self.stable_name()}"
        else:
            target = f"{module}.{type(self).__qualname__}"
        return {"_target_": target, **super().dump()}


def is_ours(dotted: str) -> bool:
    """Whether the name of a module or of a class lies in this package."""
    return dotted.partition(".")[0] == PACKAGE


def locate(target: str, base: type[Component]) -> Any:
    """The subclass of `base` that a dotted name, or one of our stable names, stands for."""
    module, _, name = str(target).rpartition(".")
    try:
        if module == PACKAGE:
            found = _our_class(name)
        else:
            found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot import {target} ({error}); is its folder on PYTHONPATH?") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{target} is not a {base.__name__}")
    return found


def _our_class(name: str) -> type[Component]:
    """Our class with this stable name.

    The config files say in which modules our classes are today. They name no preprocessor, but each is imported with
    the data sets that use it.
    """
    if name not in _our_classes:
        shipped: list[str] = []
        for group in ("method", "backbone", "dataset"):
            shipped.extend(targets(group).values())
        # Importing a module registers its classes. If no config names this one, any of the modules may hold it.
        likely = [target for target in shipped if target.endswith(f".{name}")]
        for target in likely or shipped:
            module, _, _ = target.rpartition(".")
            importlib.import_module(module)
    if name not in _our_classes:
        raise UserError(f"This version of {PACKAGE} has no class {name}. A run that names it may need a newer one.")
    return _our_classes[name]


def _plain(value: Any, view: Literal["identity", "dump"]) -> Any:
    """The value as plain data. `view` names the method that turns nested settings into plain data."""
    if isinstance(value, Options):
        return getattr(value, view)()
    if isinstance(value, Mapping):
        return {key: _plain(item, view) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, view) for item in value]
    return value
