"""Members, ensembles, and their predictions for a split."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self, cast

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ensembles.backbones.base import Network
from ensembles.core.console import Progress
from ensembles.core.errors import Diverged, reading
from ensembles.core.examples import Batch, Inputs, Kind, Split
from ensembles.core.numerics import full_float32
from ensembles.core.seeding import reseed
from ensembles.store.atomic import write_bytes
from ensembles.tasks.base import Likelihood, Predictions, Task, Vote, Votes
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group

PREDICTION_BATCH: dict[Kind, int] = {"table": 8192, "image": 128, "text": 64, "tags": 64}
WEIGHTS_FILE = "model.safetensors"


class Member(nn.Module):
    """A network with its task's likelihood."""

    def __init__(self, network: Network, likelihood: Likelihood) -> None:
        super().__init__()
        self.network = network
        self.likelihood = likelihood

    def forward(self, inputs: Inputs) -> Tensor:
        return self.network(inputs)

    def loss(self, batch: Batch) -> Tensor:
        """[B]: one loss per example."""
        return self.likelihood.loss(self(batch.inputs), batch.labels, batch.inputs)

    def vote(self, inputs: Inputs) -> Vote:
        return self.likelihood.vote(self(inputs), inputs)


class Ensemble(nn.Module, ABC):
    """What a method trains, and what a run stores."""

    reads_labels = False
    """An oracle gets the true labels as `inputs["labels"]`. No other ensemble is shown them when it predicts."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> Votes: ...

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        """One batch's predictions. The task combines the members' votes, unless a subclass has a rule of its own."""
        return task.combine(self(inputs), inputs)

    def exportable(self) -> "Ensemble":
        """An ensemble that predicts the same in torch's operations alone."""
        return self

    def tensors(self, inputs: Inputs, task: Task) -> dict[str, Tensor]:
        """What an exported model computes, and what `predict` should agree with."""
        return task.tensors(self(inputs), inputs)

    def parameter_counts(self) -> dict[str, int]:
        """The record's `params`. A subclass may add entries."""
        total = sum(parameter.numel() for parameter in self.parameters())
        trainable = sum(parameter.numel() for parameter in self.parameters() if parameter.requires_grad)
        return {"trainable": trainable, "frozen": total - trainable}

    def save(self, folder: Path) -> None:
        # safetensors refuses tensors that share memory, as tied weights do.
        copies = {name: tensor.cpu().contiguous().clone() for name, tensor in self.state_dict().items()}
        write_bytes(folder / WEIGHTS_FILE, safetensors.torch.save(copies))

    def load(self, folder: Path) -> None:
        with reading(folder / WEIGHTS_FILE):
            self.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))


class Average(Ensemble):
    """Members with equal weights. A subclass can override `weights`."""

    def __init__(self, members: Iterable[Member]) -> None:
        super().__init__()
        self.members = cast(Sequence[Member], nn.ModuleList(members))
        self._stacks: list[nn.Module] = []  # In a list, so that the members' weights are not stored twice.

    @property
    def likelihood(self) -> Likelihood:
        """The first member's likelihood, which serves for all unless it has parameters."""
        return self.members[0].likelihood

    @property
    def stack(self) -> nn.Module | None:
        """All members as one module. It is None outside `with self.stacked()`, and where they cannot be stacked."""
        return self._stacks[0] if self._stacks else None

    def train(self, mode: bool = True) -> Self:
        if self.stack is not None:
            self.stack.train(mode)
        return super().train(mode)

    @contextmanager
    def stacked(self) -> Iterator[None]:
        """Compute the members as one, if their backbone can. Train them only through `logits` and `member_groups`."""
        networks = [member.network for member in self.members]
        stack = None
        if len(networks) > 1 and self._may_stack():
            stack = networks[0].stack(networks)
        self._stacks = [] if stack is None else [stack]
        try:
            yield
        finally:
            self._stacks = []

    def _may_stack(self) -> bool:
        """A stack trains a copy of every weight for each member, which would untie shared ones and thaw frozen ones."""
        uses = Counter(parameter for _, parameter in self.named_parameters(remove_duplicate=False))
        for member in self.members:
            for parameter in member.network.parameters():
                if uses[parameter] != 1 or not parameter.requires_grad:
                    return False
        return True

    def member_groups(self, recipe: Recipe) -> list[Group]:
        """Each member is optimised and clipped as it would be alone. Weights that members share are one more group."""
        if self.stack is not None:
            return [Group(self.stack.parameters(), recipe, members=len(self.members))]
        owners: Counter[nn.Parameter] = Counter()
        for member in self.members:
            owners.update(member.parameters())
        groups = []
        for member in self.members:
            own = [parameter for parameter in member.parameters() if owners[parameter] == 1]
            groups.append(Group(own, recipe))
        shared = [parameter for parameter, count in owners.items() if count > 1]
        if shared:
            groups.append(Group(shared, recipe))
        return groups

    def logits(self, inputs: Inputs) -> Tensor:
        """[B, K, C]: each member's scores for each example."""
        if self.stack is not None:
            return self.stack(inputs["x"]).permute(2, 0, 1)  # A stack gives [K, C, B].
        return torch.stack([member(inputs) for member in self.members], dim=1)

    def losses(self, logits: Tensor, batch: Batch) -> Tensor:
        """[B, K]: each member's loss on each example."""
        if self.stack is not None:
            labels = batch.labels.expand(len(self.members), -1)
            stack_logits = logits.permute(1, 2, 0)  # Back to [K, C, B], as they lie in memory.
            return self.likelihood.loss(stack_logits, labels, batch.inputs).T
        losses = []
        for member, member_logits in zip(self.members, logits.unbind(1), strict=True):
            losses.append(member.likelihood.loss(member_logits, batch.labels, batch.inputs))
        return torch.stack(losses, dim=1)

    def weights(self, inputs: Inputs) -> Tensor | None:
        """[B, K], or None for equal weights."""
        return None

    def forward(self, inputs: Inputs) -> Votes:
        if self.stack is not None:
            stack_vote = self.likelihood.vote(self.stack(inputs["x"]), inputs)
            probs = stack_vote.probs.permute(0, 2, 1)  # From [K, C, B] to [K, B, C].
            votes = [Vote(member_probs) for member_probs in probs]
        else:
            votes = [member.vote(inputs) for member in self.members]
        return Votes.stack(votes, self.weights(inputs))


@torch.no_grad()
def predict(ensemble: Ensemble, split: Split, task: Task, kind: Kind, shown: Progress | None = None) -> Predictions:
    """Predictions for every example, in the split's order. `shown` counts the examples that are done."""
    ensemble.eval()
    reseed(split.labels.device, "predict")
    if split.lengths is None:
        order = np.arange(len(split))
    else:  # Sequences of like length go together, which keeps padding low.
        order = np.argsort(split.lengths, kind="stable")
    batch_size = PREDICTION_BATCH[kind]
    batches = []
    with full_float32(split.labels.device):
        for start in range(0, len(order), batch_size):
            batch = split.batch(order[start : start + batch_size])
            inputs = batch.inputs
            if ensemble.reads_labels:
                inputs = {**inputs, "labels": batch.labels}
            batches.append(ensemble.predict(inputs, task))
            if shown is not None:
                shown.advance(len(batch.labels))
    predictions = task.join(batches, order)
    answer_name = task.arrays[0]
    if not np.isfinite(predictions[answer_name]).all():
        raise Diverged("The model's predictions are not finite. Lower train.lr, or set train.clip.")
    return predictions
