"""How a leaderboard opens: which method to use, how sure that is, what it costs, and how to predict with it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.ticker import EngFormatter

from ensembles.core.console import WARNING
from ensembles.core.metric_table import metric_title, sign, written
from ensembles.report.grid import Marked
from ensembles.report.leaderboard.board import Board, Contender, verdict
from ensembles.report.page import Bullets, Code, Part, Prose
from ensembles.report.paths import is_near, public_path
from ensembles.report.statistics import FEWEST_SEEDS, Difference
from ensembles.report.summary import mean_and_sd
from ensembles.report.tables.lists import joined, unique

MUCH_CHEAPER = 3.0
"""A method is much cheaper than another if it trains this many times as fast."""
AS_GOOD = 0.02
"""A method is as good if the data do not show it worse, and its mean is behind by at most this share of the score."""
FEWEST_SECONDS = 1e-3
"""A quicker run counts as taking this long, so that no ratio divides by zero."""
SHOWN_IN_MINUTES_FROM_SECONDS = 120


@dataclass(frozen=True)
class ChosenModel:
    """The run to predict with."""

    folder: Path
    about: str
    """This says which run the folder holds."""
    shares: Mapping[str, float]
    """If it is a blend, these are its methods' shares."""


@dataclass(frozen=True)
class Recommendation:
    headline: str
    reason: str
    details: Mapping[str, str]
    """These paragraphs follow, each under its label."""
    warnings: Sequence[str]
    folder: Path

    def parts(self) -> list[Part]:
        """For a page, which shows no path outside the current folder."""
        details = [Prose([Marked(f"{label}:", tag="strong"), f" {text}"]) for label, text in self.details.items()]
        shown = public_path(self.folder)
        where = "" if is_near(self.folder) else f", run this in the folder that holds {shown}"
        return [
            Prose([Marked(self.headline, tag="strong"), f" {self.reason}"]),
            *self.warnings,
            Bullets(details),
            f"To predict the new examples in a file or folder INPUT{where}:",
            Code(_command(shown)),
        ]

    def lines(self) -> list[str]:
        details = [f"{label}: {text}" for label, text in self.details.items()]
        return [f"{self.headline} {self.reason}", *self.warnings, *details]

    @property
    def command(self) -> str:
        return _command(str(self.folder))


def _command(folder: str) -> str:
    if folder.startswith("-"):  # It would be taken for a flag.
        folder = f"./{folder}"
    return shlex.join(["ensembles", "predict", folder, "INPUT", "--out", "predictions.csv"])


def recommend(board: Board, model: ChosenModel) -> Recommendation:
    headline = f"Use {board.chosen.name}."
    caveat = meaningless(board)
    if caveat:
        headline = f"{caveat} They would choose {board.chosen.name}."
    details = {"How sure": " ".join(_sureness(board)), "Cost": " ".join(_cost(board))}
    blends = " ".join(_blends(board))
    if blends:
        details["Blend"] = blends
    details["Model"] = model.about
    if len(model.shares) == 1:
        (method,) = model.shares
        details["Model"] += f" This blend is simply {method}."
    elif model.shares:
        details["Model"] += f" This blend is {_shares(model.shares)}."
    warnings = [note for note in board.facts.notes if note.startswith(WARNING)]
    return Recommendation(headline, " ".join(_reason(board)), details, warnings, model.folder)


def meaningless(board: Board) -> str | None:
    """A sentence that says why a board's scores mean nothing, if that is so."""
    if board.facts.stand_in:
        return "These scores mean nothing: the data is a stand-in."
    if "smoke" in board.facts.budget:
        return "These scores mean nothing: budget=smoke."
    return None


def _reason(board: Board) -> Iterator[str]:
    chosen = board.chosen
    metric = board.metric
    score = mean_and_sd(chosen.scores.on(metric))
    if len(board.ranked) == 1:
        yield f"It is the only method here, and its test {metric_title(metric)} is {score}."
    elif board.validated:
        chosen_by = metric_title(board.validation_metric)
        yield f"It has the best mean validation {chosen_by}, and its test {metric_title(metric)} is {score}."
    else:
        yield f"It has the best mean test {metric_title(metric)}, {score}."
        yield "That is a little optimistic: some runs have no validation rows, so the test rows had to choose."
    if board.constant and board.is_no_better_than_constant(chosen):
        yield f"That is no better than the row {board.constant.name}, which ignores the inputs."


def _sureness(board: Board) -> Iterator[str]:
    chosen = board.chosen
    leader = board.ranked[0]
    metric = board.metric
    others = [contender for contender in board.ranked if contender is not chosen]
    if not others:
        yield "There is no other method to test it against."
        return
    if len(board.seeds) < FEWEST_SEEDS:
        yield f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods."
    else:
        yield from _verdicts(board, others)
    if board.quality(leader, metric) > board.quality(chosen, metric):
        score = written(leader.mean(metric), metric)
        yield f"{leader.name} has the best mean test {metric_title(metric)}, {score}, but validation decides."


def _verdicts(board: Board, others: Sequence[Contender]) -> Iterator[str]:
    tests = board.against(board.chosen, board.metric)
    names: dict[str, list[str]] = {}
    for other in others:
        kind = verdict(tests[other], board.metric) if other in tests else "too few seeds"
        names.setdefault(kind, []).append(other.name)
    if len(others) > 1 and list(names) == ["cannot separate"]:
        yield "The data cannot separate it from any other method, so the order may be chance."
        return
    seeds_only = any(test.seeds_only for test in tests.values())
    noise = "the noise between seeds" if seeds_only else "the noise of seeds and test rows"
    # A verdict is about the other method, so "better" means that the chosen one is behind.
    sentences = {
        "better": f"It is behind {{}} by more than {noise}.",
        "worse": f"It is ahead of {{}} by more than {noise}.",
        "cannot separate": "The data cannot separate it from {}.",
        "too few seeds": f"It shares fewer than {FEWEST_SEEDS} seeds with {{}}, so there is no test.",
    }
    for kind, sentence in sentences.items():
        if kind in names:
            yield sentence.format(joined(names[kind]))


def _cost(board: Board) -> Iterator[str]:
    chosen = board.chosen
    training = f"trains in {_duration(chosen.scores.seconds)}"
    if chosen.blends:
        training += " with all its candidates"
    costs = [training, f"has {chosen.mean('parameters'):,.0f} parameters"]
    if chosen.has("predict_seconds"):
        costs.append(f"predicts an example in {_duration(chosen.mean('predict_seconds'))}")
    yield f"A run {joined(costs)}."
    yield from _cheaper_alternative(board)


def _cheaper_alternative(board: Board) -> Iterator[str]:
    """A sentence on the best method that is much cheaper than the chosen one and as good, if there is one."""
    chosen = board.chosen
    tests = board.against(chosen, board.metric)
    for other in board.validated:
        test = tests.get(other)
        if test is None or test.interval is None:
            continue
        ratio = chosen.scores.seconds / max(other.scores.seconds, FEWEST_SECONDS)
        if ratio >= MUCH_CHEAPER and _as_good(test, chosen, board.metric):
            mean = written(test.mean, board.metric, signed=True)
            low, high = (written(end, board.metric, signed=True) for end in test.interval)
            difference = f"{mean}, from {low} to {high}".replace("-", "−")
            yield (
                f"{other.name} trains {ratio:,.0f} times as fast and is not shown to be worse: "
                f"its test {metric_title(board.metric)} differs by {difference}."
            )
            return


def _as_good(test: Difference, chosen: Contender, metric: str) -> bool:
    """Few seeds separate hardly anything, so the means must be close too."""
    if verdict(test, metric) == "worse":
        return False
    behind = -sign(metric) * test.mean
    return behind <= AS_GOOD * abs(chosen.mean(metric))


def _duration(seconds: float) -> str:
    if seconds >= SHOWN_IN_MINUTES_FROM_SECONDS:
        return f"{seconds / 60:,.0f} min"
    rounded = float(f"{seconds:.2g}")
    with_si_prefix = EngFormatter(unit="s")
    return with_si_prefix(rounded)


def _blends(board: Board) -> Iterator[str]:
    """What there is to say of the blends that mixed nothing, in some seeds or in all."""
    for blend in board.ranked:
        alone: list[str] = []  # The method of each seed whose blend has only one.
        for shares in blend.blends:
            if len(shares) == 1:
                alone += shares.keys()
        if blend.sole_method:
            yield f"The row {blend.name} is simply {blend.sole_method}: validation chose no other method for it."
        elif alone:
            methods = " or ".join(unique(alone))
            yield f"In {len(alone)} of its {len(blend.blends)} seeds, the row {blend.name} is simply {methods}."


def _shares(shares: Mapping[str, float]) -> str:
    largest_first = sorted(shares, key=lambda method: -shares[method])
    return joined([f"{shares[method]:.0%} {method}" for method in largest_first])
