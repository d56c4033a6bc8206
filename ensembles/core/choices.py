"""The shipped config files. This module imports nothing heavy, so that `--help` stays quick."""

import importlib.util
import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONFIG_DIR = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
"""The folder of the shipped configs: inside the package when installed from a wheel, and otherwise the checkout's."""
EXTRAS = {"xgboost": ("xgboost", "trees"), "lightgbm": ("lightgbm", "trees"), "tabnet": ("pytorch_tabnet", "tabnet")}
"""Each of these methods needs a module, which an extra brings."""


def names(group: str, folder: Path = CONFIG_DIR) -> list[str]:
    """The choices that a folder of configs offers for a group, such as `method`."""
    return sorted(path.stem for path in (folder / group).glob("*.yaml"))


def listing(*groups: str) -> str:
    return "\n".join(f"{group}: {', '.join(names(group))}" for group in groups)


def targets(group: str) -> dict[str, str]:
    """The dotted name of the class (its `_target_`) for each choice of a config group."""
    texts = {name: (CONFIG_DIR / group / f"{name}.yaml").read_text(encoding="utf-8") for name in names(group)}
    return {name: match[1] for name, text in texts.items() if (match := re.search(r"_target_: (\S+)", text))}


def installed(method: str) -> bool:
    """Whether a shipped method has the optional package that it needs, if it needs one."""
    return method not in EXTRAS or importlib.util.find_spec(EXTRAS[method][0]) is not None
