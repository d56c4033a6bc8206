"""An evaluation's sections and tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ensembles.core.metric_table import NEITHER, about, metric_title, written
from ensembles.data.readers.header import listed
from ensembles.experiments.evaluation.measure import TEST, Condition
from ensembles.experiments.evaluation.shifts import SEVERITIES
from ensembles.report.evaluation import figures, questions
from ensembles.report.evaluation.conclusion import all_shifts, conclusion
from ensembles.report.evaluation.study import Quantity, Study, has_verdicts
from ensembles.report.grid import Grid
from ensembles.report.leaderboard.board import verdict
from ensembles.report.leaderboard.family import FAMILY, noise_covered
from ensembles.report.leaderboard.page import left_out, title_of
from ensembles.report.leaderboard.provenance import Provenance, unequal_recipes
from ensembles.report.page import Bullets, Code, Heading, Illustration, Part
from ensembles.report.statistics import Difference
from ensembles.report.summary import mean_and_sd


def titles(studies: Sequence[Study]) -> list[str]:
    return [title_of(study.board, [each.board for each in studies]) for study in studies]


def page(studies: Sequence[Study], made: Provenance) -> list[Part]:
    """All conclusions, and then the details. Each of several data sets has a section, and its figures its number."""
    several = len(studies) > 1
    conclusions: list[Part] = [Heading("Conclusion")]
    details: list[Part] = []
    for number, (study, title) in enumerate(zip(studies, titles(studies), strict=True), 1):
        conclusions += [*[Heading(title, 3)] * several, Bullets(conclusion(study))]
        details += [Heading(title)] * several
        for part in _section(study):
            if isinstance(part, Illustration):
                part = replace(part, file=f"evaluation-{part.file}{f'-{number}' * (number > 1)}.png")
            details.append(replace(part, level=3) if several and isinstance(part, Heading) else part)
    facts = [left_out(made.left_out)] if made.left_out else []
    facts += [f"Run the command in a folder that holds {listed(made.elsewhere)}."] if made.elsewhere else []
    return [*conclusions, *details, Heading("How this was made"), Code(made.command), *[Bullets(facts)] * bool(facts)]


def overview(study: Study) -> Grid:
    """The table for the terminal, with a column or two for each kind of examples."""
    columns = questions.quantities([*study.main_metrics, "aurc"], (TEST,)) * study.tested
    others = {"shifted": study.shifted()} if study.shifts else {}
    others |= {study.sources[each]: (each,) for each in study.of_kind("data")}
    columns += [Quantity(f"{metric_title(study.metric)}, {name}", study.metric, each) for name, each in others.items()]
    columns += [Quantity(f"AUROC, {study.sources[each]}", "ood_auroc", (each,)) for each in study.of_kind("strangers")]
    return _scores(study, columns)


def _section(study: Study) -> Iterator[Part]:
    yield Heading("Clean test rows")
    yield _how_to_read(study)
    if study.tested:
        yield from _labelled(study, TEST)
    if study.shifts:
        yield from _shift(study)
    for condition in study.of_kind("data"):
        yield Heading(f"New data: {study.sources[condition]}")
        yield f"These are the scores on the file's {_count(study, condition)} that have a label."
        yield from _labelled(study, condition)
    for number, condition in enumerate(study.of_kind("strangers"), 1):
        yield from _strangers(study, condition, f"strangers{number if number > 1 else ''}")
    yield from _abstaining_and_calibration(study)
    yield from (Heading("Data and runs"), Bullets(_facts(study)))


def _how_to_read(study: Study) -> str:
    text = "Each run is scored on its own test rows." if study.tested else "A refit has trained on the test rows."
    text += " Tables give the mean ± sd over n seeds, and the best mean is bold."
    if "nll_scaled" in study.metrics_on(study.labelled[0]):
        text += " Scaled scores use a temperature that was fitted for each run on its clean validation rows."
    if has_verdicts(study.board):
        text += f" Verdicts come from each method minus a reference on the same seeds. {FAMILY}"
    return text


def _labelled(study: Study, condition: Condition) -> Iterator[Part]:
    """The task's metrics in one table, and those of the members and of temperature scaling in another."""
    metrics = study.metrics_on(condition)
    side = [name for name in metrics if name.endswith(("_scaled", "temperature", "member_accuracy", "disagreement"))]
    yield _scores(study, questions.quantities([name for name in metrics if name not in side], (condition,)))
    if side:
        yield _scores(study, questions.quantities(side, (condition,)))
    yield from _paired(study, questions.on_labelled(study, (condition,)))


def _shift(study: Study) -> Iterator[Part]:
    name, judged = metric_title(study.metric), questions.under_shift(study)
    further = [each for each in ("coverage", "nll_scaled", "ece_scaled") if each in study.metrics_on(TEST)]
    yield Heading("Under shift")
    yield (
        f"The test rows are corrupted by {', '.join(study.shifts)}. Runs with the same test rows see the same "
        "corrupted examples. In the figures, a band is one standard deviation between seeds."
    )
    yield Illustration("shift", figures.mean_over_shifts(study), "Scores against severity, as the mean over the shifts")
    yield f"Each score here is {all_shifts(study)}."
    yield _scores(study, [*judged, *questions.quantities(further, study.shifted())])
    yield from _paired(study, judged)
    if len(study.shifts) > 1:
        yield Heading("Each shift")
        yield Illustration("shifts", figures.each_shift(study), "Scores against severity, for each shift")
        yield f"This is the {name} under each shift, as the mean over its severities."
        yield _scores(study, questions.by_shift(study))
        yield from _paired(study, questions.by_shift(study), intervals=False)


def _strangers(study: Study, condition: Condition, file: str) -> Iterator[Part]:
    source = study.sources[condition]
    yield Heading(f"Strangers: {source}")
    yield (
        f"Can a model's doubt tell {_count(study, condition)} of {source} from the {study.size(TEST):,} of its test "
        "set? Strangers are the positive class. Chance is an AUROC of 0.5, and an AUPR of the strangers' share, "
        f"{study.size(condition) / (study.size(condition) + study.size(TEST)):.2f}. FPR95 is the share of test "
        "examples that are flagged when 95% of the strangers are, so lower is better. A single model has no members "
        "to disagree, so that score is at chance for it."
    )
    yield Illustration(file, figures.strangers(study, condition), f"ROC curves for telling {source} from the test rows")
    yield _scores(study, questions.on_strangers(study, condition, ("ood_auroc", "ood_aupr", "ood_fpr95")))
    yield from _paired(study, questions.on_strangers(study, condition))


def _abstaining_and_calibration(study: Study) -> Iterator[Part]:
    panels: dict[str, Sequence[Condition]] = {"clean test rows": [TEST]} if study.tested else {}
    if study.shifts:
        panels[f"all shifts at severity {SEVERITIES[-1]}"] = study.shifted(severities=SEVERITIES[-1:])
    panels |= {study.sources[each]: [each] for each in study.of_kind("data")}
    numeric = study.board.numeric
    yield Heading("Abstaining")
    yield (
        f"A model answers only where its {'predicted sd is lowest' if numeric else 'largest probability is highest'}. "
        f"The risk is the {'mean squared error' if numeric else 'error rate'} of those answers, here as the mean over "
        "seeds. AURC, in the tables above, is the area under a run's curve, and lower is better."
    )
    yield Illustration("risk", figures.risk_and_coverage(study, panels), "Risk against coverage")
    yield Heading("Calibration")
    reading = (
        "Below it, the predicted sd is too small. These are normal intervals, whereas the tables' 90% coverage is that "
        "of the run's own interval. The temperature multiplies the variance."
        if numeric
        else f"Below it, the model is too sure. Bins with under {figures.FEWEST_IN_BIN} examples are left out."
    )
    yield f"The diagrams pool all seeds. A calibrated model lies on the diagonal. {reading}"
    if lacking := [each.name for each in study.rivals if not study.curves(each, "reliability_scaled", study.labelled)]:
        yield f"Without validation rows there is no temperature, and so no scaled score, for {', '.join(lacking)}."
    yield Illustration("reliability", figures.reliability(study, panels), "Reliability diagrams")


def _count(study: Study, condition: Condition) -> str:
    return f"{study.size(condition):,} {'words' if study.tagging else 'examples'}"


def _scores(study: Study, columns: Sequence[Quantity]) -> Grid:
    cells = {each: [_minus(mean_and_sd(study.scores(each, one))) for one in columns] for each in study.contenders}
    shown = [each for each in study.contenders if any(cells[each])]
    rows = [[each.label, str(len(each.scores.records)), *cells[each]] for each in shown]
    ranked = {at: column for at, column in enumerate(columns, 2) if about(column.metric).better != NEITHER}
    bold = {
        (shown.index(each), at)
        for at, column in ranked.items()
        if len(best := study.best(column)) < len(study.means(column))
        for each in best
    }
    return Grid(["method", "n", *(column.title for column in columns)], rows, bold=frozenset(bold))


def _paired(study: Study, columns: Sequence[Quantity], intervals: bool = True) -> Iterator[Part]:
    """A table of differences and verdicts for each reference, and what their intervals cover."""
    if not has_verdicts(study.board):
        return
    for reference in study.references:
        tests = [(study.family(column).against(reference), study.metric_of(column)) for column in columns]
        rows = [
            [each.label, *(_difference(found.get(each), metric, intervals) for found, metric in tests)]
            for each in study.rivals
            if each is not reference
        ]
        yield Grid([f"minus {reference.name}", *(column.title for column in columns)], rows, labels=len(columns) + 1)
    if intervals:
        yield _noise(study, columns)


def _noise(study: Study, columns: Sequence[Quantity]) -> str:
    tests = [test for column in columns for test in study.family(column).pairs.values()]
    kind = columns[0].kind
    redrawn = bool(study.board.test_per_train) and kind != "data"
    said = noise_covered(tests, redrawn)
    if redrawn and kind == "strangers":
        said += " The noise of the strangers, which all seeds share, is added to it."
    return said


def _difference(test: Difference | None, metric: str, interval: bool) -> str:
    if test is None:
        return "no shared seed"
    mean, *ends = (written(value, metric, signed=True) for value in (test.mean, *(test.interval or ())))
    numbers = mean + f" ({' to '.join(ends)})" * (interval and bool(ends))
    return f"{_minus(numbers)}: {verdict(test, metric)}"


def _minus(numbers: str) -> str:
    return re.sub(r"(?<!e)-", "−", numbers)


def _facts(study: Study) -> list[str]:
    board, facts = study.board, study.board.facts
    sizes = " / ".join(f"{size:,}" for size in facts.sizes.values())
    what = "a generated stand-in for " if facts.stand_in else "a subset of " if facts.subset else ""
    lists = {"Backbone": facts.backbones, "Pretrained": facts.pretrained, "Trained at commit": facts.commits}
    return [
        f"Data: {what}{facts.dataset}, with {sizes} examples to train / validate / test.",
        *["F1, precision and recall count spans. All other scores count words."] * study.tagging,
        f"Members: {', '.join(f'{each.name} {each.K}' for each in study.contenders)}.",
        f"Seeds: {', '.join(map(str, sorted(board.seeds)))}. Budget: {facts.budget}.",
        *["The methods have different seeds. Means use all, and tests the shared ones."] * (not board.same_seeds),
        *(f"The networks differ: {line}." for line in unequal_recipes(board.contenders)),
        f"Trained on {'; '.join(facts.trained_on)}.",
        *(f"{name}: {', '.join(values)}." for name, values in lists.items() if values),
    ]
