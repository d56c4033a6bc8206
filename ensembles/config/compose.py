"""From overrides and YAML files to resolved settings, with Hydra's errors put in a line or two."""

import contextlib
import copy
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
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
from ensembles.config.overrides import as_one_value, as_typed, config_folder, key_of
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.errors import UserError, missing_extra

LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm", "ray": "ray"}
Resolve = Callable[[Mapping[str, Any]], dict[str, Any]]
"""Such a function sets some dotted keys, and returns all of a run's resolved settings."""


def compose(overrides: Sequence[str]) -> dict[str, Any]:
    """The resolved settings that these overrides give on the command line."""
    resolve = composer(overrides)
    return resolve({})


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
        compose_candidate = partial(_compose_candidate, settings)
        return with_candidates(values, as_typed(overrides), compose_candidate)

    return resolve


def _compose_candidate(
    blend_settings: Mapping[str, Any], overrides: Sequence[str], own_overrides: Sequence[str]
) -> dict[str, Any]:
    """A blend's candidate gets the blend's settings, but for those of the method and those that it sets itself."""
    own_keys = {key_of(override) for override in own_overrides}
    settings = {}
    for key, value in blend_settings.items():
        if not key.startswith("method.") and key not in own_keys:
            settings[key] = value
    resolve = composer(overrides)
    return resolve(settings)


def combinations(sweep: Sequence[str]) -> list[tuple[str, ...]]:
    """The overrides of each job that `-m` would make of these, as Hydra's own sweeper lists them."""
    with own_hydra() as loader:
        parsed = OverridesParser.create(loader).parse_overrides(list(sweep))
        batches = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    jobs = [tuple(overrides) for overrides in batches[0]]  # Without a size, there is one batch.
    distinct_jobs = list(dict.fromkeys(jobs))
    return distinct_jobs


def resolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def read_yaml(path: Path) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.load(path))
    except MarkedYAMLError as error:
        place = str(path)
        if error.problem_mark:
            place += f", line {error.problem_mark.line + 1}"
        raise UserError(f"{place} is not valid YAML: {error.problem}. Quote a text that holds : or ,") from error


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
            if config_dir:
                folder = f"file://{config_folder(config_dir)}"
                search_path = loader.get_search_path()
                search_path.prepend("command-line", folder, anchor=SearchPathQuery(provider="schema"))
                loader.repository.initialize_sources(search_path)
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
            return _no_such_choice(group, name, error.options)

    # Hydra's message does not name the valid keys, but OmegaConf's error behind it knows the group that lacks this one.
    key = getattr(error.__cause__, "full_key", None)
    if key and "Could not override" in str(error):
        keys_of_group = getattr(error.__cause__, "parent_node", ())
        return _no_such_setting(key, keys_of_group)

    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    first_line = lines[0]
    if "Ambiguous value" in first_line:  # As in: Ambiguous value for argument 'K=2,3'
        _, _, after_quote = first_line.partition("'")
        override = after_quote.removesuffix("'")
        return f"{first_line}. To sweep over the values, add -m. {as_one_value(override)}"
    return "\n".join(lines[:2])


def _no_such_choice(group: str, name: str, choices: Sequence[str]) -> str:
    message = f"There is no {group}={name}."
    close = difflib.get_close_matches(name, choices, n=1)
    if close:
        message += f" Did you mean {close[0]}?"
    return f"{message}\nChoose from: {', '.join(choices)}."


def _no_such_setting(key: str, keys_of_group: Iterable[str]) -> str:
    message = f"There is no setting {key}."
    choices = [name for name in keys_of_group if name not in ("_target_", "hydra")]
    if choices:
        message += f"\nChoose from: {', '.join(choices)}."
    return message
