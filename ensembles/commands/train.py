"""`ensembles train` and `train.py`: one run, a sweep with -m, or the settings' origins with --explain."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from ensembles.config.origins import origins
from ensembles.config.overrides import as_typed
from ensembles.experiments.launch import Launch, StoppedEarly
from ensembles.experiments.outcome import Outcome, report_failures
from ensembles.report.grid import Grid


def command(arguments: Sequence[str]) -> int:
    if "--explain" in arguments:
        return _explain(arguments)
    launch = Launch()
    try:
        launch.run(arguments)
    except StoppedEarly:
        _conclude(launch)
        raise
    if not launch.outcomes():  # --help and --cfg start no job.
        return 0
    return _conclude(launch)


def _conclude(launch: Launch) -> int:
    """Print the scores and the failures, and return the exit code."""
    from ensembles.store.tracking import WandbSettings, log_table

    outcomes = launch.outcomes()
    sweep = launch.sweep
    summary = _show_scores(outcomes, is_sweep=bool(sweep))
    if not sweep:
        return 0 if summary else 1
    if summary:
        log_table(WandbSettings(**sweep.wandb), sweep.runs_dir, sweep.folder.name, summary.header, summary.rows)
    return report_failures(outcomes)


def _show_scores(outcomes: Sequence[Outcome], is_sweep: bool) -> Grid | None:
    """Print the table of the runs that have finished, if any have, and return it."""
    from ensembles.experiments.scores import finished_runs
    from ensembles.report.summary import summarise
    from ensembles.report.tables.lists import unique

    runs = finished_runs(outcomes)
    if not runs:
        return None
    datasets = unique(run.record["config"]["dataset"]["name"] for run in runs)
    pretrained = []
    for run in runs:
        pretrained += [weights["name"] for weights in run.record["pretrained"]]
    title = f"Test scores on {', '.join(datasets)}"
    if is_sweep:
        title += ", mean ± sd over n seeds"
    if pretrained:
        title += f" (pretrained: {', '.join(unique(pretrained))})"
    summary = summarise(runs)
    summary.show(title)
    if not is_sweep:
        print(f"\nRun folder: {runs[0].folder.path}")
    return summary


def _explain(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles train", description="Print each setting with the file that set it.")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for one run")
    parser.add_argument("--explain", action="store_true")
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="a folder with configs of your own")
    options = parser.parse_intermixed_args(arguments)
    found = origins(as_typed(options.overrides), options.config_dir)
    rows = []
    for key, value, source in found:
        text = value if isinstance(value, str) else json.dumps(value)
        rows.append([key, text, source])
    Grid(["setting", "value", "set by"], rows).show("The settings of this command; nothing is trained")
    return 0
