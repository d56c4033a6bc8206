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
        """The scale of training targets that are not all equal. None for `long_tail` leaves the choice to them."""
        median = float(np.median(targets))
        bulk = SD_PER_MAD * float(np.median(np.abs(targets - median)[targets != median]))
        if not (targets.std() > LONG_TAIL * bulk if long_tail is None else long_tail):
            return cls(mean=targets.mean(), sd=targets.std())
        bent = np.arcsinh((targets - median) / bulk)
        return cls(mean=bent.mean(), sd=bent.std(), median=median, bulk=bulk, reach=(bent.min() - 1, bent.max() + 1))

    def standardised(self, targets: np.ndarray) -> np.ndarray:
        bent = targets if self.bulk is None else np.arcsinh((targets - self.median) / self.bulk)
        return (bent - self.mean) / self.sd

    def slope(self, targets: np.ndarray) -> np.ndarray | float:
        """How much of the target one unit of the standardised scale is, around these values."""
        return self.sd if self.bulk is None else self.sd * np.hypot(self.bulk, targets - self.median)

    def possible(self, values: Tensor) -> Tensor:
        """The nearest values that the target can take."""
        return values.clamp(min=0) if self.never_negative else values

    def in_units(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The target's mean and variance, given those of a normal distribution on the standardised scale."""

        def exact(value: float) -> Tensor:
            return mean.new_tensor(value)  # An exported graph would round a plain number to float32.

        m, v = mean * exact(self.sd) + exact(self.mean), variance * exact(self.sd**2)
        if self.bulk is None:
            return m, v
        up, spread = m.clamp(*self.reach).exp(), v.clamp(max=max(self.sd**2, 1.0)).exp()
        sinh, cosh_twice = (up - 1 / up) / 2, (up.square() + 1 / up.square()) / 2
        bent_variance = (spread - 1) * (spread * cosh_twice + 1) / 2
        return sinh * spread.sqrt() * exact(self.bulk) + exact(self.median), bent_variance * exact(self.bulk**2)
