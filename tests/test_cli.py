import subprocess
import sys

import pytest

from ensembles import cli
from ensembles.data.blastchar import CATEGORIES, FILE, NUMBERS
from ensembles.store.runs import list_records
from tests.support import ROOT, TINY


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `ensembles ...` in this process, from an empty folder. Returns the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["ensembles", *" ".join(arguments).split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return command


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


def test_a_job_that_exits_does_not_end_the_sweep(command, monkeypatch):
    monkeypatch.setattr("ensembles.methods.single.Single.fit", lambda *_: sys.exit(3))
    code, output, errors = command("train -m", TINY["table"], "train.epochs=1 method=single,sane")
    assert code == 1 and "SystemExit: 3" in errors and "sane" in output


def test_unknown_command(command):
    assert "Choose from: train" in command("trian")[0]


@pytest.mark.parametrize("argument", ["--help", "method=sain"])
def test_help_and_misspellings_import_nothing_heavy(argument, tmp_path):
    command = [sys.executable, "-X", "importtime", str(ROOT / "train.py"), argument]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "hydra" in imported and not imported & {"torch", "pandas", "sklearn", "wandb"}
    assert "single_ens" in process.stdout + process.stderr
