import json
import shutil

import numpy as np
import pytest
import torch

from ensembles.core.errors import MissingData, UserError
from ensembles.frozen import elmo as elmo_module
from ensembles.frozen.elmo import SENTENCE_END, SENTENCE_START, load_elmo
from ensembles.serving.model import load_model
from ensembles.store.resources import Resources
from tests.text_support import SMALL, reference

h5py = pytest.importorskip("h5py")
CPU = torch.device("cpu")


@pytest.fixture
def folder(tmp_path):
    """AllenNLP's test model, under the name elmo_test."""
    (tmp_path / "elmo").mkdir()
    shutil.copyfile(reference("elmo/options.json"), tmp_path / "elmo/elmo_test_options.json")
    shutil.copyfile(reference("elmo/lm_weights.hdf5"), tmp_path / "elmo/elmo_test_weights.hdf5")
    return tmp_path / "elmo"


@pytest.fixture
def elmo(folder):
    return load_elmo("elmo_test", 32, Resources(folder.parent))


def test_the_top_layer_matches_allennlp(elmo):
    """Only the reference's first batch starts from a zero state."""
    sentences = [group[0].split() for group in json.loads(reference("elmo/sentences.json").read_text())]
    for number, layers in enumerate(elmo.encode(sentences, CPU)):
        with h5py.File(reference(f"elmo/lm_embeddings_{number}.hdf5")) as file:
            np.testing.assert_allclose(layers[:, 2], np.concatenate(file["0"][()], axis=1), atol=1e-5, rtol=0)


def test_the_word_vectors_match_allennlp(elmo):
    markers = {"<S>": [SENTENCE_START], "</S>": [SENTENCE_END]}
    words = reference("elmo/vocab_test.txt").read_text(encoding="utf-8").strip().split("\n")
    with h5py.File(reference("elmo/elmo_token_embeddings.hdf5")) as file:
        expected = file["embedding"][()]
    found = elmo.embed([markers.get(word, word.encode()) for word in words])
    np.testing.assert_allclose(found, expected[: len(words)], atol=1e-5, rtol=0)


def test_a_sentence_does_not_depend_on_its_batch(elmo):
    short = ["Naïve", "x" * 80]
    (alone,), (_, beside) = elmo.encode([short], CPU), elmo.encode([["a"] * 9, short], CPU)
    torch.testing.assert_close(alone, beside)
    torch.testing.assert_close(alone[:, 0], elmo.embed(["Naïve".encode(), b"x" * 48]).repeat(1, 2))


def test_a_wrong_width_is_refused_with_the_right_one(folder):
    with pytest.raises(UserError, match=r"backbone\.encoder_width=32"):
        load_elmo("elmo_test", 1024, Resources(folder.parent))


def test_a_truncated_file_is_named(folder):
    path = folder / "elmo_test_weights.hdf5"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"Cannot read .*elmo_test_weights\.hdf5"):
        load_elmo("elmo_test", 32, Resources(folder.parent))


def test_another_models_options_are_refused(folder):
    shutil.copyfile(reference("elmo/elmo_2x1024_128_2048cnn_1xhighway_options.json"), folder / "elmo_test_options.json")
    with pytest.raises(UserError, match="does not hold the model"):
        load_elmo("elmo_test", 256, Resources(folder.parent))


def test_without_a_copy_or_a_server_it_says_which_files_go_where(tmp_path, monkeypatch):
    monkeypatch.setattr(elmo_module, "URL", "http://127.0.0.1:9")
    with pytest.raises(MissingData, match=r"elmo_2x4096_512_2048cnn_2xhighway_weights\.hdf5 in .*backbone\.encoder="):
        load_elmo("elmo_1024", 1024, Resources(tmp_path))


def test_a_tagger_trains_on_it_and_predicts_without_glove(folder, train):
    glove = folder.parent / "glove"
    glove.mkdir()
    (glove / "glove.6B.50d.txt").write_text("word1" + " 0.5" * 50)
    finished = train(
        f"method=single dataset=toy_tags dataset.limit=8 train.epochs=1 data_dir={folder.parent} backbone=tfm_elmo",
        f"backbone.encoder=elmo_test backbone.encoder_width=32 {SMALL}",
    )
    assert finished.folder.record()["pretrained"][0]["name"] == "elmo_test"
    (glove / "glove.6B.50d.txt").write_text("unreadable")
    settings = finished.config
    data = settings.dataset.prepare(finished.corpus, settings.seed, CPU)
    found = load_model(finished.folder.path, data_dir=folder.parent).predict(
        data.raw.take(data.splits["test"].rows).values
    )
    np.testing.assert_allclose(found["probs"], finished.folder.predictions()["probs"], atol=1e-3)
