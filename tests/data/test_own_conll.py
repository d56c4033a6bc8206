import pandas as pd
import pytest

from ensembles.data.schemes import detect_scheme, in_scheme
from ensembles.errors import UserError
from tests.own_support import corpus, save

BIOES = ["B-PER", "E-PER", "S-PER", "O", "B-LOC", "I-LOC", "E-LOC"]
WRITTEN = {
    "bioes": BIOES,
    "iob2": ["B-PER", "I-PER", "B-PER", "O", "B-LOC", "I-LOC", "I-LOC"],
    "iob1": ["I-PER", "I-PER", "B-PER", "O", "I-LOC", "I-LOC", "I-LOC"],
    "bilou": ["B-PER", "L-PER", "U-PER", "O", "B-LOC", "I-LOC", "L-LOC"],
}
WORDS = ["Ada", "Lee", "Bo", "#", "Rio", "de", "Janeiro"]
TEXT = "".join(f"{word} {tag}\n" for word, tag in zip(WORDS, WRITTEN["iob2"], strict=True))


def tags_of(found, row=0):
    return [found.classes[tag] for tag in found.labels[row] if tag >= 0]


@pytest.mark.parametrize("scheme", WRITTEN)
def test_each_scheme_is_recognised_and_written_back(scheme, tmp_path):
    text = "".join(f"{word} {tag}\n" for word, tag in zip(WORDS, WRITTEN[scheme], strict=True))
    found = corpus("conll", save(tmp_path / "a.txt", text))
    assert tags_of(found) == BIOES and found.about["scheme"] == detect_scheme([WRITTEN[scheme]]) == scheme
    assert in_scheme(BIOES, scheme) == WRITTEN[scheme]


@pytest.mark.parametrize(
    "content",
    [
        ("-DOCSTART- -X- O\n\n# sent_id = 1\n" + TEXT.replace(" ", "\tX\t")).replace("\n", "\r\r\n").encode("utf-16"),
        TEXT.replace("I-PER", "i_per").replace(" O", " o").rstrip(),
    ],
    ids=["saved on windows", "typed loosely"],
)
def test_other_ways_to_write_it_are_the_same_data(content, tmp_path):
    clean = corpus("conll", save(tmp_path / "a.txt", TEXT))
    assert corpus("conll", save(tmp_path / "b.txt", content)).fingerprint == clean.fingerprint


def test_parquet(tmp_path):
    pd.DataFrame({"tokens": [WORDS], "ner_tags": [WRITTEN["iob2"]], "id": [7]}).to_parquet(tmp_path / "a.parquet")
    found = corpus("conll", tmp_path / "a.parquet")
    assert found.raw.values == [WORDS] and tags_of(found) == BIOES


def test_parts_of_speech_from_chosen_columns_of_conll_u(tmp_path):
    rows = [("1", "In", "ADP"), ("2-3", "dunno", "_"), ("2", "New York", "PROPN"), ("3", "Bo", "PROPN")]
    text = "# text = In New York\n" + "".join(f"{a}\t{b}\t_\t{c}" + "\t_" * 6 + "\n" for a, b, c in rows)
    found = corpus("conll", save(tmp_path / "a.conllu", text), words=2, target=4)
    assert found.raw.values == [["In", "New York", "Bo"]]
    assert in_scheme(tags_of(found), found.about["scheme"]) == ["ADP", "PROPN", "PROPN"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("Lee I-PER", "Lee"), ", line 2: expected 2 columns"),
        (TEXT.replace("Lee I-PER", "Lee PER"), ", line 2: 'PER' is not a tag"),
        ("a O\nb O\n", " has 0 types"),
        ("".join(f"a T{number}\n" for number in range(201)), " has 201 types"),
        ("a B-X\n" * 2001, ", line 1: this sentence has 2,001 words"),
        ("\n\n", " holds no sentences"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unusable_is_named(content, message, tmp_path):
    with pytest.raises(UserError, match=f"a.txt{message}"):
        corpus("conll", save(tmp_path / "a.txt", content))


def test_a_test_file_keeps_to_the_training_types(tmp_path):
    path, test = save(tmp_path / "a.txt", TEXT), save(tmp_path / "b.txt", "Oslo B-LOC\n")
    assert corpus("conll", path, test_path=test).parts["test"].tolist() == [1]
    with pytest.raises(UserError, match=r"b\.txt, line 1: the training file has no tag of the type 'ORG'"):
        corpus("conll", path, test_path=save(test, "UN B-ORG\n"))
