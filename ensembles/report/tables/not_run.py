"""What is not run: a short list by data set for the front page, and every lacking cell for not_run.md."""

import shlex
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ensembles.core.errors import reading
from ensembles.experiments.tables.cells import TableCell, needed_cells
from ensembles.report.grid import Grid, Marked
from ensembles.report.page import Heading, Part, Prose, as_markdown
from ensembles.report.paths import public_path
from ensembles.report.tables.findings import grouped
from ensembles.report.tables.layouts import NONE, has_content, reasons
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.store.atomic import read_json

WORK_FILE = "work.json"
"""scripts/count_work.py writes it beside a budget's pages, with each experiment's steps and FLOPs per step."""
GPU_FLOPS, SHORTEST_STEP = 3e13, 0.002
ESTIMATE = (
    "No GPU was measured. The hours are arithmetic: each lacking run's steps and FLOPs are counted from its config, "
    f"and a step of one network is assumed to run at {GPU_FLOPS / 1e12:g} TFLOP/s and to take at least "
    f"{SHORTEST_STEP * 1000:g} ms. A run that stops early is taken to last three times its patience. Trees, gates, "
    "validation and frozen features are left out, and shared members count again, so the truth may be several times "
    "more or less. DRY_RUN=1 times the steps on your own hardware."
)


def reproducing(
    filled: FilledTable,
    only: str = "",
    *,
    all_tables: bool = False,
    seeds: int | None = None,
    missing: bool = False,
    optional: bool = False,
) -> str:
    """The command that trains the cells that match `only`, in this table or in all of its budget."""
    budget = filled.budget
    values = {"budget": budget.name, "tables": "" if all_tables else filled.table.name, "only": only, "seeds": seeds}
    switches = ["missing"] * missing + ["all"] * optional
    if budget.config_dir is None:
        variables = {**values, **dict.fromkeys(switches, 1)}
        words = (f"{name.upper()}={shlex.quote(str(value))}" for name, value in variables.items() if value)
        return " ".join(["make reproduce-tables", *words])
    folders = {"config-dir": public_path(budget.config_dir), "results": public_path(filled.records.folder.parents[1])}
    flags = [word for name, value in (folders | values).items() if value for word in (f"--{name}", str(value))]
    return shlex.join(["ensembles", "reproduce", *flags, *(f"--{name}" for name in switches)])


def command_for(filled: FilledTable, some: Sequence[Measured], everything: bool = False) -> str:
    """The command that trains what these cells lack. `everything` includes their optional alternatives."""
    only = _datasets(each.cell for each in some)
    return reproducing(filled, only, missing=True, optional=everything or any(each.cell.optional for each in some))


def section(everything: Sequence[FilledTable]) -> list[Part]:
    """What the best budget lacks, by data set, and the tables that no budget has a measurement for."""
    best = [filled for filled in everything if filled.budget.name == everything[0].budget.name]
    budget, path = best[0].budget.name, best[0].records.folder.parent / WORK_FILE
    with reading(path):
        work = read_json(path) if path.exists() else {}
    measured = {each.cell.dataset: filled.budget.name for filled in everything[::-1] for each in filled.trained}
    so_far = {"": "none", **dict.fromkeys(measured.values(), "reduced only"), budget: "some"}
    short = (each.cell for filled in best if filled.table.trains for each in filled.as_published)
    datasets = grouped((cell for cell in short if _runs_lacking(best[0], [cell])), lambda cell: cell.dataset)
    alike = grouped(datasets, lambda name: (measured.get(name, ""), *{c.table.name: None for c in datasets[name]}))
    rows = []
    for (state, *_), names in alike.items():
        cells = [cell for name in names for cell in datasets[name]]
        runs, titles = _runs_lacking(best[0], cells), dict.fromkeys(cell.dataset_title for cell in cells)
        optional = any(cell.optional for cell in cells)
        command = reproducing(best[0], _datasets(cells), all_tables=True, missing=True, optional=optional)
        hours = [_hours(runs, work)] * bool(work)
        rows.append([", ".join(titles), so_far[state], f"{len(runs):,}", *hours, Marked(command, tag="code")])
    header = ["Data set", "Measurements so far", "Runs lacking", *["GPU hours, estimated"] * bool(work), "Command"]
    listed: list[Part] = [Grid(header, rows, labels=len(header)), *[ESTIMATE] * bool(work)]
    tables = grouped(everything, lambda filled: filled.table.title)
    empty = [title for title, budgets in tables.items() if not any(map(has_content, budgets))]
    opening = f"{'These runs are' if rows else 'Nothing is'} lacking at the {budget} budget. "
    return [
        Heading("What is not run"),
        Prose([opening, Marked("not_run.md", "not_run.md"), " goes through every budget, table by table."]),
        *listed * bool(rows),
        *_lacking_at_lower_budgets([filled for filled in everything if filled.budget.name != budget]),
        *[f"No budget has a measurement for: {'; '.join(empty)}."] * bool(empty),
    ]


def _lacking_at_lower_budgets(filled_tables: Sequence[FilledTable]) -> Iterator[Prose]:
    """For each budget, how many of the runs that it trains by default have no record, and the command for them."""
    for name, tables in grouped(filled_tables, lambda filled: filled.budget.name).items():
        cells = (each.cell for filled in tables if filled.table.trains for each in filled.as_published)
        if runs := _runs_lacking(tables[0], (cell for cell in cells if not cell.optional)):
            command = Marked(reproducing(tables[0], all_tables=True, missing=True), tag="code")
            yield Prose([f"The {name} budget lacks {len(runs):,} of its runs too. ", command, " trains them."])


def _runs_lacking(filled: FilledTable, cells: Iterable[TableCell]) -> set[tuple[str, int]]:
    runs = ((key, seed) for cell in cells for key in cell.needed for seed in cell.seeds)
    return {(key, seed) for key, seed in runs if seed not in filled.records.stored.get(key, {})}


def _datasets(cells: Iterable[TableCell]) -> str:
    return "dataset=" + ",".join(dict.fromkeys(cell.settings["dataset"] for cell in cells))


def _hours(runs: set[tuple[str, int]], work: Mapping[str, Sequence[float]]) -> str:
    if any(key not in work for key, _ in runs):
        return NONE
    hours = sum(work[key][0] * max(work[key][1] / GPU_FLOPS, SHORTEST_STEP) for key, _ in sorted(runs)) / 3600
    return "under 1" if hours < 1 else f"{float(f'{hours:.2g}'):,.0f}"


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
