from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from ensembles.core.targets import TargetScale
from ensembles.experiments.evaluation.uncertainty import aurc, of_labelled, of_ood, selective_risks
from ensembles.tasks.classification import Classification
from ensembles.tasks.regression import Regression


def classified(count, sureness, seed):
    members = np.random.default_rng(seed).dirichlet([1 / sureness] * 3, (count, 2))
    return {"probs": members.mean(1), "member_probs": members, "weights": np.full((count, 2), 0.5)}


def test_aurc_by_hand():
    # By confidence the answers are right, wrong, right, wrong, so the risks are 0, 1/2, 1/3 and 1/2.
    probs = np.array([[0.7, 0.3], [0.1, 0.9], [0.6, 0.4], [0.2, 0.8]])
    found = of_labelled({"probs": probs, "labels": np.array([0, 1, 1, 0])}, {}, None)
    assert found.metrics == pytest.approx({"aurc": (0 / 2 + 1 / 2 + 1 / 3 + 1 / 4) / 4 / (1 - 1 / 4)})
    assert found.curves["risk"][[25, 50, 75, 100]] == pytest.approx([0, 1 / 2, 1 / 3, 1 / 2])
    assert aurc(np.array([1.0])) == 1


def test_ties_give_the_mean_over_all_their_orders():
    doubts, costs = np.array([0.2, 0.1, 0.2, 0.2, 0.1]), np.array([1.0, 0, 0, 1, 1])
    orders = [sorted(order, key=doubts.__getitem__) for order in permutations(range(5))]
    expected = np.mean([costs[order].cumsum() / np.arange(1, 6) for order in orders], axis=0)
    assert selective_risks(doubts, costs) == pytest.approx(expected)


def test_a_model_with_a_threshold_answers_and_abstains_by_it():
    # At a threshold of 0.2, the first answer is sure and right, and the second is barely for class 1, and wrong.
    predictions = {"probs": np.array([[0.6, 0.4], [0.75, 0.25]]), "labels": np.array([1, 0])}
    assert of_labelled(predictions, {}, None, [0.2, 0.8]).metrics["aurc"] == 0.25


def test_a_taggers_risk_is_that_of_its_decoded_tags():
    words = {"probs": np.array([[0.9, 0.1], [0.6, 0.4]]), "tags": np.array([0, 1]), "lengths": np.array([2])}
    assert of_labelled(words | {"labels": np.array([0, 1])}, {}, None).metrics["aurc"] == 0


def test_numbers_are_sorted_by_sd_and_cost_their_squared_error():
    labels, variance = np.array([3.0, 1.0, -2.0]), np.array([9.0, 0.25, 0.3])
    found = of_labelled({"mean": np.zeros(3), "variance": variance, "labels": labels}, {"coverage": 1 / 3}, 4.0).metrics
    assert found["aurc"] == pytest.approx((1 / 2 + 5 / 2 + 14 / 3 / 2) / 2)
    assert found["nll_scaled"] == pytest.approx(-stats.norm.logpdf(labels, 0, 2 * np.sqrt(variance)).mean())
    assert found["coverage_scaled"] == pytest.approx(2 / 3)


def test_the_scores_of_strangeness_by_brute_force():
    usual, strange = classified(60, 4, 0), classified(40, 1, 1)
    found = of_ood(Classification(classes=("a", "b", "c")), usual, strange).metrics
    scores = {
        "": lambda each: 1 - each["probs"].max(1),
        "_entropy": lambda each: stats.entropy(each["probs"], axis=1),
        "_information": lambda each: (
            stats.entropy(each["probs"], axis=1) - stats.entropy(each["member_probs"], axis=2).mean(1)
        ),
    }
    expected = {}
    for suffix, score in scores.items():
        low, high = score(usual), score(strange)
        precisions = [(high >= at).sum() / ((high >= at).sum() + (low >= at).sum()) for at in high]
        expected[f"ood_auroc{suffix}"] = (high[:, None] > low).mean()
        expected[f"ood_aupr{suffix}"] = np.mean(precisions)
        expected[f"ood_fpr95{suffix}"] = (low >= np.sort(high)[2]).mean()  # That flags 38 of the 40.
    assert found == pytest.approx(expected)


def test_strange_numbers_are_told_by_sd_and_by_disagreement():
    def predicted(variance, apart):
        arrays = {name: np.zeros(2) for name in ("mean", "lower", "upper")}
        members = {"member_mean": np.outer(apart, [-1, 1]), "weights": np.full((2, 2), 0.5)}
        return arrays | members | {"variance": np.array(variance)}

    task = Regression(TargetScale(mean=0, sd=1))
    found = of_ood(task, predicted([1, 3], [0, 0]), predicted([2, 4], [0, 0])).metrics
    assert (found["ood_auroc"], found["ood_fpr95"]) == (0.75, 0.5)
    assert (found["ood_auroc_model_sd"], found["ood_aupr_model_sd"], found["ood_fpr95_model_sd"]) == (0.5, 0.5, 1)
