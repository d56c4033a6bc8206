import os
import shlex
import sys

import pytest
import torch
from hypothesis import settings

from ensembles import cli
from tests.simulated_gpu import simulated_gpu
from tests.support import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """One thread, a cache of the session's own, no GPU, and nothing that reports usage."""
    os.environ.update(
        ENSEMBLES_CACHE=str(tmp_path_factory.mktemp("cache")),
        OMP_NUM_THREADS="1",
        CUDA_VISIBLE_DEVICES="",
        WANDB_ERROR_REPORTING="false",
        WANDB_BASE_URL="http://127.0.0.1:9",
        HF_HUB_DISABLE_TELEMETRY="1",
        RAY_USAGE_STATS_ENABLED="0",
    )
    torch.set_num_threads(1)


@pytest.fixture
def gpu():
    """A simulated cuda:0."""
    with simulated_gpu() as device:
        yield device


@pytest.fixture
def train(tmp_path):
    """train("method=sane dataset=checkerboard") trains in this process, and returns the finished `Run`."""

    def train(*overrides):
        finished = run(f"runs_dir={tmp_path / 'runs'}", *overrides)
        finished.result()
        return finished

    return train


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `ensembles ...` in this process, from an empty folder. Returns the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["ensembles", *shlex.split(" ".join(arguments))])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return command
