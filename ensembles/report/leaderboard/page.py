"""A leaderboard's tables and sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from matplotlib.ticker import EngFormatter

from ensembles.config.overrides import words
from ensembles.core.metrics import written
from ensembles.data.base import WARNING
from ensembles.experiments.inventory import fits
from ensembles.report.grid import Grid
from ensembles.report.leaderboard import figures
from ensembles.report.leaderboard.board import COSTS, NAMES, Board, Contender, separated, verdict
from ensembles.report.leaderboard.provenance import Provenance, unequal_recipes
from ensembles.report.page import Bullets, Code, Heading, Illustration, Part
from ensembles.report.statistics import FEWEST_SEEDS, LEVEL, Difference
from ensembles.report.summary import mean_and_sd

USUAL_REFERENCES = ("single", "deep_ensemble")
DETAILS = {
    "coverage": "90% coverage",
    "temperature": "temperature",
    "member_accuracy": "member accuracy",
    "disagreement": "disagreement",
}
RARE_CLASSES = ("balanced_accuracy", "pr_auc")
TIE = "†"


def page(boards: Sequence[Board], made: Provenance, against: Sequence[str]) -> list[Part]:
    """The whole report. Where there are several data sets, each has a section, and its figures have its number."""
    parts: list[Part] = []
    for number, board in enumerate(boards):
        suffix = numbered("", number + 1)
        warnings = [note for note in board.facts.notes if note.startswith(WARNING)]
        section = [conclusion(board), *warnings, *made.kept[number : number + 1], *_section(board, against, suffix)]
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


def _section(board: Board, against: Sequence[str], suffix: str) -> Iterator[Part]:
    name = NAMES[board.metric]
    yield from (Heading("Leaderboard"), f"{caption(board)}, ordered by {name}.", leaderboard(board))
    yield from _paired(board, references(board, against))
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


def conclusion(board: Board) -> str:
    (best, *others), facts = board.ranked, board.facts
    parts = [
        f"{best.name} has the best mean test {NAMES[board.metric]}, {written(best.mean(board.metric), board.metric)}."
    ]
    if facts.stand_in or "smoke" in facts.budget:
        parts.insert(0, f"These scores mean nothing: {'the data is a stand-in' if facts.stand_in else 'budget=smoke'}.")
    if (
        (plain := board.constant)
        and plain.has(board.metric)
        and board.quality(plain, board.metric) >= board.quality(best, board.metric)
    ):
        parts.append(f"That is no better than the row {plain.name}, which ignores the inputs.")
    tests = {each: test for each, test in board.against(best, board.metric).items() if test.interval}
    if others and len(board.seeds) < FEWEST_SEEDS:
        return " ".join([*parts, f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods."])
    verdicts = {each: verdict(tests[each], board.metric) if each in tests else "untested" for each in others}
    sentences = {
        "cannot separate": "The data cannot separate it from {}.",
        "worse": "It is ahead of {} by more than the noise between seeds.",
        "better": "On the seeds that they share, it is behind {}.",
        "untested": f"It shares fewer than {FEWEST_SEEDS} seeds with {{}}, so there is no test.",
    }
    if len(others) > 1 and set(verdicts.values()) == {"cannot separate"}:
        return " ".join([*parts, "The data cannot separate it from any other method, so the order may be chance."])
    for kind, sentence in sentences.items():
        if names := [each.name for each in others if verdicts[each] == kind]:
            parts.append(sentence.format(", ".join(names)))
    return " ".join(parts)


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


def as_filters(reference: str) -> list[str]:
    """What `--against` was given, which is a method's name, or overrides, or both."""
    return [word if "=" in word else f"method={word}" for word in words(reference)]


def references(board: Board, against: Sequence[str]) -> list[Contender]:
    """The contenders that the others are compared with."""
    filters = map(as_filters, against or USUAL_REFERENCES)
    found = (each for wanted in filters for each in board.ranked if fits(each.settings, wanted))
    return list(dict.fromkeys(found))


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


def _paired(board: Board, chosen: Sequence[Contender]) -> Iterator[Part]:
    if not chosen or len(board.ranked) < 2:
        return
    noise = (
        "Seeds redraw the test set and their training sets overlap, so this is the corrected resampled t-test."
        if board.test_per_train
        else "All seeds share one test set, so the intervals cover the noise of training, and not that of the test set."
    )
    yield Heading("Paired differences")
    yield (
        f"Each method minus the reference on the same seeds. {noise} Each column is a family: its verdicts and its "
        f"{LEVEL:.0%} intervals allow for the number of methods (Holm), so an interval excludes zero just where the "
        "verdict is better or worse."
    )
    for metric in dict.fromkeys(
        [board.metric, "nll" if board.metric != "nll" else "rmse" if board.numeric else "accuracy"]
    ):
        tests = [board.against(reference, metric) for reference in chosen]
        header = ["method", *(text for each in chosen for text in (f"{NAMES[metric]} − {each.name}", "verdict"))]
        rows = [
            [each.label, *(text for some in tests for text in _difference(some.get(each), metric))]
            for each in board.ranked
        ]
        yield Grid(header, rows)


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
