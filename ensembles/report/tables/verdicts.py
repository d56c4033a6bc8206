"""A verdict on each pooled claim and on each data set's own line, as the pages and claims.csv show them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ensembles.core.metric_table import metric_title, sign
from ensembles.experiments.tables.spec import OUR_FAMILIES, Claim, TableColumn
from ensembles.report.grid import Grid, csv_text
from ensembles.report.statistics import FEWEST_SEEDS, Difference
from ensembles.report.tables.claims import POSITIVE_CONTROL, Comparison
from ensembles.report.tables.lists import counted, grouped, joined, unique
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.needs import needs
from ensembles.report.tables.numbers import NONE, signed
from ensembles.report.tables.pooling import PooledClaim, Share, Subject

METHOD = (
    "Each data set gives one difference: one method's score less the other's, paired by seed, in the metric that the "
    "paper reports first. Several networks on one data set are averaged, seed by seed. It takes 3 seeds to test.",
    "Its error covers the seeds and the test rows. A fixed test set is cut into 20 parts, and a two-way analysis of "
    "variance runs over seeds and parts. Where seeds redraw the split, the test is the corrected resampled t-test "
    "(Nadeau and Bengio 2003), and a regression's NLL takes the 20% trimmed mean. A line whose records have no parts "
    "says that it covers seed noise only.",
    "A claim's effect is the plain mean over its data sets, with a 95% interval, and the published effect is pooled "
    "over the same ones. A data set's own line has a plain 95% interval too, and is never counted as a vote. "
    "The column n counts the paired seeds, over all of a line's data sets.",
    "Supported means that the interval lies on the claim's side of zero, and contradicted that it lies on the other. "
    "Where it includes zero, the verdict is published effect excluded if the published effect lies outside it, and "
    "otherwise cannot tell.",
    "Reduced recipes must first show a gain that is known to exist: pooled in the same way, the deep ensemble must "
    "beat the single model. Until this positive control is supported, the claims that rest on them get cannot test. A "
    "verdict at reduced scale is about smaller networks or less data, and is no reproduction of the paper.",
    "An open line says what it needs: the seeds that give an 80% chance of telling the published effect from zero.",
)
HISTORY = (
    "The rule was fixed before the seeds that it needs were trained, but after an earlier, smaller round had been seen."
)
CSV_COLUMNS = (
    "budget",
    "table",
    "claim",
    "comparison",
    "published",
    "ours",
    "low",
    "high",
    "n",
    "p",
    "verdict",
    "needs",
)


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    name: str
    """This says what is compared, and where."""
    comparisons: Sequence[Comparison]
    """The difference comes from these."""
    difference: Difference | None
    effect: float | None
    """This is the published difference."""
    reduced: bool
    outcome: str = "not run"
    needs: str = ""

    @property
    def is_added(self) -> bool:
        """Whether it answers a question of ours, and no claim of the paper."""
        return self.claim.family in OUR_FAMILIES

    @property
    def column(self) -> TableColumn:
        """The column that gives the difference its metric, unit and decimals."""
        return self.comparisons[0].more.cell.column

    @property
    def digits(self) -> int:
        return self.column.digits

    @property
    def sign(self) -> int:
        return sign(self.comparisons[0].more.metric)

    @property
    def interval(self) -> str:
        if self.difference is None or self.difference.interval is None:
            return NONE
        return " to ".join(signed(end, self.digits) for end in self.difference.interval)


def of_comparison(comparison: Comparison, subject: Subject) -> Verdict:
    name = comparison.place
    if comparison.effect_on:
        name += f" (published on {comparison.effect_on})"
    verdict = Verdict(
        claim=comparison.claim,
        name=name,
        comparisons=[comparison],
        difference=comparison.difference,
        effect=comparison.effect,
        reduced=comparison.reduced,
    )
    if comparison.difference is None:
        common_seeds = comparison.more.values.keys() & comparison.less.values.keys()
        if common_seeds:  # Both have run, and still cannot be paired.
            return replace(verdict, outcome="other data")
        return verdict
    seconds = _seconds([comparison])
    return _judged(verdict, subject, [comparison.difference], [seconds])


def of_share(share: Share, subject: Subject) -> Verdict:
    comparisons: Sequence[Comparison] = share.used
    if not comparisons:  # Nothing is measured yet, so the line names what is planned.
        comparisons = share.networks
    verdict = Verdict(
        claim=comparisons[0].claim,
        name=share.cell.dataset_title,
        comparisons=comparisons,
        difference=share.difference,
        effect=share.effect,
        reduced=share.reduced,
    )
    if share.difference is None:
        return verdict
    return _judged(verdict, subject, [share.difference], [_seconds(share.used)])


def _dataset_names(shares: Sequence[Share]) -> list[str]:
    """Each data set's title and, if they are scored in different metrics, its metric."""
    metrics = {share.cell.column.metric for share in shares}
    if len(metrics) == 1:
        return [share.cell.dataset_title for share in shares]
    return [f"{share.cell.dataset_title} ({metric_title(share.cell.column.metric)})" for share in shares]


def of_claim(claim: PooledClaim, subject: Subject) -> Verdict:
    shares = claim.counted
    if shares:
        comparisons = [comparison for share in shares for comparison in share.used]
        datasets = _dataset_names(shares)
    else:  # Nothing is measured yet, so the line names what is planned.
        comparisons = [claim.first]
        datasets = _dataset_names(claim.shares)
    verdict = Verdict(
        claim=claim.claim,
        name=f"Pooled over {joined(datasets)}: {claim.name}",
        comparisons=comparisons,
        difference=claim.difference,
        effect=claim.effect,
        reduced=claim.reduced,
    )
    if claim.difference:
        differences = [share.difference for share in shares if share.difference]
        seconds = [_seconds(share.used) for share in shares]
        verdict = _judged(verdict, subject, differences, seconds)
    elif any(of_comparison(comparison, subject).outcome == "other data" for comparison in claim.comparisons):
        return replace(verdict, outcome="other data")
    if claim.missing_runs:
        # The seeds are fixed beforehand, so even a verdict that looks settled waits for them.
        return replace(verdict, needs=_missing_runs(claim))
    return verdict


def _missing_runs(claim: PooledClaim) -> str:
    """The runs that a claim lacks, and where: they may be on other data than its line names, or at another budget."""
    lacking = [share for share in claim.shares if share.missing_runs]
    places = []
    for budget, shares in grouped(lacking, lambda share: share.networks[0].budget).items():
        datasets = joined(unique(share.cell.dataset_title for share in shares))
        places.append(f"{datasets} at the {budget} budget")
    runs = counted(len(claim.missing_runs), "missing run")
    return f"its {runs}: {'; '.join(places)}"


def _judged(verdict: Verdict, subject: Subject, differences: Sequence[Difference], seconds: Sequence[float]) -> Verdict:
    """The verdict with its outcome and its needs, given each data set's difference and the seconds of one more seed."""
    difference = verdict.difference
    if difference is None or difference.interval is None:
        return replace(verdict, outcome="too few seeds", needs=f"at least {FEWEST_SEEDS} seeds")
    if _lacks_control(verdict, subject):
        return replace(verdict, outcome="cannot test", needs="a supported positive control, or runs at full scale")
    direction = difference.direction(verdict.sign)
    if direction != "inconclusive":
        return replace(verdict, outcome=direction)
    bounds_the_effect = not difference.tied  # The interval of equal differences tells only their sign.
    if bounds_the_effect and verdict.effect is not None and not difference.covers(verdict.effect):
        return replace(verdict, outcome="published effect excluded")
    return replace(verdict, outcome="cannot tell", needs=needs(differences, seconds, verdict.effect))


def _lacks_control(verdict: Verdict, subject: Subject) -> bool:
    """Whether it rests on reduced recipes that have not shown that they can find a gain."""
    if verdict.claim is POSITIVE_CONTROL:
        return False
    reduced = [comparison for comparison in verdict.comparisons if comparison.reduced]
    return not all(subject.passes_control(comparison) for comparison in reduced)


def _seconds(comparisons: Iterable[Comparison]) -> float:
    """The time of one more seed, with its tuning and its alternatives."""
    total = 0.0
    for comparison in comparisons:
        for side in (comparison.more, comparison.less):
            search = side.first["tuning"]
            trials = 0
            if search and side.data["redrawn"]:  # On a fixed test set, all seeds share one search.
                trials = search["trials"]
            total += side.seconds * len(side.experiments) * (1 + trials)
    return total


def pooled_verdicts(subject: Subject) -> list[Verdict]:
    """A verdict for each claim, and then for the positive control."""
    return [of_claim(claim, subject) for claim in (*subject.claims, *subject.controls)]


def concerning(subject: Subject, tables: Collection[str]) -> list[Verdict]:
    """The measured main claims that these tables add to or, where there is none, the tables' own lines."""
    main = []
    for verdict in _of_measured_claims(subject.main, subject):
        if any(comparison.filled.table.name in tables for comparison in verdict.comparisons):
            main.append(verdict)
    if main:
        return main
    own = [comparison for comparison in subject.comparisons if comparison.filled.table.name in tables]
    return _of_run_comparisons(own, subject)


def pooled_lines(subject: Subject, filled: FilledTable) -> list[Verdict]:
    """The measured claims that this table adds to at its budget."""
    lines = []
    for verdict in _of_measured_claims(subject.claims, subject):
        if any(_is_of(comparison, filled.table.name, [filled.budget.name]) for comparison in verdict.comparisons):
            lines.append(verdict)
    return lines


def own_lines(subject: Subject, table: str, budgets: Sequence[str]) -> list[Verdict]:
    """A table's measured comparisons at these budgets."""
    comparisons = [comparison for comparison in subject.comparisons if _is_of(comparison, table, budgets)]
    return _of_run_comparisons(comparisons, subject)


def _is_of(comparison: Comparison, table: str, budgets: Sequence[str]) -> bool:
    return comparison.filled.table.name == table and comparison.budget in budgets


def _of_measured_claims(claims: Sequence[PooledClaim], subject: Subject) -> list[Verdict]:
    return [of_claim(claim, subject) for claim in claims if claim.difference]


def _of_run_comparisons(comparisons: Sequence[Comparison], subject: Subject) -> list[Verdict]:
    verdicts = [of_comparison(comparison, subject) for comparison in comparisons]
    return [verdict for verdict in verdicts if verdict.outcome != "not run"]


def grid(verdicts: Sequence[Verdict]) -> Grid:
    """Some verdicts, with each claim's text once. A column that all leave empty is left out."""
    header = ["Claim", "Comparison", "Verdict", "Ours", "95% interval", "Published", "n", "Scale", "Needs"]
    rows = []
    rules = set()
    text_above = None
    for number, verdict in enumerate(verdicts):
        is_new_claim = verdict.claim.text != text_above
        if is_new_claim and number > 0:
            rules.add(number)
        shown_text = verdict.claim.text if is_new_claim else ""
        rows.append([shown_text, verdict.name, verdict.outcome, *_facts(verdict)])
        text_above = verdict.claim.text

    used_columns = []
    for column in range(len(header)):
        if any(row[column] not in ("", NONE) for row in rows):
            used_columns.append(column)
    rows = [[row[column] for column in used_columns] for row in rows]
    header = [header[column] for column in used_columns]
    prose = frozenset(column for column, name in enumerate(header) if name in ("Scale", "Needs"))
    return Grid(header, rows, labels=3, rules=frozenset(rules), prose=prose)


def _facts(verdict: Verdict) -> list[str]:
    """A verdict's columns from "Ours" on."""
    published = NONE if verdict.effect is None else signed(verdict.effect, verdict.digits)
    difference = verdict.difference
    if difference is None:
        return [NONE, NONE, published, NONE, NONE, verdict.needs]
    scale = "reduced" if verdict.reduced else "full"
    if difference.seeds_only:
        scale += "; seed noise only"
    if difference.trimmed:
        scale += "; trimmed mean"
    ours = signed(difference.mean, verdict.digits)
    return [ours, verdict.interval, published, str(difference.n), scale, verdict.needs]


def as_csv(subjects: Sequence[Subject]) -> str:
    """A line for each measured claim, and then for each measured comparison, in its table's unit."""
    verdicts = []
    for subject in subjects:
        verdicts += pooled_verdicts(subject)
    for subject in subjects:
        comparisons = list(subject.comparisons)
        for control in subject.controls:
            comparisons += control.comparisons
        verdicts += [of_comparison(comparison, subject) for comparison in comparisons]

    lines: list[Sequence[str]] = [CSV_COLUMNS]
    for verdict in verdicts:
        if verdict.difference is not None:
            lines.append(_csv_line(verdict, verdict.difference))
    return csv_text(lines)


def _csv_line(verdict: Verdict, difference: Difference) -> list[str]:
    budgets = "+".join(unique(comparison.budget for comparison in verdict.comparisons))
    tables = "+".join(unique(comparison.filled.table.name for comparison in verdict.comparisons))
    name = verdict.name
    if difference.seeds_only:
        name += " (seed noise only)"
    low, high = difference.interval or (None, None)
    values = [verdict.effect, difference.mean, low, high, difference.n, difference.p]
    numbers = ["" if value is None else f"{value:.6g}" for value in values]
    return [budgets, tables, verdict.claim.text, name, *numbers, verdict.outcome, verdict.needs]
