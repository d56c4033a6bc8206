"""The page that opens a folder of results, which is written as index.html and as README.md."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from ensembles.core.errors import reading
from ensembles.report.grid import Grid, Marked
from ensembles.report.page import Bullets, Code, Fold, Heading, Illustration, Part, Prose
from ensembles.report.tables import claims, costs, forest, layouts, not_run
from ensembles.report.tables.answer import READING, Subject, answer, remarks, subjects
from ensembles.report.tables.findings import findings, grouped, sentences
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.merged import MergedTable, anchor_of, records_anchor
from ensembles.report.tables.notes import notes
from ensembles.report.tables.pictures import kept_or_drawn
from ensembles.store.atomic import read_json

FIGURE = "claims.png"
FIGURE_TEXT = "Each main claim: our effect with its interval, the published effect, and the positive control"
MOST_OPEN_ROWS = 20


@dataclass(frozen=True)
class FrontPage:
    folder: Path
    everything: Sequence[FilledTable]
    """These are all tables, each at its budgets from the best on."""
    figure_of: Callable[[FilledTable], Illustration]

    @property
    def ours(self) -> bool:
        return not self.everything[0].budget.config_dir

    @property
    def title(self) -> str:
        return "Do the papers' claims hold?" if self.ours else "Results"

    @cached_property
    def subjects(self) -> list[Subject]:
        return subjects(self.everything)

    @cached_property
    def tables(self) -> list[MergedTable]:
        merged = map(MergedTable, grouped(self.everything, lambda filled: filled.table.name).values())
        return [each for each in merged if each.used]

    @cached_property
    def figure(self) -> list[Illustration]:
        """The figure of the main claims, if any has a measurement."""
        if not (panels := forest.panels(self.subjects)):
            return []
        png = kept_or_drawn(self.folder / FIGURE, forest, list(map(asdict, panels)), lambda: forest.drawing(panels))
        return [Illustration(FIGURE, png, FIGURE_TEXT)]

    def opening(self, folder: str = "") -> list[Part]:
        """The answer and the figure. With `folder`, their links start from the folder above the results."""
        page, told = folder and f"{folder}/README.md", [each for each in self.subjects if each.main]
        figure = [replace(each, file=f"{folder}/{each.file}".lstrip("/")) for each in self.figure]
        above = [answer(each, page) for each in told]
        below = [line for each in told for line in remarks(each, page)] + [READING] * bool(self.ours and figure)
        return [*[Bullets(above)] * bool(above), *figure, *[Bullets(below)] * bool(below)]

    def parts(self) -> list[Part]:
        return [
            *self.opening(),
            *self._verdicts(),
            *self._costs(),
            *[Heading("The tables")] * bool(self.tables),
            *(part for merged in self.tables for part in self._table(merged)),
            *self._evaluations(),
            *self._leaderboards(),
            *not_run.section(self.everything),
            Prose([Marked("make tables" if self.ours else "ensembles tables", tag="code"), " writes this page."]),
        ]

    def _verdicts(self) -> Iterator[Part]:
        main = [verdict for subject in self.subjects for each in subject.main for verdict in each.verdicts]
        if not main:
            return
        distinct = {(each.budget, each.control.key): each.control for each in main if each.control.difference}
        yield Fold("The figure's numbers", [self._linked([*main, *distinct.values()])])
        others = [(each.name, sentences(one for one in each.findings if not one.main)) for each in self.subjects]
        if parts := [part for name, said in others if said for part in (Heading(name, 4), Bullets(said))]:
            yield Fold("All other claims, controls and extensions", parts)
        files = Prose(["Every comparison at every budget: ", *_files("claims", ("md", "csv")), "."])
        yield Fold("How claims are judged", [Bullets(claims.METHOD), files])

    def _linked(self, verdicts: Sequence[claims.Verdict]) -> Grid:
        """The verdicts, with each difference as a link to the records of the runs that are claimed to be better."""
        grid = claims.grid(verdicts)
        column, rows = grid.header.index("Ours"), [list(row) for row in grid.rows]
        for row, verdict in zip(rows, verdicts, strict=True):
            if verdict.difference and (anchor := records_anchor(verdict.more)) in self._anchors:
                row[column] = Marked(row[column], f"#{anchor}")
        return replace(grid, rows=rows)

    @cached_property
    def _anchors(self) -> set[str]:
        return {records_anchor(each) for merged in self.tables for _, each in merged.runs}

    def _is_main(self, merged: MergedTable) -> bool:
        """Whether it is among the tables that state a main claim or hold our controls. All of the user's are."""
        return not self.ours or any(claim.main or claim.family == "controls" for claim in merged.table.claims)

    def _costs(self) -> list[Part]:
        parts: list[Part] = []
        for merged in self.tables:
            if merged.table.kind == "scores" and self._is_main(merged) and (panels := costs.panels(merged)):
                table, file = merged.table, f"cost/{merged.table.name}.png"
                facts = list(map(asdict, panels))
                png = kept_or_drawn(self.folder / file, costs, facts, lambda panels=panels: costs.drawing(panels))
                ours = {claim.text for claim in table.claims if claim.family in ("controls", "extensions")}
                said = sentences(each for each in findings(merged.budgets) if each.text in ours)
                parts += [
                    Heading(Marked(table.title, f"#{anchor_of(table)}"), 3),
                    Illustration(quote(file), png, f"Score against weights and training time: {table.title}"),
                    *[Bullets(said)] * bool(said),
                ]
        return [Heading("Score against cost"), costs.ABOUT, *parts] if parts else []

    def _table(self, merged: MergedTable) -> list[Part]:
        table, grid = merged.table, merged.grid()
        parts: list[Part] = [*filter(None, [table.about]), grid]
        if table.figure:
            parts += [self.figure_of(filled) for filled in merged.used]
        if verdicts := claims.shown(claims.best_verdicts(merged.budgets)):
            counts = ", ".join(f"{count} {outcome}" for outcome, count in claims.tally(verdicts))
            parts.append(Fold(f"Verdicts: {counts}", [self._linked(verdicts)]))
        parts += [Fold(f"Notes on the {each.budget.name} budget", [Bullets(notes(each))]) for each in merged.used]
        if merged.runs:
            parts.append(Fold("Records, and the commands that repeat them", [merged.records()]))
        is_open = self._is_main(merged) and len(grid.rows) <= MOST_OPEN_ROWS
        heading = Heading(Marked(table.title, anchor=anchor_of(table)), 3)
        return [heading, _coverage(merged), *(parts if is_open else [Fold("Show the table", parts)])]

    def _evaluations(self) -> list[Part]:
        """What `ensembles evaluate` has left in <budget>/shift/<name>."""
        parts: list[Part] = []
        for path in sorted(self.folder.glob("*/shift/*/evaluation.json")):
            budget, where = path.parents[2].name, quote(path.parent.relative_to(self.folder).as_posix())
            if budget not in {each.budget.name for each in self.everything}:
                continue
            with reading(path):
                stored = read_json(path)
                for study in stored["datasets"]:
                    scale = "" if budget == "paper" else "reduced scale, "
                    parts += [
                        Heading(f"{study['dataset']}: {scale}budget {budget}, n={len(study['seeds'])}", 3),
                        Bullets(study["conclusion"]),
                    ]
                parts += [
                    Prose(["The report: ", *_files(f"{where}/evaluation", ("html", "md", "csv", "json")), "."]),
                    Fold("The command, once the runs are trained", [Code(stored["command"])]),
                ]
        question = "Does a learned gate keep a deep ensemble's robustness?" if self.ours else "Under shift"
        caution = "Where two methods cannot be separated, that does not show that they are equally robust."
        return [Heading(question), caution, *parts] if parts else []

    def _leaderboards(self) -> list[Part]:
        names = sorted(path.parent.name for path in self.folder.glob("leaderboards/*/leaderboard.md"))
        boards = [
            Prose([f"{name}: ", *_files(f"leaderboards/{quote(name)}/leaderboard", ("html", "md", "csv"))])
            for name in names
        ]
        about = Prose(["Reports of ", Marked("ensembles compare", tag="code"), ", each with its recipe and command:"])
        return [Heading("Leaderboards"), about, Bullets(boards)] if boards else []


def _files(stem: str, endings: Sequence[str]) -> list[str]:
    return [piece for ending in endings for piece in (", ", Marked(ending, f"{stem}.{ending}"))][1:]


def _coverage(merged: MergedTable) -> Prose:
    """How much of the table each budget has measured, with links to that budget's own files."""
    pieces: list[str] = []
    for filled in filter(layouts.has_content, merged.budgets):
        measured = len(filled.cells) - sum(map(len, layouts.reasons(filled).values()))
        count = "from the configs" if filled.table.kind == "settings" else f"{measured} of {len(filled.cells)} cells"
        files = _files(f"{filled.budget.name}/{quote(filled.table.name)}", ("md", "csv", "tex"))
        pieces += [f"Budget {filled.budget.name}: {count} (", *files, "). "]
    return Prose(pieces)
