"""One number per example. Each member predicts a normal distribution, and so does the ensemble."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ensembles.core.calibration import NORMAL_REACH, conformal_reach
from ensembles.core.examples import Inputs, Shape
from ensembles.core.metrics import gaussian_nll, regression_metrics
from ensembles.core.scoring import NumberScoring, misses
from ensembles.core.targets import TargetScale
from ensembles.tasks.base import Calibration, Likelihood, LossOptions, Predictions, Task, Vote, Votes

SMALLEST_VARIANCE = 1e-6
"""Lakshminarayanan et al. add this to a member's variance, on the standardised scale."""
NO_VARIANCE = 1e-12
"""A member that predicts a mean alone has this variance at least, so that a density exists."""
NOISE_SHARES = np.append(0, np.geomspace(1 / 256, 1, 17))
"""These shares of the mean squared error are tried as the noise that members with variances have left out."""


def mixture(means: Tensor, variances: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance [B] of a weighted mixture of K distributions, whose own are [B, K]."""
    mean = (weights * means).sum(1)
    disagreement = (means - mean[:, None]).square()
    variance = (weights * (variances + disagreement)).sum(1)
    return mean, variance


def point_vote(mean: Tensor) -> Vote:
    """The vote of a member that predicts a standardised mean [B] and no variance."""
    return Vote(torch.stack((mean, torch.zeros_like(mean)), dim=1))


class Gaussian(Likelihood):
    """Two scores on axis 1 give a mean and, through a softplus, a variance. The loss is their NLL, less a constant."""

    def moments(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = scores.float().unbind(1)
        return mean, F.softplus(spread) + SMALLEST_VARIANCE

    def penalty(self, mean: Tensor, variance: Tensor, labels: Tensor) -> Tensor:
        return (variance.log() + (labels - mean).square() / variance) / 2

    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        mean, variance = self.moments(scores)
        return self.penalty(mean, variance, labels)

    def vote(self, scores: Tensor, inputs: Inputs) -> Vote:
        return Vote(torch.stack(self.moments(scores), dim=1))

    def log_likelihoods(self, scores: Tensor, labels: Tensor) -> Tensor:
        return -self.loss(scores.mT, labels[:, None], inputs={})  # `loss` wants the two scores on axis 1.

    def mixed_loss(self, scores: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
        means, variances = self.moments(scores.mT)  # `moments` wants the two scores on axis 1.
        mean, variance = mixture(means, variances, weights)
        return self.penalty(mean, variance, labels)

    def mixed_probs(self, scores: Tensor, weights: Tensor) -> None:
        return None


class SquaredError(Gaussian):
    """One score gives the mean, and there is no variance."""

    def moments(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        mean = scores.float()[:, 0]
        return mean, torch.zeros_like(mean)

    def penalty(self, mean: Tensor, variance: Tensor, labels: Tensor) -> Tensor:
        return (labels - mean).square()


@dataclass(frozen=True)
class Regression(Task):
    arrays = NumberScoring.arrays
    answer = ("mean", "variance")
    criteria = ("rmse", "nll", "mae", "crps")

    scale: TargetScale
    squared_error: bool = False
    """Whether members predict a mean alone, as trees and linear models always do."""
    noise: float = 0.0
    """This is added to each member's variance, on the standardised scale."""
    reach: float = NORMAL_REACH
    """The 90% interval reaches this many standard deviations from the mean."""
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, shape: Shape, loss: LossOptions) -> Self:
        return cls(shape.target or TargetScale(mean=0, sd=1), loss.squared_error)

    @classmethod
    def criterion(cls, select: str) -> str:
        """Most backbones' recipes were made for classes and select by accuracy. For numbers, that means the RMSE."""
        if select == "accuracy":
            select = "auto"
        return super().criterion(select)

    def outputs(self, shape: Shape) -> int:
        return 1 if self.squared_error else 2

    def likelihood(self) -> Likelihood:
        return SquaredError() if self.squared_error else Gaussian()

    def tensors(self, votes: Votes, inputs: Inputs) -> dict[str, Tensor]:
        """One normal distribution with the mixture's mean and variance. In float64, since a target may be near 1e9."""
        means, variances = votes.probs.cpu().double().unbind(2)
        weights = votes.weights.cpu().double()
        weights = weights / weights.sum(1, keepdim=True)
        variances = (variances + self.noise).clamp(min=NO_VARIANCE)
        means, variances = self.scale.in_units(means, variances)
        means = self.scale.possible(means)
        members = {"member_mean": means, "member_variance": variances, "weights": weights}
        return self.mixed({"mean": means, "variance": variances}, weights) | members

    def mixed(self, answers: Mapping[str, Tensor], shares: Tensor) -> dict[str, Tensor]:
        mean, variance = mixture(answers["mean"], answers["variance"], shares)
        margin = self.reach * variance.sqrt()
        lower = self.scale.possible(mean - margin)
        return {"mean": mean, "variance": variance, "lower": lower, "upper": mean + margin}

    def answers(self, predictions: Predictions) -> list[float]:
        return predictions["mean"].tolist()

    def columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        squared_deviations = np.square(predictions["member_mean"] - predictions["mean"][:, None])  # [N, K]
        disagreement = (predictions["weights"] * squared_deviations).sum(1)
        return {
            "sd": np.sqrt(predictions["variance"]),
            "lower": predictions["lower"],
            "upper": predictions["upper"],
            "model_sd": np.sqrt(disagreement),
        }

    @property
    def scoring(self) -> NumberScoring:
        return NumberScoring()

    def progress(self, predictions: Predictions, needed: str) -> dict[str, float]:
        """Members that predict no variance get the one that suits these rows, as they will once they are trained."""
        mean = predictions["mean"]
        variance = predictions["variance"]
        labels = predictions["labels"]
        if self.squared_error:
            variance = variance + np.square(labels - mean).mean()
        return regression_metrics(mean, variance, labels)

    def calibration(
        self, on_valid: Callable[[Task], Predictions | None], on_train: Callable[[], Predictions]
    ) -> Calibration:
        """The noise that the members leave out, and then the split conformal interval.

        Without validation rows, the interval is the normal one. An ensemble's variance is then its members'
        disagreement alone, as in Lakshminarayanan et al., and a single model's is its error on the training rows.
        """
        valid = on_valid(self)
        if valid is None:
            return self._calibration_without_validation(on_train)
        if self.squared_error:
            noise = self._squared_error(valid)
        else:
            noise = self._missing_noise(valid)
        if noise:  # The intervals are measured in standard deviations that include it.
            valid = on_valid(replace(self, noise=noise)) or valid
        return {"noise": noise, "reach": conformal_reach(misses(valid))}

    def _calibration_without_validation(self, on_train: Callable[[], Predictions]) -> Calibration:
        if not self.squared_error:
            return {}
        train = on_train()
        members = train["weights"].shape[1]
        if members > 1:
            return {}
        return {"noise": self._squared_error(train)}

    def _errors(self, predictions: Predictions) -> np.ndarray:
        """The ensemble's errors on the standardised scale."""
        member_means = self.scale.standardised(predictions["member_mean"])
        mean = (predictions["weights"] * member_means).sum(1)
        return self.scale.standardised(predictions["labels"]) - mean

    def _squared_error(self, predictions: Predictions) -> float:
        return float(np.square(self._errors(predictions)).mean())

    def _missing_noise(self, valid: Predictions) -> float:
        """The added variance that lowers the NLL most. A network's own is too small, as it fits training errors."""
        errors = self._errors(valid)
        slope = self.scale.slope(valid["mean"])
        variance = valid["variance"] / np.square(slope)  # On the standardised scale.
        candidates = self._squared_error(valid) * NOISE_SHARES
        best = min(candidates, key=lambda noise: gaussian_nll(errors, variance + noise))
        return float(best)
