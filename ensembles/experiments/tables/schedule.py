"""The runs that a request still lacks, and the order in which to train them. It needs no torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ensembles.experiments.tables.request import Bundle, Request
from ensembles.experiments.tables.spec import Table

HEADLINE = "headline"


class Slot(NamedTuple):
    """One run: an experiment's key, and a seed."""

    key: str
    seed: int


@dataclass(frozen=True)
class Backlog:
    """What is known of a request before anything trains."""

    request: Request
    pending: frozenset[Slot]
    lacking: Mapping[str, str] = field(default_factory=dict)
    """These experiments cannot read their data or their pretrained weights, for these reasons."""
    subsets: Sequence[str] = ()
    """The local copies of these data sets are not the whole."""
    outdated: Sequence[str] = ()
    """These experiments have records of other settings, data or search."""
    timed: Mapping[str, float] = field(default_factory=dict)
    """For a user's experiments, these are the seconds of one run, from a few steps that were timed here."""
    checked: bool = True
    """It is false if the records were taken as they are, and not compared with today's settings and data."""

    def cost(self, slots: Sequence[Slot]) -> float:
        """Roughly the seconds that these runs take."""
        return sum(self._seconds_per_run(slot.key) for slot in slots)

    def _seconds_per_run(self, key: str) -> float:
        timed = self.timed.get(key)
        if timed:
            return timed
        return self.request.wanted[key].cost

    def slots(self, table: Table | None = None) -> list[Slot]:
        """The runs that one table asks for, or all tables, be they pending or not."""
        slots = []
        for key, wanted in self.request.wanted.items():
            seeds: Collection[int]
            if table:
                seeds = wanted.seeds_by_table.get(table.name, ())
            else:
                seeds = wanted.seeds
            slots += [Slot(key, seed) for seed in sorted(seeds)]
        return slots

    def headline(self) -> list[Slot]:
        return [slot for slot in self.slots() if slot.seed in self.request.wanted[slot.key].headline_seeds]

    def tables(self) -> list[Table]:
        """The tables in the order of their budget, and then from the cheapest on."""
        order = self.request.budget.order

        def rank(table: Table) -> tuple[int, float]:
            if table.name in order:
                position = order.index(table.name)
            else:
                position = len(order)  # After all that the budget lists.
            pending = [slot for slot in self.slots(table) if slot in self.pending]
            return position, self.cost(pending)

        return sorted(self.request.tables, key=rank)

    def stages(self) -> list[tuple[str, list[Slot]]]:
        """The pending runs, each once: those of the headline, and then those that each table adds."""
        slots_by_name = [(HEADLINE, self.headline())]
        for table in self.tables():
            slots_by_name.append((table.name, self.slots(table)))

        unassigned = set(self.pending)
        stages = []
        for name, slots in slots_by_name:
            added = [slot for slot in slots if slot in unassigned]
            unassigned.difference_update(added)
            if added:
                added.sort(key=self._training_order)
                stages.append((name, added))
        return stages

    def _training_order(self, slot: Slot) -> tuple[int, Bundle, float]:
        """Seed by seed across the data sets, so that a campaign that stops early has whole pairs everywhere.

        The cheapest run of a bundle goes first, which lets the deep ensemble take the single model as a member.
        """
        wanted = self.request.wanted[slot.key]
        return slot.seed, wanted.bundle(slot.seed), self.cost([slot])
