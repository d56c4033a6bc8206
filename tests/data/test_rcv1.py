import pytest

from ensembles.core.errors import MissingData, UserError
from tests.text_support import read, sizes, write

TOKENIZED = {
    "rcv1-1m-train.txt.tok": "shares rose , again\nnull\n",
    "rcv1-1m-train.lvl2": "M11\nC15\n\n",
    "rcv1-1m-test.txt.tok": "rain",
    "rcv1-1m-test.lvl2": "GWEA\r\n",
}


@pytest.mark.parametrize(
    "files",
    [
        TOKENIZED,
        {"train.csv": '"M11","shares rose , again"\n"C15","null"\n', "test.csv": "GWEA,rain"},
        {"train.csv": "M11;shares rose , again\r\n\r\nC15;null\r\n", "test.csv": "\ufeffGWEA\train\n"},
        {"train.csv": 'Text,Label\n"shares rose\n, again",M11\nnull,C15\n', "test.csv": "label,text\nGWEA,rain\n"},
    ],
)
def test_both_layouts_read_the_same_and_a_topic_may_be_in_test_only(tmp_path, files):
    write(tmp_path / "rcv1", files)
    corpus, rows = read("rcv1", tmp_path)
    assert corpus.raw.values == ["shares rose , again", "null", "rain"]
    assert [corpus.classes[label] for label in corpus.labels] == ["M11", "C15", "GWEA"]
    assert rows["test"].tolist() == [2]


def test_the_papers_sizes(tmp_path):
    write(tmp_path / "rcv1", {"train.csv": "C15,a\n" * 15_564, "test.csv": "C15,a\n" * 49_838})
    assert sizes(read("rcv1", tmp_path)[1]) == [14_007, 1557, 49_838]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TOKENIZED | {"rcv1-1m-train.lvl2": "M11\n"}, r"has 2 lines, but rcv1-1m-train\.lvl2 has 1"),
        (TOKENIZED | {"rcv1-1m-train.lvl2": "M11\nC15 C17\n"}, r"train\.lvl2, line 2: expected one topic"),
        ({"train.csv": "M11,a\nC15\n", "test.csv": "M11,a"}, r"train\.csv, line 2: expected a label and a text"),
        ({"train.csv": "topic,story\nM11,a b", "test.csv": "M11,a"}, r"train\.csv, line 1 looks like a header"),
        ({"train.csv": "M11,a", "test.csv": ""}, r"test\.csv holds no stories"),
    ],
)
def test_bad_files_are_named(tmp_path, files, message):
    write(tmp_path / "rcv1", files)
    with pytest.raises(UserError, match=message):
        read("rcv1", tmp_path)


def test_without_a_copy_it_says_how_to_get_one(tmp_path):
    with pytest.raises(MissingData, match=r"rcv1-1m-train\.txt\.tok.*NIST.*train\.csv"):
        read("rcv1", tmp_path)
