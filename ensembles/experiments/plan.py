"""The one planner: it checks cells, finds their finished runs in the run folders, and launches the rest."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ensembles.config.application import SWEPT_SEEDS
from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.overrides import family_of, setting
from ensembles.core.console import progress, warn
from ensembles.core.errors import UserError
from ensembles.experiments import estimate
from ensembles.experiments.cells import Cell
from ensembles.experiments.cluster import for_planning
from ensembles.experiments.job import Job
from ensembles.experiments.launch import Launch
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.records import SearchFacts
from ensembles.experiments.tables.recording import Recording
from ensembles.experiments.tuning.search import Search
from ensembles.run import Run, RunConfig
from ensembles.store.atomic import write_json
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE

FOR_THE_LAUNCH = ("launcher", "hydra", "runs_dir", "device", "jobs_per_gpu")


class PlannedCell:
    """A cell with its checked settings, and with what has become of each seed."""

    def __init__(self, cell: Cell, swept: tuple[str, ...] = ()) -> None:
        self.cell = cell
        self.planned_at = time.time()
        self.swept = swept
        """These of its overrides tell it from the other cells of its plan."""
        self.values = compose([*cell.overrides, *(f"seed={seed}" for seed in cell.seeds[:1])])
        self.config = parse_config(self.values)
        self.here, self.precision = for_planning(self.config, cell.overrides)
        """A cluster's login node may lack the jobs' device. `here` has one of its own, and `precision` is theirs."""
        self.finished: dict[int, Outcome] = {}
        self.settled: set[int] = set()
        """These seeds need no job although they have no run folder: they have failed, or are recorded elsewhere."""
        self.obstacle: UserError | None = None
        """It says why the data or the pretrained weights could not be read. Until they are, the rest is unknown."""
        self.group: str | None = None
        self.search: SearchFacts | None = None
        self.search_folder: Path | None = None
        self.recording: Recording | None = None
        self.redrawn, self.examples, self.outdated_source = False, 0, False

    def locate(self, download: bool) -> None:
        """Read the cell's data and pretrained weights, on which its runs' folders depend, and look for those."""
        try:
            run, tuning = Run.of(self.here.replace(precision=self.precision), download), self.cell.tuning
            overrides = [*self.cell.overrides, f"precision={self.precision}"]
            search = Search.of(overrides, tuning, run.config.device) if tuning else None
        except UserError as error:
            self.obstacle = error
            return
        self.obstacle, self.group, self.search = None, run.group, search.facts() if search else None
        self.search_folder = search.folder if search else None
        self.redrawn, self.examples = run.redraws_test_set, len(run.config.dataset.split(run.corpus, 0)["train"])
        for seed in () if self.config.force else self.cell.seeds:
            with suppress(UserError):  # A damaged run gets a job, which names the file.
                self._find(run, search, seed)

    def _find(self, run: Run, search: Search | None, seed: int) -> None:
        outcome, config = Outcome(overrides=self.overrides_of(seed)), run.config.replace(seed=seed)
        if search:
            if not (tuned := search.stored(seed)):
                return
            outcome.tuned, config = tuned, search.config(seed, tuned)
        if not search or search.tuning.then_train:
            run = replace(run, config=config)
            run.folder.check(record := run.folder.finished(), [DESCRIPTION_FILE, PREDICTIONS_FILE])
            if run.is_behind_its_parts(record):
                return
            outcome.folder = str(run.folder.path)
            self.outdated_source |= record["environment"]["source"] != run.source
        self.finished[seed] = outcome

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds that need a result. Where the test set is fixed, a cell that only searches does so once."""
        once = self.cell.tuning and not self.cell.tuning.then_train and not self.redrawn
        return self.cell.seeds[:1] if once else self.cell.seeds

    @property
    def pending(self) -> list[int]:
        return [seed for seed in self.seeds if seed not in self.finished and seed not in self.settled]

    @cached_property
    def run_seconds(self) -> float:
        return estimate.seconds(self.here, self.examples or None)

    @property
    def seconds(self) -> float:
        """Roughly how long the pending runs and their searches take here."""
        searches, tuning = len(self.pending) if self.redrawn else 1, self.cell.tuning
        return (
            (len(self.pending) + searches * (tuning.trials if tuning else 0)) * self.run_seconds if self.pending else 0
        )

    def job(self, seed: int, deadline: float | None = None) -> Job:
        values = self.values | {"seed": seed, SWEPT_SEEDS: self.pending}
        return Job(
            overrides=self.overrides_of(seed),
            values=values,
            swept=self.swept,
            tuning=self.cell.tuning,
            deadline=deadline,
            planned_at=self.planned_at,
            recording=self.recording,
        )

    def overrides_of(self, seed: int) -> list[str]:
        return [*self.cell.overrides, f"seed={seed}"]


def plan(cells: Sequence[Cell], download: bool = True) -> list[PlannedCell]:
    """Check every cell's settings, and only then read any data. Cells on the same data should follow one another."""
    planned = []
    with progress("Planning", 2 * len(cells)) as bar:
        for cell in cells:
            swept = tuple(word for word in cell.overrides if not all(word in other.overrides for other in cells))
            try:
                planned.append(PlannedCell(cell, swept))
            except UserError as error:
                own = " ".join(swept)
                if own in str(error):
                    raise
                raise UserError(f"With {own}: {error}") from error
            bar.advance()
        for each in planned:
            each.locate(download)
            bar.advance()
    if any(each.outdated_source for each in planned):
        warn("The source code has changed since some of the finished runs began.")
    return planned


def require_data(cells: Iterable[PlannedCell]) -> None:
    """Raise the first cell's obstacle, which spares every job the same error."""
    for each in cells:
        if each.obstacle:
            raise each.obstacle


def launch(cells: Sequence[PlannedCell], deadline: float | None = None) -> list[Outcome]:
    """Launch the pending seeds of the cells that have their data."""
    return launch_runs([(cell, seed) for cell in cells if not cell.obstacle for seed in cell.pending], deadline)


def launch_runs(
    waiting: Sequence[tuple[PlannedCell, int]],
    deadline: float | None = None,
    on_end: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Launch these seeds of these cells, in this order. The cells learn what finished, even after Ctrl-C."""
    if not waiting:
        return []
    first: RunConfig = waiting[0][0].config
    folder, jobs = first.runs.absolute() / ".sweeps" / f"plan-{uuid.uuid4().hex}", Launch(on_end)
    for number, (each, seed) in enumerate(waiting):
        write_json(folder / f"{number}.json", each.job(seed, deadline).dump())
    shared = [word for word in waiting[0][0].cell.overrides if family_of(word) in FOR_THE_LAUNCH]
    try:
        jobs.run(
            ["--multirun", *shared, setting("+planned.folder", str(folder)), f"+planned.job=range({len(waiting)})"]
        )
        shutil.rmtree(folder)  # After an interrupt, a cluster's jobs may still need their files.
    finally:
        outcomes = {tuple(outcome.overrides): outcome for outcome in jobs.outcomes()}
        for each, seed in waiting:
            if (outcome := outcomes.get(tuple(each.overrides_of(seed)))) and not outcome.error:
                each.finished[seed] = outcome
    for each, seed in waiting:
        each.settled |= {seed} - each.finished.keys()
    return list(outcomes.values())
