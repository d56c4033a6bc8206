"""The page not_run.md, which lists every cell that lacks runs, with the command that trains them."""

import shlex
import statistics
from collections.abc import Sequence
from itertools import chain

from ensembles.experiments.tables.cells import needed_cells
from ensembles.report.grid import Grid
from ensembles.report.page import Heading, Part, as_markdown
from ensembles.report.paths import public_path
from ensembles.report.tables.layouts import reasons
from ensembles.report.tables.measured import FilledTable, Measured


def command_for(filled: FilledTable, some: Sequence[Measured], everything: bool = False) -> str:
    """The command that trains what these cells lack. `everything` includes their optional alternatives."""
    budget, only = filled.budget, "dataset=" + ",".join(dict.fromkeys(each.cell.settings["dataset"] for each in some))
    optional = everything or any(each.cell.optional for each in some)
    if budget.config_dir is None:
        make = f"make reproduce-tables BUDGET={budget.name} TABLES={filled.table.name} ONLY={only} MISSING=1"
        return make + " ALL=1" * optional
    flags = {"--config-dir": public_path(budget.config_dir), "--results": public_path(filled.records.folder.parents[1])}
    flags |= {"--budget": budget.name, "--tables": filled.table.name, "--only": only}
    return shlex.join(["ensembles", "reproduce", *chain(*flags.items()), "--missing", *["--all"] * optional])


def page(budgets: Sequence[Sequence[FilledTable]]) -> str:
    parts: list[Part] = ["A table gets a page once it has a measurement. These cells have none, or lack some seeds."]
    for filled_tables in budgets:
        rows = [row for filled in filled_tables for row in _lacking(filled)]
        parts.append(Heading(f"At the {filled_tables[0].budget.name} budget"))
        parts.append(
            Grid(["Table", "Cells", "Each cell", "Command"], rows, labels=4) if rows else "Nothing is lacking."
        )
        if strays := _unused(filled_tables):
            parts += [
                "These stored runs belong to none of today's cells.",
                Grid(["Runs", "n", "Test scores"], strays, 3),
            ]
    return as_markdown("What is not run", parts)


def _lacking(filled: FilledTable) -> list[list[str]]:
    short = [each for each in filled.trained if not each.records.keys() >= set(each.cell.seeds)]
    groups = reasons(filled) | ({"lacks some of its seeds": short} if short else {})
    return [
        [filled.table.title, f"{len(some)} of {len(filled.cells)}", why, command_for(filled, some)]
        for why, some in groups.items()
    ]


def _unused(filled_tables: Sequence[FilledTable]) -> list[list[str]]:
    """Records of an earlier version's cells stay stored, and are listed with their mean scores."""
    used = {
        key
        for filled in filled_tables
        for cell in needed_cells(filled.table, filled.budget)
        for key in cell.experiments
    }
    rows = []
    for key, records in sorted(filled_tables[0].records.stored.items()):
        if key not in used:
            scores = [record["scores"]["test"] for record in records.values()]
            names = [name for name in ("accuracy", "auc", "f1") if all(name in each for each in scores)]
            means = (f"{name} {100 * statistics.fmean(each[name] for each in scores):.2f}" for name in names)
            rows.append([key, str(len(scores)), ", ".join(means)])
    return rows
