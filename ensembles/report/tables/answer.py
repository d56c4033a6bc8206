"""The answer with which the results open: what holds of each paper's main claims, in words that the verdicts give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ensembles.core.metrics import sign
from ensembles.experiments.tables.spec import PAPERS, PUBLISHED
from ensembles.report.grid import Grid, Marked
from ensembles.report.page import Prose
from ensembles.report.tables.claims import OUTCOMES, TESTED, Verdict
from ensembles.report.tables.findings import Finding, circumstances, findings, grouped, joined
from ensembles.report.tables.layouts import NONE
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.merged import anchor_of

INTRODUCTION = (
    "We retrain the experiments of three papers. SANE trains specialists, and a gate that weights them example by "
    "example. SingleEns puts K virtual models into one network. Deep Ensembles averages independent networks, which "
    "is the baseline of the other two."
)
READING = (
    "Full scale is the published data and network. “Reduced” is a smaller network, recipe or data set, which neither "
    "confirms nor refutes a result at the paper's scale. It gets “cannot test” unless a deep ensemble beats one model "
    "there (the positive control). An interval that holds zero gives “cannot tell” if it holds the published effect "
    "too, and otherwise “published effect excluded”. The papers call a deep ensemble “Random ensemble” or “NormalEns”. "
    "“1/K Ens” is one whose K members together are as large as the single model."
)
COLUMNS = {
    "Holds": ("supported",),
    "Not so in our runs": ("contradicted", "published effect excluded"),
    "Cannot tell": ("cannot tell",),
    "Not tested": OUTCOMES[len(TESTED) :],
}
"""The overview has these columns, each with the outcomes that it gathers."""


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


def answer(subject: Subject) -> Prose:
    """How a subject's first main claim fares, in a word or two and then in counts of the tested comparisons."""
    first = subject.main[0]
    if not (tested := [each for each in first.verdicts if each.outcome in TESTED]):
        word, counts = "not tested", "has no verdict yet"
    else:
        good, bad = ([each for each in tested if each.outcome == outcome] for outcome in ("supported", "contradicted"))
        word = "not confirmed" if not good else "mixed" if bad else "partly " * (good != tested) + "supported"
        word += ", at reduced scale" * all(each.reduced for each in good or tested)
        counts = f"is supported in {len(good)} of {len(tested)} comparison{'s' * (len(tested) > 1)}"
        counts += _only_reduced(good or tested) + f", and contradicted in {len(bad)}{_only_reduced(bad)}" * bool(bad)
        if untested := len(first.verdicts) - len(tested):
            counts += f". We measured {untested} more without a verdict"
    sentences = [f"“{first.text}” {counts}.", *_published_scores(subject)]
    return Prose([Marked(f"{subject.name}: {word}.", tag="strong"), *(f" {each}" for each in sentences)])


def overview(subjects: Sequence[Subject], page: str = "") -> Grid:
    """Where each main claim holds, does not hold and is untested. A claim links to its table on this page."""
    rows: list[list[str]] = []
    opening = []
    for subject in subjects:
        opening.append(len(rows))
        for finding in subject.main:
            added = (each for each in subject.findings if not each.main and each.text == finding.text and each.verdicts)
            rows.append(_row(finding, finding.text, page))
            rows += [_row(replace(each, untried=()), f"The same, in {_sources(each)}", page) for each in added]
    return Grid(["Claim", *COLUMNS], rows, len(COLUMNS) + 1, frozenset(opening[1:]))


def _sources(finding: Finding) -> str:
    """Short names of the tables that a claim is measured in, such as "Figure 1 and Appendix D"."""
    titles = (each.filled.table.title for each in finding.verdicts)
    return joined(dict.fromkeys(title.partition(":")[0].rpartition(", ")[2] for title in titles))


def _row(finding: Finding, text: str, page: str) -> list[str]:
    def cell(outcomes: Sequence[str]) -> str:
        places = {
            outcome: [*finding.where(outcome, False), *finding.where(outcome, True, "reduced")] for outcome in outcomes
        }
        places |= {"not run": list(finding.untried)} if "not run" in outcomes else {}
        clauses = (f"{outcome} on " * (len(outcomes) > 1) + joined(some) for outcome, some in places.items() if some)
        return "; ".join(clauses) or NONE

    href = f"{page}#{anchor_of(finding.verdicts[0].filled.table)}" if finding.verdicts else ""
    return [Marked(text, href), *map(cell, COLUMNS.values())]


def caveats(subjects: Sequence[Subject]) -> list[str]:
    """What the measured tables ask a reader to know beside the answer."""
    tables = (filled.table for subject in subjects for filled in subject.tables if filled.trained)
    return list(dict.fromkeys(table.caveat for table in tables if table.caveat))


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
            f"{sum(map(within, own))} of {len(own)} cases" + f" at {setting}" * bool(setting)
            for setting, own in settings.items()
        )
        yield f"Our “{row}” scores are within the published error bar, or better, in {joined(counts)}."
