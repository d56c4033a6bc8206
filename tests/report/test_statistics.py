import numpy as np
import pytest
from scipy import stats

from ensembles.report.statistics import holm, paired


def test_a_fixed_split_gets_scipys_paired_t_test():
    ours, theirs = [0.81, 0.84, 0.83, 0.86], [0.80, 0.81, 0.83, 0.82]
    found, expected = paired(np.subtract(ours, theirs)), stats.ttest_rel(ours, theirs)
    assert (found.p, *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_the_correction_by_hand():
    # Variance 1, so the error is sqrt(1/3 + 2/3) = 1, and t(0.975, 2) is 4.3027.
    assert paired([1, 2, 3], test_per_train=2 / 3).interval == pytest.approx((2 - 4.3027, 2 + 4.3027), abs=1e-4)


def test_directions():
    assert paired([1.0, 1.1, 0.9]).direction() == paired([-1.0, -1.1, -0.9]).direction(-1) == "supported"
    assert paired([1.0, 1.1, 0.9]).direction(-1) == "contradicted"
    assert paired([1, -1, 1]).direction() == paired([0, 0, 0]).direction() == "inconclusive"
    assert (paired([5, 5]).direction(), paired([5, 5]).covers(5)) == ("too few seeds", None)
    assert [paired([1.0, 1.1, 0.9]).covers(effect) for effect in (1.2, 1.3)] == [True, False]


def test_holm_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])


def test_intervals_cover_seed_noise_95_times_in_100():
    samples = np.random.default_rng(0).normal(0.3, 1, (2000, 3))
    assert np.mean([paired(sample).covers(0.3) for sample in samples]) == pytest.approx(0.95, abs=0.015)


def test_on_redrawn_splits_only_the_corrected_interval_covers():
    """Two fixed classifiers differ by 0.02 in the population. Each study resplits one sample of it ten times."""
    random, rows, test = np.random.default_rng(0), 500, 100
    plain, corrected = [], []
    for _ in range(600):
        wins = random.choice([1, 0, -1], rows, p=[0.08, 0.86, 0.06])
        differences = [random.choice(wins, test, replace=False).mean() for _ in range(10)]
        plain.append(paired(differences).covers(0.02))
        corrected.append(paired(differences, test / (rows - test)).covers(0.02))
    assert np.mean(plain) < 0.85 and np.mean(corrected) == pytest.approx(0.95, abs=0.025)
