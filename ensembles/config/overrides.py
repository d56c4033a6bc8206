"""Overrides as users type them, such as `train.lr=0.1` or `method=sane,single`. Hydra's own parser reads them."""

import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Override, Quote, QuotedString, RangeSweep, Transformer
from hydra.errors import HydraException

from ensembles.config.limits import check_sweep
from ensembles.core.errors import UserError

SEARCH_PATH = "hydra.searchpath"


@cache
def parse(override: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException as error:
        cause = str(error).strip().partition("\n")[0]
        advice = as_one_value(override) if "=" in override else "It should have the form key=value."
        raise UserError(f"Cannot parse {override} ({cause}). {advice}") from error


@cache
def words(*texts: str) -> tuple[str, ...]:
    """The overrides in some texts that separate them by spaces. A quoted value may hold spaces."""
    return tuple(word for text in texts for word in re.findall(r"""(?:'[^']*'|"[^"]*"|\[[^\]]*\]|\S)+""", text))


def key_of(override: str) -> str:
    return parse(override).key_or_group


def family_of(override: str) -> str:
    """The first part of an override's key, which is `train` for `train.lr=0.1`."""
    return re.split("[./]", key_of(override))[0]


def length_of(override: str) -> int:
    """How many values an override lists, without making them. A glob, whose values are files, counts as one."""
    sweep = parse(override).value()
    if isinstance(sweep, ChoiceSweep):
        return len(sweep.list)
    if not isinstance(sweep, RangeSweep):
        return 1
    assert sweep.start is not None and sweep.stop is not None  # Hydra's parser always gives both.
    span = sweep.stop - sweep.start
    if sweep.step == 0 or not math.isfinite(span / sweep.step):
        raise UserError(f"{override} has no end. Give the range finite bounds, and a step other than 0.")
    return max(math.ceil(span / sweep.step), 0)


@cache
def values_of(override: str) -> list[Any]:
    """The values that an override lists: one for `K=2`, and three for `K=2,3,5` or `seed=range(3)`."""
    parsed = parse(override)
    check_sweep({parsed.key_or_group: length_of(override)})
    try:
        return list(parsed.sweep_iterator(Transformer.encode)) if parsed.is_sweep_override() else [parsed.value()]
    except HydraException as error:
        raise UserError(f"{override} should list its values, as in a,b,c or range(3).") from error


def settings_of(*texts: str) -> dict[str, Any]:
    """The value that these overrides give each of their keys. Later ones win."""
    return {key_of(word): values_of(word)[0] for word in words(*texts)}


def matches(settings: Mapping[str, Any], filters: Sequence[str]) -> bool:
    """Whether the settings have one of the values that each filter lists. The value `*` stands for any."""

    if negated := [each for each in filters if parse(each).is_delete()]:
        raise UserError(f"A filter cannot be negated, as {negated[0]} is. List the values that you want.")

    def fits(have: Any, wanted: list[Any]) -> bool:
        return wanted == ["*"] or have in wanted or str(have) in map(str, wanted)

    return all(key_of(each) in settings and fits(settings[key_of(each)], values_of(each)) for each in filters)


def quoted(text: str) -> str:
    """The text as the value of an override, whatever characters it holds."""
    return QuotedString(text, Quote.single).with_quotes()


def setting(key: str, text: str) -> str:
    """The override that sets a key to exactly this text, with quotes only where Hydra needs them."""
    plain = re.fullmatch(r"[\w./-]+", text, re.ASCII) and values_of(f"{key}={text}") == [text]
    return f"{key}={text if plain else quoted(text.replace('${', chr(92) + '${'))}"


def search_path(*folders: str | os.PathLike[str] | None) -> list[str]:
    """The override that adds the user's folders of configs, as --config-dir does. It is absent if there are none."""
    found = [Path(folder).expanduser().resolve() for folder in folders if folder is not None]
    if absent := [folder for folder in found if not folder.is_dir()]:
        raise UserError(f"There is no folder of configs {absent[0]}.")
    return [f"{SEARCH_PATH}=[{','.join(quoted(f'file://{path.as_posix()}') for path in found)}]"] if found else []


def is_path(key: str) -> bool:
    return key.endswith(("path", "_dir")) and not key.startswith("hydra.")


def as_typed(arguments: Sequence[str]) -> list[str]:
    """The arguments, with quotes around each path that Hydra would refuse or would take for a sweep.

    Any other value that Hydra cannot parse is refused, in a message that shows it quoted. So is too long a sweep.
    """
    typed, lengths = [], {}
    for argument in arguments:
        key, _, value = argument.partition("=")
        if re.fullmatch(r"\+{0,2}[A-Za-z_][\w.]*", key) and not re.fullmatch(r"[\w./-]*", value, re.ASCII):
            try:
                parse(argument)
                literal = is_path(key) and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
            except UserError:
                if not (literal := is_path(key)):
                    raise
            argument = setting(key, value) if literal else argument
            lengths[key] = length_of(argument)
        typed.append(argument)
    if not any("hydra/sweeper=" in argument for argument in arguments):  # Other sweepers draw from what is listed.
        check_sweep(lengths)
    return typed


def hydra_arguments(arguments: Sequence[str]) -> list[str]:
    """The arguments of `train.py` as Hydra takes them: typed, and with the overrides in one row, before the flags."""
    overrides = get_args_parser().parse_intermixed_args(typed := as_typed(arguments)).overrides
    return [*overrides, *(word for word in typed if word not in overrides)]


def as_one_value(override: str) -> str:
    """The advice to quote an override, with what to type in a shell."""
    key, _, value = override.partition("=")
    written = f"{key}={quoted(value)}"
    shown = shlex.quote(written) if re.search(r'["$`!\\]', written) else f'"{written}"'
    return f"If the value is one name, quote it: {shown}"
