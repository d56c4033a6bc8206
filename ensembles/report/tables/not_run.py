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


def command_for(filled: FilledTable, lacking: Sequence[Measured], everything: bool = False) -> str:
    """The command that trains what these cells lack. `everything` includes their optional alternatives."""
    cells = [measured.cell for measured in lacking]
    optional = everything or any(cell.optional for cell in cells)
    return reproducing(filled, only=on_datasets(cells), missing=True, all=optional)


def _by_budget(everything: Sequence[FilledTable]) -> list[list[FilledTable]]:
    """The tables of each budget, from the best budget on."""
    return list(grouped(everything, lambda filled: filled.budget.name).values())


def _cells_to_train(tables: Sequence[FilledTable]) -> list[TableCell]:
    cells = []
    for filled in tables:
        if filled.table.trains:
            cells += [measured.cell for measured in filled.as_published]
    return cells


def section(everything: Sequence[FilledTable]) -> list[Part]:
    """What the best budget lacks, by data set, and how many runs the others lack."""
    at_best_budget, *at_lower_budgets = _by_budget(everything)
    budget = at_best_budget[0].budget
    grid = _by_dataset(at_best_budget, everything)
    opening = "These runs are" if grid.rows else "Nothing is"
    link = Marked("not_run.md", href="not_run.md")
    parts: list[Part] = [
        Heading(Marked("What is not run", anchor="not-run")),
        Prose([f"{opening} lacking at the {budget.name} budget. ", link, " goes through every table."]),
    ]
    if grid.rows:
        parts.append(grid)
        if work.applies_to(budget):
            parts.append(work.METHOD)
    parts += _lacking_at_lower_budgets(at_lower_budgets)
    return parts


def _by_dataset(at_best_budget: Sequence[FilledTable], everything: Sequence[FilledTable]) -> Grid:
    filled = at_best_budget[0]  # Any table will do, since those of one budget share their records.
    budget = filled.budget
    so_far: dict[str, str] = {}
    for other in everything:  # The first table that has runs on a data set decides.
        extent = "some" if other.budget == budget else "reduced only"
        for measured in other.trained:
            so_far.setdefault(measured.cell.dataset, extent)

    incomplete = [cell for cell in _cells_to_train(at_best_budget) if _runs_lacking(filled, [cell])]
    rows: list[list[str]] = []
    for dataset, cells in grouped(incomplete, lambda cell: cell.dataset).items():
        runs = _runs_lacking(filled, cells)
        seconds = sum(work.gpu_seconds(budget, experiment) for experiment, _ in sorted(runs))
        optional = any(cell.optional for cell in cells)
        command = reproducing(filled, tables=None, only=on_datasets(cells), missing=True, all=optional)
        row = [
            cells[0].dataset_title,
            so_far.get(dataset, "none"),
            f"{len(runs):,}",
            work.hours_text(seconds),
            Marked(command, tag="code"),
        ]
        rows.append(row)

    header = ["Data set", "Measurements so far", "Runs lacking", "GPU hours, estimated", "Command"]
    grid = Grid(header, rows, labels=len(header))
    if not work.applies_to(budget):
        return grid.without("GPU hours, estimated")
    return grid


def _lacking_at_lower_budgets(budgets: Sequence[Sequence[FilledTable]]) -> Iterator[Prose]:
    """For each budget, how many of the runs that it trains by default have no record, and the command for them."""
    for tables in budgets:
        filled = tables[0]
        planned = [cell for cell in _cells_to_train(tables) if not cell.optional]
        runs = _runs_lacking(filled, planned)
        if runs:
            sentence = f"The {filled.budget.name} budget lacks {len(runs):,} of its runs too. "
            command = reproducing(filled, tables=None, missing=True)
            yield Prose([sentence, Marked(command, tag="code"), " trains them."])


def _runs_lacking(filled: FilledTable, cells: Iterable[TableCell]) -> set[tuple[str, int]]:
    """The experiments and seeds that these cells need, and that have no record."""
    lacking = set()
    for cell in cells:
        for experiment in cell.needed:
            stored = filled.records.stored.get(experiment, {})
            lacking |= {(experiment, seed) for seed in cell.seeds if seed not in stored}
    return lacking


def page(everything: Sequence[FilledTable]) -> str:
    parts: list[Part] = ["These cells have no measurement, or lack some seeds."]
    for tables in _by_budget(everything):
        parts.append(Heading(f"At the {tables[0].budget.name} budget"))
        lacking = []
        for filled in tables:
            lacking += _lacking(filled)
        if lacking:
            parts.append(Grid(["Table", "Cells", "Each cell", "Command"], lacking, labels=4))
        else:
            parts.append("Nothing is lacking.")
        unused = _unused(tables)
        if unused:
            parts.append("These stored runs belong to none of today's cells.")
            parts.append(Grid(["Runs", "n", "Test scores"], unused, labels=3))
    return as_markdown("What is not run", parts)


def _lacking(filled: FilledTable) -> list[list[str]]:
    """A line for each reason why some of a table's cells are empty or incomplete."""
    incomplete = []
    for measured in filled.trained:
        if any(seed not in measured.records for seed in measured.cell.seeds):
            incomplete.append(measured)
    by_reason = filled.reasons | {"lacks some of its seeds": incomplete}

    rows = []
    for reason, cells in by_reason.items():
        # Cells outside a budget's list are not lacking: a better budget has them.
        planned = [measured for measured in cells if not measured.cell.optional]
        if planned:
            count = f"{len(planned)} of {len(filled.cells)}"
            rows.append([filled.table.title, count, reason, command_for(filled, planned)])
    return rows


def _unused(tables: Sequence[FilledTable]) -> list[list[str]]:
    """Records of an earlier version's cells stay stored, and are listed with their mean scores."""
    used: set[str] = set()
    for filled in tables:
        for cell in needed_cells(filled.table, filled.budget):
            used.update(cell.experiments)

    rows = []
    stored = tables[0].records.stored  # The tables of one budget share their records.
    for experiment, records in sorted(stored.items()):
        test_scores = [record["scores"]["test"] for seed, record in records.items() if seed < CHOICE_SEED]
        if test_scores and experiment not in used:
            rows.append([experiment, str(len(test_scores)), _means(test_scores)])
    return rows


def _means(scores_by_seed: Sequence[dict[str, float]]) -> str:
    means = []
    for metric in ("accuracy", "auc", "f1"):
        if all(metric in scores for scores in scores_by_seed):
            mean = statistics.fmean(scores[metric] for scores in scores_by_seed)
            means.append(f"{metric} {100 * mean:.2f}")
    return ", ".join(means)
