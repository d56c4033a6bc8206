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
from ensembles.core.errors import UserError, first_line

SEARCH_PATH = "hydra.searchpath"
WORD = re.compile(
    r"""(?:
        '[^']*' | "[^"]*"  # a quoted text, which may hold spaces
        | \[[^\]]*\]       # a list, which may too
        | \S               # any other character but a space
    )+""",
    re.VERBOSE,
)
"""One override in a text. Hydra's parser reads one at a time, and `shlex` would remove the quotes that it needs."""
SETTING_KEY = re.compile(r"\+{0,2}[A-Za-z_][\w.]*")
"""What stands before the = in an override of a setting, as opposed to a flag or one of Hydra's own groups."""
PLAIN_VALUE = re.compile(r"[\w./-]*", re.ASCII)
"""None of these characters has a meaning in Hydra's grammar."""


@cache
def parse(override: str) -> Override:
    try:
        parser = OverridesParser.create()
        return parser.parse_overrides([override])[0]
    except HydraException as error:
        cause = first_line(error)
        if "=" in override:
            advice = as_one_value(override)
        else:
            advice = "It should have the form key=value."
        raise UserError(f"Cannot parse {override} ({cause}). {advice}") from error


@cache
def words(*texts: str) -> tuple[str, ...]:
    """The overrides in some texts that separate them by spaces. A quoted value may hold spaces."""
    found = []
    for text in texts:
        found += WORD.findall(text)
    return tuple(found)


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
    if not parsed.is_sweep_override():
        return [parsed.value()]
    try:
        return list(parsed.sweep_iterator(Transformer.encode))
    except HydraException as error:
        raise UserError(f"{override} should list its values, as in a,b,c or range(3).") from error


def settings_of(*texts: str) -> dict[str, Any]:
    """The value that these overrides give each of their keys. Later ones win."""
    return {key_of(word): values_of(word)[0] for word in words(*texts)}


def matches(settings: Mapping[str, Any], filters: Sequence[str]) -> bool:
    """Whether the settings have one of the values that each filter lists. The value `*` stands for any."""
    negated = [override for override in filters if parse(override).is_delete()]
    if negated:
        raise UserError(f"A filter cannot be negated, as {negated[0]} is. List the values that you want.")
    return all(_matches(settings, override) for override in filters)


def _matches(settings: Mapping[str, Any], override: str) -> bool:
    key = key_of(override)
    if key not in settings:
        return False
    wanted = values_of(override)
    if wanted == ["*"] or settings[key] in wanted:
        return True
    # Hydra reads 2024 as a number, which may be meant for a setting that is the text "2024".
    return str(settings[key]) in [str(value) for value in wanted]


def quoted(text: str) -> str:
    """The text as the value of an override, whatever characters it holds."""
    return QuotedString(text, Quote.single).with_quotes()


def without_references(text: str) -> str:
    """The text as a config must hold it. There, `${` would start a reference to another setting."""
    return text.replace("${", "\\${")


def setting(key: str, text: str) -> str:
    """The override that sets a key to exactly this text, with quotes only where Hydra needs them."""
    unquoted = f"{key}={text}"
    # Even plain characters need quotes if Hydra would read them as a number, or as true or null.
    if text and PLAIN_VALUE.fullmatch(text) and values_of(unquoted) == [text]:
        return unquoted
    escaped = without_references(text)
    return f"{key}={quoted(escaped)}"


def config_folder(folder: str | os.PathLike[str]) -> Path:
    """The absolute path of a user's folder of configs, which must exist."""
    path = Path(folder).expanduser().resolve()
    if not path.is_dir():
        raise UserError(f"There is no folder of configs {path}.")
    return path


def search_path(*folders: str | os.PathLike[str] | None) -> list[str]:
    """The override that adds the user's folders of configs, as --config-dir does. It is absent if there are none."""
    paths = [config_folder(folder) for folder in folders if folder is not None]
    if not paths:
        return []
    entries = ",".join(quoted(f"file://{path.as_posix()}") for path in paths)
    return [f"{SEARCH_PATH}=[{entries}]"]


def is_path(key: str) -> bool:
    return key.endswith(("path", "_dir")) and not key.startswith("hydra.")


def as_typed(arguments: Sequence[str]) -> list[str]:
    """The arguments, with quotes around each path that Hydra would refuse or would take for a sweep.

    Any other value that Hydra cannot parse is refused, in a message that shows it quoted. So is too long a sweep.
    """
    typed = []
    lengths = {}
    for argument in arguments:
        key, _, value = argument.partition("=")  # It may be a flag, or an override that Hydra cannot parse yet.
        if SETTING_KEY.fullmatch(key) and not PLAIN_VALUE.fullmatch(value):
            if is_path(key) and _is_one_path(argument, value):
                argument = setting(key, value)
            lengths[key] = length_of(argument)  # This refuses what cannot be parsed.
        typed.append(argument)
    has_other_sweeper = any("hydra/sweeper=" in argument for argument in arguments)
    if not has_other_sweeper:  # Other sweepers draw from what is listed.
        check_sweep(lengths)
    return typed


def _is_one_path(override: str, value: str) -> bool:
    """Whether a value with special characters, such as a,b.csv, is a path as it stands, and not Hydra's syntax."""
    try:
        parse(override)
    except UserError:
        return True
    # Unlike pathlib, these raise no error for a text that is no possible path.
    return os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111


def hydra_arguments(arguments: Sequence[str]) -> list[str]:
    """The arguments of `train.py` as Hydra takes them: with paths quoted, and all overrides before the flags."""
    typed = as_typed(arguments)
    overrides = get_args_parser().parse_intermixed_args(typed).overrides
    flags = [word for word in typed if word not in overrides]
    return overrides + flags


def as_one_value(override: str) -> str:
    """The advice to quote an override, with what to type in a shell."""
    key, _, value = override.partition("=")
    written = f"{key}={quoted(value)}"
    if re.search(r'["$`!\\]', written):  # A shell acts on these even between double quotes.
        shown = shlex.quote(written)
    else:
        shown = f'"{written}"'
    return f"If the value is one name, quote it: {shown}"
