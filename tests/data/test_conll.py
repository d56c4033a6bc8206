import gzip

import numpy as np
import pandas as pd
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.published.conll import ENTITIES, read_conll
from ensembles.data.tagged import SentenceEncoder
from tests.support import real_data
from tests.text_support import read, sizes, write

TEXT = "-DOCSTART- -X- O\n\nAda NNP I-PER\nLee NNP I-PER\nBo NNP B-PER\n\n\n# # O\nZürich NNP I-LOC"


def count_spans(corpus, rows):
    opens = [index for index, tag in enumerate(corpus.classes) if tag[0] in "BS"]
    return np.isin(corpus.labels[rows], opens).sum()


def test_conll2003s_sentences_and_entities():
    corpus, rows = read("conll2003", real_data("conll2003"))
    assert sizes(rows) == [14_041, 3250, 3453]
    assert [count_spans(corpus, part) for part in rows.values()] == [23_499, 5942, 5648]
    assert len(corpus.classes) == 17


def test_conll2000s_sentences_and_chunks():
    corpus, rows = read("conll2000", real_data("conll2000"))
    assert sizes(rows) == [8042, 894, 2012]
    assert rows["valid"].tolist() == list(range(8042, 8936))
    assert [count_spans(corpus, part) for part in (np.arange(8936), rows["test"])] == [106_978, 23_852]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", TEXT),
        ("a.txt", TEXT.replace(" ", "\t").replace("\n", " \r\n").encode("utf-8-sig")),
        ("a.txt", TEXT.encode("cp1252")),
        ("a.txt", TEXT.encode("utf-16")),
        ("a.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    write(tmp_path, {name: content})
    assert read_conll(tmp_path / name, ENTITIES) == [
        (["Ada", "Lee", "Bo"], ["I-PER", "I-PER", "B-PER"]),
        (["#", "Zürich"], ["O", "I-LOC"]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a DT O\nb NN", ", line 2: expected 3 columns"),
        ("a\n", ", line 1: expected 2 columns"),
        ("a O\n\nb PER\n", ", line 3: 'PER' is not a tag"),
        ("a B-NP\n", ", line 1: the type of 'B-NP' is not one of PER"),
        ("-DOCSTART- O\n\n", " holds no sentences"),
    ],
)
def test_a_bad_line_is_named(tmp_path, content, message):
    write(tmp_path, {"a.txt": content})
    with pytest.raises(UserError, match=f"a.txt{message}"):
        read_conll(tmp_path / "a.txt", ENTITIES)


def test_the_original_iob1_and_the_hubs_iob2_give_the_same_corpus(tmp_path):
    write(tmp_path / "files/conll2003", dict.fromkeys(["eng.train", "eng.testa", "eng.testb"], TEXT))
    (tmp_path / "conll2003").mkdir()
    table = pd.DataFrame({"tokens": [["Ada", "Lee", "Bo"], ["#", "Zürich"]], "ner_tags": [[1, 2, 1], [0, 5]]})
    for split in ("train", "validation", "test"):
        table.to_parquet(tmp_path / f"conll2003/{split}.parquet")
    corpus = read("conll2003", tmp_path / "files")[0]
    assert [corpus.classes[tag] for tag in corpus.labels[0]] == ["B-PER", "E-PER", "S-PER"]
    assert corpus.labels[1, 2] == -1
    assert read("conll2003", tmp_path)[0].fingerprint == corpus.fingerprint


@pytest.mark.parametrize("sentence", ["not split", []])
def test_a_tagger_refuses_what_is_no_list_of_words(sentence):
    with pytest.raises(UserError, match="Sentence 2"):
        SentenceEncoder(vocabulary=("a", "b")).column(Raw([["a"], sentence]), torch.device("cpu"))
