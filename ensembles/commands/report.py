"""`ensembles report`: the leaderboard of finished runs. It trains nothing, and needs no data."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ensembles.commands.finished_runs import public_settings, require_keys
from ensembles.commands.runs import FILTERS, take_runs_dir
from ensembles.config.overrides import as_typed
from ensembles.core.console import say, warn
from ensembles.core.errors import UserError, reading
from ensembles.core.metric_table import RANKING
from ensembles.core.scoring import scoring_behind
from ensembles.experiments.inventory import StoredRun, chosen, stored_runs
from ensembles.experiments.scores import Finished, grouped
from ensembles.report.leaderboard.files import absent, check_folder, publish
from ensembles.report.leaderboard.measure import boards
from ensembles.report.leaderboard.provenance import Provenance, repeating
from ensembles.report.tables.lists import counted


def add_ranking(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `report` and `compare` share."""
    parser.add_argument(
        "--metric", choices=RANKING, help="what to rank by (default: train.select, or rmse for numbers)"
    )
    reference = 'a method, or overrides such as "sane K=2"; may be repeated (default: single and deep_ensemble)'
    parser.add_argument("--against", action="append", default=[], metavar="REFERENCE", help=reference)


def ranking_flags(options: argparse.Namespace) -> list[str]:
    """Those flags as they were given, for the command that repeats a page."""
    flags = []
    for reference in options.against:
        flags += ["--against", reference]
    if options.metric:
        flags += ["--metric", options.metric]
    return flags


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "ensembles report",
        description="Write a leaderboard and learning curves from finished runs. Nothing is trained.",
        epilog="example: ensembles report dataset=csv method=sane,single --out report",
    )
    parser.add_argument("filters", nargs="*", metavar="FILTER", help=FILTERS)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: report under runs_dir")
    add_ranking(parser)
    options = parser.parse_intermixed_args(arguments)
    runs_dir, filters = take_runs_dir(options.filters)
    stored = [run for run in stored_runs(runs_dir) if not run.settings["refit"]]  # A refit has no test scores.
    matching = chosen(stored, filters)
    usable = []
    left_out = {}
    for run in sorted(matching, key=lambda run: run.settings.get("seed", 0)):
        try:
            usable.append(_readable(run))
        except UserError as error:
            warn(f"Leaving out {run.name}. {error}")
            left_out[run.name] = "damaged" if run.state == "finished" else run.state
    found = boards(grouped(usable), options.metric, options.against)
    if not found:
        raise UserError(f"No finished run in {runs_dir} matches, other than oracles. `ensembles runs` lists the runs.")
    problem = absent(found, options.against)
    if problem:
        raise UserError(problem)
    out = options.out or runs_dir / "report"
    check_folder(out, len(found), with_models=False)
    say(f"Ranking {counted(len(usable), 'run')}.")
    overrides = [word for word in as_typed(options.filters) if "=" in word]
    named_runs = [Path(word) for word in filters if "=" not in word]
    command_line, elsewhere = repeating("report", overrides, [*named_runs, *ranking_flags(options)])
    made = Provenance(command_line, elsewhere, left_out=left_out)
    publish(found, made, out)
    return 0


def _readable(run: StoredRun) -> Finished:
    """A finished run, once it is certain that all which the page takes from it can be read."""
    if not run.record:
        raise UserError(run.problem or f"It is {run.state}.")
    if not run.record["metrics"]["test"]:
        raise UserError("It was trained on its test rows too, and so has no test scores.")
    arrays = run.folder.predictions()
    rows = run.folder.curves()
    names = ["labels", scoring_behind(arrays).arrays[0]]
    if run.record["metrics"]["valid"]:
        names += [f"valid_{name}" for name in names]
    with reading(run.folder.path, "Its predictions or its history lack something."):
        require_keys(arrays, names)
        for row in rows:
            require_keys(row, ["stage", "epoch", "train_loss", "valid"])
    return Finished(run.folder, run.record, public_settings(run))
