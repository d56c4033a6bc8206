"""The model that `compare` keeps: the mean of the winning row's runs, refitted where they lack the newest rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ensembles.config.overrides import key_of, quoted, values_of, words
from ensembles.core.console import say
from ensembles.experiments.cells import Cell
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.plan import PlannedCell, launch, plan
from ensembles.report.leaderboard.board import Board
from ensembles.run import Run
from ensembles.serving.mean_run import write_mean
from ensembles.store.atomic import read_json
from ensembles.store.runs import BLEND_FILE, RunFolder

Runs = dict[int, RunFolder]
"""Finished runs by their seeds."""


@dataclass(frozen=True)
class Kept:
    folder: Path | None
    about: str
    refits: list[Outcome] = field(default_factory=list)


def keep_best(board: Board, cells: Sequence[PlannedCell], scratch: Path, refit: bool, in_a_hurry: bool) -> Kept:
    """The model of the row that validates best. A mean is written to `scratch`, which has the name of its copy."""
    name = scratch.name
    if not board.validated:
        return Kept(None, f"There is no {name}/, since some runs have no validation score. See dataset.valid_share.")
    chosen_group = board.chosen.scores.first["experiment"]
    cell = next(cell for cell in cells if cell.group == chosen_group)
    run = Run.of(cell.here)
    seeds = sorted(cell.seeds)
    if run.config.dataset.kind == "tags":
        seeds = seeds[:1]  # Taggers vote for whole sentences, which has no mean.
    compared = {seed: _folder_of(cell.finished[seed]) for seed in seeds}

    by_time = run.corpus.times is not None
    added_rows = "newest" if by_time else "test"
    refitted: Runs = {}
    outcomes: list[Outcome] = []
    if refit or by_time:
        say(f"Training {board.chosen.name} again for {name}/, with the {added_rows} rows.")
        wanted = seeds[:1] if in_a_hurry else seeds
        refitted, outcomes = _refit(cell, {seed: compared[seed] for seed in wanted})
    runs = refitted or compared

    if len(runs) == 1:
        sentences = [f"{name}/ holds {board.chosen.name}, seed {min(runs)}."]
    else:
        sentences = [f"{name}/ is the mean of the {len(runs)} runs of {board.chosen.name}, so it predicts more slowly."]
    if refitted:
        sentences.append(f"It was trained again with the {added_rows} rows.")
    elif outcomes:
        sentences.append("Its refit failed, so it was trained without the test rows.")
    if run.config.dataset.limit is None:
        learned = _rows_learned(run, seeds=list(runs), refit=bool(refitted))
        sentences.append(f"It has learned from {learned:,} of the {len(run.corpus.raw):,} rows.")
    if len(runs) > 1 or refitted:
        which = "one of its parts" if len(runs) > 1 else "its run"
        before = " before the refit" if refitted else ""
        sentences.append(f"The row's score is that of {which}{before}, which is a little pessimistic.")

    forecasters = [compared[seed] for seed in refitted] if by_time else []
    if len(runs) == 1 and not forecasters:
        (only_run,) = runs.values()
        return Kept(only_run.path, " ".join(sentences), outcomes)
    write_mean(list(runs.values()), scratch, forecasters)
    return Kept(scratch, " ".join(sentences), outcomes)


def _refit(cell: PlannedCell, compared: Runs) -> tuple[Runs, list[Outcome]]:
    """Train these seeds again with their test rows. Return those that have finished, and how each job ended."""
    cells = []
    for seed, run in compared.items():
        overrides = (*_with_chosen_methods(cell, run), "refit=true")
        cells.append(Cell(overrides, seeds=(seed,)))
    planned = plan(cells)
    outcomes = launch(planned)
    finished: Runs = {}
    for refit in planned:
        for seed, outcome in refit.finished.items():
            finished[seed] = _folder_of(outcome)
    return finished, outcomes


def _folder_of(outcome: Outcome) -> RunFolder:
    return RunFolder(Path(str(outcome.folder)))


def _with_chosen_methods(cell: PlannedCell, run: RunFolder) -> list[str]:
    """The cell's overrides. A blend keeps only the methods that this run of it chose, since the others cost time."""
    overrides = list(cell.cell.overrides)
    named = [word for word in overrides if key_of(word) == "method.among"]
    if not named or not (run.path / BLEND_FILE).exists():
        return overrides
    chosen = {part["method"] for part in read_json(run.path / BLEND_FILE)}
    among = values_of(named[-1])[0]
    if not isinstance(among, list):
        return overrides
    # An entry is a method's name, which overrides of its own may follow.
    entries = [entry for entry in among if words(str(entry))[0] in chosen]
    if not entries:
        return overrides
    others = [word for word in overrides if word not in named]
    listed = ",".join(quoted(entry) for entry in entries)
    return [*others, f"method.among=[{listed}]"]


def _rows_learned(run: Run, seeds: Sequence[int], refit: bool) -> int:
    """How many rows are training rows for at least one of these seeds."""
    dataset = run.config.dataset
    splits = [dataset.split(run.corpus, seed) for seed in seeds]
    if refit:
        trained = [dataset.refit_rows(run.corpus, rows) for rows in splits]
    else:
        trained = [rows["train"] for rows in splits]
    return len(np.unique(np.concatenate(trained)))
