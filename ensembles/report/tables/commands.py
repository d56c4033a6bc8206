"""The command that trains some cells of a table, as a page or a message shows it."""

import shlex
from collections.abc import Iterable, Mapping

from ensembles.experiments.tables.cells import TableCell
from ensembles.report.paths import public_path
from ensembles.report.tables.measured import FilledTable

Flags = Mapping[str, str | int | bool | None]
"""The flags of `ensembles reproduce`, without their dashes. One that is None, False or empty is left out."""
MAKE_NAMES = {"time-limit": "TIME"}


def reproducing(filled: FilledTable, **flags: str | int | bool | None) -> str:
    """The command for this table at its budget: with make for our tables, and without for the user's."""
    budget = filled.budget
    given = {"budget": budget.name, "tables": filled.table.name, **flags}
    if budget.config_dir is None:
        return with_make(given)
    folders = {"config-dir": public_path(budget.config_dir), "results": public_path(filled.records.folder.parents[1])}
    return without_make(folders | given)


def with_make(flags: Flags) -> str:
    words = ["make reproduce-tables"]
    for name, value in _set(flags).items():
        variable = MAKE_NAMES.get(name, name.upper())
        words.append(f"{variable}={shlex.quote('1' if value is True else str(value))}")
    return " ".join(words)


def without_make(flags: Flags) -> str:
    words = ["ensembles", "reproduce"]
    for name, value in _set(flags).items():
        words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return shlex.join(words)


def _set(flags: Flags) -> Flags:
    return {name: value for name, value in flags.items() if value is not None and value is not False and value != ""}


def on_datasets(cells: Iterable[TableCell]) -> str:
    """The filter for these cells' data sets."""
    return "dataset=" + ",".join(dict.fromkeys(cell.settings["dataset"] for cell in cells))
