"""Every file in a folder of results that follows from its records. It needs no data and no torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from ensembles.core.errors import UserError
from ensembles.experiments.records import Records
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.report.page import (
    Bullets,
    Heading,
    Illustration,
    Part,
    as_html,
    as_markdown,
    markdown_parts,
    with_contents,
)
from ensembles.report.tables import budget_files, not_run, verdicts
from ensembles.report.tables.front import FIGURE, FrontPage
from ensembles.report.tables.measured import FilledTable
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.pooling import Subject, subjects
from ensembles.store import released
from ensembles.store.atomic import locked, write_bytes
from ensembles.store.owned import OwnFolder

COMMITTED = ("paper", "cpu")
SUMMARIES = ("README.md", "index.html", FIGURE, "claims.md", "claims.csv", "not_run.md")
QUOTE_START = "<!-- answer from {} -->"
QUOTE_END = "<!-- end of the answer from {} -->"
OWN_MARK = ".own-tables"
"""This file marks a folder of results as that of a user's tables, so that ours are never written over them."""


class Output(NamedTuple):
    """Some files, and the folder that they are to replace their predecessors in."""

    owner: OwnFolder
    files: dict[str, bytes]
    keep: Callable[[str], bool]
    """These earlier files stay although they are not among the new ones."""


@dataclass(frozen=True)
class Results:
    """A folder of records and of the pages that follow from them."""

    folder: Path
    config_dir: Path | None = None
    """The tables are the user's, in this folder of configs, or ours if it is None."""

    def records(self, budget: str) -> Records:
        return Records(self.folder / budget / "records")

    def tables(self, budget: str) -> list[FilledTable]:
        records = self.records(budget)
        rules = load_budget(budget, self.config_dir)
        tables = [load_table(name, self.config_dir) for name in table_names(self.config_dir)]
        return [FilledTable(table, rules, records) for table in tables]

    def front_page(self) -> FrontPage:
        """The page that sums up all budgets but smoke. Of the user's, it has those that exist."""
        by_budget = [self.tables(budget) for budget in self._shown(COMMITTED)]
        everything: list[FilledTable] = []
        for table_at_each_budget in zip(*by_budget, strict=True):
            everything += table_at_each_budget
        return FrontPage(self.folder, everything)

    def _shown(self, budgets: Sequence[str]) -> Sequence[str]:
        """Our tables have pages at any budget, and the user's only at those that have a folder."""
        if not self.config_dir:
            return budgets
        return [budget for budget in budgets if (self.folder / budget).exists()]

    def check(self, budget: str) -> None:
        """Refuse before any training if a file that is not ours has a name that this budget's results may need."""
        self.check_whose()
        tables = table_names(self.config_dir)
        names: list[str] = list(budget_files.SUMMARIES)
        for table in tables:
            names += [f"{table}.{ending}" for ending in budget_files.TABLE_ENDINGS]
        if budget in COMMITTED:
            cost_figures = [f"cost/{table}.png" for table in tables]
            in_budgets_folder = [f"{budget}/{name}" for name in names]
            self._owner().check([*SUMMARIES, *cost_figures, *in_budgets_folder])
        else:
            self._owner_apart(budget).check(names)

    def check_whose(self) -> None:
        """Our tables and the user's have summaries of the same names, so they cannot share a folder."""
        is_users = (self.folder / OWN_MARK).exists()
        if is_users and not self.config_dir:
            raise UserError(f"{self.folder} holds the results of your own tables. Name their folder with --config-dir.")
        if self.config_dir and not is_users:
            for name in SUMMARIES:
                if (self.folder / name).exists():
                    raise UserError(
                        f"{self.folder} holds a {name} that would be replaced. Name another with --results."
                    )

    def _owner(self) -> OwnFolder:
        return OwnFolder(self.folder, "tables", "--results", released.results_files)

    def _owner_apart(self, budget: str) -> OwnFolder:
        """A budget that is not committed has its own ledger, so that the committed one does not depend on it."""
        return OwnFolder(self.folder / budget, "tables", "--results", released.budget_files)

    def stale(self, budgets: Sequence[str]) -> list[Path]:
        """The files that differ from what the records give."""
        self.check_whose()
        outputs, quoting = self._render(budgets)
        paths = []
        for owner, files, keep in outputs:
            paths += [owner.folder / name for name in owner.stale(files, keep)]
        return [*paths, *quoting]

    def write(self, budgets: Sequence[str]) -> list[Path]:
        """Bring the files of these budgets and the summaries up to date, and return those that have changed."""
        self.check_whose()
        changed = []
        with locked(self.folder / "outputs"):  # Otherwise, pages of older records could replace those of newer ones.
            if self.config_dir:
                write_bytes(self.folder / OWN_MARK, b"")
            outputs, quoting = self._render(budgets)
            for owner, files, keep in outputs:
                changed += [owner.folder / name for name in owner.write(files, keep)]
            for path, content in quoting.items():
                write_bytes(path, content)
        return [*changed, *quoting]

    def _render(self, budgets: Sequence[str]) -> tuple[list[Output], dict[Path, bytes]]:
        """The outputs, and the README beside the folder if its answer has changed."""
        budgets = self._shown(budgets)
        outputs = [self._apart(budget) for budget in budgets if budget not in COMMITTED]
        committed = [budget for budget in budgets if budget in COMMITTED]
        if not committed:
            return outputs, {}

        front = self.front_page()
        files = _summaries(front)
        for budget in committed:
            tables = _at_budget(front.everything, budget)
            of_budget = budget_files.budget_files(tables, front.subjects, self.folder / budget)
            for name, content in of_budget.items():
                files[f"{budget}/{name}"] = content

        def is_of_another_budget(name: str) -> bool:
            if "/" not in name:
                return False
            folder, _, _ = name.partition("/")
            return folder != "cost" and folder not in budgets

        outputs.append(Output(self._owner(), files, keep=is_of_another_budget))
        return outputs, self._quoting(front)

    def _apart(self, budget: str) -> Output:
        """The files of a budget that is not committed, and so has no part in the summaries."""
        tables = self.tables(budget)
        merged = _at_budget(tables, budget)
        files = budget_files.budget_files(merged, subjects(tables), self.folder / budget)
        return Output(self._owner_apart(budget), files, keep=lambda name: False)

    def _quoting(self, front: FrontPage) -> dict[Path, bytes]:
        """The new content of the README.md beside the folder, if it quotes the answer and the quote is out of date."""
        folder = self.folder.resolve()
        path = folder.parent / "README.md"
        if not path.is_file():
            return {}
        # The file is handled as bytes, so that the rest of it keeps its encoding and its line ends.
        old = path.read_bytes()
        start_comment = QUOTE_START.format(folder.name).encode()
        end_comment = QUOTE_END.format(folder.name).encode()
        before, start, rest = old.partition(start_comment)
        _old_answer, end, after = rest.partition(end_comment)
        if not start or not end:
            return {}
        opening = front.opening(quote(folder.name))
        answer = markdown_parts(opening).encode().rstrip()
        new = b"\n\n".join([before + start, answer, end + after])
        if new == old:
            return {}
        return {path: new}


def _at_budget(everything: Iterable[FilledTable], budget: str) -> list[MergedTable]:
    """Each table at one budget. A cell that this budget leaves to a better one is shown from there."""
    tables = []
    seen: dict[str, list[FilledTable]] = {}
    for filled in everything:  # Each table comes at its best budget first.
        at_better_budgets = seen.setdefault(filled.table.name, [])
        if filled.budget.name == budget:
            tables.append(MergedTable([filled, *at_better_budgets], plan=filled, borrows_planned=False))
        at_better_budgets.append(filled)
    return tables


def _summaries(front: FrontPage) -> dict[str, bytes]:
    parts = front.parts()
    claims_title = "The papers' claims" if front.ours else "The claims"
    pages = {
        "claims.md": as_markdown(claims_title, _claims(front.subjects)),
        "claims.csv": verdicts.as_csv(front.subjects),
        "not_run.md": not_run.page(front.everything),
        "README.md": as_markdown(front.title, with_contents(parts)),
        "index.html": as_html(front.title, parts),
    }
    pictures = {unquote(part.file): part.png for part in parts if isinstance(part, Illustration)}
    return pictures | {name: text.encode() for name, text in pages.items()}


def _claims(all_subjects: Sequence[Subject]) -> list[Part]:
    parts: list[Part] = [Bullets(verdicts.METHOD)]
    for subject in all_subjects:
        pooled = verdicts.pooled_verdicts(subject)
        if pooled:
            parts += [Heading(subject.pool.title), verdicts.grid(pooled)]
        for filled in subject.tables:
            lines = verdicts.own_lines(subject, filled.table.name, [filled.budget.name])
            if lines:
                parts.append(Heading(f"{filled.table.title}, at the {filled.budget.name} budget", level=3))
                parts.append(verdicts.grid(lines))
    return parts
