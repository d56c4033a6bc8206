"""What an evaluation shows, in a few sentences for each kind of examples. They name every resolved difference."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ensembles.core.metric_table import metric_title
from ensembles.experiments.evaluation.measure import TEST
from ensembles.report.blocks.numbers import score, signed
from ensembles.report.evaluation import questions
from ensembles.report.evaluation.study import NEW_DATA, OUT_OF_DISTRIBUTION, Quantity, Study, has_verdicts
from ensembles.report.leaderboard.board import Contender, verdict
from ensembles.report.leaderboard.recommendation import meaningless
from ensembles.report.statistics import FEWEST_SEEDS
from ensembles.report.tables.lists import joined


def conclusion(study: Study) -> list[str]:
    return [*_caveats(study), *_findings(study), *_scaling(study)]


def all_shifts(study: Study) -> str:
    """The name of the mean over a study's shifts and severities."""
    what = f"{len(study.shifts)} shifts" if len(study.shifts) > 1 else study.shifts[0]
    return f"the mean over {what} at five severities"


def _caveats(study: Study) -> Iterator[str]:
    caveat = meaningless(study.board)
    if caveat:
        yield caveat
    if len(study.rivals) == 1:
        return
    with_few_seeds = [rival.name for rival in study.rivals if len(rival.scores.records) < FEWEST_SEEDS]
    if not has_verdicts(study.board):
        yield f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods."
    elif with_few_seeds:
        yield f"With fewer than {FEWEST_SEEDS} seeds, there are no verdicts for {joined(with_few_seeds)}."


def _findings(study: Study) -> Iterator[str]:
    if study.tested:
        yield _finding(study, "On the clean test rows", questions.on_labelled(study, (TEST,)))
    if study.shifts:
        yield _finding(study, f"Under shift, as {all_shifts(study)}", questions.under_shift(study))
        yield _change_under_shift(study)
    if len(study.shifts) > 1:
        verdicts = list(_verdicts(study, questions.by_shift(study), preposition="under"))
        if verdicts:
            yield " ".join([f"Each shift is also judged alone, by {metric_title(study.metric)}.", *verdicts])
    for condition in study.of_kind(NEW_DATA):
        yield _finding(study, f"On {study.sources[condition]}", questions.on_labelled(study, (condition,)))
    for condition in study.of_kind(OUT_OF_DISTRIBUTION):
        where = f"In telling {study.sources[condition]} from the test rows"
        yield _finding(study, where, questions.on_out_of_distribution(study, condition))


def _change_under_shift(study: Study) -> str:
    column = study.column(questions.change_under_shift(study))
    changes = column.means.values()
    lowest = signed(min(changes), study.metric)
    highest = signed(max(changes), study.metric)
    size = lowest if lowest == highest else f"between {lowest} and {highest}"
    return f"The change in {metric_title(study.metric)} from clean to shifted is {size}."


def _finding(study: Study, where: str, quantities: Sequence[Quantity]) -> str:
    """The best mean of the first quantity, and the verdicts on all."""
    if len(study.rivals) == 1:
        return _of_one_method(study, where, quantities)
    main = study.column(quantities[0])
    best_mean = main.means[main.best[0]]
    value = score(best_mean, main.metric)
    names = joined(rival.name for rival in main.best)
    has = "has" if len(main.best) == 1 else "share"
    sentences = [f"{where}, {names} {has} the best mean {main.title}, {value}."]
    sentences += _verdicts(study, quantities, preposition="in")
    return " ".join(sentences)


def _of_one_method(study: Study, where: str, quantities: Sequence[Quantity]) -> str:
    (method,) = study.rivals
    columns = [study.column(quantity) for quantity in quantities if not quantity.less_clean]
    scores = [f"{score(column.means[method], column.metric)} in {column.title}" for column in columns]
    return f"{where}, {method.name} scores {joined(scores)}."


def _verdicts(study: Study, quantities: Sequence[Quantity], preposition: str) -> Iterator[str]:
    """Sentences such as "a and b are better than c in NLL and ECE", and then what stays unresolved."""
    wins: dict[tuple[Contender, Contender], list[str]] = {}  # The quantities' titles, by winner and loser.
    unresolved = 0
    seeds_only = False
    for quantity in quantities:
        for (first, second), test in study.family(quantity).pairs.items():
            seeds_only |= test.seeds_only
            match verdict(test, study.metric_of(quantity)):
                case "better":
                    wins.setdefault((first, second), []).append(quantity.title)
                case "worse":
                    wins.setdefault((second, first), []).append(quantity.title)
                case "cannot separate":
                    unresolved += 1
    # Winners share a sentence if they beat the same method in the same quantities.
    winners: dict[tuple[str, str], list[str]] = {}
    for (winner, loser), titles in wins.items():
        winners.setdefault((loser.name, joined(titles)), []).append(winner.name)
    for (beaten, what), names in winners.items():
        verb = "is" if len(names) == 1 else "are"
        yield f"{joined(names)} {verb} better than {beaten} {preposition} {what}."
    references = " or ".join(reference.name for reference in study.references)
    if unresolved and wins:
        yield f"No other difference from {references} is resolved."
    elif unresolved:
        yield f"No difference from {references} is resolved."
    if seeds_only:
        yield "This covers seed noise only."


def _scaling(study: Study) -> Iterator[str]:
    """What temperature scaling does, on average over the methods that have a temperature."""
    metric = "nll" if study.board.numeric else "ece"
    changes = []
    names = []
    places = {"on the clean test rows": (TEST,), "under shift": study.shifted()}
    for where, conditions in places.items():
        as_trained, scaled = questions.quantities([metric, f"{metric}_scaled"], conditions)
        before = study.column(as_trained)
        after = study.column(scaled)
        if conditions and after.means:
            names = [rival.name for rival in after.means]
            start = fmean(before.means[rival] for rival in after.means)
            end = fmean(after.means.values())
            changes.append(f"from {score(start, metric)} to {score(end, metric)} {where}")
    if not changes:
        return
    if len(names) == 1:
        what = f"{metric_title(metric)} of {names[0]}"
    elif len(names) == len(study.rivals):
        what = f"methods' mean {metric_title(metric)}"
    else:
        what = f"mean {metric_title(metric)} of {joined(names)}"
    yield f"Temperature scaling takes the {what} {', and '.join(changes)}."
