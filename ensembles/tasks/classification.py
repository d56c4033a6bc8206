"""One label per example."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional as F

from ensembles.core.examples import Inputs, Shape
from ensembles.core.metrics import classification_metrics, member_metrics, probability_metrics
from ensembles.tasks.base import Likelihood, LossOptions, Predictions, Task, Vote, Votes


class Softmax(Likelihood):
    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        return F.cross_entropy(scores.float(), labels, reduction="none", label_smoothing=self.label_smoothing)

    def vote(self, scores: Tensor, inputs: Inputs) -> Vote:
        return Vote(scores.float().softmax(1))


@dataclass(frozen=True)
class Classification(Task):
    label_smoothing: float = 0.0
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, shape: Shape, loss: LossOptions) -> Self:
        return cls(loss.label_smoothing, shape.classes)

    @property
    def rankings(self) -> tuple[str, ...]:
        return (*super().rankings, "auc") if len(self.classes) == 2 else super().rankings

    def answers(self, predictions: Predictions) -> list[str]:
        return [self.classes[index] for index in predictions["probs"].argmax(1)]

    def likelihood(self) -> Likelihood:
        return Softmax(self.label_smoothing)

    def tensors(self, votes: Votes, inputs: Inputs) -> dict[str, Tensor]:
        """The weighted mean of the members' probabilities: SANE's Eq. 1, and SingleEns's averaging."""
        probs = (votes.weights[..., None] * votes.probs).sum(1) if votes.joint is None else votes.joint
        return {"probs": probs, "member_probs": votes.probs, "weights": votes.weights}

    def metrics(self, predictions: Predictions) -> dict[str, float]:
        labels, choices = predictions["labels"], predictions["member_probs"].argmax(2)
        return classification_metrics(predictions["probs"], labels) | member_metrics(choices, labels)

    def progress(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """Without AUC and F1, which take as long as a small table's whole epoch."""
        probs, labels = predictions["probs"], predictions["labels"]
        if needed == "f1":
            return classification_metrics(probs, labels)
        return {"accuracy": float((probs.argmax(1) == labels).mean())} | probability_metrics(probs, labels)
