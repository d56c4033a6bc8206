"""Each claim with its verdicts from all tables and budgets, and the sentence that tells them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ensembles.experiments.tables.cells import TableCell
from ensembles.report.leaderboard.board import NAMES
from ensembles.report.tables.claims import POSITIVE_CONTROL, Verdict, best_verdicts, tally
from ensembles.report.tables.measured import FilledTable

MOST_BLOCKS = 4
"""Where a claim spans more of a table's blocks, their verdicts are counted and not named one by one."""
T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def joined(words: Iterable[str]) -> str:
    *others, last = words
    return " and ".join(filter(None, (", ".join(others), last)))


def scale_of(verdict: Verdict) -> str:
    return "reduced" if verdict.reduced else "full"


def circumstances(cell: TableCell, first_name: bool = True) -> list[str]:
    """What a cell's block and column say beyond its data set, ending with the metric."""
    labelled = zip(cell.table.labels, () if cell.row.id else cell.names, strict=False)
    names = [f"{label.lower()} {name}" if name.replace(".", "").isdecimal() else name for label, name in labelled]
    metric = NAMES.get(cell.column.metric, "")
    parts = [*names[not first_name :], *cell.heading.removeprefix(cell.dataset_title).strip(", ").split(", ")]
    parts = [part for part in parts if part.lower() not in (cell.dataset_title.lower(), metric.lower())]
    return list(filter(None, dict.fromkeys([*parts, metric])))


def reading(cell: TableCell) -> str:
    """Which reading of a method the cell is, such as "as printed". It is empty where there is only one."""
    rows = (row for block in cell.table.blocks for row in block.rows)
    if not cell.row.reading_of and all(row.reading_of != (cell.row.id or cell.row.name) for row in rows):
        return ""
    return (cell.names[0] if cell.row.id and cell.names else cell.row.name).rpartition(", ")[2]


@dataclass(frozen=True)
class Finding:
    """All that is known about one claim."""

    text: str
    main: bool
    verdicts: Sequence[Verdict]
    """These have a measurement."""
    untried: Sequence[str]
    """The claim is also about these data sets, on which no budget has measured it."""

    def pooled(self, verdict: Verdict) -> bool:
        """Whether this verdict is one of too many to name."""
        cells = (each.more.cell for each in self.verdicts if each.more.cell.table.name == verdict.more.cell.table.name)
        return len({cell.names[:1] for cell in cells if not cell.row.id}) > MOST_BLOCKS

    def variant(self, verdict: Verdict) -> list[str]:
        """What tells a verdict from others of the same cell: the reading, and the rival if the claim has several."""
        several = len({_rival(each) for each in self.verdicts}) > 1 and verdict.claim is not POSITIVE_CONTROL
        return list(filter(None, (reading(verdict.more.cell), f"against {_rival(verdict)}" * several)))

    def places(self) -> list[tuple[str, list[Verdict]]]:
        """The verdicts by where they were measured, those at full scale first. Pooled ones share a place."""

        def place(verdict: Verdict) -> tuple[str, bool, str]:
            cell, pooled = verdict.more.cell, self.pooled(verdict)
            return scale_of(verdict), pooled, ", ".join([cell.dataset_title] * (not pooled) + self._facts(verdict))

        groups = grouped(sorted(self.verdicts, key=scale_of), place)
        return [(f"{_count(some)}, " * pooled + where, some) for (_, pooled, where), some in groups.items()]

    def told(self) -> str:
        """Every verdict with its scale and its place, as the end of a sentence."""
        clauses = []
        for scale, some in sorted(grouped(self.verdicts, scale_of).items()):
            by_outcome = (f"{outcome} on {joined(self.where(outcome, some[0].reduced))}" for outcome, _ in tally(some))
            clauses.append(f"at {scale} scale, {'; '.join(by_outcome)}")
        clauses += [f"not run on {joined(self.untried)}"] if self.untried else []
        return " ".join(f"{clause[0].upper() if n else clause[0]}{clause[1:]}." for n, clause in enumerate(clauses))

    def where(self, outcome: str, reduced: bool, *remarks: str) -> list[str]:
        """The places with this outcome at one scale, such as "HIGGS (AUC)". `remarks` go into the brackets too."""
        some = [each for each in self.verdicts if each.reduced == reduced]
        named, pooled = ([each for each in some if self.pooled(each) == kind] for kind in (False, True))
        places = [*self._named(named, outcome), *self._counted(pooled, outcome)]
        return [name + f" ({', '.join([*remarks, *which])})" * bool(remarks or which) for name, which in places]

    def _facts(self, verdict: Verdict) -> list[str]:
        return circumstances(verdict.more.cell, first_name=not self.pooled(verdict))

    def _named(self, verdicts: Sequence[Verdict], outcome: str) -> Iterable[tuple[str, list[str]]]:
        """Each data set with this outcome and, unless all of its verdicts have it, which do."""
        for dataset, everything in grouped(verdicts, lambda each: each.more.cell.dataset_title).items():
            facts = [(each.outcome, [*self._facts(each), *self.variant(each)]) for each in everything]
            hits, misses = ([own for found, own in facts if (found == outcome) == hit] for hit in (True, False))
            if hits:
                shared = [fact for fact in _common(hits) if fact not in _common(hits + misses)]
                exact = not any(set(shared) <= set(own) for own in misses)
                yield dataset, shared if exact else [f"{len(hits)} of {len(facts)} comparisons"]

    def _counted(self, verdicts: Sequence[Verdict], outcome: str) -> Iterable[tuple[str, list[str]]]:
        """For each setting, how many of its pooled verdicts have this outcome, and what sets the setting apart."""
        groups = grouped(verdicts, lambda each: (*self._facts(each), *self.variant(each)))
        for facts, some in groups.items():
            if count := sum(each.outcome == outcome for each in some):
                yield f"{count} of {_count(some)}", [fact for fact in facts if fact not in _common(list(groups))]


def _common(lists: Sequence[Sequence[str]]) -> list[str]:
    return [fact for fact in lists[0] if all(fact in other for other in lists)]


def _count(verdicts: Sequence[Verdict]) -> str:
    """Such as "7 data sets", if each verdict has its own."""
    apart = len({each.more.cell.dataset for each in verdicts}) == len(verdicts)
    return f"{len(verdicts)} {'data set' if apart else 'comparison'}{'s' * (len(verdicts) > 1)}"


def _rival(verdict: Verdict) -> str:
    more, less = verdict.more.cell, verdict.less.cell
    if less.row.id:
        return less.row.reading_of or less.row.id
    return (more.row.reading_of and less.row.reading_of) or less.row.name


def findings(filled_tables: Sequence[FilledTable]) -> list[Finding]:
    """The claims of these tables, the main ones first. A comparison that several tables make counts once."""
    marked = any(claim.main for filled in filled_tables for claim in filled.table.claims)
    ours = not any(filled.budget.config_dir for filled in filled_tables)

    def claim(verdict: Verdict) -> tuple[str, bool]:
        main = verdict.claim.main if marked or ours else verdict.claim is not POSITIVE_CONTROL
        return verdict.claim.text, main

    found, everything = [], best_verdicts(filled_tables)
    for (text, main), some in grouped(everything, claim).items():
        distinct = grouped((each for each in some if each.difference), lambda each: (each.budget, each.key))
        measured = [same[0] for same in distinct.values()]
        tried = {each.more.cell.dataset for each in everything if each.claim.text == text and each.difference}
        untried = dict.fromkeys(each.more.cell.dataset_title for each in some if each.more.cell.dataset not in tried)
        found.append(Finding(text, main, measured, list(untried)))
    return sorted(found, key=lambda each: not each.main)


def sentences(found: Iterable[Finding]) -> list[str]:
    """A sentence or two for each claim, which also say where it is not run."""
    return [f"“{each.text}”: {each.told()}" for each in found if each.verdicts or each.untried]
