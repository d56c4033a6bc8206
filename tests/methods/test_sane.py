import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from ensembles.core.choices import names
from ensembles.core.seeding import seeded
from ensembles.experiments.tables.views import mixed_logits
from ensembles.methods.sane import AttentionGate, SaneLoss, base_loss, confidence_loss, ensemble_loss, true_confidence
from ensembles.methods.shared.simple_gate import SimpleGate
from tests.support import TINY, config, prepared

LN = math.log


class Given(nn.Module):
    def forward(self, inputs):
        return inputs["x"]


def gate(members=3):
    with seeded("gate"):
        return AttentionGate(Given(), members, width=10, heads=5), {"x": 3 * torch.randn(4, 10)}


@pytest.mark.parametrize(("T", "floor"), [(1, 0.12), (200, 0.019053), (74_400, 0.009822)])
def test_eq2_by_hand(T, floor):
    losses, w = torch.tensor([[1.0, 3.0], [2.0, 0.0]]), torch.tensor([[0.75, 0.25], [0.5, 0.5]])
    assert base_loss(losses, w, 0.12, T).item() == pytest.approx((1.5 + 1.0 + 6 * floor) / 2, abs=1e-5)


def test_eq3_by_hand():
    expected = -(0.6 * LN(0.5) + 0.4 * LN(0.5) + 0.3 * LN(0.3) + 0.7 * LN(0.7) + 0.1 * LN(0.2) + 0.9 * LN(0.8))
    scores = torch.tensor([[0.5, 0.3, 0.2]]).log() + 7
    assert confidence_loss(scores, torch.tensor([[0.6, 0.3, 0.1]])).item() == pytest.approx(expected, abs=1e-5)


def test_eq3_pulls_a_saturated_gate_back():
    scores = torch.tensor([[200.0, -200.0]], requires_grad=True)
    confidence_loss(scores, torch.tensor([[0.5, 0.5]])).backward()
    torch.testing.assert_close(scores.grad, torch.tensor([[1.0, -1.0]]))


def test_eq3_is_zero_for_one_member():
    scores = torch.ones(2, 1, requires_grad=True)
    loss = confidence_loss(scores, torch.ones(2, 1))
    loss.backward()
    assert loss.item() == 0 and scores.grad.isfinite().all()


@pytest.mark.parametrize("tau_e", [0, 0.01, 5])
def test_eq4_by_hand_whatever_tau_e(tau_e):
    first = math.e / (math.e + 1)  # softmax of w = (1, 0)
    logits = torch.tensor([[[2.0, 0.0], [0.0, 1.0]]])
    expected = LN(1 + math.exp((1 - first) - 2 * first))
    loss = ensemble_loss(logits, torch.tensor([[1.0, 0.0]]), torch.tensor([0]), tau_e, T=9)
    assert loss.item() == pytest.approx(expected, abs=1e-6)


def test_true_confidence_is_normalised_and_constant():
    logits = torch.tensor([[[0.1, 0.9], [0.7, 0.3]]]).log().requires_grad_()
    o = true_confidence(logits, torch.tensor([1]))
    torch.testing.assert_close(o, torch.tensor([[0.75, 0.25]]))
    assert not o.requires_grad


def test_gate_matches_a_loop_over_heads():
    module, inputs = gate()
    p = {name: value.detach().numpy() for name, value in module.named_parameters()}
    for e, scores in zip(inputs["x"].numpy(), module(inputs).detach().numpy(), strict=True):
        key, value = p["key.weight"] @ e + p["key.bias"], p["value.weight"] @ e + p["value.bias"]
        expected = np.zeros(3)
        for head in (slice(i, i + 2) for i in range(0, 10, 2)):
            match = np.exp([(p["query.weight"] @ anchor)[head] @ key[head] / math.sqrt(5) for anchor in p["anchors"]])
            expected += match / match.sum() * (value[head] @ p["scale_transfer.weight"][0, head])
        np.testing.assert_allclose(scores, expected, atol=1e-5)


@torch.no_grad()
def test_weights_follow_their_anchors():
    module, inputs = gate()
    before = module(inputs).softmax(1)
    module.anchors.copy_(module.anchors[[2, 0, 1]])
    torch.testing.assert_close(module(inputs).softmax(1), before[:, [2, 0, 1]])
    module.anchors.copy_(module.anchors[[0, 0, 0]])
    torch.testing.assert_close(module(inputs).softmax(1), torch.full((4, 3), 1 / 3))


def objective(*overrides):
    method, ensemble, training = prepared(TINY["table"], "method=sane K=3", *overrides)
    return SaneLoss(ensemble, method.loss, method.gate_lr), training.train.batch(np.arange(32)), training


@pytest.mark.parametrize(
    ("overrides", "term", "reaches_members"),
    [("", 0, True), ("", 1, False), ("", 2, False), ("loss=attached", 2, True)],
)
def test_what_each_loss_reaches(overrides, term, reaches_members):
    loss, batch, _ = objective(overrides)
    loss.terms(batch, 0)[term].backward()
    for name, parameter in loss.ensemble.named_parameters():
        if name.startswith("gate") or reaches_members:
            assert parameter.grad.abs().max() > 1e-8, name
        else:
            assert parameter.grad is None, name


def test_eq5_weights_the_terms_and_the_first_step_is_T_1():
    loss, batch, _ = objective("loss.s_b=2 loss.s_c=3 loss.s_e=5")
    l_b, l_c, l_e = loss.terms(batch, 0)
    torch.testing.assert_close(loss.loss(batch, 0), 2 * l_b + 3 * l_c + 5 * l_e)
    losses = torch.stack([member.loss(batch) for member in loss.ensemble.members], dim=1)
    torch.testing.assert_close(l_b, ((loss.ensemble.weights(batch.inputs) + 0.12) * losses).sum(1).mean())


def test_the_gate_has_its_own_rate():
    loss, _, training = objective("method.gate_lr=0.003 train.lr=0.5")
    groups = loss.groups(training.recipe)
    assert [group.recipe.lr for group in groups] == [0.5, 0.5, 0.5, 0.003]
    assert sorted(id(p) for group in groups for p in group.parameters) == sorted(map(id, loss.parameters()))


@pytest.mark.parametrize(("loss", "same"), [("full_step", True), ("full", False)])
def test_under_a_flat_gate_the_full_step_makes_the_first_member_the_single_model(loss, same, train, monkeypatch):
    """Images train with SGD, which unlike Adam notices a loss of the wrong scale."""
    forward = AttentionGate.forward
    monkeypatch.setattr(AttentionGate, "forward", lambda self, inputs: 0 * forward(self, inputs))
    sane, single = (
        train(TINY["image"], "train.epochs=2 train.select=last", method).folder.predictions()
        for method in (f"method=sane K=2 loss={loss}", "method=single")
    )
    assert np.allclose(sane["member_probs"][:, 0], single["probs"], atol=1e-4) == same
    assert np.abs(sane["member_probs"][:, 1] - single["probs"]).max() > 1e-2


def test_one_softmax_and_the_raw_confidence_by_hand(monkeypatch):
    """Two members give the true class 0.8 and 0.5, under the weights 0.75 and 0.25."""
    loss, batch, _ = objective("loss.softmaxes=1 loss.confidence=raw")
    logits, scores = torch.tensor([[[0.8, 0.2], [0.5, 0.5]]]).log(), torch.tensor([[0.75, 0.25]]).log()
    monkeypatch.setattr(loss, "outputs", lambda _: (logits, torch.zeros(1, 2), scores))
    _, l_c, l_e = loss.terms(replace(batch, labels=torch.tensor([0])), 0)
    assert l_c.item() == pytest.approx(-(0.8 * LN(0.75) + 0.2 * LN(0.25) + 0.5 * LN(0.25) + 0.5 * LN(0.75)), abs=1e-5)
    assert l_e.item() == pytest.approx(LN(1 + 4**-0.75), abs=1e-5)


def test_simples_gate_by_hand():
    simple = SimpleGate(Given(), members=2, width=2)
    with torch.no_grad():
        simple.anchors.zero_()[:, :2] = torch.tensor([[1.0, -1.0], [0.0, 2.0]])
        simple.projection.weight.copy_(torch.eye(2, 1000))
        simple.output.weight.copy_(torch.tensor([[1.0, 0.0], [0.0, -1.0]]))
        simple.projection.bias.zero_(), simple.output.bias.zero_()
    # The products with the anchors are (3, 2) and (0, 600).
    scores = simple({"x": torch.tensor([[3.0, 1.0], [-5.0, 300.0]])})
    s = np.log1p(np.exp([3.0, -2.0]))
    np.testing.assert_allclose(scores[0].softmax(0).detach(), s / s.sum(), atol=1e-6)
    np.testing.assert_allclose(scores[1].detach(), [LN(LN(2)), -600], atol=1e-6)


def test_mixed_logits_change_the_prediction_alone_and_equal_the_tables_view_of_the_plain_run(train):
    plain, mixed = (
        train(TINY["table"], f"method=sane train.epochs=2 train.select=last method.mix={mix}").folder.predictions()
        for mix in ("probabilities", "logits")
    )
    np.testing.assert_allclose(mixed["member_probs"], plain["member_probs"], atol=1e-6)
    geometric = np.prod(plain["member_probs"] ** plain["weights"][..., None], axis=1)
    np.testing.assert_allclose(mixed["probs"], geometric / geometric.sum(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(np.exp(mixed_logits(plain)), geometric, atol=1e-5)


def test_figure_2_has_eight_different_settings():
    settings = {config(f"loss={name}").loss for name in names("loss") if name != "full_step"}
    assert len(settings) == 8
    assert sum(each.s_b == 0 for each in settings) == 2  # "the two settings without it"


def test_specialists_beat_independent_members_on_the_checkerboard(train):
    sane, independent = (train(f"dataset=checkerboard method={name}") for name in ("sane", "deep_ensemble"))
    assert sane.result()["metrics"]["test"]["accuracy"] > independent.result()["metrics"]["test"]["accuracy"] + 0.05
    assert sane.folder.predictions()["weights"][:, 0].std() > 0.1
