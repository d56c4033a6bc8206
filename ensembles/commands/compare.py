"""`ensembles compare`: train the cells of a sweep, and write their leaderboard."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from ensembles.commands.best import keep_best
from ensembles.commands.report import add_ranking, ranking_flags
from ensembles.config.overrides import search_path, words
from ensembles.core.component import Component
from ensembles.core.console import say, warn
from ensembles.core.errors import UserError
from ensembles.experiments.cluster import follow_jobs
from ensembles.experiments.comparison import BLEND, Comparison, blends_of, comparison, reductions, seconds_per_example
from ensembles.experiments.inventory import data_name, fits, used_settings
from ensembles.experiments.leases import leased
from ensembles.experiments.outcome import Outcome, report_failures
from ensembles.experiments.plan import PlannedCell, launch, plan, require_data
from ensembles.experiments.scores import Finished, finished_runs, grouped
from ensembles.experiments.time_limit import launch_until, seconds_in
from ensembles.report.blocks.frame import left_out, numbered
from ensembles.report.leaderboard.board import as_filters
from ensembles.report.leaderboard.files import BEST, absent, check_folder, publish
from ensembles.report.leaderboard.measure import Planned, boards
from ensembles.report.leaderboard.provenance import Provenance, extension_folders, machine, repeating
from ensembles.report.tables.lists import unique
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.runs import folder_name
from ensembles.tasks.decisions import Decided
from ensembles.training.devices import resolve_device

# Under a time limit, some of it is kept for blending and for the report.
SHARE_FOR_THE_END = 0.2
MOST_SECONDS_FOR_THE_END = 60.0


def command(arguments: Sequence[str]) -> int:
    started = time.time()
    options = _parse(arguments)
    limit = seconds_in(options.time_limit) if options.time_limit else None
    reference_methods = []
    for reference in options.against:
        reference_methods += [word for word in words(reference) if "=" not in word]
    overrides = [*options.overrides, *search_path(options.config_dir)]
    asked = comparison(overrides, reference_methods)
    cells = plan(asked.cells)
    require_data(cells)
    blends: list[PlannedCell] = []
    if asked.blend is not None:
        blends = plan(blends_of(cells, asked.blend))
    require_data(blends)
    everything = [*cells, *blends]
    _check(everything, options)
    datasets = unique(data_name(cell.config.dump()) for cell in cells)
    out = options.out
    if out is None:
        out = cells[0].config.runs / "compare" / folder_name(*datasets)
    board_count = len(_one_per_dataset(cells))
    check_folder(out, board_count, with_models=True)
    _announce(asked, everything, datasets)

    out_of_time: list[PlannedCell] = []
    if limit is None:
        outcomes = launch(cells)
    else:
        kept_for_the_end = min(SHARE_FOR_THE_END * limit, MOST_SECONDS_FOR_THE_END)
        deadline = started + limit - kept_for_the_end
        outcomes, out_of_time = launch_until(cells, deadline)
    whole = [cell for cell in cells if _is_whole(cell)]
    if blends and len(whole) < len(cells):
        # A blend can only choose among the methods that have finished.
        blends = plan(blends_of(whole, asked.blend or ()))
    outcomes += launch(blends)
    follow_jobs([*cells, *blends])
    if asked.blend is not None and not blends:
        asked.left_out[BLEND] = "needs two other rows, on tables, images or texts"
        warn(left_out({BLEND: asked.left_out[BLEND]}))
    if not whole and out_of_time:
        raise UserError(f"No method finished within --time-limit {options.time_limit}. The same command goes on.")
    outcomes += _publish(asked, [*cells, *blends], out_of_time, options, out)
    return report_failures(outcomes)


def _is_whole(cell: PlannedCell) -> bool:
    return len(cell.finished) == len(cell.seeds)


def _one_per_dataset(cells: Sequence[PlannedCell]) -> list[PlannedCell]:
    by_dataset = {repr(cell.config.dataset): cell for cell in cells}
    return list(by_dataset.values())


def _announce(asked: Comparison, cells: Sequence[PlannedCell], datasets: Sequence[str]) -> None:
    methods = ", ".join(unique(cell.config.method.name for cell in cells))
    budgets = ",".join(unique(cell.config.budget for cell in cells))
    # These are sets, since several cells may ask for the same run.
    runs = set()
    pending = set()
    for cell in cells:
        for seed in cell.seeds:
            runs.add((cell.group, seed))
        for seed in cell.pending:
            pending.add((cell.group, seed))
    say(f"Comparing {methods} on {', '.join(datasets)}: {len(runs)} runs at budget={budgets}, {len(pending)} to train.")
    if asked.left_out:
        say(f"{left_out(asked.left_out)} method=a,b,... or method=all chooses others.")


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles compare",
        description="Train methods over several seeds, write a leaderboard, and keep the best model. A rerun goes on.",
        epilog="example: ensembles compare dataset=csv dataset.path=churn.csv dataset.target=Churn seed=0,1,2",
    )
    sweep = "as for `ensembles train -m`; the papers' data sets default to budget=cpu; method=all takes every method"
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=sweep)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: compare/<data set> under runs_dir")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="configs of your own")
    parser.add_argument("--time-limit", metavar="TIME", help="such as 90s, 10m or 2h; slow methods are left out")
    parser.add_argument("--refit", action="store_true", help=f"train {BEST}/ again, on the test rows too")
    add_ranking(parser)
    return parser.parse_intermixed_args(arguments)


def _check(cells: Sequence[PlannedCell], options: argparse.Namespace) -> None:
    """Refuse before any training what could not be ranked after it."""
    if all("oracle" in cell.config.method.marks for cell in cells):
        raise UserError("An oracle reads the test labels, so it is not ranked. Add a method such as single.")
    known = [used_settings(cell.config.dump(), str(cell.group)) for cell in cells]
    for text in options.against:
        if not any(fits(settings, as_filters(text)) for settings in known):
            raise UserError(f"--against {text} matches nothing in this sweep.")
    if options.metric:
        for cell in _one_per_dataset(cells):
            select = cell.values["train"]["select"]
            Run.of(cell.here).ranking(options.metric, select)  # This refuses a metric that does not fit the task.
            needs_threshold = options.metric in get_args(Decided) and cell.config.dataset.kind != "tags"
            if needs_threshold and select != options.metric:
                say(f"Add train.select={options.metric} to choose each run's epoch and threshold for that metric too.")
    if any(cell.config.refit for cell in cells):
        raise UserError("refit=true leaves no test rows to compare on. --refit trains the winner that way.")


def _publish(
    asked: Comparison,
    cells: Sequence[PlannedCell],
    out_of_time: Sequence[PlannedCell],
    options: argparse.Namespace,
    out: Path,
) -> list[Outcome]:
    """Write the leaderboard, and return the outcomes of any refits.

    A cell is ranked only if all its runs have finished, since those that did finish could flatter it.
    """
    runs: list[Finished] = []
    planned = {}
    failed = {}
    say("Timing each method's predictions.")
    for cell in cells:
        if not _is_whole(cell):
            reason = "over the time limit" if cell in out_of_time else "a run failed"
            failed[_name_among(cell, cells)] = reason
            continue
        cell_runs = finished_runs(cell.finished[seed] for seed in cell.seeds)
        runs += cell_runs
        first = cell_runs[0]
        group = first.record["group"]
        if group not in planned:
            seconds = seconds_per_example(cell.here, first.folder)
            planned[group] = Planned(cell.redrawn, cell.values["train"]["select"], seconds, reductions(cell))

    found_boards = boards(grouped(runs), options.metric, options.against, planned)
    if not found_boards:
        return []
    problem = absent(found_boards, options.against)
    if problem:
        warn(problem)

    components: list[Component] = []
    for cell in cells:
        components += [cell.config.method, cell.config.backbone, cell.config.dataset]
    python_path = extension_folders(components)
    command_line, elsewhere = repeating("compare", asked.sweep, _flags(options), python_path)
    with leased(cells[0].here) as here:
        device = resolve_device(here.device)
        timed_on = machine(environment.describe(device, source=""))

    refits: list[Outcome] = []
    with tempfile.TemporaryDirectory() as scratch:
        kept = {}
        for number, board in enumerate(found_boards, 1):
            name = numbered(BEST, number)
            folder = Path(scratch, name)
            kept[name] = keep_best(board, cells, folder, options.refit, in_a_hurry=bool(options.time_limit))
            refits += kept[name].refits
        about_models = [model.about for model in kept.values()]
        made = Provenance(command_line, elsewhere, timed_on, left_out=failed | asked.left_out, kept=about_models)
        folders = {name: model.folder for name, model in kept.items() if model.folder}
        publish(found_boards, made, out, folders)
    if out_of_time:
        too_slow = {name: reason for name, reason in failed.items() if "time limit" in reason}
        print(left_out(too_slow))
    return refits


def _name_among(cell: PlannedCell, cells: Sequence[PlannedCell]) -> str:
    """The cell's method, with the overrides that tell it from the other cells."""
    name = [cell.config.method.name]
    for override in cell.cell.overrides[:-1]:  # The last one names the method.
        is_shared = all(override in other.cell.overrides for other in cells)
        if not is_shared and not override.startswith("method.among="):
            name.append(override)
    return " ".join(name)


def _flags(options: argparse.Namespace) -> list[str | Path]:
    """The flags as they were given, for the command that repeats a page."""
    flags: list[str | Path] = [*ranking_flags(options)]
    if options.config_dir:
        flags += ["--config-dir", options.config_dir]
    if options.time_limit:
        flags += ["--time-limit", options.time_limit]
    if options.refit:
        flags.append("--refit")
    return flags
