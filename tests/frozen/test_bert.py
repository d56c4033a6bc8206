import shutil

import huggingface_hub
import pytest
import safetensors.torch
import torch

from ensembles.core.errors import MissingData, UserError
from ensembles.frozen.bert import PieceEncoder, WordEncoder, load_bert
from ensembles.store.resources import Resources
from tests.text_support import PIECES, write_bert

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The model as transformers built it, and as we load it."""
    folder = tmp_path_factory.mktemp("data")
    return write_bert(folder), load_bert("local/tiny", 8, Resources(folder))


@torch.no_grad()
def states(model, pieces):
    """[T, layers, width], without the embedding layer."""
    ids = torch.tensor([[PIECES.index(piece) for piece in f"[CLS] {pieces} [SEP]".split()]])
    return torch.stack(model(ids, output_hidden_states=True).hidden_states[1:], dim=2)[0]


def test_texts_get_the_last_layer_whatever_their_batch(saved):
    model, bert = saved
    texts, encoder = ["The cats sat.", "", "mat " * 30], PieceEncoder(bert, max_pieces=512)
    assert encoder.lengths(texts).tolist() == [7, 2, 12]
    for found, pieces in zip(encoder.encode(texts, CPU), ["the cat ##s sat .", "", "mat " * 10], strict=True):
        torch.testing.assert_close(found, states(model, pieces)[:, -1])


def test_a_word_gets_the_mean_of_its_pieces(saved):
    model, bert = saved
    found, _ = WordEncoder(bert, 3).encode([["the", "matters", "sat"], ["on"] * 9], CPU)
    expected = states(model, "the mat ##ter ##s sat")
    torch.testing.assert_close(found, torch.stack([expected[1], expected[2:5].mean(0), expected[5]]))


def test_a_word_without_pieces_is_read_as_unknown(saved):
    model, bert = saved
    (found,) = WordEncoder(bert, 3).encode([["cat", "\u200b", "sat"]], CPU)
    torch.testing.assert_close(found, states(model, "cat [UNK] sat")[1:-1])


def test_words_beyond_the_length_limit_are_read_in_a_new_window(saved):
    model, bert = saved
    (found,) = WordEncoder(bert, 3).encode([["the"] * 9 + ["cats", "sat", "." * 40]], CPU)
    assert len(found) == 12
    torch.testing.assert_close(found[10], states(model, "cat ##s sat")[3])


def test_the_reference_follows_the_weights_and_leaves_out_the_pooler(saved, tmp_path):
    model, bert = saved
    assert bert.reference.parameters == model.num_parameters() - (8 * 8 + 8)
    for seed in (0, 1):
        write_bert(tmp_path / str(seed), seed)
        copy = load_bert("local/tiny", 8, Resources(tmp_path / str(seed)))
        assert (copy.reference.checksum == bert.reference.checksum) == (seed == 0)


def test_a_wrong_width_is_refused_with_the_right_one(saved):
    with pytest.raises(UserError, match=r"backbone\.encoder_width=8"):
        load_bert("local/tiny", 768, Resources(saved[1].folder.parents[1]))


def test_missing_weights_are_not_made_up(tmp_path):
    weights = write_bert(tmp_path).state_dict()
    del weights["encoder.layer.1.output.dense.weight"]
    safetensors.torch.save_file(weights, tmp_path / "pretrained/tiny/model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match=r"lack encoder\.layer\.1\.output\.dense\.weight"):
        load_bert("local/tiny", 8, Resources(tmp_path))


def test_without_a_copy_or_a_network_it_says_which_files_go_where(tmp_path, monkeypatch):
    def unreachable(url, timeout):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", unreachable)
    with pytest.raises(MissingData, match=r"model\.safetensors") as caught:
        load_bert("local/absent", 8, Resources(tmp_path))
    assert str(tmp_path / "pretrained" / "absent") in str(caught.value)


def test_a_cased_vocabulary_keeps_its_capitals_without_a_tokenizer_config(saved, tmp_path):
    def encoder(name, settings):
        shutil.copytree(saved[1].folder, folder := tmp_path / name / "pretrained/tiny")
        (folder / "vocab.txt").write_text("\n".join(PIECES).replace("mat", "Cat") + "\n")
        if settings:
            (folder / "tokenizer_config.json").write_text(settings)
        return PieceEncoder(load_bert("local/tiny", 8, Resources(tmp_path / name)), 12)

    bare, cased = encoder("bare", ""), encoder("cased", '{"do_lower_case": false}')
    lowered = encoder("lowered", '{"do_lower_case": true}')
    for each, pieces in ((bare, "mat cat"), (cased, "mat cat"), (lowered, "cat cat")):  # "Cat" has the id of "mat".
        torch.testing.assert_close(each.encode(["Cat cat"], CPU)[0], states(saved[0], pieces)[:, -1])
    assert len({each.reference.checksum for each in (bare, cased, lowered)}) == 3 and bare.view != lowered.view
    # The first release gave all three the plain checksum, and lower-cased for two of them.
    assert (lowered.reference.released_checksum, bare.reference.released_checksum) == (cased.reference.checksum, "")
