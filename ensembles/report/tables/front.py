"""The page that opens a folder of results, which is written as index.html and as README.md."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.experiments.tables.loading import load_budget
from ensembles.experiments.tables.spec import Budget
from ensembles.report.grid import Marked
from ensembles.report.page import Bullets, Fold, Heading, Illustration, Markdown, Part, Prose
from ensembles.report.tables import costs, figures, forest, layouts, not_run, verdicts
from ensembles.report.tables.answer import INTRODUCTION, caveats, opening_lines
from ensembles.report.tables.lists import grouped, unique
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
MEMBERS_NAMES = "It has the runs of SANE's Table 1, and there “sane loss.full_step=true” is the best reading."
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
        # The last budget is the cheapest, and so its cells are the ones that are expected.
        merged = [MergedTable(budgets, plan=budgets[-1]) for budgets in by_name.values()]
        return [table for table in merged if table.used or table.has_published_values]

    @cached_property
    def figure(self) -> list[Illustration]:
        """The figure of the main claims. The list is empty if none of them has a measurement."""
        panels = forest.panels(self.subjects)
        if not panels:
            return []
        facts = [asdict(panel) for panel in panels]
        png = kept_or_drawn(self.folder / FIGURE, forest, facts, partial(forest.drawing, panels))
        return [Illustration(FIGURE, png, FIGURE_TEXT)]

    def opening(self, folder: str = "") -> list[Part]:
        """The answer and the figure. With `folder`, the figure's path starts from the folder above the results."""
        lines = opening_lines(self.subjects)
        if not lines:
            return []
        figure = self.figure
        if folder:
            figure = [replace(picture, file=f"{folder}/{picture.file}") for picture in figure]
        return [Bullets(lines), *figure]

    def parts(self) -> list[Part]:
        command = "make tables" if self.ours else "ensembles tables"
        return [
            *self._summary(),
            *self.opening(),
            *self._claims(),
            *self._tables(),
            *self._costs(),
            *self._studies_of_members(),
            *self._studies_of_shift(),
            *self._other_reports(),
            *not_run.section(self.everything),
            Prose([Marked(command, tag="code"), " writes this page."]),
        ]

    def _summary(self) -> list[Part]:
        """The text of summary.md, if the folder has one and its first line names the verdicts that the records give."""
        path = self.folder / "summary.md"
        if not path.exists():
            return []
        with reading(path):
            content = path.read_text(encoding="utf-8-sig")
        first_line, _, text = content.strip().partition("\n")
        stamp = self._stamp_of_verdicts()
        if stamp in first_line:
            return [Markdown(text.strip())]
        outdated = "summary.md was written for other measurements. It appears once it is revised and its first line is "
        return [Prose([outdated, Marked(f"<!-- verdicts {stamp} -->", tag="code"), "."])]

    def _stamp_of_verdicts(self) -> str:
        """A hash that changes whenever a pooled effect or its verdict does."""
        facts = []
        for subject in self.subjects:
            for verdict in verdicts.pooled_verdicts(subject):
                if verdict.difference:
                    facts.append((verdict.name, signed(verdict.difference.mean), verdict.outcome))
        return digest(facts)[:12]

    def _claims(self) -> list[Part]:
        parts: list[Part] = []
        for subject in self.subjects:
            parts += self._claims_of(subject)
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
        parts: list[Part] = [Heading(subject.pool.title, level=3)]
        main = [verdict for verdict in own if verdict.claim.main]
        if main:
            parts.append(verdicts.grid(main))
        parts += caveats([subject])
        others = [verdict for verdict in own if not verdict.claim.main]
        if others:
            title = "The paper's other claims" if self.ours else "Other claims"
            parts.append(Fold(title, [verdicts.grid(others)]))
        if added:
            title = "Our controls, which are not the paper's claims" if self.ours else "Controls"
            parts.append(Fold(title, [verdicts.grid(added)]))
        return parts

    def _tables(self) -> list[Part]:
        if not self.tables:
            return []
        parts: list[Part] = [Heading("The tables"), CELLS]
        for merged in self.tables:
            parts += self._table(merged)
        return parts

    def _table(self, merged: MergedTable) -> list[Part]:
        table = merged.table
        parts: list[Part] = [Heading(Marked(table.title, anchor=anchor_of(table)), level=3)]
        if table.about:
            parts.append(table.about)
        parts += [layouts.grid(merged, linked=True), *notes(merged)]
        parts += [self._illustration(filled) for filled in merged.used if figures.has_figure(filled)]
        subject = next(subject for subject in self.subjects if subject.pool.name == table.pool.name)
        budgets = [filled.budget.name for filled in merged.used]
        lines = verdicts.own_lines(subject, table.name, budgets)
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
        png = table_figure(filled, self.folder / file)
        return Illustration(quote(file), png, filled.table.title)

    def _costs(self) -> list[Part]:
        parts: list[Part] = []
        for merged in self.tables:
            if self._shows_cost(merged):
                parts += self._cost_figure(merged)
        if not parts:
            return []
        return [Heading("Score against cost"), costs.ABOUT, *parts]

    def _cost_figure(self, merged: MergedTable) -> list[Part]:
        panels = costs.panels(merged)
        if not panels:
            return []
        table = merged.table
        file = f"cost/{table.name}.png"
        facts = [asdict(panel) for panel in panels]
        png = kept_or_drawn(self.folder / file, costs, facts, partial(costs.drawing, panels))
        return [
            Heading(Marked(table.title, href=f"#{anchor_of(table)}"), level=3),
            Illustration(quote(file), png, f"Score against weights and training time: {table.title}"),
        ]

    def _shows_cost(self, merged: MergedTable) -> bool:
        """Whether a table of scores gets a figure of its costs. One of ours needs a main claim or a control."""
        if merged.table.kind != "scores":
            return False
        if not self.ours:
            return True
        return any(claim.main or claim.family == "controls" for claim in merged.table.claims)

    def _studies_of_members(self) -> list[Part]:
        """What `ensembles analyse` has left in <budget>/members/<name>, each with the text of its summary.txt."""
        parts: list[Part] = []
        for budget in unique(filled.budget.name for filled in self.everything):
            for page in sorted(self.folder.glob(f"{budget}/members/*/analysis.md")):
                summary = page.with_name("summary.txt")
                if summary.exists():
                    with reading(summary):
                        parts.append(summary.read_text(encoding="utf-8-sig").strip())
                links = [f"The study, at the {budget} budget, with its figures: ", *self._links_to(page), "."]
                if self.ours:
                    links.append(f" {MEMBERS_NAMES}")
                parts.append(Prose(links))
        if not parts:
            return []
        return [Heading("Why the scores differ"), *parts]

    def _studies_of_shift(self) -> list[Part]:
        """What `ensembles evaluate` has left in <budget>/shift/<name>."""
        budgets = {filled.budget.name: filled.budget for filled in self.everything}
        studies: list[Part] = []
        for name, budget in budgets.items():
            for page in sorted(self.folder.glob(f"{name}/shift/*/evaluation.md")):
                studies += self._study_of_shift(page, budget)
        if not studies:
            return []

        parts: list[Part] = [Heading("Under shift")]
        if self.ours:
            link = Marked("The study's method", href="../docs/evaluating.md")
            parts.append(Prose([SHIFT_QUESTION, " ", link, "."]))
        parts.append("Where two methods cannot be separated, that does not show that they are equally robust.")
        return parts + studies

    def _study_of_shift(self, page: Path, budget: Budget) -> list[Part]:
        """One study's conclusions, which are in the JSON file beside its page, and links to its files."""
        dataset = page.parent.name
        dataset_title = load_budget("paper").datasets.get(dataset, dataset)
        title = f"{dataset_title}, at the {budget.name} budget"
        if budget.reduced:
            title += " (reduced scale)"
        parts: list[Part] = [Heading(title, level=3)]
        json_file = page.with_suffix(".json")
        if json_file.exists():
            with reading(json_file):
                parts += [Bullets(study["conclusion"]) for study in read_json(json_file)["datasets"]]
        parts.append(Prose(["The report, with its figures and its command: ", *self._links_to(page), "."]))
        return parts

    def _other_reports(self) -> list[Part]:
        """Links to the reports of `ensembles compare` and to the benchmark, where the folder has them."""
        lines = []
        if (self.folder / BENCHMARK).exists():
            link = Marked("Our methods against other libraries, on tables", href=BENCHMARK)
            lines.append(Prose([link]))
        command = Marked("ensembles compare", tag="code")
        for page in sorted(self.folder.glob("leaderboards/*/leaderboard.md")):
            lines.append(Prose([command, f" on {page.parent.name}: ", *self._links_to(page)]))
        if not lines:
            return []
        title = "Beyond the papers" if self.ours else "Other reports"
        return [Heading(title), Bullets(lines)]

    def _links_to(self, page: Path) -> list[str]:
        """Links to a report in each format that is stored."""
        endings = [ending for ending in ("html", "md", "csv", "json") if page.with_suffix(f".{ending}").exists()]
        stem = page.relative_to(self.folder).with_suffix("")
        return _files(quote(stem.as_posix()), endings)


def _files(stem: str, endings: Sequence[str]) -> list[str]:
    """A link for each ending, with commas between them."""
    pieces: list[str] = []
    for ending in endings:
        if pieces:
            pieces.append(", ")
        pieces.append(Marked(ending, href=f"{stem}.{ending}"))
    return pieces


def _files_by_budget(merged: MergedTable) -> list[Prose]:
    pieces: list[str] = []
    for filled in merged.budgets:
        if filled.has_content:
            files = _files(f"{filled.budget.name}/{quote(filled.table.name)}", ("md", "csv", "tex"))
            pieces += [f" At the {filled.budget.name} budget: ", *files, "."]
    if not pieces:
        return []
    return [Prose(["As files.", *pieces])]
