"""SANE: specialists, and a gate that learns where each is good ("Specialization-Aware Neural Network Ensemble").

Shapes: B examples, K members, C classes. Eq. 1, the weighted mean of probabilities, is `Classification.tensors`.
The paper has no regression. In our extension, o_k is a member's normalised likelihood, and Eq. 4 scores the mixture.
"""

import math
from abc import abstractmethod
from typing import ClassVar, Literal, Self

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from ensembles.core.component import Options
from ensembles.core.errors import UserError
from ensembles.core.examples import Batch, Inputs, TaskName
from ensembles.core.seeding import seeded
from ensembles.methods.base import ALL_TASKS, E, Method, Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.gating import Gated, GatedMethod, Mixture
from ensembles.methods.shared.simple_gate import SimpleGate
from ensembles.tasks.base import Likelihood
from ensembles.tasks.classification import Softmax
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective

SOFTMAX = Softmax()


def floor(tau: float, T: int | Tensor) -> float | Tensor:
    """The term that Eq. 2 and Eq. 4 add to every weight. It sinks with the step T, a tensor in a traced graph."""
    log_T = T.log() if isinstance(T, Tensor) else math.log(T)
    return tau / (1 + log_T)


def base_loss(losses: Tensor, w: Tensor, tau_b: float, T: int) -> Tensor:
    """Eq. 2. Each member's loss [B, K] counts by its weight, plus the floor."""
    return ((w + floor(tau_b, T)) * losses).sum(1).mean()


def confidence_loss(scores: Tensor, o: Tensor) -> Tensor:
    """Eq. 3 for w = softmax(scores). It works on logarithms, so a saturated gate keeps a finite, non-zero gradient."""
    log_w = scores.log_softmax(1)
    itself = torch.eye(scores.shape[1], dtype=torch.bool, device=scores.device)
    log_zero = torch.finfo(log_w.dtype).min
    others = log_w[:, None, :].masked_fill(itself, log_zero)  # [B, K, K]: row k has every weight but w_k.
    log_rest = others.logsumexp(2)  # ln(1 - w_k), since the other weights sum to that.
    return -(o * log_w + (1 - o) * log_rest).sum(1).mean()


def ensemble_loss(
    logits: Tensor, w: Tensor, labels: Tensor, tau_e: float, T: int, likelihood: Likelihood = SOFTMAX
) -> Tensor:
    """Eq. 4 as printed: a second softmax over the weights, which cancels tau_e, then a mix of the logits [B, K, C]."""
    mix = (w + floor(tau_e, T)).softmax(1)
    return likelihood.mixed_loss(logits, mix, labels).mean()


def true_confidence(
    logits: Tensor, labels: Tensor, normalised: bool = True, likelihood: Likelihood = SOFTMAX
) -> Tensor:
    """o [B, K]: each member's probability of the true class, as a constant, and by default summing to 1."""
    log_o = likelihood.log_likelihoods(logits.detach(), labels)
    return log_o.softmax(1) if normalised else log_o.exp()


class AttentionGate(nn.Module):
    """Section 3.2.1. The anchors are the queries, and an example's embedding is the key and the value.

    The attention's softmax runs over the K anchors. Over the single key, as printed, it would be 1 and w constant.
    """

    def __init__(self, encoder: nn.Module, members: int, width: int, heads: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = heads
        self.anchors = nn.Parameter(nn.init.xavier_uniform_(torch.empty(members, width)))
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        # A bias in either of these would add the same number to all K entries of a softmax.
        self.query = nn.Linear(width, width, bias=False)
        self.scale_transfer = nn.Linear(width, 1, bias=False)

    def forward(self, inputs: Inputs | Tensor) -> Tensor:
        """Scores [B, K], whose softmax is w, for whatever the encoder takes."""
        embedding = self.encoder(inputs)
        by_head = (self.heads, -1)
        query = self.query(self.anchors).unflatten(1, by_head)  # [K, heads, width / heads]
        key = self.key(embedding).unflatten(1, by_head)  # [B, heads, width / heads]
        value = self.value(embedding).unflatten(1, by_head)
        products = torch.einsum("khd,bhd->bkh", query, key)
        attention = (products / math.sqrt(self.heads)).softmax(1)
        attended = attention[..., None] * value[:, None]  # [B, K, heads, width / heads]
        return self.scale_transfer(attended.flatten(2)).squeeze(2)


class LossSettings(Options):
    s_b: NonNegativeFloat
    s_c: NonNegativeFloat
    s_e: NonNegativeFloat
    tau_b: NonNegativeFloat
    tau_e: NonNegativeFloat
    detach: bool
    """Keep L_e from updating the members (3.2.3)."""
    full_step: bool = False
    """Scale Eq. 5 so that, under a flat gate, each member takes the single model's step and not about 1/K of it."""
    softmaxes: Literal[1, 2] = 2
    """How many softmaxes lie between the gate's scores and Eq. 4's mix. As printed, there are two."""
    confidence: Literal["normalised", "raw"] = "normalised"
    """Eq. 3's target o_k. Section 3.2.3 calls it normalised, and 3.2.2 defines it as the raw probability."""

    @model_validator(mode="after")
    def _members_are_trained(self) -> Self:
        by_base_loss = self.s_b != 0
        by_ensemble_loss = self.s_e != 0 and not self.detach
        if not by_base_loss and not by_ensemble_loss:
            raise ValueError("no loss reaches the members: make loss.s_b positive, or loss.s_e with loss.detach=false")
        return self


class SaneObjective(Objective):
    def __init__(self, ensemble: Ensemble, settings: LossSettings, gate_lr: float) -> None:
        super().__init__()
        self.ensemble = ensemble
        self.settings = settings
        self.gate_lr = gate_lr
        likelihoods = [module for module in ensemble.modules() if isinstance(module, Likelihood)]
        self.likelihood = likelihoods[0].for_gate()

    @property
    def count(self) -> int:
        """K, the number of members."""
        return len(self.ensemble.get_parameter("gate.anchors"))

    @abstractmethod
    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """In float32: the members' logits [B, K, C] and losses [B, K], and the gate's scores [B, K]."""

    def terms(self, batch: Batch, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """L_b, L_c and L_e."""
        settings = self.settings
        T = step + 1
        logits, losses, scores = self.outputs(batch)
        w = scores.softmax(1)
        normalised = settings.confidence == "normalised"
        o = true_confidence(logits, batch.labels, normalised, self.likelihood)
        if settings.detach:
            logits = logits.detach()
        # `ensemble_loss` takes a softmax of what it gets. On w, that is the second one.
        gate_output = w if settings.softmaxes == 2 else scores
        l_b = base_loss(losses, w, settings.tau_b, T)
        l_c = confidence_loss(scores, o)
        l_e = ensemble_loss(logits, gate_output, batch.labels, settings.tau_e, T, self.likelihood)
        return l_b, l_c, l_e

    def loss(self, batch: Batch, step: int) -> Tensor:
        """Eq. 5."""
        settings = self.settings
        l_b, l_c, l_e = self.terms(batch, step)
        total = settings.s_b * l_b + settings.s_c * l_c + settings.s_e * l_e
        if settings.full_step:
            weight_under_flat_gate = 1 / self.count + floor(settings.tau_b, step + 1)
            return total / weight_under_flat_gate
        return total


class SaneLoss(SaneObjective):
    traceable = True
    ensemble: Gated

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        logits = self.ensemble.logits(batch.inputs).float()
        scores = self.ensemble.gate(batch.inputs).float()
        return logits, self.ensemble.losses(logits, batch), scores

    def groups(self, recipe: Recipe) -> list[Group]:
        return self.ensemble.groups(recipe, self.gate_lr)


class SaneMethod(Method[E]):
    """The options of the gate and of the losses, whatever the members are."""

    kinds = frozenset({"table", "image", "text"})
    tasks = ALL_TASKS
    tunes_base_first = True
    search_space: ClassVar[SearchSpace] = {  # Table 3
        "method.gate_lr": LogUniform(1e-4, 0.1),
        "loss.s_c": (1, 2, 3, 4, 5),
        "loss.s_e": (1, 2, 3, 4, 5),
        "method.anchor_width": (25, 50, 75, 100),
    }

    K: PositiveInt
    gate_lr: PositiveFloat
    loss: LossSettings
    anchor_width: PositiveInt
    heads: PositiveInt

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.anchor_width % self.heads:
            raise ValueError(f"method.heads={self.heads} must divide method.anchor_width={self.anchor_width}")
        return self

    def for_task(self, task: TaskName) -> Self:
        if task == "regression" and self.loss.confidence == "raw":
            raise UserError("loss.confidence=raw needs probabilities, and a density can exceed 1. Choose normalised.")
        return self

    def networks(self) -> int:
        return self.K


class Sane(SaneMethod[Gated], GatedMethod):
    gate: Literal["attention", "simple"] = "attention"
    """The paper's gate, or that of its successor SIMPLE."""
    mix: Literal["probabilities", "logits"] = "probabilities"
    """What the gate's weights average when predicting: Eq. 1 has probabilities, while Eq. 4 trains on logits."""

    def build(self, setup: Setup) -> Gated:
        with seeded(setup.seed, "gate"):
            encoder = self.encoder.build(setup, self.anchor_width)
            gate: nn.Module
            if self.gate == "attention":
                gate = AttentionGate(encoder, self.K, self.anchor_width, self.heads)
            else:
                gate = SimpleGate(encoder, self.K, self.anchor_width)
        members = [setup.member(k) for k in range(self.K)]
        if self.mix == "logits":
            return Mixture(members, gate)
        return Gated(members, gate)

    def fit(self, ensemble: Gated, training: Training) -> None:
        training.fit_jointly(SaneLoss(ensemble, self.loss, self.gate_lr), ensemble)
