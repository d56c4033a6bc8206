import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from sklearn import metrics

from ensembles.core.calibration import conformal_reach, interval_sums
from ensembles.core.metrics import regression_metrics
from ensembles.core.targets import TargetScale
from ensembles.methods.sane import true_confidence
from ensembles.tasks.base import Votes
from ensembles.tasks.regression import Gaussian, Regression


def test_metrics_agree_with_other_libraries():
    random = np.random.default_rng(0)
    labels, mean, sd = random.normal(size=5), random.normal(size=5), random.uniform(0.5, 2, 5)
    found = regression_metrics(mean, sd**2, labels)

    def crps(y, normal):
        below = integrate.quad(lambda x: normal.cdf(x) ** 2, -30, y)[0]
        return below + integrate.quad(lambda x: normal.sf(x) ** 2, y, 30)[0]

    assert found == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(labels, mean),
            "mae": metrics.mean_absolute_error(labels, mean),
            "r2": metrics.r2_score(labels, mean),
            "nll": -stats.norm(mean, sd).logpdf(labels).mean(),
            "crps": np.mean([crps(y, stats.norm(m, s)) for y, m, s in zip(labels, mean, sd, strict=True)]),
        }
    )
    assert "r2" not in regression_metrics(mean, sd**2, np.ones(5))


def test_members_combine_to_the_mixtures_moments_in_the_targets_units():
    votes = Votes(torch.tensor([[[0.0, 1.0], [2.0, 3.0]]]), torch.tensor([[0.25, 0.75]]))
    found = Regression(TargetScale(mean=1e9, sd=10), reach=2).combine(votes, {})
    # The mean is 1.5, and the variance 0.25 (1 + 0) + 0.75 (3 + 4) - 1.5² = 3.25.
    assert (found["mean"], found["variance"]) == (1e9 + 15, pytest.approx(325))
    assert found["upper"] - found["mean"] == pytest.approx(2 * math.sqrt(325))
    assert found["member_mean"].tolist() == [[1e9, 1e9 + 20]]


def test_the_loss_is_torchs_and_sanes_target_is_the_normalised_likelihood():
    scores, labels = torch.tensor([[[0.0, 0.3], [1.0, -2.0]]]), torch.tensor([0.8])
    variance = torch.nn.functional.softplus(scores[0, :, 1]) + 1e-6
    expected = torch.nn.functional.gaussian_nll_loss(scores[0, :, 0], labels.expand(2), variance, reduction="none")
    torch.testing.assert_close(Gaussian().loss(scores[0], labels.expand(2), {}), expected)
    density = stats.norm([0, 1], variance.sqrt()).pdf(0.8)
    np.testing.assert_allclose(true_confidence(scores, labels, True, Gaussian())[0], density / density.sum(), 1e-5)


def test_a_long_tail_is_undone_as_sampling_does_it():
    random = np.random.default_rng(0)
    assert TargetScale.fit(random.exponential(size=999)).bulk is None
    scale = TargetScale.fit(targets := random.lognormal(0, 2, 999))
    assert stats.kurtosis(scale.standardised(targets)) < stats.kurtosis(targets) / 5
    drawn = scale.median + scale.bulk * np.sinh(scale.mean + scale.sd * random.normal(1, 0.5, 400_000))
    mean, variance = scale.in_units(torch.tensor(1.0).double(), torch.tensor(0.25).double())
    assert (mean, variance) == pytest.approx((drawn.mean(), drawn.var()), rel=0.02)


@pytest.mark.parametrize("rows", [9, 30, 200])
def test_conformal_intervals_cover_by_simulation(rows):
    """With heavy tails, and whatever the predicted spread, the coverage is at least 0.9 and under 0.9 + 1/(n + 1)."""
    misses = np.abs(np.random.default_rng(rows).standard_t(2, (4000, rows)))
    coverage = np.mean([2 * stats.t.cdf(conformal_reach(some), 2) - 1 for some in misses])
    assert 0.896 < coverage < 0.904 + 1 / (rows + 1)


def test_too_few_rows_never_narrow_the_interval_and_normal_errors_lie_on_the_diagonal():
    assert conformal_reach(np.array([0.1, 0.2])) == pytest.approx(1.6449, abs=1e-4)
    count, level, inside = interval_sums(np.abs(np.random.default_rng(0).normal(size=50_000)))
    np.testing.assert_allclose(inside / count, level / count, atol=0.01)
