"""One label per example."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ensembles.core.examples import Inputs, Shape
from ensembles.core.metrics import (
    SMALLEST_PROBABILITY,
    probability_metrics,
    true_probabilities,
)
from ensembles.core.scoring import ClassScoring
from ensembles.tasks.base import Calibration, Likelihood, LossOptions, Predictions, Task, Vote, Votes
from ensembles.tasks.decisions import Decided, best_factors


class Softmax(Likelihood):
    class_weights: Tensor | None

    def __init__(self, label_smoothing: float = 0.0, class_weights: Sequence[float] = ()) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing
        weights = torch.tensor(class_weights) if class_weights else None
        self.register_buffer("class_weights", weights, persistent=False)

    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        losses = F.cross_entropy(scores.float(), labels, reduction="none", label_smoothing=self.label_smoothing)
        if self.class_weights is None:
            return losses
        return losses * self.class_weights[labels]

    def vote(self, scores: Tensor, inputs: Inputs) -> Vote:
        return Vote(scores.float().softmax(1))

    def for_gate(self) -> Likelihood:
        """SANE's equations have no label smoothing."""
        class_weights = () if self.class_weights is None else self.class_weights.tolist()
        return Softmax(label_smoothing=0.0, class_weights=class_weights)


@dataclass(frozen=True)
class Classification(Task):
    criteria = (*Task.criteria, "balanced_accuracy", "auc", "pr_auc")

    label_smoothing: float = 0.0
    classes: tuple[str, ...] = ()
    balanced: bool = False
    threshold: Decided | None = None
    shares: Sequence[float] = ()
    """`balanced`, `threshold` and `shares` mean what they do in `LossOptions`."""
    factors: Sequence[float] = ()
    """The answer is the class whose probability times its factor is largest. Without factors, it is the likeliest."""

    @classmethod
    def of(cls, shape: Shape, loss: LossOptions) -> Self:
        return cls(loss.label_smoothing, shape.classes, loss.balanced, loss.threshold, loss.shares)

    @property
    def class_weights(self) -> list[float]:
        """Weights that give every class in the training rows the same total. Their mean over those rows is 1."""
        if not self.balanced:
            return []
        classes_present = sum(share > 0 for share in self.shares)
        weights = []
        for share in self.shares:
            if share == 0:
                weights.append(0.0)
            else:
                weights.append(1 / (classes_present * share))
        return weights

    def answers(self, predictions: Predictions) -> list[str]:
        indices = self.scoring.answers(predictions["probs"])
        return [self.classes[index] for index in indices]

    def likelihood(self) -> Likelihood:
        return Softmax(self.label_smoothing, self.class_weights)

    def example_weights(self, labels: np.ndarray) -> np.ndarray | None:
        if not self.class_weights:
            return None
        return np.array(self.class_weights)[labels]

    def tensors(self, votes: Votes, inputs: Inputs) -> dict[str, Tensor]:
        """The weighted mean of the members' probabilities: SANE's Eq. 1, and SingleEns's averaging."""
        probs = votes.joint
        if probs is None:
            probs = (votes.weights[..., None] * votes.probs).sum(1)
        return {"probs": probs, "member_probs": votes.probs, "weights": votes.weights}

    @property
    def scoring(self) -> ClassScoring:
        return ClassScoring(self.shares, self.factors)

    def progress(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """A validation pass's scores. AUC and F1 are left out unless needed: they can take as long as an epoch.

        A metric that depends on a threshold is taken at the best one, and the NLL has the loss's class weights.
        """
        probs = predictions["probs"]
        labels = predictions["labels"]
        is_right = probs.argmax(1) == labels
        scores = {"accuracy": float(is_right.mean())}
        scores |= probability_metrics(probs, labels)
        if needed != "last" and needed not in scores:
            at_best = ClassScoring(self.shares, self._best_factors(predictions))
            scores = {needed: 0.0}  # Rows of one class have no AUC. It then stays 0, and the NLL decides.
            scores |= at_best.metrics({"probs": probs, "labels": labels})
        weights = self.example_weights(labels)
        if weights is not None and weights.any():
            true_probs = true_probabilities(probs, labels)
            losses = -np.log(np.maximum(true_probs, SMALLEST_PROBABILITY))
            scores["nll"] = float(np.average(losses, weights=weights))
        return scores

    def calibration(
        self, on_valid: Callable[[Task], Predictions | None], on_train: Callable[[], Predictions]
    ) -> Calibration:
        calibration: Calibration = {"shares": self.shares}
        if self.threshold:
            valid = on_valid(self)
            if valid:
                calibration["factors"] = self._best_factors(valid)
        return calibration

    def _best_factors(self, valid: Predictions) -> tuple[float, ...]:
        if not self.threshold:
            return ()
        return best_factors(valid["probs"], valid["labels"], self.threshold, np.array(self.shares))
