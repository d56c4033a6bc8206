"""The page that opens a folder of results, which is written as index.html and as README.md."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.experiments.tables.spec import load_budget
from ensembles.report.grid import Grid, Marked
from ensembles.report.page import Bullets, Fold, Heading, Illustration, Markdown, Part, Prose
from ensembles.report.tables import claims, costs, forest, layouts, not_run
from ensembles.report.tables.answer import INTRODUCTION, READING, Subject, answer, caveats, overview, subjects
from ensembles.report.tables.findings import findings, grouped, sentences
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.merged import MergedTable, anchor_of, records_anchor
from ensembles.report.tables.notes import notes
from ensembles.report.tables.pictures import kept_or_drawn
from ensembles.store.atomic import read_json

BENCHMARK = "benchmark/README.md"
FIGURE = "claims.png"
FIGURE_TEXT = "Each main claim: our effect with its interval, the published effect, and the positive control"
MOST_OPEN_ROWS = 20
SHIFT_QUESTION = "Does a learned gate keep a deep ensemble's robustness? In our study, sane is SANE's best reading."
CELLS = (
    "A cell is the mean ± sd over n seeds, with the gain over the table's baseline in brackets. It links to its line "
    "under “Records”, which has the stored runs and the command that repeats them. A table shows the rows and columns "
    "that have a measurement, each cell from the best budget that has it."
)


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
        if not (told := [each for each in self.subjects if each.main]):
            return []
        figure = [replace(each, file=f"{folder}/{each.file}".lstrip("/")) for each in self.figure]
        remarks = " ".join([*[READING] * self.ours, *caveats(told)])
        grid = overview(told, folder and f"{folder}/README.md")
        return [Bullets(list(map(answer, told))), *figure, grid, *filter(None, [remarks])]

    def parts(self) -> list[Part]:
        return [
            *self._summary(),
            *[INTRODUCTION] * self.ours,
            *self.opening(),
            *self._verdicts(),
            *self._costs(),
            *self._tables(),
            *self._studies_of_shift(),
            *self._other_reports(),
            *not_run.section(self.everything),
            Prose([Marked("make tables" if self.ours else "ensembles tables", tag="code"), " writes this page."]),
        ]

    def _summary(self) -> list[Part]:
        """The text of summary.md, if the folder has one and its first line names the verdicts that the records give."""
        if not (path := self.folder / "summary.md").exists():
            return []
        budgets = grouped(self.everything, lambda filled: filled.budget.name).values()
        found = [verdict for tables in budgets for filled in tables for verdict in claims.verdicts(filled)]
        stamp = digest([(each.place, layouts.signed(d.mean), each.outcome) for each in found if (d := each.difference)])
        with reading(path):
            first, _, text = path.read_text(encoding="utf-8-sig").strip().partition("\n")
        if stamp[:12] in first:
            return [Markdown(text.strip())]
        outdated = "summary.md was written for other measurements. It appears once it is revised and its first line is "
        return [Prose([outdated, Marked(f"<!-- verdicts {stamp[:12]} -->", tag="code"), "."])]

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
                png = kept_or_drawn(
                    self.folder / file, costs, list(map(asdict, panels)), partial(costs.drawing, panels)
                )
                ours = {claim.text for claim in table.claims if claim.family in ("controls", "extensions")}
                said = sentences(each for each in findings(merged.budgets) if each.text in ours)
                parts += [
                    Heading(Marked(table.title, f"#{anchor_of(table)}"), 3),
                    Illustration(quote(file), png, f"Score against weights and training time: {table.title}"),
                    *[Bullets(said)] * bool(said),
                ]
        return [Heading("Score against cost"), costs.ABOUT, *parts] if parts else []

    def _tables(self) -> list[Part]:
        parts = [part for merged in self.tables for part in self._table(merged)]
        return [Heading("The tables"), CELLS, *parts] if parts else []

    def _table(self, merged: MergedTable) -> list[Part]:
        table, grid = merged.table, merged.grid()
        is_open = self._is_main(merged) and len(grid.rows) <= MOST_OPEN_ROWS
        parts: list[Part] = [*filter(None, [table.about]), grid, _files_by_budget(merged)]
        if figures := [self.figure_of(filled) for filled in merged.used if table.figure]:
            parts += [Fold("The figure", figures)] if is_open else figures
        if verdicts := claims.shown(claims.best_verdicts(merged.budgets)):
            counts = ", ".join(f"{count} {outcome}" for outcome, count in claims.tally(verdicts))
            parts.append(Fold(f"Verdicts: {counts}", [self._linked(verdicts)]))
        parts += [Fold(f"Notes on the {each.budget.name} budget", [Bullets(notes(each))]) for each in merged.used]
        if merged.runs:
            parts.append(Fold("Records, and the commands that repeat them", [merged.records()]))
        heading = Heading(Marked(table.title, anchor=anchor_of(table)), 3)
        return [heading, *(parts if is_open else [Fold(f"Show: {', '.join(map(_coverage, merged.used))}", parts)])]

    def _studies_of_shift(self) -> list[Part]:
        """What `ensembles evaluate` has left in <budget>/shift/<name>, with the conclusions in its JSON file."""
        parts: list[Part] = []
        for budget in {each.budget.name: each.budget for each in self.everything}.values():
            for page in sorted(self.folder.glob(f"{budget.name}/shift/*/evaluation.md")):
                title = load_budget("paper").datasets.get(page.parent.name, page.parent.name)
                parts.append(Heading(f"{title}, at the {budget.name} budget{' (reduced scale)' * budget.reduced}", 3))
                if (path := page.with_suffix(".json")).exists():
                    with reading(path):
                        parts += [Bullets(study["conclusion"]) for study in read_json(path)["datasets"]]
                parts.append(Prose(["The report, with its figures and its command: ", *self._beside(page), "."]))
        caution = "Where two methods cannot be separated, that does not show that they are equally robust."
        method = Prose([SHIFT_QUESTION, " ", Marked("The study's method", "../docs/evaluating.md"), "."])
        opening: list[Part] = [method, caution] if self.ours else [caution]
        return [Heading("Under shift"), *opening, *parts] if parts else []

    def _other_reports(self) -> list[Part]:
        """Links to the reports of `ensembles compare` and to the benchmark, where the folder has them."""
        boards = sorted(self.folder.glob("leaderboards/*/leaderboard.md"))
        command = Marked("ensembles compare", tag="code")
        lines = [Prose([command, f" on {page.parent.name}: ", *self._beside(page)]) for page in boards]
        if (self.folder / BENCHMARK).exists():
            lines.insert(0, Prose([Marked("Our methods against other libraries, on tables", BENCHMARK)]))
        return [Heading("Beyond the papers" if self.ours else "Other reports"), Bullets(lines)] if lines else []

    def _beside(self, page: Path) -> list[str]:
        """Links to a report in each format that is stored."""
        endings = [ending for ending in ("html", "md", "csv", "json") if page.with_suffix(f".{ending}").exists()]
        return _files(quote(page.relative_to(self.folder).with_suffix("").as_posix()), endings)


def _files(stem: str, endings: Sequence[str]) -> list[str]:
    return [piece for ending in endings for piece in (", ", Marked(ending, f"{stem}.{ending}"))][1:]


def _coverage(filled: FilledTable) -> str:
    """How much of its table a budget has measured."""
    measured = len(filled.cells) - sum(map(len, layouts.reasons(filled).values()))
    count = "the settings" if filled.table.kind == "settings" else f"{measured} of {len(filled.cells)} cells"
    return f"{count} at the {filled.budget.name} budget"


def _files_by_budget(merged: MergedTable) -> Prose:
    """Links to each budget's own files of the table, which also list the cells that are not run."""
    pieces = ["As files:"]
    for filled in filter(layouts.has_content, merged.budgets):
        files = _files(f"{filled.budget.name}/{quote(filled.table.name)}", ("md", "csv", "tex"))
        pieces += [f" {_coverage(filled)} (", *files, ")", ";"]
    return Prose([*pieces[:-1], "."])
