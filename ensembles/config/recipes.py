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
    r"recipe/(?P<layer>published|budget)/(?P<budget>[^+]+)\+(?P<dataset>[^+]+)\+(?P<backbone>[^+]+)\+(?P<method>.+)"
)
CASE = re.compile(r"recipe/case/(?P<file>\w+)/(?P<number>\d+)")
OWN_FILES = {
    "published": ("dataset_backbone", "method_backbone", "method_dataset"),
    "budget": ("budget_backbone", "budget_dataset", "budget_method", "budget_method_backbone", "budget_method_dataset"),
}
"""After each layer's cases, the user's own recipe/A_B/a-b.yaml applies when group A is `a` and group B is `b`."""


@cache
def cases(file: str) -> Any:
    """The cases in one of the lists. Each has settings, and a filter `where` that says to which runs they apply."""
    path = CONFIG_DIR / "recipe" / f"{file}.yaml"
    return OmegaConf.to_container(OmegaConf.load(path)) if path.exists() else []


def origin(config_path: str) -> str | None:
    """The file and the filter of a case, given the name under which Hydra loaded it. Other configs have none."""
    case = CASE.fullmatch(config_path)
    return case and f"recipe/{case['file']}.yaml, where {cases(case['file'])[int(case['number'])]['where']}"


def _content(config_path: str) -> dict[str, Any] | None:
    name = config_path.removesuffix(".yaml")
    if case := CASE.fullmatch(name):
        return {key: value for key, value in cases(case["file"])[int(case["number"])].items() if key != "where"}
    if not (asked := LAYER.fullmatch(name)):
        return None
    file = asked["budget"] if asked["layer"] == "budget" else "published"
    fitting = [number for number, case in enumerate(cases(file)) if matches(asked.groupdict(), words(case["where"]))]
    own = [
        {f"optional /recipe/{groups}": "-".join(asked[group] for group in groups.split("_"))}
        for groups in OWN_FILES[asked["layer"]]
    ]
    return {"defaults": [*(f"/recipe/case/{file}/{number}" for number in fitting), *own, "_self_"]}


class RecipeSource(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return SCHEME

    def load_config(self, config_path: str) -> ConfigResult:
        return ConfigResult(
            self.provider, self.full_path(), OmegaConf.create(_content(config_path)), {"package": "_global_"}
        )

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
