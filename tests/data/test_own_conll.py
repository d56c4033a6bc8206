import json

import pandas as pd
import pytest

from ensembles.core.errors import UserError
from ensembles.core.spans import spans
from ensembles.data.readers.schemes import detect_scheme, in_scheme
from tests.own_support import corpus, save, sentences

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
        ("a X-ORG\nb Y-ORG\n", ", line 1: 'X-ORG' is not a tag of a known scheme"),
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


@pytest.mark.parametrize(
    "written",
    [
        "B-PER E-PER S-PER O B-LOC M-LOC E-LOC",
        "B-PER E-PER W-PER O B-LOC M-LOC E-LOC",
        "I-PER E-PER E-PER O I-LOC I-LOC E-LOC",
        "PER-B PER-I PER-B O LOC-B LOC-I LOC-I",
        "B I B O B I I",
        "B E S O B M E",
    ],
)
def test_other_schemes_give_the_same_spans_and_are_written_back(written, tmp_path):
    text = "".join(f"{word} {tag}\n" for word, tag in zip(WORDS, written.split(), strict=True))
    found = corpus("conll", save(tmp_path / "a.txt", text))
    assert [span[:2] for span in spans(tags_of(found))] == [(0, 2), (2, 3), (4, 7)]
    assert in_scheme(tags_of(found), found.about["scheme"], found.about.get("form", "B-X")) == written.split()


def test_types_without_prefixes_are_spans_among_many_o_and_else_single_words(tmp_path):
    path = save(tmp_path / "a.txt", "Ada PER\nLee PER\nis O\nnot O\nhere O\n")
    assert tags_of(corpus("conll", path)) == ["B-PER", "E-PER", "O", "O", "O"]
    plain = corpus("conll", path, scheme="plain")
    assert tags_of(plain)[:2] == ["S-PER", "S-PER"] and "is no span F1" in "".join(plain.notes)


def test_tags_that_are_numbers_need_their_names(tmp_path):
    pd.DataFrame({"tokens": [WORDS], "ner_tags": [[1, 2, 1, 0, 3, 4, 4]]}).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(UserError, match=r"are numbers.*dataset\.tags="):
        corpus("conll", path)
    names = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    assert tags_of(corpus("conll", path, tags=names)) == BIOES
    with pytest.raises(UserError, match=r"row 1: dataset\.tags names the tags 0 to 3, but not '4'"):
        corpus("conll", path, tags=names[:4])


def test_json_lines(tmp_path):
    path = save(tmp_path / "a.jsonl", json.dumps({"tokens": WORDS, "tags": WRITTEN["iob2"]}))
    assert tags_of(corpus("conll", path)) == BIOES


def test_conll_u_needs_no_settings_and_may_hold_any_comment(tmp_path):
    rows = [("1", "10 000", "NUM"), ("1.1", "are", "AUX"), ("2", "#", "SYM")]
    sentence = "".join(f"{a}\t{b}\t_\t{c}" + "\t_" * 6 + "\n" for a, b, c in rows)
    text = f"# newdoc\n{sentence}\n# one two three four five six seven eight nine\n#remark\n{sentence}"
    found = corpus("conll", save(tmp_path / "a.conllu", text))
    assert found.raw.values == [["10 000", "#"]] * 2 and tags_of(found, 1) == ["S-NUM", "S-SYM"]


def test_a_column_that_numbers_the_words_is_not_the_words(tmp_path):
    text = "".join(f"{number}\t{line}\n" for number, line in enumerate(TEXT.replace(" ", "\t").splitlines(), 1))
    assert corpus("conll", save(tmp_path / "a.tsv", text)).raw.values == [WORDS]


def test_a_type_that_only_the_test_file_has_counts_as_missed(train, tmp_path):
    path, test = save(tmp_path / "a.txt", sentences()), save(tmp_path / "b.txt", "Bo B-PER\nleft O\nRome B-ORG\n")
    recipe = "method=single train.epochs=8 train.batch_size=8 train.lr=0.01"
    run = train(f"dataset=conll dataset.path={path} dataset.test_path={test}", recipe)
    assert run.corpus.classes == corpus("conll", path).classes
    scores = run.folder.record()["metrics"]["test"]  # It finds Bo, and takes Rome for a place.
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == pytest.approx((1 / 2, 1 / 2, 2 / 3))


@pytest.mark.parametrize("pair", ["B:PER I:PER", "B.PER I.PER", "Begin-PER Inside-PER", "PER-b PER-i"])
def test_an_unknown_way_to_mark_spans_is_refused(pair, tmp_path):
    text = "Ada {}\nLee {}\nis O\nnot O\nhere O\n".format(*pair.split())
    with pytest.raises(UserError, match="would count as two types"):
        corpus("conll", save(tmp_path / "a.txt", text))
