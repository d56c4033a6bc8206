"""A leaderboard's tables, sentences and files."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict

from matplotlib.ticker import EngFormatter

from ensembles.compare import figures
from ensembles.compare.board import COSTS, Board, Entry, separated, verdict
from ensembles.compare.plan import REFERENCES
from ensembles.compare.provenance import Provenance
from ensembles.report.grid import Grid, csv_text
from ensembles.report.page import Block, Bullets, Code, Heading, Picture, as_html, as_markdown
from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, Difference
from ensembles.report.summary import mean_and_sd

FORMAT = 1
NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "f1": "F1",
    "nll": "NLL",
    "brier": "Brier score",
    "ece": "ECE",
    "nll_scaled": "scaled NLL",
    "ece_scaled": "scaled ECE",
}
"""Of the scores that can rank a leaderboard."""
DETAILS = {"temperature": "temperature", "member_accuracy": "member accuracy", "disagreement": "disagreement"}


def files(board: Board, made: Provenance) -> dict[str, bytes]:
    title, blocks = f"Ensembles on {made.dataset}", page(board, made)
    texts = {
        "leaderboard.md": as_markdown(title, blocks),
        "leaderboard.html": as_html(title, blocks),
        "leaderboard.tex": leaderboard(board).latex(),
        "leaderboard.csv": _csv(board),
        "leaderboard.json": _json(board, made),
    }
    pictures = {block.file: block.png for block in blocks if isinstance(block, Picture)}
    return {name: text.encode() for name, text in texts.items()} | pictures


def page(board: Board, made: Provenance) -> list[Block]:
    name, count = NAMES[board.metric], len(board.seeds)
    return [
        conclusion(board, made),
        Heading("Leaderboard"),
        f"Test scores, as mean ± sd over {count} seeds, ordered by {name}." if count > 1 else "One seed's test scores.",
        leaderboard(board),
        *_paired(board),
        Heading("Cost"),
        "A method is on a Pareto front when no other has a better mean score at no more cost. The fronts take no "
        "account of noise. Parameters are the trainable ones, or the leaves of trees. FLOPs count matrix products and "
        "convolutions, and are not known for outside learners.",
        _costs(board),
        Picture("cost.png", figures.costs(board, name), f"Test {name} against parameters, FLOPs and prediction time"),
        Heading("Calibration and diversity"),
        "Scaled scores come after temperature scaling, fitted for each run on its validation data. Disagreement is "
        "the share of examples on which two members choose differently.",
        _scores(board, ["nll_scaled", "ece_scaled", *DETAILS]),
        f"The diagrams pool all seeds, and leave out bins with under {figures.FEWEST_IN_BIN} examples.",
        Picture("reliability.png", figures.reliability(board), "A reliability diagram for each method"),
        Heading("How this was made"),
        Code(made.command),
        Bullets(_facts(made)),
    ]


def conclusion(board: Board, made: Provenance) -> str:
    best, *others = board.ranked
    parts = [f"{best.method} has the best mean test {NAMES[board.metric]}, {best.mean(board.metric):.4f}."]
    if made.stand_in or made.budget == "smoke":
        parts.insert(0, f"These scores mean nothing: {'the data is a stand-in' if made.stand_in else 'budget=smoke'}.")
    if others and len(board.seeds) < FEWEST_SEEDS:
        parts.append(f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods.")
    elif others:
        tests = board.against(best, board.metric)
        level = [name for name, test in tests.items() if not separated(test)]
        if len(level) == len(tests) > 1:
            parts.append("The data cannot separate it from any other method, so the order may be chance.")
        elif level:
            parts.append(f"The data cannot separate it from {', '.join(level)}.")
        if behind := [name for name in tests if name not in level]:
            parts.append(f"It is ahead of {', '.join(behind)} by more than the noise between seeds.")
    return " ".join(parts)


def leaderboard(board: Board) -> Grid:
    return _scores(board, list(dict.fromkeys([board.metric, "accuracy", "auc", "nll", "ece"])))


def left_out(reasons: dict[str, str]) -> str:
    names = {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}
    return "Left out: " + "; ".join(f"{', '.join(group)} ({why})" for why, group in names.items()) + "."


def _scores(board: Board, keys: Sequence[str]) -> Grid:
    keys = [key for key in keys if any(key in entry.values for entry in board.entries)]
    rows = [
        [entry.label, str(entry.K), *(mean_and_sd(entry.values[key]) if key in entry.values else "" for key in keys)]
        for entry in board.listed
    ]
    return Grid(["method", "K", *((NAMES | DETAILS)[key] for key in keys)], rows)


def _paired(board: Board) -> list[Block]:
    references = [entry for name in REFERENCES for entry in board.ranked if entry.method == name]
    if not references or len(board.ranked) < 2:
        return []
    noise = (
        "Seeds redraw the test set and their training sets overlap, so this is the corrected resampled t-test."
        if board.test_per_train
        else "All seeds share one test set, so the intervals cover the noise of training, and not that of the test set."
    )
    blocks: list[Block] = [
        Heading("Paired differences"),
        f"Each method minus the reference on the same seeds. {noise} Each column is a family: its verdicts and its "
        f"{LEVEL:.0%} intervals allow for the number of methods (Holm), so an interval excludes zero just where the "
        "verdict is better or worse.",
    ]
    for metric in dict.fromkeys([board.metric, "nll" if board.metric != "nll" else "accuracy"]):
        tests = [board.against(reference, metric) for reference in references]
        header = ["method", *(text for each in references for text in (f"{NAMES[metric]} − {each.method}", "verdict"))]
        rows = [
            [entry.label, *(cell for each in tests for cell in _difference(each.get(entry.method), metric))]
            for entry in board.ranked
        ]
        blocks.append(Grid(header, rows))
    return blocks


def _difference(test: Difference | None, metric: str) -> tuple[str, str]:
    if test is None:
        return "", ""
    interval = " ({:+.4f} to {:+.4f})".format(*test.interval) if test.interval else ""
    return f"{test.mean:+.4f}{interval}".replace("-", "−"), verdict(test, metric)


def _costs(board: Board) -> Grid:
    fronts = {cost: [entry.method for entry in board.front(cost)] for cost in COSTS}

    def row(entry: Entry) -> list[str]:
        flops = EngFormatter(places=1)(entry.mean("flops")) if "flops" in entry.values else ""
        seconds = statistics.median(entry.values["train_seconds"])  # A process's first run includes start-up costs.
        times = f"{seconds:,.1f}", f"{entry.mean('predict_seconds') * 1e6:,.2f}"
        best_for = ", ".join(COSTS[cost] for cost, names in fronts.items() if entry.method in names)
        return [entry.label, f"{entry.mean('parameters'):,.0f}", flops, *times, best_for]

    header = ["method", "parameters", "training FLOPs", "training, s", "prediction, µs per example", "Pareto front of"]
    return Grid(header, [row(entry) for entry in board.listed])


def _facts(made: Provenance) -> list[str]:
    sizes = " / ".join(f"{size:,}" for size in made.sizes.values())
    what = "a generated stand-in for " if made.stand_in else "a subset of " if made.subset else ""
    optional = {"Backbone": made.backbones, "Pretrained": made.pretrained, "Commit": made.commits}
    return [
        f"Data: {what}{made.dataset}, with {sizes} examples to train / validate / test.",
        f"Budget: {made.budget}.",
        *([f"Changed from budget=paper for {line}." for line in made.reductions] or ["No recipe is reduced."]),
        *([left_out(made.left_out)] if made.left_out else []),
        f"Trained on {'; '.join(made.trained_on)}. Prediction was timed on {made.timed_on}.",
        *(f"{name}: {', '.join(values)}." for name, values in optional.items() if values),
    ]


def _short(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.6g}")


def _csv(board: Board) -> str:
    keys = list(dict.fromkeys(key for entry in board.listed for key in entry.values))
    rows = [
        [entry.label, entry.K, *(_short(entry.mean(key)) if key in entry.values else "" for key in keys)]
        for entry in board.listed
    ]
    return csv_text([["method", "K", *keys], *rows])


def _json(board: Board, made: Provenance) -> str:
    """A line for each fact and for each method."""
    facts = {"format": FORMAT, **asdict(made)}
    facts |= {"metric": board.metric, "seeds": board.seeds, "test_per_train": board.test_per_train}
    rows = [
        {"method": entry.method, "K": entry.K, "marks": entry.marks, "runs": entry.runs}
        | {key: list(map(_short, values)) for key, values in entry.values.items()}
        for entry in board.listed
    ]
    head = "".join(f'"{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in facts.items())
    body = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    return f'{{\n{head}"rows": [\n{body}\n]\n}}\n'
