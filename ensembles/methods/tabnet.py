"""TabNet (Arik and Pfister 2021): pytorch-tabnet's network, under a recipe of its own.

The shared loop trains it in place of the package's, so that a run of 370,000 steps can be resumed.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.errors import UserError, require
from ensembles.core.examples import Batch, Inputs
from ensembles.core.seeding import seeded
from ensembles.methods.base import BY_THE_LOSS, Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.outside import OutsideLearner
from ensembles.tasks.base import Vote, Votes
from ensembles.tasks.classification import Classification, Softmax
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Objective


class TabnetModel(Ensemble):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Inputs) -> Votes:
        logits, _ = self.network(inputs["x"])
        return Votes.stack([Vote(logits.float().softmax(1))])


class GhostNorm(nn.Module):
    """The package's ghost BatchNorm with all its virtual batches in one call, where they are of one size."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.bn = original.bn
        self.size = original.virtual_batch_size

    def forward(self, x: Tensor) -> Tensor:
        bn = self.bn
        count = math.ceil(len(x) / self.size)
        if not self.training:
            return bn(x)
        if len(x) % count != 0:  # The virtual batches differ in size.
            return torch.cat([bn(chunk) for chunk in x.chunk(count)])

        # Side by side, each virtual batch has columns of its own, and so statistics of its own.
        virtual_batches = x.unflatten(0, (count, -1))  # [count, rows, D]
        wide = virtual_batches.transpose(0, 1).flatten(1)  # [rows, count * D]
        weight = bn.weight.repeat(count)
        bias = bn.bias.repeat(count)
        mean, variance = x.new_zeros(2, count * x.shape[1])  # A momentum of 1 leaves this batch's statistics in them.
        wide = F.batch_norm(wide, mean, variance, weight, bias, training=True, momentum=1.0, eps=bn.eps)

        # The running statistics move as if the virtual batches had come one after another.
        kept = 1 - bn.momentum
        batches_after = torch.arange(count - 1, -1, -1, device=x.device)
        shares = bn.momentum * kept**batches_after
        means = mean.view(count, -1).T  # [D, count]
        variances = variance.view(count, -1).T
        # In place: running = kept**count * running + statistics @ shares.
        bn.running_mean.addmv_(means, shares, beta=kept**count)
        bn.running_var.addmv_(variances, shares, beta=kept**count)
        bn.num_batches_tracked.add_(count)

        normalised = wide.unflatten(1, (count, -1)).transpose(0, 1)  # [count, rows, D]
        return normalised.flatten(0, 1)


class TabnetLoss(Objective):
    def __init__(
        self, network: nn.Module, sparsity: float, label_smoothing: float, class_weights: Sequence[float] = ()
    ) -> None:
        super().__init__()
        self.network = network
        self.sparsity = sparsity
        self.likelihood = Softmax(label_smoothing, class_weights)

    def loss(self, batch: Batch, step: int) -> Tensor:
        logits, negative_mask_entropy = self.network(batch.inputs["x"])
        fit = self.likelihood.loss(logits, batch.labels, batch.inputs).mean()
        return fit - self.sparsity * negative_mask_entropy


class Tabnet(OutsideLearner[TabnetModel]):
    search_space: ClassVar[SearchSpace] = {
        "method.train.lr": LogUniform(5e-3, 0.05),
        "method.decision_width": (8, 16),
        "method.attention_width": (8, 16),
        "method.steps": (3, 4, 5),
        "method.relaxation": (1.0, 1.3, 1.5, 2.0),
        "method.sparsity": LogUniform(1e-6, 0.1),
        "method.norm_momentum": (0.02, 0.1, 0.4),
    }

    decision_width: PositiveInt
    attention_width: PositiveInt
    steps: PositiveInt
    relaxation: float = Field(ge=1)
    sparsity: NonNegativeFloat
    ghost_batch_size: int = Field(ge=2)
    norm_momentum: float = Field(gt=0, le=1)
    train: Recipe

    def build(self, setup: Setup) -> TabnetModel:
        require("pytorch_tabnet", "tabnet")
        from pytorch_tabnet.tab_network import GBN, TabNetNoEmbeddings

        with seeded(setup.seed, "init", 0):
            network = TabNetNoEmbeddings(
                setup.shape.size[0],
                len(setup.shape.classes),
                n_d=self.decision_width,
                n_a=self.attention_width,
                n_steps=self.steps,
                gamma=self.relaxation,
                virtual_batch_size=self.ghost_batch_size,
                momentum=self.norm_momentum,
            )
        del network.initial_bn  # It is never called: the encoder has its own.
        # The package holds this as a plain tensor, which would stay on the CPU. A buffer moves with the network.
        groups = network.encoder.group_attention_matrix
        del network.encoder.group_attention_matrix
        network.encoder.register_buffer("group_attention_matrix", groups, persistent=False)
        for module in list(network.modules()):
            if isinstance(getattr(module, "bn", None), GBN):
                module.bn = GhostNorm(module.bn)
        return TabnetModel(network)

    def fit(self, ensemble: TabnetModel, training: Training) -> None:
        rows = min(self.train.batch_size, len(training.train))
        # The package cuts a batch into virtual batches of equal size, and the last takes what is left.
        virtual_batches = math.ceil(rows / self.ghost_batch_size)
        virtual_size = math.ceil(rows / virtual_batches)
        if rows % virtual_size == 1:
            raise UserError(
                f"method.ghost_batch_size={self.ghost_batch_size} leaves one row of a batch of {rows} alone in its "
                "BatchNorm. Choose a size that divides the batch."
            )
        task = training.setup.task
        select = training.recipe.select
        assert isinstance(task, Classification)
        objective = TabnetLoss(ensemble.network, self.sparsity, self.train.label_smoothing, task.class_weights)
        recipe = self.train
        if select not in BY_THE_LOSS:
            recipe = recipe.replace(select=select)
        training.fit("tabnet", objective, ensemble, recipe=recipe)
