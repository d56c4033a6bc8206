"""A reconstruction of DivE² (Zhou, Wang and Bilmes 2018): every epoch, examples are matched anew to the members."""

import heapq
import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from ensembles.backbones.base import Backbone
from ensembles.core.examples import Batch, gather
from ensembles.core.seeding import generator
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import PREDICTION_BATCH, Average
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.methods.shared.joint import JointLoss
from ensembles.methods.shared.length import with_length
from ensembles.training.recipe import Recipe

STRETCH = 2.0
"""With `epochs=auto`, it trains this many times as long as the single model needs, as members skip many examples."""


@dataclass(frozen=True)
class Matching:
    """The problem for one chunk of n examples and m members. An assignment is a boolean matrix [n, m].

    With S_i the examples of member i and F facility location, an assignment is worth its rewards plus
    `diversity` times the sum of F(S_i) over members and of F(S_i ∪ S_j) over pairs of members.
    """

    rewards: np.ndarray
    similarity: np.ndarray
    diversity: float

    def _teams(self) -> np.ndarray:
        """[teams, m]: every member alone, and every pair of members."""
        alone = np.eye(self.rewards.shape[1], dtype=bool)
        first, second = np.triu_indices(len(alone))
        return alone[first] | alone[second]

    def value(self, assignment: np.ndarray) -> float:
        covers = (self.similarity[assignment[:, team].any(1)].max(0, initial=0).mean() for team in self._teams())
        return float(self.rewards[assignment].sum() + self.diversity * sum(covers))

    def greedy(self, members_per_example: int, examples_per_member: int) -> np.ndarray:
        """Keep adding the feasible pair of largest gain. Gains only shrink, so only the top one is recomputed."""
        size, members = self.rewards.shape
        teams_of = [np.flatnonzero(column) for column in self._teams().T]
        covered = np.zeros((len(self._teams()), size), dtype=self.similarity.dtype)
        first_gains = self.rewards + self.diversity * members * self.similarity.mean(1, keepdims=True)
        heap = [(-float(gain), example, member) for (example, member), gain in np.ndenumerate(first_gains)]
        heapq.heapify(heap)
        assignment, per_example, per_member = np.zeros((size, members), dtype=bool), [0] * size, [0] * members
        while heap:
            _, example, member = heapq.heappop(heap)
            if per_example[example] >= members_per_example or per_member[member] >= examples_per_member:
                continue
            before = covered[teams_of[member]]
            after = np.maximum(before, self.similarity[example])
            gain = float(self.rewards[example, member] + self.diversity * (after - before).sum() / size)
            if heap and gain < -heap[0][0]:
                heapq.heappush(heap, (-gain, example, member))
                continue
            assignment[example, member], covered[teams_of[member]] = True, after
            per_example[example] += 1
            per_member[member] += 1
        return assignment


class MatchedLoss(JointLoss):
    assignment: Tensor

    def __init__(self, ensemble: Average, method: "Dive2", training: Training) -> None:
        super().__init__(ensemble)
        self.method, self.context = method, training
        device = training.trainer.device
        self.register_buffer("assignment", torch.zeros(len(training.train), method.K, dtype=torch.bool, device=device))

    def loss(self, batch: Batch, step: int) -> Tensor:
        """Each member's mean loss over its own examples in the batch."""
        own = gather(self.assignment, batch.index)
        losses = self.ensemble.losses(self.ensemble.logits(batch.inputs), batch)
        return ((losses * own).sum(0) / own.sum(0).clamp(min=1)).sum()

    def after_step(self, steps_done: int) -> None:
        epoch, rest = divmod(steps_done, self.context.steps_per_epoch)
        if rest == 0 and epoch < self.context.recipe.epochs:
            self.reassign(epoch)

    @torch.no_grad()
    def reassign(self, epoch: int) -> None:
        """Match for this epoch, counted from 0. The old assignment stays if it is still allowed and worth more."""
        method, size = self.method, len(self.assignment)
        most_members, share = method.caps(epoch / max(self.context.recipe.epochs - 1, 1))
        old = self.assignment.cpu().numpy()
        new, advantage = np.zeros_like(old), 0.0
        order = generator(self.context.setup.seed, "chunks", epoch).permutation(size)
        for chunk in np.array_split(order, math.ceil(size / method.chunk)):
            losses, features = self._inspect(chunk)
            similarity = ((1 + features @ features.T) / 2).cpu().numpy()
            problem = Matching(
                (losses.max() - losses).cpu().numpy(), similarity, method.diversity * method.decay**epoch
            )
            new[chunk] = problem.greedy(most_members, math.ceil(share * len(chunk)))
            advantage += problem.value(new[chunk]) - problem.value(old[chunk])
        if advantage > 0 or not old.any() or old.sum(1).max() > most_members:
            self.assignment.copy_(torch.from_numpy(new))

    def _inspect(self, index: np.ndarray) -> tuple[Tensor, Tensor]:
        """Losses [n, K] and unit-length features, from all members side by side, for un-augmented examples."""
        self.ensemble.eval()
        losses, features = [], []
        for part in np.array_split(index, math.ceil(len(index) / PREDICTION_BATCH[self.context.setup.shape.kind])):
            batch, networks = self.context.train.batch(part), [member.network for member in self.ensemble.members]
            hidden = [network.encode(network.embed(batch.inputs)) for network in networks]
            logits = torch.stack([network.head(h) for network, h in zip(networks, hidden, strict=True)], dim=1)
            losses.append(self.ensemble.losses(logits, batch))
            features.append(torch.cat([h.values for h in hidden], dim=1))
        self.ensemble.train()
        return torch.cat(losses), F.normalize(torch.cat(features).float(), dim=1)


class Dive2(Method[Average]):
    kinds = frozenset({"table", "image"})
    marks = ("reconstruction",)
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.diversity": LogUniform(0.01, 100)}

    K: int = Field(ge=2)
    diversity: NonNegativeFloat
    """The weight of diversity within and between members at the first epoch."""
    decay: float = Field(gt=0, le=1)
    """Multiplies that weight at every epoch."""
    chunk: PositiveInt
    """Examples are matched within random chunks of this size."""

    def caps(self, progress: float) -> tuple[int, float]:
        """Members per example, from K down to two thirds of K, and a member's share of the examples, from ½ to 1."""
        return round(self.K - progress * (self.K // 3)), (1 + progress) / 2

    def recipe(self, given: Recipe) -> Recipe:
        """No early stopping: the hard examples come only towards the end of the curriculum."""
        return given if "epochs" in given.auto else given.replace(patience=None)

    def backbone(self, given: Backbone) -> Backbone:
        return given.opened(self.name, "compares examples by a network's last features")

    def build(self, setup: Setup) -> Average:
        return Average(setup.member(k) for k in range(self.K))

    def fit(self, ensemble: Average, training: Training) -> None:
        training = with_length(training, STRETCH)
        training = replace(training, recipe=self.recipe(training.recipe))
        objective = MatchedLoss(ensemble, self, training)
        objective.reassign(0)
        training.fit_jointly(objective, ensemble)

    def networks(self) -> int:
        return self.K
