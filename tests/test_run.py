import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ensembles.core.errors import Diverged, UserError
from ensembles.methods.single import Single
from ensembles.store.atomic import locked
from ensembles.store.runs import list_records
from ensembles.training import duration
from ensembles.training.trainer import Trainer
from tests.support import TINY, command_line, run

QUICK = f"{TINY['table']} method=single train.epochs=2"


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ("method=sane backbone=resnet18", "digits-sane-resnet18-K3-seed0-bd4432e44959"),
        ("method=deep_ensemble backbone=mlp seed=3", "digits-deep_ensemble-mlp-K3-seed3-ca5f3ee53847"),
    ],
)
def test_pinned_hashes(overrides, name):
    """If this fails, stored runs are orphaned: give a new option a neutral default, or raise a revision on purpose."""
    assert run(overrides).folder.path.name == name


def test_seeds_share_a_group_and_other_data_or_revisions_do_not(monkeypatch):
    first, second = run(QUICK), run(QUICK, "seed=1")
    assert first.group == second.group and first.id != second.id
    assert replace(first, corpus=replace(first.corpus, labels=1 - first.corpus.labels)).group != first.group
    monkeypatch.setattr(Single, "revision", Single.revision + 1)
    assert run(QUICK).group != first.group


def test_a_finished_run_is_not_trained_again_and_warns_of_changed_source(train, capsys, monkeypatch):
    record = train(QUICK).result()
    monkeypatch.setattr(Single, "fit", None)
    assert train(QUICK).result() == record
    assert "changed" not in capsys.readouterr().err
    monkeypatch.setattr("ensembles.store.environment._package_digest", lambda: "edited")
    train(QUICK)
    assert "source code has changed" in capsys.readouterr().err


def test_force_keeps_the_old_result_until_the_new_one_is_complete(train, monkeypatch):
    folder = train(QUICK).folder
    before = {file.name: file.read_bytes() for file in folder.path.iterdir()}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("ensembles.run.save_model", lambda *_: 1 / 0)
        train(QUICK, "force=true")
    assert {name: (folder.path / name).read_bytes() for name in before} == before
    assert "ZeroDivisionError" in folder.error_file.read_text()
    train(QUICK, "force=true")
    assert folder.record()["config"]["force"]
    assert {file.name for file in folder.path.iterdir()} == set(before)


def test_a_run_resumed_after_an_edit_goes_on_warning(train, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("ensembles.run.save_model", lambda *_: 1 / 0)
        train(QUICK)
    monkeypatch.setattr("ensembles.store.environment._package_digest", lambda: "edited")
    train(QUICK)
    train(QUICK)
    assert capsys.readouterr().err.count("source code has changed") == 2


def test_force_drops_checkpoints_that_other_source_code_wrote(train, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("ensembles.run.save_model", lambda *_: 1 / 0)
        train(QUICK)
    monkeypatch.setattr("ensembles.store.environment._package_digest", lambda: "edited")
    monkeypatch.setattr("ensembles.methods.single.MemberLoss.loss", lambda *_: [][0])
    with pytest.raises(IndexError):
        train(QUICK, "force=true")


@pytest.mark.parametrize("moves", range(5))
def test_a_publication_cut_short_never_shows_a_partial_record_and_is_finished_later(moves, train, monkeypatch):
    move, count = Path.replace, iter(range(99))

    def failing(path, target):
        if "partial" not in target.parts and next(count) == moves:
            raise KeyboardInterrupt
        return move(path, target)

    folder = train(QUICK).folder
    expected = folder.predictions()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        train(QUICK, "force=true")
    assert folder.record() is None
    monkeypatch.setattr(Single, "fit", None)
    np.testing.assert_equal(train(QUICK).folder.predictions(), expected)


def test_a_diverged_run_leaves_no_record(tmp_path):
    job = run(QUICK, f"train.optimizer=sgd train.lr=1e30 runs_dir={tmp_path}")
    with pytest.raises(Diverged, match=r"at step \d+"):
        job.result()
    assert job.folder.record() is None


def test_a_job_gives_the_same_bits_after_another_job(train):
    alone = train(TINY["text"], "method=single_ens train.epochs=1").folder.predictions()
    train(QUICK)
    np.testing.assert_equal(
        train(TINY["text"], "method=single_ens train.epochs=1 force=true").folder.predictions(), alone
    )


@pytest.mark.slow
def test_a_second_process_waits_for_the_first_and_reuses_its_result(tmp_path):
    job, other = run(QUICK, f"runs_dir={tmp_path}"), run(QUICK, f"runs_dir={tmp_path / 'elsewhere'}")
    other.result()
    with locked(job.folder.path):
        waiter = subprocess.Popen(command_line(QUICK, "runs_dir=."), cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        assert any("waiting for it" in line for line in waiter.stderr)
        other.folder.path.rename(job.folder.path)
    rest = waiter.communicate()[1]
    assert waiter.returncode == 0 and "already finished" in rest and "Training" not in rest


def test_damaged_and_newer_records_are_named(train, capsys):
    good, cut, newer = (train(QUICK, f"seed={seed}").folder for seed in range(3))
    (cut.path / "record.json").write_text('{"format": 1, "con')
    (newer.path / "record.json").write_text(json.dumps({"format": 3}))
    assert [folder for folder, _ in list_records(good.path.parent)] == [good]
    assert "needs a newer version" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"Cannot read .*record\.json"):
        train(QUICK, "seed=1")
    assert train(QUICK, "seed=1 force=true").folder.record()["config"]["seed"] == 1


@pytest.mark.parametrize(("overrides", "warned"), [("", True), ("budget=cpu", False), ("train.epochs=100", False)])
def test_a_paper_run_that_would_take_days_says_so(overrides, warned, monkeypatch, capsys):
    job = run("dataset=checkerboard train.epochs=4320", overrides)  # 172,800 steps over both members
    training, ticks = job.prepare(Trainer(job.resources.device)).training, iter(range(0, 99, 2))
    monkeypatch.setattr(duration, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    job.prepare(training.trainer, quiet=False)
    assert ("about 4 days on this CPU. budget=cpu" in capsys.readouterr().err) == warned
