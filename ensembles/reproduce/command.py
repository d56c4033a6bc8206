"""`ensembles reproduce`: plan, train table by table, and rewrite the results as each one completes."""

import argparse
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ensembles import cli
from ensembles.config import parse_config
from ensembles.console import say
from ensembles.errors import MissingData, UserError
from ensembles.launch.outcome import Outcome, report_failures
from ensembles.reproduce import outputs
from ensembles.reproduce.layouts import dataset_key
from ensembles.reproduce.plan import Experiment, Plan, Request
from ensembles.reproduce.records import Records
from ensembles.reproduce.spec import BUDGETS, Table, load_budget, load_table, table_names
from ensembles.store.atomic import write_json
from ensembles.store.resources import Resources
from ensembles.training.devices import resolve_device
from ensembles.tuning.search import key_of

FOR_THE_LAUNCHER = ("launcher", "hydra")
FOR_EVERY_RUN = (
    *("data_dir", "runs_dir", "device", "threads", "jobs_per_gpu", "checkpoint_seconds", "wandb"),
    *("precision", "compile", "plain"),
)


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    shared = [override for override in options.overrides if _family(override) in FOR_EVERY_RUN]
    budget = options.budget
    if budget is None:
        device = resolve_device(cli.compose(shared)["device"])
        budget = "paper" if device.type == "cuda" else "cpu"
        say(f"The budget is {budget}, since {'a' if budget == 'paper' else 'no'} CUDA GPU is in use. BUDGET= sets it.")
    names = [name.strip() for name in options.tables.split(",") if name.strip()] if options.tables else table_names()
    tables = [load_table(name) for name in dict.fromkeys(names)]
    request = Request(load_budget(budget), tables, shared, options.tune, options.only, options.all, options.missing)
    if not any(cell for table in tables for cell in request.cells(table)):
        raise UserError("No cell is chosen. Check ONLY; ALL=1 includes the cells outside this budget's list.")
    records = Records(options.results / budget / "records")
    plan = Plan(request, records)
    plan.show()
    if options.dry_run:
        return 0

    outcomes: list[Outcome] = []
    lacking: dict[str, None] = {}
    for table, _ in plan.order():
        say(f"== {table.name}")
        experiments = plan.tables[table.name]
        try:
            if table.kind == "sizes":
                lacking |= _count(request, table, records)
            lacking |= _fetch(experiments, records)
            outcomes += _train(experiments, options.overrides, records)
        finally:
            records.update(entry for experiment in experiments for entry in experiment.entries())
            outputs.write(options.results, [budget])
    say(f"The tables are in {options.results / budget}; report.html has them all.")
    if lacking:
        say(
            "\nCells were skipped for want of data:\n"
            + "\n".join(f"  {text.replace(chr(10), ' ')}" for text in lacking)
        )
    return report_failures(outcomes)


def _family(override: str) -> str:
    return key_of(override).replace("/", ".").partition(".")[0]


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles reproduce",
        description="Train the cells of the papers' tables, and write the tables. Run it again to go on.",
        epilog="example: ensembles reproduce --budget cpu --tables sane_table1 --only dataset=higgs launcher=joblib",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="launcher, device, data_dir and the like")
    parser.add_argument("--budget", choices=BUDGETS, help="default: paper with a GPU, cpu without")
    parser.add_argument("--tables", metavar="A,B", help=f"default: all of {', '.join(table_names())}")
    parser.add_argument("--only", default="", metavar="FILTER", help='the cells that match, such as "dataset=higgs"')
    parser.add_argument("--tune", type=int, metavar="N", help="trials per method, in place of the tables' own")
    parser.add_argument("--all", action="store_true", help="also the cells outside the cpu budget's list")
    parser.add_argument("--missing", action="store_true", help="only the runs that the results have no record of")
    parser.add_argument("--dry-run", action="store_true", help="stop after the plan")
    parser.add_argument("--results", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    options = parser.parse_intermixed_args(arguments)
    if options.tune is not None and options.tune < 0:
        raise UserError(f"The number of tuning trials must be 0 or more, not {options.tune}.")
    if not all("=" in word for word in options.only.split()):
        raise UserError(f'ONLY={options.only} should be a filter such as "dataset=higgs method=single,sane".')
    for override in options.overrides:
        if _family(override) not in (allowed := (*FOR_THE_LAUNCHER, *FOR_EVERY_RUN)):
            raise UserError(f"The tables decide {key_of(override)}. Here you can set: {', '.join(allowed)}.")
    return options


def _why(error: UserError) -> str:
    """For the table's notes, so with no path of this machine."""
    return f"lacks {error.lacking}" if isinstance(error, MissingData) else "has data that could not be read"


def _fetch(experiments: Sequence[Experiment], records: Records) -> dict[str, None]:
    """Download what is lacking, trying each file once. The messages of what is still lacking."""
    failed: dict[str, UserError] = {}
    for experiment in experiments:
        if experiment.downloadable and experiment.pending:
            before = str(experiment.obstacle)
            if before in failed:
                experiment.obstacle = failed[before]
                continue
            experiment.locate(download=True)
            if experiment.obstacle:
                failed[before] = experiment.obstacle
    stuck = {each.key: each.obstacle for each in experiments if each.obstacle and each.pending}
    records.update(obstacles={key: _why(error) for key, error in stuck.items()})
    return dict.fromkeys(map(str, stuck.values()))


def _train(experiments: Sequence[Experiment], overrides: Sequence[str], records: Records) -> list[Outcome]:
    ready = sorted((each for each in experiments if not each.obstacle), key=lambda each: each.run_seconds)
    jobs = [(each, seed) for each in ready for seed in each.pending]
    if not jobs:
        return []
    folder = ready[0].file(0).parent / "plans" / uuid.uuid4().hex
    for number, (experiment, seed) in enumerate(jobs):
        write_json(folder / f"{number}.json", asdict(experiment.job(seed)))
    planned = [f"+planned.folder={cli.quoted(str(folder))}", f"+planned.job=range({len(jobs)})"]
    outcomes = cli.sweep([*overrides, *planned]).outcomes()
    shutil.rmtree(folder)
    for experiment, seed in jobs:
        if seed in experiment.pending:
            experiment.failed.add(seed)
            records.update(obstacles={experiment.key: "failed in training"})
    return outcomes


def _count(request: Request, table: Table, records: Records) -> dict[str, None]:
    lacking: dict[str, None] = {}
    for name, cell in {dataset_key(cell): cell for cell in request.cells(table)}.items():
        words = [*cell.experiments[0].split(), "method=single", f"budget={request.budget.name}", *request.overrides]
        config = parse_config(cli.compose(words))
        try:
            corpus = config.dataset.corpus(
                Resources(Path(config.data_dir).expanduser(), stand_in=config.dataset.stand_in)
            )
        except UserError as error:
            records.update(obstacles={name: _why(error)})
            lacking[str(error)] = None
            continue
        sizes = {part: len(rows) for part, rows in config.dataset.split(corpus, 0).items()}
        subset = not config.dataset.stand_in and len(corpus.raw) < (config.dataset.full_size or 0)
        records.update(sizes={name: dict(sorted(sizes.items())) | {"subset": subset}})
    return lacking
