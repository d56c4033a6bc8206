"""Shared code for methods whose K members live in one network, and so all predict in one forward pass."""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from ensembles.backbones.convolutional import ConvNetwork
from ensembles.core.examples import Inputs
from ensembles.methods.ensemble import Ensemble, Member
from ensembles.tasks.base import Predictions, Task, Votes

CPU_VALUES, GPU_VALUES = 2**18, 2**26
"""The most inputs and embedding entries in one pass of prediction. A CPU slows down once they outgrow its cache."""


def copies(x: Tensor, count: int) -> Tensor:
    """Repeat a batch [B, ...] once for each of the K members, which gives [K * B, ...]."""
    return torch.cat([x] * count)


def by_member(x: Tensor, count: int) -> Tensor:
    """Reshape rows [K * B, ...], ordered as `copies` makes them, to [B, K, ...]."""
    return x.unflatten(0, (count, -1)).transpose(0, 1)


class OneNetwork(Ensemble):
    def __init__(self, member: Member, count: int) -> None:
        super().__init__()
        self.member, self.count = member, count

    @abstractmethod
    def logits(self, inputs: Inputs) -> Tensor:
        """Every member's logits, with shape [B, K, C], or [B, K, T, C] for tagging."""

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each member's loss on each example [B, K]. The labels are [B, K], or [B] if all members share them."""
        labels = labels.view(labels.shape[0], -1).expand(-1, self.count)
        return self.member.likelihood.loss(logits.flatten(0, 1).float(), labels.flatten(), {}).view_as(labels)

    def logits_and_scores(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The logits, and the scores [B, K] whose softmax weights the members. Without a gate they are all equal."""
        logits = self.logits(inputs)
        return logits, logits.new_zeros(logits.shape[:2], dtype=torch.float32)

    def forward(self, inputs: Inputs) -> Votes:
        return self._votes(*self.logits_and_scores(inputs), inputs)

    def _votes(self, logits: Tensor, scores: Tensor, inputs: Inputs) -> Votes:
        rows = logits.shape[:2]
        mask = {"mask": inputs["mask"].repeat_interleave(self.count, 0)} if "mask" in inputs else {}
        vote = self.member.likelihood.vote(logits.flatten(0, 1), mask)
        paths = None if vote.path is None else vote.path.unflatten(0, rows)
        return Votes(vote.probs.unflatten(0, rows), scores.softmax(1), paths)

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        """Predict with all members at once, on as many examples at a time as the memory bound allows."""
        examples, size = len(inputs["x"]), self._examples_per_pass(inputs)
        starts = range(0, examples, size)
        pieces = [{name: value[start : start + size] for name, value in inputs.items()} for start in starts]
        # Tags are decoded word by word, which is far quicker for all the pieces together.
        logits, scores = map(torch.cat, zip(*map(self.logits_and_scores, pieces), strict=True))
        return task.combine(self._votes(logits, scores, inputs), inputs)

    def _examples_per_pass(self, inputs: Inputs) -> int:
        x, network = inputs["x"], self.member.network
        positions = inputs["mask"].shape[1] if "mask" in inputs else 1
        if isinstance(network, ConvNetwork):
            positions = math.prod(x.shape[2:])
        values = self.count * (x[0].numel() + positions * network.embedding_width)
        return max((CPU_VALUES if x.device.type == "cpu" else GPU_VALUES) // values, 1)
