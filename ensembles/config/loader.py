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
"""What the shipped files give is kept for the process. A user's files may be edited, so each loader reads them anew."""
_shipped_files: dict[str, bytes] = {}


class _Repository(ConfigRepository):
    def has_only_shipped_files(self) -> bool:
        own = ("hydra", "schema", "ensembles")
        return all(each.provider in own or each.path == str(CONFIG_DIR) for each in self.sources)

    def load_config(self, config_path: str) -> ConfigResult | None:
        if not self.has_only_shipped_files():
            return super().load_config(config_path)
        if config_path not in _shipped_files:
            _shipped_files[config_path] = cloudpickle.dumps(super().load_config(config_path))
        return cloudpickle.loads(_shipped_files[config_path])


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
        given = list(map(parse, overrides))
        if validate_sweep_overrides:
            self.validate_sweep_overrides_legal(given, run_mode, from_shell)
        fixed = [each for each in given if not each.is_sweep_override()]
        paths = [str(each.input_line) for each in fixed if each.key_or_group == SEARCH_PATH]
        shipped = config_name == "train" and not paths and self.repository.has_only_shipped_files()
        repository = self.repository if shipped else self._repository(config_name, paths)
        values = [each for each in fixed if _sets_a_value(each, repository)]
        chosen = tuple(str(each.input_line) for each in fixed if each not in values)

        # The mode matters only to a list of defaults with a mandatory choice, which no shipped file has.
        merged, mode = (_shipped, RunMode.RUN) if shipped else (self._merged, run_mode)
        if (key := (config_name, mode, chosen)) not in merged:
            # Hydra runs its plugins' modules twice, after which the plain pickle cannot find their classes.
            merged[key] = cloudpickle.dumps(super().load_configuration(config_name, list(chosen), mode, from_shell))
        config = cloudpickle.loads(merged[key])  # This is several times as fast as `copy.deepcopy`.
        self._apply_overrides_to_config(values, config)
        _describe_command(config.hydra, given)
        return config

    def _repository(self, config_name: str | None, paths: list[str]) -> IConfigRepository:
        """The configs on the whole search path, to which the primary config and an override may add."""
        if (key := (config_name, *paths)) not in self._repositories:
            self._repositories[key] = self._parse_overrides_and_create_caching_repo(config_name, paths)[1].delegate
        return self._repositories[key]


def _sets_a_value(override: Override, repository: IConfigRepository) -> bool:
    """Whether an override can wait until the files are merged, because Hydra does not read it while it composes."""
    key = override.key_or_group
    if key in ("hydra", "hydra.job", SEARCH_PATH) or key.startswith("hydra.job."):
        return False
    return isinstance(override.value(), dict) or not repository.group_exists(key)


def _describe_command(context: Any, given: list[Override]) -> None:
    """Fill in what Hydra's own settings say about the command, as its loader does."""
    task, naming = [each for each in given if not each.is_hydra_override()], context.job.config.override_dirname
    context.overrides.task = [each.input_line for each in task]
    context.overrides.hydra = [each.input_line for each in given if each.is_hydra_override()]
    context.job.override_dirname = get_overrides_dirname(task, naming.exclude_keys, naming.item_sep, naming.kv_sep)
    context.runtime.cwd = str(Path.cwd())
    for name in context.job.env_copy:
        context.job.env_set[name] = os.environ[name]


@contextmanager
def remembering() -> Iterator[None]:
    """A Hydra that starts in this block gets our loader. Hydra has no setting for that."""
    usual, vars(application)["ConfigLoaderImpl"] = vars(application)["ConfigLoaderImpl"], RememberingLoader
    try:
        yield
    finally:
        vars(application)["ConfigLoaderImpl"] = usual
