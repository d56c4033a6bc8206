"""What a run records of the checkout that trained it."""

import subprocess

import pytest
import torch

from ensembles.store import environment


@pytest.mark.parametrize(
    ("changed", "mark"),
    [
        ("results/table.md", ""),
        ("ensembles/run.py", "-dirty"),
        ("configs/train.yaml", "-dirty"),
        ("configs/new.yaml", "-dirty"),
    ],
)
def test_a_commit_is_dirty_only_if_code_or_configs_differ(tmp_path, monkeypatch, request, changed, mark):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    for name in ("results/table.md", "ensembles/run.py", "configs/train.yaml"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("before")
    git("init")
    git("add", ".")
    git("commit", "--no-gpg-sign", "--message", "First")
    (tmp_path / changed).write_text("after")
    monkeypatch.setattr(environment, "PACKAGE", tmp_path / "ensembles")
    environment._commit.cache_clear()
    request.addfinalizer(environment._commit.cache_clear)

    assert environment.describe(torch.device("cpu"), "")["commit"] == git("rev-parse", "HEAD") + mark
