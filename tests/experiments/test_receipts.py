"""A receipt may answer for a finished run only where the long way would give the same answer."""

import math
import os
import shutil
from pathlib import Path

import pytest

from ensembles.config.preview import preview
from ensembles.core.digest import stamp
from ensembles.data.blastchar import Blastchar
from ensembles.experiments import receipts
from ensembles.experiments.launch import Launch
from ensembles.run import Run
from tests.support import TINY, train_py

RUN = "dataset=csv dataset.path=rows.csv dataset.target=y method=single +mine=quick device=cpu --config-dir configs"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A stand-in for our source code, which a test may edit."""
    (folder := tmp_path / "package").mkdir()
    (folder / "method.py").write_text("revision = 1")
    monkeypatch.setattr(receipts, "PACKAGE", folder)
    monkeypatch.setattr("ensembles.core.version.IMPORTED_AT", math.inf)
    return folder


def recalled(arguments):
    asked = preview(arguments.split())
    return [run.folder.path for run in receipts.recall(asked)] if asked else []


def edit(path, old, new):
    """Change a file, but neither its size nor its time of modification."""
    path, before = Path(path), Path(path).stat()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "data": lambda run, patch: edit("rows.csv", b"17,", b"71,"),
    "yaml": lambda run, patch: edit("configs/mine/quick.yaml", b"epochs: 1", b"epochs: 2"),
    "revision": lambda run, patch: edit("package/method.py", b"1", b"2"),
    "weights": lambda run, patch: edit(run / "model.safetensors", b"F32", b"I32"),
    "deleted run": lambda run, patch: shutil.rmtree(run),
    "gpus": lambda run, patch: patch.setenv("CUDA_VISIBLE_DEVICES", "3"),
    "machine": lambda run, patch: patch.setattr("socket.gethostname", lambda: "another"),
    "damaged receipt": lambda run, patch: next(Path("runs/.receipts").iterdir()).write_text("{"),
}


@pytest.fixture
def finished(command, package):
    Path("rows.csv").write_text("x,y\n" + "".join(f"{row % 20},{'ab'[row % 2]}\n" for row in range(60)))
    Path("configs/mine").mkdir(parents=True)
    Path("configs/mine/quick.yaml").write_text("# @package _global_\ntrain: {epochs: 1}\n")
    code, _, errors = command("train", RUN)
    assert code == 0, errors
    (folder,) = Path("runs").glob("csv-*")
    assert recalled(RUN) == [folder]
    return folder


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_voids_the_receipt(change, finished, monkeypatch):
    CHANGES[change](finished, monkeypatch)
    assert not recalled(RUN)


def test_other_settings_and_flags_take_the_long_way(finished, command):
    for more in ("seed=1", "-m seed=0,1", "-m launcher=slurm", "-m wandb.mode=offline", "+hydra.job.env_set.A=b"):
        assert not recalled(f"{more} {RUN}")
    assert not recalled(f"{RUN} --cfg job")
    assert all("Training" in command("train force=true", RUN)[2] for _ in range(2))


@pytest.mark.parametrize("more", ["method=single", "-m method=single,sane seed=0,1"])
def test_a_receipt_prints_what_the_long_way_prints(more, command, package, monkeypatch):
    arguments = ("train", more, TINY["table"], "train.epochs=1")
    command(*arguments)
    shutil.rmtree("runs/.receipts")
    expected = command(*arguments)
    monkeypatch.setattr(Launch, "run", lambda *_: pytest.fail("it has launched"))
    assert command(*arguments) == expected and "already finished" in expected[2]


def test_a_copy_that_appears_in_the_data_folder_voids_a_downloads_receipt(command, package, monkeypatch, tmp_path):
    monkeypatch.setenv("ENSEMBLES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Blastchar, "read", lambda self, *_: self.generate())
    file = Path(Blastchar.source.folder, Blastchar.source.layouts[0][0])
    for root in ("cache/downloads", "data"):
        (root / file).parent.mkdir(parents=True)
    ("cache/downloads" / file).touch()
    arguments = "dataset=blastchar data_dir=data method=single train.epochs=1"
    assert command("train", arguments)[0] == 0 and recalled(arguments)
    ("data" / file).touch()
    assert not recalled(arguments)


def test_the_users_own_code_is_always_asked(command, package, monkeypatch):
    Path("receipted.py").write_text(
        "from ensembles.methods.single import Single\nfrom torch import nn\n"
        "class Mine(Single): ...\ndef net(shape, outputs): return nn.Linear(shape[0], outputs)\n"
    )
    monkeypatch.syspath_prepend(".")
    for own in ("method._target_=receipted.Mine", "backbone=module backbone.factory=receipted.net"):
        assert command("train method=single train.epochs=1", TINY["table"], own)[0] == 0
    assert not Path("runs/.receipts").exists()


def test_code_that_is_edited_during_a_job_gets_no_receipt(command, package, monkeypatch):
    monkeypatch.setattr("ensembles.core.version.IMPORTED_AT", (package / "method.py").stat().st_ctime - 1)
    monkeypatch.setattr(Run, "result", lambda *_: None)
    command("train method=single", TINY["table"])
    assert not Path("runs/.receipts").exists()


def test_answering_imports_nothing_heavy(command, monkeypatch):
    monkeypatch.setattr("ensembles.core.version.IMPORTED_AT", math.inf)
    arguments = f"method=single train.epochs=1 {TINY['table']}"
    command("train", arguments)
    process = train_py(arguments, cwd=".", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "already finished" in process.stderr and "hydra" in imported
    assert not imported & {"torch", "pandas", "scipy", "sklearn"}


def test_a_stamp_sees_into_linked_folders_and_past_loops_and_dead_links(tmp_path):
    for name in ("photos", "elsewhere"):
        (tmp_path / name).mkdir()
    for name, target in (("a", "elsewhere"), ("loop", "photos"), ("dead", "nowhere")):
        (tmp_path / "photos" / name).symlink_to(tmp_path / target)
    (image := tmp_path / "elsewhere/1.png").write_bytes(b"one")
    before = stamp(tmp_path / "photos")
    image.write_bytes(b"other")
    assert stamp(tmp_path / "photos") != before
