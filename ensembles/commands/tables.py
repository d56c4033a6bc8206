"""`ensembles tables`: write the tables from stored records, without data and without torch."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ensembles.core.console import say
from ensembles.core.errors import UserError
from ensembles.experiments.tables.spec import BUDGETS
from ensembles.report.tables.outputs import COMMITTED, Results


def add_folders(parser: argparse.ArgumentParser) -> None:
    """Add the two flags that say whose tables are meant, and where their results are."""
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs, with tables in DIR/tables")
    parser.add_argument("--results", type=Path, metavar="DIR", help="default: results, or that in the --config-dir")


def results_of(options: argparse.Namespace) -> Results:
    config_dir = options.config_dir and options.config_dir.expanduser()
    return Results((options.results or (config_dir or Path()) / "results").expanduser(), config_dir)


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles tables", description="Write the tables from stored records.")
    parser.add_argument("--budget", choices=BUDGETS, help="default: paper and cpu")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    add_folders(parser)
    options = parser.parse_args(arguments)
    results, budgets = results_of(options), [options.budget] if options.budget else COMMITTED
    if not results.folder.is_dir():
        raise UserError(
            f"There is no folder {results.folder}. `ensembles reproduce` makes it; --results names another."
        )
    results.check_owner()
    if not options.check:
        say(f"{len(results.write(budgets))} files in {results.folder} have changed.")
    elif old := list(results.stale(budgets)):
        raise UserError(
            f"{len(old)} files are out of date, such as {old[0]}. Run this without --check, or: make tables"
        )
    return 0
