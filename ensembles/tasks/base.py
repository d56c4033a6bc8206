"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ensembles.core.examples import Inputs, Shape
from ensembles.core.metrics import entropy, mutual_information

Predictions = dict[str, np.ndarray]
"""`probs` [N, C], `member_probs` [N, K, C], `weights` [N, K], and whatever the task adds."""


@dataclass(frozen=True)
class Vote:
    """One member's answer to a batch."""

    probs: Tensor
    """[B, C], or [B, T, C] for tagging."""
    path: Tensor | None = None
    """[B, T]: the decoded tags."""


@dataclass(frozen=True)
class Votes:
    """All members' answers to a batch. Axis 1 is the member axis."""

    probs: Tensor
    weights: Tensor
    """[B, K], summing to 1 for each example."""
    paths: Tensor | None = None

    @classmethod
    def stack(cls, votes: Sequence[Vote], weights: Tensor | None = None) -> Self:
        """Equal weights unless others are given."""
        probs = torch.stack([vote.probs for vote in votes], dim=1)
        paths = [vote.path for vote in votes if vote.path is not None]
        if weights is None:
            weights = probs.new_full(probs.shape[:2], 1 / len(votes))
        return cls(probs, weights, torch.stack(paths, dim=1) if paths else None)


class Likelihood(nn.Module, ABC):
    """Turns a network's scores into a loss and a vote. Each member has its own, since it may hold parameters."""

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        """[B]: one loss per example."""

    @abstractmethod
    def vote(self, scores: Tensor, inputs: Inputs) -> Vote: ...


class Task(ABC):
    classes: tuple[str, ...]

    @classmethod
    @abstractmethod
    def of(cls, shape: Shape, label_smoothing: float) -> Self:
        """The task for a data set of this shape."""

    def outputs(self, shape: Shape) -> int:
        """How many scores a network's head gives for each thing to be predicted."""
        return len(shape.classes)

    @property
    def rankings(self) -> tuple[str, ...]:
        """The metrics by which methods can be ranked."""
        return "accuracy", "f1", "nll", "brier", "ece"

    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @abstractmethod
    def answers(self, predictions: Predictions) -> list[Any]:
        """Each example's predicted label, by name."""

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """The columns of numbers that `predict` writes beside the answers."""
        probs = predictions["probs"]
        return {
            **{f"p_{name}": column for name, column in zip(self.classes, probs.T, strict=True)},
            "entropy": entropy(probs),
            "mutual_information": mutual_information(predictions["member_probs"], predictions["weights"]),
        }

    @abstractmethod
    def combine(self, votes: Votes, inputs: Inputs) -> Predictions:
        """The ensemble's predictions for one batch."""

    @abstractmethod
    def join(self, batches: Sequence[Predictions], order: np.ndarray) -> Predictions:
        """Join batches whose examples, one after another, have the positions `order` in their split."""

    @abstractmethod
    def targets(self, labels: np.ndarray) -> np.ndarray:
        """A split's labels, lined up with the rows of its predictions."""

    @abstractmethod
    def metrics(self, predictions: Predictions) -> dict[str, float]:
        """Score predictions that include `labels`."""

    def progress(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """The scores of a validation pass during training: any of `metrics`, with the `needed` one among them."""
        return self.metrics(predictions)
