"""Every file in a folder of results that follows from its records. It needs no data and no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from ensembles.core.errors import UserError
from ensembles.experiments.records import Records
from ensembles.experiments.tables.spec import load_budget, load_table, table_names
from ensembles.report.grid import latex_text
from ensembles.report.page import Bullets, Heading, Illustration, Part, as_html, as_markdown, markdown_parts
from ensembles.report.plotting import Drawing
from ensembles.report.tables import claims, figures, layouts, not_run
from ensembles.report.tables.findings import findings, sentences
from ensembles.report.tables.front import FIGURE, FrontPage
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.notes import notes
from ensembles.report.tables.pictures import kept_or_drawn
from ensembles.store.atomic import locked, write_bytes, writing

COMMITTED = ("paper", "cpu")
LATEX_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
"""
SUMMARIES = ("README.md", "index.html", FIGURE, "claims.md", "claims.csv", "not_run.md")
QUOTE_MARKS = ("<!-- answer from {} -->", "<!-- end of the answer from {} -->")
OWN_MARK = ".own-tables"
"""This file marks a folder of results as that of a user's tables, so that ours are never written over them."""


@dataclass(frozen=True)
class Results:
    """A folder of records and of the pages that follow from them."""

    folder: Path
    config_dir: Path | None = None
    """The tables are the user's, in this folder of configs, or ours if it is None."""

    def records(self, budget: str) -> Records:
        return Records(self.folder / budget / "records")

    def tables(self, budget: str) -> list[FilledTable]:
        records, rules = self.records(budget), load_budget(budget, self.config_dir)
        return [FilledTable(load_table(name, self.config_dir), rules, records) for name in table_names(self.config_dir)]

    def check_owner(self) -> None:
        """Refuse to write our tables' pages over the user's, or theirs over files that they did not write."""
        own = (self.folder / OWN_MARK).exists()
        if own and not self.config_dir:
            raise UserError(f"{self.folder} holds the results of your own tables. Name their folder with --config-dir.")
        if self.config_dir and not own and (others := [name for name in SUMMARIES if (self.folder / name).exists()]):
            raise UserError(f"{self.folder} holds a {others[0]} that would be replaced. Name another with --results.")

    def render(self, budgets: Sequence[str]) -> dict[Path, bytes]:
        """The files of these budgets, and the pages that sum up all budgets but smoke."""
        filled = {budget: self.tables(budget) for budget in dict.fromkeys([*COMMITTED, *budgets])}
        files: dict[Path, bytes] = {}
        if self.config_dir:
            filled = {budget: tables for budget, tables in filled.items() if (self.folder / budget).exists()}
            files[self.folder / OWN_MARK] = b""
        for budget in filled.keys() & budgets:
            files |= _budget(filled[budget], self.folder / budget)
        summed = {budget: filled[budget] for budget in COMMITTED if budget in filled}
        if summed.keys() & budgets:
            everything = [each for same in zip(*summed.values(), strict=True) for each in same]
            front = FrontPage(self.folder, everything, lambda each: self._illustration(each, files))
            parts = front.parts()
            files |= {self.folder / unquote(each.file): each.png for each in parts if isinstance(each, Illustration)}
            pages = {
                "claims.md": as_markdown(
                    "The claims" if self.config_dir else "The papers' claims", _claims(everything)
                ),
                "claims.csv": claims.as_csv(everything),
                "not_run.md": not_run.page(list(summed.values())),
                "README.md": as_markdown(front.title, parts),
                "index.html": as_html(front.title, parts),
            }
            files |= {self.folder / name: text.encode() for name, text in pages.items()} | self._quoted(front)
        return files

    def _illustration(self, filled: FilledTable, drawn: dict[Path, bytes]) -> Illustration:
        """A table's own figure, for the front page. It joins the files that are `drawn`, if they lack it."""
        path = self.folder / (file := f"{filled.budget.name}/{filled.table.name}.png")
        drawn[path] = drawn.get(path) or _figure(filled, path)
        return Illustration(quote(file), drawn[path], filled.table.title)

    def _quoted(self, front: FrontPage) -> dict[Path, bytes]:
        """The README.md beside the folder, if it has the two comments between which the answer belongs."""
        folder = self.folder.resolve()
        path, start, end = folder.parent / "README.md", *(mark.format(folder.name).encode() for mark in QUOTE_MARKS)
        before, found, rest = path.read_bytes().partition(start) if path.is_file() else (b"", b"", b"")
        if not found or end not in rest:
            return {}
        opening = markdown_parts(front.opening(quote(folder.name))).encode()
        return {path: b"\n\n".join([before + start, opening.rstrip(), rest[rest.index(end) :]])}

    def stale(self, budgets: Sequence[str]) -> dict[Path, bytes | None]:
        """The files that differ from what the records give. The page of a table without a measurement gets None."""
        files = self.render(budgets)
        names = [f"{name}.{end}" for name in table_names(self.config_dir) for end in ("md", "csv", "tex", "png")]
        possible = [self.folder / budget / name for budget in budgets for name in names]
        if self.folder / "index.html" in files:
            costs = (self.folder / "cost" / f"{name}.png" for name in table_names(self.config_dir))
            possible += [self.folder / FIGURE, *costs]
        changed = {
            path: content for path, content in files.items() if not path.exists() or path.read_bytes() != content
        }
        return {path: None for path in possible if path.exists() and path not in files} | changed

    def write(self, budgets: Sequence[str]) -> list[Path]:
        """Bring the files up to date, and return those that have changed."""
        with locked(self.folder / "outputs"):
            for path, content in (stale := self.stale(budgets)).items():
                with writing(path):
                    path.unlink() if content is None else write_bytes(path, content)
        return list(stale)


def _claims(everything: Sequence[FilledTable]) -> list[Part]:
    parts: list[Part] = [Bullets(claims.METHOD)]
    for filled in everything:
        if found := claims.shown(claims.verdicts(filled)):
            parts += [Heading(f"{filled.table.title}, at the {filled.budget.name} budget"), claims.grid(found)]
    return parts


def _budget(everything: Sequence[FilledTable], folder: Path) -> dict[Path, bytes]:
    """The files of one budget's tables."""
    texts, pictures, budget = {}, {}, everything[0].budget
    report: list[Part] = [budget.about, Bullets(sentences(findings(everything)))]
    measured = list(filter(layouts.has_content, everything))
    for filled in measured:
        table, name = filled.table, filled.table.name
        parts: list[Part] = [*filter(None, [table.about]), layouts.grid(filled)]
        if table.figure and filled.trained:
            pictures[f"{name}.png"] = _figure(filled, folder / f"{name}.png")
            parts.append(Illustration(f"{name}.png", pictures[f"{name}.png"], table.title))
        parts.append(Bullets(notes(filled)))
        if found := claims.shown(claims.verdicts(filled)):
            parts += [Heading("Claims", 3), claims.grid(found)]
        texts[f"{name}.md"], texts[f"{name}.csv"] = as_markdown(table.title, parts), layouts.tidy(filled).csv()
        texts[f"{name}.tex"] = _latex(filled, f"{name}.png" in pictures)
        report += [Heading(table.title), *parts]
    report += [Heading("How claims are judged"), Bullets(claims.METHOD)]
    whose = "Results" if budget.config_dir else "The papers' tables"
    texts["report.html"] = as_html(f"{whose} at the {budget.name} budget", report)
    inputs = "".join(f"\\input{{{filled.table.name}}}\\clearpage\n" for filled in measured)
    texts["tables.tex"] = f"{LATEX_PREAMBLE}{inputs}\\end{{document}}\n"
    files = pictures | {name: text.encode() for name, text in texts.items()}
    return {folder / name: content for name, content in files.items()}


def _latex(filled: FilledTable, has_figure: bool) -> str:
    """The table and its verdicts, for the packages booktabs and graphicx. What is too wide is scaled down."""

    def float_(caption: str, label: str, *lines: str) -> list[str]:
        heading = rf"\caption{{{latex_text(caption.strip())}}}\label{{{label}}}\smallskip"
        return [r"\begin{table}[!ht]\centering", heading, *lines, r"\end{table}"]

    table, picture = filled.table, r"\includegraphics[width=\linewidth,height=.5\textheight,keepaspectratio]"
    lines = float_(
        f"{table.title}. {table.about}",
        table.name,
        layouts.grid(filled).fitted_latex(),
        *([rf"\par\medskip{picture}{{{table.name}}}"] if has_figure else []),
        r"\par\smallskip{\footnotesize\raggedright",
        *(rf"{latex_text(note)}\par" for note in notes(filled)),
        "}",
    )
    if found := claims.shown(claims.verdicts(filled)):
        caption = f"{table.title}: the verdicts, from differences paired by seed, with Holm's correction."
        grid = claims.grid(found)
        end = grid.header.index("Verdict") + 1  # The notes above say what the later columns do.
        narrow = replace(grid, header=grid.header[:end], rows=[row[:end] for row in grid.rows])
        lines += float_(caption, f"{table.name}-verdicts", narrow.fitted_latex())
    return "\n".join(lines) + "\n"


def _figure(filled: FilledTable, path: Path) -> bytes:
    """The table's own figure, under a title that names its scale."""
    subset = any(each.data["subset"] for each in filled.trained)
    scale = {"smoke": "stand-in data: the values mean nothing", "cpu": "reduced recipe"}.get(filled.budget.name)
    title = f"{filled.table.title}\nOur measurement at the {filled.budget.name} budget"
    title += "".join(f", {caveat}" for caveat in (scale, subset and "data subset") if caveat)

    def drawing() -> Drawing:
        draw, size = getattr(figures, str(filled.table.figure))(filled)
        return lambda figure: (draw(figure), figure.suptitle(title, fontsize=10, wrap=True)), size

    cells = [(each.cell.place, each.cell.network, list(each.records.values())) for each in filled.cells]
    return kept_or_drawn(path, figures, [filled.table.dump(), cells], drawing)
