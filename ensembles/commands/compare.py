"""`ensembles compare`: train the cells of a sweep, and write their leaderboard."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ensembles.commands.report import add_ranking, ranking_flags
from ensembles.config.overrides import search_path, words
from ensembles.core.console import say, warn
from ensembles.core.errors import UserError
from ensembles.experiments.comparison import Comparison, comparison, reductions, seconds_per_example
from ensembles.experiments.inventory import data_name, fits, used_settings
from ensembles.experiments.leases import leased
from ensembles.experiments.outcome import report_failures
from ensembles.experiments.plan import PlannedCell, launch, plan, require_data
from ensembles.experiments.scores import finished_runs, grouped
from ensembles.report.leaderboard.files import absent, publish
from ensembles.report.leaderboard.measure import Planned, boards
from ensembles.report.leaderboard.page import as_filters, left_out
from ensembles.report.leaderboard.provenance import Provenance, extension_folders, machine, repeating
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.atomic import writing
from ensembles.store.runs import folder_name
from ensembles.training.devices import resolve_device


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    references = [word for text in options.against for word in words(text) if "=" not in word]
    asked = comparison([*options.overrides, *search_path(options.config_dir)], references)
    cells = plan(asked.cells)
    require_data(cells)
    _check(cells, options)
    datasets = dict.fromkeys(data_name(each.config.dump()) for each in cells)
    out = options.out or cells[0].config.runs / "compare" / folder_name(*datasets)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    methods = ", ".join(dict.fromkeys(each.config.method.name for each in cells))
    budgets = ",".join(dict.fromkeys(each.config.budget for each in cells))
    runs, pending = (
        {(each.group, seed) for each in cells for seed in getattr(each, part)} for part in ("seeds", "pending")
    )
    say(f"Comparing {methods} on {', '.join(datasets)}: {len(runs)} runs at budget={budgets}, {len(pending)} to train.")
    if asked.left_out:
        say(f"{left_out(asked.left_out)} method=a,b,... or method=all chooses others.")

    outcomes = launch(cells)
    _publish(asked, cells, options, out)
    return report_failures(outcomes)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles compare",
        description="Train methods over several seeds, and write a leaderboard. Run the same command again to go on.",
        epilog="example: ensembles compare dataset=csv dataset.path=churn.csv dataset.target=Churn seed=0,1,2",
    )
    sweep = "as for train.py -m, at budget=cpu by default; method=all takes every method"
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=sweep)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: compare/<data set> under runs_dir")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="configs of your own")
    add_ranking(parser)
    return parser.parse_intermixed_args(arguments)


def _check(cells: Sequence[PlannedCell], options: argparse.Namespace) -> None:
    """Refuse before any training what could not be ranked after it."""
    if all("oracle" in each.config.method.marks for each in cells):
        raise UserError("An oracle reads the test labels, so it is not ranked. Add a method such as single.")
    known = [used_settings(each.config.dump(), str(each.group)) for each in cells]
    for text in options.against:
        if not any(fits(settings, as_filters(text)) for settings in known):
            raise UserError(f"--against {text} matches nothing in this sweep.")
    for each in {repr(each.config.dataset): each for each in cells}.values() if options.metric else ():
        Run.of(each.here).ranking(options.metric, each.config.train.select)


def _publish(asked: Comparison, cells: Sequence[PlannedCell], options: argparse.Namespace, out: Path) -> None:
    """Rank the cells whose runs have all finished. Comparing a part of a cell's runs would flatter it."""
    runs, planned, failed = [], {}, {}
    say("Timing each method's predictions.")
    for each in cells:
        if len(each.finished) < len(each.seeds):
            own = (
                word for word in each.cell.overrides[:-1] if any(word not in other.cell.overrides for other in cells)
            )
            failed[" ".join((each.config.method.name, *own))] = "a run failed"
            continue
        first, *_ = found = finished_runs(each.finished[seed] for seed in each.seeds)
        runs += found
        if first.record["group"] not in planned:
            seconds = seconds_per_example(each.here, first.folder)
            planned[first.record["group"]] = Planned(
                each.redrawn, each.values["train"]["select"], seconds, reductions(each)
            )
    if found_boards := boards(grouped(runs), options.metric, planned):
        if problem := absent(found_boards, options.against):
            warn(problem)
        flags = [*ranking_flags(options), *(["--config-dir", options.config_dir] if options.config_dir else [])]
        parts = (part for each in cells for part in (each.config.method, each.config.backbone, each.config.dataset))
        repeat = repeating("compare", asked.sweep, flags, extension_folders(parts))
        with leased(cells[0].here) as here:
            timed_on = machine(environment.describe(resolve_device(here.device), ""))
        publish(found_boards, Provenance(*repeat, timed_on, failed | asked.left_out), options.against, out)
