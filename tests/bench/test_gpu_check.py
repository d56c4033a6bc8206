"""The GPU check, rehearsed on the CPU: it passes as things are, and fails when they are broken."""

import json
import subprocess
import sys

import pytest
import torch._inductor
from bench import gpu_check, gpu_training

from ensembles.core.errors import UserError
from ensembles.training import whole_step
from ensembles.training.checkpoints import Checkpoints
from ensembles.training.recipe import Recipe
from ensembles.training.state import State
from tests.support import ROOT

TABLE = gpu_training.WORKLOADS["deep ensemble, table"][0]
ABSENT = ["wandb", "datasets", "xgboost", "lightgbm", "pytorch_tabnet", "transformers", "h5py", "timm", "optuna"]
ABSENT += ["onnx", "onnxruntime", "onnxscript", "tabm", "torchensemble", "hydra_plugins"]


@pytest.fixture
def rehearse(tmp_path):
    def findings(*parts):
        code = gpu_check.command([*parts, "--device", "cpu", "--json", str(tmp_path / "found.json")])
        found = json.loads((tmp_path / "found.json").read_text())["findings"]
        assert code == any(each["result"] == "FAILED" for each in found)
        return {each["check"].rpartition(": ")[2]: f"{each['result']}: {each['finding']}" for each in found}

    return findings


def test_it_needs_a_gpu():
    with pytest.raises(UserError, match="device=cuda is not available"):
        gpu_check.command([])


def test_it_fails_if_the_cpu_predicts_otherwise_and_skips_what_is_not_installed(rehearse, monkeypatch):
    methods = {"logistic": "ensembles.methods.logistic.Logistic", "lightgbm": gpu_check.targets("method")["lightgbm"]}
    monkeypatch.setattr(gpu_check, "targets", lambda group: methods)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    found = rehearse("methods")
    assert found["logistic, table"].startswith("ok") and found["lightgbm, table"].startswith("skipped")
    monkeypatch.setattr(gpu_check, "TOLERANCE", -1)
    assert "predictions differ" in rehearse("methods")["logistic, table"]


def test_a_method_for_numbers_alone_is_checked_on_numbers(rehearse, monkeypatch):
    monkeypatch.setattr(gpu_check, "targets", lambda group: {"linear": "ensembles.methods.linear.Linear"})
    assert rehearse("methods")["linear, table"].startswith("ok")


def test_it_fails_if_nothing_learns(rehearse, monkeypatch):
    monkeypatch.setattr(gpu_training, "WORKLOADS", {"table": (f"{TABLE} train.lr=1e-12 train.epochs=1", [])})
    assert ["has not learned" in each for each in rehearse("fast_paths").values()] == [True, True]


def test_it_fails_on_each_broken_path_and_on_no_other(rehearse, monkeypatch):
    def doubled_in_bfloat16(state):
        with monkeypatch.context() as patch:
            if state.acceleration.precision == "bfloat16":
                patch.setattr(Recipe, "rate", lambda recipe, *_: recipe.lr * 2)
            step(state)

    step, paths = State.step, [gpu_training.HALF, gpu_training.COMPILED]
    monkeypatch.setattr(gpu_training, "WORKLOADS", {"table": (TABLE, paths)})
    monkeypatch.setattr(State, "step", doubled_in_bfloat16)
    monkeypatch.setattr(whole_step, "GRAPHS", {})
    monkeypatch.setattr(torch._inductor, "compile", None)
    found = rehearse("fast_paths")
    assert found["plain twice"].startswith("ok") and found["the default path"].startswith("ok")
    assert "strays" in found[gpu_training.HALF] and "without compiling" in found[gpu_training.COMPILED]


def test_it_fails_if_a_stopped_run_starts_again(rehearse, monkeypatch):
    monkeypatch.setattr(gpu_training, "RESUMED", [("deep ensemble, table", "plain=true", 0)])
    assert rehearse("resuming")["plain=true"].startswith("ok")
    monkeypatch.setattr(Checkpoints, "load", lambda files: None)
    assert "went on with step 1," in rehearse("resuming")["plain=true"]


@pytest.mark.slow
def test_it_needs_no_extra_and_neither_wandb_nor_datasets(tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT!r}))
from bench import gpu_check as check
shipped = check.targets("method")
check.targets = lambda group: {{name: shipped[name] for name in ("sane", "tabnet", "xgboost")}}
sys.exit(check.command(["methods", "commands", "sweeps", "--device", "cpu", "--json", sys.argv[1]]))
"""
    command = [sys.executable, "-c", code, tmp_path / "found.json"]
    process = subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, text=True)
    assert process.returncode == 0 and "sane, image" in process.stdout, process.stderr
    findings = json.loads((tmp_path / "found.json").read_text())["findings"]
    skipped = {finding["check"] for finding in findings if finding["result"] == "skipped"}
    assert skipped == {"tabnet, table", "xgboost, table", "export", "a sweep under joblib"}
