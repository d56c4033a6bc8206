"""`ensembles evaluate RUN... --out DIR`: finished runs on new data, under shift and on out-of-distribution data."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ensembles.commands.loading import add_permissions
from ensembles.commands.run_names import RUN_HELP, folders_of, with_test_rows
from ensembles.commands.runs import take_runs_dir
from ensembles.core.console import say
from ensembles.core.errors import UserError
from ensembles.report.paths import public_path
from ensembles.report.tables.lists import counted

if TYPE_CHECKING:
    from ensembles.experiments.evaluation.measure import Condition, Request
    from ensembles.experiments.scores import Finished

READING = ("column", "lines", "separator", "decimal", "encoding", "sheet", "header", "multiline")
"""`predict` has these options too."""
EPILOG = """shifts:
  images  gaussian_noise, shot_noise, impulse_noise, gaussian_blur, contrast, brightness, jpeg, pixelate
  tables  noise, gaps (missing values)
  texts   typos, dropped_words
  tags    typos

examples:
  ensembles evaluate runs/cifar10-* --shift all --strangers cifar100 --out study
  ensembles evaluate runs/rotten-* --data reviews.txt --no-header --labels 0=neg,1=pos --out study"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ensembles evaluate",
        usage="ensembles evaluate RUN... [--data FILE] [--shift NAME,...] [--strangers FILE_OR_DATASET] --out DIR",
        description="Judge finished runs and their uncertainty. Nothing is trained.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help=RUN_HELP)
    add("--out", type=Path, metavar="DIR", help="default: evaluation under runs_dir")
    for flag, metavar, purpose in (
        ("--data", "FILE", "new labelled examples"),
        ("--shift", "NAME,...", "corruptions of the test rows, or all"),
        ("--strangers", "FILE_OR_DATASET", "out-of-distribution examples, which the runs should doubt"),
        ("--against", "REFERENCE", 'a method, or overrides such as "sane K=2" (default: single and deep_ensemble)'),
    ):
        add(flag, action="append", default=[], metavar=metavar, help=f"{purpose}; may be repeated")
    add("--device", default="cpu", help="auto, cpu, cuda, cuda:N or mps; default: cpu")
    add("--data-dir", type=Path, metavar="DIR", help="where the runs' data and frozen encoders are now")
    add_permissions(parser)
    _add_file_flags(parser)
    return parser


def _add_file_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the files of --data and --strangers")
    add = group.add_argument
    add("--target", metavar="COLUMN", help="the labels' column; default: the one that the run was trained on")
    add("--labels", action="append", default=[], metavar="LABEL=CLASS,...", help="as in 0=neg,1=pos; LABEL= drops rows")
    add("--column", help="the texts' column, or A,B for pairs; default: what the run was trained on")
    add("--no-header", dest="header", action="store_false", default=None, help="the columns are called 1, 2 and so on")
    add("--lines", choices=("words", "sentences"), help="for a tagger's --strangers: what each line holds")
    add("--separator", choices=("comma", "semicolon", "tab", "bar", "space"))
    add("--decimal", choices=("point", "comma"), help="for columns that do not show their decimal mark")
    add("--encoding", help="if it is not UTF-8, UTF-16, cp1252 or the training file's")
    add("--sheet", help="of a workbook")
    add("--multiline", choices=("true", "false"), help="whether an open quote goes on in the next line")


def command(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    runs_dir, _ = take_runs_dir([word for word in options.runs if word.startswith("runs_dir=")])
    named = folders_of(options.runs)

    # These are slow to import, so --help and a mistyped run do not wait for them.
    from ensembles.commands.finished_runs import as_paths, refuse_inside_a_run, usable_runs
    from ensembles.experiments.evaluation.measure import evaluate
    from ensembles.experiments.scores import grouped
    from ensembles.report.evaluation.files import check_folder, publish
    from ensembles.report.evaluation.study import Study, cuts_of, refitted_board
    from ensembles.report.leaderboard.files import absent
    from ensembles.report.leaderboard.measure import boards
    from ensembles.report.leaderboard.provenance import Provenance, repeating

    request = _request(options)
    tested = named
    if request.shifts or request.strangers or not request.data:  # All but --data start from the runs' own test rows.
        tested = {word: with_test_rows(folders) for word, folders in named.items()}
    runs, left_out = usable_runs(tested)
    # A run that was refitted on its test rows has no test scores.
    scored = grouped([run for run in runs if run.record["metrics"]["test"]])
    refitted = grouped([run for run in runs if not run.record["metrics"]["test"]])
    found = boards(scored, metric=None, against=options.against)
    if not found and not refitted:
        raise UserError("Name at least one finished run that is no oracle. `ensembles runs` lists the runs.")
    if found:
        problem = absent(found, options.against)
        if problem:
            raise UserError(problem)
    out = options.out or runs_dir / "evaluation"
    out = out.expanduser()
    refuse_inside_a_run(out, runs)
    check_folder(out)
    say(f"Evaluating {counted(len(runs), 'run')}.")
    measured = evaluate([run.folder for run in runs], request, cuts_of(found))
    found += [refitted_board(group, measured) for group in refitted]

    sources = _source_names(request)
    studies = [Study(board, measured, sources) for board in found]
    flags: list[str | Path] = [*as_paths(named), *_flags(options)]
    command_line, elsewhere = repeating("evaluate", overrides=[], flags=flags)
    made = Provenance(command_line, elsewhere, left_out=left_out)
    names = {run.record["id"]: _name(run) for run in runs}
    publish(studies, names, made, out)
    return 0


def _source_names(request: "Request") -> dict["Condition", str]:
    """What the page calls each file or data set."""
    names = {}
    for given in (request.data, request.strangers):
        for condition, source in given.items():
            _, _, name = condition.data.partition(":")  # Only one of several sources has a name there.
            if not name:
                name = Path(public_path(source)).name
            names[condition] = name
    return names


def _name(run: "Finished") -> str:
    """The folder's name, with the run's id added to one such as `best`."""
    name = run.folder.path.resolve().name
    run_id = run.record["id"]
    if name.endswith(run_id):
        return name
    return f"{name}-{run_id}"


def _request(options: argparse.Namespace) -> "Request":
    from pydantic import ValidationError

    from ensembles.experiments.evaluation.labelling import Labelling
    from ensembles.experiments.evaluation.measure import Request, conditions
    from ensembles.serving.inputs import Reading
    from ensembles.serving.model import Allowed

    file_options = {name: getattr(options, name) for name in READING}
    try:
        layout = Reading(**file_options)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = problem["loc"][0]
        complaint = problem["msg"].removeprefix("Value error, ")
        raise UserError(f"--{flag} {complaint}.") from error
    # Out-of-distribution files are read by the same flags, but have no labels.
    reads_a_file = options.data or options.strangers
    describes_a_file = options.target or layout != Reading()
    has_unused_labels = options.labels and not options.data
    has_unused_layout = describes_a_file and not reads_a_file
    if has_unused_labels or has_unused_layout:
        raise UserError("These flags say how to read a file, and there is none. Name it with --data.")
    shifts = []
    for names in options.shift:
        shifts += [name.strip() for name in names.split(",")]
    return Request(
        data=conditions("data", [Path(file).expanduser() for file in options.data]),
        strangers=conditions("strangers", options.strangers),
        shifts=shifts,
        reading=layout,
        labelling=Labelling(options.target, options.labels),
        device=options.device,
        data_dir=options.data_dir.expanduser() if options.data_dir else None,
        allowed=Allowed(options.allow_download, options.allow_changed_code),
    )


def _flags(options: argparse.Namespace) -> list[str | Path]:
    """The flags that decide the scores, for the command that repeats a page."""
    words: list[str | Path] = []
    for name in ("data", "shift", "strangers", "against", "target", "labels", *READING):
        given = getattr(options, name)
        if given is False:  # Only --no-header gives this.
            words.append(f"--no-{name}")
        if not given:
            continue
        values = given if isinstance(given, list) else [given]
        for value in values:
            # `repeating` keeps a Path from showing this machine's folders. One such as ./new.csv stays as it was typed.
            if name in ("data", "strangers") and not value.startswith("."):
                words += [f"--{name}", Path(value)]
            else:
                words += [f"--{name}", value]
    return words
