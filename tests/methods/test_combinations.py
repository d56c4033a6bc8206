"""SingleEns beyond text, SANE on text, and the two together."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ensembles.backbones.base import Stream
from ensembles.methods.sane_single_ens import VirtualSaneLoss
from ensembles.tasks.classification import Classification
from tests.support import TINY, config, prepared


@pytest.mark.parametrize("data", [f"{TINY['table']} backbone.depth=2", TINY["image"]])
@torch.no_grad()
def test_single_ens_adds_a_tag_and_a_vector_to_the_first_layers_features(data):
    _, ensemble, training = prepared(data, "method=single_ens K=3")
    inputs, network = training.train.batch(np.arange(5)).inputs, ensemble.eval().member.network
    features = network.embed(inputs).values.movedim(1, -1)
    for k in range(3):
        moved = (features + ensemble.tags.weight[k] + ensemble.vectors[k]).movedim(-1, 1)
        torch.testing.assert_close(ensemble(inputs).probs[:, k], network.head(network.encode(Stream(moved))).softmax(1))
    single = sum(parameter.numel() for parameter in network.parameters())
    assert ensemble.parameter_counts()["trainable"] == single + 3 * features.shape[-1]


def test_sanes_gate_on_text_gets_the_members_word_vectors_and_rate():
    overrides = "dataset=rotten backbone=tfm_glove dataset.stand_in=true budget=cpu method=sane K=2 train.lr=0.004"
    method, ensemble, _ = prepared(overrides)
    gate, member = (network.embedder.table.weight for network in (ensemble.gate.encoder, ensemble.members[0].network))
    assert gate.any() and torch.equal(gate, member)
    assert method.gate_lr == 0.004 and config("method=sane").method.gate_lr == 1e-3


def specialists(kind):
    method, ensemble, training = prepared(TINY[kind], "method=sane_single_ens K=3")
    return VirtualSaneLoss(ensemble, method.loss, method.gate_lr), training.train.batch(np.arange(8)), training


@pytest.mark.parametrize("kind", ["image", "text"])
def test_sane_single_ens_weights_single_enss_members_by_equation_2(kind):
    loss, batch, training = specialists(kind)
    virtual = prepared(TINY[kind], "method=single_ens K=3")[1].eval()
    votes, logits = loss.eval().ensemble(batch.inputs), virtual.logits(batch.inputs)
    torch.testing.assert_close(votes.probs, logits.softmax(2))
    smoothing = training.recipe.label_smoothing
    losses = [F.cross_entropy(z, batch.labels, reduction="none", label_smoothing=smoothing) for z in logits.unbind(1)]
    torch.testing.assert_close(loss.terms(batch, 0)[0], ((votes.weights + 0.12) * torch.stack(losses, 1)).sum(1).mean())
    counts = loss.ensemble.parameter_counts()
    assert counts["trainable"] - counts["gate"] == virtual.parameter_counts()["trainable"]


def test_sane_single_ens_predicts_with_its_gates_weights(monkeypatch):
    loss, batch, _ = specialists("image")
    scores = torch.tensor([1.0, 2.0, 5.0]).log()
    monkeypatch.setattr(loss.ensemble.gate, "forward", lambda features: scores.expand(len(features), -1))
    monkeypatch.setattr("ensembles.methods.shared.one_network.CPU_VALUES", 1)
    with torch.no_grad():
        weights = loss.ensemble.eval().predict(batch.inputs, Classification())["weights"]
    np.testing.assert_allclose(weights, [[1 / 8, 2 / 8, 5 / 8]] * 8, rtol=1e-6)


@pytest.mark.parametrize("term", [0, 1, 2])
def test_every_loss_trains_the_gate_and_only_the_base_loss_the_shared_network(term):
    loss, batch, training = specialists("image")
    loss.terms(batch, 0)[term].backward()
    shared, gate = (list(group.parameters) for group in loss.groups(training.recipe))
    assert len(shared) + len(gate) == len(list(loss.parameters()))
    assert all(parameter.grad.any() for parameter in gate)
    assert all((parameter.grad is not None) == (term == 0) for parameter in shared)


@torch.no_grad()
def test_the_gate_ignores_padding():
    loss, _, training = specialists("text")
    short, long = training.train.lengths.argmin(), training.train.lengths.argmax()
    alone, padded = (
        loss.eval().ensemble.logits_and_scores(training.train.batch(np.array(rows)).inputs)[1][0]
        for rows in ([short], [short, long])
    )
    torch.testing.assert_close(alone, padded, atol=1e-7, rtol=1e-4)
