import gzip
import zipfile

import pytest

from ensembles.core.errors import UserError
from ensembles.frozen.glove import load_glove
from ensembles.store.resources import Resources

NAME = "glove.6B.2d.txt"
TEXT = "the 0.5 -1\n. . . 2 3\n1999 4 5\ncafé 6 7\n"


def load(data_dir, content, name=NAME):
    (data_dir / "glove").mkdir(parents=True)
    path = data_dir / "glove" / name
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(NAME, content)
    else:
        path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    return load_glove(2, Resources(data_dir))


@pytest.mark.parametrize(
    ("content", "name"),
    [(TEXT, NAME), (TEXT, f"{NAME}.gz"), (TEXT, "glove.6B.zip"), ("\ufeff" + TEXT.replace("\n", " \r\n") + "\n", NAME)],
)
def test_words_may_hold_spaces_and_an_unknown_one_is_zero(tmp_path, content, name):
    glove = load(tmp_path / "saved", content, name)
    assert glove.table(["café", "absent", ". . .", "1999", "the"]).tolist() == [
        [6, 7],
        [0, 0],
        [2, 3],
        [4, 5],
        [0.5, -1],
    ]
    assert glove.reference == load(tmp_path / "plain", TEXT).reference


@pytest.mark.parametrize(("content", "message"), [(TEXT + "cut 1", "line 5"), ("", "no vectors")])
def test_a_damaged_file_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=f"{NAME}.*{message}"):
        load(tmp_path, content)
