"""The scale on which a numeric target is learned, and the way back to its own units."""

from typing import Self

import numpy as np
from torch import Tensor

from ensembles.core.component import Options

SD_PER_MAD = 1.4826
"""A normal distribution's standard deviation, in median absolute deviations."""
LONG_TAIL = 3.0
"""A target has a long tail if its standard deviation is this many times what the bulk of its values suggests."""


class TargetScale(Options):
    """Standardises a target. One with a long tail first goes through asinh, a logarithm far from the median."""

    mean: float
    sd: float
    median: float = 0.0
    bulk: float | None = None
    """For a long tail: the distance from the median up to which the scale stays about linear."""
    reach: tuple[float, float] = (0.0, 0.0)
    """For a long tail: the lowest and highest asinh that is undone, since an error there grows exponentially."""
    never_negative: bool = False
    """Whether predictions and their intervals stop at zero."""

    @classmethod
    def fit(cls, targets: np.ndarray, long_tail: bool | None = None) -> Self:
        """The scale of training targets that are not all equal. If `long_tail` is None, their spread decides it."""
        median = float(np.median(targets))
        # Without the values at the median, so that a target that is mostly zero still has a bulk.
        deviations = np.abs(targets - median)[targets != median]
        bulk = SD_PER_MAD * float(np.median(deviations))
        if long_tail is None:
            long_tail = targets.std() > LONG_TAIL * bulk
        if not long_tail:
            return cls(mean=targets.mean(), sd=targets.std())
        bent = np.arcsinh((targets - median) / bulk)
        reach = (bent.min() - 1, bent.max() + 1)
        return cls(mean=bent.mean(), sd=bent.std(), median=median, bulk=bulk, reach=reach)

    def standardised(self, targets: np.ndarray) -> np.ndarray:
        if self.bulk is not None:
            targets = np.arcsinh((targets - self.median) / self.bulk)
        return (targets - self.mean) / self.sd

    def slope(self, targets: np.ndarray) -> np.ndarray | float:
        """How much of the target one unit of the standardised scale is, around these values."""
        if self.bulk is None:
            return self.sd
        return self.sd * np.hypot(self.bulk, targets - self.median)

    def possible(self, values: Tensor) -> Tensor:
        """The nearest values that the target can take."""
        return values.clamp(min=0) if self.never_negative else values

    def in_units(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The target's mean and variance, given those of a normal distribution on the standardised scale."""

        def exact(value: float) -> Tensor:
            return mean.new_tensor(value)  # An exported graph would round a plain number to float32.

        mean = mean * exact(self.sd) + exact(self.mean)
        variance = variance * exact(self.sd**2)
        if self.bulk is None:
            return mean, variance

        # For a normal X with mean m and variance v, sinh(X) has the mean sinh(m) e^(v/2)
        # and the variance (e^v - 1) (e^v cosh(2m) + 1) / 2. Both explode, so m and v are capped.
        exp_m = mean.clamp(*self.reach).exp()
        exp_v = variance.clamp(max=max(self.sd**2, 1.0)).exp()
        sinh_m = (exp_m - 1 / exp_m) / 2
        cosh_2m = (exp_m.square() + 1 / exp_m.square()) / 2
        sinh_variance = (exp_v - 1) * (exp_v * cosh_2m + 1) / 2
        sinh_mean = sinh_m * exp_v.sqrt()
        target_mean = sinh_mean * exact(self.bulk) + exact(self.median)
        target_variance = sinh_variance * exact(self.bulk**2)
        return target_mean, target_variance
