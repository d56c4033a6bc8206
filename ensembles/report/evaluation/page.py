"""An evaluation's sections and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ensembles.core.metric_table import NEITHER, about, metric_title
from ensembles.experiments.evaluation.measure import TEST, Condition
from ensembles.experiments.evaluation.shifts import SEVERITIES
from ensembles.report.blocks.columns import by_quantity_grid, scores_grid
from ensembles.report.blocks.frame import by_dataset, how_made, numbered, run_facts, title_of
from ensembles.report.evaluation import figures, questions
from ensembles.report.evaluation.conclusion import all_shifts, conclusion
from ensembles.report.evaluation.study import NEW_DATA, OUT_OF_DISTRIBUTION, Quantity, Study, has_verdicts
from ensembles.report.grid import Grid
from ensembles.report.leaderboard.family import FAMILY, noise_covered
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.page import Bullets, Heading, Illustration, Part
from ensembles.report.statistics import Difference

SIDE_METRICS = ("_scaled", "temperature", "member_accuracy", "disagreement")
"""The metrics whose names end in these get a table of their own."""


def titles(studies: Sequence[Study]) -> list[str]:
    boards = [study.board for study in studies]
    return [title_of(board, boards) for board in boards]


def page(studies: Sequence[Study], made: Provenance) -> list[Part]:
    """All conclusions, and then the details."""
    conclusions: list[Part] = [Heading("Conclusion")]
    for study, title in zip(studies, titles(studies), strict=True):
        if len(studies) > 1:
            conclusions.append(Heading(title, 3))
        conclusions.append(Bullets(conclusion(study)))
    details = [_with_file_names(_sections(study), number) for number, study in enumerate(studies, 1)]
    boards = [study.board for study in studies]
    return [*conclusions, *by_dataset(boards, details), *how_made(made)]


def _with_file_names(parts: Iterator[Part], number: int) -> Iterator[Part]:
    """The parts, with each figure's short name turned into its file's name. `number` is the data set's."""
    for part in parts:
        if isinstance(part, Illustration):
            part = replace(part, file=f"evaluation-{numbered(part.file, number)}.png")
        yield part


def overview(study: Study) -> Grid:
    """The table for the terminal, with a column or two for each kind of examples."""
    name = metric_title(study.metric)
    shown = []
    if study.tested:
        shown += questions.quantities([*study.main_metrics, "aurc"], (TEST,))
    if study.shifts:
        shown.append(Quantity(f"{name}, shifted", study.metric, study.shifted()))
    for condition in study.of_kind(NEW_DATA):
        shown.append(Quantity(f"{name}, {study.sources[condition]}", study.metric, (condition,)))
    for condition in study.of_kind(OUT_OF_DISTRIBUTION):
        shown.append(Quantity(f"AUROC, {study.sources[condition]}", "ood_auroc", (condition,)))
    return _scores(study, shown)


def _sections(study: Study) -> Iterator[Part]:
    yield Heading("Clean test rows")
    yield _how_to_read(study)
    if study.tested:
        yield from _labelled(study, TEST)
    if study.shifts:
        yield from _shift(study)
    for condition in study.of_kind(NEW_DATA):
        yield Heading(f"New data: {study.sources[condition]}")
        yield f"These are the scores on the file's {_count(study, condition)} that have a label."
        yield from _labelled(study, condition)
    for number, condition in enumerate(study.of_kind(OUT_OF_DISTRIBUTION), 1):
        file = "strangers" if number == 1 else f"strangers{number}"
        yield from _out_of_distribution(study, condition, file)
    yield from _abstaining(study)
    yield from _calibration(study)
    yield Heading("Data and runs")
    yield run_facts(study.board, _further_facts(study))


def _how_to_read(study: Study) -> str:
    if study.tested:
        text = "Each run is scored on its own test rows."
    else:
        text = "A refit has trained on the test rows."
    text += " Tables give the mean ± sd over n seeds, and the best mean is bold."
    if study.has_scaled_scores:
        text += " Scaled scores use a temperature that was fitted for each run on its clean validation rows."
    if has_verdicts(study.board):
        text += f" Verdicts come from each method minus a reference on the same seeds. {FAMILY}"
    return text


def _labelled(study: Study, condition: Condition) -> Iterator[Part]:
    """The task's metrics in one table, and those of the members and of temperature scaling in another."""
    metrics = study.metrics_on(condition)
    main = [name for name in metrics if not name.endswith(SIDE_METRICS)]
    side = [name for name in metrics if name.endswith(SIDE_METRICS)]
    yield _scores(study, questions.quantities(main, (condition,)))
    if side:
        yield _scores(study, questions.quantities(side, (condition,)))
    yield from _paired(study, questions.on_labelled(study, (condition,)))


def _shift(study: Study) -> Iterator[Part]:
    judged = questions.under_shift(study)
    further = [metric for metric in ("coverage", "nll_scaled", "ece_scaled") if metric in study.metrics_on(TEST)]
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
        yield f"This is the {metric_title(study.metric)} under each shift, as the mean over its severities."
        yield _scores(study, questions.by_shift(study))
        yield from _paired(study, questions.by_shift(study), intervals=False)


def _out_of_distribution(study: Study, condition: Condition, file: str) -> Iterator[Part]:
    source = study.sources[condition]
    share = study.size(condition) / (study.size(condition) + study.size(TEST))
    yield Heading(f"Out-of-distribution data: {source}")
    yield (
        f"Can a model's doubt tell {_count(study, condition)} of {source} from the {study.size(TEST):,} of its test "
        "set? The former are out of distribution, and are the positive class. Chance is an AUROC of 0.5, and an AUPR "
        f"of their share, {share:.2f}. FPR95 is the share of test examples that are flagged when 95% of the others "
        "are, so lower is better. A single model has no members to disagree, so that score is at chance for it."
    )
    description = f"ROC curves for telling {source} from the test rows"
    yield Illustration(file, figures.out_of_distribution(study, condition), description)
    metrics = ("ood_auroc", "ood_aupr", "ood_fpr95")
    yield _scores(study, questions.on_out_of_distribution(study, condition, metrics))
    yield from _paired(study, questions.on_out_of_distribution(study, condition))


def _panels(study: Study) -> figures.Panels:
    panels: dict[str, Sequence[Condition]] = {}
    if study.tested:
        panels["clean test rows"] = [TEST]
    if study.shifts:
        highest = SEVERITIES[-1]
        panels[f"all shifts at severity {highest}"] = study.shifted(severities=[highest])
    for condition in study.of_kind(NEW_DATA):
        panels[study.sources[condition]] = [condition]
    return panels


def _abstaining(study: Study) -> Iterator[Part]:
    if study.board.numeric:
        rule = "A model answers only where its predicted sd is lowest. The risk is the mean squared error"
    else:
        rule = "A model answers only where its largest probability is highest. The risk is the error rate"
    yield Heading("Abstaining")
    yield (
        f"{rule} of those answers, here as the mean over seeds. AURC, in the tables above, is the area under a run's "
        "curve, and lower is better."
    )
    yield Illustration("risk", figures.risk_and_coverage(study, _panels(study)), "Risk against coverage")


def _calibration(study: Study) -> Iterator[Part]:
    if study.board.numeric:
        below = (
            "Below it, the predicted sd is too small. These are normal intervals, whereas the tables' 90% coverage is "
            "that of the run's own interval. The temperature multiplies the variance."
        )
    else:
        below = f"Below it, the model is too sure. Bins with under {figures.FEWEST_IN_BIN} examples are left out."
    yield Heading("Calibration")
    yield f"The diagrams pool all seeds. A calibrated model lies on the diagonal. {below}"
    lacking = [rival.name for rival in study.rivals if not study.curves(rival, "reliability_scaled", study.labelled)]
    if lacking:
        yield f"Without validation rows there is no temperature, and so no scaled score, for {', '.join(lacking)}."
    yield Illustration("reliability", figures.reliability(study, _panels(study)), "Reliability diagrams")


def _count(study: Study, condition: Condition) -> str:
    unit = "words" if study.tagging else "examples"
    return f"{study.size(condition):,} {unit}"


def _scores(study: Study, quantities: Sequence[Quantity]) -> Grid:
    columns = [study.column(quantity) for quantity in quantities]
    shown = []
    for contender in study.contenders:
        if any(column.scores(contender).complete for column in columns):
            shown.append(contender)
    ranked = [column for column in columns if about(column.metric).better != NEITHER]
    # Where all methods tie, none is bold.
    with_a_best = [column for column in ranked if len(column.best) < len(column.means)]
    return scores_grid(shown, columns, bold=with_a_best).without("K")


def _paired(study: Study, quantities: Sequence[Quantity], intervals: bool = True) -> Iterator[Part]:
    """A table of differences and verdicts for each reference, and what their intervals cover."""
    if not has_verdicts(study.board):
        return
    columns = [study.column(quantity) for quantity in quantities]
    for reference in study.references:
        yield by_quantity_grid(columns, reference, intervals)
    if intervals:
        yield _noise(study, quantities)


def _noise(study: Study, quantities: Sequence[Quantity]) -> str:
    tests: list[Difference] = []
    for quantity in quantities:
        tests += study.family(quantity).pairs.values()
    kind = quantities[0].kind
    redrawn = bool(study.board.test_per_train) and kind != NEW_DATA
    said = noise_covered(tests, redrawn)
    if redrawn and kind == OUT_OF_DISTRIBUTION:
        said += " The noise of the out-of-distribution examples, which all seeds share, is added to it."
    return said


def _further_facts(study: Study) -> list[str]:
    facts = []
    if study.tagging:
        facts.append("F1, precision and recall count spans. All other scores count words.")
    members = [f"{contender.name} {contender.K}" for contender in study.contenders]
    facts.append(f"Members: {', '.join(members)}.")
    seeds = [str(seed) for seed in sorted(study.board.seeds)]
    facts.append(f"Seeds: {', '.join(seeds)}.")
    return facts
