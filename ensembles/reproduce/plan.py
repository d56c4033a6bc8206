"""Which runs some tables need, which of them are finished or lack data, and in what order to train the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ensembles.cli import compose
from ensembles.config import RunConfig, parse_config
from ensembles.console import duration, progress
from ensembles.errors import MissingData, UserError
from ensembles.report.summary import Summary, print_summary
from ensembles.reproduce import estimate
from ensembles.reproduce.job import Job, described
from ensembles.reproduce.records import FORMAT, Entry, Records, identity
from ensembles.reproduce.spec import Budget, Cell, Table, matches, needed_cells, settings_of
from ensembles.run import Run
from ensembles.store.atomic import read_json
from ensembles.store.digest import digest
from ensembles.tuning.search import Search


@dataclass(frozen=True)
class Request:
    budget: Budget
    tables: Sequence[Table]
    overrides: Sequence[str] = ()
    """For every run: where it trains, and on which files."""
    trials: int | None = None
    only: str = ""
    optional: bool = False
    missing_only: bool = False

    def cells(self, table: Table) -> Iterator[Cell]:
        for cell in needed_cells(table, self.budget):
            if (self.optional or not cell.optional) and matches(settings_of(cell.experiments[0]), self.only):
                yield cell

    def experiments(self, cell: Cell) -> tuple[str, ...]:
        return cell.experiments if self.optional else cell.needed


@dataclass(eq=False)
class Experiment:
    """Runs that differ in their seed alone."""

    key: str
    request: Request
    seeds: list[int]
    trials: int
    gate_trials: int | None = None
    stored: dict[int, Entry] = field(default_factory=dict)
    """Records, by seed, that count as finished as long as they are of today's settings, data and search."""
    failed: set[int] = field(default_factory=set)
    """Seeds that are not to be tried again."""
    setting: str | None = None
    """The hash of its settings, data and number of trials. None while its files are missing."""
    tuning: dict[str, Any] | None = None
    """Its search, as its records describe it."""
    obstacle: UserError | None = None
    run_seconds: float = 0.0

    def __post_init__(self) -> None:
        self.overrides = [*self.key.split(), f"budget={self.request.budget.name}", *self.request.overrides]
        self.values = compose(self.overrides)
        self.config = parse_config(self.values)
        self._redrawn = False

    def locate(self, download: bool) -> None:
        """Read its data and pretrained weights."""
        examples = None
        try:
            run = Run.of(self.config, download)
            self.setting, self.obstacle = digest(run.group, self.trials)[:12], None
            if self.trials:
                self.tuning = described(Search.of(self.overrides, base_first=True), self.trials, self.gate_trials)
            examples, self._redrawn = len(self.config.dataset.split(run.corpus, 0)["train"]), run.redraws_test_set
        except UserError as error:
            self.obstacle = error
        self.run_seconds = estimate.seconds(self.config, examples) if self.pending else 0.0

    @property
    def downloadable(self) -> bool:
        return isinstance(self.obstacle, MissingData) and self.obstacle.downloadable

    @property
    def identity(self) -> str:
        return identity({"setting": self.setting, "tuning": self.tuning})

    def file(self, seed: int) -> Path:
        return self.config.runs.absolute() / "reproduce" / f"{self.identity}-{seed}.json"

    @property
    def outdated(self) -> set[int]:
        """The seeds whose records are of other settings. Without the data, nobody can tell, and none are."""
        return {seed for seed, entry in self.stored.items() if self.setting and identity(entry) != self.identity}

    @property
    def pending(self) -> list[int]:
        settled = self.failed | (self.stored.keys() - self.outdated)
        return [seed for seed in self.seeds if seed not in settled and not self.file(seed).exists()]

    @property
    def seconds(self) -> float:
        searches = len(self.pending) if self._redrawn else min(len(self.pending), 1)
        return (len(self.pending) + searches * self.trials) * self.run_seconds

    def job(self, seed: int) -> Job:
        values, keep = self.values | {"seed": seed}, self.request.budget.keep_runs
        return Job(self.overrides, values, self.trials, keep, str(self.file(seed)), self.gate_trials)

    def entries(self) -> list[Entry]:
        """Of its finished runs."""
        files = [path for seed in self.seeds if (path := self.file(seed)).exists()]
        shared = {"format": FORMAT, "experiment": self.key, "setting": self.setting}
        return [shared | read_json(path) | {"reductions": self._reductions} for path in files]

    @cached_property
    def _reductions(self) -> list[str]:
        """How its settings differ from the paper budget's."""
        if self.request.budget.name == "paper" or self.config.dataset.stand_in:
            return []
        paper, ours = _used(parse_config(compose(self.key.split()))), _used(self.config)
        return [
            f"{key}={_shown(value)} ({_shown(paper.get(key))})"
            for key, value in ours.items()
            if value != paper.get(key)
        ]


def _used(config: RunConfig) -> dict[str, Any]:
    """The settings that a run uses, by their dotted names."""

    def flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from flat(f"{name}.{key}", item)
        else:
            yield name.replace("method.encoder.", "gate_encoder."), value

    return dict(
        pair
        for group in config.setting()
        if group != "precision"
        for pair in flat(group, getattr(config, group).dump())
    )


def _shown(value: Any) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()


class Plan:
    def __init__(self, request: Request, records: Records) -> None:
        self.request = request
        wanted: dict[str, tuple[list[int], int]] = {}
        keys: dict[str, list[str]] = {}
        gate_limits: dict[str, int | None] = {}
        for table in request.tables:
            chosen = list(request.cells(table)) if table.trains else []
            keys[table.name] = list(dict.fromkeys(key for cell in chosen for key in request.experiments(cell)))
            for cell in chosen:
                for key in request.experiments(cell):
                    seeds, trials = wanted.get(key, ([], 0))
                    wanted[key] = sorted({*seeds, *cell.seeds}), max(trials, cell.trials)
                    gate_limits[key] = cell.most_gate_trials
        self.experiments: dict[str, Experiment] = {}
        with progress("Planning", len(wanted)) as bar:
            for key in sorted(wanted, key=lambda key: settings_of(key)["dataset"]):  # So that each corpus is read once.
                seeds, trials = wanted[key]
                stored = records.entries.get(key, {}) if request.missing_only else {}
                trials, gate_trials = (trials, gate_limits[key]) if request.trials is None else (request.trials, None)
                experiment = Experiment(key, request, seeds, trials, gate_trials, stored)
                experiment.locate(download=False)
                self.experiments[key] = experiment
                bar.advance()
        self.tables = {name: [self.experiments[key] for key in some] for name, some in keys.items()}

    def order(self) -> list[tuple[Table, float]]:
        """Cheapest first, each with the time that it adds to those before it."""
        left, counted, ordered = list(self.request.tables), set[Experiment](), []

        def cost(table: Table) -> float:
            return sum(each.seconds for each in self.tables[table.name] if each not in counted)

        while left:
            left.sort(key=cost)
            ordered.append((table := left.pop(0), cost(table)))
            counted.update(self.tables[table.name])
        return ordered

    def show(self) -> None:
        def counts(some: Sequence[Experiment]) -> list[str]:
            runs, pending = sum(len(each.seeds) for each in some), sum(len(each.pending) for each in some)
            lacking = sum(len(each.pending) for each in some if each.obstacle)
            trials = ", ".join(str(count or "untuned") for count in sorted({each.trials for each in some}))
            return [str(runs), str(runs - pending), str(lacking), trials]

        order = self.order()
        rows = [[table.name, *counts(self.tables[table.name]), duration(seconds)] for table, seconds in order]
        everything = list(self.experiments.values())
        rows.append(["all, each run once", *counts(everything), duration(sum(seconds for _, seconds in order))])
        header = ["table", "runs", "finished", "lack data", "tuning trials", "time, roughly"]
        print_summary(Summary(header, rows), f"The plan at budget={self.request.budget.name}, for one job at a time")
        lacking = {str(each.obstacle): None for each in everything if each.obstacle and each.pending}
        if lacking:
            print("\nLacking; `ensembles data` downloads what it can:")
        for message in lacking:
            print("  " + message.replace("\n", "\n    "))
        if outdated := [each.key for each in everything if each.outdated]:
            print("\nRecorded with other settings, data or search, and so not finished:\n  " + "\n  ".join(outdated))
        print(flush=True)
