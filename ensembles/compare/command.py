"""`ensembles compare`: plan, train, measure, write."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from ensembles.cli import sweep
from ensembles.compare import report
from ensembles.compare.board import Board
from ensembles.compare.measure import finished, measure, split_ratio
from ensembles.compare.plan import Plan, make_plan
from ensembles.compare.provenance import data_name, describe, machine
from ensembles.config import RunConfig
from ensembles.console import say, warn
from ensembles.errors import UserError
from ensembles.launch.leases import leased
from ensembles.launch.outcome import Outcome, report_failures
from ensembles.report.summary import Summary, print_summary
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.atomic import write_bytes, writing
from ensembles.store.runs import RunFolder, folder_name
from ensembles.training.devices import resolve_device


def command(arguments: list[str]) -> int:
    options = _parse(arguments)
    search_path = [f"hydra.searchpath=[{json.dumps(f'file://{path.resolve()}')}]" for path in options.config_dir]
    plan = make_plan([*options.overrides, *search_path])
    _check(plan, options.metric)
    out = options.out or plan.first.runs / "compare" / folder_name(data_name(plan.first))
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    runs = len(plan.configs) * len(plan.seeds)
    say(f"Comparing {', '.join(plan.configs)} on {data_name(plan.first)}: {runs} runs at budget={plan.first.budget}.")
    if plan.left_out:
        say(f"{report.left_out(plan.left_out)} method=a,b,... or method=all chooses others.")

    outcomes = sweep(plan.arguments()).outcomes()
    complete = _complete(plan, outcomes)
    if any("oracle" not in plan.configs[name].method.marks for name in complete):
        _publish(plan, complete, options.metric, out)
    return report_failures(outcomes)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles compare",
        description="Train methods over several seeds, and write a leaderboard. Run the same command again to go on.",
        epilog="example: ensembles compare dataset=csv dataset.path=churn.csv dataset.target=Churn seed=0,1,2",
    )
    lists = "as for train.py, at budget=cpu by default; method and seed take lists, and method=all takes every method"
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=lists)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: compare/<data set> under runs_dir")
    parser.add_argument("--metric", choices=report.NAMES, help="what to rank by (default: train.select)")
    parser.add_argument("--config-dir", type=Path, nargs=1, default=[], metavar="DIR", help="configs of your own")
    return parser.parse_intermixed_args(arguments)


def _here(config: RunConfig) -> RunConfig:
    """A cluster's login node may lack the device that the jobs train on."""
    try:
        resolve_device(config.device)
    except UserError:
        return config.replace(device="auto", precision="auto")
    return config


def _check(plan: Plan, metric: str | None) -> None:
    """Reading the data once now spares every job the same error."""
    if all("oracle" in config.method.marks for config in plan.configs.values()):
        raise UserError("An oracle reads the test labels, so it is not ranked. Add a method such as single.")
    classes = Run.of(_here(plan.first)).corpus.classes
    if metric == "auc" and (len(classes) != 2 or plan.first.dataset.kind == "tags"):
        raise UserError(f"--metric auc needs two classes, and there are {len(classes)}. Choose another, such as nll.")


def _complete(plan: Plan, outcomes: Sequence[Outcome]) -> dict[str, list[RunFolder]]:
    """The folders, seed by seed, of each method whose runs all finished. Comparing a part of them would flatter it."""
    done = [(set(each.overrides), Path(each.folder)) for each in outcomes if each.folder and not each.error]
    folders = {
        name: [RunFolder(path) for n in plan.seeds for words, path in done if {f"method={name}", f"seed={n}"} <= words]
        for name in plan.configs
    }
    return {name: found for name, found in folders.items() if len(found) == len(plan.seeds)}


def _publish(plan: Plan, folders: dict[str, list[RunFolder]], metric: str | None, out: Path) -> None:
    say("Timing each method's predictions.")
    records = [finished(folder) for found in folders.values() for folder in found]
    with leased(_here(plan.first), None) as here:
        local = {name: plan.configs[name].replace(device=here.device, precision=here.precision) for name in folders}
        entries = [measure(name, config, folders[name]) for name, config in local.items()]
        timed_on = machine(environment.describe(resolve_device(here.device), ""))
    flags = ["--metric", metric] if metric else []
    if metric and not all(metric in entry.values for entry in entries):
        warn(f"A test set with one class has no {metric}, so the ranking is by {plan.metric}.")
        metric = None
    board = Board(entries, metric or plan.metric, plan.seeds, split_ratio(here, plan.seeds, records[0]))
    failed = {name: "a run failed" for name in plan.configs if name not in folders}
    made = describe(plan, records, flags, timed_on, failed | plan.left_out)
    for name, content in report.files(board, made).items():
        write_bytes(out / name, content)

    table = report.leaderboard(board)
    title = f"Test scores on {made.dataset}, mean ± sd over {len(plan.seeds)} seeds"
    print_summary(Summary(list(table.header), list(map(list, table.rows))), title)
    print(f"\n{report.conclusion(board, made)}\n\nReport: {out / 'leaderboard.html'}")
