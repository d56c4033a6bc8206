"""`ensembles reproduce`: plan, train table by table, and rewrite the results as each one completes."""

import argparse
from collections.abc import Sequence

from ensembles.commands.tables import add_folders, results_of
from ensembles.config.compose import compose
from ensembles.config.overrides import as_typed, family_of, key_of, words
from ensembles.core.console import duration, say
from ensembles.core.errors import UserError
from ensembles.experiments.cluster import jobs_device, on_a_cluster
from ensembles.experiments.outcome import Outcome, report_failures
from ensembles.experiments.tables.filling import Filling
from ensembles.experiments.tables.request import RecordedCell, Request
from ensembles.experiments.tables.spec import BUDGETS, load_budget, load_table, table_names
from ensembles.report.grid import Grid
from ensembles.report.tables.claims import verdicts
from ensembles.report.tables.findings import findings, sentences
from ensembles.report.tables.outputs import COMMITTED, Results

SETTABLE = (
    *("launcher", "hydra", "data_dir", "runs_dir", "device", "threads", "jobs_per_gpu", "checkpoint_seconds", "wandb"),
    *("precision", "compile", "plain", "force"),
)
"""The tables decide every other setting."""


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    results = results_of(options)
    budget = load_budget(options.budget or _usual_budget(options), results.config_dir)
    names = [name.strip() for name in options.tables.split(",") if name.strip()] or table_names(results.config_dir)
    tables = [load_table(name, results.config_dir) for name in dict.fromkeys(names)]
    request = Request(budget, tables, options.overrides, options.tune, options.only, options.all, options.seeds)
    if not any(cell for table in tables for cell in request.cells(table)):
        raise UserError("No cell is chosen. Check ONLY; ALL=1 includes the cells outside this budget's list.")
    results.check_owner()
    for filled in results.tables(budget.name):  # A mistake in another table would otherwise show after the training.
        _ = filled.cells, verdicts(filled)
    filling = Filling(request, results.records(budget.name), options.missing)
    _show(filling)
    if options.dry_run:
        return 0

    outcomes: list[Outcome] = []
    for table, _ in filling.order():
        say(f"== {table.name}")
        try:
            outcomes += filling.fill(table)
        finally:
            results.write([budget.name])
    _conclude(results, budget.name, names)
    if filling.lacking:
        say("\nCells were skipped for want of data:")
    for message in filling.lacking:
        say("  " + message.replace("\n", " "))
    return report_failures(outcomes) or int(bool(filling.lacking and results.config_dir))


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles reproduce",
        description="Train the cells of the papers' tables or your own, and write the tables. Run it again to go on.",
        epilog="example: ensembles reproduce --budget cpu --tables sane_table1 --only dataset=higgs launcher=joblib",
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="launcher, device, data_dir and the like")
    add("--budget", choices=BUDGETS, help="default: paper if the jobs get a GPU or for your own tables, else cpu")
    add("--tables", default="", metavar="A,B", help=f"default: all of yours, or of {', '.join(table_names())}")
    add("--only", default="", metavar="FILTER", help='the cells that match, such as "dataset=higgs"')
    add("--tune", type=int, metavar="N", help="trials per method, in place of the tables' own")
    add("--seeds", type=int, metavar="N", help="only the first N seeds of each cell")
    add("--all", action="store_true", help="also the cells outside the cpu budget's list")
    add("--missing", action="store_true", help="only the runs that the results have no record of")
    add("--dry-run", action="store_true", help="stop after the plan")
    add_folders(parser)
    options = parser.parse_intermixed_args(arguments)
    options.overrides = as_typed(options.overrides)
    if options.tune is not None and options.tune < 0:
        raise UserError(f"The number of tuning trials must be 0 or more, not {options.tune}.")
    if options.seeds is not None and options.seeds < 1:
        raise UserError(f"The number of seeds must be 1 or more, not {options.seeds}.")
    if not all("=" in word for word in words(options.only)):
        raise UserError(f'ONLY={options.only} should be a filter such as "dataset=higgs method=single,sane".')
    for override in options.overrides:
        if family_of(override) not in SETTABLE:
            raise UserError(f"The tables decide {key_of(override)}. Here you can set: {', '.join(SETTABLE)}.")
    return options


def _usual_budget(options: argparse.Namespace) -> str:
    if options.config_dir:
        return "paper"
    budget = "paper" if jobs_device(compose(options.overrides)["device"], options.overrides) == "cuda" else "cpu"
    say(f"The budget is {budget}, since the jobs get {'a' if budget == 'paper' else 'no'} CUDA GPU. BUDGET= sets it.")
    return budget


def _conclude(results: Results, budget: str, names: Sequence[str]) -> None:
    """Print the verdicts of these tables, and name the page to open. Those on stand-in data would mean nothing."""
    if budget in COMMITTED:
        asked = [filled for filled in results.tables(budget) if filled.table.name in names]
        print("", *sentences(findings(asked)), sep="\n", flush=True)
    page = results.folder / "index.html" if budget in COMMITTED else results.folder / budget / "report.html"
    say(f"Open {page}. Each table's own files are in {results.folder / budget}.")


def _show(filling: Filling) -> None:
    def counts(some: Sequence[RecordedCell]) -> list[str]:
        planned = [each.planned for each in some]
        runs, pending = sum(len(each.seeds) for each in planned), sum(len(each.pending) for each in planned)
        lacking = sum(len(each.pending) for each in planned if each.obstacle)
        trials = sorted({each.cell.tuning.trials if each.cell.tuning else 0 for each in planned})
        return [str(runs), str(runs - pending), str(lacking), ", ".join(str(count or "untuned") for count in trials)]

    order, everything = filling.order(), list(filling.cells.values())
    rows = [[table.name, *counts(filling.cells_of(table)), duration(seconds)] for table, seconds in order]
    rows.append(["all, each run once", *counts(everything), duration(sum(seconds for _, seconds in order))])
    header = ["table", "runs", "finished", "lack data", "tuning trials", "time, roughly"]
    Grid(header, rows).show(f"The plan at budget={filling.request.budget.name}, for one job at a time")
    if on_a_cluster(filling.request.overrides):
        print("\nThe times are those of this machine's CPU, since the cluster's nodes cannot be timed from here.")
    if lacking := {
        str(each.planned.obstacle): None for each in everything if each.planned.obstacle and each.planned.pending
    }:
        print("\nLacking; `ensembles data` downloads what it can:")
    for message in lacking:
        print("  " + message.replace("\n", "\n    "))
    if filling.outdated:
        print("\nRecorded with other settings, data or search, and so not finished:", *filling.outdated, sep="\n  ")
    print(flush=True)
