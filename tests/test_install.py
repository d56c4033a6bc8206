"""The package as users get it. Its dependencies come from the environment that runs the tests."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
TABLE = """
title: T
seeds: 1
columns: [{name: A, run: dataset=checkerboard}]
blocks: [{rows: [{name: B, run: method=logistic}]}]
"""


def call(*command, cwd):
    process = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def wheel(folder):
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, ROOT, cwd=folder)
    return next(folder.glob("ensembles-*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_trains_and_sweeps_from_an_unrelated_folder(package, tmp_path):
    venv.create(home := tmp_path / "venv")
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    python, ensembles = home / "bin" / "python", home / "bin" / "ensembles"
    call(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", package(tmp_path), cwd=tmp_path)
    (work := tmp_path / "elsewhere").mkdir()
    configs = call(python, "-c", "from ensembles.core.choices import CONFIG_DIR; print(CONFIG_DIR)", cwd=work)
    assert Path(configs.strip()).is_relative_to(home)

    assert "Run folder" in call(ensembles, "train", "backbone=mlp", "train.epochs=1", cwd=work)
    sweep = ["train", "-m", "dataset=toy_text", "method=single_ens", "train.epochs=1", "seed=0,1"]
    assert "±" in call(python, "-m", "ensembles", *sweep, cwd=work).splitlines()[-1]
    assert len(list(work.glob("runs/*/record.json"))) == 3
    if package is wheel:
        (work / "mine/tables").mkdir(parents=True)
        (work / "mine/tables/t.yaml").write_text(TABLE)
        call(ensembles, "reproduce", "--config-dir", "mine", cwd=work)
        assert all("one seed" in (work / "mine/results/paper" / name).read_text() for name in ("t.tex", "report.html"))
