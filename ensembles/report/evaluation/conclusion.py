"""What an evaluation shows, in a few sentences for each kind of examples."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ensembles.core.metrics import written
from ensembles.report.evaluation import questions
from ensembles.report.evaluation.study import NAMES, Quantity, Study
from ensembles.report.leaderboard.board import verdict
from ensembles.report.statistics import FEWEST_SEEDS
from ensembles.serving.evaluation import TEST

FINDINGS = {
    "better": "{} {} better",
    "worse": "{} {} worse",
    "cannot separate": "{} cannot be separated from it",
}


def conclusion(study: Study) -> list[str]:
    return [*_caveats(study), *_findings(study)]


def all_shifts(study: Study) -> str:
    """The name of the mean over a study's shifts and severities."""
    what = f"{len(study.shifts)} shifts" if len(study.shifts) > 1 else study.shifts[0]
    return f"the mean over {what} at five severities"


def _caveats(study: Study) -> Iterator[str]:
    facts = study.board.facts
    if facts.stand_in or "smoke" in facts.budget:
        yield f"These scores mean nothing: {'the data is a stand-in' if facts.stand_in else 'budget=smoke'}."
    if len(study.rivals) > 1 and len(study.board.seeds) < FEWEST_SEEDS:
        yield f"With fewer than {FEWEST_SEEDS} seeds, the data cannot separate any two methods."
    elif few := [each.name for each in study.rivals if len(each.scores.records) < FEWEST_SEEDS and study.rivals[1:]]:
        yield f"With fewer than {FEWEST_SEEDS} seeds, there are no verdicts for {_joined(few)}."


def _findings(study: Study) -> Iterator[str]:
    if study.tested:
        yield _finding(study, "On the clean test rows", questions.on_labelled(study, (TEST,))[0])
    if study.shifts:
        quality, change, nll, *_ = questions.under_shift(study)
        yield _finding(study, f"Under shift, as {all_shifts(study)}", quality)
        yield _finding(study, "Under shift", nll)
        changes = sorted(study.means(change).values())
        ends = dict.fromkeys(_number(study, change, each, signed=True) for each in (changes[0], changes[-1]))
        size = f"between {' and '.join(ends)}" if len(ends) > 1 else next(iter(ends))
        yield f"The change in {NAMES[study.metric]} from clean to shifted is {size}.{_verdicts(study, change)}"
    for condition in study.of_kind("data"):
        yield _finding(study, f"On {study.sources[condition]}", questions.on_labelled(study, (condition,))[0])
    for condition in study.of_kind("strangers"):
        where = f"In telling {study.sources[condition]} from the test rows"
        yield _finding(study, where, questions.on_strangers(study, condition)[0])
    if study.tested:
        yield _finding(study, "In abstaining on the clean test rows", questions.quantities(["aurc"], (TEST,))[0])
    yield from _scaling(study)


def _finding(study: Study, where: str, quantity: Quantity) -> str:
    best = study.best(quantity)
    value, names = _number(study, quantity, study.means(quantity)[best[0]]), _joined([each.name for each in best])
    if len(study.rivals) == 1:
        return f"{where}, the {quantity.title} of {names} is {value}."
    has = "has" if len(best) == 1 else "share"
    return f"{where}, {names} {has} the best {quantity.title}, {value}.{_verdicts(study, quantity)}"


def _verdicts(study: Study, quantity: Quantity) -> str:
    """A sentence for each reference that the user named, or for the last usual one. Each has a space in front."""
    sentences = []
    for reference in study.references if study.against else study.references[-1:]:
        tests = study.differences(reference, quantity)
        found = {each.name: verdict(test, study.ruled_as(quantity)) for each, test in tests.items()}
        clauses = [
            clause.format(_joined(names), "is" if len(names) == 1 else "are")
            for kind, clause in FINDINGS.items()
            if (names := [name for name in found if found[name] == kind])
        ]
        sentences += [f" Compared with {reference.name}, {'; '.join(clauses)}."] * bool(clauses)
    return "".join(sentences)


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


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
        what = f"{'mean ' * (len(names) > 1)}{NAMES[metric]} of {_joined(names)}"
        what = f"methods' mean {NAMES[metric]}" if len(names) == len(study.rivals) > 1 else what
        yield f"Temperature scaling takes the {what} {', and '.join(changes)}."


def _number(study: Study, quantity: Quantity, value: float, signed: bool = False) -> str:
    text = written(value, study.ruled_as(quantity), signed)
    return text.replace("-", "−", 1) if text.startswith("-") else text
