"""`ensembles analyse RUN...`: how one run's members specialise or, over several runs, why their scores differ."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from ensembles.commands.run_names import RUN_HELP, folders_of, one_run, with_test_rows
from ensembles.core.errors import UserError
from ensembles.report.analysis import analyse, tables
from ensembles.report.paths import public_path

EXAMPLES = """examples:
  ensembles analyse runs/checkerboard-sane-mlp-K2-seed0-*
  ensembles analyse runs/checkerboard-* --out why"""


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    if options.out:
        if options.json or options.split != "test":
            raise UserError(
                "--json and --split are for one run. With --out, the test rows' numbers are in analysis.json."
            )
        _write_page(options.runs, options.against, options.out.expanduser())
    else:
        if options.against:
            raise UserError("--against compares several runs. Name the folder for their page with --out.")
        run = one_run(options.runs, otherwise="To compare them all, add --out DIR.")
        tested_runs = with_test_rows([run])
        _print_one(tested_runs[0], options.split, options.json)
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles analyse",
        description="Show how a run's members specialise or, with --out, why methods differ. Nothing is trained.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help=RUN_HELP)
    several = parser.add_argument_group("several seeds of several methods")
    several.add_argument("--out", type=Path, metavar="DIR", help="the folder for their page")
    reference = 'a method, or overrides such as "sane K=2"; may be repeated (default: single and deep_ensemble)'
    several.add_argument("--against", action="append", default=[], metavar="REFERENCE", help=reference)
    one = parser.add_argument_group("one run")
    one.add_argument("--split", choices=("test", "valid"), default="test", help="default: test")
    one.add_argument("--json", action="store_true", help="print JSON in place of tables")
    return parser.parse_intermixed_args(arguments)


def _print_one(run: Path, split: str, as_json: bool) -> None:
    analysis = analyse(run, split)
    if as_json:
        print(json.dumps(analysis, indent=1))
        return
    name = analysis["run"]
    if analysis["marks"]:
        name += f" ({', '.join(analysis['marks'])})"
    print(f"{name}: {analysis['examples']:,} {split} examples")
    for title, table in tables(analysis):
        table.show(title)


def _write_page(words: Sequence[str], against: Sequence[str], out: Path) -> None:
    # These take seconds to import, and one run needs none of them.
    from ensembles.commands.finished_runs import as_paths, refuse_inside_a_run, usable_runs
    from ensembles.experiments.scores import grouped
    from ensembles.report.explanation.files import check_folder, publish
    from ensembles.report.explanation.runs import explain_runs
    from ensembles.report.leaderboard.files import absent
    from ensembles.report.leaderboard.measure import boards
    from ensembles.report.leaderboard.provenance import Provenance, repeating

    named = folders_of(words)
    tested = {word: with_test_rows(folders) for word, folders in named.items()}
    runs, left_out = usable_runs(tested)
    left_out |= {run.folder.path.name: "no test rows" for run in runs if not run.record["metrics"]["test"]}
    left_out |= {run.folder.path.name: "an oracle" for run in runs if "oracle" in run.record["marks"]}
    comparable = [run for run in runs if run.folder.path.name not in left_out]
    found = boards(grouped(comparable), metric=None, against=against)
    if not found:
        raise UserError("Name a finished run that has test rows and is no oracle. `ensembles runs` lists the runs.")
    problem = absent(found, against)
    if problem:
        raise UserError(problem)
    refuse_inside_a_run(out, runs)
    check_folder(out, len(found))
    flags: list[str | Path] = [*as_paths(named)]
    for reference in against:
        flags += ["--against", reference]
    flags += ["--out", public_path(out)]
    command_line, elsewhere = repeating("analyse", overrides=[], flags=flags)
    made = Provenance(command_line, elsewhere, left_out=left_out)
    publish([explain_runs(board) for board in found], made, out)
