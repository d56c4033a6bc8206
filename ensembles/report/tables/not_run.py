"""What is not run: a short list by data set for the front page, and every lacking cell for not_run.md."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

from ensembles.experiments.tables import work
from ensembles.experiments.tables.cells import TableCell, needed_cells
from ensembles.experiments.tables.spec import CHOICE_SEED
from ensembles.report.grid import Grid, Marked
from ensembles.report.page import Heading, Part, Prose, as_markdown
from ensembles.report.tables.commands import on_datasets, reproducing
from ensembles.report.tables.lists import grouped
from ensembles.report.tables.measured import FilledTable, Measured


def command_for(filled: FilledTable, some: Sequence[Measured], everything: bool = False) -> str:
    """The command that trains what these cells lack. `everything` includes their optional alternatives."""
    cells = [measured.cell for measured in some]
    optional = everything or any(cell.optional for cell in cells)
    return reproducing(filled, only=on_datasets(cells), missing=True, all=optional)


def section(everything: Sequence[FilledTable]) -> list[Part]:
    """What the best budget lacks, by data set, and how many runs the others lack."""
    best, *lower = grouped(everything, lambda filled: filled.budget.name).values()
    grid = _by_dataset(best, everything)
    opening = "These runs are" if grid.rows else "Nothing is"
    link = Marked("not_run.md", "not_run.md")
    parts: list[Part] = [
        Heading(Marked("What is not run", anchor="not-run")),
        Prose([f"{opening} lacking at the {best[0].budget.name} budget. ", link, " goes through every table."]),
    ]
    if grid.rows:
        parts.append(grid)
    if grid.rows and work.applies_to(best[0].budget):
        parts.append(work.METHOD)
    return [*parts, *_lacking_at_lower_budgets(lower)]


def _by_dataset(best: Sequence[FilledTable], everything: Sequence[FilledTable]) -> Grid:
    filled, budget = best[0], best[0].budget
    so_far = {}
    for other in reversed(everything):
        for measured in other.trained:
            so_far[measured.cell.dataset] = "some" if other.budget == budget else "reduced only"
    cells = [measured.cell for table in best if table.table.trains for measured in table.as_published]
    short = [cell for cell in cells if _runs_lacking(filled, [cell])]
    rows: list[list[str]] = []
    for dataset, own in grouped(short, lambda cell: cell.dataset).items():
        runs = _runs_lacking(filled, own)
        optional = any(cell.optional for cell in own)
        command = reproducing(filled, tables=None, only=on_datasets(own), missing=True, all=optional)
        hours = work.hours_text(sum(work.gpu_seconds(budget, key) for key, _ in sorted(runs)))
        rows.append(
            [own[0].dataset_title, so_far.get(dataset, "none"), f"{len(runs):,}", hours, Marked(command, tag="code")]
        )
    grid = Grid(["Data set", "Measurements so far", "Runs lacking", "GPU hours, estimated", "Command"], rows, labels=5)
    return grid if work.applies_to(budget) else grid.without("GPU hours, estimated")


def _lacking_at_lower_budgets(budgets: Sequence[Sequence[FilledTable]]) -> Iterator[Prose]:
    """For each budget, how many of the runs that it trains by default have no record, and the command for them."""
    for tables in budgets:
        cells = [measured.cell for filled in tables if filled.table.trains for measured in filled.as_published]
        runs = _runs_lacking(tables[0], [cell for cell in cells if not cell.optional])
        if runs:
            command = Marked(reproducing(tables[0], tables=None, missing=True), tag="code")
            yield Prose(
                [f"The {tables[0].budget.name} budget lacks {len(runs):,} of its runs too. ", command, " trains them."]
            )


def _runs_lacking(filled: FilledTable, cells: Iterable[TableCell]) -> set[tuple[str, int]]:
    runs = ((key, seed) for cell in cells for key in cell.needed for seed in cell.seeds)
    return {(key, seed) for key, seed in runs if seed not in filled.records.stored.get(key, {})}


def page(everything: Sequence[FilledTable]) -> str:
    parts: list[Part] = ["These cells have no measurement, or lack some seeds."]
    for filled_tables in grouped(everything, lambda filled: filled.budget.name).values():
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
    """Cells outside a budget's list are not lacking: a better budget has them."""
    short = [measured for measured in filled.trained if not measured.records.keys() >= set(measured.cell.seeds)]
    rows = []
    for why, some in (filled.reasons | {"lacks some of its seeds": short}).items():
        planned = [measured for measured in some if not measured.cell.optional]
        if planned:
            rows.append(
                [filled.table.title, f"{len(planned)} of {len(filled.cells)}", why, command_for(filled, planned)]
            )
    return rows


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
        scores = [record["scores"]["test"] for seed, record in records.items() if seed < CHOICE_SEED]
        if scores and key not in used:
            names = [name for name in ("accuracy", "auc", "f1") if all(name in each for each in scores)]
            means = (f"{name} {100 * statistics.fmean(each[name] for each in scores):.2f}" for name in names)
            rows.append([key, str(len(scores)), ", ".join(means)])
    return rows
