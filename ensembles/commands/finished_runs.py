"""The finished runs that a command was given, for those that report on several."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensembles.commands.run_names import paths_of
from ensembles.core.console import warn
from ensembles.core.errors import UserError, reading
from ensembles.core.predictions import parts_of
from ensembles.core.scoring import scoring_behind
from ensembles.experiments.inventory import StoredRun, inspected
from ensembles.experiments.scores import Finished
from ensembles.report.paths import public_path

Named = Mapping[str, Sequence[Path]]
"""The folders that each word of the command line names."""


def usable_runs(named: Named) -> tuple[list[Finished], dict[str, str]]:
    """The finished runs, each once and in a fixed order, and why each of the other folders is left out."""

    def place(run: StoredRun) -> tuple[int, bool, str]:
        is_a_copy = not run.name.endswith(run.id)
        return run.settings.get("seed", 0), is_a_copy, run.name

    runs: dict[str, Finished] = {}
    problems: dict[str, str] = {}
    stored = []
    for folders in named.values():
        stored += [inspected(folder) for folder in folders]
    for run in sorted(stored, key=place):
        try:
            finished = readable(run)
            runs.setdefault(finished.record["id"], finished)
        except UserError as error:
            problems[run.name] = str(error)
    if problems and not runs:
        first_problem = next(iter(problems.values()))
        raise UserError(first_problem)
    for name, problem in problems.items():
        warn(f"Leaving out {name}. {problem}")
    return list(runs.values()), dict.fromkeys(problems, "unfinished, damaged or no run")


def readable(run: StoredRun) -> Finished:
    """A finished run, once it is certain that its predictions and its history can be read."""
    if run.state == "damaged":
        raise UserError(run.problem)
    record = run.folder.finished()
    arrays = run.folder.predictions()
    run.folder.curves()  # This refuses a damaged history.
    with reading(run.folder.path, "Its predictions lack something."):
        for part, found in zip(("test", "valid"), parts_of(arrays), strict=True):
            if record["metrics"][part]:
                names = ["labels", *scoring_behind(found).arrays]
                require_keys(found, names)
    return Finished(run.folder, record, public_settings(run))


def require_keys(found: Mapping[str, object], keys: Sequence[str]) -> None:
    """Raise a KeyError for the first key that is missing, which `reading` turns into a message."""
    for key in keys:
        _ = found[key]


def public_settings(run: StoredRun) -> dict[str, str]:
    """A run's settings as a page may show them."""
    settings = {}
    for key, value in run.settings.items():
        settings[key] = public_path(value) if isinstance(value, str) else json.dumps(value)
    return settings


def as_paths(named: Named) -> list[Path]:
    """The words as paths, for the command that repeats a page."""
    paths = []
    for word, folders in named.items():
        if paths_of(word):
            paths.append(Path(word))
        else:  # It is an id, which names one folder.
            paths.append(folders[0])
    return paths


def refuse_inside_a_run(out: Path, runs: Sequence[Finished]) -> None:
    if any(out.resolve().is_relative_to(run.folder.path.resolve()) for run in runs):
        raise UserError(f"--out {out} lies in a run's folder, which stays as it is. Choose another folder.")
