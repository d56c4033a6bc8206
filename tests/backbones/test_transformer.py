import math

import numpy as np
import pytest
import torch

from ensembles.backbones.base import Stream
from ensembles.backbones.transformer import Attention, Layer, positions
from ensembles.backbones.transformer_bert import FusedLayer
from ensembles.backbones.transformer_elmo import CharacterColumn, ScalarMix
from ensembles.core.errors import UserError
from ensembles.core.examples import Shape
from ensembles.serving.model import load_model
from tests.support import config, prepared
from tests.text_support import SMALL, TINY_BERT, write, write_bert

NETWORKS = [
    "dataset=toy_text",
    "dataset=toy_tags",
    "dataset=imdb backbone=tfm_glove",
    "dataset=conll2000 backbone=tfm_glove",
    "dataset=rcv1 backbone=tfm_bert",
    "dataset=conll2003 backbone=tfm_elmo",
]
MASK = torch.tensor([[True] * 5, [True] * 3 + [False] * 2])


def torch_attention(ours):
    memory = ours.key_value.in_features
    theirs = torch.nn.MultiheadAttention(16, 2, kdim=memory, vdim=memory, batch_first=True)
    if memory == 16:
        theirs.in_proj_weight.data = torch.cat((ours.query.weight, ours.key_value.weight))
    else:
        theirs.q_proj_weight = ours.query.weight
        theirs.k_proj_weight.data, theirs.v_proj_weight.data = ours.key_value.weight.chunk(2)
    theirs.in_proj_bias.data = torch.cat((ours.query.bias, ours.key_value.bias))
    theirs.out_proj = ours.output
    return theirs


def test_a_layer_equals_torchs():
    ours, theirs = (
        Layer(config("method=single dataset=toy_text", SMALL).backbone).eval(),
        torch.nn.TransformerEncoderLayer(16, 2, 16),
    )
    theirs.self_attn = torch_attention(ours.attention)
    theirs.linear1, theirs.linear2 = ours.feed_forward[0], ours.feed_forward[-1]
    x = torch.randn(2, 5, 16)
    torch.testing.assert_close(ours(x, Stream(x, MASK)), theirs.eval()(x, src_key_padding_mask=~MASK))


def test_positions_follow_vaswani_et_al():
    expected = [math.sin(2), math.cos(2), math.sin(0.02), math.cos(0.02)]
    assert positions(torch.zeros(1, 3, 4))[2].tolist() == pytest.approx(expected)
    assert positions(torch.zeros(1, 3, 5)).shape == (3, 5)


@pytest.mark.parametrize("network", NETWORKS)
def test_scores_ignore_padding_and_every_weight_gets_a_gradient(network):
    _, ensemble, training = prepared("method=single dataset.stand_in=true dataset.limit=12", network, SMALL)
    member, split = ensemble.members[0].eval(), training.train
    batch, shortest = split.batch(np.arange(12)), split.lengths.argmin()
    alone, together = member(split.batch(np.array([shortest])).inputs)[0], member(batch.inputs)[shortest]
    assert not batch.inputs["mask"][shortest].all()
    torch.testing.assert_close(together[: len(alone)], alone)
    member.loss(batch).mean().backward()
    assert [name for name, weight in member.named_parameters() if weight.requires_grad and not weight.grad.any()] == []


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("dataset=toy_text backbone.heads=5", "backbone.heads=5 must divide"),
        ("dataset=rotten backbone.encoder=roberta-base", "needs backbone.encoder_width"),
        ("dataset=rotten backbone.drop_net=0.6", "backbone.drop_net=0.6 should be"),
        ("dataset=conll2003 backbone=tfm_bert", "Choose from: .*tfm_elmo"),
    ],
)
def test_impossible_settings_are_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        config("method=single", overrides)


def test_glove_vectors_are_loaded_and_stay_frozen(tmp_path):
    write(tmp_path, {"glove/glove.6B.50d.txt": "word1" + " 0.5" * 50})
    method, ensemble, training = prepared(
        f"method=single dataset=toy_text dataset.limit=64 train.epochs=1 data_dir={tmp_path}",
        f"backbone=tfm_glove backbone.glove=50 {SMALL}",
    )
    method.fit(ensemble, training)
    expected = [25.0 * (word == "word1") for word in training.setup.shape.vocabulary]
    assert ensemble.members[0].network.embedder.table.weight.sum(1).tolist() == expected
    assert sum(expected) == 25


def test_a_fused_layer_predicts_with_the_mean_of_its_two_attentions():
    layer = FusedLayer(config("method=single dataset=rotten", SMALL, TINY_BERT).backbone).eval()
    x, states, seen = torch.randn(2, 5, 16), torch.randn(2, 4, 8), MASK[:, 1:]
    own = torch_attention(layer.attention)(x, x, x, key_padding_mask=~MASK)[0]
    bert = torch_attention(layer.to_bert)(x, states, states, key_padding_mask=~seen)[0]
    torch.testing.assert_close(layer.attend(x, Stream(x, MASK, {"states": states, "mask": seen})), (own + bert) / 2)


@pytest.mark.parametrize("q", [0.0, 0.2, 0.5])
def test_drop_net_takes_each_attention_alone_with_chance_q(q):
    layer = FusedLayer(config(f"method=single dataset=rotten backbone.drop_net={q}", SMALL).backbone)
    torch.manual_seed(0)
    shares = torch.stack([layer.bert_share(torch.device("cpu")) for _ in range(2000)])
    found = [(shares == share).float().mean().item() for share in (0, 0.5, 1)]
    assert found == pytest.approx([q, 1 - 2 * q, q], rel=0.15)


@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_skipping_a_dropped_attention_changes_no_value_gradient_or_random_number(share, monkeypatch):
    layer = FusedLayer(config("method=single dataset=rotten", SMALL, TINY_BERT).backbone)
    monkeypatch.setattr(layer, "bert_share", lambda device: torch.tensor(share))
    x, states, seen = torch.randn(2, 5, 16), torch.randn(2, 4, 8), MASK[:, 1:]
    weights = [*layer.attention.parameters(), *layer.to_bert.parameters()]

    def in_full():
        bert = layer.dropout(layer.to_bert(x, states, seen))
        return (1 - share) * layer.dropout(layer.attention(x, x, MASK)) + share * bert

    def outcome(attend):
        torch.manual_seed(0)
        mixed = attend()
        return [mixed, *torch.autograd.grad(mixed.square().sum(), weights), torch.rand(3)]

    found = outcome(lambda: layer.attend(x, Stream(x, MASK, {"states": states, "mask": seen})))
    assert all(torch.equal(ours, full) for ours, full in zip(found, outcome(in_full), strict=True))


def test_attention_in_bfloat16_is_close_to_torchs_in_float32():
    attention, x = Attention(16, 2, 0.0), torch.randn(2, 5, 16)
    with torch.autocast("cpu", torch.bfloat16):
        found = attention(x, x, MASK)
    expected = torch_attention(attention)(x, x, x, key_padding_mask=~MASK)[0]
    torch.testing.assert_close(found.float(), expected, atol=0.02, rtol=0)


def test_a_stored_run_predicts_with_its_own_bert_and_no_other(tmp_path, train):
    write_bert(tmp_path)
    write_bert(tmp_path / "other", seed=1)
    finished = train(
        f"method=single dataset=toy_text dataset.limit=8 train.epochs=1 data_dir={tmp_path} backbone=tfm_bert",
        SMALL,
        TINY_BERT,
    )
    data = finished.config.dataset.prepare(finished.corpus, 0, torch.device("cpu"))
    texts = data.raw.take(data.splits["test"].rows).values
    found = load_model(finished.folder.path, data_dir=tmp_path).predict(texts)
    np.testing.assert_allclose(found["probs"], finished.folder.predictions()["probs"], atol=1e-3)
    with pytest.raises(UserError, match="not those that trained this run"):
        load_model(finished.folder.path, data_dir=tmp_path / "other").predict(texts)


def test_the_scalar_mix_starts_as_the_mean_and_follows_its_weights():
    mix, layers = ScalarMix(3), torch.tensor([[[3.0], [6.0], [12.0]]])
    assert mix(layers).item() == pytest.approx(7)
    mix.s.data, mix.gamma.data = torch.tensor([1.0, 1.0, 2.0]).log(), torch.tensor(2.0)
    assert mix(layers).item() == pytest.approx(2 * (3 / 4 + 6 / 4 + 12 / 2))


def test_characters_are_a_words_first_bytes_with_their_case():
    column = CharacterColumn([["x"] * 3, ["Aé", "b" * 30]], torch.device("cpu"))
    assert column.take(np.array([1]), False)["characters"].tolist() == [[[65, 195, 169] + [0] * 17, [98] * 20]]


FROZEN = {
    "google-bert/bert-large-uncased": 334_092_288,
    "google-bert/bert-base-uncased": 108_891_648,
    "elmo_1024": 93_600_848,
    "elmo_256": 13_593_296,
}
"""The released models' sizes; BERT's without its pooler."""


@pytest.mark.parametrize(
    ("cell", "words", "classes", "single", "one_kth"),
    [
        ("dataset=imdb backbone=tfm_glove", 30_002, 2, 12e6, 14e6),
        ("dataset=rotten backbone=tfm_bert", 0, 2, 400e6, 1000e6),
        ("dataset=conll2003 backbone=tfm_elmo", 21_011, 17, 100e6, 150e6),
        ("dataset=conll2000 backbone=tfm_elmo", 16_000, 45, 100e6, 150e6),
    ],
)
def test_sizes_are_within_15_percent_of_tables_1_and_2(cell, words, classes, single, one_kth):
    """The paper counts the frozen encoder, and counts it once for each member."""
    for method, members, published in (("single", 1, single), ("one_kth_table6", 9, one_kth)):
        settings = config(f"method={method}", cell)
        with torch.device("meta"):
            network = settings.backbone.build(
                Shape(kind=settings.dataset.kind, classes=(), vocabulary=("",) * words), classes
            )
        own = sum(parameter.numel() for parameter in network.parameters())
        assert members == settings.K
        assert members * (own + FROZEN.get(getattr(settings.backbone, "encoder", None), 0)) == pytest.approx(
            published, rel=0.15
        )


def test_on_cuda_heads_are_padded_for_the_fused_kernel_and_cudnn_is_left_out(monkeypatch):
    attention, x = Attention(50, 2, dropout=0.0), torch.randn(2, 5, 50, requires_grad=True)
    expected, calls, attend = attention(x, x, MASK), [], torch.nn.functional.scaled_dot_product_attention

    def watched(query, *rest, **options):
        calls.append((query.shape[3], torch.backends.cuda.cudnn_sdp_enabled()))
        return attend(query, *rest, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    found = attention(x, x, MASK)
    assert calls == [(32, False)]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), x) for each in (found, expected)))
