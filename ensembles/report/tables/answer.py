"""The answer with which the results open: what holds of each paper's main claims, in words that the verdicts give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ensembles.core.metrics import sign
from ensembles.experiments.tables.spec import PAPERS, PUBLISHED
from ensembles.report.grid import Marked
from ensembles.report.page import Prose
from ensembles.report.tables.claims import TESTED, Verdict
from ensembles.report.tables.findings import Finding, circumstances, findings, grouped, joined
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.merged import anchor_of

READING = (
    "Full scale is the published data and network, with the recipe as we read it. Reduced scale is a smaller network, "
    "recipe or data set: it neither confirms nor refutes a result at the paper's scale, and it is judged only after a "
    "deep ensemble has beaten one model there (the positive control). “Cannot tell” does not mean no effect: the "
    "interval holds both zero and any published effect."
)


@dataclass(frozen=True)
class Subject:
    """One of the papers, or one of the user's tables, with its tables at every budget."""

    name: str
    tables: Sequence[FilledTable]

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.tables)

    @property
    def main(self) -> list[Finding]:
        return [each for each in self.findings if each.main]


def subjects(everything: Sequence[FilledTable]) -> list[Subject]:
    def name(filled: FilledTable) -> str:
        return filled.table.title if filled.budget.config_dir else PAPERS[filled.table.name.split("_")[0]]

    return [Subject(*pair) for pair in grouped(everything, name).items()]


def answer(subject: Subject, page: str = "") -> Prose:
    """How a subject's first main claim fares. Links lead to the tables on this page."""
    first = subject.main[0]
    lead = Marked(f"{subject.name}: {_lead(first)}.", tag="strong")
    return Prose([lead, *_told(first, page), *(f" {sentence}" for sentence in _published_scores(subject))])


def remarks(subject: Subject, page: str = "") -> list[Prose]:
    """A subject's other main claims, what our added experiments say of any of them, and its tables' caveats."""
    texts = [each.text for each in subject.main]
    added = [replace(each, untried=()) for each in subject.findings if not each.main and each.text in texts]
    pieces = [piece for each in subject.main[1:] for piece in _told(each, page)]
    for each in (each for each in added if each.verdicts):
        pieces += _told(each, page, ", in an experiment that we added")
    tables = (filled.table for filled in subject.tables if filled.trained)
    pieces += [f" {caveat}" for caveat in dict.fromkeys(table.caveat for table in tables if table.caveat)]
    return [Prose([Marked(f"{subject.name}.", tag="strong"), *pieces])] if pieces else []


def _told(finding: Finding, page: str, aside: str = "") -> list[str]:
    href = f"{page}#{anchor_of(finding.verdicts[0].filled.table)}" if finding.verdicts else ""
    return [" ", Marked(f"“{finding.text}”", href), f"{aside}: {finding.told()}"]


def _lead(finding: Finding) -> str:
    """The verdicts on a claim in a few words. The counts leave out what could not be tested."""
    if not (tested := [each for each in finding.verdicts if each.outcome in TESTED]):
        return "the main claim is not tested"
    supported, contradicted = ([each for each in tested if each.outcome == outcome] for outcome in TESTED[:2])

    def share(some: Sequence[Verdict]) -> str:
        return f"in {len(some)} of {len(tested)} comparison{'s' * (len(tested) > 1)}{_only_reduced(some)}"

    if supported:
        return f"the main claim is supported {share(supported)}" + (
            f", and contradicted in {len(contradicted)}{_only_reduced(contradicted)}" if contradicted else ""
        )
    if contradicted:
        return f"the main claim is not confirmed, and is contradicted {share(contradicted)}"
    return f"the main claim is not confirmed{_only_reduced(tested)}"


def _only_reduced(verdicts: Sequence[Verdict]) -> str:
    return " (at reduced scale)" * all(each.reduced for each in verdicts)


def _published_scores(subject: Subject) -> Iterator[str]:
    """Where a paper prints a spread, say how many of our full-scale means are no worse than its far end."""

    def spread(each: Measured) -> float | None:
        found = PUBLISHED.fullmatch(each.cell.printed or "")
        return float(found["spread"].removeprefix(" ± ")) if found and found["spread"] else None

    def within(each: Measured) -> bool:
        return sign(each.metric) * ((each.cell.published or 0) - each.mean) <= (spread(each) or 0)

    full = (each for filled in subject.tables if not filled.budget.reduced for each in filled.cells if each.values)
    cells = [each for each in full if spread(each) is not None and not each.data["subset"]]
    for row, some in grouped(cells, lambda each: each.cell.row.name).items():
        settings = grouped(some, lambda each: ", ".join(circumstances(each.cell, first_name=False)[:-1]))
        counts = (
            f"{sum(map(within, own))} of {len(own)} cells" + f" at {setting}" * bool(setting)
            for setting, own in settings.items()
        )
        yield f"Our scores for “{row}” are within the published ± or better in {joined(counts)}."
