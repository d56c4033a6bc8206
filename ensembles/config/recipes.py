"""Serves the lists of cases in configs/recipe/ to Hydra, so that the command line still wins over them.

configs/train.yaml asks for a config such as `recipe/budget/cpu+cifar10+resnet6+sane`. No such file exists. The answer
is a list of defaults: the cases of recipe/cpu.yaml that match this data set, backbone and method, in their order.
"""

import re
from functools import cache
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from ensembles.config.overrides import matches, words
from ensembles.core.choices import CONFIG_DIR

SCHEME = "ensembles-recipes"
LAYER = re.compile(
    r"recipe/(?P<layer>published|budget)/"  # recipe/budget/
    r"(?P<budget>[^+]+)"  # cpu
    r"\+(?P<dataset>[^+]+)"  # +cifar10
    r"\+(?P<backbone>[^+]+)"  # +resnet6
    r"\+(?P<method>.+)"  # +sane
)
CASE = re.compile(r"recipe/case/(?P<file>\w+)/(?P<number>\d+)")
"""For example, recipe/case/cpu/0 is the first case in recipe/cpu.yaml."""
OWN_FILES = {
    "published": ("dataset_backbone", "method_backbone", "method_dataset"),
    "budget": ("budget_backbone", "budget_dataset", "budget_method", "budget_method_backbone", "budget_method_dataset"),
}
"""The user's own files in these folders apply after each layer's cases. For example,
recipe/method_dataset/sane-csv.yaml applies to `method=sane dataset=csv`."""


@cache
def cases(file: str) -> Any:
    """The cases in one of the lists. Each has settings, and a filter `where` that says to which runs they apply."""
    path = CONFIG_DIR / "recipe" / f"{file}.yaml"
    if not path.exists():
        return []
    return OmegaConf.to_container(OmegaConf.load(path))


def _case_named(name: re.Match[str]) -> dict[str, Any]:
    """The case whose name has matched `CASE`."""
    number = int(name["number"])
    return cases(name["file"])[number]


def origin(config_path: str) -> str | None:
    """The file and the filter of a case, given the name under which Hydra loaded it. Other configs have none."""
    name = CASE.fullmatch(config_path)
    if not name:
        return None
    case = _case_named(name)
    return f"recipe/{name['file']}.yaml, where {case['where']}"


def _content(config_path: str) -> dict[str, Any] | None:
    """What a file at this path would hold, if the path names a case or a layer."""
    name = config_path.removesuffix(".yaml")
    case_name = CASE.fullmatch(name)
    if case_name:
        case = _case_named(case_name)
        return {key: value for key, value in case.items() if key != "where"}
    layer_name = LAYER.fullmatch(name)
    if layer_name:
        return {"defaults": _defaults(layer_name.groupdict())}
    return None


def _defaults(chosen: dict[str, str]) -> list[Any]:
    """Hydra's list of defaults for a layer, given its name and the chosen budget, data set, backbone and method."""
    file = chosen["budget"] if chosen["layer"] == "budget" else "published"
    defaults: list[Any] = []
    for number, case in enumerate(cases(file)):
        if matches(chosen, words(case["where"])):
            defaults.append(f"/recipe/case/{file}/{number}")
    for folder in OWN_FILES[chosen["layer"]]:
        groups = folder.split("_")
        file_name = "-".join(chosen[group] for group in groups)
        defaults.append({f"optional /recipe/{folder}": file_name})
    defaults.append("_self_")
    return defaults


class RecipeSource(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return SCHEME

    def load_config(self, config_path: str) -> ConfigResult:
        config = OmegaConf.create(_content(config_path))
        # A case's keys start at the top level, and not under `recipe`.
        return ConfigResult(self.provider, self.full_path(), config, header={"package": "_global_"})

    def is_config(self, config_path: str) -> bool:
        return _content(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return False

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []


class RecipePath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append("ensembles", f"{SCHEME}://")


def register() -> None:
    """Make the cases known to Hydra. Doing so again does no harm."""
    for plugin in (RecipeSource, RecipePath):
        Plugins.instance().register(plugin)
