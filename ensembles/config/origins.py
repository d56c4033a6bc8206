"""Which file gave each of a run's settings its value, for `ensembles train --explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra._internal.config_repository import ConfigRepository
from hydra.types import RunMode
from omegaconf import OmegaConf

from ensembles.config import recipes
from ensembles.config.compose import own_hydra, resolved
from ensembles.config.overrides import key_of
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.nested import dotted


class Origin(NamedTuple):
    key: str
    value: Any
    source: str
    """This names the last file that set the key, and the reference that the file holds if it holds no plain value."""


def origins(overrides: Sequence[str], config_dir: Path | None = None) -> list[Origin]:
    """Every resolved setting that these overrides give, with where it was set."""
    sources: dict[str, str] = {}
    with own_hydra(config_dir) as loader:
        repository: ConfigRepository = loader.repository  # type: ignore[attr-defined]
        values = dotted(resolved(hydra.compose("train", list(overrides))))
        listed = loader.compute_defaults_list("train", list(overrides), RunMode.RUN)
        for default in listed.defaults:
            name = str(default.config_path)
            if not name.startswith("hydra/") and (loaded := repository.load_config(name)):
                home = Path(loaded.path.partition("://")[2])
                shown = "configs" if home == CONFIG_DIR else config_dir
                file = f"configs/{case}" if (case := recipes.origin(name)) else f"{shown}/{name}.yaml"
                content: Any = OmegaConf.to_container(loaded.config)
                for key, value in dotted(content, f"{default.package}." if default.package else "").items():
                    sources[key] = f"{file}, as {value}" if str(value).startswith("${") else file
        sources |= {key_of(str(each.input_line)): "the command line" for each in listed.config_overrides}

    def source(key: str) -> str:
        """A key within a group that was copied as a whole has the source of that group."""
        return sources.get(key) or (source(key.rpartition(".")[0]) if "." in key else "")

    return [Origin(key, value, source(key)) for key, value in values.items()]
