"""A leaderboard's tables and sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from matplotlib.ticker import EngFormatter

from ensembles.core.console import WARNING
from ensembles.core.metric_table import metric_title
from ensembles.report.blocks.columns import TIE, Column, by_reference_grid, column_of, scores_grid
from ensembles.report.blocks.frame import by_dataset, how_made, numbered, run_facts
from ensembles.report.grid import Grid
from ensembles.report.leaderboard import figures
from ensembles.report.leaderboard.board import COSTS, Board, Contender
from ensembles.report.leaderboard.family import FAMILY, noise_covered
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.leaderboard.recommendation import Recommendation
from ensembles.report.page import Heading, Illustration, Part
from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, Difference
from ensembles.report.tables.lists import unique

DETAILS = ("crps", "nll_scaled", "ece_scaled", "coverage", "temperature", "member_accuracy", "disagreement")
RARE_CLASSES = ("balanced_accuracy", "pr_auc")


def page(boards: Sequence[Board], made: Provenance, advice: Sequence[Recommendation]) -> list[Part]:
    """The whole report. Where there are several data sets, each has a section, and its figures have its number."""
    contents = []
    for number, (board, recommendation) in enumerate(zip(boards, advice, strict=True), 1):
        contents.append([*recommendation.parts(), *_sections(board, number)])
    return [*by_dataset(boards, contents), *how_made(made)]


def _sections(board: Board, number: int) -> Iterator[Part]:
    yield from ranking(board)
    yield Heading("Data and training")
    notes = [f"Reading it: {note}" for note in board.facts.notes if not note.startswith(WARNING)]
    yield run_facts(board, notes)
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
    if _columns(board, ["coverage"]):
        said.append(
            "Coverage is the share of test targets inside their 90% interval, which is calibrated on validation rows "
            "where a run has some."
        )
    if _columns(board, ["temperature"]):
        said.append("Scaled scores come after temperature scaling, fitted for each run on its validation data.")
        if board.numeric:
            said.append("The temperature multiplies the variance.")
    if _columns(board, ["disagreement"]):
        said.append("Disagreement is the share of examples on which two members choose differently.")
        yield Heading("Calibration and diversity")
    else:
        yield Heading("Calibration")
    if said:
        yield " ".join(said)
        details = scores_grid(board.listed, _columns(board, DETAILS))
        yield _without_needless_counts(board, details)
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
    if not board.same_seeds:
        spread = "mean ± sd over n seeds"
    elif len(board.seeds) == 1:
        spread = "for one seed"
    else:
        spread = f"mean ± sd over {len(board.seeds)} seeds"
    return f"Test scores on {board.facts.dataset}, {spread}"


def leaderboard(board: Board) -> Grid:
    """The main table. Each column has its best mean in bold, and marks those that the data cannot separate from it."""
    for_rare_classes = RARE_CLASSES if board.uneven else ()
    metrics = [board.metric, "accuracy", *for_rare_classes, "auc", "rmse", "mae", "r2", "nll", "ece"]
    columns = _columns(board, metrics)
    contested = [column for column in columns if len(column.means) > 1]
    tests: list[Difference] = []
    for column in contested:
        leader = column.best[0]
        tests += column.against(leader).values()
    legend = []
    if contested:
        legend.append(f"Bold: the best mean. {TIE} Not separated from it (paired test, Holm, {1 - LEVEL:.0%}).")
    if any(test.rows_only for test in tests):
        legend.append(f"Under {FEWEST_SEEDS} seeds, tests are about the models and not the methods.")
    if board.constant:
        what = "mean" if board.numeric else "commonest label"
        legend.append(f"The row {board.constant.name} always answers the {board.constant_from} rows' {what}.")
    grid = scores_grid(board.rows, columns, bold=contested, mark_ties=True)
    grid = _without_needless_counts(board, grid)
    return replace(grid, legend=" ".join(legend))


def _columns(board: Board, metrics: Sequence[str]) -> list[Column]:
    """A column for each of these metrics that some contender has."""
    columns = []
    for metric in unique(metrics):
        if any(contender.has(metric) for contender in board.contenders):
            columns.append(column_of(board, metric))
    return columns


def _without_needless_counts(board: Board, grid: Grid) -> Grid:
    """A table of scores without the column n if all rows have the same seeds, and without K if no row has one."""
    if board.same_seeds:
        grid = grid.without("n")
    if not any(contender.K for contender in board.contenders):
        grid = grid.without("K")
    return grid


def _paired(board: Board) -> Iterator[Part]:
    references = board.references
    if not references or len(board.ranked) < 2:
        return
    if board.metric != "nll":
        second = "nll"
    elif board.numeric:
        second = "rmse"
    else:
        second = "accuracy"
    columns = [column_of(board, board.metric)]
    further = column_of(board, second)
    if any(further.against(reference) for reference in references):  # Predicted numbers without an sd have no NLL.
        columns.append(further)
    tests: list[Difference] = []
    for column in columns:
        for reference in references:
            tests += column.against(reference).values()
    yield Heading("Paired differences")
    explanation = "Each method minus the reference on the same seeds."
    if any(test.interval for test in tests):
        noise = noise_covered(tests, redrawn=bool(board.test_per_train))
        explanation += f" {noise} {FAMILY}"
    yield explanation
    for column in columns:
        yield by_reference_grid(column, references)


def _costs(board: Board) -> Grid:
    fronts = {name: board.front(name) for name in COSTS}
    prediction = "prediction, µs per example"
    with_si_prefix = EngFormatter(places=1)

    def row(contender: Contender) -> list[str]:
        flops = ""
        if contender.has("flops"):
            flops = with_si_prefix(contender.mean("flops"))
        microseconds = ""
        if contender.has("predict_seconds"):
            microseconds = f"{contender.mean('predict_seconds') * 1e6:,.2f}"
        best_for = ", ".join(COSTS[name] for name, front in fronts.items() if contender in front)
        parameters = f"{contender.mean('parameters'):,.0f}"
        return [contender.label, parameters, flops, f"{contender.scores.seconds:,.1f}", microseconds, best_for]

    header = ["method", "parameters", "training FLOPs", "training, s", prediction, "Pareto front of"]
    grid = Grid(header, [row(contender) for contender in board.listed if contender.has("parameters")])
    if not fronts["predict_seconds"]:  # No contender was timed.
        grid = grid.without(prediction)
    return grid
