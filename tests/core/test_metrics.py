import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss

from ensembles.core.metrics import classification_metrics, member_metrics


def test_by_hand():
    scores = classification_metrics(np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([0, 1]))
    expected = {"accuracy": 1, "auc": 1, "f1": 1, "nll": 0.367, "brier": (0.08 + 0.32) / 2, "ece": 0.3}
    assert scores == pytest.approx(expected | {"pr_auc": 1, "balanced_accuracy": 1}, abs=1e-4)


def test_certainty_lands_in_a_bin_and_has_a_finite_nll():
    scores = classification_metrics(np.array([[1.0, 0.0], [0.95, 0.05]]), np.array([1, 0]))
    assert scores["ece"] == pytest.approx(abs(0.975 - 0.5))  # both in the last bin
    assert np.isfinite(scores["nll"])


def test_many_classes_against_scikit_learn():
    random = np.random.default_rng(0)
    probs, labels = random.dirichlet(np.ones(4), 200), random.integers(4, size=200)
    scores = classification_metrics(probs, labels)
    assert scores["nll"] == pytest.approx(log_loss(labels, probs))
    assert scores["brier"] == pytest.approx(sum(brier_score_loss(labels == c, probs[:, c]) for c in range(4)))
    assert "auc" not in scores


def test_auc_needs_both_classes():
    assert "auc" not in classification_metrics(np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([0, 0]))


def test_members():
    choices, labels = np.array([[0, 0, 1], [1, 1, 1]]), np.array([0, 0])
    assert member_metrics(choices, labels) == pytest.approx({"member_accuracy": 1 / 3, "disagreement": 1 / 3})
    assert member_metrics(choices[:, :1], labels) == {}
