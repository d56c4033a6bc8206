"""No command replaces or removes what it did not write, and none leaves half an output."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ensembles
from ensembles.report.evaluation import figures as evaluation_figures
from ensembles.report.leaderboard import figures as leaderboard_figures
from ensembles.store.runs import RunFolder
from tests.support import ROOT, TINY
from tests.write_support import Killed, contents, killed_at, unpack_released

BOARD = f"{TINY['table']} train.epochs=1 seed=0 device=cpu method=single"
RELEASED = ROOT / "tests/released/format1"


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Figures take most of a small report's time."""
    for module in (evaluation_figures, leaderboard_figures):
        monkeypatch.setattr(module, "png", lambda draw, size: b"a figure")


@pytest.fixture
def home(tmp_path):
    """The released runs and their inputs, in the folder from which `command` runs."""
    return shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def put(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(f"my own {name}\n")
    return contents(folder)


def test_compare_refuses_a_foreign_model_before_any_training(command):
    mine = put("out", "best/model.safetensors", "best/model.json")
    code, _, errors = command("compare", BOARD, "--out out")
    assert code == 1 and "model.safetensors would be replaced" in errors and "--out" in errors
    assert contents("out") == mine and not Path("runs").exists()


def test_compare_keeps_the_old_model_on_a_full_disk_and_the_run_behind_a_link(command):
    resource = pytest.importorskip("resource")
    assert command("compare", BOARD, "--out out")[0] == 0
    (run,) = Path("runs").glob("checkerboard-*")
    assert contents("out/best") == contents(run)
    before = put("out", "best/my predictions.csv")

    ensembles.train(*BOARD.split(), "backbone.width=48")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        code, _, errors = command("compare", BOARD, "backbone.width=48 --out out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and "Cannot write out" in errors and contents("out") == before

    whole = contents(run)
    shutil.rmtree("out/best")
    Path("out/best").symlink_to(run.absolute())
    code, _, errors = command("compare", BOARD, "--out out")
    assert code == 1 and "best would be replaced" in errors and contents(run) == whole


def test_a_comparison_removes_the_older_ones_other_models_and_a_report_keeps_the_model(command, tmp_path):
    unpack_released(tmp_path)
    put("leaderboard", "best/mine.csv")
    assert command("compare", BOARD, "--out leaderboard")[0] == 0
    (run,) = Path("runs").glob("checkerboard-*")
    assert not list(Path("leaderboard").glob("*-2*"))
    model = contents(run) | {"mine.csv": b"my own best/mine.csv\n"}
    assert contents("leaderboard/best") == model
    assert command("report --out leaderboard")[0] == 0 and contents("leaderboard/best") == model


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("report method=sane", ["cost.png", "leaderboard.csv"]),
        ("evaluate runs/csv-sane-* --shift gaps", ["evaluation-shift.png", "evaluation.csv"]),
    ],
)
def test_a_report_refuses_the_users_files_before_its_work(arguments, names, command, home):
    mine = put("out", *names)
    code, _, errors = command(arguments, "--out out")
    assert code == 1 and all(name in errors for name in names) and "Predicting" not in errors
    assert contents("out") == mine


def test_an_evaluation_replaces_a_released_one_and_removes_the_figure_that_it_lacks(command, home):
    unpack_released(home)
    assert command("evaluate runs/csv-sane-* --out evaluation")[0] == 0
    figures = sorted(path.name for path in Path("evaluation").glob("*.png"))
    assert figures == ["evaluation-reliability.png", "evaluation-risk.png"]


@pytest.mark.parametrize(
    "arguments",
    [
        "export runs/csv-sane-* --out data.csv",
        "predict runs/csv-sane-* inputs/table.csv --out data.csv",
        "predict runs/conll-* inputs/tags.txt --out data.txt",
    ],
)
def test_predictions_and_exports_refuse_the_users_data(arguments, command, home):
    if arguments.startswith("export"):
        pytest.importorskip("onnx")
    shutil.copy("inputs/table.csv", "data.csv")
    shutil.copy("inputs/tags.txt", "data.txt")
    before = contents(home)
    code, _, errors = command(arguments)
    assert code == 1 and "would be replaced" in errors and contents(home) == before


def test_older_predictions_are_replaced(command, home):
    table, tagged = next(home.glob("expected/csv-logistic-*")), next(home.glob("expected/conll-*"))
    old = table.read_bytes()
    assert command(f"predict runs/csv-sane-* inputs/table.csv --out {table}")[0] == 0 and table.read_bytes() != old
    assert command(f"predict runs/conll-* inputs/tags.txt --out {tagged}")[0] == 0
    Path("less.txt").write_text("\n\n".join(Path("inputs/tags.txt").read_text().split("\n\n")[:2]))
    assert command(f"predict runs/conll-* less.txt --out {tagged}")[0] == 0 and tagged.read_text().count("\n\n") == 2


@pytest.mark.parametrize(
    ("first", "second", "steps"),
    [
        (f"compare {BOARD} --out out", f"compare {BOARD} backbone.width=48 --out out", (3, 16)),
        ("report method=sane --out out", "report method=logistic --out out", (3, 11)),
        ("evaluate runs/csv-sane-* --out out", "evaluate runs/csv-logistic-* --out out", (3, 10)),
        (*(f"predict runs/csv-{name}-* inputs/table.csv --out out/rows.csv" for name in ("sane", "logistic")), (1,)),
    ],
    ids=["compare", "report", "evaluate", "predict"],
)
def test_a_killed_writer_leaves_the_old_output_and_the_same_command_then_succeeds(first, second, steps, command, home):
    """The first step lies among the writes, and the second among the renames."""
    assert command(first)[0] == 0
    old = contents("out")
    for step in steps:
        with pytest.raises(Killed), killed_at(step, "out"):
            command(second)
        left = {name: content for name, content in contents("out").items() if not name.startswith(".")}
        assert left.keys() == old.keys() and (left == old) == (step == steps[0])
    assert command(second)[0] == 0
    assert contents("out").keys() == old.keys() and contents("out") != old


def test_tune_refuses_an_edited_config_before_searching_and_survives_a_kill(command):
    pytest.importorskip("optuna")
    search = "tune method=logistic dataset=blastchar dataset.stand_in=true device=cpu --trials"
    assert command(search, "1")[0] == 0
    (config,) = Path("runs/tuning").glob("*/tuned/seed0.yaml")
    written = config.read_bytes()
    config.write_bytes(written + b"seed: 5\n")
    code, _, errors = command(search, "2")
    assert code == 1 and "seed0.yaml would be replaced" in errors and "trial 2" not in errors

    config.write_bytes(older := written + b"# by a version without ledgers\n")
    shutil.rmtree(config.parent.parent / ".ensembles")
    with pytest.raises(Killed), killed_at(1, config.parent.parent):
        command(search, "1")
    assert config.read_bytes() == older
    assert command(search, "1")[0] == 0 and config.read_bytes() == written


@pytest.mark.slow
def test_export_replaces_only_its_own_models_and_survives_sigkill(command, home, monkeypatch):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxscript")
    assert command("export runs/csv-sane-* --out out/model.onnx")[0] == 0
    old = Path("out/model.onnx").read_bytes()
    script = "import os, ensembles.cli as cli; os.fsync = lambda _: os.kill(os.getpid(), 9); cli.main()"
    arguments = ["export", "runs/csv-batch_ensemble-*", "--out", "out/model.onnx"]
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == -signal.SIGKILL
    assert Path("out/model.onnx").read_bytes() == old

    monkeypatch.setenv("ENSEMBLES_CACHE", str(home / "another cache"))
    assert (
        command(*arguments)[0] == 0 and list(contents("out")) == ["model.onnx"] and old not in contents("out").values()
    )
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "mine", [], [])), "mine.onnx")
    assert "would be replaced" in command("export runs/csv-sane-* --out mine.onnx")[2]


def test_refits_are_listed_and_deleted_and_the_users_files_stay(command, train):
    plain, refit = (train(BOARD, f"refit={value}").folder for value in ("false", "true"))
    listed = json.loads(command("runs --json")[1])
    assert [(run["id"], run["refit"]) for run in listed] == [
        (plain.finished()["id"], False),
        (refit.finished()["id"], True),
    ]
    assert (
        "single (refit, subset)" in command("runs refit=true")[1]
        and "Leaving out" not in command("report --out out")[2]
    )

    put(plain.path, "notes.txt")
    put("runs", "survey/record.json")
    code, _, errors = command("runs delete state=finished,damaged --yes")
    assert code == 0 and "Deleted 2 runs" in errors and f"{plain.path.name} stays" in errors
    assert set(contents("runs")) == {f"{plain.path.name}/notes.txt", "survey/record.json"}
    assert json.loads(command("runs --json")[1]) == [] and not refit.path.exists()
    assert RunFolder(train(BOARD).folder.path).record() and (plain.path / "notes.txt").exists()


def test_a_forced_run_removes_the_old_weights_that_it_lacks_and_no_file_of_the_users(train):
    folder = train(BOARD).folder
    names = set(put(folder.path, "notes.txt"))
    put(folder.path, "part1.model.safetensors")
    record = folder.finished()
    record["checksums"]["part1.model.safetensors"] = "of an older result"
    (folder.path / "record.json").write_text(json.dumps(record))
    train(BOARD, "force=true")
    assert set(contents(folder.path)) == names


def test_a_budget_that_keeps_no_runs_keeps_the_users_files_in_their_folders(command):
    Path("mine/tables/budgets").mkdir(parents=True)
    Path("mine/tables/budgets/smoke.yaml").write_text("keep_runs: false")
    rows = "blocks: [{rows: [{name: B, run: method=logistic}]}]"
    Path("mine/tables/t.yaml").write_text(
        f"title: T\nseeds: 1\ncolumns: [{{name: A, run: dataset=checkerboard}}]\n{rows}"
    )
    folder = ensembles.train("dataset=checkerboard", "method=logistic", "budget=smoke").folder
    put(folder, "notes.txt")
    assert command("reproduce --config-dir mine --budget smoke force=true")[0] == 0
    assert list(contents(folder)) == ["notes.txt"]
