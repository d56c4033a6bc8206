"""The shipped config files. This module imports nothing heavy, so that `--help` stays quick."""

import importlib.util
import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONFIG_DIR = _PACKAGE / "configs"
"""The folder of the shipped configs: inside the package when installed from a wheel, and otherwise the checkout's."""
if not CONFIG_DIR.is_dir():
    CONFIG_DIR = _PACKAGE.parent / "configs"

EXTRAS = {"xgboost": ("xgboost", "trees"), "lightgbm": ("lightgbm", "trees"), "tabnet": ("pytorch_tabnet", "tabnet")}
"""The methods that need an optional package, each with the module that it imports and the extra that installs it."""


def names(group: str, folder: Path = CONFIG_DIR) -> list[str]:
    """The choices that a folder of configs offers for a group, such as `method`."""
    return sorted(path.stem for path in (folder / group).glob("*.yaml"))


def listing(*groups: str) -> str:
    lines = []
    for group in groups:
        choices = ", ".join(names(group))
        lines.append(f"{group}: {choices}")
    return "\n".join(lines)


def targets(group: str) -> dict[str, str]:
    """The dotted name of the class (its `_target_`) for each choice of a config group."""
    found = {}
    for name in names(group):
        text = (CONFIG_DIR / group / f"{name}.yaml").read_text(encoding="utf-8")
        match = re.search(r"_target_: (?P<target>\S+)", text)
        if match:
            found[name] = match["target"]
    return found


def installed(method: str) -> bool:
    """Whether a shipped method has the optional package that it needs, if it needs one."""
    if method not in EXTRAS:
        return True
    module, _ = EXTRAS[method]
    return importlib.util.find_spec(module) is not None
