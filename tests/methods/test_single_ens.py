from dataclasses import replace

import numpy as np
import pytest
import torch

from ensembles.backbones.base import Stream
from ensembles.core.errors import UserError
from ensembles.methods.single_ens import InflatedLoss, tagged, untagged
from ensembles.tasks.base import Votes
from tests.support import TINY, config, prepared


def virtual(*overrides, kind="text"):
    """An untrained ensemble of three virtual members, and a batch for it."""
    _, ensemble, training = prepared(TINY[kind], "method=single_ens K=3", *overrides)
    return ensemble, training.train.batch(np.arange(4))


def test_equation_2():
    words = Stream(torch.tensor([[[1.0, 2.0], [3.0, 4.0]]]), torch.tensor([[True, False]]))
    stream = tagged(words, tag=torch.tensor([[7.0, 8.0]]), vector=torch.tensor([[10.0, 20.0]]))
    assert stream.values.tolist() == [[[7, 8], [11, 22], [13, 24]]]
    assert stream.mask.tolist() == [[True, True, False]]
    assert untagged(stream).values.tolist() == [[[11, 22], [13, 24]]]
    assert untagged(stream).mask.tolist() == [[True, False]]


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_k_tags_are_all_that_is_added_and_the_vectors_stay_orthogonal_and_fixed(kind):
    method, ensemble, training = prepared(TINY[kind], "method=single_ens K=9 method.scale=3 train.epochs=2")
    single = prepared(TINY[kind], "method=single")[1]
    added = ensemble.parameter_counts()["trainable"] - single.parameter_counts()["trainable"]
    assert added == 9 * training.setup.backbone.width

    vectors, tags = ensemble.vectors.clone(), ensemble.tags.weight.clone()
    method.fit(ensemble, training)
    assert torch.equal(ensemble.vectors, vectors)
    torch.testing.assert_close(vectors @ vectors.T, 9 * torch.eye(9))
    assert (ensemble.tags.weight != tags).any(1).all()
    outputs = torch.from_numpy(training.predict(ensemble, training.valid)["member_probs"])
    assert torch.pdist(outputs.transpose(0, 1).flatten(1)).min() > 1e-3


@pytest.mark.parametrize(("place", "before", "after"), [("embedding", 1, 0), ("hidden", 0, 1), ("both", 1, 1)])
def test_table_4_adds_the_vector_where_it_is_asked_to(place, before, after):
    ensemble, batch = virtual(f"method.add_to={place}")
    network, o = ensemble.eval().member.network, ensemble.vectors[2]
    words = network.embed(batch.inputs)
    values = torch.cat((ensemble.tags.weight[2].expand(4, 1, -1), words.values + before * o), dim=1)
    hidden = network.encode(Stream(values, torch.cat((words.mask[:, :1], words.mask), dim=1))).values[:, 1:]
    expected = network.head(replace(words, values=hidden + after * o)).softmax(1)
    torch.testing.assert_close(ensemble(batch.inputs).probs[:, 2], expected)


BERT = "dataset=rotten dataset.stand_in=true budget=smoke backbone.width=16 backbone.depth=1 backbone.feed_forward=8"


@pytest.mark.parametrize("data", [TINY["text"], TINY["tags"], BERT])
@torch.no_grad()
def test_one_pass_equals_a_loop_over_the_members_whatever_the_memory_bound(data, monkeypatch):
    _, ensemble, training = prepared(data, "method=single_ens K=3")
    inputs, task = training.train.batch(np.arange(7)).inputs, training.setup.task
    network, likelihood = ensemble.eval().member.network, ensemble.member.likelihood
    votes = []
    for tag, vector in zip(ensemble.tags.weight, ensemble.vectors, strict=True):
        stream = tagged(network.embed(inputs), tag.expand(7, -1), vector.expand(7, -1))
        votes.append(likelihood.vote(network.head(untagged(network.encode(stream))), inputs))
    expected = task.combine(Votes.stack(votes), inputs)

    passes = []
    network.layers[0].register_forward_pre_hook(lambda _, arguments: passes.append(len(arguments[0])))
    input_copies = 1 if data == BERT else 3
    one_example = input_copies * inputs["x"][0].numel() + 3 * inputs["mask"].shape[1] * network.embedding_width
    for bound, rows in ((7 * one_example, [21]), (3 * one_example, [9, 9, 3]), (1, [3] * 7)):
        monkeypatch.setattr("ensembles.methods.shared.one_network.CPU_VALUES", bound)
        passes.clear()
        found = ensemble.predict(inputs, task)
        assert passes == rows and found.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_allclose(found[name], array, atol=1e-6, err_msg=name)


@torch.no_grad()
def test_berts_states_become_keys_and_values_once_for_all_members():
    _, ensemble, training = prepared(BERT, "method=single_ens K=3")
    examples = []
    for layer in ensemble.member.network.layers:
        layer.to_bert.key_value.register_forward_pre_hook(lambda _, arguments: examples.append(len(arguments[0])))
    logits = ensemble.eval().logits(training.train.batch(np.arange(7)).inputs)
    assert logits.shape[:2] == (7, 3)
    assert set(examples) == {7}


def test_tags_only_adds_no_vector_and_its_members_still_differ():
    ensemble, batch = virtual("method.vectors=none")
    assert not ensemble.offsets(torch.arange(3)).any()
    probs = ensemble.eval()(batch.inputs).probs
    assert not torch.allclose(probs[:, 0], probs[:, 1])


@pytest.mark.parametrize("vectors", ["fixed", "none"])
def test_each_virtual_member_learns_from_its_own_subset(vectors, monkeypatch):
    """Member k is shown class k alone, so it should answer k whatever the text."""
    overrides = f"method=single_ens K=2 method.vectors={vectors} train.epochs=40 train.lr=0.01 train.select=last"
    method, ensemble, training = prepared(TINY["text"], overrides, "train.patience=null")
    labels = training.train.labels.numpy()
    monkeypatch.setattr(type(training), "sample", lambda _, sampling, k: np.flatnonzero(labels == k))
    method.fit(ensemble, training)
    answers = training.predict(ensemble, training.valid)["member_probs"].argmax(2)
    assert (answers == [0, 1]).all()


def test_an_epoch_holds_every_sentence_once(monkeypatch):
    method, ensemble, training = prepared(TINY["tags"], "method=single_ens K=3 train.epochs=1")
    seen, loss = [], InflatedLoss.loss
    monkeypatch.setattr(
        InflatedLoss, "loss", lambda self, batch, step: (seen.extend(batch.index), loss(self, batch, step))[1]
    )
    method.fit(ensemble, training)
    assert sorted(seen) == list(range(48))


def test_shuffling_pairs_tags_and_vectors_anew_at_every_training_step():
    ensemble, _ = virtual("method.vectors=shuffled")
    torch.manual_seed(0)
    k = torch.tensor([0, 1, 2, 0])
    pairings = {tuple((ensemble.offsets(k) @ ensemble.vectors.T).argmax(1).tolist()) for _ in range(100)}
    assert len(pairings) == 6
    assert all(sorted(pairing[:3]) == [0, 1, 2] and pairing[3] == pairing[0] for pairing in pairings)
    assert torch.equal(ensemble.eval().offsets(k), ensemble.vectors[k])


def test_noise_is_new_for_every_sentence_and_absent_from_predictions():
    ensemble, _ = virtual("method.vectors=noise method.scale=5")
    k = torch.zeros(4, dtype=torch.long)
    noise = torch.cat((ensemble.offsets(k), ensemble.offsets(k)))
    torch.testing.assert_close(noise.norm(dim=1), torch.full((8,), 5.0))
    assert torch.pdist(noise).min() > 1
    assert not ensemble.eval().offsets(k).any()


def test_the_scale_does_not_multiply_runs_that_have_no_vectors():
    def settings(vectors):
        return [
            config(f"method=single_ens dataset=toy_text method.vectors={vectors} method.scale={s}").setting()
            for s in (1, 3)
        ]

    assert settings("none")[0] == settings("none")[1]
    assert settings("fixed")[0] != settings("fixed")[1]


@pytest.mark.parametrize(
    ("dataset", "sampling"),
    [("imdb", "bootstrap"), ("rcv1", "bootstrap"), ("conll2003", "normal"), ("conll2000", "normal")],
)
def test_defaults_are_the_papers(dataset, sampling):
    method = config(f"method=single_ens dataset={dataset}").method
    assert (method.K, method.scale, method.sampling) == (9, 1, sampling)


def test_more_vectors_than_dimensions_are_refused():
    with pytest.raises(UserError, match="Choose K up to 32"):
        prepared(TINY["text"], "method=single_ens K=33")


@pytest.mark.parametrize("method", ["single", "single_ens"])
def test_the_record_gives_the_best_step_in_epochs_of_the_uninflated_data(train, method):
    finished = train(TINY["text"], f"method={method} train.epochs=30 train.patience=2")
    (stage,) = finished.folder.record()["cost"]["stages"]
    assert stage["best_step"] % 3 == 0
    assert stage["steps"] == stage["best_step"] + 2 * 3
