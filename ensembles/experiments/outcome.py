"""What came of a job. In a sweep it travels as a file, which works under every launcher."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ensembles.core.console import say
from ensembles.store.atomic import read_json, write_json

OUTCOME_FILE = "outcome.json"


class Tuned(BaseModel):
    """The result of a search on one split."""

    settings: dict[str, Any]
    """These are all that was chosen, the base model's settings included."""
    trial: int
    """This is the number of the best trial, counted from 0."""
    score: float
    untuned_score: float | None
    """It is None if the untuned settings diverged."""
    folder: str
    """All the splits' searches of the same settings are stored here."""


class Outcome(BaseModel):
    overrides: list[str]
    folder: str | None = None
    """This is the run's folder, once it is known."""
    tuned: Tuned | None = None
    error: str | None = None
    out_of_time: bool = False
    """Its error is only that a time limit has stopped it."""
    traceback_file: str | None = None
    ended: bool = True

    def save(self, job_dir: Path) -> None:
        write_json(job_dir / OUTCOME_FILE, self.model_dump())

    @classmethod
    def load(cls, job_dir: Path) -> Self:
        return cls(**read_json(job_dir / OUTCOME_FILE))


def report_failures(outcomes: Sequence[Outcome]) -> int:
    """List the jobs that failed, and return the exit code."""
    failed = [outcome for outcome in outcomes if outcome.error and not outcome.out_of_time]
    if not failed:
        return 0
    say(f"\n{len(failed)} of {len(outcomes)} jobs failed:")
    for outcome in failed:
        job = " ".join(outcome.overrides)
        error_in_one_line = " ".join(str(outcome.error).splitlines())
        say(f"  {job}\n    {error_in_one_line}")
        if outcome.traceback_file:
            say(f"    Traceback: {outcome.traceback_file}")
    return 1
