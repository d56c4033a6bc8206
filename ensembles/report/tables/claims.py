"""A verdict on each of a table's claims."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from ensembles.core.errors import UserError
from ensembles.core.metrics import sign
from ensembles.experiments.tables.cells import TableCell, control
from ensembles.experiments.tables.spec import NETWORK, Claim
from ensembles.report.grid import Grid, csv_text
from ensembles.report.statistics import Difference, compared, corrected
from ensembles.report.tables.layouts import signed
from ensembles.report.tables.measured import FilledTable, Measured

POSITIVE_CONTROL = Claim(text="Positive control: the deep ensemble beats the single model", row="", than=())
METHOD = (
    "A difference is the mean over seeds of one cell less the other, in the table's unit. It takes 3 seeds to test.",
    "Where seeds redraw the split, the test is the corrected resampled t-test (Nadeau and Bengio 2003). On a fixed "
    "split it is the paired t-test, which covers seed noise only, not the choice of test set. Differences that are "
    "equal on every seed get the sign test.",
    "A family is one table's comparisons on one data set, network and metric, in all readings. Its headline claims, "
    "its claims about other baselines, our controls and our extensions are a family each. p is two-sided and "
    "corrected by Holm's method within the family. Each 95% interval is widened to the level of its Holm step, so it "
    "excludes zero just where p is under 0.05.",
    "Supported means that the interval lies above zero, and contradicted that it lies below; for NLL, the Brier score "
    "and ECE, and for errors such as RMSE, it is the other way round. Where it includes zero, "
    "the verdict is published effect excluded if the published difference lies outside it, and otherwise cannot tell.",
    "A reduced experiment must first show a gain that is known to exist: its deep ensemble must beat its single model. "
    "This positive control is a family of its own. Until it is supported, the recipe's claims get cannot test. At full "
    "scale it decides nothing, and the opening figure shows it where its runs exist.",
    "A verdict at reduced scale is about a smaller network, recipe or data set. It is no reproduction of the paper.",
    "Claims that begin with Control, Positive control or Extension are added questions, not the paper's.",
)
TESTED = ("supported", "contradicted", "published effect excluded", "cannot tell")
OUTCOMES = (*TESTED, "cannot test", "too few seeds", "other data", "not run")
CSV_COLUMNS = ("budget", "table", "claim", "comparison", "published", "ours", "low", "high", "n", "p", "verdict")


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    more: Measured
    less: Measured
    filled: FilledTable
    difference: Difference | None
    """It is corrected within its family."""

    @property
    def budget(self) -> str:
        return self.filled.budget.name

    @cached_property
    def control(self) -> "Verdict":
        """The positive control of a measured comparison. Runs on other data than its own are no control for it."""
        ensemble, single = map(self.filled.measured, control(self.more.cell))
        same_data = ensemble.records and ensemble.data == self.more.data
        difference = compared(ensemble, single) if same_data else None
        return Verdict(POSITIVE_CONTROL, ensemble, single, self.filled, difference)

    @property
    def needs_control(self) -> bool:
        return self.difference is not None and self.reduced and self.claim is not POSITIVE_CONTROL

    @property
    def p(self) -> float | None:
        return self.difference.p if self.difference else None

    @property
    def place(self) -> str:
        """Which cells are compared."""
        more, less = self.more.cell, self.less.cell
        if self.claim is POSITIVE_CONTROL:
            where = ", ".join(filter(None, (more.dataset, more.network, more.heading)))
            return f"{where}: {more.row.name} − {less.row.name}"
        if more.column != less.column:
            return f"{', '.join((*more.names, more.row.name))}: {more.heading} − {less.heading}"
        if more.row.id:
            names = (", ".join((*cell.names[:1], cell.row.name.lower())) for cell in (more, less))
            return f"{more.heading}: {' − '.join(names)}"
        return f"{', '.join((*more.names, more.heading))}: {more.row.name} − {less.row.name}"

    @property
    def key(self) -> Hashable:
        return _key(self.more, self.less)

    @property
    def effect(self) -> float | None:
        """The published difference."""
        return _effect(self.claim, self.more, self.less)

    @property
    def effect_on(self) -> str:
        """The network behind the published difference, where it is not ours."""
        return "" if self.effect is None else self.less.cell.published_on or self.more.cell.published_on

    @property
    def reduced(self) -> bool:
        records = (record for each in (self.more, self.less) for record in each.records.values())
        return self.filled.budget.reduced or any(record["data"]["subset"] for record in records)

    @property
    def outcome(self) -> str:
        found = self.difference
        if found is None:
            return "other data" if self.more.values and self.less.values else "not run"
        if found.interval and self.needs_control and self.control.outcome != "supported":
            return "cannot test"
        if (direction := found.direction(sign(self.more.metric))) != "inconclusive":
            return direction
        outside = self.effect is not None and not found.tied and not found.covers(self.effect)
        return "published effect excluded" if outside else "cannot tell"


@lru_cache(maxsize=128)
def verdicts(filled: FilledTable) -> Sequence[Verdict]:
    """A verdict for each distinct comparison of the table's claims, then for the positive controls they rest on."""
    distinct: dict[Hashable, tuple[Claim, Measured, Measured]] = {}
    for claim in filled.table.claims:
        if not (pairs := list(_compared(filled, claim))) and filled.budget.config_dir:
            raise UserError(
                f"In the table {filled.table.name}, the claim {claim.text!r} compares nothing. Check its `blocks`. "
                "Rows of different blocks need an `id` each, by which the claim names them."
            )
        for more, less in pairs:
            key = _key(more, less)
            if key not in distinct or (_effect(*distinct[key]) is None and _effect(claim, more, less) is not None):
                distinct[key] = claim, more, less

    families: dict[Hashable, dict[Hashable, Difference]] = {}
    for key, (claim, more, less) in distinct.items():
        if difference := compared(more, less):
            family = (claim.family, more.cell.dataset, more.cell.network, more.cell.column.metric)
            families.setdefault(family, {})[key] = difference
    judged = {
        key: each for some in families.values() for key, each in zip(some, corrected([*some.values()]), strict=True)
    }

    found = [Verdict(claim, more, less, filled, judged.get(key)) for key, (claim, more, less) in distinct.items()]
    controls = {each.control.key: each.control for each in found if each.needs_control}
    return [*found, *controls.values()]


def best_verdicts(filled_tables: Sequence[FilledTable]) -> list[Verdict]:
    """The tables' verdicts, without those on a comparison that an earlier budget has enough seeds to test."""
    found: list[Verdict] = []
    tested: dict[tuple[str, str, str], str] = {}
    for filled in filled_tables:
        for each in verdicts(filled):
            place = filled.table.name, each.claim.text, each.place
            if each.difference and each.difference.interval:
                tested.setdefault(place, each.budget)
            found += [each] * (tested.get(place, each.budget) == each.budget)
    return found


def _effect(claim: Claim, more: Measured, less: Measured) -> float | None:
    high, low = more.cell.published, less.cell.published
    return claim.effect if high is None or low is None else round(high - low, more.cell.column.digits)


def _key(more: Measured, less: Measured) -> Hashable:
    """What identifies a comparison. One run can fill several cells, and comparing it again is no new comparison."""
    return tuple((each.cell.experiments, each.cell.view, each.cell.column.metric) for each in (more, less))


def _is(cell: TableCell, rows: Sequence[str]) -> bool:
    """Whether the cell is in one of these rows, or in another reading of one."""
    return (cell.row.id or cell.row.name) in rows or cell.row.reading_of in rows


def _compared(filled: FilledTable, claim: Claim) -> Iterator[tuple[Measured, Measured]]:
    for more in filled.as_published:
        cell = more.cell
        if not _is(cell, [claim.row]) or claim.column not in (None, cell.column.name):
            continue
        block = ", ".join(cell.block.names).replace(NETWORK, cell.paper_network)
        if claim.blocks is not None and block not in claim.blocks:
            continue
        for less in filled.as_published:
            other = less.cell
            named = _is(other, claim.than) and (other.row.id is not None or other.block == cell.block)
            if named and other.column.name == (claim.than_column or cell.column.name) and _read_alike(cell, other):
                yield more, less


def _read_alike(*pair: TableCell) -> bool:
    """Where two rows both have a second reading, the first is compared with the first, the second with the second."""
    rows = [row for block in pair[0].table.blocks for row in block.rows]
    twice = (any(row.reading_of == (c.row.reading_of or c.row.id or c.row.name) for row in rows) for c in pair)
    return not all(twice) or len({bool(cell.row.reading_of) for cell in pair}) == 1


def tally(verdicts: Iterable[Verdict]) -> list[tuple[str, int]]:
    """How often each outcome occurs, from supported on."""
    counts = Counter(each.outcome for each in verdicts)
    return [(outcome, counts[outcome]) for outcome in OUTCOMES if counts[outcome]]


def shown(found: Iterable[Verdict]) -> list[Verdict]:
    """The verdicts that have a measurement, and any positive control that they lack."""
    return [each for each in found if each.outcome != "not run" or each.claim is POSITIVE_CONTROL]


def grid(found: Sequence[Verdict]) -> Grid:
    """One table's verdicts, with each claim's text once."""
    opens = [
        number for number, each in enumerate(found) if not number or each.claim.text != found[number - 1].claim.text
    ]
    rows = [[each.claim.text * (number in opens), each.place, *_answers(each)] for number, each in enumerate(found)]
    header = ["Claim", "Comparison", "Published", "Ours", "95% interval", "n", "Holm p", "Verdict"]
    lines = [[*header, "Published inside", "Scale", "Split"], *rows]
    if all(each.effect is None for each in found):
        lines = [[text for name, text in zip(lines[0], line, strict=True) if "Published" not in name] for line in lines]
    return Grid(lines[0], lines[1:], labels=2, rules=frozenset(opens[1:]))


def _answers(verdict: Verdict) -> list[str]:
    found, effect, shown = verdict.difference, verdict.effect, partial(signed, digits=verdict.more.cell.column.digits)
    published = "–" if effect is None else " on ".join(filter(None, (shown(effect), verdict.effect_on)))
    if found is None:
        return [published, *[""] * 4, verdict.outcome, *[""] * 3]
    return [
        published,
        shown(found.mean),
        " to ".join(map(shown, found.interval)) if found.interval else "–",
        str(found.n),
        "–" if found.p is None else "< 0.001" if found.p < 0.001 else f"{found.p:.3f}",
        verdict.outcome,
        {None: "–", True: "yes", False: "no"}[None if effect is None else found.covers(effect)],
        f"reduced ({verdict.budget})" if verdict.reduced else "full",
        "redrawn" if verdict.more.data["redrawn"] else "fixed",
    ]


def as_csv(filled_tables: Sequence[FilledTable]) -> str:
    """A line for each measured comparison, in its table's unit."""
    lines: list[Sequence[str]] = [CSV_COLUMNS]
    for filled in filled_tables:
        for each in verdicts(filled):
            if found := each.difference:
                place = each.place + (f" (published on {each.effect_on})" if each.effect_on else "")
                values = (each.effect, found.mean, *(found.interval or (None, None)), found.n, found.p)
                numbers = ("" if value is None else f"{value:.6g}" for value in values)
                lines.append([each.budget, filled.table.name, each.claim.text, place, *numbers, each.outcome])
    return csv_text(lines)
