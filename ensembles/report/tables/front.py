"""The page that opens a folder of results, which is written as index.html and as README.md."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.experiments.tables.spec import load_budget
from ensembles.report.grid import Marked
from ensembles.report.page import Bullets, Fold, Heading, Illustration, Markdown, Part, Prose
from ensembles.report.tables import costs, figures, forest, layouts, not_run, verdicts
from ensembles.report.tables.answer import INTRODUCTION, caveats, opening_lines
from ensembles.report.tables.lists import grouped
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.merged import MergedTable, anchor_of
from ensembles.report.tables.notes import details, notes
from ensembles.report.tables.numbers import signed
from ensembles.report.tables.pictures import kept_or_drawn, table_figure
from ensembles.report.tables.pooling import Subject, subjects
from ensembles.store.atomic import read_json

BENCHMARK = "benchmark/README.md"
FIGURE = "claims.png"
FIGURE_TEXT = (
    "Each main claim: our pooled effect over those of its data sets, with 95% intervals and the published effects"
)
SHIFT_QUESTION = "Does a learned gate keep a deep ensemble's robustness? In our study, sane is SANE's best reading."
CELLS = (
    "Each of our numbers comes from the best budget that has it. It links to its line under “Records”, which has the "
    "stored runs and the command that repeats them."
)


@dataclass(frozen=True)
class FrontPage:
    folder: Path
    everything: Sequence[FilledTable]
    """These are all tables, each at its budgets from the best on."""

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
        """The tables with anything to show, be it only the published values."""
        by_name = grouped(self.everything, lambda filled: filled.table.name)
        merged = [MergedTable(budgets, plan=budgets[-1]) for budgets in by_name.values()]
        return [table for table in merged if table.used or table.has_published_values]

    @cached_property
    def figure(self) -> list[Illustration]:
        """The figure of the main claims, if any has a measurement."""
        panels = forest.panels(self.subjects)
        if not panels:
            return []
        png = kept_or_drawn(self.folder / FIGURE, forest, list(map(asdict, panels)), partial(forest.drawing, panels))
        return [Illustration(FIGURE, png, FIGURE_TEXT)]

    def opening(self, folder: str = "") -> list[Part]:
        """The answer and the figure. With `folder`, the figure's path starts from the folder above the results."""
        lines = opening_lines(self.subjects)
        if not lines:
            return []
        figure = [replace(picture, file=f"{folder}/{picture.file}".lstrip("/")) for picture in self.figure]
        return [Bullets(lines), *figure]

    def parts(self) -> list[Part]:
        return [
            *self._summary(),
            *self.opening(),
            *self._claims(),
            *self._tables(),
            *self._costs(),
            *self._studies_of_shift(),
            *self._other_reports(),
            *not_run.section(self.everything),
            Prose([Marked("make tables" if self.ours else "ensembles tables", tag="code"), " writes this page."]),
        ]

    def _summary(self) -> list[Part]:
        """The text of summary.md, if the folder has one and its first line names the verdicts that the records give."""
        path = self.folder / "summary.md"
        if not path.exists():
            return []
        found = [verdict for subject in self.subjects for verdict in verdicts.pooled_verdicts(subject)]
        facts = [(one.name, signed(one.difference.mean), one.outcome) for one in found if one.difference]
        stamp = digest(facts)[:12]
        with reading(path):
            first, _, text = path.read_text(encoding="utf-8-sig").strip().partition("\n")
        if stamp in first:
            return [Markdown(text.strip())]
        outdated = "summary.md was written for other measurements. It appears once it is revised and its first line is "
        return [Prose([outdated, Marked(f"<!-- verdicts {stamp} -->", tag="code"), "."])]

    def _claims(self) -> list[Part]:
        parts = [part for subject in self.subjects for part in self._claims_of(subject)]
        if not parts:
            return []
        method = [*verdicts.METHOD, verdicts.HISTORY] if self.ours else verdicts.METHOD
        files = Prose(["Every comparison at every budget: ", *_files("claims", ("md", "csv")), "."])
        judging = Fold("How claims are judged", [Bullets(method), files])
        if self.ours:
            return [Heading("Every claim"), INTRODUCTION, judging, *parts]
        return [Heading("Every claim"), judging, *parts]

    def _claims_of(self, subject: Subject) -> list[Part]:
        """A subject's claims, and apart from them the questions that we add."""
        found = verdicts.pooled_verdicts(subject)
        own = [verdict for verdict in found if not verdict.is_added]
        added = [verdict for verdict in found if verdict.is_added and verdict.difference]
        if not own and not added:
            return []
        parts: list[Part] = [Heading(subject.pool.title, 3)]
        main = [verdict for verdict in own if verdict.claim.main]
        if main:
            parts.append(verdicts.grid(main))
        parts += caveats([subject])
        others = [verdict for verdict in own if not verdict.claim.main]
        if others:
            parts.append(Fold("The paper's other claims" if self.ours else "Other claims", [verdicts.grid(others)]))
        if added:
            title = "Our controls, which are not the paper's claims" if self.ours else "Controls"
            parts.append(Fold(title, [verdicts.grid(added)]))
        return parts

    def _tables(self) -> list[Part]:
        parts = [part for merged in self.tables for part in self._table(merged)]
        return [Heading("The tables"), CELLS, *parts] if parts else []

    def _table(self, merged: MergedTable) -> list[Part]:
        table = merged.table
        parts: list[Part] = [Heading(Marked(table.title, anchor=anchor_of(table)), 3)]
        if table.about:
            parts.append(table.about)
        parts += [layouts.grid(merged, linked=True), *notes(merged)]
        parts += [self._illustration(filled) for filled in merged.used if figures.has_figure(filled)]
        subject = next(subject for subject in self.subjects if subject.pool.name == table.pool.name)
        lines = verdicts.own_lines(subject, table.name, [filled.budget.name for filled in merged.used])
        if lines:
            parts.append(Fold("Each comparison by itself", [verdicts.grid(lines)]))
        for filled in merged.used:
            title = f"Data, settings and hardware at the {filled.budget.name} budget"
            parts.append(Fold(title, [Bullets(details(filled))]))
        records = merged.records()
        if records.rows:
            parts.append(Fold("Records, their cost, and the commands that repeat them", [records]))
        return [*parts, *_files_by_budget(merged)]

    def _illustration(self, filled: FilledTable) -> Illustration:
        file = f"{filled.budget.name}/{filled.table.name}.png"
        return Illustration(quote(file), table_figure(filled, self.folder / file), filled.table.title)

    def _costs(self) -> list[Part]:
        parts: list[Part] = []
        for merged in self.tables:
            panels = costs.panels(merged) if self._shows_cost(merged) else []
            if panels:
                table, file = merged.table, f"cost/{merged.table.name}.png"
                png = kept_or_drawn(
                    self.folder / file, costs, list(map(asdict, panels)), partial(costs.drawing, panels)
                )
                parts.append(Heading(Marked(table.title, f"#{anchor_of(table)}"), 3))
                parts.append(Illustration(quote(file), png, f"Score against weights and training time: {table.title}"))
        return [Heading("Score against cost"), costs.ABOUT, *parts] if parts else []

    def _shows_cost(self, merged: MergedTable) -> bool:
        """All of the user's tables of scores do, and those of ours that state a main claim or hold our controls."""
        if merged.table.kind != "scores":
            return False
        return not self.ours or any(claim.main or claim.family == "controls" for claim in merged.table.claims)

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


def _files_by_budget(merged: MergedTable) -> list[Prose]:
    pieces: list[str] = []
    for filled in merged.budgets:
        if filled.has_content:
            files = _files(f"{filled.budget.name}/{quote(filled.table.name)}", ("md", "csv", "tex"))
            pieces += [f" At the {filled.budget.name} budget: ", *files, "."]
    return [Prose(["As files.", *pieces])] if pieces else []
