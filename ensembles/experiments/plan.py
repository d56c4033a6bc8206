"""The one planner: it checks cells, finds their finished runs in the run folders, and launches the rest."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from ensembles.config.application import SWEPT_SEEDS
from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.launchers import device_on_cluster, on_a_cluster
from ensembles.config.overrides import family_of, setting
from ensembles.core.console import progress, warn
from ensembles.core.errors import UserError
from ensembles.experiments import estimate
from ensembles.experiments.cells import Cell
from ensembles.experiments.job import Job
from ensembles.experiments.launch import Launch
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.records import SearchFacts
from ensembles.experiments.tables.recording import Recording
from ensembles.experiments.tuning.search import Search
from ensembles.run import Run, RunConfig
from ensembles.store.atomic import write_json
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE
from ensembles.training.acceleration import Precision
from ensembles.training.devices import resolve_device

FOR_THE_LAUNCH = ("launcher", "hydra", "runs_dir", "device", "jobs_per_gpu")
"""The launch itself needs the overrides of these keys. All others reach the jobs in their files."""


class PlannedCell:
    """A cell with its checked settings, and with what has become of each seed."""

    def __init__(self, cell: Cell, swept: tuple[str, ...] = ()) -> None:
        self.cell = cell
        self.planned_at = time.time()
        self.swept = swept
        """The overrides in which it differs from the other cells of its plan."""
        overrides: Sequence[str] = cell.overrides
        if cell.seeds:
            overrides = self.overrides_of(cell.seeds[0])
        self.values = compose(overrides)
        self.config = parse_config(self.values)
        self.here, self.precision = _for_planning(self.config, cell.overrides)
        """A cluster's login node may lack the jobs' device. So `here` is the config with a device of this machine,
        and `precision` is what the jobs are expected to choose."""
        self.finished: dict[int, Outcome] = {}
        self.settled: set[int] = set()
        """These seeds need no job although they have no run folder: they have failed, or are recorded elsewhere."""
        self.obstacle: UserError | None = None
        """It says why the data or the pretrained weights could not be read. Until they are, the rest is unknown."""
        self.group: str | None = None
        self.search: SearchFacts | None = None
        self.search_folder: Path | None = None
        self.recording: Recording | None = None
        self.redrawn = False
        """Whether each seed draws its own test set."""
        self.examples = 0
        """The size of its training split."""
        self.outdated_source = False
        """Whether any of its finished runs began with other source code than today's."""

    def locate(self, download: bool) -> None:
        """Read the cell's data and pretrained weights, on which its runs' folders depend, and look for those."""
        search = None
        try:
            config = self.here.replace(precision=self.precision)
            run = Run.of(config, download)
            if self.cell.tuning:
                overrides = [*self.cell.overrides, f"precision={self.precision}"]
                search = Search.of(overrides, self.cell.tuning, run.config.device)
        except UserError as error:
            self.obstacle = error
            return

        self.obstacle = None
        self.group = run.group
        if search:
            self.search = search.facts()
            self.search_folder = search.folder
        self.redrawn = run.redraws_test_set
        rows_by_split = run.config.dataset.split(run.corpus, 0)  # Seed 0's split stands for all.
        self.examples = len(rows_by_split["train"])

        if self.config.force:  # Every seed is trained anew.
            return
        for seed in self.cell.seeds:
            with suppress(UserError):  # A damaged run gets a job, which names the file.
                self._find(run, search, seed)

    def _find(self, run: Run, search: Search | None, seed: int) -> None:
        """Count a seed as finished if all that its job would do is stored."""
        outcome = Outcome(overrides=self.overrides_of(seed))
        config = run.config.replace(seed=seed)
        if search:
            outcome.tuned = search.stored(seed)
            if outcome.tuned is None:
                return
            config = search.config(seed, outcome.tuned)
        if not search or search.tuning.then_train:
            run = replace(run, config=config)
            record = run.folder.finished()
            run.folder.check(record, [DESCRIPTION_FILE, PREDICTIONS_FILE])
            if run.is_behind_its_parts(record):
                return
            outcome.folder = str(run.folder.path)
            if record["environment"]["source"] != run.source:
                self.outdated_source = True
        self.finished[seed] = outcome

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds that need a result. Where the test set is fixed, a cell that only searches does so once."""
        only_searches = self.cell.tuning and not self.cell.tuning.then_train
        if only_searches and not self.redrawn:
            return self.cell.seeds[:1]
        return self.cell.seeds

    @property
    def pending(self) -> list[int]:
        return [seed for seed in self.seeds if seed not in self.finished and seed not in self.settled]

    @cached_property
    def run_seconds(self) -> float:
        return estimate.seconds(self.here, self.examples)

    @property
    def seconds(self) -> float:
        """Roughly how long the pending runs and their searches take here."""
        if not self.pending:  # This spares timing the network.
            return 0
        trainings = len(self.pending)
        if self.cell.tuning:
            searches = len(self.pending) if self.redrawn else 1
            trainings += searches * self.cell.tuning.trials
        return trainings * self.run_seconds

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


def _for_planning(config: RunConfig, overrides: Sequence[str]) -> tuple[RunConfig, Precision | Literal["auto"]]:
    """A config that works on this machine, and the `precision` that gives its runs the same names as the jobs'.

    A cluster's GPUs are taken to have bfloat16. The jobs still choose for themselves, which `follow_jobs` notices.
    """
    if not on_a_cluster(overrides):
        resolve_device(config.device)  # This refuses a device that the machine lacks.
        return config, config.precision
    on_gpus = device_on_cluster(config.device, overrides) == "cuda"
    precision = config.precision
    if precision == "auto" and on_gpus and config.backbone.suits_bfloat16:
        precision = "bfloat16"
    return config.replace(device="cpu"), precision


def plan(cells: Sequence[Cell], download: bool = True) -> list[PlannedCell]:
    """Check every cell's settings, and only then read any data. Cells on the same data should follow one another."""
    planned_cells = []
    with progress("Planning", 2 * len(cells)) as bar:
        for cell in cells:
            planned_cells.append(_checked(cell, cells))
            bar.advance()
        for planned in planned_cells:
            planned.locate(download)
            bar.advance()
    if any(planned.outdated_source for planned in planned_cells):
        warn("The source code has changed since some of the finished runs began.")
    return planned_cells


def _checked(cell: Cell, all_cells: Sequence[Cell]) -> PlannedCell:
    """The cell with its checked settings. An error says which of all the cells it is about."""
    swept = []
    for override in cell.overrides:
        if any(override not in other.overrides for other in all_cells):
            swept.append(override)
    try:
        return PlannedCell(cell, tuple(swept))
    except UserError as error:
        cell_name = " ".join(swept)
        if cell_name in str(error):
            raise
        raise UserError(f"With {cell_name}: {error}") from error


def require_data(cells: Iterable[PlannedCell]) -> None:
    """Raise the first obstacle that any cell has, which spares every job the same error."""
    for planned in cells:
        if planned.obstacle:
            raise planned.obstacle


def launch(cells: Sequence[PlannedCell], deadline: float | None = None) -> list[Outcome]:
    """Launch the pending seeds of the cells that have their data."""
    waiting = []
    for planned in cells:
        if not planned.obstacle:
            waiting += [(planned, seed) for seed in planned.pending]
    return launch_runs(waiting, deadline)


def launch_runs(
    waiting: Sequence[tuple[PlannedCell, int]],
    deadline: float | None = None,
    on_end: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Launch these seeds of these cells, in this order. The cells learn what finished, even after Ctrl-C."""
    if not waiting:
        return []
    first_cell, _ = waiting[0]

    # Hydra sweeps over grids alone. So each job goes into a numbered file, and the sweep is over the numbers.
    folder = first_cell.config.runs.absolute() / ".sweeps" / f"plan-{uuid.uuid4().hex}"
    for number, (planned, seed) in enumerate(waiting):
        job = planned.job(seed, deadline)
        write_json(folder / f"{number}.json", job.dump())
    shared = [word for word in first_cell.cell.overrides if family_of(word) in FOR_THE_LAUNCH]
    job_folder = setting("+planned.folder", str(folder))
    job_numbers = f"+planned.job=range({len(waiting)})"
    arguments = ["--multirun", *shared, job_folder, job_numbers]

    sweep = Launch(on_end)
    try:
        sweep.run(arguments)
        shutil.rmtree(folder)  # After an interrupt, a cluster's jobs may still need their files.
    finally:
        outcomes = {tuple(outcome.overrides): outcome for outcome in sweep.outcomes()}
        for planned, seed in waiting:
            overrides = tuple(planned.overrides_of(seed))
            outcome = outcomes.get(overrides)
            if outcome and not outcome.error:
                planned.finished[seed] = outcome
    for planned, seed in waiting:
        if seed not in planned.finished:  # It has failed, and is not launched again.
            planned.settled.add(seed)
    return list(outcomes.values())
