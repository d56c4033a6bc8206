"""`ensembles tables`: write the tables from stored records, without data and without torch."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ensembles.core.console import say, warn
from ensembles.core.errors import UserError
from ensembles.experiments.records import Records
from ensembles.experiments.tables.loading import BUDGETS
from ensembles.report.tables.lists import counted
from ensembles.report.tables.outputs import COMMITTED, Results


def add_folders(parser: argparse.ArgumentParser) -> None:
    """Add the two flags that say whose tables are meant, and where their results are."""
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs, with tables in DIR/tables")
    parser.add_argument("--results", type=Path, metavar="DIR", help="default: results, or that in the --config-dir")


def results_of(options: argparse.Namespace) -> Results:
    config_dir = options.config_dir.expanduser() if options.config_dir else None
    if options.results:
        folder = options.results
    elif config_dir:
        folder = config_dir / "results"
    else:
        folder = Path("results")
    return Results(folder.expanduser(), config_dir)


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles tables", description="Write the tables from stored records.")
    parser.add_argument("--budget", choices=BUDGETS, help="default: paper and cpu")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    parser.add_argument(
        "--add", type=Path, metavar="DIR", help="first take in the records of another folder of results"
    )
    add_folders(parser)
    options = parser.parse_args(arguments)
    results = results_of(options)
    budgets = [options.budget] if options.budget else COMMITTED
    if options.add and options.check:
        raise UserError("--check writes nothing, so it cannot go with --add.")
    if options.add:
        other = Results(options.add.expanduser(), results.config_dir)
        _add(results, other, budgets)
    if not results.folder.is_dir():
        raise UserError(
            f"There is no folder {results.folder}. `ensembles reproduce` makes it; --results names another."
        )
    if not options.check:
        changed = results.write(budgets)
        say(f"{counted(len(changed), 'file')} in {results.folder} changed.")
        return 0
    old = results.stale(budgets)
    if old:
        raise UserError(
            f"{len(old)} files are out of date, such as {old[0]}. Run this without --check, or: make tables"
        )
    return 0


def _add(results: Results, other: Results, budgets: Sequence[str]) -> None:
    """Take in the seeds that the results lack, and newer runs of those that they have."""
    offered = {}
    for budget in budgets:
        records = other.records(budget)
        if records.stored or records.sizes:
            offered[budget] = records
    if not offered:
        example = other.folder / budgets[-1] / "records"
        raise UserError(f"{other.folder} holds no records. They would be in a folder such as {example}.")
    other.check_whose()
    for budget in offered:
        results.check(budget)
    for budget, theirs in offered.items():
        ours = results.records(budget)
        news = ours.news_in(theirs)
        ours.update(news, sizes=theirs.sizes | ours.sizes)
        say(f"Took in {counted(len(news), 'record')} at the {budget} budget.")
        for experiment in ours.clashes_with(theirs):
            warn(f"Left out {experiment}: in {other.folder}, it has other settings or data than here.")
        warn_of_waiting(ours)


def warn_of_waiting(records: Records) -> None:
    for experiment, waiting in records.waiting.items():
        warn(
            f"{experiment} has {counted(len(waiting), 'new record')} of other settings or data than the stored "
            f"{len(records.stored[experiment])}. The tables show those until the new ones have all their seeds."
        )
