"""`ensembles judge DIR`: the leaderboard and the verdicts of predictions that were made anywhere."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ensembles.core.metric_table import RANKING
from ensembles.experiments.outside.folders import in_folder
from ensembles.report.judgement.measure import Options
from ensembles.report.judgement.result import CLAIMS_FILE, judged
from ensembles.report.leaderboard.files import TEXTS, own_folder
from ensembles.report.leaderboard.provenance import Provenance, repeating
from ensembles.report.paths import public_path

FILES = """DIR holds METHOD/SEED.csv or .npz, or DATA_SET/METHOD/SEED.csv or .npz for several data sets.
A CSV has the columns label and p_<class> for each class or, for numbers, label, prediction and perhaps sd.
An .npz has the arrays labels and probs or mean, and perhaps member_probs or member_mean.
A run's folder, or a link to one, may stand in place of a file.

example: ensembles judge predictions --against forest --out report"""


def command(arguments: Sequence[str]) -> int:
    given = _parse(arguments)
    folder = given.folder.expanduser()
    out = given.out.expanduser()
    datasets = in_folder(folder)
    own_folder(out).check([*TEXTS, CLAIMS_FILE])

    flags: list[str | Path] = [folder]
    for reference in given.against:
        flags += ["--against", reference]
    if given.metric:
        flags += ["--metric", given.metric]
    if given.train_rows:
        flags += ["--train-rows", str(given.train_rows)]
    flags += ["--out", public_path(out)]
    command_line, elsewhere = repeating("judge", overrides=[], flags=flags)
    made = Provenance(command_line, elsewhere)

    options = Options(given.against, given.metric, given.train_rows)
    judgement = judged(datasets, options, made)
    page = judgement.save(out)
    print(f"\n{judgement}\n\nReport: {page}")
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles judge",
        description="Write a leaderboard with verdicts from predictions alone. Nothing is trained.",
        epilog=FILES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="the predictions for the test rows")
    parser.add_argument("--out", type=Path, required=True, metavar="OUT", help="the folder for the report")
    reference = "the method to test the others against; may be repeated (default: single and deep_ensemble, or all)"
    parser.add_argument("--against", action="append", default=[], metavar="NAME", help=reference)
    metric = f"what to judge by: {', '.join(RANKING)} (default: accuracy, or rmse for numbers)"
    parser.add_argument("--metric", choices=RANKING, metavar="M", help=metric)
    rows = "how many rows a model was trained on; needed only if the seeds have different test rows"
    parser.add_argument("--train-rows", type=int, metavar="N", help=rows)
    return parser.parse_args(arguments)
