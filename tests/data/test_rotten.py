import tarfile

import pandas as pd
import pytest

from ensembles.core.errors import UserError
from tests.support import config, real_data
from tests.text_support import read, sizes, write

NEGATIVE, POSITIVE = "dull … cliché \nbad\n", "good\na joy\n"
FILES = {"rt-polarity.neg": NEGATIVE.encode("cp1252"), "rt-polarity.pos": POSITIVE}


def test_the_papers_sizes_and_a_split_that_follows_the_seed():
    corpus, rows = read("rotten", real_data("rotten"))
    assert sizes(rows) == [8636, 960, 1066]
    assert corpus.labels.sum() == 5331
    assert config("method=single dataset=rotten").dataset.split(corpus, 1)["test"].tolist() != rows["test"].tolist()


def test_every_layout_gives_the_same_corpus(tmp_path):
    write(tmp_path / "files/rotten", FILES)
    expected = read("rotten", tmp_path / "files")[0]
    assert dict(zip(expected.raw.values, expected.labels, strict=True)) == {
        "dull … cliché": 0,
        "bad": 0,
        "good": 1,
        "a joy": 1,
    }
    for layout in ("archive", "hub"):
        (tmp_path / layout / "rotten").mkdir(parents=True)
    with tarfile.open(tmp_path / "archive/rotten/rt-polaritydata.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "files/rotten", "rt-polaritydata")
    table = pd.DataFrame({"text": ["good", "bad", "a joy", "dull … cliché"], "label": [1, 0, 1, 0]})
    for split, rows in {"train": table[:2], "validation": table[2:3], "test": table[3:]}.items():
        rows.to_parquet(tmp_path / f"hub/rotten/{split}.parquet")
    assert {read("rotten", tmp_path / layout)[0].fingerprint for layout in ("archive", "hub")} == {expected.fingerprint}


def test_a_truncated_file_is_noticed(tmp_path):
    write(tmp_path / "rotten", FILES | {"rt-polarity.pos": "good\n"})
    with pytest.raises(UserError, match="2 negative and 1 positive"):
        read("rotten", tmp_path)
