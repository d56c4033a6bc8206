"""From overrides and YAML files to resolved settings, with Hydra's errors put in a line or two."""

import contextlib
import copy
import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, OmegaConfBaseException
from yaml import MarkedYAMLError

from ensembles.config import recipes
from ensembles.config.blending import with_candidates
from ensembles.config.loader import remembering
from ensembles.config.overrides import as_one_value, as_typed, key_of, search_path
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.errors import UserError, missing_extra

LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm", "ray": "ray"}
Resolve = Callable[[Mapping[str, Any]], dict[str, Any]]
"""Such a function sets some dotted keys, and returns all of a run's resolved settings."""


def compose(overrides: Sequence[str]) -> dict[str, Any]:
    """The resolved settings that these overrides give on the command line."""
    return composer(overrides)({})


def composer(overrides: Sequence[str]) -> Resolve:
    """Compose once. The function returned sets some dotted keys and resolves, which is far quicker than composing."""
    with own_hydra():
        composed = hydra.compose("train", as_typed(overrides))

    def resolve(settings: Mapping[str, Any]) -> dict[str, Any]:
        config = copy.deepcopy(composed) if settings else composed
        with explained():
            for key, value in settings.items():
                try:
                    OmegaConf.update(config, key, value)
                except ConfigAttributeError as error:
                    raise UserError(f"There is no setting {error.full_key}.") from error
            values = resolved(config)
        shared = {key: value for key, value in settings.items() if not key.startswith("method.")}
        return with_candidates(values, as_typed(overrides), lambda words, own: composer(words)(_without(shared, own)))

    return resolve


def _without(settings: Mapping[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The settings whose keys these overrides do not set."""
    return {key: value for key, value in settings.items() if key not in map(key_of, overrides)}


def combinations(sweep: Sequence[str]) -> list[tuple[str, ...]]:
    """The overrides of each job that `-m` would make of these, as Hydra's own sweeper lists them."""
    with own_hydra() as loader:
        (jobs,) = BasicSweeper.split_arguments(OverridesParser.create(loader).parse_overrides(list(sweep)), None)
    return list(dict.fromkeys(map(tuple, jobs)))


def resolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def read_yaml(path: Path) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.load(path))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line} is not valid YAML: {error.problem}. Quote a text that holds : or ,") from error


def as_yaml(settings: Mapping[str, Any]) -> str:
    """Settings with dotted keys, as the nested YAML of a config file."""
    config = OmegaConf.create()
    for key, value in settings.items():
        OmegaConf.update(config, key, value)
    return OmegaConf.to_yaml(config)


@contextlib.contextmanager
def own_hydra(config_dir: Path | None = None) -> Iterator[ConfigLoader]:
    """Start Hydra on our configs. That works inside a running Hydra application too, be it our job or the user's.

    `config_dir` is added as the flag `--config-dir` adds it.
    """
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    recipes.register()
    try:
        with explained(), remembering(), hydra.initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            loader: Any = GlobalHydra.instance().config_loader()
            if config_dir and search_path(config_dir):
                folder = f"file://{config_dir.expanduser().resolve()}"
                loader.get_search_path().prepend("command-line", folder, SearchPathQuery(provider="schema"))
                loader.repository.initialize_sources(loader.get_search_path())
            yield loader
    finally:
        GlobalHydra.instance().hydra = outer


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's errors into short messages that name the valid choices."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error)) from error


def _explain(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and name in LAUNCHER_EXTRAS:
            return missing_extra(f"The {name} launcher", LAUNCHER_EXTRAS[name])
        if error.options:
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, error.options, 1))
            return f"There is no {group}={name}.{guess}\nChoose from: {', '.join(error.options)}."
    cause = error.__cause__
    if "Could not override" in str(error) and (key := getattr(cause, "full_key", None)):
        known = ", ".join(name for name in getattr(cause, "parent_node", ()) if name not in ("_target_", "hydra"))
        return f"There is no setting {key}." + (f"\nChoose from: {known}." if known else "")
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if "Ambiguous value" in lines[0]:
        override = lines[0].partition("'")[2].removesuffix("'")
        return f"{lines[0]}. To sweep over the values, add -m. {as_one_value(override)}"
    return "\n".join(lines[:2])
