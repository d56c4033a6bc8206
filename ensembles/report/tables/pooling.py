"""One answer for each claim: its differences, one for each data set, pooled over all tables of a paper."""

import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ensembles.core.errors import UserError
from ensembles.core.metric_table import in_target_units, metric_title, sign
from ensembles.experiments.records import lacks_parts
from ensembles.experiments.tables.cells import TableCell
from ensembles.experiments.tables.spec import Claim, Pool
from ensembles.report.statistics import FEWEST_SEEDS, Difference, Pairs, averaged, pairs_of, pooled, tested
from ensembles.report.tables.claims import Comparison, comparisons, control_of, distinct, name_of_difference
from ensembles.report.tables.lists import grouped, unique, with_commas
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.numbers import PER_CENT


@dataclass(frozen=True)
class Share:
    """What one data set adds to a claim: the mean over its networks, in one metric and at one budget."""

    networks: Sequence[Comparison]

    @property
    def cell(self) -> TableCell:
        return self.networks[0].more.cell

    @cached_property
    def _pairs(self) -> list[tuple[Comparison, Pairs]]:
        """The networks that count, on the planned seeds alone. One with too few seeds waits, if another has enough."""
        measured = []
        for comparison in self.networks:
            seeds = planned_seeds(comparison)
            records = {seed: record for seed, record in comparison.more.records.items() if seed in seeds}
            on_planned_seeds = replace(comparison.more, records=records)
            pairs = pairs_of(on_planned_seeds, comparison.less)
            if pairs:
                measured.append((comparison, pairs))
        enough = [(comparison, pairs) for comparison, pairs in measured if len(pairs.differences) >= FEWEST_SEEDS]
        if enough:
            return enough
        return measured

    @property
    def used(self) -> list[Comparison]:
        """The networks that the difference comes from."""
        return [comparison for comparison, _ in self._pairs]

    @cached_property
    def difference(self) -> Difference | None:
        if not self._pairs:
            return None
        by_network = [pairs for _, pairs in self._pairs]
        return tested(averaged(by_network))

    @property
    def is_tested(self) -> bool:
        return self.difference is not None and self.difference.interval is not None

    @property
    def effect(self) -> float | None:
        """The mean published difference of the networks that count. A network that we add takes that of the paper's."""
        for networks in (self.used, self.networks):
            effects = [comparison.effect for comparison in networks if comparison.effect is not None]
            if effects:
                return statistics.fmean(effects)
        return None

    @property
    def reduced(self) -> bool:
        return any(comparison.reduced for comparison in self.used)

    @property
    def missing_runs(self) -> set[tuple[str, int]]:
        """The experiments and seeds that are planned for it, and have no record with all that a verdict needs."""
        missing = set()
        for comparison in self.networks:
            for side in (comparison.more, comparison.less):
                if side.cell.optional and not side.records:  # Nobody has asked for it.
                    continue
                for experiment in side.cell.needed:
                    stored = comparison.filled.records.stored.get(experiment, {})
                    done = {seed for seed, record in stored.items() if not lacks_parts(record)}
                    missing |= {(experiment, seed) for seed in planned_seeds(comparison) - done}
        return missing


def planned_seeds(comparison: Comparison) -> set[int]:
    return set(comparison.more.cell.seeds) & set(comparison.less.cell.seeds)


@dataclass(frozen=True)
class PooledClaim:
    """One claim against one rival, in one variant."""

    claim: Claim
    shares: Sequence[Share]
    """Each data set that the claim is about has one, measured or not."""
    qualifier: str = ""
    """Where a claim has several answers, in several metrics or units, this tells them apart."""

    @property
    def first(self) -> Comparison:
        return self.shares[0].networks[0]

    @property
    def comparisons(self) -> list[Comparison]:
        """Those of all its data sets and networks, measured or not."""
        return [comparison for share in self.shares for comparison in share.networks]

    @property
    def sign(self) -> int:
        return sign(self.first.more.metric)

    @property
    def name(self) -> str:
        """What is compared, such as "SANE, best reading − Single model"."""
        sides = name_of_difference(self.comparisons)
        return with_commas(sides, self.first.more.cell.block.variant, self.qualifier)

    @property
    def counted(self) -> list[Share]:
        """The data sets with enough seeds for a test or, while none has, those with any."""
        with_enough_seeds = [share for share in self.shares if share.is_tested]
        if with_enough_seeds:
            return with_enough_seeds
        return [share for share in self.shares if share.used]

    @cached_property
    def difference(self) -> Difference | None:
        differences = [share.difference for share in self.counted if share.difference]
        if not differences:
            return None
        if differences[0].interval is None:  # No data set has enough seeds, so there is a mean and no test.
            mean = statistics.fmean(difference.mean for difference in differences)
            seeds = sum(difference.n for difference in differences)
            return Difference(mean, seeds)
        return pooled(differences)

    @property
    def effect(self) -> float | None:
        """The published effect, pooled over the same data sets as ours."""
        shares = self.counted
        if not shares:  # Nothing is measured yet, so all planned data sets count.
            shares = list(self.shares)
        effects = []
        for share in shares:
            if share.effect is None:
                return None
            effects.append(share.effect)
        return statistics.fmean(effects)

    @property
    def reduced(self) -> bool:
        return any(share.reduced for share in self.counted)

    def holds(self, comparison: Comparison) -> bool:
        """Whether one of its own comparisons is of the same runs and scores."""
        return any(own.key == comparison.key for own in self.comparisons)

    @property
    def missing_runs(self) -> set[tuple[str, int]]:
        return {run for share in self.shares for run in share.missing_runs}


@dataclass(frozen=True, eq=False)
class Subject:
    """One of the papers, or one of the user's pools, with its tables at every budget from the best on."""

    pool: Pool
    tables: Sequence[FilledTable]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [comparison for filled in self.tables for comparison in comparisons(filled)]

    @cached_property
    def claims(self) -> list[PooledClaim]:
        """The main claims first, and each claim's answer before its other variants."""
        main_texts = {comparison.claim.text for comparison in self.comparisons if comparison.claim.main}
        held = []
        for comparison in self.comparisons:
            # A side study may repeat a main claim, and is then no part of its answer.
            is_side_study = comparison.claim.text in main_texts and not comparison.claim.main
            if self.pool.holds(comparison.more.cell.dataset) and not is_side_study:
                held.append(comparison)

        claims = []
        by_question = grouped(distinct(held), _question)
        for question in by_question.values():
            claims += _pool(question)
        texts = unique(claim.claim.text for claim in claims)

        def rank(claim: PooledClaim) -> tuple[bool, int, bool]:
            is_minor = not claim.claim.main
            is_second_line = not self.answers(claim)
            return is_minor, texts.index(claim.claim.text), is_second_line

        return sorted(claims, key=rank)

    @property
    def main(self) -> list[PooledClaim]:
        return [claim for claim in self.claims if claim.claim.main]

    def answers(self, claim: PooledClaim) -> bool:
        """Whether this variant of a claim gives its answer. Any other is a second line."""
        variant = claim.first.more.cell.variant
        if not variant or not self.pool.variant:
            return True
        return variant == self.pool.variant

    @cached_property
    def controls(self) -> list[PooledClaim]:
        """The deep ensemble against the single model, on the data and networks of the main claims.

        There is one, unless their units cannot be added.
        """
        found = []
        for comparison in self.comparisons:
            if comparison.claim.main and self.pool.holds(comparison.more.cell.dataset):
                control = control_of(comparison)
                # At full scale nothing trains a control, but the table may have its two rows.
                if control and (comparison.reduced or control.difference):
                    found.append(control)
        controls = _pool(distinct(found))
        # A control without a measurement is worth showing only if some verdict waits for it.
        is_needed = any(comparison.reduced and comparison.difference for comparison in self.comparisons)
        return [control for control in controls if is_needed or control.difference]

    def passes_control(self, comparison: Comparison) -> bool:
        """Whether the reduced recipes around this comparison show a gain that is known to exist, and so can test it."""
        for control in self._controls_for(comparison):
            if control.difference and control.difference.direction(control.sign) == "supported":
                return True
        return False

    def _controls_for(self, comparison: Comparison) -> list[PooledClaim]:
        """The controls that decide for a comparison: those on its own data or, if there are none, the first."""
        if len(self.controls) <= 1:
            return self.controls
        own = control_of(comparison)
        if own:
            holding = [control for control in self.controls if control.holds(own)]
            if holding:
                return holding
        return self.controls[:1]


def subjects(everything: Sequence[FilledTable]) -> list[Subject]:
    by_pool = grouped(everything, lambda filled: filled.table.pool.name)
    found = [Subject(tables[0].table.pool, tables) for tables in by_pool.values()]
    for subject in found:
        if subject.tables[0].budget.config_dir:
            _check_datasets(subject)
    return found


def _check_datasets(subject: Subject) -> None:
    known = unique(measured.cell.dataset for filled in subject.tables for measured in filled.as_published)
    for name in subject.pool.datasets:
        if name not in known:
            raise UserError(f"The pool {subject.pool.name} has no data set {name}. Choose from: {', '.join(known)}.")


def _question(comparison: Comparison) -> Hashable:
    """Comparisons ask the same question if they differ only in their data, network, metric or budget."""
    return comparison.claim.text, comparison.sides, comparison.more.cell.block.variant


def _pool(question: Sequence[Comparison]) -> list[PooledClaim]:
    """One question's comparisons as one claim or, where they cannot be added up, as several."""
    claims = []
    for comparable in _by_measure(question):
        by_problem = grouped(comparable, lambda comparison: comparison.more.cell.problem)
        shares = [_share(on_one_dataset) for on_one_dataset in by_problem.values()]
        published = [share for share in shares if share.effect is not None]
        if published and not _is_users(question):
            shares = published  # The paper makes the claim only where it has both numbers.
        for in_one_unit in grouped(shares, _unit).values():
            claims.append(PooledClaim(question[0].claim, in_one_unit))
    if len(claims) == 1:
        return claims
    return [replace(claim, qualifier=_qualifier(claim)) for claim in claims]


def _is_users(question: Sequence[Comparison]) -> bool:
    return question[0].filled.budget.config_dir is not None


def _measure(comparison: Comparison) -> Hashable:
    is_tuned = comparison.more.cell.column.tune > 0
    return comparison.more.metric, is_tuned


def _by_measure(question: Sequence[Comparison]) -> list[Sequence[Comparison]]:
    """A user's claim is about every column, so each metric of a data set gets an answer, and so does tuning."""
    problems = {comparison.more.cell.problem for comparison in question}
    measures = {(comparison.more.cell.problem, _measure(comparison)) for comparison in question}
    some_problem_has_several = len(measures) > len(problems)
    if some_problem_has_several and _is_users(question):
        return list(grouped(question, _measure).values())
    return [question]


def _qualifier(claim: PooledClaim) -> str:
    column = claim.first.more.cell.column
    metric = metric_title(column.metric)
    return f"tuned, {metric}" if column.tune else metric


def _share(on_one_dataset: Sequence[Comparison]) -> Share:
    """A data set's share, in one metric and at the best budget that is measured.

    The metric is the first with the fewest drawbacks. Being in the target's units is worse than being unpublished.
    """

    def drawbacks(comparison: Comparison) -> tuple[bool, bool]:
        is_unpublished = comparison.effect is None
        return in_target_units(comparison.more.metric), is_unpublished

    preferred = min(on_one_dataset, key=drawbacks)
    metric = preferred.more.metric
    in_metric = [comparison for comparison in on_one_dataset if comparison.more.metric == metric]
    by_budget = grouped(in_metric, lambda comparison: comparison.budget)
    return _at_best_budget([Share(networks) for networks in by_budget.values()])


def _at_best_budget(shares: Sequence[Share]) -> Share:
    """The share that counts, of one data set's shares from the best budget on."""
    for share in shares:
        if share.is_tested:
            return share
    for share in shares:
        if share.used:
            return share
    # Nothing is measured. The cheapest budget that plans these runs tells what is missing.
    for share in reversed(shares):
        if any(not comparison.more.cell.optional for comparison in share.networks):
            return share
    return shares[0]


def _unit(share: Share) -> Hashable:
    """Differences can be added up if they have the same unit."""
    column = share.cell.column
    if in_target_units(column.metric):
        return column.metric, share.cell.problem
    if column.factor == PER_CENT:  # Points of accuracy and of F1 are pooled alike.
        return "points", sign(column.metric)
    return column.metric, column.factor
