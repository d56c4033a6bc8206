"""Planning on a login node, with the cluster and its GPUs mocked."""

import pytest
import torch

from ensembles.commands import reproduce
from ensembles.config.launchers import asks_for_gpus
from ensembles.experiments.cells import Cell, Tuning
from ensembles.experiments.cluster import follow_jobs
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.plan import plan
from ensembles.experiments.tuning.search import Search
from ensembles.run import Run
from ensembles.training import devices
from tests.support import TINY, config

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
SLURM, NO_GRES = "launcher=slurm", "launcher=slurm hydra.launcher.gres=null"
TEXT = f"{TINY['text']} method=single train.epochs=1"


@pytest.fixture(autouse=True)
def mocked_gpus_work(monkeypatch):
    monkeypatch.setattr(devices, "fault", lambda device: None)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("K=2", None),
        ("launcher=submitit_local", None),
        (SLURM, True),
        (NO_GRES, False),
        (f"{SLURM} hydra.launcher.gres=gpu:0", False),
        (f"{SLURM} hydra.launcher.gres='tmpfs:10G,gpu:a100:10'", True),
        ("hydra/launcher=submitit_slurm hydra.launcher.gpus_per_node=1", True),
        (f"{NO_GRES} +hydra.launcher.additional_parameters.gpus=1", True),
    ],
)
def test_the_launchers_settings_say_whether_jobs_get_a_gpu(overrides, expected):
    assert asks_for_gpus(overrides.split()) is expected


@pytest.mark.parametrize(
    ("overrides", "gpus_here", "budget"),
    [
        (SLURM, 0, "paper"),
        (NO_GRES, 1, "cpu"),
        (f"{SLURM} device=cpu", 0, "cpu"),
        (f"{NO_GRES} device=cuda", 0, "paper"),
    ],
)
def test_the_default_budget_follows_the_jobs(overrides, gpus_here, budget, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus_here)
    assert reproduce._usual_budget(reproduce._parse(overrides.split())) == budget


@pytest.mark.parametrize(
    ("settings", "launcher", "gpus_there"),
    [
        (TEXT, SLURM, 1),
        (TEXT, NO_GRES, 0),
        (f"{TEXT} precision=float32", SLURM, 1),
        (f"{TEXT} precision=bfloat16", f"{SLURM} device=cuda", 1),
        (f"{TINY['table']} method=single", SLURM, 1),
    ],
)
def test_a_plan_names_runs_as_the_compute_node_does(settings, launcher, gpus_there, monkeypatch):
    (cell,) = plan([Cell((*settings.split(), *launcher.split()), (0,))])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus_there)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert cell.group == Run.of(cell.config).group


def test_a_plan_finds_the_compute_nodes_search(monkeypatch):
    asked, tuning, looked_in = (*TEXT.split(), SLURM), Tuning(trials=1), []
    monkeypatch.setattr(Search, "stored", lambda search, seed: looked_in.append(search.folder))
    plan([Cell(asked, (0,), tuning)])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert looked_in == [Search.of(asked, tuning, "auto").folder]


def test_a_plan_follows_gpus_that_lack_bfloat16(tmp_path, capsys):
    (cell,) = plan([Cell((*TEXT.split(), SLURM, f"runs_dir={tmp_path}"), (0,))])
    job = Run.of(config(TEXT, f"runs_dir={tmp_path}"))
    assert job.result()["environment"]["precision"] == "float32" and cell.group != job.group
    cell.finished[0] = Outcome(overrides=[], folder=str(job.folder.path))
    follow_jobs([cell])
    assert cell.group == job.group and "Add precision=float32" in capsys.readouterr().err
