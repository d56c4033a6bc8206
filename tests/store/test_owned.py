"""The mechanism by which every command writes, and what it knows of the outputs of versions without ledgers."""

import itertools
import shutil

import pytest

from ensembles.core.errors import UserError
from ensembles.store import released
from ensembles.store.owned import OwnFile, OwnFolder
from tests.write_support import Killed, contents, killed_at, unpack_released

OLD = {"page.md": b"old page\n", "same.csv": b"same\n", "figures/gone.png": b"old figure"}
NEW = {"page.md": b"new page\n", "same.csv": b"same\n", "models/best/weights": b"new weights"}


@pytest.fixture
def output(tmp_path):
    found = OwnFolder(tmp_path / "out", "report", "--results", lambda folder: [])
    found.write(OLD)
    return found


def test_a_new_output_takes_the_old_ones_place_and_leaves_all_else(output):
    (output.folder / "notes.txt").write_bytes(b"mine")
    OwnFolder(output.folder, "other", "--out", lambda folder: []).write({"other.md": b"another report"})
    expected = ["figures/gone.png", "models/best/weights", "page.md"]
    assert output.stale(NEW) == expected and output.write(NEW) == expected and output.stale(NEW) == []
    assert contents(output.folder) == NEW | {"notes.txt": b"mine", "other.md": b"another report"}
    assert not (output.folder / "figures").exists()


def test_the_ledger_follows_from_the_files_alone(output, tmp_path):
    output.write(NEW)
    OwnFolder(tmp_path / "fresh", "report", "--out", lambda folder: []).write(dict(reversed(NEW.items())))
    ledgers = [(tmp_path / name / ".ensembles/report.sha256").read_bytes() for name in ("out", "fresh")]
    assert ledgers[0] == ledgers[1] and ledgers[0].count(b"\n") == 3


def test_a_kept_file_stays_ours(output):
    output.write(NEW, keep=lambda name: name.startswith("figures/"))
    assert contents(output.folder) == OLD | NEW
    assert output.write(NEW) == ["figures/gone.png"]


def test_an_edited_file_is_the_users(output):
    for name in ("page.md", "figures/gone.png"):
        (output.folder / name).write_bytes(b"edited")
    before = contents(output.folder)
    for attempt in (output.check, output.write):
        with pytest.raises(UserError, match=r"(?s)page\.md would be replaced.*--results"):
            attempt(NEW)
    assert contents(output.folder) == before
    (output.folder / "page.md").unlink()
    output.write(NEW)
    assert contents(output.folder) == NEW | {"figures/gone.png": b"edited"}


def test_a_checkout_with_other_line_ends_and_a_merge_conflict_is_still_ours(output):
    ledger = output.folder / ".ensembles/report.sha256"
    ledger.write_bytes(b"<<<<<<< HEAD\r\n" + ledger.read_bytes().replace(b"\n", b"\r\n") + b"=======\r\n")
    (output.folder / "page.md").write_bytes(b"old page\r\n")
    output.write(NEW)
    assert contents(output.folder) == NEW


def test_nothing_is_written_or_removed_through_a_link_or_outside_the_folder(output, tmp_path):
    elsewhere = shutil.move(output.folder / "figures", tmp_path / "elsewhere")
    (output.folder / "figures").symlink_to(elsewhere)
    ledger = output.folder / ".ensembles/report.sha256"
    lines = ledger.read_text()
    ledger.write_text(lines + lines.replace("figures", "../elsewhere") + lines.replace("figures", str(elsewhere)))
    with pytest.raises(UserError, match="figures would be replaced"):
        output.write(OLD)
    output.write(NEW)
    assert contents(elsewhere) == {"gone.png": b"old figure"}


@pytest.mark.parametrize("obstacle", ["models", "models/best/weights/inside"])
def test_a_file_in_a_folders_place_and_a_folder_in_a_files_are_refused(output, obstacle):
    (output.folder / obstacle).parent.mkdir(parents=True, exist_ok=True)
    (output.folder / obstacle).write_bytes(b"mine")
    with pytest.raises(UserError, match="would be replaced"):
        output.write(NEW)
    assert contents(output.folder) == OLD | {obstacle: b"mine"}


def test_after_a_kill_at_any_step_each_file_is_whole_and_any_next_write_succeeds(tmp_path):
    for step in itertools.count():
        output = OwnFolder(tmp_path / str(step), "report", "--out", lambda folder: [])
        output.write(OLD)
        try:
            with killed_at(step, output.folder):
                output.write(NEW)
            break
        except Killed:
            left = contents(output.folder)
        assert all(content in (OLD.get(name), NEW.get(name)) for name, content in left.items())
        assert left.keys() >= OLD.keys() or left.items() >= NEW.items()
        output.write({"page.md": b"third"})
        assert contents(output.folder) == {"page.md": b"third"}
        assert not (output.folder / ".ensembles/report.new").exists()
    assert step >= 7


@pytest.mark.parametrize(
    ("name", "recognise"),
    [
        ("leaderboard", released.leaderboard_files),
        ("evaluation", released.evaluation_files),
        ("results", released.results_files),
    ],
)
def test_all_files_of_an_output_without_a_ledger_are_known_and_none_by_its_name_alone(name, recognise, tmp_path):
    unpack_released(tmp_path)
    folder = tmp_path / name
    written = contents(folder)
    assert set(recognise(folder)) == set(written)
    for file in written:
        if not file.startswith("best"):  # A run's record vouches for the files beside it.
            (folder / file).write_bytes(b"# Mine\n")
            assert file not in set(recognise(folder))
            (folder / file).write_bytes(written[file])


def write(output, content):
    with output.replacing() as scratch:
        scratch.write_bytes(content)


def test_one_file_is_known_by_its_ledger_or_else_by_its_content(tmp_path):
    path = tmp_path / "out" / "rows.csv"
    output = OwnFile(path, tmp_path / "cache", lambda found: found.read_bytes().startswith(b"ours"))
    write(output, b"first")
    write(output, b"ours, second")
    path.write_bytes(b"ours, and then edited")
    with pytest.raises(UserError, match="--out"):
        write(output, b"third")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"ours, and then edited"]

    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("No cache can be made here.")
    write(output, b"third")
    with pytest.raises(UserError, match="would be replaced"):
        output.check()
    write(output, b"third")
    path.write_bytes(b"")
    write(output, b"fourth")
    assert path.read_bytes() == b"fourth"


@pytest.mark.parametrize(
    ("header", "ours"),
    [
        ("id,prediction,p_no,p_yes,entropy,mutual_information", True),
        ('prediction\t"p_a\tb"\tp_c\tentropy\tmutual_information', True),
        ("prediction,sd,lower,upper,model_sd", True),
        ("prediction,sd,lower,upper,model_sd,my notes", False),
        ("id,prediction", False),
    ],
)
def test_predictions_are_known_by_their_header(header, ours, tmp_path):
    (tmp_path / "rows.csv").write_text(f"{header}\n1,2\n")
    assert released.is_predictions(tmp_path / "rows.csv") == ours
