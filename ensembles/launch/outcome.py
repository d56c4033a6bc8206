"""What came of a job. In a sweep it travels as a file, which works under every launcher."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ensembles.console import say
from ensembles.report.summary import Summary, print_summary, summarise
from ensembles.store.atomic import read_json, write_json
from ensembles.store.runs import RunFolder

OUTCOME_FILE = "outcome.json"
LAUNCH_FILE = "multirun.yaml"
"""Hydra writes it into a sweep's folder when the sweep is launched."""


@dataclass
class Outcome:
    overrides: list[str]
    folder: str | None = None
    """The run's folder, once it is known."""
    error: str | None = None
    traceback_file: str | None = None
    ended: bool = True

    def save(self, job_dir: Path) -> None:
        write_json(job_dir / OUTCOME_FILE, asdict(self))

    @classmethod
    def load(cls, job_dir: Path) -> "Outcome":
        return cls(**read_json(job_dir / OUTCOME_FILE))

    def conclude(self) -> int:
        """Print a lone job's scores, and return the exit code."""
        if self.error:
            return 1
        show_scores([self], "")
        print(f"\nRun folder: {self.folder}")
        return 0


def show_scores(outcomes: Sequence[Outcome], caption: str) -> Summary | None:
    results = []
    for outcome in outcomes:
        if outcome.folder and not outcome.error and (record := RunFolder(Path(outcome.folder)).record()):
            pairs = (override.partition("=") for override in outcome.overrides)
            results.append((record, {key.lstrip("+"): value for key, _, value in pairs}))
    if not results:
        return None
    summary = summarise(results)
    datasets = ", ".join(dict.fromkeys(record["config"]["dataset"]["name"] for record, _ in results))
    weights = ", ".join(dict.fromkeys(each["name"] for record, _ in results for each in record["pretrained"]))
    print_summary(summary, f"Test scores on {datasets}{caption}" + (f" (pretrained: {weights})" if weights else ""))
    return summary


def report_failures(outcomes: Sequence[Outcome]) -> int:
    """List the jobs that failed, and return the exit code."""
    failed = [outcome for outcome in outcomes if outcome.error]
    if failed:
        say(f"\n{len(failed)} of {len(outcomes)} jobs failed:")
    for outcome in failed:
        say(f"  {' '.join(outcome.overrides)}\n    {' '.join(str(outcome.error).splitlines())}")
        if outcome.traceback_file:
            say(f"    Traceback: {outcome.traceback_file}")
    return 1 if failed else 0
