"""The command that trains some cells of a table, as a page or a message shows it."""

import shlex
from collections.abc import Iterable, Mapping

from ensembles.experiments.tables.cells import TableCell
from ensembles.report.paths import public_path
from ensembles.report.tables.lists import unique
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
    results_folder = filled.records.folder.parents[1]  # The records are in <results>/<budget>/records.
    folders = {"config-dir": public_path(budget.config_dir), "results": public_path(results_folder)}
    return without_make(folders | given)


def with_make(flags: Flags) -> str:
    words = ["make reproduce-tables"]
    for name, value in _given(flags).items():
        variable = MAKE_NAMES.get(name, name.upper())
        text = "1" if value is True else str(value)
        words.append(f"{variable}={shlex.quote(text)}")
    return " ".join(words)


def without_make(flags: Flags) -> str:
    words = ["ensembles", "reproduce"]
    for name, value in _given(flags).items():
        words.append(f"--{name}")
        if value is not True:
            words.append(str(value))
    return shlex.join(words)


def _given(flags: Flags) -> Flags:
    given = {}
    for name, value in flags.items():
        if value is None or value is False or value == "":  # 0 is a value, as in --tune 0.
            continue
        given[name] = value
    return given


def on_datasets(cells: Iterable[TableCell]) -> str:
    """The filter for these cells' data sets."""
    datasets = unique(cell.settings["dataset"] for cell in cells)
    return "dataset=" + ",".join(datasets)
