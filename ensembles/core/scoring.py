"""How each task scores predictions. It takes arrays alone and needs no torch, so they may come from anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ensembles.core import calibration, metrics
from ensembles.core.class_parts import average_precision_parts, summed_parts
from ensembles.core.parts import cut_of, jackknife
from ensembles.core.predictions import Predictions, TaskName
from ensembles.core.spans import span_metrics, tags_by_sentence

RARE = 0.4
"""Of two classes, PR-AUC is that of the second, unless the first has less than this share of the rows."""


class Scoring(ABC):
    """Scores predictions, which must include `labels`. The methods here suit any task that predicts probabilities."""

    task: ClassVar[TaskName]
    arrays: ClassVar[tuple[str, ...]] = ("probs", "member_probs", "weights")
    """A run's predictions always have these, with the ensemble's own answer first."""

    @abstractmethod
    def metrics(self, predictions: Predictions) -> dict[str, float]: ...

    def metrics_with(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """Some of `metrics`, with the `needed` one among them. A jackknife calls it for every part of the test set."""
        return self.metrics(predictions)

    def pseudo_values(self, predictions: Predictions, needed: str) -> dict[str, list[float]]:
        """The pseudo-values of some metrics, with the `needed` one among them unless it rests on a single part."""
        return jackknife(predictions, lambda some: self.metrics_with(some, needed))

    @classmethod
    def constant(cls, labels: np.ndarray, like: Predictions) -> dict[str, float]:
        """The scores of a model that always predicts the distribution of `labels`, tested on the labels of `like`."""
        classes = like["probs"].shape[1]
        known = labels[labels < classes]  # In tagging, some labels may be tags that the model lacks.
        shares = np.bincount(known, minlength=classes) / len(known)
        probs = np.broadcast_to(shares, like["probs"].shape)
        accuracy = float((like["labels"] == shares.argmax()).mean())
        return {"accuracy": accuracy} | metrics.probability_metrics(probs, like["labels"])

    @classmethod
    def doubt(cls, predictions: Predictions) -> np.ndarray:
        """How unsure the model is of each prediction [N]: one less its largest probability."""
        return 1 - predictions["probs"].max(1).astype(np.float64)

    @classmethod
    def losses(cls, predictions: Predictions) -> np.ndarray:
        """What each prediction [N] costs someone who acts on it: 1 if it is wrong, and otherwise 0."""
        return (predictions["probs"].argmax(1) != predictions["labels"]).astype(np.float64)

    @classmethod
    def temperature(cls, valid: Predictions) -> float:
        """The one factor that gives these predictions their lowest NLL. Above 1, the model was too sure."""
        return calibration.fit_temperature(valid["probs"], valid["labels"])

    @classmethod
    def scaled(cls, predictions: Predictions, temperature: float) -> Predictions:
        """The predictions after temperature scaling of the ensemble's answer."""
        return predictions | {"probs": calibration.scaled(predictions["probs"], temperature)}

    @classmethod
    def scaled_metrics(cls, predictions: Predictions, temperature: float) -> dict[str, float]:
        """The scores that temperature scaling is judged by."""
        scaled = cls.scaled(predictions, temperature)
        after = metrics.probability_metrics(scaled["probs"], predictions["labels"])
        return {"nll_scaled": after["nll"], "ece_scaled": after["ece"]}

    @classmethod
    def reliability(cls, predictions: Predictions) -> np.ndarray:
        """The three rows behind a reliability diagram: each bin's examples, their summed confidence, and its hits."""
        return calibration.bin_sums(predictions["probs"], predictions["labels"])


@dataclass(frozen=True)
class ClassScoring(Scoring):
    task = "classification"

    shares: Sequence[float] = ()
    """Each class's share of the rows. Of two classes, this tells which is the rare one."""
    factors: Sequence[float] = ()
    """The answer is the class whose probability times its factor is largest. Without factors, it is the likeliest."""

    @property
    def rare(self) -> int:
        if self.shares and self.shares[0] < RARE:
            return 0
        return 1

    def answers(self, probs: np.ndarray) -> np.ndarray:
        if self.factors:
            probs = probs * np.array(self.factors)
        return probs.argmax(1)

    def metrics(self, predictions: Predictions) -> dict[str, float]:
        probs = predictions["probs"]
        labels = predictions["labels"]
        scores = metrics.classification_metrics(probs, labels, self.answers(probs), self.rare)
        if "member_probs" in predictions:
            scores |= metrics.member_metrics(predictions["member_probs"].argmax(2), labels)
        return scores

    def metrics_with(self, predictions: Predictions, needed: str) -> dict[str, float]:
        probs = predictions["probs"]
        labels = predictions["labels"]
        if needed == "accuracy":
            return {"accuracy": float((self.answers(probs) == labels).mean())}
        if needed in ("nll", "brier", "ece"):
            return metrics.probability_metrics(probs, labels)
        if needed == "auc" and probs.shape[1] == 2 and labels.min() != labels.max():
            return {"auc": metrics.roc_auc(probs[:, 1], labels == 1)}
        return self.metrics(predictions)

    def pseudo_values(self, predictions: Predictions, needed: str) -> dict[str, list[float]]:
        """For most metrics, one pass over the rows serves all the parts."""
        probs = predictions["probs"]
        labels = predictions["labels"]
        if needed in ("accuracy", "f1", "balanced_accuracy", "nll", "brier", "ece"):
            return summed_parts(probs, labels, self.answers(probs), cut_of(predictions))
        if needed == "pr_auc":
            return average_precision_parts(probs, labels, self.rare, cut_of(predictions))
        return super().pseudo_values(predictions, needed)

    @classmethod
    def constant(cls, labels: np.ndarray, like: Predictions) -> dict[str, float]:
        shares = np.bincount(labels, minlength=like["probs"].shape[1]) / len(labels)
        always = {"labels": like["labels"], "probs": np.broadcast_to(shares, like["probs"].shape)}
        scoring = cls(shares=shares.tolist())
        return scoring.metrics(always)


@dataclass(frozen=True)
class TagScoring(Scoring):
    task = "tagging"

    classes: tuple[str, ...]

    def metrics(self, predictions: Predictions) -> dict[str, float]:
        """`f1`, `precision` and `recall` count spans. The others count words."""
        labels = predictions["labels"]
        tags = predictions["tags"]
        lengths = predictions["lengths"]
        true_tags = tags_by_sentence(labels, lengths, self.classes)
        given_tags = tags_by_sentence(tags, lengths, self.classes)
        return {
            "accuracy": float((tags == labels).mean()),
            **span_metrics(true_tags, given_tags),
            **metrics.probability_metrics(predictions["probs"], labels),
            **metrics.member_metrics(predictions["member_tags"], labels),
        }

    @classmethod
    def constant(cls, labels: np.ndarray, like: Predictions) -> dict[str, float]:
        """The commonest tag is taken to be the one outside all spans, so that no span is found."""
        return super().constant(labels, like) | {"f1": 0.0}

    @classmethod
    def losses(cls, predictions: Predictions) -> np.ndarray:
        return (predictions["tags"] != predictions["labels"]).astype(np.float64)


class NumberScoring(Scoring):
    task = "regression"
    arrays = ("mean", "variance", "lower", "upper", "member_mean", "member_variance", "weights")

    def metrics(self, predictions: Predictions) -> dict[str, float]:
        """Predictions from elsewhere may lack a variance, and then have only the scores of their errors."""
        labels = predictions["labels"]
        if "variance" not in predictions:
            return metrics.error_metrics(predictions["mean"], labels)
        inside = (predictions["lower"] <= labels) & (labels <= predictions["upper"])
        scores = metrics.regression_metrics(predictions["mean"], predictions["variance"], labels)
        return scores | {"coverage": float(inside.mean())}

    def pseudo_values(self, predictions: Predictions, needed: str) -> dict[str, list[float]]:
        # No score looks at the members, and copying them for each part would take most of the time.
        without_members = {name: array for name, array in predictions.items() if array.ndim == 1}
        return super().pseudo_values(without_members, needed)

    @classmethod
    def constant(cls, labels: np.ndarray, like: Predictions) -> dict[str, float]:
        mean = np.full(len(like["labels"]), labels.mean())
        label_variance = labels.var() or 1.0  # Labels that are all equal have none, and the NLL divides by it.
        variance = np.full(len(like["labels"]), label_variance)
        return metrics.regression_metrics(mean, variance, like["labels"])

    @classmethod
    def doubt(cls, predictions: Predictions) -> np.ndarray:
        return np.sqrt(predictions["variance"])

    @classmethod
    def losses(cls, predictions: Predictions) -> np.ndarray:
        return np.square(predictions["labels"] - predictions["mean"])

    @classmethod
    def temperature(cls, valid: Predictions) -> float:
        """The factor for the variances that gives these predictions their lowest NLL."""
        factor = float(np.square(misses(valid)).mean())
        if factor == 0:  # Exact predictions would be left with no variance.
            return 1.0
        return factor

    @classmethod
    def scaled(cls, predictions: Predictions, temperature: float) -> Predictions:
        return predictions | {"variance": predictions["variance"] * temperature}

    @classmethod
    def scaled_metrics(cls, predictions: Predictions, temperature: float) -> dict[str, float]:
        errors = predictions["labels"] - predictions["mean"]
        return {"nll_scaled": metrics.gaussian_nll(errors, predictions["variance"] * temperature)}

    @classmethod
    def reliability(cls, predictions: Predictions) -> np.ndarray:
        return calibration.interval_sums(misses(predictions))


def misses(predictions: Predictions) -> np.ndarray:
    """How far each label is from its predicted number, in predicted standard deviations."""
    return np.abs(predictions["labels"] - predictions["mean"]) / np.sqrt(predictions["variance"])


def scoring_behind(predictions: Predictions) -> type[Scoring]:
    """The kind of scoring that these predictions call for."""
    if "mean" in predictions:
        return NumberScoring
    if "lengths" in predictions:
        return TagScoring
    return ClassScoring
