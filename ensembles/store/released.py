"""Telling by their content the outputs of versions that kept no ledger. These are the `recognise`s of `owned.py`.

A name alone proves nothing, since users have their own README.md, cost.png and model.json.
"""

import html
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ensembles.core.errors import UserError
from ensembles.store.atomic import read_json
from ensembles.store.run_files import run_files
from ensembles.store.runs import RunFolder

_PAGE = re.compile(rb"<!doctype html>\n.{0,200}<title>([^<]*)</title>\n<style>\nbody { font: 15px/1.5 system-ui", re.S)
_PREDICTIONS = re.compile(
    rb'(^|[,\t])prediction[,\t]("?p_.*[,\t]entropy[,\t]mutual_information|sd[,\t]lower[,\t]upper[,\t]model_sd)\n'
)
_HEAD_BYTES = 1_000_000


def leaderboard_files(folder: Path) -> Iterator[str]:
    """What `compare` and `report` wrote."""
    about = _report(folder / "leaderboard.json")
    if "rows" not in about:
        return
    yield "leaderboard.json"
    yield from _page_files(folder, "leaderboard.html", "leaderboard.md", "*.png")
    yield from _beginning(folder, {"leaderboard.csv": b"method,K,"})
    if b"\\toprule\n" in _head(folder / "leaderboard.tex"):
        yield "leaderboard.tex"
    ranked = {run for row in about["rows"] for run in row.get("runs", ())}
    for said in about.get("kept", ()):
        name = said.partition("/")[0]
        try:
            record = RunFolder(folder / name).finished()
        except UserError:
            continue
        if record["id"] in ranked or (record["config"].get("refit") and "trained again" in said):
            yield from (f"{name}/{file}" for file in run_files(folder / name))


def evaluation_files(folder: Path) -> Iterator[str]:
    """What `evaluate` wrote."""
    if "verdicts" in _report(folder / "evaluation.json"):
        yield "evaluation.json"
        yield from _page_files(folder, "evaluation.html", "evaluation.md", "evaluation-*.png")
        yield from _beginning(folder, {"evaluation.csv": b"run,method,seed,data,severity,metric,value"})


def results_files(folder: Path) -> Iterator[str]:
    """What `reproduce` and `tables` wrote from the records: the summaries, and the files of each budget."""
    yield from _page_files(folder, "index.html", "README.md", "claims.png", "cost/*.png")
    beginnings = {
        "claims.csv": b"budget,table,claim,comparison,published,ours,low,high,n,p,verdict",
        "not_run.md": b"# What is not run\n",
    }
    yield from _beginning(folder, beginnings)
    if re.match(rb"# The (papers' )?claims\n\n- A difference is the mean over seeds", _head(folder / "claims.md")):
        yield "claims.md"
    for page in folder.glob("*/report.html"):
        yield from (f"{page.parent.name}/{name}" for name in budget_files(page.parent))


def budget_files(folder: Path) -> Iterator[str]:
    """What `reproduce` and `tables` wrote into the folder of one budget."""
    found = list(_page_files(folder, "report.html", None, "*.png"))
    yield from found
    document = _head(folder / "tables.tex")
    if found and document.startswith(b"\\documentclass{article}\n\\usepackage[T1]{fontenc}\n\\usepackage[a4paper,"):
        yield "tables.tex"
        for table in re.findall(r"\\input{(.+)}\\clearpage", document.decode(errors="replace")):
            yield from _table_files(folder, table)


def _table_files(folder: Path, table: str) -> Iterator[str]:
    yield from _beginning(folder, {f"{table}.tex": rb"\begin{table}[!ht]\centering"})
    lines = _head(folder / f"{table}.md").splitlines() or [b""]
    sections = re.findall(rb"<h2[^>]*>([^<]*)</h2>", (folder / "report.html").read_bytes())
    if _letters(lines[0]) in map(_letters, sections):
        yield f"{table}.md"
    # A table of settings has no scores, and its CSV has the header of its Markdown.
    header = _head(folder / f"{table}.csv").partition(b"\n")[0]
    if header.startswith(b"block,row,column,budget,") or (header and _letters(header) in map(_letters, lines)):
        yield f"{table}.csv"


def tuned_files(folder: Path) -> Iterator[str]:
    """What `tune` wrote."""
    heading = b"# @package _global_\n# The best by validation "
    return _beginning(folder, {f"tuned/{path.name}": heading for path in folder.glob("tuned/seed*.yaml")})


def is_predictions(path: Path) -> bool:
    """Whether a table's header ends with the columns of `predict`."""
    header, line_end, _ = _head(path).partition(b"\n")
    return _PREDICTIONS.search(header + line_end) is not None


def _head(path: Path) -> bytes:
    """The beginning of a text, or nothing if there is no such file."""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).replace(b"\r\n", b"\n")
    except OSError:
        return b""


def _beginning(folder: Path, beginnings: Mapping[str, bytes]) -> Iterator[str]:
    """Those of these files that begin as ours did."""
    return (name for name, start in beginnings.items() if _head(folder / name).startswith(start))


def _report(path: Path) -> dict[str, Any]:
    """The JSON of a leaderboard or of an evaluation, or nothing if the file is something else."""
    if not re.match(rb'{\n"format": 1,\n"command": "[^\n]*ensembles ', _head(path)):
        return {}
    try:
        return read_json(path)
    except ValueError:
        return {}


def _page_files(folder: Path, page: str, markdown: str | None, *pictures: str) -> Iterator[str]:
    """A page of our template, its Markdown twin with the same title, and those pictures that the page itself holds."""
    match = _PAGE.match(_head(folder / page))
    if not match:
        return
    yield page
    if markdown:
        heading = _head(folder / markdown).partition(b"\n")[0]
        if heading.startswith(b"# ") and _letters(heading) == _letters(match[1]):
            yield markdown
    content = (folder / page).read_bytes()
    for pattern in pictures:
        for path in folder.glob(pattern):
            if path.is_file() and b"base64," + b64encode(path.read_bytes()) + b'"' in content:
                yield path.relative_to(folder).as_posix()


def _letters(title: bytes) -> list[str]:
    """What remains of a title whichever way it was escaped."""
    return re.findall(r"[^\W_]", html.unescape(title.decode(errors="replace")))
