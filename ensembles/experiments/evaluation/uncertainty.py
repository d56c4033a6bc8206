"""What a model's doubt is worth: for abstaining, and for telling strangers from the examples that it was made for."""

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
SUFFIXES = {"entropy": "_entropy", "mutual_information": "_information", "model_sd": "_model_sd"}
"""These columns of `predict` serve as further scores of strangeness, and give their metrics these suffixes."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one run's predictions for one set of examples come to."""

    metrics: dict[str, float]
    size: int
    """The number of predictions, which for tagging is the number of words."""
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    """Labelled examples have `risk` at each of `STEPS`, and the bins' sums `reliability` and `reliability_scaled`.
    Strangers have `roc` with each score's suffix, which is their recall at each of `STEPS`."""
    parts: dict[str, list[float]] = field(default_factory=dict)
    """If all seeds see these examples, the metrics that get verdicts have their pseudo-values here."""


def selective_risks(doubts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The mean cost of the 1, 2, ..., N least doubted predictions. Tied ones share their costs, so order is moot."""
    _, tie, counts = np.unique(doubts, return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(tie, costs) / counts, counts).cumsum() / np.arange(1, len(costs) + 1)


def aurc(risks: np.ndarray) -> float:
    """The trapezoid area under the selective risks, over coverage from 1/N to 1, divided by that range."""
    return float(np.trapezoid(risks) / (len(risks) - 1) if len(risks) > 1 else risks[0])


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
    curves = {"risk": np.interp(STEPS, coverage, risks), "reliability": scoring.reliability(predictions)}
    if temperature is not None:
        scaled = scoring.scaled(predictions, temperature)
        metrics |= scoring.scaled_metrics(predictions, temperature)
        if "coverage" in metrics:
            metrics["coverage_scaled"] = float(
                (np.sqrt(scoring.losses(scaled)) <= NORMAL_REACH * scoring.doubt(scaled)).mean()
            )
        curves["reliability_scaled"] = scoring.reliability(scaled)
    return Measurement(metrics, len(risks), curves)


def _risks(predictions: Predictions, factors: Sequence[float]) -> np.ndarray:
    scoring = scoring_behind(predictions)
    answers = predictions
    if factors:
        weighed = predictions["probs"] * np.array(factors)
        answers = predictions | {"probs": weighed / weighed.sum(1, keepdims=True)}
    return selective_risks(scoring.doubt(answers), scoring.losses(answers))


def labelled_parts(
    predictions: Predictions, cut: np.ndarray, factors: Sequence[float], task: Task | None = None
) -> dict[str, list[float]]:
    """The pseudo-values of the AURC and, with a task, of its metrics that an evaluation tests."""

    def score(some: Predictions) -> dict[str, float]:
        scores = {"aurc": aurc(_risks(some, factors))}
        if task:
            scores |= task.scoring.metrics_with(some, "nll")
            if "accuracy" not in scores and "rmse" not in scores:
                scores |= task.scoring.metrics_with(some, "accuracy")
        return scores

    return jackknife(predictions | {PART: cut}, score)


def stranger_parts(
    task: Task, usual: Predictions, strangers: Predictions, cut: np.ndarray | None
) -> dict[str, list[float]]:
    """The pseudo-values of each AUROC. A part holds strangers, and also usual examples if those have a `cut`."""
    known, unknown = _strangeness(task, usual), _strangeness(task, strangers)
    strange = np.repeat([False, True], [len(known[""]), len(unknown[""])])
    scores = {f"ood_auroc{suffix}": np.concatenate([known[suffix], unknown[suffix]]) for suffix in known}
    count = len(strangers.get("lengths", unknown[""]))
    usual_part = np.full(len(known[""]), IN_NO_PART) if cut is None else _by_row(usual, cut)
    part = np.concatenate([usual_part, _by_row(strangers, cut_into_parts(count))])

    def score(kept: np.ndarray) -> dict[str, float]:
        if strange[kept].all() or not strange[kept].any():
            return {}
        return {name: float(roc_auc_score(strange[kept], values[kept])) for name, values in scores.items()}

    return pseudo_values(score, part)


def _by_row(predictions: Predictions, cut: np.ndarray) -> np.ndarray:
    """A tagger has a prediction for each word, whose part is its sentence's."""
    return cut.repeat(predictions["lengths"]) if "lengths" in predictions else cut


def of_strangers(task: Task, usual: Predictions, strangers: Predictions) -> Measurement:
    """How well each score tells the strangers, which are the positive class, from the usual examples."""
    known, unknown = _strangeness(task, usual), _strangeness(task, strangers)
    strange = np.repeat([False, True], [len(known[""]), len(unknown[""])])
    metrics, curves = {}, {}
    for suffix in known:
        scores = np.concatenate([known[suffix], unknown[suffix]])
        false_alarms, recall, _ = roc_curve(strange, scores, drop_intermediate=False)
        metrics[f"ood_auroc{suffix}"] = float(roc_auc_score(strange, scores))
        metrics[f"ood_aupr{suffix}"] = float(average_precision_score(strange, scores))
        metrics[f"ood_fpr95{suffix}"] = float(false_alarms[np.argmax(recall >= RECALL)])
        curves[f"roc{suffix}"] = np.interp(STEPS, false_alarms, recall)
    return Measurement(metrics, len(unknown[""]), curves)


def _strangeness(task: Task, predictions: Predictions) -> dict[str, np.ndarray]:
    columns = task.columns(predictions)
    return {"": task.scoring.doubt(predictions)} | {
        suffix: columns[name] for name, suffix in SUFFIXES.items() if name in columns
    }
