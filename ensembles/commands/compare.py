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
from ensembles.core.console import say, warn
from ensembles.core.errors import UserError
from ensembles.experiments.cluster import follow_jobs
from ensembles.experiments.comparison import BLEND, Comparison, blends_of, comparison, reductions, seconds_per_example
from ensembles.experiments.inventory import data_name, fits, used_settings
from ensembles.experiments.leases import leased
from ensembles.experiments.outcome import Outcome, report_failures
from ensembles.experiments.plan import PlannedCell, launch, plan, require_data
from ensembles.experiments.scores import finished_runs, grouped
from ensembles.experiments.time_limit import launch_until, seconds_in
from ensembles.report.blocks.frame import left_out, numbered
from ensembles.report.leaderboard.board import as_filters
from ensembles.report.leaderboard.files import BEST, absent, check_folder, publish
from ensembles.report.leaderboard.measure import Planned, boards
from ensembles.report.leaderboard.provenance import Provenance, extension_folders, machine, repeating
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.runs import folder_name
from ensembles.tasks.decisions import Decided
from ensembles.training.devices import resolve_device

KEPT_FOR_THE_END = 0.2, 60.0
"""Under a time limit, this share of it is kept for blending and for the report, but at most this many seconds."""


def command(arguments: Sequence[str]) -> int:
    started, options = time.time(), _parse(arguments)
    limit = seconds_in(options.time_limit) if options.time_limit else None
    references = [word for text in options.against for word in words(text) if "=" not in word]
    asked = comparison([*options.overrides, *search_path(options.config_dir)], references)
    cells = plan(asked.cells)
    require_data(cells)
    require_data(blends := plan(blends_of(cells, asked.blend)) if asked.blend is not None else [])
    _check(everything := [*cells, *blends], options)
    datasets = dict.fromkeys(data_name(each.config.dump()) for each in cells)
    out = options.out or cells[0].config.runs / "compare" / folder_name(*datasets)
    check_folder(out, len({repr(cell.config.dataset) for cell in cells}), with_models=True)
    _announce(asked, everything, list(datasets))

    if limit is None:
        outcomes, cut = launch(cells), list[PlannedCell]()
    else:
        share, most = KEPT_FOR_THE_END
        outcomes, cut = launch_until(cells, started + limit - min(share * limit, most))
    if len(whole := [each for each in cells if _is_whole(each)]) < len(cells) and blends:
        blends = plan(blends_of(whole, asked.blend or ()))
    outcomes += launch(blends)
    follow_jobs([*cells, *blends])
    if asked.blend is not None and not blends:
        asked.left_out[BLEND] = "needs two other rows, on tables, images or texts"
        warn(left_out({BLEND: asked.left_out[BLEND]}))
    if not whole and cut:
        raise UserError(f"No method finished within --time-limit {options.time_limit}. The same command goes on.")
    outcomes += _publish(asked, [*cells, *blends], cut, options, out)
    return report_failures(outcomes)


def _is_whole(cell: PlannedCell) -> bool:
    return len(cell.finished) == len(cell.seeds)


def _announce(asked: Comparison, cells: Sequence[PlannedCell], datasets: Sequence[str]) -> None:
    methods = ", ".join(dict.fromkeys(each.config.method.name for each in cells))
    budgets = ",".join(dict.fromkeys(each.config.budget for each in cells))
    runs, pending = (
        {(each.group, seed) for each in cells for seed in getattr(each, part)} for part in ("seeds", "pending")
    )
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
    if all("oracle" in each.config.method.marks for each in cells):
        raise UserError("An oracle reads the test labels, so it is not ranked. Add a method such as single.")
    known = [used_settings(each.config.dump(), str(each.group)) for each in cells]
    for text in options.against:
        if not any(fits(settings, as_filters(text)) for settings in known):
            raise UserError(f"--against {text} matches nothing in this sweep.")
    for each in {repr(each.config.dataset): each for each in cells}.values() if options.metric else ():
        Run.of(each.here).ranking(options.metric, select := each.values["train"]["select"])
        if options.metric in get_args(Decided) and select != options.metric and each.config.dataset.kind != "tags":
            say(f"Add train.select={options.metric} to choose each run's epoch and threshold for that metric too.")
    if any(each.config.refit for each in cells):
        raise UserError("refit=true leaves no test rows to compare on. --refit trains the winner that way.")


def _publish(
    asked: Comparison, cells: Sequence[PlannedCell], cut: Sequence[PlannedCell], options: argparse.Namespace, out: Path
) -> list[Outcome]:
    """Rank the cells whose runs have all finished, since a part of them would flatter a cell. Return any refits."""
    refits: list[Outcome] = []
    runs, planned, failed = [], {}, {}
    say("Timing each method's predictions.")
    for each in cells:
        if not _is_whole(each):
            own = (
                word
                for word in each.cell.overrides[:-1]
                if any(word not in other.cell.overrides for other in cells) and not word.startswith("method.among=")
            )
            failed[" ".join((each.config.method.name, *own))] = "over the time limit" if each in cut else "a run failed"
            continue
        first, *_ = found = finished_runs(each.finished[seed] for seed in each.seeds)
        runs += found
        if first.record["group"] not in planned:
            seconds = seconds_per_example(each.here, first.folder)
            planned[first.record["group"]] = Planned(
                each.redrawn, each.values["train"]["select"], seconds, reductions(each)
            )
    if found_boards := boards(grouped(runs), options.metric, options.against, planned):
        if problem := absent(found_boards, options.against):
            warn(problem)
        flags = [*ranking_flags(options), *(["--config-dir", options.config_dir] if options.config_dir else [])]
        flags += [*["--time-limit", options.time_limit] * bool(options.time_limit), *["--refit"] * options.refit]
        parts = (part for each in cells for part in (each.config.method, each.config.backbone, each.config.dataset))
        repeat = repeating("compare", asked.sweep, flags, extension_folders(parts))
        with leased(cells[0].here) as here:
            timed_on = machine(environment.describe(resolve_device(here.device), ""))
        with tempfile.TemporaryDirectory() as scratch:
            kept = {}
            for number, board in enumerate(found_boards, 1):
                name = numbered(BEST, number)
                kept[name] = keep_best(board, cells, Path(scratch, name), options.refit, bool(options.time_limit))
                refits += kept[name].refits
            made = Provenance(*repeat, timed_on, failed | asked.left_out, [model.about for model in kept.values()])
            publish(found_boards, made, out, {name: model.folder for name, model in kept.items() if model.folder})
        if cut:
            print(left_out({name: why for name, why in failed.items() if "time limit" in why}))
    return refits
