"""`ensembles predict RUN INPUT --out FILE`."""

import argparse
from collections.abc import Sequence

from ensembles.commands.loading import DATA_DIR_HELP, add_permissions
from ensembles.commands.run_names import add_run, one_run
from ensembles.core.console import say
from ensembles.report.tables.lists import counted


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles predict", description="Predict a file's examples with a finished run.")
    add = parser.add_argument
    add_run(parser)
    add("input", metavar="INPUT", help="a table, a text file, an image or a folder of images")
    add("--out", metavar="FILE", help="CSV, or TSV if so named; for tagging, any other name gives tagged text")
    add("--keep", metavar="COLUMN", action="append", default=[], help="copy this column of a table; may be repeated")
    add("--column", help="the texts' column, or A,B for pairs; default: what the run was trained on")
    add("--lines", choices=("words", "sentences"), help="for tagging: what each line holds")
    add("--separator", choices=("comma", "semicolon", "tab", "bar", "space"))
    add("--decimal", choices=("point", "comma"), help="for columns that do not show their decimal mark")
    add("--encoding", help="if it is not UTF-8, UTF-16, cp1252 or the training file's")
    add("--sheet", help="of a workbook")
    add("--no-header", dest="header", action="store_false", default=None, help="the columns are called 1, 2 and so on")
    add(
        "--multiline",
        choices=("true", "false"),
        help="whether a quote that is open at a line's end goes on in the next",
    )
    add("--device", default="cpu", help="auto, cpu, cuda, cuda:N or mps; default: cpu")
    add("--data-dir", help=DATA_DIR_HELP)
    add_permissions(parser)
    # Each step below takes its own options out of this dictionary, and the rest are keywords of `predict_file`.
    options = vars(parser.parse_args(arguments))
    folder = one_run(options.pop("run"))

    from ensembles.serving.model import Allowed
    from ensembles.serving.trained import TrainedRun

    allowed = Allowed(options.pop("allow_download"), options.pop("allow_changed_code"))
    device = options.pop("device")
    data_dir = options.pop("data_dir")
    run = TrainedRun.load(folder, device, data_dir, allowed)
    path = options.pop("input")
    count = run.predict_file(path, **options)
    if options["out"]:
        say(f"Wrote the predictions for {counted(count, 'example')} to {options['out']}")
    return 0
