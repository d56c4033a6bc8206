"""`ensembles runs` and `ensembles report`, on one folder of runs in every state."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ensembles.core.errors import Diverged
from ensembles.store.atomic import locked
from ensembles.store.runs import list_records
from tests.support import ROOT, TINY, run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for seed in range(3):
        for method in ("single", "deep_ensemble K=2", "deep_ensemble K=3"):
            run(TINY["table"], f"method={method} seed={seed} train.epochs=2 runs_dir={folder}").result()
    run(TINY["table"], f"method=sane loss=full_step train.epochs=1 runs_dir={folder}").result()
    with pytest.raises(Diverged):
        run(TINY["table"], f"method=single seed=7 train.optimizer=sgd train.lr=1e30 runs_dir={folder}").result()
    return folder


@pytest.fixture
def runs(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "runs")


def listed(command, *filters):
    code, output, errors = command("runs --json", *filters)
    assert code == 0, errors
    return json.loads(output)


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        *(("", 11), ("method=single,sane", 5), ("K=3 'seed=range(2)'", 2), ("train.lr=1e30", 1), ("state=failed", 1)),
        *(("loss=full_step", 1), ("loss=full", 0), ("loss.s_c=1", 1), ("dataset=digits", 0), ("backbone=mlp", 11)),
    ],
)
def test_a_filter_is_an_override(filters, count, runs, command):
    assert len(listed(command, filters)) == count


def test_the_list_has_each_runs_scores_state_and_size(runs, command):
    (folder, record), *_ = list_records(runs)
    (found,) = listed(command, record["id"][:8])
    assert found["metrics"] == record["metrics"] and found["state"] == "finished"
    assert found["bytes"] == sum(file.stat().st_size for file in folder.path.iterdir())
    line = next(line for line in command("runs")[1].splitlines() if line.startswith(record["id"]))
    assert f"{record['metrics']['test']['nll']:.4f}" in line and line.endswith(" kB")
    assert f"{record['metrics']['valid']['brier']:.4f}" in command("runs show", record["id"])[1]
    assert "Did you mean train.lr?" in command("runs train.rl=1")[2]


def test_released_runs_are_listed_under_their_file_without_torch_and_are_ranked(command, tmp_path):
    shutil.copytree(ROOT / "tests/released/format1/runs", tmp_path / "old")
    code = "import sys, ensembles.commands.runs as r; r.command(sys.argv[1:]); print('torch' in sys.modules)"
    arguments = [sys.executable, "-c", code, "runs_dir=old", "dataset.path=table.csv"]
    output = subprocess.run(arguments, capture_output=True, text=True).stdout
    assert output.count("table.csv") == 3 and output.endswith("False\n")
    assert command("report runs_dir=old --out out")[0] == 0
    board = json.loads((tmp_path / "out/leaderboard.json").read_text(encoding="utf-8"))
    assert {row["dataset"] for row in board["rows"]} == {"table.csv", "texts.csv", "tags.txt", "images"}
    assert board["command"] == "ensembles report runs_dir=old" and (tmp_path / "out/curves-4.png").exists()


@pytest.mark.parametrize(("answer", "left"), [("", 11), ("n\n", 11), ("y\n", 8)])
def test_deleting_asks_first_and_leaves_a_running_job_alone(answer, left, runs, command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    (busy,) = runs.glob("*-seed7-*")
    with locked(busy):
        assert [each["seed"] for each in listed(command, "state=running")] == [7]
        code, _, errors = command("runs delete method=single")
    assert (code, len(listed(command))) == (int(left == 11), left) and busy.exists()
    assert ("is running, and is left alone" in errors) == (left == 8)


def test_deleting_needs_a_filter_and_takes_a_damaged_run(runs, command):
    assert "cannot be negated" in command("runs delete ~method=single --yes")[2]
    assert command("runs delete --yes")[0] == 1 and len(listed(command)) == 11
    next(runs.glob("*-sane-*/record.json")).write_text("{")
    assert [each["method"] for each in listed(command, "state=damaged")] == ["sane"]
    assert command("runs delete state=damaged,failed --yes")[0] == 0 and len(listed(command)) == 9


def test_a_report_ranks_finished_runs_and_names_the_damaged(runs, command, tmp_path, monkeypatch):
    monkeypatch.setattr("ensembles.run.Run.of", lambda *_: pytest.fail("a report reads no data"))
    (broken,) = runs.glob("*-sane-*")
    (broken / "predictions.npz").write_bytes(b"PK")
    code, output, errors = command("report --out out --metric accuracy --against 'deep_ensemble K=2'")
    page = (tmp_path / "out/leaderboard.md").read_text(encoding="utf-8")
    assert code == 0 and f"Leaving out {broken.name}" in errors and f"{broken.name} (damaged)" in page
    assert "accuracy − deep_ensemble K=2" in page and "](curves.png)" in page and "deep_ensemble K=3" in output

    rows = json.loads((tmp_path / "out/leaderboard.json").read_text(encoding="utf-8"))["rows"]
    singles = [each["metrics"]["test"]["accuracy"] for _, each in list_records(runs) if each["config"]["K"] == 1]
    assert len(rows) == 4 and rows[-1]["name"] == "majority"
    np.testing.assert_allclose(next(row["accuracy"] for row in rows if row["name"] == "single"), singles, rtol=1e-5)
    assert "matches none of" in command("report --against sane")[2]
    assert "No finished run" in command("report method=mimo")[2]
