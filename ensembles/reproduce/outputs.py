"""`ensembles tables`: every file under results/ that follows from the records, without data and without torch."""

import argparse
import inspect
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ensembles.console import say
from ensembles.errors import UserError
from ensembles.report import plotting
from ensembles.report.grid import latex_text
from ensembles.report.page import Block, Bullets, Heading, Picture, as_html, as_markdown
from ensembles.reproduce import claims, figures, front, layouts, not_run
from ensembles.reproduce.measured import Sheet
from ensembles.reproduce.notes import notes
from ensembles.reproduce.records import Records
from ensembles.reproduce.spec import BUDGETS, load_budget, load_table, table_names
from ensembles.store.atomic import locked, write_bytes, writing
from ensembles.store.digest import digest

COMMITTED = ("paper", "cpu")
LATEX_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
"""


def sheets(results: Path, budget: str) -> list[Sheet]:
    records = Records(results / budget / "records")
    return [Sheet(load_table(name), load_budget(budget), records) for name in table_names()]


def render(results: Path, budgets: Sequence[str]) -> dict[Path, bytes]:
    """The files of these budgets, and the pages that sum up the committed ones."""
    files: dict[Path, bytes] = {}
    for budget in budgets:
        files |= {results / budget / name: content for name, content in _budget(results, budget).items()}
    if set(budgets) & set(COMMITTED):
        by_budget = {budget: sheets(results, budget) for budget in COMMITTED}
        everything = [sheet for same in zip(*by_budget.values(), strict=True) for sheet in same]
        pages = {
            "claims.md": as_markdown("The papers' claims", _claims(everything)),
            "claims.csv": claims.as_csv(everything),
            "not_run.md": not_run.page(list(by_budget.values())),
            "README.md": front.page(results, by_budget),
        }
        files |= {results / name: text.encode() for name, text in pages.items()}
    return files


def _claims(everything: Sequence[Sheet]) -> list[Block]:
    blocks: list[Block] = [Bullets(claims.METHOD)]
    for sheet in everything:
        if found := claims.shown(sheet):
            blocks += [Heading(f"{sheet.table.title}, at the {sheet.budget.name} budget"), claims.grid(found)]
    return blocks


def _budget(results: Path, budget: str) -> dict[str, bytes]:
    texts, pictures, everything = {}, {}, sheets(results, budget)
    report: list[Block] = [load_budget(budget).about, Bullets(front.findings(everything))]
    measured = list(filter(layouts.has_content, everything))
    for sheet in measured:
        table, name = sheet.table, sheet.table.name
        blocks: list[Block] = [table.about, layouts.grid(sheet)]
        if table.figure and sheet.trained:
            pictures[f"{name}.png"] = _figure(sheet, results / budget / f"{name}.png")
            blocks.append(Picture(f"{name}.png", pictures[f"{name}.png"], table.title))
        blocks.append(Bullets(notes(sheet)))
        if found := claims.shown(sheet):
            blocks += [Heading("Claims", 3), claims.grid(found)]
        texts[f"{name}.md"], texts[f"{name}.csv"] = as_markdown(table.title, blocks), layouts.tidy(sheet).csv()
        texts[f"{name}.tex"] = _latex(sheet, f"{name}.png" in pictures)
        report += [Heading(table.title), *blocks]
    report += [Heading("How claims are judged"), Bullets(claims.METHOD)]
    texts["report.html"] = as_html(f"SANE and SingleEns at the {budget} budget", report)
    inputs = "".join(f"\\input{{{sheet.table.name}}}\\clearpage\n" for sheet in measured)
    texts["tables.tex"] = f"{LATEX_PREAMBLE}{inputs}\\end{{document}}\n"
    return pictures | {name: text.encode() for name, text in texts.items()}


def _latex(sheet: Sheet, has_figure: bool) -> str:
    """For the packages booktabs and graphicx. A table that is too wide is scaled down."""
    name, picture = sheet.table.name, r"\includegraphics[width=\linewidth,height=.5\textheight,keepaspectratio]"
    lines = [
        r"\begin{table}[!ht]\centering",
        rf"\caption{{{latex_text(f'{sheet.table.title}. {sheet.table.about}')}}}\label{{{name}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        layouts.grid(sheet).latex().rstrip() + "}",
        *([rf"\par\medskip{picture}{{{name}}}"] if has_figure else []),
        r"\par\smallskip{\footnotesize\raggedright",
        *(rf"{latex_text(note)}\par" for note in notes(sheet)),
        r"}\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _figure(sheet: Sheet, path: Path) -> bytes:
    """A stored figure stays while its records and its code do, since another matplotlib would draw other bytes."""
    code = [inspect.getsource(module) for module in (figures, plotting)]
    stamp = digest(
        code,
        sheet.table.dump(),
        [(each.cell.place, each.cell.network) for each in sheet.cells],
        [list(each.entries.values()) for each in sheet.cells],
    )
    if path.exists() and _stamp_of(stored := path.read_bytes()) == stamp:
        return stored
    draw, size = getattr(figures, str(sheet.table.figure))(sheet)
    subset = any(each.first["data"]["subset"] for each in sheet.trained)
    scale = {"smoke": "stand-in data: the values mean nothing", "cpu": "reduced recipe"}.get(sheet.budget.name)
    title = f"{sheet.table.title}\nOur measurement at the {sheet.budget.name} budget"
    title += "".join(f", {caveat}" for caveat in (scale, subset and "data subset") if caveat)
    return plotting.png(lambda figure: (draw(figure), figure.suptitle(title, fontsize=10, wrap=True)), size, stamp)


def _stamp_of(png: bytes) -> str | None:
    try:
        return Image.open(io.BytesIO(png)).text.get("Source")  # type: ignore[attr-defined]
    except (OSError, SyntaxError, AttributeError):
        return None


def stale(files: dict[Path, bytes]) -> list[Path]:
    return [path for path, content in files.items() if not path.exists() or path.read_bytes() != content]


def left_over(results: Path, budgets: Sequence[str], files: dict[Path, bytes]) -> list[Path]:
    """The stored pages and figures of tables that have no measurement to show."""
    names = [f"{name}.{ending}" for name in table_names() for ending in ("md", "csv", "tex", "png")]
    paths = (results / budget / name for budget in budgets for name in names)
    return [path for path in paths if path.exists() and path not in files]


def write(results: Path, budgets: Sequence[str]) -> list[Path]:
    with locked(results / "outputs"):
        files = render(results, budgets)
        for path in (changed := stale(files)):
            write_bytes(path, files[path])
        for path in (removed := left_over(results, budgets, files)):
            with writing(path):
                path.unlink()
    return changed + removed


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles tables", description="Write the papers' tables from stored records.")
    parser.add_argument("--budget", choices=BUDGETS, help="default: paper and cpu")
    parser.add_argument("--results", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    options = parser.parse_args(arguments)
    if not options.results.is_dir():
        raise UserError(
            f"There is no folder {options.results}. `ensembles reproduce` makes it; --results names another."
        )
    budgets = [options.budget] if options.budget else COMMITTED
    if not options.check:
        say(f"{len(write(options.results, budgets))} files in {options.results} have changed.")
        return 0
    files = render(options.results, budgets)
    if old := stale(files) + left_over(options.results, budgets, files):
        raise UserError(f"{len(old)} files are out of date, such as {old[0]}. Run: make tables")
    return 0
