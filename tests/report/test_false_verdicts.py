"""Simulated studies of two methods, which are equally good unless one is given a gain.

Each method suits some test rows better than the other does, on every seed. That is the noise which seeds cannot show.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from ensembles.core.parts import cut, pseudo_values
from ensembles.report import statistics
from ensembles.report.statistics import Pairs, pooled

STUDIES, ROWS, MOST_SEEDS = 600, 200, 10
SEEDS = pytest.mark.parametrize("seeds", [3, 5, 10])
PARTS = cut(ROWS)


def skill(random, gain, *shape):
    """How well each run of two methods does on each row, [2 * seeds, rows, ...]. The first method has the gain."""
    of_the_row = random.normal(size=(1, 1, ROWS, *shape))
    of_the_method = random.normal(0, 0.5, (2, 1, ROWS, *shape))
    of_the_run = random.normal(0, 0.3, (2, MOST_SEEDS, ROWS, *shape))
    total = 1 + of_the_row + of_the_method + of_the_run
    total[0] += gain
    return total.reshape(-1, ROWS, *shape)


def accuracy(random, gain):
    right = skill(random, gain) > 0
    return lambda rows: right[:, rows].mean(1)


def auc(random, gain):
    positive = random.random(ROWS) < 0.4
    order = np.argsort(skill(random, gain) * np.where(positive, 0.5, -0.5), axis=1)

    def score(rows):
        hits, misses = (positive & rows)[order], (~positive & rows)[order]
        return (misses.cumsum(1) * hits).sum(1) / hits.sum(1) / misses.sum(1)

    return score


def span_f1(random, gain):
    """A row is a sentence with up to three spans. A tagger misses some of them, and invents others."""
    true = random.random((ROWS, 3)) < 0.5
    correct = ((skill(random, gain, 3) > 0) & true).sum(2)
    found = correct + (skill(random, gain) < 0)
    return lambda rows: 2 * correct[:, rows].sum(1) / (found[:, rows].sum(1) + true[rows].sum())


@cache
def fixed_studies(metric, gain=0.0, count=STUDIES):
    """For each study, the differences by seed, and by seed and part."""
    random, studies = np.random.default_rng(list(metric.__name__.encode())), []
    for _ in range(count):
        score = metric(random, gain)
        by_run = pseudo_values(lambda rows, score=score: dict(enumerate(score(rows).tolist())), PARTS)
        first, second = np.array(list(by_run.values())).reshape(2, MOST_SEEDS, -1)
        studies.append((np.subtract(*score(np.ones(ROWS, bool)).reshape(2, -1)), first - second))
    return studies


@cache
def on_a_fixed_set(metric, seeds, gain=0.0, count=STUDIES):
    studies = fixed_studies(metric, gain, count)
    return [
        statistics.tested(Pairs(dict(enumerate(means[:seeds])), dict(enumerate(parts)))) for means, parts in studies
    ]


@cache
def on_redrawn_splits(seeds, gain=0.0, count=STUDIES):
    random, found = np.random.default_rng(1), []
    for _ in range(count):
        right = (skill(random, gain) > 0).reshape(2, MOST_SEEDS, ROWS).astype(float)
        tests = [random.permutation(ROWS)[: ROWS // 5] for _ in range(seeds)]
        differences = {seed: (right[0, seed, rows] - right[1, seed, rows]).mean() for seed, rows in enumerate(tests)}
        found.append(statistics.tested(Pairs(differences, test_per_train=0.25)))
    return found


def share(differences, *directions):
    return np.mean([difference.direction() in directions for difference in differences])


@SEEDS
@pytest.mark.parametrize("metric", [accuracy, auc, span_f1])
def test_on_a_fixed_test_set_few_verdicts_are_false(metric, seeds):
    assert share(on_a_fixed_set(metric, seeds), "supported", "contradicted") <= 0.08


@pytest.mark.parametrize("metric", [accuracy, auc, span_f1])
def test_seeds_alone_would_give_many_false_verdicts(metric):
    differences = [means[:5] for means, _ in fixed_studies(metric)]
    assert np.mean(stats.ttest_1samp(differences, 0, axis=1).pvalue < 0.05) > 0.25


@SEEDS
def test_on_redrawn_splits_few_verdicts_are_false(seeds):
    assert share(on_redrawn_splits(seeds), "supported", "contradicted") <= 0.08


@SEEDS
def test_few_pooled_verdicts_are_false(seeds):
    datasets = [*(on_a_fixed_set(metric, seeds) for metric in (accuracy, auc, span_f1)), on_redrawn_splits(seeds)]
    assert share([pooled(study) for study in zip(*datasets, strict=True)], "supported", "contradicted") <= 0.08


@pytest.mark.parametrize("metric", [accuracy, auc, span_f1])
def test_a_real_gain_is_found_on_a_fixed_test_set(metric):
    assert share(on_a_fixed_set(metric, 5, 0.5, 50), "supported") > 0.9


def test_a_real_gain_is_found_on_redrawn_splits():
    assert share(on_redrawn_splits(10, 0.8, 50), "supported") > 0.9


def test_pooling_finds_a_gain_that_each_data_set_often_misses():
    datasets = [on_a_fixed_set(metric, 5, 0.12, 100) for metric in (accuracy, auc, span_f1)]
    together = share([pooled(study) for study in zip(*datasets, strict=True)], "supported")
    assert together > 0.5 > max(share(dataset, "supported") for dataset in datasets)
