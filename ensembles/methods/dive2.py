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
        first, second = np.triu_indices(len(alone))  # It includes the diagonal, which pairs a member with itself.
        return alone[first] | alone[second]

    def value(self, assignment: np.ndarray) -> float:
        coverages = []
        for team in self._teams():
            team_examples = assignment[:, team].any(1)
            # Facility location: how similar each example is to the nearest of the team's.
            nearest = self.similarity[team_examples].max(0, initial=0)
            coverages.append(nearest.mean())
        reward = self.rewards[assignment].sum()
        return float(reward + self.diversity * sum(coverages))

    def greedy(self, members_per_example: int, examples_per_member: int) -> np.ndarray:
        """Keep adding the feasible pair of largest gain. Gains only shrink, so only the top one is recomputed."""
        size, members = self.rewards.shape
        teams = self._teams()
        teams_of = [np.flatnonzero(teams[:, member]) for member in range(members)]
        # For each team and example, the similarity to the nearest example that the team has so far.
        covered = np.zeros((len(teams), size), dtype=self.similarity.dtype)
        # At first nothing is covered, so an example adds its mean similarity to each of a member's m teams.
        first_gains = self.rewards + self.diversity * members * self.similarity.mean(1, keepdims=True)
        # heapq pops the smallest entry, so gains go in negated.
        heap = [(-float(gain), example, member) for (example, member), gain in np.ndenumerate(first_gains)]
        heapq.heapify(heap)

        assignment = np.zeros((size, members), dtype=bool)
        per_example = [0] * size
        per_member = [0] * members
        while heap:
            _, example, member = heapq.heappop(heap)
            if per_example[example] >= members_per_example or per_member[member] >= examples_per_member:
                continue
            before = covered[teams_of[member]]
            after = np.maximum(before, self.similarity[example])
            diversity_gain = self.diversity * (after - before).sum() / size
            gain = float(self.rewards[example, member] + diversity_gain)
            next_best_gain = -math.inf
            if heap:
                negated_gain, _, _ = heap[0]
                next_best_gain = -negated_gain
            if gain < next_best_gain:
                heapq.heappush(heap, (-gain, example, member))
                continue
            assignment[example, member] = True
            covered[teams_of[member]] = after
            per_example[example] += 1
            per_member[member] += 1
        return assignment


class MatchedLoss(JointLoss):
    assignment: Tensor

    def __init__(self, ensemble: Average, method: "Dive2", training: Training) -> None:
        super().__init__(ensemble)
        self.method = method
        self.context = training  # Every module has an attribute `training` already.
        nothing_assigned = torch.zeros(len(training.train), method.K, dtype=torch.bool, device=training.trainer.device)
        self.register_buffer("assignment", nothing_assigned)

    def loss(self, batch: Batch, step: int) -> Tensor:
        """Each member's mean loss over its own examples in the batch."""
        is_own = gather(self.assignment, batch.index)  # [B, K]
        logits = self.ensemble.logits(batch.inputs)
        losses = self.ensemble.losses(logits, batch)
        own_counts = is_own.sum(0).clamp(min=1)  # A member may have no example in this batch.
        member_losses = (losses * is_own).sum(0) / own_counts
        return member_losses.sum()

    def after_step(self, steps_done: int) -> None:
        epoch, rest = divmod(steps_done, self.context.steps_per_epoch)
        if rest == 0 and epoch < self.context.recipe.epochs:
            self.reassign(epoch)

    @torch.no_grad()
    def reassign(self, epoch: int) -> None:
        """Match for this epoch, counted from 0. The old assignment stays if it is still allowed and worth more."""
        method = self.method
        size = len(self.assignment)
        progress = epoch / max(self.context.recipe.epochs - 1, 1)
        most_members, share = method.caps(progress)
        diversity = method.diversity * method.decay**epoch

        old = self.assignment.cpu().numpy()
        new = np.zeros_like(old)
        advantage = 0.0
        order = generator(self.context.setup.seed, "chunks", epoch).permutation(size)
        for chunk in np.array_split(order, math.ceil(size / method.chunk)):
            losses, features = self._inspect(chunk)
            rewards = losses.max() - losses
            similarity = (1 + features @ features.T) / 2  # Cosines, moved to lie between 0 and 1.
            problem = Matching(rewards.cpu().numpy(), similarity.cpu().numpy(), diversity)
            most_examples = math.ceil(share * len(chunk))
            new[chunk] = problem.greedy(most_members, most_examples)
            advantage += problem.value(new[chunk]) - problem.value(old[chunk])

        old_is_allowed = old.any() and old.sum(1).max() <= most_members
        if advantage > 0 or not old_is_allowed:
            self.assignment.copy_(torch.from_numpy(new))

    def _inspect(self, index: np.ndarray) -> tuple[Tensor, Tensor]:
        """Losses [n, K] and unit-length features, from all members side by side, for un-augmented examples."""
        self.ensemble.eval()
        networks = [member.network for member in self.ensemble.members]
        batch_size = PREDICTION_BATCH[self.context.setup.shape.kind]
        losses = []
        features = []
        for positions in np.array_split(index, math.ceil(len(index) / batch_size)):
            batch = self.context.train.batch(positions)
            streams = [network.encode(network.embed(batch.inputs)) for network in networks]
            logits = [network.head(stream) for network, stream in zip(networks, streams, strict=True)]
            losses.append(self.ensemble.losses(torch.stack(logits, dim=1), batch))
            features.append(torch.cat([stream.values for stream in streams], dim=1))
        self.ensemble.train()
        all_features = torch.cat(features).float()
        return torch.cat(losses), F.normalize(all_features, dim=1)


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
        members_per_example = round(self.K - progress * (self.K // 3))
        share_of_examples = (1 + progress) / 2
        return members_per_example, share_of_examples

    def recipe(self, given: Recipe) -> Recipe:
        """No early stopping: the hard examples come only towards the end of the curriculum."""
        if "epochs" in given.auto:
            return given  # The single model that sets the length still stops early. `fit` asks again after it.
        return given.replace(patience=None)

    def backbone(self, given: Backbone) -> Backbone:
        given.require_features(self.name, "compares examples by a network's last features")
        return given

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
