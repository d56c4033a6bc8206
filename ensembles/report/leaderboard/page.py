"""A leaderboard's tables and sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from matplotlib.ticker import EngFormatter

from ensembles.core.console import WARNING
from ensembles.core.metrics import written
from ensembles.report.grid import Grid
from ensembles.report.leaderboard import figures
from ensembles.report.leaderboard.board import COSTS, NAMES, Board, Contender, separated, verdict
from ensembles.report.leaderboard.family import FAMILY, noise_covered
from ensembles.report.leaderboard.provenance import Provenance, unequal_recipes
from ensembles.report.leaderboard.recommendation import Recommendation
from ensembles.report.page import Bullets, Code, Heading, Illustration, Part
from ensembles.report.statistics import LEVEL, Difference
from ensembles.report.summary import mean_and_sd

DETAILS = {
    "coverage": "90% coverage",
    "temperature": "temperature",
    "member_accuracy": "member accuracy",
    "disagreement": "disagreement",
}
RARE_CLASSES = ("balanced_accuracy", "pr_auc")
TIE = "†"


def page(boards: Sequence[Board], made: Provenance, advice: Sequence[Recommendation]) -> list[Part]:
    """The whole report. Where there are several data sets, each has a section, and its figures have its number."""
    parts: list[Part] = []
    for number, (board, recommendation) in enumerate(zip(boards, advice, strict=True), 1):
        section = [*recommendation.parts(), *_section(board, number)]
        if len(boards) > 1:
            lowered = [replace(part, level=3) if isinstance(part, Heading) else part for part in section]
            section = [Heading(title_of(board, boards)), *lowered]
        parts += section
    facts = [left_out(made.left_out)] if made.left_out else []
    facts += [f"Prediction was timed on {made.timed_on}."] if made.timed_on else []
    facts += [f"Run the command in a folder that holds {', '.join(made.elsewhere)}."] if made.elsewhere else []
    return [*parts, Heading("How this was made"), Code(made.command), *([Bullets(facts)] if facts else [])]


def numbered(name: str, number: int) -> str:
    """The name of a board's file or folder: the name itself for the first board, then name-2 and so on."""
    return name if number == 1 else f"{name}-{number}"


def title_of(board: Board, boards: Sequence[Board]) -> str:
    """The name of a board's data, with its number and size if another board's data has the same name."""
    namesakes = [each for each in boards if each.facts.dataset == board.facts.dataset]
    detail = f" ({namesakes.index(board) + 1}: {board.facts.sizes['train']:,} training examples)"
    return board.facts.dataset + detail * (len(namesakes) > 1)


def _section(board: Board, number: int) -> Iterator[Part]:
    name, suffix = NAMES[board.metric], numbered("", number)
    yield from (Heading("Leaderboard"), f"{caption(board)}, ordered by {name}.", leaderboard(board))
    yield from _paired(board)
    yield from (Heading("Data and training"), Bullets(_facts(board)), Heading("Cost"))
    yield (
        "A method is on a Pareto front when no other has a better mean score at no more cost. The fronts take no "
        "account of noise. Parameters are the trainable ones, or the leaves of trees. FLOPs count matrix products and "
        "convolutions, and are not known for outside learners."
    )
    yield from (_costs(board), Illustration(f"cost{suffix}.png", figures.costs(board), f"Test {name} against cost"))
    yield from _calibration(board)
    yield Illustration(f"reliability{suffix}.png", figures.reliability(board), "A reliability diagram for each method")
    yield Heading("Learning curves")
    yield "Each stage of each seed has its lines. A method's training loss is its own objective, with its own scale."
    yield Illustration(f"curves{suffix}.png", figures.curves(board), "Each method's losses by epoch")


def _calibration(board: Board) -> Iterator[Part]:
    scaling = "Scaled scores come after temperature scaling, fitted for each run on its validation data."
    if board.numeric:
        yield Heading("Calibration")
        yield (
            "Coverage is the share of test targets inside their 90% interval, which is calibrated on validation rows "
            f"where there are some. {scaling} The temperature multiplies the variance."
        )
    else:
        yield Heading("Calibration and diversity")
        yield f"{scaling} Disagreement is the share of examples on which two members choose differently."
    yield _scores(board, ["crps", "nll_scaled", "ece_scaled", *DETAILS], board.listed)
    sparse = f", and leave out bins with under {figures.FEWEST_IN_BIN} examples" * (not board.numeric)
    yield f"The diagrams pool all seeds{sparse}."


def caption(board: Board) -> str:
    count = len(board.seeds) if board.same_seeds else "n"
    spread = f"mean ± sd over {count} seeds" if count != 1 else "for one seed"
    return f"Test scores on {board.facts.dataset}, {spread}"


def leaderboard(board: Board) -> Grid:
    """The main table. Each column has its best mean in bold, and marks those that the data cannot separate from it."""
    keys = _present(
        board, [board.metric, "accuracy", *RARE_CLASSES * board.uneven, "auc", "rmse", "mae", "r2", "nll", "ece"]
    )
    grid, bold = _scores(board, keys, board.rows), set()
    rows = list(map(list, grid.rows))
    for column, key in enumerate(keys, len(grid.header) - len(keys)):
        rivals = {each: board.quality(each, key) for each in board.ranked if each.has(key)}
        if len(rivals) > 1:
            tests = board.against(best := max(rivals, key=rivals.__getitem__), key)
            for row, each in enumerate(board.ranked):
                if rivals.get(each) == rivals[best]:
                    bold.add((row, column))
                elif each in rivals and not separated(tests.get(each)):
                    rows[row][column] = f"{TIE} {rows[row][column]}"
    legend = f"Bold: the best mean. {TIE} Not separated from it (paired test, Holm, {1 - LEVEL:.0%})." * bool(bold)
    if plain := board.constant:
        what = "mean" if board.numeric else "commonest label"
        legend += f" The row {plain.name} always answers the validation rows' {what}."
    return Grid(grid.header, rows, bold=frozenset(bold), legend=legend.strip())


def left_out(reasons: Mapping[str, str]) -> str:
    names = {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}
    return "Left out: " + "; ".join(f"{', '.join(group)} ({why})" for why, group in names.items()) + "."


def _present(board: Board, keys: Sequence[str]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if any(each.has(key) for each in board.contenders)]


def _scores(board: Board, keys: Sequence[str], listed: Sequence[Contender]) -> Grid:
    keys, counted = _present(board, keys), not board.same_seeds
    rows = [
        [
            each.label,
            str(each.K or ""),
            *[str(len(each.scores.records))] * counted,
            *(mean_and_sd(each.scores.on(key)) for key in keys),
        ]
        for each in listed
    ]
    return Grid(["method", "K", *["n"] * counted, *((NAMES | DETAILS)[key] for key in keys)], rows)


def _paired(board: Board) -> Iterator[Part]:
    if not board.references or len(board.ranked) < 2:
        return
    second = "nll"
    if board.metric == "nll":
        second = "rmse" if board.numeric else "accuracy"
    grids = []
    shown: list[Difference] = []
    for metric in (board.metric, second):
        header, rows = ["method"], [[contender.label] for contender in board.ranked]
        for reference in board.references:
            tests = board.against(reference, metric)
            shown += tests.values()
            header += [f"{NAMES[metric]} − {reference.name}", "verdict"]
            for row, contender in zip(rows, board.ranked, strict=True):
                row += _difference(tests.get(contender), metric)
        grids.append(Grid(header, rows))
    yield Heading("Paired differences")
    explanation = "Each method minus the reference on the same seeds."
    if any(test.interval for test in shown):
        explanation += f" {noise_covered(shown, bool(board.test_per_train))} {FAMILY}"
    yield explanation
    yield from grids


def _difference(test: Difference | None, metric: str) -> tuple[str, str]:
    if test is None:
        return "", ""
    mean, *ends = (written(value, metric, signed=True) for value in (test.mean, *(test.interval or ())))
    return (mean + (f" ({' to '.join(ends)})" if ends else "")).replace("-", "−"), verdict(test, metric)


def _costs(board: Board) -> Grid:
    fronts, timed = {cost: board.front(cost) for cost in COSTS}, bool(board.front("predict_seconds"))

    def row(each: Contender) -> list[str]:
        flops = EngFormatter(places=1)(each.mean("flops")) if each.has("flops") else ""
        times = [f"{each.scores.seconds:,.1f}", *([f"{each.mean('predict_seconds') * 1e6:,.2f}"] if timed else [])]
        best_for = ", ".join(COSTS[cost] for cost, front in fronts.items() if each in front)
        return [each.label, f"{each.mean('parameters'):,.0f}", flops, *times, best_for]

    header = ["method", "parameters", "training FLOPs", "training, s", *["prediction, µs per example"] * timed]
    return Grid([*header, "Pareto front of"], [row(each) for each in board.listed])


def _facts(board: Board) -> list[str]:
    facts = board.facts
    sizes = " / ".join(f"{size:,}" for size in facts.sizes.values())
    what = "a generated stand-in for " if facts.stand_in else "a subset of " if facts.subset else ""
    if facts.reductions is None:
        recipes = [f"The networks differ: {line}." for line in unequal_recipes(board.contenders)]
    else:
        recipes = [f"Changed from budget=paper for {line}." for line in facts.reductions] or ["No recipe is reduced."]
    lists = {"Backbone": facts.backbones, "Pretrained": facts.pretrained, "Commit": facts.commits}
    return [
        f"Data: {what}{facts.dataset}, with {sizes} examples to train / validate / test.",
        *(f"Reading it: {note}" for note in facts.notes if not note.startswith(WARNING)),
        f"Budget: {facts.budget}.",
        *recipes,
        *([] if board.same_seeds else ["The methods have different seeds. Means use all, and tests the shared ones."]),
        f"Trained on {'; '.join(facts.trained_on)}.",
        *(f"{name}: {', '.join(values)}." for name, values in lists.items() if values),
    ]
