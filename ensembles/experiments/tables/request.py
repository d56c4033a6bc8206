"""From some tables, and the flags that choose among their cells, to the runs that are wanted. It needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ensembles.config.overrides import matches, settings_of, words
from ensembles.experiments.cells import Cell, Tuning, take_seeds
from ensembles.experiments.tables import work
from ensembles.experiments.tables.cells import TableCell, cells, needed_cells, overrides_of
from ensembles.experiments.tables.loading import load_table, table_names
from ensembles.experiments.tables.spec import Budget, Table

Bundle = tuple[str, str, int]
"""A data set, a backbone and a seed."""


@dataclass(frozen=True)
class Shard:
    number: int
    """It is counted from 1."""
    count: int


@dataclass
class Wanted:
    """An experiment that a request asks for, however many tables show it."""

    key: str
    example: TableCell
    """This is one of the cells that it fills."""
    tuning: Tuning | None = None
    seeds_by_table: dict[str, set[int]] = field(default_factory=dict)
    headline_seeds: set[int] = field(default_factory=set)

    @property
    def seeds(self) -> list[int]:
        seeds: set[int] = set()
        for seeds_of_table in self.seeds_by_table.values():
            seeds |= seeds_of_table
        return sorted(seeds)

    @property
    def trials(self) -> int:
        return self.tuning.trials if self.tuning else 0

    @property
    def trainings(self) -> int:
        """How many trainings one run takes, with its tuning."""
        return 1 + self.trials

    @property
    def cost(self) -> float:
        """Roughly the seconds of one run. It follows from the configs alone, and so is the same on every machine."""
        seconds = self.example.seconds
        if not seconds:
            seconds = work.gpu_seconds(self.example.budget, self.key)
        if not seconds:  # Without any estimate, all trainings count alike.
            seconds = 1.0
        return self.trainings * seconds

    def bundle(self, seed: int) -> Bundle:
        """Runs with the same bundle may share members, and are compared as pairs, so one machine trains them all."""
        backbone = str(self.example.settings.get("backbone", ""))
        return self.example.dataset, backbone, seed


@dataclass(frozen=True)
class Request:
    """The part of some tables that is to be trained."""

    budget: Budget
    tables: Sequence[Table]
    overrides: Sequence[str] = ()
    """Every run gets these, which say where it trains and where its files are."""
    trials: int | None = None
    only: str = ""
    optional: bool = False
    most_seeds: int | None = None
    """With a number, only that many of each cell's seeds are trained, from the first on."""
    exact: bool = False
    """With it, `only` is not a filter: it gives all the overrides of one experiment."""
    headline: bool = False
    shard: Shard | None = None

    def cells(self, table: Table) -> Iterator[TableCell]:
        return (cell for cell in needed_cells(table, self.budget) if self._keys(cell))

    @cached_property
    def wanted(self) -> dict[str, Wanted]:
        """The experiments by the key of their records. Those on one data set follow each other."""
        found: dict[str, Wanted] = {}
        for table in self.tables:
            if not table.trains:
                continue
            for cell in self.cells(table):
                for key in self._keys(cell):
                    if key not in found:
                        found[key] = Wanted(key, cell)
                    self._add(found[key], cell)
        if self.shard:
            _keep_shard(list(found.values()), self.shard)
        keys = sorted(found, key=lambda key: found[key].example.dataset)
        return {key: found[key] for key in keys if found[key].seeds}

    def engine_cell(self, wanted: Wanted) -> Cell:
        """The experiment as the planner takes it."""
        overrides = (*overrides_of(wanted.key), *self.budget.overrides, *self.overrides)
        return Cell(overrides, tuple(wanted.seeds), wanted.tuning)

    @cached_property
    def nested_sizes(self) -> dict[str, list[int]]:
        """For each experiment, how many of its first members some table shows, be that table requested or not."""
        sizes: dict[str, set[int]] = {}
        for name in table_names(self.budget.config_dir):
            table = load_table(name, self.budget.config_dir)
            if not any(column.members for column in table.columns):
                continue
            for cell in cells(table, self.budget):
                if cell.row.nested and cell.column.members:
                    for key in cell.experiments:
                        sizes.setdefault(key, set()).add(cell.column.members)
        return {key: sorted(sizes[key]) for key in sizes}

    def _keys(self, cell: TableCell) -> Sequence[str]:
        """The cell's experiments that are asked for."""
        filters, _ = take_seeds(words(self.only))
        if self.headline and not cell.headline:
            return []
        if self.exact:
            return [key for key in cell.experiments if settings_of(key) == settings_of(*filters)]
        if not matches(cell.settings, filters):
            return []
        if self.optional:
            return cell.experiments
        if cell.optional:
            return []
        return cell.needed

    def _seeds(self, cell: TableCell) -> set[int]:
        """The cell's seeds that are asked for."""
        _, listed = take_seeds(words(self.only))
        seeds = set(cell.seeds[: self.most_seeds])
        if not listed:
            return seeds
        if self.exact:  # One experiment may get further seeds than its table has.
            return set(listed)
        return seeds.intersection(listed)

    def _add(self, wanted: Wanted, cell: TableCell) -> None:
        """Let an experiment serve one more cell: with the seeds of both, and the longer of their searches."""
        seeds = self._seeds(cell)
        wanted.seeds_by_table.setdefault(cell.table.name, set()).update(seeds)
        if cell.headline:
            wanted.headline_seeds.update(seeds)
        if self.trials is None:
            tuning = Tuning(trials=cell.trials, gate_trials=cell.most_gate_trials)
        else:
            tuning = Tuning(trials=self.trials)
        if tuning.trials > wanted.trials:
            wanted.tuning = tuning


def _keep_shard(experiments: Sequence[Wanted], shard: Shard) -> None:
    """Take the other shards' seeds away."""
    costs = _bundle_costs(experiments)
    our_bundles = _bundles_of(shard, costs)
    for wanted in experiments:
        kept = {seed for seed in wanted.seeds if wanted.bundle(seed) in our_bundles}
        wanted.headline_seeds &= kept
        for seeds in wanted.seeds_by_table.values():
            seeds.intersection_update(kept)


def _bundle_costs(experiments: Sequence[Wanted]) -> dict[Bundle, float]:
    costs: dict[Bundle, float] = {}
    # The order is fixed, so that every machine rounds the sums alike and arrives at the same shards.
    for wanted in sorted(experiments, key=lambda wanted: wanted.key):
        for seed in wanted.seeds:
            bundle = wanted.bundle(seed)
            costs[bundle] = costs.get(bundle, 0.0) + wanted.cost
    return costs


def _bundles_of(shard: Shard, costs: dict[Bundle, float]) -> set[Bundle]:
    """This shard's bundles. From the costliest on, each bundle goes to the shard that has the least work so far."""
    loads = [0.0] * min(shard.count, len(costs))
    costliest_first = sorted(costs, key=lambda bundle: (-costs[bundle], bundle))
    bundles = set()
    for bundle in costliest_first:
        lightest = loads.index(min(loads))
        loads[lightest] += costs[bundle]
        if lightest + 1 == shard.number:  # Shards are counted from 1.
            bundles.add(bundle)
    return bundles
