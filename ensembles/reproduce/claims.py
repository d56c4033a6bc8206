"""A verdict on each of a table's claims."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from ensembles.report.grid import Grid
from ensembles.report.statistics import Difference, holm
from ensembles.reproduce.layouts import signed
from ensembles.reproduce.measured import Measured, Sheet
from ensembles.reproduce.spec import Claim

METHOD = (
    "A difference is the mean over seeds of one cell less the other, in the table's unit, with its 95% interval.",
    "The direction is supported if the interval lies above zero, contradicted if it lies below, and otherwise "
    "inconclusive. Under 3 seeds there is no interval.",
    "Where seeds redraw the split, the interval is that of the corrected resampled t-test (Nadeau and Bengio 2003). "
    "On a fixed split it is the paired t-test's, and covers seed noise only, not the choice of test set.",
    "p is two-sided, and adjusted by Holm's method over the distinct comparisons of one table at one budget. The "
    "intervals are not adjusted.",
    "A verdict at reduced scale is about a smaller network, recipe or data set. It is no reproduction of the paper.",
)


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    more: Measured
    less: Measured
    budget: str
    difference: Difference | None
    p: float | None
    """Adjusted."""

    @property
    def place(self) -> str:
        """Which cells are compared."""
        more, less = self.more.cell, self.less.cell
        if more.column != less.column:
            return f"{more.row.name}: {more.column.name} − {less.column.name}"
        if more.row.id:
            names = (f"{cell.block.names[0]}, {cell.row.name.lower()}" for cell in (more, less))
            return f"{more.column.name}: {' − '.join(names)}"
        return f"{', '.join((*more.block.names, more.column.name))}: {more.row.name} − {less.row.name}"

    @property
    def key(self) -> Hashable:
        return _key(self.more, self.less)

    @property
    def effect(self) -> float | None:
        more, less = self.more.cell.published, self.less.cell.published
        return self.claim.effect if more is None or less is None else round(more - less, 2)

    @property
    def reduced(self) -> bool:
        entries = (entry for each in (self.more, self.less) for entry in each.entries.values())
        return self.budget != "paper" or any(entry["data"]["subset"] for entry in entries)


def verdicts(sheet: Sheet) -> list[Verdict]:
    pairs = [(claim, more, less) for claim in sheet.table.claims for more, less in _compared(sheet, claim)]
    differences = [more.minus(less) for _, more, less in pairs]
    keys = [_key(more, less) for _, more, less in pairs]
    tests = {key: found.p if found else None for key, found in zip(keys, differences, strict=True)}
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
    return [
        Verdict(*pair, sheet.budget.name, difference, adjusted[key])
        for pair, difference, key in zip(pairs, differences, keys, strict=True)
    ]


def _key(more: Measured, less: Measured) -> Hashable:
    """One run can fill several cells, and comparing it again is no new comparison."""
    return tuple((each.cell.experiments, each.cell.view, each.cell.column.metric) for each in (more, less))


def _compared(sheet: Sheet, claim: Claim) -> Iterator[tuple[Measured, Measured]]:
    for more in sheet.cells:
        block, row, column = more.cell.block, more.cell.row, more.cell.column
        if (row.id or row.name) != claim.row or claim.column not in (None, column.name):
            continue
        if claim.blocks is not None and ", ".join(block.names) not in claim.blocks:
            continue
        for less in sheet.cells:
            other = less.cell
            named = other.row.id in claim.than or (other.block == block and other.row.name in claim.than)
            if named and other.column.name == (claim.than_column or column.name):
                yield more, less


def grid(budgets: Sequence[Sequence[Verdict]]) -> Grid:
    """One table's verdicts at some budgets. A comparison that none of them has measured gets one line."""
    rows: list[list[str]] = []
    rules, last = set(), None
    for same in zip(*budgets, strict=True):
        claim = same[0].claim.text
        if claim != last:
            rules.add(len(rows))
        for verdict in [each for each in same if each.difference] or same[:1]:
            effect = "–" if verdict.effect is None else signed(verdict.effect)
            rows.append([claim if claim != last else "", verdict.place, effect, *_answers(verdict)])
            last = claim
    header = ["Claim", "Comparison", "Published", "Ours", "95% interval", "n", "Holm p", "Direction"]
    return Grid([*header, "Published inside", "Scale", "Split"], rows, labels=2, rules=frozenset(rules - {0}))


def _answers(verdict: Verdict) -> list[str]:
    found = verdict.difference
    if found is None:
        return ["not run" if not (verdict.more.values and verdict.less.values) else "other data", *[""] * 7]
    inside = None if verdict.effect is None else found.covers(verdict.effect)
    return [
        signed(found.mean),
        " to ".join(map(signed, found.interval)) if found.interval else "–",
        str(found.n),
        "–" if verdict.p is None else "< 0.001" if verdict.p < 0.001 else f"{verdict.p:.3f}",
        found.direction(),
        {None: "–", True: "yes", False: "no"}[inside],
        f"reduced ({verdict.budget})" if verdict.reduced else "full",
        "redrawn" if verdict.more.first["data"]["redrawn"] else "fixed",
    ]
