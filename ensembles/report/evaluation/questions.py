"""The quantities by which methods are judged, on each kind of examples."""

from collections.abc import Sequence

from ensembles.core.metric_table import metric_title
from ensembles.experiments.evaluation.measure import Condition
from ensembles.report.evaluation.study import OUT_OF_DISTRIBUTION, Quantity, Study


def quantities(metrics: Sequence[str], conditions: tuple[Condition, ...]) -> list[Quantity]:
    return [Quantity(metric_title(metric), metric, conditions) for metric in metrics]


def on_labelled(study: Study, conditions: tuple[Condition, ...]) -> list[Quantity]:
    """The first is the quality of the answers. Coverage is not among them, since it should be neither high nor low."""
    if study.board.numeric:
        return quantities([study.metric, "nll", "aurc"], conditions)
    return quantities([study.metric, "nll", "ece", "aurc"], conditions)


def change_under_shift(study: Study) -> Quantity:
    """What shift does to a method's answers, apart from how good they were before."""
    title = f"change in {metric_title(study.metric)} from clean"
    return Quantity(title, study.metric, study.shifted(), less_clean=True)


def under_shift(study: Study) -> list[Quantity]:
    first, *others = on_labelled(study, study.shifted())
    return [first, change_under_shift(study), *others]


def by_shift(study: Study) -> list[Quantity]:
    return [Quantity(name, study.metric, study.shifted([name])) for name in study.shifts]


def on_out_of_distribution(
    study: Study, condition: Condition, metrics: tuple[str, ...] = ("ood_auroc",)
) -> list[Quantity]:
    """Each of these metrics for each out-of-distribution score."""
    found = []
    for suffix, name in study.ood_scores.items():
        for metric in metrics:
            title = f"{metric_title(metric)} by {name}"
            found.append(Quantity(title, metric + suffix, (condition,)))
    return found


def judged(study: Study) -> dict[str, list[Quantity]]:
    """All quantities that get verdicts, by what they were measured on."""
    found = {condition.data: on_labelled(study, (condition,)) for condition in study.labelled}
    if study.shifts:
        found["all shifts"] = under_shift(study)
        found["each shift"] = by_shift(study)
    for condition in study.of_kind(OUT_OF_DISTRIBUTION):
        found[condition.data] = on_out_of_distribution(study, condition)
    return found
