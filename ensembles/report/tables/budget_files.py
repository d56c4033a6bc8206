"""The files in one budget's folder: each table as Markdown, CSV and LaTeX, its figure, and one page of them all."""

from collections.abc import Sequence
from pathlib import Path

from ensembles.report.grid import Marked
from ensembles.report.page import Bullets, Fold, Heading, Illustration, Part, as_html, as_markdown
from ensembles.report.tables import figures, latex, layouts, texts, verdicts
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.merged import MergedTable, anchor_of
from ensembles.report.tables.notes import details, notes
from ensembles.report.tables.pictures import table_figure
from ensembles.report.tables.pooling import Subject

TABLE_ENDINGS = ("md", "csv", "tex", "png", "pdf")
SUMMARIES = ("report.html", "tables.tex")


def budget_files(tables: Sequence[MergedTable], subjects: Sequence[Subject], folder: Path) -> dict[str, bytes]:
    """The files by their names. Each table's `plan` is the table at this budget."""
    budget = tables[0].plan.budget
    is_users = bool(budget.config_dir)
    subject_of_pool = {subject.pool.name: subject for subject in subjects}
    with_content = [merged for merged in tables if merged.plan.has_content]
    files: dict[str, bytes] = {}
    report: list[Part] = [budget.about]
    for merged in with_content:
        table = merged.table
        subject = subject_of_pool[table.pool.name]
        judged = verdicts.pooled_lines(subject, merged.plan)
        judged += verdicts.own_lines(subject, table.name, [budget.name])
        pictures = _pictures(merged.plan, folder)
        parts = _parts(merged, judged, pictures)
        # A paper's table stands alone, as it does there. A user's brings its verdicts, for their own paper.
        in_latex = judged if is_users else []

        files |= pictures
        files[f"{table.name}.md"] = as_markdown(table.title, parts).encode()
        files[f"{table.name}.csv"] = _csv(merged).encode()
        files[f"{table.name}.tex"] = latex.table_file(merged, has_figure=bool(pictures), judged=in_latex).encode()
        report.append(Heading(Marked(table.title, anchor=anchor_of(table))))
        report += parts

    report += [Heading("How claims are judged"), Bullets(verdicts.METHOD)]
    whose = "Results" if is_users else "The papers' tables"
    files["report.html"] = as_html(f"{whose} at the {budget.name} budget", report).encode()
    files["tables.tex"] = latex.document([merged.table.name for merged in with_content]).encode()
    return files


def _pictures(filled: FilledTable, folder: Path) -> dict[str, bytes]:
    if not figures.has_figure(filled):
        return {}
    names = (f"{filled.table.name}.png", f"{filled.table.name}.pdf")
    return {name: table_figure(filled, folder / name) for name in names}


def _parts(merged: MergedTable, judged: Sequence[verdicts.Verdict], pictures: dict[str, bytes]) -> list[Part]:
    table = merged.table
    parts: list[Part] = []
    if table.about:
        parts.append(table.about)
    parts.append(layouts.grid(merged))
    parts += notes(merged)
    if pictures:
        file = f"{table.name}.png"
        parts.append(Illustration(file, pictures[file], table.title))
    if judged:
        parts += [Heading("The claims, and then each comparison by itself", level=3), verdicts.grid(judged)]
    parts.append(Fold("Data, settings and hardware", [Bullets(details(merged.plan))]))
    return parts


def _csv(merged: MergedTable) -> str:
    if merged.table.has_scores:
        return texts.tidy(merged.plan).csv()
    return layouts.grid(merged).csv()
