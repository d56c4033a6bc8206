"""results/not_run.md: every cell that lacks runs, with the command that trains them."""

import statistics
from collections.abc import Sequence

from ensembles.report.grid import Grid
from ensembles.report.page import Block, Heading, as_markdown
from ensembles.reproduce.layouts import dataset_key, reasons
from ensembles.reproduce.measured import Measured, Sheet
from ensembles.reproduce.spec import needed_cells


def command_for(sheet: Sheet, some: Sequence[Measured], everything: bool = False) -> str:
    """The command that trains what these cells lack. `everything` includes their optional alternatives."""
    datasets = ",".join(dict.fromkeys(dataset_key(each.cell) for each in some))
    words = (
        f"make reproduce-tables BUDGET={sheet.budget.name} TABLES={sheet.table.name} ONLY=dataset={datasets} MISSING=1"
    )
    return words + " ALL=1" * (everything or any(each.cell.optional for each in some))


def page(budgets: Sequence[Sequence[Sheet]]) -> str:
    blocks: list[Block] = ["A table gets a page once it has a measurement. These cells have none, or lack some seeds."]
    for sheets in budgets:
        rows = [row for sheet in sheets for row in _lacking(sheet)]
        blocks.append(Heading(f"At the {sheets[0].budget.name} budget"))
        blocks.append(
            Grid(["Table", "Cells", "Each cell", "Command"], rows, labels=4) if rows else "Nothing is lacking."
        )
        if unused := _unused(sheets):
            blocks += [
                "These stored runs belong to none of today's cells.",
                Grid(["Runs", "n", "Test scores"], unused, 3),
            ]
    return as_markdown("What is not run", blocks)


def _lacking(sheet: Sheet) -> list[list[str]]:
    short = [each for each in sheet.trained if not each.entries.keys() >= set(each.cell.seeds)]
    groups = reasons(sheet) | ({"lacks some of its seeds": short} if short else {})
    return [
        [sheet.table.title, f"{len(some)} of {len(sheet.cells)}", why, command_for(sheet, some)]
        for why, some in groups.items()
    ]


def _unused(sheets: Sequence[Sheet]) -> list[list[str]]:
    """Records of an earlier version's cells stay stored, and are listed with their mean scores."""
    used = {key for sheet in sheets for cell in needed_cells(sheet.table, sheet.budget) for key in cell.experiments}
    rows = []
    for key, entries in sorted(sheets[0].records.entries.items()):
        if key not in used:
            scores = [entry["scores"]["test"] for entry in entries.values()]
            names = [name for name in ("accuracy", "auc", "f1") if all(name in each for each in scores)]
            means = (f"{name} {100 * statistics.fmean(each[name] for each in scores):.2f}" for name in names)
            rows.append([key, str(len(scores)), ", ".join(means)])
    return rows
