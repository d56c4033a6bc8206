"""Recognises by their content the files written by versions that kept no ledger. `owned.py` calls these functions.

A name alone proves nothing, since users have their own README.md, cost.png and model.json.
"""

import html
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ensembles.core.errors import UserError
from ensembles.store.atomic import read_json
from ensembles.store.run_files import run_files
from ensembles.store.runs import RunFolder

# How the files of those versions began.
_PAGE_START = re.compile(
    rb"<!doctype html>\n.{0,200}"
    rb"<title>(?P<title>[^<]*)</title>\n"
    rb"<style>\nbody { font: 15px/1.5 system-ui",
    re.DOTALL,
)
_JSON_START = re.compile(rb'{\n"format": 1,\n"command": "[^\n]*ensembles ')
_CLAIMS_START = re.compile(rb"# The (papers' )?claims\n\n- A difference is the mean over seeds")
_LATEX_START = b"\\documentclass{article}\n\\usepackage[T1]{fontenc}\n\\usepackage[a4paper,"

_INCLUDED_TABLE = re.compile(r"\\input{(?P<name>.+)}\\clearpage")  # \input{sane_table1}\clearpage
_SECTION_TITLE = re.compile(rb"<h2[^>]*>(?P<title>[^<]*)</h2>")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")

# How the header of our predictions ended. Its separator is a comma or a tab.
_CLASS_COLUMNS = r'"?p_.*[,\t]entropy[,\t]mutual_information'  # p_No,p_Yes,entropy,mutual_information
_NUMBER_COLUMNS = r"sd[,\t]lower[,\t]upper[,\t]model_sd"
_PREDICTIONS_HEADER = re.compile(rf"(^|[,\t])prediction[,\t]({_CLASS_COLUMNS}|{_NUMBER_COLUMNS})\n".encode())

_HEAD_BYTES = 1_000_000


def leaderboard_files(folder: Path) -> Iterator[str]:
    """What `compare` and `report` wrote."""
    about = _report(folder / "leaderboard.json")
    if "rows" not in about:
        return
    yield "leaderboard.json"
    yield from _page_files(folder, page="leaderboard.html", markdown="leaderboard.md", pictures=["*.png"])
    yield from _files_beginning_with(folder, {"leaderboard.csv": b"method,K,"})
    if b"\\toprule\n" in _head(folder / "leaderboard.tex"):
        yield "leaderboard.tex"
    ranked_ids: set[str] = set()
    for row in about["rows"]:
        ranked_ids.update(row.get("runs", ()))
    for sentence in about.get("kept", ()):
        name = sentence.split("/")[0]  # Each begins with the folder of a kept model, as in "best/".
        try:
            record = RunFolder(folder / name).finished()
        except UserError:
            continue
        is_our_refit = record["config"].get("refit") and "trained again" in sentence
        if record["id"] in ranked_ids or is_our_refit:
            yield from (f"{name}/{file}" for file in run_files(folder / name))


def evaluation_files(folder: Path) -> Iterator[str]:
    """What `evaluate` wrote."""
    if "verdicts" in _report(folder / "evaluation.json"):
        yield "evaluation.json"
        yield from _page_files(folder, page="evaluation.html", markdown="evaluation.md", pictures=["evaluation-*.png"])
        yield from _files_beginning_with(folder, {"evaluation.csv": b"run,method,seed,data,severity,metric,value"})


def results_files(folder: Path) -> Iterator[str]:
    """What `reproduce` and `tables` wrote from the records: the summaries, and the files of each budget."""
    yield from _page_files(folder, page="index.html", markdown="README.md", pictures=["claims.png", "cost/*.png"])
    beginnings = {
        "claims.csv": b"budget,table,claim,comparison,published,ours,low,high,n,p,verdict",
        "not_run.md": b"# What is not run\n",
    }
    yield from _files_beginning_with(folder, beginnings)
    if _CLAIMS_START.match(_head(folder / "claims.md")):
        yield "claims.md"
    for page in folder.glob("*/report.html"):
        yield from (f"{page.parent.name}/{name}" for name in budget_files(page.parent))


def budget_files(folder: Path) -> Iterator[str]:
    """What `reproduce` and `tables` wrote into the folder of one budget."""
    found = list(_page_files(folder, page="report.html", markdown=None, pictures=["*.png"]))
    yield from found
    document = _head(folder / "tables.tex")
    if found and document.startswith(_LATEX_START):
        yield "tables.tex"
        for table in _INCLUDED_TABLE.findall(document.decode(errors="replace")):
            yield from _table_files(folder, table)


def _table_files(folder: Path, table: str) -> Iterator[str]:
    yield from _files_beginning_with(folder, {f"{table}.tex": rb"\begin{table}[!ht]\centering"})

    # A table's Markdown begins with the title of one of the report's sections.
    markdown_lines = _head(folder / f"{table}.md").splitlines() or [b""]
    report = (folder / "report.html").read_bytes()
    section_titles = _SECTION_TITLE.findall(report)
    if _is_among(markdown_lines[0], section_titles):
        yield f"{table}.md"

    header = _first_line(folder / f"{table}.csv")
    is_of_scores = header.startswith(b"block,row,column,budget,")
    # A table of settings has no scores, and its CSV has the header of its Markdown.
    is_of_settings = bool(header) and _is_among(header, markdown_lines)
    if is_of_scores or is_of_settings:
        yield f"{table}.csv"


def tuned_files(folder: Path) -> Iterator[str]:
    """What `tune` wrote."""
    heading = b"# @package _global_\n# The best by validation "
    beginnings = {f"tuned/{path.name}": heading for path in folder.glob("tuned/seed*.yaml")}
    return _files_beginning_with(folder, beginnings)


def is_predictions(path: Path) -> bool:
    """Whether a table's header ends with the columns of `predict`."""
    header, line_end, _ = _head(path).partition(b"\n")
    # The pattern needs the line end, which shows that the header is whole and that no other column follows ours.
    return _PREDICTIONS_HEADER.search(header + line_end) is not None


def _head(path: Path) -> bytes:
    """The beginning of a text, or nothing if there is no such file."""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).replace(b"\r\n", b"\n")
    except OSError:
        return b""


def _first_line(path: Path) -> bytes:
    line, _, _ = _head(path).partition(b"\n")
    return line


def _files_beginning_with(folder: Path, beginnings: Mapping[str, bytes]) -> Iterator[str]:
    """The names of the files that begin with the bytes which `beginnings` gives for them."""
    for name, start in beginnings.items():
        if _head(folder / name).startswith(start):
            yield name


def _report(path: Path) -> dict[str, Any]:
    """The JSON of a leaderboard or of an evaluation, or nothing if the file is something else."""
    if not _JSON_START.match(_head(path)):
        return {}
    try:
        return read_json(path)
    except ValueError:
        return {}


def _page_files(folder: Path, *, page: str, markdown: str | None, pictures: Sequence[str]) -> Iterator[str]:
    """A page of our template, its Markdown twin with the same title, and those pictures that the page itself holds."""
    match = _PAGE_START.match(_head(folder / page))
    if not match:
        return
    yield page
    if markdown:
        heading = _first_line(folder / markdown)
        if heading.startswith(b"# ") and _letters(heading) == _letters(match["title"]):
            yield markdown
    content = (folder / page).read_bytes()
    for pattern in pictures:
        for path in folder.glob(pattern):
            if not path.is_file():
                continue
            as_embedded = b"base64," + b64encode(path.read_bytes()) + b'"'
            if as_embedded in content:
                yield path.relative_to(folder).as_posix()


def _is_among(text: bytes, others: Sequence[bytes]) -> bool:
    """Whether one of the others has the same letters and digits."""
    letters = _letters(text)
    return any(_letters(other) == letters for other in others)


def _letters(title: bytes) -> list[str]:
    """A title's letters and digits, which are the same whether it was escaped for HTML or for Markdown."""
    text = html.unescape(title.decode(errors="replace"))
    return _LETTER_OR_DIGIT.findall(text)
