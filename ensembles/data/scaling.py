"""The scale of a numeric input: linear where the training values lie, and logarithmic in a long tail."""

import numpy as np
import torch
from torch import Tensor

from ensembles.core.component import Options
from ensembles.core.targets import LONG_TAIL, SD_PER_MAD

FAR = 20.0
"""An ordinary column stays linear for this many of its scales on either side of its mean."""
KNEE = 2.0
"""A column with a long tail stays linear for this many spreads of its bulk on either side of its median."""
LEAST_SCALE = 0.25
"""A scale is at least this share of the bulk's spread, so that the rare ones of a flag do not become huge inputs."""


class Bend(Options):
    """Leaves standardised values from `low` to `high` as they are, and goes on as a logarithm with the same slope.

    It rises strictly and has no bound. So float32 still tells apart values in the tail, which a clip would merge.
    """

    low: float = -FAR
    high: float = FAR
    softness: float = 1.0
    """At this distance beyond either end, the slope has halved."""
    largest: float = 0.0
    """The largest magnitude among the training values, in their own unit."""

    @property
    def is_early(self) -> bool:
        """Whether it is that of a column with a long tail."""
        return (self.low, self.high) != (-FAR, FAR)

    def __call__(self, values: Tensor) -> Tensor:
        low, high, softness = values.new_tensor([self.low, self.high, self.softness])
        return bent(values, low, high, softness)


def bent(values: Tensor, low: Tensor, high: Tensor, softness: Tensor) -> Tensor:
    """What a `Bend` does, for one column or for several [N, F] with a bend for each [F]."""
    above = torch.maximum(values, high) - high
    below = low - torch.minimum(values, low)
    clipped = values.maximum(low).minimum(high)
    return clipped + softness * ((above / softness).log1p() - (below / softness).log1p())


def straightened(values: Tensor, low: Tensor, high: Tensor, softness: Tensor) -> Tensor:
    """The values that `bent` turns into these."""
    above = (torch.maximum(values, high) - high) / softness
    below = (low - torch.minimum(values, low)) / softness
    clipped = values.maximum(low).minimum(high)
    return clipped + softness * (above.exp() - below.exp())


def fit_scale(values: np.ndarray) -> tuple[float, float, Bend]:
    """The centre and the scale by which to standardise a column, and the bend that follows. NaN is a missing value.

    An ordinary column gets its mean and standard deviation. Where a few far values make up most of that deviation, the
    bend comes early instead, and the centre and scale are those that give the bent values mean 0 and deviation 1.
    """
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0, 1.0, Bend()
    median = float(np.median(known))
    largest = float(np.abs(known).max())
    # Ties with the median do not count, so that a column of mostly zeros has the spread of its other values.
    distances = np.abs(known - median)
    tolerance = max(1e-12 * abs(median), float(np.finfo(np.float32).tiny))
    distances = distances[distances > tolerance]
    if not len(distances):
        return median, 1.0, Bend(largest=largest)
    bulk = SD_PER_MAD * float(np.median(distances))
    deviation = float(known.std())
    if deviation <= LONG_TAIL * bulk or distances.max() <= FAR * bulk:
        return float(known.mean()), max(deviation, LEAST_SCALE * bulk), Bend(largest=largest)
    early_bend = Bend(low=-KNEE, high=KNEE)
    standardised = torch.from_numpy((known - median) / bulk)
    tamed = early_bend(standardised).numpy()
    mean = float(tamed.mean())
    sd = float(tamed.std())
    bend = Bend(low=(-KNEE - mean) / sd, high=(KNEE - mean) / sd, softness=1 / sd, largest=largest)
    return median + bulk * mean, bulk * sd, bend
