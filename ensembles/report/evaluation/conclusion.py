"""What an evaluation shows, in a few sentences for each kind of examples. They name every resolved difference."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ensembles.core.metric_table import metric_title, written
from ensembles.experiments.evaluation.measure import TEST
from ensembles.report.evaluation import questions
from ensembles.report.evaluation.study import Quantity, Study, has_verdicts
from ensembles.report.leaderboard.board import Contender, verdict
from ensembles.report.leaderboard.recommendation import joined, meaningless
from ensembles.report.statistics import FEWEST_SEEDS


def conclusion(study: Study) -> list[str]:
    return [*_caveats(study), *_findings(study), *_scaling(study)]


def all_shifts(study: Study) -> str:
    """The name of the mean over a study's shifts and severities."""
    what = f"{len(study.shifts)} shifts" if len(study.shifts) > 1 else study.shifts[0]
    return f"the mean over {what} at five severities"


def _caveats(study: Study) -> Iterator[str]:
    if caveat := meaningless(study.board):
        yield caveat
    if len(study.rivals) == 1:
        return
    if not has_verdicts(study.board):
        yield f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods."
    elif few := [rival.name for rival in study.rivals if len(rival.scores.records) < FEWEST_SEEDS]:
        yield f"With fewer than {FEWEST_SEEDS} seeds, there are no verdicts for {joined(few)}."


def _findings(study: Study) -> Iterator[str]:
    if study.tested:
        yield _finding(study, "On the clean test rows", questions.on_labelled(study, (TEST,)))
    if study.shifts:
        yield _finding(study, f"Under shift, as {all_shifts(study)}", questions.under_shift(study))
        change = questions.change_under_shift(study)
        changes = sorted(study.means(change).values())
        ends = dict.fromkeys(_number(study, change, end, signed=True) for end in (changes[0], changes[-1]))
        size = f"between {' and '.join(ends)}" if len(ends) > 1 else next(iter(ends))
        yield f"The change in {metric_title(study.metric)} from clean to shifted is {size}."
    if len(study.shifts) > 1 and (verdicts := list(_verdicts(study, questions.by_shift(study), "under"))):
        yield " ".join([f"Each shift is also judged alone, by {metric_title(study.metric)}.", *verdicts])
    for condition in study.of_kind("data"):
        yield _finding(study, f"On {study.sources[condition]}", questions.on_labelled(study, (condition,)))
    for condition in study.of_kind("strangers"):
        where = f"In telling {study.sources[condition]} from the test rows"
        yield _finding(study, where, questions.on_strangers(study, condition))


def _finding(study: Study, where: str, quantities: Sequence[Quantity]) -> str:
    """The best mean of the first quantity, and the verdicts on all."""
    main = quantities[0]
    best = study.best(main)
    value, names = _number(study, main, study.means(main)[best[0]]), joined([rival.name for rival in best])
    if len(study.rivals) == 1:
        scores = [f"{value} in {main.title}"]
        for quantity in quantities[1:]:
            if not quantity.less_clean:
                scores.append(f"{_number(study, quantity, study.means(quantity)[best[0]])} in {quantity.title}")
        return f"{where}, {names} scores {joined(scores)}."
    has = "has" if len(best) == 1 else "share"
    return " ".join(
        [f"{where}, {names} {has} the best mean {main.title}, {value}.", *_verdicts(study, quantities, "in")]
    )


def _verdicts(study: Study, quantities: Sequence[Quantity], preposition: str) -> Iterator[str]:
    """A sentence for each method that is beaten, with the winners that beat it in the same quantities together."""
    wins: dict[tuple[Contender, Contender], list[str]] = {}
    open_tests, seeds_only = 0, False
    for quantity in quantities:
        for (first, second), test in study.family(quantity).pairs.items():
            seeds_only |= test.seeds_only
            match verdict(test, study.metric_of(quantity)):
                case "better":
                    wins.setdefault((first, second), []).append(quantity.title)
                case "worse":
                    wins.setdefault((second, first), []).append(quantity.title)
                case "cannot separate":
                    open_tests += 1
    winners: dict[tuple[str, str], list[str]] = {}
    for (winner, loser), titles in wins.items():
        winners.setdefault((loser.name, joined(titles)), []).append(winner.name)
    for (beaten, what), names in winners.items():
        yield f"{joined(names)} {'is' if len(names) == 1 else 'are'} better than {beaten} {preposition} {what}."
    references = " or ".join(reference.name for reference in study.references)
    if open_tests and wins:
        yield f"No other difference from {references} is resolved."
    elif open_tests:
        yield f"No difference from {references} is resolved."
    if seeds_only:
        yield "This covers seed noise only."


def _scaling(study: Study) -> Iterator[str]:
    """What temperature scaling does, on average over the methods that have a temperature."""
    metric, changes, names = "nll" if study.board.numeric else "ece", [], []
    for where, conditions in {"on the clean test rows": (TEST,), "under shift": study.shifted()}.items():
        before, after = questions.quantities([metric, f"{metric}_scaled"], conditions)
        if conditions and (scaled := study.means(after)):
            plain, names = study.means(before), [each.name for each in scaled]
            start, end = (_number(study, before, fmean(means[each] for each in scaled)) for means in (plain, scaled))
            changes.append(f"from {start} to {end} {where}")
    if changes:
        what = f"{'mean ' * (len(names) > 1)}{metric_title(metric)} of {joined(names)}"
        what = f"methods' mean {metric_title(metric)}" if len(names) == len(study.rivals) > 1 else what
        yield f"Temperature scaling takes the {what} {', and '.join(changes)}."


def _number(study: Study, quantity: Quantity, value: float, signed: bool = False) -> str:
    text = written(value, study.metric_of(quantity), signed)
    return text.replace("-", "−", 1) if text.startswith("-") else text
