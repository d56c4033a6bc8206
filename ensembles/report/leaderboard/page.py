"""A leaderboard's tables and sentences."""

from collections.abc import Iterator, Mapping, Sequence

from matplotlib.ticker import EngFormatter

from ensembles.core.console import WARNING
from ensembles.core.metric_table import metric_title, written
from ensembles.report.grid import Grid
from ensembles.report.leaderboard import figures
from ensembles.report.leaderboard.board import COSTS, Board, Contender, separated, verdict
from ensembles.report.leaderboard.family import FAMILY, noise_covered
from ensembles.report.leaderboard.provenance import Provenance, unequal_recipes
from ensembles.report.leaderboard.recommendation import Recommendation
from ensembles.report.page import Bullets, Code, Heading, Illustration, Part, section
from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, Difference
from ensembles.report.summary import mean_and_sd

DETAILS = ("crps", "nll_scaled", "ece_scaled", "coverage", "temperature", "member_accuracy", "disagreement")
RARE_CLASSES = ("balanced_accuracy", "pr_auc")
TIE = "†"


def page(boards: Sequence[Board], made: Provenance, advice: Sequence[Recommendation]) -> list[Part]:
    """The whole report. Where there are several data sets, each has a section, and its figures have its number."""
    parts: list[Part] = []
    for number, (board, recommendation) in enumerate(zip(boards, advice, strict=True), 1):
        own = [*recommendation.parts(), *_sections(board, number)]
        parts += section(title_of(board, boards), own) if len(boards) > 1 else own
    return [*parts, *how_made(made)]


def how_made(made: Provenance) -> list[Part]:
    """The end of a report, with the command that repeats it."""
    parts: list[Part] = [Heading("How this was made"), Code(made.command)]
    facts = []
    if made.left_out:
        facts.append(left_out(made.left_out))
    if made.timed_on:
        facts.append(f"Prediction was timed on {made.timed_on}.")
    if made.elsewhere:
        facts.append(f"Run the command in a folder that holds {', '.join(made.elsewhere)}.")
    if facts:
        parts.append(Bullets(facts))
    return parts


def numbered(name: str, number: int) -> str:
    """The name of a board's file or folder: the name itself for the first board, then name-2 and so on."""
    return name if number == 1 else f"{name}-{number}"


def title_of(board: Board, boards: Sequence[Board]) -> str:
    """The name of a board's data, with its number and size if another board's data has the same name."""
    namesakes = [other for other in boards if other.facts.dataset == board.facts.dataset]
    if len(namesakes) == 1:
        return board.facts.dataset
    return f"{board.facts.dataset} ({namesakes.index(board) + 1}: {board.facts.sizes['train']:,} training examples)"


def _sections(board: Board, number: int) -> Iterator[Part]:
    yield from ranking(board)
    yield Heading("Data and training")
    yield Bullets(run_facts(board))
    yield from cost(board, number)
    yield from calibration(board, number)
    yield from learning_curves(board, number)


def ranking(board: Board) -> Iterator[Part]:
    yield Heading("Leaderboard")
    yield f"{caption(board)}, ordered by {metric_title(board.metric)}."
    yield leaderboard(board)
    yield from _paired(board)


def cost(board: Board, number: int) -> Iterator[Part]:
    yield Heading("Cost")
    yield (
        "A method is on a Pareto front when no other has a better mean score at no more cost. The fronts take no "
        "account of noise. Parameters are the trainable ones, or the leaves of trees. FLOPs count matrix products and "
        "convolutions, and are not known for outside learners."
    )
    yield _costs(board)
    description = f"Test {metric_title(board.metric)} against cost"
    yield Illustration(f"{numbered('cost', number)}.png", figures.costs(board), description)


def calibration(board: Board, number: int) -> Iterator[Part]:
    said = []
    if _present(board, ["coverage"]):
        said.append(
            "Coverage is the share of test targets inside their 90% interval, which is calibrated on validation rows "
            "where a run has some."
        )
    if _present(board, ["temperature"]):
        said.append("Scaled scores come after temperature scaling, fitted for each run on its validation data.")
        if board.numeric:
            said.append("The temperature multiplies the variance.")
    if _present(board, ["disagreement"]):
        said.append("Disagreement is the share of examples on which two members choose differently.")
        yield Heading("Calibration and diversity")
    else:
        yield Heading("Calibration")
    if said:
        yield " ".join(said)
        yield _scores(board, DETAILS, board.listed)
    if board.numeric:
        yield "The diagrams pool all seeds."
    else:
        yield f"The diagrams pool all seeds, and leave out bins with under {figures.FEWEST_IN_BIN} examples."
    description = "A reliability diagram for each method"
    yield Illustration(f"{numbered('reliability', number)}.png", figures.reliability(board), description)


def learning_curves(board: Board, number: int) -> Iterator[Part]:
    yield Heading("Learning curves")
    yield "Each stage of each seed has its lines. A method's training loss is its own objective, with its own scale."
    yield Illustration(f"{numbered('curves', number)}.png", figures.curves(board), "Each method's losses by epoch")


def caption(board: Board) -> str:
    count = len(board.seeds) if board.same_seeds else "n"
    spread = f"mean ± sd over {count} seeds" if count != 1 else "for one seed"
    return f"Test scores on {board.facts.dataset}, {spread}"


def leaderboard(board: Board) -> Grid:
    """The main table. Each column has its best mean in bold, and marks those that the data cannot separate from it."""
    for_rare_classes = RARE_CLASSES if board.uneven else ()
    keys = _present(board, [board.metric, "accuracy", *for_rare_classes, "auc", "rmse", "mae", "r2", "nll", "ece"])
    grid = _scores(board, keys, board.rows)
    rows = list(map(list, grid.rows))
    bold = set()
    shown: list[Difference] = []
    for column, key in enumerate(keys, len(grid.header) - len(keys)):
        quality = {contender: board.quality(contender, key) for contender in board.ranked if contender.has(key)}
        if len(quality) < 2:
            continue
        best = max(quality, key=quality.__getitem__)
        tests = board.against(best, key)
        shown += tests.values()
        for row, contender in enumerate(board.ranked):
            if quality.get(contender) == quality[best]:
                bold.add((row, column))
            elif contender in quality and not separated(tests.get(contender)):
                rows[row][column] = f"{TIE} {rows[row][column]}"
    legend = []
    if bold:
        legend.append(f"Bold: the best mean. {TIE} Not separated from it (paired test, Holm, {1 - LEVEL:.0%}).")
    if any(test.rows_only for test in shown):
        legend.append(f"Under {FEWEST_SEEDS} seeds, tests are about the models and not the methods.")
    if board.constant:
        what = "mean" if board.numeric else "commonest label"
        legend.append(f"The row {board.constant.name} always answers the {board.constant_from} rows' {what}.")
    return Grid(grid.header, rows, bold=frozenset(bold), legend=" ".join(legend))


def left_out(reasons: Mapping[str, str]) -> str:
    names = {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}
    return "Left out: " + "; ".join(f"{', '.join(group)} ({why})" for why, group in names.items()) + "."


def _present(board: Board, keys: Sequence[str]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if any(contender.has(key) for contender in board.contenders)]


def _scores(board: Board, keys: Sequence[str], listed: Sequence[Contender]) -> Grid:
    keys = _present(board, keys)
    rows = []
    for contender in listed:
        scores = [mean_and_sd(contender.scores.on(key)) for key in keys]
        rows.append([contender.label, str(contender.K or ""), str(len(contender.scores.records)), *scores])
    grid = Grid(["method", "K", "n", *map(metric_title, keys)], rows)
    if board.same_seeds:
        grid = grid.without("n")
    if not any(contender.K for contender in listed):
        grid = grid.without("K")
    return grid


def _paired(board: Board) -> Iterator[Part]:
    if not board.references or len(board.ranked) < 2:
        return
    second = "nll"
    if board.metric == "nll":
        second = "rmse" if board.numeric else "accuracy"
    grids = []
    shown: list[Difference] = []
    for metric in (board.metric, second):
        if not any(reference.has(metric) for reference in board.references):
            continue
        header, rows = ["method"], [[contender.label] for contender in board.ranked]
        for reference in board.references:
            tests = board.against(reference, metric)
            shown += tests.values()
            header += [f"{metric_title(metric)} − {reference.name}", "verdict"]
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
    return with_interval(test, metric), marked_verdict(test, metric)


def with_interval(test: Difference, metric: str) -> str:
    if test.interval is None:
        return signed(test.mean, metric)
    low, high = test.interval
    return f"{signed(test.mean, metric)} ({signed(low, metric)} to {signed(high, metric)})"


def signed(value: float, metric: str) -> str:
    return written(value, metric, signed=True).replace("-", "−")


def marked_verdict(test: Difference, metric: str) -> str:
    if test.rows_only:
        return f"{verdict(test, metric)} (these models)"
    return verdict(test, metric)


def _costs(board: Board) -> Grid:
    fronts = {name: board.front(name) for name in COSTS}
    prediction = "prediction, µs per example"

    def row(contender: Contender) -> list[str]:
        flops = EngFormatter(places=1)(contender.mean("flops")) if contender.has("flops") else ""
        microseconds = f"{contender.mean('predict_seconds') * 1e6:,.2f}" if contender.has("predict_seconds") else ""
        best_for = ", ".join(COSTS[name] for name, front in fronts.items() if contender in front)
        parameters = f"{contender.mean('parameters'):,.0f}"
        return [contender.label, parameters, flops, f"{contender.scores.seconds:,.1f}", microseconds, best_for]

    header = ["method", "parameters", "training FLOPs", "training, s", prediction, "Pareto front of"]
    grid = Grid(header, [row(contender) for contender in board.listed if contender.has("parameters")])
    return grid if fronts["predict_seconds"] else grid.without(prediction)


def run_facts(board: Board) -> list[str]:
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
