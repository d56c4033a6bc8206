"""The members' page of `analyse` and `judge`, against the definitions written out."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import ensembles
from ensembles.report.explanation import figures
from ensembles.report.leaderboard import figures as leaderboard_figures
from tests.support import TINY

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=120)
TRUTH = np.eye(3)[LABELS]
MEMBERS = softmax(TRUTH[None, :, None] + RANDOM.normal(size=(4, 120, 3, 3)), axis=3)
"""[seeds, examples, members, classes]."""


@pytest.fixture
def analysed(tmp_path, monkeypatch):
    """Judge some predictions, and return each method's entry in analysis.json, and the page."""
    for module in (figures, leaderboard_figures):
        monkeypatch.setattr(module, "png", lambda draw, size: b"")

    def analysed(*arguments, **keywords):
        page = ensembles.judge(*arguments, **keywords).save(tmp_path)
        (dataset,) = json.loads((tmp_path / "analysis.json").read_text())["datasets"]
        return {method["name"]: method for method in dataset["methods"]}, page.read_text()

    return analysed


def gated(members, weights):
    return {"probs": np.einsum("nk,nkc->nc", weights, members), "member_probs": members, "weights": weights}


def test_the_terms_are_those_of_their_definitions_and_add_up_to_the_brier_score(analysed):
    weights = softmax(np.random.default_rng(1).normal(size=(4, 120, 3)), axis=2)
    models = [gated(*pair) for pair in zip(MEMBERS, weights, strict=True)]
    found, _ = analysed({"gated": models, "plain": list(MEMBERS), "one": list(MEMBERS[:, :, 0])}, LABELS)

    variance = MEMBERS.var(axis=0, ddof=1).sum(2).mean()
    bias = np.square(MEMBERS.mean(0) - TRUTH[:, None]).sum(2).mean() - variance / 4
    diversity = MEMBERS.var(axis=2).sum(2).mean()
    briers = {"gated": [model["probs"] for model in models], "plain": MEMBERS.mean(2), "one": MEMBERS[:, :, 0]}
    for name, probs in briers.items():
        terms = found[name]["terms"]
        total = terms["bias"] + terms["variance"] - terms["diversity"] - terms["gate_gain"]
        assert total == pytest.approx(np.square(probs - TRUTH).sum(2).mean())
        if name != "one":
            assert [terms["bias"], terms["variance"], terms["diversity"]] == pytest.approx([bias, variance, diversity])
    assert found["plain"]["terms"]["gate_gain"] == found["one"]["terms"]["diversity"] == 0


def test_numbers_with_a_known_bias_and_variance(analysed):
    """Every member is off by 2, by a noise of variance 1 that its seed shares, and by one of variance 9 of its own."""
    random = np.random.default_rng(0)
    labels = random.normal(size=4000)
    members = labels[:, None] + 2 + random.normal(size=(3, 4000, 1)) + 3 * random.normal(size=(3, 4000, 3))
    found, _ = analysed({"a": [{"mean": seed.mean(1), "member_mean": seed} for seed in members]}, labels)
    expected = {"bias": 4, "variance": 10, "diversity": 6, "squared_error": 8}
    assert {name: found["a"]["terms"][name] for name in expected} == pytest.approx(expected, rel=0.05)
    nearest = np.abs(members - labels[:, None]).min(2)
    assert found["a"]["oracle"]["rmse"] == pytest.approx(np.sqrt(np.square(nearest).mean(1)).mean())


def test_redrawn_test_rows_have_no_bias_and_variance(analysed):
    labels = [np.roll(LABELS, seed) for seed in range(4)]
    found, page = analysed({"a": list(MEMBERS)}, labels, train_rows=500)
    assert found["a"]["terms"]["bias"] is found["a"]["terms"]["variance"] is None
    assert found["a"]["terms"]["diversity"] > 0 and "needs the same test rows for every seed" in page


def test_the_score_of_fewer_members_is_the_mean_over_their_subsets(analysed):
    found, _ = analysed({"a": list(MEMBERS)}, LABELS)
    for size in (1, 2, 3):
        right = [MEMBERS[:, :, subset].mean(2).argmax(2) == LABELS for subset in combinations(range(3), size)]
        assert found["a"]["by_members"][str(size)]["accuracy"] == pytest.approx(np.mean(right))


def test_a_gate_that_sends_each_class_to_its_specialist(analysed):
    members = MEMBERS.copy()
    members[:, np.arange(120), LABELS] = TRUTH
    weights = 0.85 * TRUTH + 0.05
    found, page = analysed({"a": [gated(seed, weights) for seed in members]}, LABELS)
    plain = (members.mean(2).argmax(2) == LABELS).mean()
    gain = found["a"]["own_minus_averaged"]["accuracy"]
    assert gain["mean"] == pytest.approx(1 - plain) and found["a"]["own_minus_averaged"]["nll"]["high"] < 0
    np.testing.assert_allclose(found["a"]["weights_by_class"]["2"], 0.85 * np.eye(3) + 0.05)
    assert "Where the gate sends each class" in page


def test_analyse_writes_the_page_of_several_runs(command, train):
    runs = {
        method: [train(f"{TINY['table']} train.epochs=1 method={method} seed={seed}") for seed in range(2)]
        for method in ("single", "sane")
    }
    assert "add --out DIR" in command("analyse runs/*")[2]
    code, output, _ = command("analyse runs/* --out why")
    assert code == 0 and "the gate of sane changes the accuracy" in output
    (dataset,) = json.loads(Path("why/analysis.json").read_text())["datasets"]
    for method in dataset["methods"]:
        recorded = np.mean([run.folder.finished()["metrics"]["test"]["brier"] for run in runs[method["name"]]])
        assert method["terms"]["squared_error"] == pytest.approx(recorded)
    assert all(Path(f"why/{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("members", "gate"))
