"""`ensembles report`: the leaderboard of finished runs. It trains nothing, and needs no data."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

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
from ensembles.report.paths import public_path


def add_ranking(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `report` and `compare` share."""
    parser.add_argument(
        "--metric", choices=RANKING, help="what to rank by (default: train.select, or rmse for numbers)"
    )
    reference = 'a method, or overrides such as "sane K=2"; may be repeated (default: single and deep_ensemble)'
    parser.add_argument("--against", action="append", default=[], metavar="REFERENCE", help=reference)


def ranking_flags(options: argparse.Namespace) -> list[str]:
    """Those flags as they were given, for the command that repeats a page."""
    pairs = [*(("--against", text) for text in options.against), *[("--metric", options.metric)] * bool(options.metric)]
    return [word for pair in pairs for word in pair]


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
    matching, usable, left_out = chosen(stored, filters), [], {}
    for run in sorted(matching, key=lambda run: run.settings.get("seed", 0)):
        try:
            usable.append(_readable(run))
        except UserError as error:
            warn(f"Leaving out {run.name}. {error}")
            left_out[run.name] = run.state if run.state != "finished" else "damaged"
    if not (found := boards(grouped(usable), options.metric, options.against)):
        raise UserError(f"No finished run in {runs_dir} matches, other than oracles. `ensembles runs` lists the runs.")
    if problem := absent(found, options.against):
        raise UserError(problem)
    out = options.out or runs_dir / "report"
    check_folder(out, len(found), with_models=False)
    say(f"Ranking {len(usable):,} run{'s' * (len(usable) > 1)}.")
    named = [word for word in as_typed(options.filters) if "=" in word]
    repeat = repeating("report", named, [*(Path(word) for word in filters if "=" not in word), *ranking_flags(options)])
    publish(found, Provenance(*repeat, left_out=left_out), out)
    return 0


def _readable(run: StoredRun) -> Finished:
    """A finished run, once it is certain that all which the page takes from it can be read."""
    if not run.record:
        raise UserError(run.problem or f"It is {run.state}.")
    if not run.record["metrics"]["test"]:
        raise UserError("It was trained on its test rows too, and so has no test scores.")
    arrays, rows = run.folder.predictions(), run.folder.curves()
    names = ["labels", scoring_behind(arrays).arrays[0]]
    names += [f"valid_{name}" for name in names if run.record["metrics"]["valid"]]
    with reading(run.folder.path, "Its predictions or its history lack something."):
        _ = [arrays[name] for name in names]
        _ = [(row["stage"], row["epoch"], row["train_loss"], row["valid"]) for row in rows]
    asked = {
        key: public_path(value) if isinstance(value, str) else json.dumps(value) for key, value in run.settings.items()
    }
    return Finished(run.folder, run.record, asked)
