"""What the tests of text and tagging share."""

import os
from pathlib import Path

import pytest
import torch

from ensembles.store.resources import Resources
from tests.support import ROOT, config

SMALL = "backbone.width=16 backbone.heads=2 backbone.depth=2 backbone.feed_forward=16"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", "on", "mat", "##s", "##ter", "."]
TINY_BERT = "backbone.encoder=local/tiny backbone.encoder_width=8"


def reference(name):
    """Another implementation's outputs, from the folder `reference` beside the data folder."""
    path = Path(os.environ.get("ENSEMBLES_DATA", ROOT / "data")).resolve().parent / "reference" / name
    if not path.exists():
        pytest.skip(f"needs reference/{name} beside ENSEMBLES_DATA")
    return path


def write_bert(data_dir, seed=0):
    """Save a random BERT of three layers, width 8 and 12 positions as the encoder local/tiny, and return it."""
    transformers = pytest.importorskip("transformers")
    settings = transformers.BertConfig(
        vocab_size=len(PIECES),
        hidden_size=8,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=12,
        initializer_range=0.5,
    )
    torch.manual_seed(seed)
    model, folder = transformers.BertModel(settings).eval(), data_dir / "pretrained" / "tiny"
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    return model


def read(name, data_dir):
    """A data set's corpus, and its split for seed 0."""
    dataset = config(f"method=single dataset={name}").dataset
    corpus = dataset.corpus(Resources(data_dir))
    return corpus, dataset.split(corpus, 0)


def write(folder, files):
    """Write text or bytes under the given relative names."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def sizes(rows):
    """The sizes of train, valid and test, which must not overlap."""
    parts = [rows[part].tolist() for part in ("train", "valid", "test")]
    assert len(set().union(*parts)) == sum(map(len, parts))
    return [len(part) for part in parts]
