"""What a model's doubt is worth: for abstaining, and for detecting out-of-distribution (OOD) examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from ensembles.core.calibration import NORMAL_REACH
from ensembles.core.parts import cut as cut_into_parts
from ensembles.core.parts import jackknife, pseudo_values
from ensembles.core.predictions import PART
from ensembles.core.scoring import scoring_behind
from ensembles.tasks.base import Predictions, Task

STEPS = np.linspace(0, 1, 101)
"""Curves are stored at these shares of the examples, so that those of several runs can be averaged."""
RECALL = 0.95
IN_NO_PART = -1
MAIN_SCORE = ""
"""The metrics of the task's own measure of doubt have no suffix."""
SUFFIXES = {"entropy": "_entropy", "mutual_information": "_information", "model_sd": "_model_sd"}
"""These columns of `predict` serve as further out-of-distribution scores, and give their metrics these suffixes."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one run's predictions for one set of examples come to."""

    metrics: dict[str, float]
    size: int
    """The number of predictions, which for tagging is the number of words."""
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    """Labelled examples have `risk` at each of `STEPS`, and the bins' sums `reliability` and `reliability_scaled`.
    OOD examples have `roc` with each score's suffix, which is their recall at each of `STEPS`."""
    parts: dict[str, list[float]] = field(default_factory=dict)
    """If all seeds see these examples, the metrics that get verdicts have their pseudo-values here."""


def selective_risks(doubts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The mean cost of the 1, 2, ..., N least doubted predictions. Tied ones share their costs, so order is moot."""
    _, level_of_doubt, counts = np.unique(doubts, return_inverse=True, return_counts=True)
    mean_cost_by_level = np.bincount(level_of_doubt, weights=costs) / counts
    sorted_costs = np.repeat(mean_cost_by_level, counts)
    answered = np.arange(1, len(costs) + 1)
    return sorted_costs.cumsum() / answered


def aurc(risks: np.ndarray) -> float:
    """The trapezoid area under the selective risks, over coverage from 1/N to 1, divided by that range."""
    if len(risks) == 1:
        return float(risks[0])
    return float(np.trapezoid(risks) / (len(risks) - 1))


def of_labelled(
    predictions: Predictions, metrics: dict[str, float], temperature: float | None, factors: Sequence[float] = ()
) -> Measurement:
    """The task's own `metrics`, with those of abstaining and, if there is a temperature, of scaling by it.

    A model with a threshold answers by its probabilities times these `factors`, and so it abstains by those too.
    """
    scoring = scoring_behind(predictions)
    risks = _risks(predictions, factors)
    metrics = metrics | {"aurc": aurc(risks)}
    coverage = np.arange(1, len(risks) + 1) / len(risks)
    risk_curve = np.interp(STEPS, coverage, risks)
    curves = {"risk": risk_curve, "reliability": scoring.reliability(predictions)}
    if temperature is not None:
        scaled = scoring.scaled(predictions, temperature)
        metrics |= scoring.scaled_metrics(predictions, temperature)
        if "coverage" in metrics:  # For numbers, a loss is a squared error, and the doubt is the predicted sd.
            errors = np.sqrt(scoring.losses(scaled))
            is_covered = errors <= NORMAL_REACH * scoring.doubt(scaled)
            metrics["coverage_scaled"] = float(is_covered.mean())
        curves["reliability_scaled"] = scoring.reliability(scaled)
    return Measurement(metrics, len(risks), curves)


def _risks(predictions: Predictions, factors: Sequence[float]) -> np.ndarray:
    scoring = scoring_behind(predictions)
    answers = predictions
    if factors:
        weighed = predictions["probs"] * np.array(factors)
        probs = weighed / weighed.sum(1, keepdims=True)
        answers = predictions | {"probs": probs}
    return selective_risks(scoring.doubt(answers), scoring.losses(answers))


def labelled_parts(
    predictions: Predictions, cut: np.ndarray, factors: Sequence[float], task: Task | None = None
) -> dict[str, list[float]]:
    """The pseudo-values of the AURC and, with a task, of its metrics that an evaluation tests."""

    def score(subset: Predictions) -> dict[str, float]:
        risks = _risks(subset, factors)
        scores = {"aurc": aurc(risks)}
        if task:
            scores |= task.scoring.metrics_with(subset, "nll")
            if "accuracy" not in scores and "rmse" not in scores:  # They may have come along with the NLL.
                scores |= task.scoring.metrics_with(subset, "accuracy")
        return scores

    return jackknife(predictions | {PART: cut}, score)


def ood_parts(task: Task, usual: Predictions, ood: Predictions, cut: np.ndarray | None) -> dict[str, list[float]]:
    """The pseudo-values of each AUROC. A part holds OOD examples, and also usual ones if those have a `cut`."""
    is_ood, scores_by_suffix = _detection_problem(task, usual, ood)
    ood_rows = int(is_ood.sum())
    usual_rows = len(is_ood) - ood_rows

    if cut is None:
        part_of_usual = np.full(usual_rows, IN_NO_PART)
    else:
        part_of_usual = _by_row(usual, cut)
    if "lengths" in ood:  # In tagging, an example is a sentence, and a row is a word.
        ood_examples = len(ood["lengths"])
    else:
        ood_examples = ood_rows
    part_of_ood = _by_row(ood, cut_into_parts(ood_examples))

    def score(kept: np.ndarray) -> dict[str, float]:
        if is_ood[kept].all() or not is_ood[kept].any():  # An AUROC needs both kinds.
            return {}
        aurocs = {}
        for suffix, scores in scores_by_suffix.items():
            aurocs[f"ood_auroc{suffix}"] = float(roc_auc_score(is_ood[kept], scores[kept]))
        return aurocs

    part_of_row = np.concatenate([part_of_usual, part_of_ood])
    return pseudo_values(score, part_of_row)


def _by_row(predictions: Predictions, cut: np.ndarray) -> np.ndarray:
    """The part of each prediction. A tagger has one for each word, whose part is its sentence's."""
    if "lengths" in predictions:
        return cut.repeat(predictions["lengths"])
    return cut


def of_ood(task: Task, usual: Predictions, ood: Predictions) -> Measurement:
    """How well each score tells the OOD examples, which are the positive class, from the usual ones."""
    is_ood, scores_by_suffix = _detection_problem(task, usual, ood)
    metrics = {}
    curves = {}
    for suffix, scores in scores_by_suffix.items():
        false_alarms, recall, _ = roc_curve(is_ood, scores, drop_intermediate=False)
        first_with_enough_recall = np.argmax(recall >= RECALL)
        metrics[f"ood_auroc{suffix}"] = float(roc_auc_score(is_ood, scores))
        metrics[f"ood_aupr{suffix}"] = float(average_precision_score(is_ood, scores))
        metrics[f"ood_fpr95{suffix}"] = float(false_alarms[first_with_enough_recall])
        curves[f"roc{suffix}"] = np.interp(STEPS, false_alarms, recall)
    return Measurement(metrics, size=int(is_ood.sum()), curves=curves)


def _detection_problem(task: Task, usual: Predictions, ood: Predictions) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For the usual rows and then the OOD ones: whether each is OOD, and its scores by their suffix."""
    usual_scores = _ood_scores(task, usual)
    ood_scores = _ood_scores(task, ood)
    usual_rows = len(usual_scores[MAIN_SCORE])
    ood_rows = len(ood_scores[MAIN_SCORE])
    is_ood = np.repeat([False, True], [usual_rows, ood_rows])
    scores = {suffix: np.concatenate([usual_scores[suffix], ood_scores[suffix]]) for suffix in usual_scores}
    return is_ood, scores


def _ood_scores(task: Task, predictions: Predictions) -> dict[str, np.ndarray]:
    """Scores that are higher for out-of-distribution examples, by the suffix of their metrics."""
    scores = {MAIN_SCORE: task.scoring.doubt(predictions)}
    columns = task.columns(predictions)
    for name, suffix in SUFFIXES.items():
        if name in columns:
            scores[suffix] = columns[name]
    return scores
