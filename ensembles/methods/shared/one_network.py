"""Shared code for methods whose K members live in one network, and so all predict in one forward pass."""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from ensembles.backbones.convolutional import ConvNetwork
from ensembles.core.examples import Inputs
from ensembles.methods.ensemble import Ensemble, Member
from ensembles.tasks.base import Predictions, Task, Votes

CPU_VALUES = 2**18
"""The most inputs and embedding entries in one pass of prediction. A CPU slows down once they outgrow its cache."""
GPU_VALUES = 2**26


def copies(x: Tensor, count: int) -> Tensor:
    """Repeat a batch [B, ...] once for each of the K members, which gives [K * B, ...]."""
    return torch.cat([x] * count)


def by_member(x: Tensor, count: int) -> Tensor:
    """Reshape rows [K * B, ...], ordered as `copies` makes them, to [B, K, ...]."""
    return x.unflatten(0, (count, -1)).transpose(0, 1)


class OneNetwork(Ensemble):
    def __init__(self, member: Member, count: int) -> None:
        super().__init__()
        self.member = member
        self.count = count

    @abstractmethod
    def logits(self, inputs: Inputs) -> Tensor:
        """Every member's logits, with shape [B, K, C], or [B, K, T, C] for tagging."""

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each member's loss on each example [B, K]. The labels are [B, K], or [B] if all members share them."""
        labels = labels.view(labels.shape[0], -1)  # [B, K] or [B, 1]
        labels = labels.expand(-1, self.count)
        flat_logits = logits.flatten(0, 1).float()  # [B * K, C]
        losses = self.member.likelihood.loss(flat_logits, labels.flatten(), inputs={})
        return losses.view_as(labels)

    def logits_and_scores(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The logits, and the scores [B, K] whose softmax weights the members. Without a gate they are all equal."""
        logits = self.logits(inputs)
        examples_and_members = logits.shape[:2]
        scores = logits.new_zeros(examples_and_members, dtype=torch.float32)
        return logits, scores

    def forward(self, inputs: Inputs) -> Votes:
        logits, scores = self.logits_and_scores(inputs)
        return self._votes(logits, scores, inputs)

    def _votes(self, logits: Tensor, scores: Tensor, inputs: Inputs) -> Votes:
        """The likelihood knows nothing of members, so it gets them as B * K examples."""
        flat_inputs = {}
        if "mask" in inputs:
            flat_inputs["mask"] = inputs["mask"].repeat_interleave(self.count, 0)
        vote = self.member.likelihood.vote(logits.flatten(0, 1), flat_inputs)
        examples_and_members = logits.shape[:2]
        probs = vote.probs.unflatten(0, examples_and_members)
        paths = None if vote.path is None else vote.path.unflatten(0, examples_and_members)
        return Votes(probs, scores.softmax(1), paths)

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        """Predict with all members at once, on as many examples at a time as the memory bound allows."""
        size = self._examples_per_pass(inputs)
        all_logits = []
        all_scores = []
        for start in range(0, len(inputs["x"]), size):
            piece = {name: value[start : start + size] for name, value in inputs.items()}
            logits, scores = self.logits_and_scores(piece)
            all_logits.append(logits)
            all_scores.append(scores)
        # Tags are decoded word by word, which is far quicker for all the pieces together.
        votes = self._votes(torch.cat(all_logits), torch.cat(all_scores), inputs)
        return task.combine(votes, inputs)

    def _examples_per_pass(self, inputs: Inputs) -> int:
        x = inputs["x"]
        network = self.member.network
        if isinstance(network, ConvNetwork):
            positions = math.prod(x.shape[2:])
        elif "mask" in inputs:
            positions = inputs["mask"].shape[1]
        else:
            positions = 1
        input_copies = 1 if network.shares_context else self.count
        input_values = input_copies * x[0].numel()
        embedding_values = self.count * positions * network.embedding_width
        values_per_example = input_values + embedding_values
        most_values = CPU_VALUES if x.device.type == "cpu" else GPU_VALUES
        return max(most_values // values_per_example, 1)
