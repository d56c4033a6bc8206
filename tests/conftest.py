import os

import pytest
import torch
from hypothesis import settings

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
def train(tmp_path):
    """train("method=sane dataset=checkerboard") trains in this process, and returns the finished `Run`."""

    def train(*overrides):
        finished = run(f"runs_dir={tmp_path / 'runs'}", *overrides)
        finished.result()
        return finished

    return train
