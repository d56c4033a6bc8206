import tarfile

import pytest

from ensembles.core.errors import UserError
from tests.support import real_data
from tests.text_support import read, sizes, write

FILES = {
    "train/neg/10624_1.txt": "last<br /><br />negative",
    "train/neg/10625_2.txt": "held negative",
    "train/pos/9_10.txt": "early positive",
    "train/pos/10620_9.txt": "last positive",
    "train/pos/10621_7.txt": "held positive",
    "train/pos/._9_10.txt": "a Mac's attributes",
    "train/unsup/0_0.txt": "unlabelled",
    "test/neg/12000_3.txt": "tested negative",
    "test/pos/0_8.txt": "tested positive",
}


@pytest.mark.slow
def test_the_papers_sizes():
    corpus, rows = read("imdb", real_data("imdb"))
    assert sizes(rows) == [21_246, 3754, 25_000]
    assert corpus.labels[rows["test"]].sum() == 12_500


def test_the_files_ids_decide_the_split_in_a_folder_and_in_the_archive(tmp_path):
    write(tmp_path / "folder/imdb/aclImdb", FILES)
    corpus, rows = read("imdb", tmp_path / "folder")
    assert {part: corpus.raw.take(chosen).values for part, chosen in rows.items()} == {
        "train": ["last negative", "early positive", "last positive"],
        "valid": ["held negative", "held positive"],
        "test": ["tested negative", "tested positive"],
    }
    assert [corpus.classes[label] for label in corpus.labels] == [text.split()[1][:3] for text in corpus.raw.values]

    path = tmp_path / "imdb/aclImdb_v1.tar.gz"
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as archive:
        archive.add(tmp_path / "folder/imdb/aclImdb", "aclImdb")
    assert read("imdb", tmp_path)[0].fingerprint == corpus.fingerprint

    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UserError, match=r"Cannot read .*aclImdb_v1\.tar\.gz"):
        read("imdb", tmp_path)
