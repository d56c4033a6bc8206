import numpy as np
import pytest
from scipy import stats

from ensembles.report import statistics
from ensembles.report.statistics import Difference, Pairs, averaged, corrected, holm, pooled


def paired(differences, test_per_train=0.0, rounding=0.0, trimmed=False):
    return statistics.tested(Pairs(dict(enumerate(differences)), None, test_per_train, rounding, trimmed))


def by_parts(table):
    table = np.array(table, dtype=float)
    return Pairs(dict(enumerate(table.mean(1))), dict(enumerate(table)))


def test_without_parts_a_fixed_split_gets_scipys_paired_t_test():
    ours, theirs = [0.81, 0.84, 0.83, 0.86], [0.80, 0.81, 0.83, 0.82]
    found, expected = paired(np.subtract(ours, theirs)), stats.ttest_rel(ours, theirs)
    assert (found.p, *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_seeds_and_parts_by_hand():
    """The mean squares are 3 for the seeds, 39 for the parts and 0.5 for the residual."""
    table = (
        np.add.outer([-1, 0, 1], [-2, 0, 5])
        + np.array([[0.5, -0.5, 0], [-0.5, 0, 0.5], [0, 0.5, -0.5]]) * (4 / 3) ** 0.5
    )
    found = statistics.tested(by_parts(table))
    assert (found.mean, found.error**2, found.floor) == pytest.approx((1, 41.5 / 9, 38.5 / 9))
    assert found.freedom == pytest.approx(41.5**2 / (3**2 / 2 + 39**2 / 2 + 0.5**2 / 4))
    assert not found.seeds_only and paired([1, 2, 4]).seeds_only and not paired([1, 2, 4], 0.1).seeds_only


def test_parts_that_differ_no_more_than_the_residual_add_nothing():
    table = [[1, -1, 3], [0, 4, 2], [6, 4, 2]]
    expected = stats.ttest_1samp(np.mean(table, axis=1), 0)
    assert statistics.tested(by_parts(table)).p == pytest.approx(expected.pvalue)


def test_methods_without_seed_noise_get_the_t_test_over_parts():
    parts = [0.3, -0.1, 0.2, 0.5, 0.1]
    assert statistics.tested(by_parts([parts] * 3)).p == pytest.approx(stats.ttest_1samp(parts, 0).pvalue)
    assert statistics.tested(by_parts(np.zeros((3, 5)))).direction() == "inconclusive"


def test_networks_are_averaged_seed_by_seed_and_part_by_part():
    both = averaged([by_parts([[0, 2], [2, 4], [9, 9]]), by_parts([[4, 2], [0, 2]])])
    assert both.differences == {0: 2, 1: 2, 2: 9}
    assert np.array_equal(list(both.parts.values()), [[2, 2], [1, 3], [9, 9]])
    assert averaged([by_parts([[0, 2]]), Pairs({0: 3})]) == Pairs({0: 2})


def test_a_trimmed_mean_has_yuens_error():
    differences = np.array([-0.2, -0.1, -0.3, -0.15, 900, -0.25, -0.05, -0.22, -0.18, -0.12])
    found, expected = (
        paired(differences, trimmed=True),
        stats.ttest_ind(differences, np.zeros(10), equal_var=False, trim=0.2),
    )
    assert (found.mean, found.p) == pytest.approx((stats.trim_mean(differences, 0.2), expected.pvalue))
    assert found.direction(-1) == "supported" and paired(differences).direction(-1) == "inconclusive"


def test_pooling_two_data_sets_is_welchs_test():
    first, second = np.array([0.5, 0.9, 0.4]), np.array([0.1, 1.5, 0.7, -0.2, 0.6])
    found, expected = pooled([paired(first), paired(second)]), stats.ttest_ind(first, -second, equal_var=False)
    assert (found.p, found.freedom, found.n) == pytest.approx((expected.pvalue, expected.df, 8))
    assert found.interval == pytest.approx(np.array(expected.confidence_interval()) / 2)
    assert pooled([Difference(1, 3, error=1, freedom=2, floor=0.8)] * 2).floor == pytest.approx(0.4)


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


@pytest.mark.parametrize(("n", "p"), [(3, 0.25), (5, 0.0625), (10, 2 / 1024)])
def test_tied_differences_get_the_sign_test_whatever_their_last_bits(n, p):
    ties = [(right + 1) / 359 - right / 359 for right in range(300, 300 + n)]
    found = paired(ties)
    assert len(set(ties)) > 1 and found.p == pytest.approx(p) == stats.binomtest(n, n).pvalue
    assert (found.direction() == "supported") == (p < 0.05)
    assert paired(np.round(np.array(ties) + np.arange(n) % 2 * 1e-6, 6), rounding=2.1e-6).p == pytest.approx(p)
    assert paired(ties, test_per_train=0.3).p > p


def test_no_difference_at_all_is_no_evidence_of_one():
    assert paired([0.1 + 0.2 - 0.3] * 10).p == 1 and paired([0.1 + 0.2 - 0.3] * 10).direction() == "inconclusive"


def test_holms_intervals_by_hand():
    """Each error is 1, with t(2) quantiles of 7.6488 at 0.05/3 and 6.2053 at 0.05/2. Only the first is rejected."""
    spread = np.array([-1, 0, 1]) * 3**0.5
    strong, none, short, weak = corrected([paired(20 + spread), paired(spread), paired([9, 9]), paired(5 + spread)])
    assert [each.interval[1] - each.mean for each in (strong, weak, none)] == pytest.approx(
        [7.6488, 6.2053, 6.2053], abs=1e-4
    )
    assert paired(5 + spread).p < 0.05 < weak.p and weak.direction() == "inconclusive" and short.p is None


def test_an_interval_excludes_zero_just_where_the_corrected_p_is_under_5_percent():
    random = np.random.default_rng(0)
    families = [corrected([paired(row) for row in random.normal(1.5, 1, (5, 5)).round()]) for _ in range(100)]
    found = [(each.direction() != "inconclusive", each.p < 0.05) for family in families for each in family]
    assert set(found) == {(True, True), (False, False)}


@pytest.mark.parametrize("seeds", [3, 5])
def test_among_equal_methods_about_one_family_in_twenty_has_a_false_verdict(seeds):
    """Accuracies on 20 examples, so that differences often tie. Four methods are compared with the same reference."""
    studies = np.random.default_rng(0).binomial(20, 0.9, (500, 5, seeds)) / 20
    families = (corrected([paired(other - reference) for other in others]) for reference, *others in studies)
    assert np.mean([any(each.direction() != "inconclusive" for each in family) for family in families]) < 0.065


def test_on_redrawn_splits_equal_learners_get_false_verdicts_only_without_the_correction():
    """Two nearest-mean classifiers each read one of two equally good features, and are trained on every split."""
    random, rows, test, false = np.random.default_rng(0), 200, 40, []
    for _ in range(300):
        labels = random.integers(2, size=rows)
        features, differences = labels[:, None] + random.normal(size=(rows, 2)), []
        for order in (random.permutation(rows) for _ in range(10)):
            held, train = order[:test], order[test:]
            middle = sum(features[train][labels[train] == label].mean(0) for label in (0, 1)) / 2
            differences.append(np.subtract(*((features[held] > middle) == labels[held, None]).mean(0)))
        false.append([paired(differences, ratio).p < 0.05 for ratio in (0, test / (rows - test))])
    plain, with_correction = np.mean(false, axis=0)
    assert plain > 0.2 and with_correction < 0.08


def test_seeds_that_gain_one_row_each_in_other_parts_are_no_certainty():
    """Of 200 rows, one is 0.5 points, and 10 points in the pseudo-value of its part."""
    parts = {seed: 10.0 * np.eye(20)[seed] for seed in range(3)}
    assert statistics.tested(statistics.Pairs(dict.fromkeys(range(3), 0.5), parts)).p > 0.05
