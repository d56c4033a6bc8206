import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ensembles.core.parts import LazyParts, cut, jackknife, pseudo_values
from ensembles.core.scoring import ClassScoring
from ensembles.tasks import Classification, Tagging


def test_rows_are_dealt_into_twenty_parts_that_never_change():
    part = cut(1003)
    assert set(np.bincount(part)) == {50, 51} and len(np.bincount(part)) == 20
    assert len(set(part[:50])) > 10  # A file that is sorted by its labels gives mixed parts.
    assert cut(6).tolist() == np.argsort(np.random.RandomState(20).permutation(6)).tolist()


def test_groups_stay_whole():
    groups = np.random.default_rng(0).integers(100, 160, 500)
    part = cut(500, groups)
    assert len(set(part)) == 20 and all(len(set(part[groups == group])) == 1 for group in set(groups))


def test_times_get_consecutive_parts_whatever_the_order_of_the_rows():
    times = np.random.default_rng(0).permutation(np.arange(200) // 2).astype(float)
    assert np.array_equal(cut(200, times=times), times // 5)


def test_the_pseudo_values_of_a_mean_are_its_parts_means():
    values, part = np.random.default_rng(0).normal(size=100), cut(100)
    found = pseudo_values(lambda rows: {"mean": values[rows].mean()}, part)
    assert found["mean"] == pytest.approx([values[part == number].mean() for number in range(20)])


def binary(labels):
    ones = np.random.default_rng(0).random(len(labels))
    probs = np.stack([1 - ones, ones], axis=1)
    return {"probs": probs, "member_probs": probs[:, None], "labels": labels}


def test_parts_are_computed_for_the_metric_that_is_asked_for():
    predictions, part = binary(np.arange(60) % 2), cut(60)
    parts = LazyParts(["auc", "accuracy"], lambda metric: ClassScoring().pseudo_values(predictions, metric))
    labels, ones = predictions["labels"], predictions["probs"][:, 1]
    without = roc_auc_score(labels[part != 3], ones[part != 3])
    assert parts["accuracy"][3] == pytest.approx(((ones > 0.5) == labels)[part == 3].mean())
    assert parts["auc"][3] == pytest.approx(20 * roc_auc_score(labels, ones) - 19 * without)
    assert parts.get("seconds") is None


@pytest.mark.parametrize("classes", [2, 5])
def test_one_pass_gives_the_pseudo_values_of_scoring_without_each_part(classes):
    random = np.random.default_rng(0)
    probs, labels = random.dirichlet(np.ones(classes), 203).round(1), random.integers(min(classes, 3), size=203)
    labels[0] = classes - 1  # Of five classes, one has a single row and one has none.
    predictions, scoring = {"probs": probs, "labels": labels}, ClassScoring([0.3, 0.7], random.random(classes).tolist())
    for metric, expected in jackknife(predictions, scoring.metrics).items():
        assert scoring.pseudo_values(predictions, metric)[metric] == pytest.approx(expected, abs=1e-10), metric


def test_a_metric_that_rests_on_one_part_has_no_parts():
    found = jackknife(binary((np.arange(40) == 7).astype(int)), Classification().metrics)
    assert ClassScoring().pseudo_values(binary((np.arange(40) == 7).astype(int)), "pr_auc") == {}
    assert "auc" not in found and len(found["accuracy"]) == 20


def test_sentences_stay_whole():
    """Of two sentences with a span each, the first is right. The F1 is 0.5, and 0 or 1 without one of them."""
    tags, labels = np.array([1, 3, 0, 4, 0]), np.array([1, 3, 0, 0, 4])
    predictions = {"tags": tags, "labels": labels, "lengths": np.array([3, 2]), "part": np.array([0, 1])}
    predictions |= {"probs": np.eye(5)[tags], "member_tags": tags[:, None]}
    assert jackknife(predictions, Tagging(("O", "B-X", "I-X", "E-X", "S-X")).metrics)["f1"] == [1, 0]
