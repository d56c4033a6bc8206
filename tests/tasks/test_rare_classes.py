import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

from ensembles.core.errors import UserError
from ensembles.serving.model import load_model
from ensembles.serving.prediction import answer
from ensembles.tasks.classification import Classification
from ensembles.tasks.decisions import best_factors
from tests.support import config

SKLEARN = {
    "f1": lambda *both: metrics.f1_score(*both, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


def drawn(classes, rows=60):
    random = np.random.default_rng(classes)
    probs = random.dirichlet(4.0 ** -np.arange(classes) * 2, rows)
    return probs, np.array([random.choice(classes, p=row) for row in probs])


@pytest.mark.parametrize(
    ("classes", "shares", "scored"), [(2, (0.8, 0.2), [1]), (2, (0.2, 0.8), [0]), (3, (), [0, 1, 2])]
)
def test_pr_auc_is_of_the_rare_class_and_agrees_with_scikit_learn(classes, shares, scored):
    probs, labels = drawn(classes)
    found = Classification(shares=shares).metrics({"probs": probs, "labels": labels, "member_probs": probs[:, None]})
    assert found["pr_auc"] == pytest.approx(
        np.mean([metrics.average_precision_score(labels == c, probs[:, c]) for c in scored])
    )
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, probs.argmax(1)))


@pytest.mark.parametrize("metric", SKLEARN)
def test_the_threshold_is_the_best_of_all(metric):
    probs, labels = drawn(2)
    best = max(SKLEARN[metric](labels, probs[:, 1] >= cut) for cut in probs[:, 1])
    factors = best_factors(probs, labels, metric, np.array([0.8, 0.2]))
    assert SKLEARN[metric](labels, (probs * factors).argmax(1)) == pytest.approx(best)
    probs, labels = drawn(3, 400)
    factors = best_factors(probs, labels, metric, np.bincount(labels) / 400)
    assert SKLEARN[metric](labels, (probs * factors).argmax(1)) > SKLEARN[metric](labels, probs.argmax(1))


def test_balanced_weights_are_scikit_learns():
    labels = np.array([0, 0, 0, 1])
    loss = (
        Classification(balanced=True, shares=(0.75, 0.25))
        .likelihood()
        .loss(torch.zeros(4, 2), torch.tensor(labels), {})
    )
    np.testing.assert_allclose(
        loss, np.log(2) * compute_class_weight("balanced", classes=np.arange(2), y=labels)[labels], 1e-6
    )
    with pytest.raises(UserError, match="is for classification"):
        config("dataset=concrete train.class_weight=balanced")


@pytest.mark.parametrize("method", ["logistic", "lightgbm method.rounds=30", "single train.epochs=4"])
def test_a_rare_class_is_found_by_weights_or_by_a_threshold(method, train, tmp_path):
    """One row in twenty is rare, and lies 1.2 standard deviations off: the best balanced accuracy is 0.73."""
    random = np.random.default_rng(0)
    rare = random.random(3000) < 0.05
    rows = (f"{x:.4f},{'ab'[each]}" for x, each in zip(random.normal(1.2 * rare), rare.tolist(), strict=True))
    (tmp_path / "a.csv").write_text("x,y\n" + "\n".join(rows))
    data = f"dataset=csv dataset.path={tmp_path}/a.csv dataset.target=y dataset.valid_share=0.3 method={method}"
    plain, weighted, cut = (
        train(data, each) for each in ("", "train.class_weight=balanced", "train.select=balanced_accuracy")
    )
    scores = [each.folder.record()["metrics"]["test"]["balanced_accuracy"] for each in (plain, weighted, cut)]
    assert scores[0] < 0.58 < 0.62 < min(scores[1:])
    test = cut.config.dataset.split(cut.corpus, 0)["test"]
    answers = answer(load_model(cut.folder.path), cut.corpus.raw.take(test).values).labels
    assert metrics.balanced_accuracy_score(rare[test], np.array(answers) == "b") == pytest.approx(scores[2])
