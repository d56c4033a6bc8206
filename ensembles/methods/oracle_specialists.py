"""SANE's Figure 1(d): members weighted by their confidence in the true label. An upper bound, not a predictor."""

from pydantic import PositiveInt
from torch import Tensor

from ensembles.core.examples import Batch, Inputs
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import Average
from ensembles.methods.sane import true_confidence
from ensembles.methods.shared.joint import JointLoss
from ensembles.tasks.base import Votes


class Oracle(Average):
    reads_labels = True

    def forward(self, inputs: Inputs) -> Votes:
        logits = self.logits(inputs).float()
        return Votes(logits.softmax(2), true_confidence(logits, inputs["labels"]))


class SpecialistLoss(JointLoss):
    def loss(self, batch: Batch, step: int) -> Tensor:
        logits = self.ensemble.logits(batch.inputs).float()
        weights = true_confidence(logits, batch.labels)
        losses = self.ensemble.losses(logits, batch)
        return (weights * losses).sum(1).mean()


class OracleSpecialists(Method[Oracle]):
    kinds = frozenset({"table", "image"})
    marks = ("oracle",)

    K: PositiveInt

    def build(self, setup: Setup) -> Oracle:
        return Oracle(setup.member(k) for k in range(self.K))

    def fit(self, ensemble: Oracle, training: Training) -> None:
        training.fit_jointly(SpecialistLoss(ensemble), ensemble)

    def networks(self) -> int:
        return self.K
