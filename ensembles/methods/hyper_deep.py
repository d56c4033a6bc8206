"""Hyper-deep ensembles (Wenzel et al. 2020): members that differ in their regularisation as well as in their seed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import safetensors
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from ensembles.core.console import warn
from ensembles.core.errors import Diverged, reading
from ensembles.core.examples import Inputs
from ensembles.core.metrics import SMALLEST_PROBABILITY
from ensembles.core.seeding import generator
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import WEIGHTS_FILE, Average, Member
from ensembles.methods.shared.greedy import greedy_picks
from ensembles.methods.single import MemberLoss
from ensembles.tasks.classification import Classification
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group

MOST_PICKS = 100
PENALTY_RANGE = (1e-2, 1e2)
"""The range of c in the penalty c·|W|² on the summed loss. On the mean loss of n rows, it is a weight decay of 2c/n."""
LEAST_SMOOTHING = 1e-5


def greedy_selection(true_probs: np.ndarray, most: int) -> list[int]:
    """Caruana's selection, with replacement, from each model's probabilities [models, N] of the true classes.

    It stops when no pick lowers the NLL of the mean, or when `most` different models are in. Repeats act as weights.
    """

    def cost(shares: np.ndarray) -> tuple[float]:
        mean_probs = np.maximum(shares @ true_probs, SMALLEST_PROBABILITY)
        nll = float(-np.log(mean_probs).mean())
        return (nll,)

    return greedy_picks(cost, len(true_probs), MOST_PICKS, most_models=most)


def penalised_parts(member: Member) -> list[list[nn.Parameter]]:
    """The groups of parameters that each get a weight decay of their own.

    They are the first layer's weights, those of each width in between (a ResNet's stages), the head's, and its bias.
    """
    parameters = list(member.network.parameters())
    weights = [parameter for parameter in parameters if parameter.ndim > 1]
    if len(weights) < 2:
        return [parameters]
    first, *middle, head = weights
    by_width: dict[int, list[nn.Parameter]] = {}
    for weight in middle:
        width = weight.shape[0]
        by_width.setdefault(width, []).append(weight)
    parts = [[first], *by_width.values(), [head]]
    if parameters[-1] is not head:  # The head has a bias.
        parts.append([parameters[-1]])
    return parts


class PenalisedLoss(MemberLoss):
    """Each part has its own weight decay. The other parameters, such as BatchNorm's, keep the recipe's."""

    traceable = False  # Each trial has other decays, and so would be compiled anew.

    def __init__(self, member: Member, decays: Sequence[float]) -> None:
        super().__init__(member)
        self.decays = decays

    def groups(self, recipe: Recipe) -> list[Group]:
        parts = penalised_parts(self.member)
        groups = []
        penalised: set[nn.Parameter] = set()
        for part, decay in zip(parts, self.decays, strict=True):
            groups.append(Group(part, recipe.replace(weight_decay=decay)))
            penalised.update(part)
        rest = [parameter for parameter in self.member.parameters() if parameter not in penalised]
        if rest:
            groups.append(Group(rest, recipe))
        return groups


class Selected(Average):
    """Up to K members, each weighted by how often it was picked."""

    shares: Tensor

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__(members)
        count = len(members)
        self.register_buffer("shares", torch.full((count,), 1 / count))

    def keep(self, members: Sequence[Member], shares: Tensor) -> None:
        device = self.shares.device
        self.members = cast(Sequence[Member], nn.ModuleList(members).to(device))
        self.shares = shares.to(device)

    def weights(self, inputs: Inputs) -> Tensor:
        return self.shares.expand(inputs["x"].shape[0], -1)

    def load(self, folder: Path) -> None:
        """`build` makes K members, and the stored run may have kept fewer."""
        with reading(folder / WEIGHTS_FILE), safetensors.safe_open(folder / WEIGHTS_FILE, "pt") as file:
            shares = file.get_tensor("shares")
        self.keep(self.members[: len(shares)], shares)
        super().load(folder)


@dataclass(frozen=True)
class Candidate:
    trial: int
    member: Member
    true_probs: np.ndarray
    """The probability that the member gives to each validation row's true class."""


class HyperDeep(Method[Selected]):
    kinds = frozenset({"table", "image"})

    K: PositiveInt
    trials: PositiveInt
    """Settings in the random search. The first is the backbone's own recipe."""
    most_smoothing: float = Field(ge=LEAST_SMOOTHING, lt=1)
    """The upper end of the search over label smoothing."""

    def build(self, setup: Setup) -> Selected:
        return Selected([setup.member(0) for _ in range(self.K)])

    def fit(self, ensemble: Selected, training: Training) -> None:
        searched = self._pool([(trial, 0) for trial in range(self.trials)], training)
        if not searched:
            raise Diverged(f"All {self.trials} trials diverged. Lower train.lr, or set train.clip.")
        chosen = [candidate for candidate, _ in self._select(searched)]
        # Each chosen setting is trained again from the other initialisations, and then all compete once more.
        repeats = []
        for candidate in chosen:
            for k in range(1, self.K):
                repeats.append((candidate.trial, k))
        stratified = chosen + self._pool(repeats, training)
        selected = self._select(stratified)
        members = [candidate.member for candidate, _ in selected]
        counts = [count for _, count in selected]
        ensemble.keep(members, torch.tensor(counts) / sum(counts))

    def _pool(self, wanted: list[tuple[int, int]], training: Training) -> list[Candidate]:
        """Train each pair of a trial and an initialisation."""
        pool = []
        for trial, k in wanted:
            try:
                pool.append(self._train(trial, k, training))
            except Diverged:
                warn(f"Trial {trial} diverged for member {k}, and is left out.")
        return pool

    def _select(self, pool: list[Candidate]) -> list[tuple[Candidate, int]]:
        """The candidates that greedy selection picks, and how often."""
        true_probs = np.stack([candidate.true_probs for candidate in pool])
        picks = greedy_selection(true_probs, most=self.K)
        return [(pool[index], count) for index, count in Counter(picks).items()]

    def _train(self, trial: int, k: int, training: Training) -> Candidate:
        """Train one trial's setting, from member k's initialisation and data order."""
        setup = training.setup
        random = generator(setup.seed, "trial", trial)  # Without k, so that a trial's setting is the same for all.

        def log_uniform(low: float, high: float) -> float:
            return math.exp(random.uniform(math.log(low), math.log(high)))

        if trial == 0:
            member = setup.member(k)
            objective = MemberLoss(member)
        else:
            assert isinstance(setup.task, Classification)
            smoothing = log_uniform(LEAST_SMOOTHING, self.most_smoothing)
            smoothed_task = replace(setup.task, label_smoothing=smoothing)
            member = replace(setup, task=smoothed_task).member(k)
            penalties = [log_uniform(*PENALTY_RANGE) for _ in penalised_parts(member)]
            decays = [2 * penalty / len(training.train) for penalty in penalties]
            objective = PenalisedLoss(member, decays)
        training.fit(f"trial{trial}_member{k}", objective, Average([member]), stream=k)
        scored = training.predict(Average([member]), training.valid)
        labels = scored["labels"]
        true_probs = scored["probs"][np.arange(len(labels)), labels]
        return Candidate(trial, member.cpu(), true_probs.astype(np.float64))

    def stages(self) -> int:
        most_chosen = min(self.K, self.trials)
        repeats = most_chosen * (self.K - 1)
        return self.trials + repeats
