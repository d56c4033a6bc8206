import json
import subprocess
import sys

import pytest
from bench import command, gpu_check
from bench.harness import Sample, Timing, alternate

from ensembles.core.errors import MissingData, UserError
from tests.support import ROOT


def test_contestants_take_turns_and_medians_are_reported():
    times = iter([9, 1, 2, 5, 3, 4])
    assert alternate(lambda: Sample(next(times), 0.5), lambda: Sample(next(times)), 3) == (Sample(3, 0.5), Sample(4))


def test_rows_are_judged_and_written_and_missing_data_skips_a_case(tmp_path, monkeypatch, capsys):
    def lacking(device):
        raise MissingData("no such file")

    rows = [Timing("work", "theirs", "ours", (Sample(6), Sample(2)), bound, 2) for bound in ("at least", "at most")]
    monkeypatch.setattr(command, "CASES", {"lacking": lacking, "known": lambda device: rows})
    assert command.command(["--json", str(tmp_path / "rows.json")]) == 0
    stored = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [(row["ratio"], row["met"]) for row in stored] == [(3, True), (3, False)]
    assert "Skipping lacking: no such file" in capsys.readouterr().err


def test_the_gpu_check_needs_a_gpu_and_fails_on_a_difference(monkeypatch, capsys):
    with pytest.raises(UserError, match="device=cuda is not available"):
        gpu_check.command([])
    monkeypatch.setattr(gpu_check, "targets", lambda group: {"logistic": "ensembles.methods.logistic.Logistic"})
    assert gpu_check.command(["methods", "--device", "cpu"]) == 0
    monkeypatch.setattr(gpu_check, "TOLERANCE", -1)
    assert gpu_check.command(["methods", "--device", "cpu"]) == 1
    assert "FAILED  AssertionError: probabilities differ" in capsys.readouterr().out


@pytest.mark.slow
def test_the_gpu_check_imports_neither_wandb_nor_datasets():
    code = (
        "import sys; sys.modules.update(wandb=None, datasets=None); from bench import gpu_check as check;"
        "check.targets = lambda group: {'sane': 'ensembles.methods.sane.Sane'};"
        "sys.exit(check.command(['methods', '--device', 'cpu']))"
    )
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "scripts", capture_output=True, text=True)
    assert process.returncode == 0 and "sane, image" in process.stdout, process.stderr
