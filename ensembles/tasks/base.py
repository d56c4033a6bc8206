"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs, Shape
from ensembles.core.metric_table import rankings
from ensembles.core.metrics import entropy, mutual_information
from ensembles.core.predictions import Predictions
from ensembles.core.scoring import Scoring
from ensembles.tasks.decisions import Decided

Calibration = dict[str, Any]
"""What a task has learned about a trained model's predictions, by the names of its own fields."""


@dataclass(frozen=True)
class LossOptions:
    """How a model is trained and how it answers. Each task takes those that mean something to it."""

    label_smoothing: float = 0.0
    squared_error: bool = False
    balanced: bool = False
    """Whether every class counts alike in the loss, however rare it is."""
    threshold: Decided | None = None
    shares: tuple[float, ...] = ()
    """Each class's share of the training rows."""


@dataclass(frozen=True)
class Vote:
    """One member's answer to a batch."""

    probs: Tensor
    """[B, C], or [B, T, C] for tagging. For regression it is [B, 2]: the standardised target's mean and variance."""
    path: Tensor | None = None
    """[B, T]: the decoded tags."""


@dataclass(frozen=True)
class Votes:
    """All members' answers to a batch. Axis 1 is the member axis."""

    probs: Tensor
    weights: Tensor
    """[B, K], summing to 1 for each example."""
    paths: Tensor | None = None
    joint: Tensor | None = None
    """[B, C]: the ensemble's own probabilities, where they are not the weighted mean of the members'."""

    @classmethod
    def stack(cls, votes: Sequence[Vote], weights: Tensor | None = None) -> Self:
        """Equal weights unless others are given."""
        probs = torch.stack([vote.probs for vote in votes], dim=1)
        if weights is None:
            examples_and_members = probs.shape[:2]
            weights = probs.new_full(examples_and_members, 1 / len(votes))
        paths = [vote.path for vote in votes if vote.path is not None]
        if not paths:
            return cls(probs, weights)
        return cls(probs, weights, torch.stack(paths, dim=1))


def mixed(logits: Tensor, weights: Tensor) -> Tensor:
    """The members' logits [B, K, C], averaged with the weights [B, K]."""
    return (weights[..., None] * logits).sum(1)


class Likelihood(nn.Module, ABC):
    """Turns a network's scores into a loss and a vote. Each member has its own, since it may hold parameters."""

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        """[B]: one loss per example."""

    @abstractmethod
    def vote(self, scores: Tensor, inputs: Inputs) -> Vote: ...

    def for_gate(self) -> "Likelihood":
        """The likelihood that a gate's own losses use."""
        return self

    def log_likelihoods(self, scores: Tensor, labels: Tensor) -> Tensor:
        """For a gate: how likely each member finds each label, as logarithms [B, K], from the scores [B, K, C]."""
        members = scores.shape[1]
        own_labels = labels[:, None, None].expand(-1, members, 1)  # [B, K, 1]
        log_probs = scores.log_softmax(2)
        return log_probs.gather(2, own_labels).squeeze(2)

    def mixed_loss(self, scores: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
        """For a gate: the loss [B] of the members' scores [B, K, C], once they are mixed with the weights [B, K]."""
        return self.loss(mixed(scores, weights), labels, {})

    def mixed_probs(self, scores: Tensor, weights: Tensor) -> Tensor | None:
        """The probabilities [B, C] that `mixed_loss` scores, or None if it scores the task's usual combination."""
        return mixed(scores, weights).softmax(1)


class Task(ABC):
    """A task is a frozen dataclass. The methods here suit any that predicts probabilities."""

    classes: tuple[str, ...]
    arrays: ClassVar[tuple[str, ...]] = Scoring.arrays
    """Its predictions always have these, with the ensemble's own answer first."""
    answer: ClassVar[tuple[str, ...]] = ("probs",)
    """These arrays describe the predicted distribution. Each member has its own, under the prefix `member_`."""
    criteria: ClassVar[tuple[str, ...]] = ("nll", "accuracy", "f1")
    """An epoch can be chosen by these metrics. The first is the usual one."""

    @classmethod
    @abstractmethod
    def of(cls, shape: Shape, loss: LossOptions) -> Self:
        """The task for a data set of this shape."""

    @classmethod
    def criterion(cls, select: str) -> str:
        """The metric by which the best epoch is chosen, or "last", given `train.select`."""
        if select == "auto":
            return cls.criteria[0]
        if select not in (*cls.criteria, "last"):
            raise UserError(
                f"train.select={select} does not suit this task. Choose from: last, {', '.join(cls.criteria)}."
            )
        return select

    @classmethod
    def ranking(cls, select: str) -> str:
        """The metric by which runs are ranked by default, given the `train.select` of their data set."""
        if select == "last":
            return cls.criterion("auto")
        return cls.criterion(select)

    def outputs(self, shape: Shape) -> int:
        """How many scores a network's head gives for each thing to be predicted."""
        return len(shape.classes)

    @property
    def rankings(self) -> list[str]:
        """The metrics by which methods can be ranked."""
        names = rankings(self.scoring.task)
        if len(self.classes) == 2:
            return names
        return [name for name in names if name != "auc"]

    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @abstractmethod
    def answers(self, predictions: Predictions) -> list[Any]:
        """Each example's predicted label, by name."""

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """The columns of numbers that `predict` writes beside the answers."""
        probs = predictions["probs"]
        columns = {f"p_{name}": column for name, column in zip(self.classes, probs.T, strict=True)}
        columns["entropy"] = entropy(probs)
        columns["mutual_information"] = mutual_information(predictions["member_probs"], predictions["weights"])
        return columns

    @abstractmethod
    def tensors(self, votes: Votes, inputs: Inputs) -> dict[str, Tensor]:
        """The ensemble's predictions for one batch, in torch's operations, so that they can be exported."""

    def combine(self, votes: Votes, inputs: Inputs) -> Predictions:
        """The ensemble's predictions for one batch."""
        tensors = self.tensors(votes, inputs)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def join(self, batches: Sequence[Predictions], order: np.ndarray) -> Predictions:
        """Join the batches, back in their split's order. `order` has the position in the split of each example."""
        split_order = np.argsort(order)
        joined = {}
        for name in batches[0]:
            in_batch_order = np.concatenate([batch[name] for batch in batches])
            joined[name] = in_batch_order[split_order]
        return joined

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """A split's labels, lined up with the rows of its predictions."""
        return labels

    def mixed(self, answers: Mapping[str, Tensor], shares: Tensor) -> dict[str, Tensor]:
        """One answer out of M models' answers, which are stacked on axis 1, with these shares [M]."""
        return {"probs": (shares[:, None] * answers["probs"]).sum(1)}

    def blended(self, parts: Sequence[Mapping[str, Tensor]], shares: Tensor) -> dict[str, Tensor]:
        """The `tensors` of a blend, from those of its M models and their shares [M]. Its members are all of theirs."""
        shares = shares.to(parts[0]["weights"])  # Their dtype and device.
        answers = {}
        members = {}
        for name in self.answer:
            answers[name] = torch.stack([part[name] for part in parts], dim=1)
            members[f"member_{name}"] = torch.cat([part[f"member_{name}"] for part in parts], dim=1)
        weights_by_part = [part["weights"] * shares[number] for number, part in enumerate(parts)]
        weights = torch.cat(weights_by_part, dim=1)
        return self.mixed(answers, shares) | members | {"weights": weights}

    def example_weights(self, labels: np.ndarray) -> np.ndarray | None:
        """How much each example counts in the loss, for learners of other packages. None means all alike."""
        return None

    def of_member(self, predictions: Predictions, k: int) -> Predictions:
        """The labels with member k's own answers, which is as much as `progress` needs."""
        own = {name: predictions[f"member_{name}"][:, k] for name in self.answer}
        return own | {"labels": predictions["labels"]}

    @property
    @abstractmethod
    def scoring(self) -> Scoring: ...

    def metrics(self, predictions: Predictions) -> dict[str, float]:
        """Score predictions that include `labels`."""
        return self.scoring.metrics(predictions)

    def progress(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """The scores of a validation pass during training: any of `metrics`, with the `needed` one among them."""
        return self.metrics(predictions)

    def calibration(
        self, on_valid: Callable[["Task"], Predictions | None], on_train: Callable[[], Predictions]
    ) -> Calibration:
        """Fit what the task needs beyond the trained model, such as a threshold or the width of its intervals.

        `on_valid` predicts the validation rows, or gives None if there are none. `on_train` predicts the training rows.
        """
        return {}

    def calibrated(self, found: Mapping[str, Any]) -> Self:
        """This task, for a model with this `calibration`."""
        if not found:
            return self
        return replace(self, **found)  # type: ignore[type-var]
