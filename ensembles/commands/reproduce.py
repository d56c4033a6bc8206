"""`ensembles reproduce`: plan, train stage by stage, and rewrite the results after each stage."""

import argparse
import re
import shlex
import time
from collections.abc import Sequence

from ensembles.commands.tables import add_folders, results_of, warn_of_waiting
from ensembles.config.compose import compose
from ensembles.config.overrides import as_typed, family_of, key_of, words
from ensembles.core.console import duration, say
from ensembles.core.errors import UserError
from ensembles.experiments.cluster import jobs_device
from ensembles.experiments.outcome import report_failures
from ensembles.experiments.tables.filling import Filling
from ensembles.experiments.tables.loading import BUDGETS, load_budget, load_table, table_names
from ensembles.experiments.tables.request import Request, Shard
from ensembles.experiments.tables.survey import survey
from ensembles.experiments.time_limit import seconds_in
from ensembles.report.tables import verdicts
from ensembles.report.tables.lists import counted, unique
from ensembles.report.tables.outputs import COMMITTED, Results
from ensembles.report.tables.plan import show_plan
from ensembles.report.tables.pooling import subjects

SETTABLE = (
    "launcher",
    "hydra",
    "data_dir",
    "runs_dir",
    "device",
    "threads",
    "jobs_per_gpu",
    "checkpoint_seconds",
    "wandb",
    "precision",
    "compile",
    "plain",
    "force",
)
"""The tables decide every other setting."""
MOST_CHECKED_IN_A_DRY_RUN = 10
"""A dry run of our tables with more experiments than this takes their records as they are, and reads no data."""


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    deadline = None
    if options.time_limit:
        deadline = time.time() + seconds_in(options.time_limit)
    results = results_of(options)
    request = _request(options, results)
    budget = request.budget
    results.check(budget.name)
    records = results.records(budget.name)
    missing_only = options.missing or not budget.keep_runs
    if budget.config_dir:
        for subject in subjects(results.tables(budget.name)):
            verdicts.pooled_verdicts(subject)  # A mistake in any table would otherwise show after the training.
    elif options.dry_run and len(request.wanted) > MOST_CHECKED_IN_A_DRY_RUN:
        show_plan(survey(request, records, missing_only), records)
        return 0
    filling = Filling(request, records, missing_only)
    show_plan(filling.backlog, records)
    if options.dry_run:
        return 0

    try:
        _fill(filling, results, deadline)
        _conclude(results, request)
    finally:
        _say_what_is_left(filling, arguments)
    failures = [outcome for outcome in filling.outcomes if not outcome.out_of_time]
    code = report_failures(failures)
    if code:
        return code
    # Few users have all of the papers' data sets, but their own tables should lack nothing.
    if filling.lacking and results.config_dir:
        return 1
    return 0


def _request(options: argparse.Namespace, results: Results) -> Request:
    budget_name = options.budget or _usual_budget(options)
    budget = load_budget(budget_name, results.config_dir)
    names = [name.strip() for name in options.tables.split(",") if name.strip()]
    if not names:
        names = table_names(results.config_dir)
    tables = [load_table(name, results.config_dir) for name in unique(names)]
    request = Request(
        budget,
        tables,
        options.overrides,
        trials=options.tune,
        only=options.only,
        optional=options.all,
        most_seeds=options.seeds,
        exact=options.exact,
        headline=options.headline,
        shard=_shard(options.shard) if options.shard else None,
    )
    chosen = [table for table in tables if any(request.cells(table))]
    if not chosen:
        raise UserError(
            "No cell is chosen. Check ONLY and HEADLINE; ALL=1 includes the cells outside this budget's list."
        )
    if not request.wanted and not request.shard and any(table.trains for table in chosen):
        raise UserError(f"The cells that ONLY={options.only} chooses have none of these seeds.")
    return request


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"(?P<number>\d+)/(?P<count>\d+)", text.strip())
    if found:
        number = int(found["number"])
        count = int(found["count"])
        if 1 <= number <= count:
            return Shard(number, count)
    raise UserError(f"--shard {text} should be one of several, counted from 1, such as 2/4.")


def _fill(filling: Filling, results: Results, deadline: float | None) -> None:
    budgets = [filling.request.budget.name]
    filling.record_what_exists()
    stages = filling.backlog.stages()
    if not stages:
        results.write(budgets)
    for name, slots in stages:
        say(f"== {name}")
        try:
            filling.fill(slots, deadline)
        finally:
            results.write(budgets)
        if deadline and time.time() >= deadline:
            say("The time is up.")
            return


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles reproduce",
        description=(
            "Train the runs for the papers' tables or your own, and write the tables. Run it again to go on. "
            "A cell is one number in a table: one choice of settings, trained with each of its seeds."
        ),
        epilog="example: ensembles reproduce --budget cpu --tables sane_table1 --only dataset=higgs launcher=joblib",
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="launcher, device, data_dir and the like")
    add("--budget", choices=BUDGETS, help="default: paper if the jobs get a GPU or for your own tables, else cpu")
    add("--tables", default="", metavar="A,B", help=f"default: all of yours, or of {', '.join(table_names())}")
    add("--only", default="", metavar="FILTER", help='the cells that match, such as "dataset=higgs seed=0,1"')
    add("--exact", action="store_true", help="--only gives all overrides of one experiment, and matches no other")
    add("--headline", action="store_true", help="only what the main claims and their controls need")
    add("--tune", type=int, metavar="N", help="trials per method, in place of the tables' own")
    add("--seeds", type=int, metavar="N", help="only the first N seeds of each cell")
    add("--all", action="store_true", help="also the cells outside the cpu budget's list")
    add("--missing", action="store_true", help="only the runs that the results have no record of")
    add("--time-limit", metavar="TIME", help="such as 90m or 2h; the same command then goes on")
    add("--shard", metavar="I/N", help="one of N equal shares; `ensembles tables --add` merges their results")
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
    if options.exact and not options.only:
        raise UserError("--exact needs the experiment's overrides in --only.")
    for override in options.overrides:
        if family_of(override) not in SETTABLE:
            raise UserError(f"The tables decide {key_of(override)}. Here you can set: {', '.join(SETTABLE)}.")
    return options


def _usual_budget(options: argparse.Namespace) -> str:
    if options.config_dir:
        return "paper"
    settings = compose(options.overrides)
    device = jobs_device(settings["device"], options.overrides)
    if device == "cuda":
        say("The budget is paper, since the jobs get a CUDA GPU. BUDGET= sets it.")
        return "paper"
    say("The budget is cpu, since the jobs get no CUDA GPU. BUDGET= sets it.")
    return "cpu"


def _conclude(results: Results, request: Request) -> None:
    """Print the claims that these tables bear on, and name the page to open. Stand-in data settles no claim."""
    budget = request.budget.name
    page = results.folder / budget / "report.html"
    if budget in COMMITTED:
        page = results.folder / "index.html"
        names = {table.name for table in request.tables}
        found: list[verdicts.Verdict] = []
        for subject in results.front_page().subjects:
            found += verdicts.concerning(subject, names)
        if found:
            grid = verdicts.grid(found).without("Claim").without("Scale")
            grid.show("The claims")
            print(flush=True)
    say(f"Open {page}. Each table's own files are in {results.folder / budget}.")


def _say_what_is_left(filling: Filling, arguments: Sequence[str]) -> None:
    warn_of_waiting(filling.records)
    if filling.lacking:
        say("\nCells were skipped for want of data:")
    for message in filling.lacking:
        say("  " + message.replace("\n", " "))
    left = filling.left()
    if left:
        time_needed = duration(filling.seconds_for(left))
        say(f"\nLeft to train: {counted(len(left), 'run')}, or about {time_needed}. To go on:")
        # With `force`, the same command would begin again.
        going_on = [word for word in arguments if not word.startswith("force=")]
        say("  " + shlex.join(["ensembles", "reproduce", *going_on]))
