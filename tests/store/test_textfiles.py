import pytest

from ensembles.store.textfiles import read_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("between", "last"), [("\n", "\n"), ("\r\n", ""), ("\r", "\r\x1a")])
def test_encodings_and_line_ends(encoding, between, last, tmp_path):
    lines = ["café… so", "", "form\ffeed"]
    (tmp_path / "file").write_bytes((between.join(lines) + last).encode(encoding))
    assert read_lines(tmp_path / "file") == lines
