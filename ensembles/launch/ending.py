"""The end of a launch: the table, the list of failures and the exit code."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensembles.config import WandbSettings
from ensembles.console import say
from ensembles.launch.job import Outcome
from ensembles.report.summary import print_summary, summarise
from ensembles.store.runs import RunFolder
from ensembles.tracking import log_table


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs_dir: Path
    wandb: Mapping[str, Any]


def conclude(outcomes: list[Outcome], sweep: Sweep | None) -> int:
    """Print what came of the jobs, and return the exit code."""
    failed = [outcome for outcome in outcomes if outcome.error]
    results = []
    for outcome in outcomes:
        if outcome.folder and not outcome.error and (record := RunFolder(Path(outcome.folder)).record()):
            pairs = (override.partition("=") for override in outcome.overrides)
            results.append((record, {key.lstrip("+"): value for key, _, value in pairs}))
    if results:
        summary = summarise(results)
        datasets = ", ".join(dict.fromkeys(record["config"]["dataset"]["name"] for record, _ in results))
        print_summary(summary, f"Test scores on {datasets}" + (", mean ± sd over n seeds" if sweep else ""))
        if sweep is None:
            print(f"\nRun folder: {outcomes[0].folder}")
        else:
            log_table(WandbSettings(**sweep.wandb), sweep.runs_dir, sweep.folder.name, summary.header, summary.rows)
    if failed and sweep:
        say(f"\n{len(failed)} of {len(outcomes)} jobs failed:")
        for outcome in failed:
            say(f"  {' '.join(outcome.overrides)}\n    {' '.join(str(outcome.error).splitlines())}")
            if outcome.traceback_file:
                say(f"    Traceback: {outcome.traceback_file}")
    return 1 if failed else 0
