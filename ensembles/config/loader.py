"""A Hydra config loader that merges the YAML files once for each choice of groups, such as `method=sane dataset=csv`.

Merging takes a third of a second, and Hydra does it twice for every job. Overrides of single values, such as `seed=3`,
do not affect it, so they are applied to a copy of its result.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
from hydra._internal import hydra as application
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import ConfigRepository, IConfigRepository
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig

from ensembles.config.overrides import SEARCH_PATH, parse
from ensembles.core.choices import CONFIG_DIR

Choices = tuple[str | None, RunMode, tuple[str, ...]]
"""The primary config's name, the mode, and the overrides that decide which files are merged."""
_shipped: dict[Choices, bytes] = {}
"""The pickled configs that were merged from shipped files alone. They are kept for as long as the process lives.
A user's files may be edited meanwhile, so each loader reads those anew."""
_shipped_files: dict[str, bytes] = {}
"""Each shipped file by its path, parsed and pickled."""


class _Repository(ConfigRepository):
    """Hydra's reader of config files, which here parses each shipped file once."""

    def has_only_shipped_files(self) -> bool:
        built_in = ("hydra", "schema", "ensembles")
        return all(source.provider in built_in or source.path == str(CONFIG_DIR) for source in self.sources)

    def load_config(self, config_path: str) -> ConfigResult | None:
        if not self.has_only_shipped_files():
            return super().load_config(config_path)
        if config_path not in _shipped_files:
            loaded = super().load_config(config_path)
            _shipped_files[config_path] = cloudpickle.dumps(loaded)
        return cloudpickle.loads(_shipped_files[config_path])  # Each caller gets a copy, since Hydra changes it.


class RememberingLoader(ConfigLoaderImpl):
    def __init__(self, config_search_path: ConfigSearchPath) -> None:
        super().__init__(config_search_path)
        self.repository: _Repository = _Repository(config_search_path)
        self._merged: dict[Choices, bytes] = {}
        self._repositories: dict[tuple[str | None, ...], IConfigRepository] = {}

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        given = [parse(override) for override in overrides]
        if validate_sweep_overrides:
            self.validate_sweep_overrides_legal(given, run_mode, from_shell)
        fixed = [override for override in given if not override.is_sweep_override()]
        search_paths = [str(override.input_line) for override in fixed if override.key_or_group == SEARCH_PATH]

        repository: IConfigRepository
        if config_name == "train" and not search_paths and self.repository.has_only_shipped_files():
            repository = self.repository
            remembered = _shipped
            # The mode matters only to a list of defaults with a mandatory choice, which no shipped file has.
            run_mode = RunMode.RUN
        else:
            repository = self._repository(config_name, search_paths)
            remembered = self._merged

        value_overrides = []
        choices = []
        for override in fixed:
            if _sets_a_value(override, repository):
                value_overrides.append(override)
            else:
                choices.append(str(override.input_line))

        key = (config_name, run_mode, tuple(choices))
        if key not in remembered:
            merged = super().load_configuration(config_name, choices, run_mode, from_shell)
            # Hydra runs its plugins' modules twice, after which the plain pickle cannot find their classes.
            remembered[key] = cloudpickle.dumps(merged)
        config = cloudpickle.loads(remembered[key])  # This is several times as fast as `copy.deepcopy`.
        self._apply_overrides_to_config(value_overrides, config)
        _describe_command(config.hydra, given)
        return config

    def _repository(self, config_name: str | None, search_paths: list[str]) -> IConfigRepository:
        """The configs on the whole search path, to which the primary config and an override may add."""
        key = (config_name, *search_paths)
        if key not in self._repositories:
            _, caching_repository = self._parse_overrides_and_create_caching_repo(config_name, search_paths)
            self._repositories[key] = caching_repository.delegate
        return self._repositories[key]


def _sets_a_value(override: Override, repository: IConfigRepository) -> bool:
    """Whether an override can wait until the files are merged, because Hydra does not read it while it composes."""
    key = override.key_or_group
    if key in ("hydra", "hydra.job", SEARCH_PATH) or key.startswith("hydra.job."):
        return False
    if isinstance(override.value(), dict):  # Even under a group's key, this names no file.
        return True
    return not repository.group_exists(key)


def _describe_command(context: Any, given: list[Override]) -> None:
    """Fill in what Hydra's own settings say about the command, as its loader does."""
    of_task = [override for override in given if not override.is_hydra_override()]
    of_hydra = [override for override in given if override.is_hydra_override()]
    context.overrides.task = [override.input_line for override in of_task]
    context.overrides.hydra = [override.input_line for override in of_hydra]
    naming = context.job.config.override_dirname
    context.job.override_dirname = get_overrides_dirname(of_task, naming.exclude_keys, naming.item_sep, naming.kv_sep)
    context.runtime.cwd = str(Path.cwd())
    for name in context.job.env_copy:
        context.job.env_set[name] = os.environ[name]


@contextmanager
def remembering() -> Iterator[None]:
    """A Hydra that starts in this block gets our loader."""
    # Hydra has no setting for that, so the class is replaced in the module that builds the loader.
    hydras_globals = vars(application)
    usual_loader = hydras_globals["ConfigLoaderImpl"]
    hydras_globals["ConfigLoaderImpl"] = RememberingLoader
    try:
        yield
    finally:
        hydras_globals["ConfigLoaderImpl"] = usual_loader
