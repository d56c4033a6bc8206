"""The mixture of experts, the diversified ensemble, the diversity loss and the oracle."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ensembles.methods.diversified import DiversifiedLoss
from ensembles.methods.diversity_loss import DiverseMembers, diversity
from ensembles.methods.moe import MixtureLoss
from ensembles.methods.oracle_specialists import SpecialistLoss
from ensembles.methods.shared.joint import agreement
from tests.support import TINY, prepared


def untrained(*overrides):
    _, ensemble, training = prepared(TINY["table"], "K=3", *overrides)
    batch = training.train.batch(np.arange(64))
    return ensemble, training, batch


def cross_entropies(ensemble, batch):
    return torch.stack([F.cross_entropy(m(batch.inputs), batch.labels, reduction="none") for m in ensemble.members], 1)


def test_moe_predicts_what_it_trains_and_one_loss_reaches_everything():
    ensemble, training, batch = untrained("method=moe")
    gate = ensemble.gate(batch.inputs).softmax(1)
    logits = sum(gate[:, k, None] * expert(batch.inputs) for k, expert in enumerate(ensemble.members))
    loss = MixtureLoss(ensemble, 1e-3).loss(batch, 0)
    torch.testing.assert_close(loss, F.cross_entropy(logits, batch.labels))
    loss.backward()
    assert all(parameter.grad.abs().max() > 0 for parameter in ensemble.parameters())
    np.testing.assert_allclose(
        training.predict(ensemble, training.train)["probs"], logits.softmax(1).detach(), atol=1e-6
    )


def test_agreement_is_the_mean_over_pairs():
    probs = torch.tensor([[[1.0, 0.0], [0.5, 0.5], [0.2, 0.8]]])
    assert agreement(probs).item() == pytest.approx((0.5 + 0.2 + 0.5) / 3)


def test_diversity_is_0_for_twins_and_2_for_opposites():
    assert diversity(torch.tensor([[[1.0, 0.0], [1.0, 0.0]]])) == 0
    assert diversity(torch.tensor([[[1.0, 0.0], [0.0, 1.0]]])) == 2


def test_diversity_is_rewarded():
    ensemble, _, batch = untrained("method=diversity_loss K=2")
    first, second = (2 * member(batch.inputs).softmax(1)[:, 1] - 1 for member in ensemble.members)
    expected = cross_entropies(ensemble, batch).sum(1).mean() - 0.5 * (1 - (first * second).mean())
    torch.testing.assert_close(DiverseMembers(ensemble, 0.5).loss(batch, 0), expected)


def test_diversified_members_train_as_if_alone_without_the_penalty():
    ensemble, _, batch = untrained("method=diversified method.shared_trunk=false")
    DiversifiedLoss(ensemble, alpha=0).loss(batch, 0).backward()
    for member in ensemble.members:
        alone = torch.autograd.grad(member.loss(batch).mean(), list(member.parameters()))
        torch.testing.assert_close([parameter.grad for parameter in member.parameters()], list(alone))
    assert ensemble.mixing.grad.abs().max() > 0


def test_diversified_heads_share_a_trunk_and_weights_ignore_the_input(train):
    job = train(TINY["table"], "method=diversified K=3 train.epochs=3")
    assert job.result()["params"]["trainable"] == (2 * 20 + 20) + 3 * (20 * 2 + 2) + 3
    assert job.result()["marks"] == ["reconstruction"]
    weights = job.folder.predictions()["weights"]
    assert (weights == weights[0]).all() and weights[0].std() > 0


def test_oracle_weights_losses_and_votes_by_true_confidence(train):
    ensemble, _, batch = untrained("method=oracle_specialists")
    losses = cross_entropies(ensemble, batch)
    shares = (-losses).exp() / (-losses).exp().sum(1, keepdim=True)
    torch.testing.assert_close(SpecialistLoss(ensemble).loss(batch, 0), (shares * losses).sum(1).mean())

    job = train(TINY["table"], "method=oracle_specialists train.epochs=2")
    arrays = job.folder.predictions()
    true = arrays["member_probs"][np.arange(64), :, arrays["labels"]]
    np.testing.assert_allclose(arrays["weights"], true / true.sum(1, keepdims=True), atol=1e-6)
    assert job.result()["marks"] == ["oracle"]
