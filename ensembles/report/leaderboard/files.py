"""The files that a leaderboard is written to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ensembles.report.blocks.frame import dataset_names, numbered, title_of
from ensembles.report.grid import Grid, csv_text
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.report.leaderboard.measure import blend_shares
from ensembles.report.leaderboard.page import caption, leaderboard, page
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.leaderboard.recommendation import ChosenModel, recommend
from ensembles.report.page import Part, page_files
from ensembles.report.tables.lists import unique
from ensembles.store import released
from ensembles.store.owned import Content, OwnFolder
from ensembles.store.run_files import RECORD_FILE, run_files

FORMAT = 1
BEST = "best"
TEXTS = ("leaderboard.md", "leaderboard.html", "leaderboard.tex", "leaderboard.csv", "leaderboard.json")
FIGURES = ("cost", "reliability", "curves")
LARGE_COUNT = 1000


def check_folder(out: Path, boards: int, with_models: bool) -> None:
    """Refuse a folder that cannot take a report with this many boards, before the work on it begins."""
    names = list(TEXTS)
    for number in range(1, boards + 1):
        names += [f"{numbered(figure, number)}.png" for figure in FIGURES]
        if with_models:
            best = numbered(BEST, number)
            names += [f"{best}/{name}" for name in (RECORD_FILE, *run_files(out / best))]
    own_folder(out).check(names)


def own_folder(out: Path) -> OwnFolder:
    return OwnFolder(out, "leaderboard", "--out", released.leaderboard_files)


def publish(boards: Sequence[Board], made: Provenance, out: Path, models: Mapping[str, Path] | None = None) -> None:
    """Write the report into a folder, and print each board's main table and recommendation.

    `models` are the runs to copy, by the names of their copies. Without it, the copies that are already there stay.
    """
    copies: dict[str, Content] = {}
    advice = []
    for number, board in enumerate(boards, 1):
        best = numbered(BEST, number)
        if models and best in models:
            run = models[best]
            copies |= {f"{best}/{name}": run / name for name in run_files(run)}
            model = ChosenModel(out / best, made.kept[number - 1], blend_shares(run))
        else:
            seed, folder = min(board.chosen.folders.items())
            about = [f"It is the run of {board.chosen.name} with seed {seed}."]
            if number <= len(made.kept):
                about.append(made.kept[number - 1])
            model = ChosenModel(folder, " ".join(about), blend_shares(folder))
        advice.append(recommend(board, model))
    title = f"Ensembles on {dataset_names(boards)}"
    report = files(title, page(boards, made, advice), boards, made)
    own_folder(out).write(copies | report, keep=lambda name: models is None and is_of_a_model(name))
    for board, recommendation in zip(boards, advice, strict=True):
        leaderboard(board).show(caption(board))
        print("", *recommendation.lines(), f"Predict: {recommendation.command}", sep="\n")
    print(f"\nReport: {out / 'leaderboard.html'}")


def is_of_a_model(name: str) -> bool:
    """Whether a file of the report's folder belongs to a copied run. Only those lie in a subfolder, such as best/."""
    return "/" in name


def absent(boards: Sequence[Board], against: Sequence[str]) -> str | None:
    """A sentence about the first of these references that no board has, if there is one."""
    for text in against:
        if not any(board.matching(text) for board in boards):
            names = []
            for board in boards:
                names += [contender.name for contender in board.ranked]
            return f"--against {text} matches none of: {'; '.join(unique(names))}."
    return None


def files(
    title: str, parts: Sequence[Part], boards: Sequence[Board], made: Provenance, overall: Sequence[Grid] = ()
) -> dict[str, bytes]:
    """A page and its boards in every format. In LaTeX, the `overall` tables follow the boards' own."""
    tables = [_titled(board, boards) for board in boards]
    tables += overall
    texts = {
        "leaderboard.tex": "\n\\medskip\n\n".join(f"{table.fitted_latex()}\n" for table in tables),
        "leaderboard.csv": _csv(boards),
        "leaderboard.json": _json(boards, made),
    }
    encoded = {name: text.encode() for name, text in texts.items()}
    return page_files("leaderboard", title, parts) | encoded


def _titled(board: Board, boards: Sequence[Board]) -> Grid:
    """The main table. Among several, it is headed by its data's name."""
    grid = leaderboard(board)
    if len(boards) > 1:
        grid = replace(grid, header=[title_of(board, boards), *grid.header[1:]])
    return grid


def _values(contender: Contender) -> dict[str, list[float]]:
    """Each score and cost seed by seed, with six significant digits."""
    names: list[str] = []
    for record in contender.scores.records.values():
        names += record["scores"]["test"].keys()
    values = {}
    for name in unique(names):
        if contender.has(name):
            by_seed = contender.scores.on(name).values
            values[name] = [_short(value) for value in by_seed.values()]
    return values


def _short(value: float) -> float:
    """A large count, such as that of the parameters, keeps all its digits."""
    if value >= LARGE_COUNT and value == int(value):
        return int(value)
    return float(f"{value:.6g}")


def _csv(boards: Sequence[Board]) -> str:
    keys: list[str] = []
    for board in boards:
        for contender in board.rows:
            keys += _values(contender).keys()
    keys = unique(keys)
    rows: list[Sequence[object]] = [["method", "K", *keys, "n", "dataset"]]
    for board in boards:
        for contender in board.rows:
            means = [_short(contender.mean(key)) if contender.has(key) else "" for key in keys]
            seeds = len(contender.scores.records)
            rows.append([contender.label, contender.K, *means, seeds, title_of(board, boards)])
    return csv_text(rows)


def _json(boards: Sequence[Board], made: Provenance) -> str:
    """A line for each fact and for each contender. The facts are the first board's, and `further` has the others'."""

    def about(board: Board) -> dict[str, Any]:
        return asdict(board.facts) | {
            "metric": board.metric,
            "recommended": board.chosen.name,
            "seeds": board.seeds,
            "test_per_train": board.test_per_train,
        }

    first, *further = [about(board) for board in boards]
    facts = {"format": FORMAT, **asdict(made), **first, "further": further}
    rows = []
    for board in boards:
        rows += [_row(contender, title_of(board, boards)) for contender in board.rows]
    head = "".join(f'"{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in facts.items())
    body = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    rows_entry = f'"rows": [\n{body}\n]'
    return "{\n" + head + rows_entry + "\n}\n"


def _row(contender: Contender, dataset: str) -> dict[str, Any]:
    records = contender.scores.records
    return {
        "method": contender.method,
        "K": contender.K,
        "name": contender.name,
        "dataset": dataset,
        "marks": contender.marks,
        "seeds": list(records),
        "runs": [record["run"] for record in records.values()],
        **_values(contender),
    }
