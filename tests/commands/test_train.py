import os
import subprocess
import sys

import pytest

from ensembles import cli
from ensembles.data.published.blastchar import CATEGORIES, FILE, NUMBERS
from ensembles.methods.single import Single
from ensembles.store.runs import list_records
from tests.support import ROOT, TINY


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("method=sain", "Did you mean sane"),
        ("-m method=single,sain", "Did you mean sane"),
        ("K=0", "K=0"),
        ("loss.s_e=-1", "loss.s_e=-1"),
        ("backbone=tfm", "does not work on images"),
        ("device=cuda", "device=cuda is not available"),
        ("dataset=blastchar data_dir=data", "line 2: 2 fields"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_no_record(arguments, cause, command, tmp_path):
    (tmp_path / "data" / "blastchar").mkdir(parents=True)
    (tmp_path / "data" / "blastchar" / FILE).write_text(",".join((*NUMBERS, *CATEGORIES, "Churn")) + "\n0,1")
    code, _, errors = command("train", arguments)
    assert code == 1 and cause in errors and len(errors.splitlines()) <= 2
    assert not list(tmp_path.rglob("record.json"))


def test_a_run_says_what_it_trains_and_writes_only_its_folder(command, tmp_path):
    code, output, errors = command("train backbone=mlp train.epochs=1")
    assert code == 0
    assert "Training sane (mlp, K=3) on digits (1,258 / 180 / 359" in errors and "dataset=cifar100" in errors
    ((folder, record),) = list_records(tmp_path / "runs")
    assert f"{record['metrics']['test']['accuracy']:.4f}" in output and folder.path.name in output
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_a_sweep_says_how_it_read_each_file_once(command, tmp_path):
    for name, first in (("a", 0), ("b", 100)):
        rows = (f"{(first + row) * 37 % 101 / 7:.2f},{'yes' if row % 2 else 'no'}" for row in range(40))
        (tmp_path / f"{name}.csv").write_text("\n".join(("size,label", *rows)))
    sweep = "train -m dataset=csv dataset.path=a.csv,b.csv dataset.target=label method=logistic seed=0,1"
    for _ in range(2):  # A later command in the same process says it again.
        code, _, errors = command(sweep, "force=true")
        assert (code, errors.count("Training logistic"), errors.count("2 classes (dataset.classes)")) == (0, 4, 2)


@pytest.mark.parametrize("sweep", ["train -m", "compare"])
def test_each_jobs_lines_name_its_file_and_its_swept_values(sweep, command, tmp_path, monkeypatch):
    monkeypatch.setattr("ensembles.core.console.SECONDS_BETWEEN_LINES", 0)
    for name, first in (("a", 0), ("b", 100)):
        rows = (f"{(first + row) * 37 % 101 / 7:.2f},{'yes' if row % 2 else 'no'}" for row in range(40))
        (tmp_path / f"{name}.csv").write_text("\n".join(("size,y", *rows)))
    data = "dataset=csv dataset.path=a.csv,b.csv dataset.target=y"
    code, _, errors = command(sweep, data, "method=single backbone.width=16,32 train.epochs=1 seed=0")
    assert code == 0, errors
    for file in ("a.csv", "b.csv"):
        for width in (16, 32):
            assert f"Training single (mlp, K=1) with backbone.width={width} on {file} (" in errors
            assert f"\nsingle with backbone.width={width} on {file}, seed 0, member" in errors


def test_the_last_predictions_show_their_progress(command, monkeypatch):
    monkeypatch.setattr("ensembles.core.console.SECONDS_BETWEEN_LINES", 0)
    code, _, errors = command("train", TINY["table"], "train.epochs=1")
    assert code == 0, errors
    assert "predicting the valid split: 100%" in errors
    assert "predicting the test split: 100%" in errors


def test_a_sweep_goes_on_past_failures_and_lists_them(command, tmp_path):
    sweep = ("train -m", TINY["table"], "train.epochs=2 train.optimizer=sgd seed=0,1 train.lr=1e30,0.1")
    code, output, errors = command(*sweep)
    assert code == 1 and "2 of 4 jobs failed" in errors
    assert errors.index("Error in") < errors.rindex("Training")  # shown at once, not at the end
    assert len(list(list_records(tmp_path / "runs"))) == 2 and "±" in output.splitlines()[-1]
    tracebacks = list(tmp_path.glob("runs/*/error.txt"))
    assert len(tracebacks) == 2 and all("Traceback" in file.read_text() for file in tracebacks)

    assert command(*sweep)[2].count("already finished") == 2
    assert len(list(tmp_path.glob("runs/.sweeps/*"))) == 2


def test_a_forced_sweep_trains_each_run_once(command):
    sweep = ("train -m", TINY["table"], "train.epochs=1 method=single loss.s_c=1,3 force=true")
    assert [command(*sweep)[2].count("Training") for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("sweep", ["train -m method=single", "compare method=single"])
def test_each_run_knows_how_many_seeds_its_sweep_had_left_to_train(sweep, command, monkeypatch):
    counts, fit = [], Single.fit
    monkeypatch.setattr(
        Single, "fit", lambda *given: (counts.append(given[2].trainer.acceleration.sweep_runs), fit(*given))
    )
    command("train method=single train.epochs=1 seed=1", TINY["table"])
    command(sweep, "train.epochs=1 seed=0,1,2", TINY["table"])
    assert counts == [1, 2, 2]


def test_a_job_that_exits_does_not_end_the_sweep(command, monkeypatch):
    monkeypatch.setattr("ensembles.methods.single.Single.fit", lambda *_: sys.exit(3))
    code, output, errors = command("train -m", TINY["table"], "train.epochs=1 method=single,sane")
    assert code == 1 and "SystemExit: 3" in errors and "sane" in output


@pytest.mark.parametrize(
    ("given", "spins"),
    [
        ({}, cli.BRIEF_SPINNING["GOMP_SPINCOUNT"]),
        ({"GOMP_SPINCOUNT": "5"}, "5"),
        ({"OMP_WAIT_POLICY": "ACTIVE"}, None),
    ],
)
def test_threads_spin_briefly_unless_the_user_has_chosen(given, spins, monkeypatch):
    monkeypatch.setattr(os, "environ", environment := dict(given))
    cli.prepare_process()
    assert environment.get("GOMP_SPINCOUNT") == spins


def test_unknown_command(command):
    assert "Choose from: train" in command("trian")[0]


@pytest.mark.parametrize("argument", ["--help", "method=sain"])
def test_help_and_misspellings_import_nothing_heavy(argument, tmp_path):
    command = [sys.executable, "-X", "importtime", str(ROOT / "train.py"), argument]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "hydra" in imported and not imported & {"torch", "pandas", "sklearn", "wandb"}
    assert "single_ens" in process.stdout + process.stderr


def test_explain_names_the_file_that_set_each_setting_and_trains_nothing(command, tmp_path):
    (tmp_path / "mine/recipe/method_dataset").mkdir(parents=True)
    (tmp_path / "mine/recipe/method_dataset/sane-higgs.yaml").write_text("# @package _global_\ntrain: {clip: 7}\n")
    code, output, _ = command("train --explain dataset=higgs budget=cpu train.lr=0.5 --config-dir mine")
    lines = {line.split()[0]: line.split(maxsplit=2)[1:] for line in output.splitlines()[4:]}
    assert code == 0 and not (tmp_path / "runs").exists()
    assert lines["train.lr"] == ["0.5", "the command line"]
    assert lines["train.epochs"] == ["10", "configs/recipe/cpu.yaml, where dataset=higgs"]
    assert lines["backbone.width"] == ["300", "configs/recipe/published.yaml, where dataset=higgs backbone=mlp"]
    assert lines["train.clip"] == ["7", "mine/recipe/method_dataset/sane-higgs.yaml"]
    assert lines["method.loss.s_c"] == ["1.0", "configs/method/sane.yaml, as ${loss}"]
    assert all(len(rest) == 2 for rest in lines.values())


def test_overrides_may_stand_on_both_sides_of_a_flag(command, tmp_path):
    code, _, errors = command("train method=single train.epochs=1 -m seed=3,4", TINY["table"])
    assert code == 0, errors
    assert sorted(record["config"]["seed"] for _, record in list_records(tmp_path / "runs")) == [3, 4]
