import numpy as np
import pytest
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    brier_score_loss,
    f1_score,
    log_loss,
    roc_auc_score,
)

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


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("classes", [2, 5])
def test_scores_with_ties_and_an_absent_class_against_scikit_learn(classes):
    random, present = np.random.default_rng(0), min(classes, 4)
    probs, labels = random.dirichlet(np.ones(classes), 300).round(1), random.integers(present, size=300)
    scores = classification_metrics(probs, labels, rare=0)
    ranked = [0] if classes == 2 else range(present)
    assert scores["pr_auc"] == pytest.approx(
        np.mean([average_precision_score(labels == c, probs[:, c]) for c in ranked])
    )
    assert scores["f1"] == pytest.approx(f1_score(labels, probs.argmax(1), average="macro"))
    assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, probs.argmax(1)))
    if classes == 2:
        assert scores["auc"] == pytest.approx(roc_auc_score(labels, probs[:, 1]))


def test_auc_needs_both_classes():
    assert "auc" not in classification_metrics(np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([0, 0]))


def test_members():
    choices, labels = np.array([[0, 0, 1], [1, 1, 1]]), np.array([0, 0])
    assert member_metrics(choices, labels) == pytest.approx({"member_accuracy": 1 / 3, "disagreement": 1 / 3})
    assert member_metrics(choices[:, :1], labels) == {}
