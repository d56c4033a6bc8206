"""results/README.md."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensembles.report.grid import markdown_text
from ensembles.reproduce.claims import Verdict, verdicts
from ensembles.reproduce.layouts import dataset_key, reasons
from ensembles.reproduce.measured import Sheet

OPENINGS = {
    "supported": "Held",
    "contradicted": "Did not hold",
    "mixed": "Held in some comparisons only",
    "inconclusive": "Could not be told from noise",
    "too few seeds": "Had too few seeds",
}


def findings(sheets: Sequence[Sheet]) -> list[str]:
    """A sentence for each outcome, with the claims that had it and where."""
    grouped: dict[tuple[str, str], list[Verdict]] = {}
    everything = [verdict for sheet in sheets for verdict in verdicts(sheet)]
    for verdict in everything:
        if verdict.difference:
            place = dataset_key(verdict.more.cell) + " at reduced scale" * verdict.reduced
            grouped.setdefault((verdict.claim.text, place), []).append(verdict)
    outcomes: dict[str, list[str]] = {}
    for (text, place), some in grouped.items():
        counts = Counter(verdict.difference.direction() for verdict in some if verdict.difference)
        detail = "" if len(counts) == 1 else ": " + ", ".join(f"{n} {name}" for name, n in sorted(counts.items()))
        decided = [name for name in ("supported", "contradicted", "inconclusive") if name in counts]
        outcome = next(iter(counts)) if len(counts) == 1 else "mixed" if "supported" in counts else decided[0]
        outcomes.setdefault(outcome, []).append(f"{text} ({place}{detail})")
    sentences = [f"{opening}: {'; '.join(outcomes[name])}." for name, opening in OPENINGS.items() if name in outcomes]
    unmeasured = sum(verdict.difference is None for verdict in everything)
    return sentences + [f"Not run: {unmeasured} of the {len(everything)} comparisons."] * bool(unmeasured)


def page(results: Path, budgets: Mapping[str, Sequence[Sheet]]) -> str:
    lines = ["# Results", "", "Our measurements of the two papers' tables. `make tables` writes this folder's pages."]
    for name, sheets in budgets.items():
        lines += ["", f"## At the {name} budget", "", sheets[0].budget.about, ""]
        lines += [f"- {markdown_text(sentence)}" for sentence in findings(sheets)]
    lines += ["", "[claims.md](claims.md) has every comparison, with its interval and its published effect.", ""]
    lines += ["## Tables and figures", "", "Cells measured. Each page has a `.csv` and a `.tex` beside it.", ""]
    lines += [f"| Table | {' | '.join(budgets)} |", "| --- |" + " --: |" * len(budgets)]
    for same in zip(*budgets.values(), strict=True):
        lines.append(f"| {markdown_text(same[0].table.title)} | {' | '.join(map(_link, same))} |")
    lines.append(f"| All on one page | {' | '.join(f'[report.html]({name}/report.html)' for name in budgets)} |")
    if boards := sorted(path.parent.name for path in results.glob("leaderboards/*/leaderboard.md")):
        links = ", ".join(f"[{markdown_text(name)}](leaderboards/{name}/leaderboard.md)" for name in boards)
        lines += ["", "## Beyond the papers", "", f"Leaderboards from `ensembles compare`: {links}."]
    return "\n".join(lines) + "\n"


def _link(sheet: Sheet) -> str:
    measured = len(sheet.cells) - sum(map(len, reasons(sheet).values()))
    text = "from the configs" if sheet.table.kind == "settings" else f"{measured} of {len(sheet.cells)}"
    return f"[{text}]({sheet.budget.name}/{sheet.table.name}.md)"
