"""The README.md of a folder of results, which sums up the verdicts and links to the tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.report.grid import markdown_text
from ensembles.report.tables.claims import verdicts
from ensembles.report.tables.layouts import has_content, reasons, signed
from ensembles.report.tables.measured import FilledTable

OPENINGS = {
    "supported": "Held",
    "contradicted": "The opposite held",
    "published effect excluded": "No difference resolved, and the published one lies outside our interval",
    "cannot tell": "Could not be told from noise",
    "cannot test": "Could not be tested, since the recipe has not passed its positive control",
    "too few seeds": "Had too few seeds",
}


def findings(filled_tables: Sequence[FilledTable]) -> list[str]:
    """A sentence for each verdict, with the claims that got it and where."""
    distinct = {
        (verdict.claim.text, verdict.key): verdict for filled in filled_tables for verdict in verdicts(filled)
    }.values()
    counts: dict[tuple[str, str], Counter[str]] = {}
    for verdict in distinct:
        if verdict.difference:
            place = verdict.more.cell.dataset + " subset" * verdict.more.data["subset"]
            counts.setdefault((verdict.claim.text, place), Counter())[verdict.outcome] += 1
    outcomes: dict[str, dict[str, list[str]]] = {name: {} for name in OPENINGS}
    for (text, place), some in counts.items():
        for outcome, count in some.items():
            share = "" if len(some) == 1 else f", {count} of {some.total()} comparisons"
            outcomes[outcome].setdefault(text, []).append(place + share)
    return [
        f"{OPENINGS[name]}: " + "; ".join(f"{text} ({'; '.join(places)})" for text, places in claims.items()) + "."
        for name, claims in outcomes.items()
        if claims
    ]


def summary(results: Path, budgets: Mapping[str, Sequence[FilledTable]]) -> list[str]:
    """The text of summary.md, as long as its first line names the verdicts that the records give."""
    path = results / "summary.md"
    if not path.exists():
        return []
    found = [verdict for filled_tables in budgets.values() for filled in filled_tables for verdict in verdicts(filled)]
    stamp = digest([(each.place, signed(d.mean), each.outcome) for each in found if (d := each.difference)])[:12]
    with reading(path):
        first, _, text = path.read_text(encoding="utf-8-sig").strip().partition("\n")
    if stamp in first:
        return [text.strip(), ""]
    outdated = "[summary.md](summary.md) was written for other measurements."
    return [f"{outdated} It appears here once it is revised and its first line is `<!-- verdicts {stamp} -->`.", ""]


def page(results: Path, budgets: Mapping[str, Sequence[FilledTable]]) -> str:
    writer = "ensembles tables" if next(iter(budgets.values()))[0].budget.config_dir else "make tables"
    lines = ["# Results", "", *summary(results, budgets), f"`{writer}` writes this folder's pages from its records."]
    for name, filled_tables in budgets.items():
        lines += ["", f"## At the {name} budget", "", filled_tables[0].budget.about, ""]
        lines += [f"- {markdown_text(sentence)}" for sentence in findings(filled_tables)]
    lines += [
        "",
        "[claims.md](claims.md) and [claims.csv](claims.csv) have every measured comparison, with its interval",
    ]
    lines += ["and its published effect. [not_run.md](not_run.md) lists what is lacking, with the commands.", ""]
    lines += ["## Tables and figures", "", "Cells measured. Each page has a `.csv` and a `.tex` beside it.", ""]
    lines += [f"| Table | {' | '.join(budgets)} |", "| --- |" + " --: |" * len(budgets)]
    for same in zip(*budgets.values(), strict=True):
        if any(map(has_content, same)):
            lines.append(f"| {markdown_text(same[0].table.title)} | {' | '.join(map(_link, same))} |")
    lines.append(f"| All on one page | {' | '.join(f'[report.html]({name}/report.html)' for name in budgets)} |")
    if boards := sorted(path.parent.name for path in results.glob("leaderboards/*/leaderboard.md")):
        links = ", ".join(f"[{markdown_text(name)}](leaderboards/{name}/leaderboard.md)" for name in boards)
        lines += ["", "## Beyond the papers", "", f"Leaderboards from `ensembles compare`: {links}."]
    return "\n".join(lines) + "\n"


def _link(filled: FilledTable) -> str:
    if not has_content(filled):
        return "–"
    measured = len(filled.cells) - sum(map(len, reasons(filled).values()))
    text = "from the configs" if filled.table.kind == "settings" else f"{measured} of {len(filled.cells)}"
    return f"[{text}]({filled.budget.name}/{filled.table.name}.md)"
