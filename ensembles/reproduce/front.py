"""results/README.md."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ensembles.errors import reading
from ensembles.report.grid import markdown_text
from ensembles.reproduce.claims import verdicts
from ensembles.reproduce.layouts import dataset_key, has_content, reasons, signed
from ensembles.reproduce.measured import Sheet
from ensembles.store.digest import digest

OPENINGS = {
    "supported": "Held",
    "contradicted": "The opposite held",
    "published effect excluded": "No difference resolved, and the published one lies outside our interval",
    "cannot tell": "Could not be told from noise",
    "cannot test": "Could not be tested, since the recipe has not passed its positive control",
    "too few seeds": "Had too few seeds",
}


def findings(sheets: Sequence[Sheet]) -> list[str]:
    """A sentence for each verdict, with the claims that got it and where."""
    distinct = {(verdict.claim.text, verdict.key): verdict for sheet in sheets for verdict in verdicts(sheet)}.values()
    counts: dict[tuple[str, str], Counter[str]] = {}
    for verdict in distinct:
        if verdict.difference:
            place = dataset_key(verdict.more.cell) + " subset" * verdict.more.first["data"]["subset"]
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


def summary(results: Path, budgets: Mapping[str, Sequence[Sheet]]) -> list[str]:
    """The text of summary.md, as long as its first line names the verdicts that the records give."""
    path = results / "summary.md"
    if not path.exists():
        return []
    found = [verdict for sheets in budgets.values() for sheet in sheets for verdict in verdicts(sheet)]
    stamp = digest([(each.place, signed(d.mean), each.outcome) for each in found if (d := each.difference)])[:12]
    with reading(path):
        first, _, text = path.read_text(encoding="utf-8-sig").strip().partition("\n")
    if stamp in first:
        return [text.strip(), ""]
    outdated = "[summary.md](summary.md) was written for other measurements."
    return [f"{outdated} It appears here once it is revised and its first line is `<!-- verdicts {stamp} -->`.", ""]


def page(results: Path, budgets: Mapping[str, Sequence[Sheet]]) -> str:
    lines = ["# Results", "", *summary(results, budgets), "`make tables` writes this folder's pages from its records."]
    for name, sheets in budgets.items():
        lines += ["", f"## At the {name} budget", "", sheets[0].budget.about, ""]
        lines += [f"- {markdown_text(sentence)}" for sentence in findings(sheets)]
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


def _link(sheet: Sheet) -> str:
    if not has_content(sheet):
        return "–"
    measured = len(sheet.cells) - sum(map(len, reasons(sheet).values()))
    text = "from the configs" if sheet.table.kind == "settings" else f"{measured} of {len(sheet.cells)}"
    return f"[{text}]({sheet.budget.name}/{sheet.table.name}.md)"
