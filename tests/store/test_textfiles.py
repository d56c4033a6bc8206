import pytest

from ensembles.core.errors import UserError
from ensembles.store import textfiles
from ensembles.store.textfiles import read_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("between", "last"), [("\n", "\n"), ("\r\n", ""), ("\r", "\r\x1a")])
def test_encodings_and_line_ends(encoding, between, last, tmp_path):
    lines = ["café… so", "", "form\ffeed"]
    (tmp_path / "file").write_bytes((between.join(lines) + last).encode(encoding))
    assert read_lines(tmp_path / "file") == lines


@pytest.mark.parametrize("size", [7, 30, 1000])
@pytest.mark.parametrize(("end", "after"), [("\n", "\nlast\n"), ("\r\n", "\r\n"), ("\r", "")])
def test_a_line_is_measured_wherever_the_blocks_end(size, end, after, tmp_path, monkeypatch):
    monkeypatch.setattr(textfiles, "LONGEST_LINE", 20)
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", size)
    path = tmp_path / "file"
    path.write_bytes(f"one{end}two{end}{'x' * 20}{after}".encode())
    assert read_lines(path)[:3] == ["one", "two", "x" * 20]
    path.write_bytes(f"one{end}two{end}{'x' * 21}{after}".encode())
    with pytest.raises(UserError, match="line 3: it is longer than the limit of 20 characters"):
        read_lines(path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("cell", ["£5", "12 °C", "Zürich"])
def test_a_short_table_keeps_its_signs(cell, encoding, tmp_path):
    (tmp_path / "file").write_bytes(f"x\n{cell}\n".encode(encoding))
    assert read_lines(tmp_path / "file") == ["x", cell]
