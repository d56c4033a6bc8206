"""Which file gave each of a run's settings its value, for `ensembles train --explain`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra._internal.config_repository import ConfigRepository
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import OmegaConf

from ensembles.config import recipes
from ensembles.config.compose import own_hydra, resolved
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.nested import dotted


class Origin(NamedTuple):
    key: str
    value: Any
    source: str
    """The last file that set the key. If it did so by a reference, such as ${K}, that is named too."""


def origins(overrides: Sequence[str], config_dir: Path | None = None) -> list[Origin]:
    """Every resolved setting that these overrides give, with where it was set."""
    sources: dict[str, str] = {}
    with own_hydra(config_dir) as loader:
        repository: ConfigRepository = loader.repository  # type: ignore[attr-defined]
        config = hydra.compose("train", list(overrides))
        values = dotted(resolved(config))

        # Hydra merges the files in this order, so a later source replaces an earlier one.
        defaults_list = loader.compute_defaults_list("train", list(overrides), RunMode.RUN)
        for default in defaults_list.defaults:
            name = str(default.config_path)
            if name.startswith("hydra/"):
                continue
            loaded = repository.load_config(name)
            if loaded:
                file = _file_name(name, loaded, config_dir)
                sources |= _sources_in(file, loaded, default.package)
        for override in defaults_list.config_overrides:
            sources[override.key_or_group] = "the command line"

    return [Origin(key, value, _source_of(key, sources)) for key, value in values.items()]


def _file_name(name: str, loaded: ConfigResult, config_dir: Path | None) -> str:
    """Where the user finds the config that Hydra has loaded under this name."""
    case = recipes.origin(name)
    if case:
        return f"configs/{case}"
    _scheme, _, folder = loaded.path.partition("://")
    if Path(folder) == CONFIG_DIR:
        return f"configs/{name}.yaml"
    return f"{config_dir}/{name}.yaml"


def _sources_in(file: str, loaded: ConfigResult, package: str | None) -> dict[str, str]:
    """A source for each key that one file sets. `package` is the group under which Hydra puts the file's keys."""
    content: Any = OmegaConf.to_container(loaded.config)
    prefix = f"{package}." if package else ""
    sources = {}
    for key, value in dotted(content, prefix).items():
        is_reference = str(value).startswith("${")
        sources[key] = f"{file}, as {value}" if is_reference else file
    return sources


def _source_of(key: str, sources: Mapping[str, str]) -> str:
    """A key within a group that was copied as a whole has the source of that group."""
    if key in sources:
        return sources[key]
    group, _, _ = key.rpartition(".")
    if not group:
        return ""
    return _source_of(group, sources)
