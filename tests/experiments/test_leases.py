import threading
from contextlib import ExitStack

import pytest
import torch

from ensembles.experiments import leases
from ensembles.training import devices
from tests.support import config


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Eight cores and two GPUs."""
    monkeypatch.setattr(leases, "cores", lambda: 8)
    monkeypatch.setattr(leases, "_lease_folder", lambda: tmp_path)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "fault", lambda device: None)


def test_jobs_spread_over_the_gpus_before_they_share_one(machine):
    settings = config("jobs_per_gpu=2").replace(device="auto")
    with ExitStack() as stack:
        devices = [stack.enter_context(leases.leased(settings, pool=-1)).device for _ in range(4)]
        assert torch.get_num_threads() == 2
    assert devices == ["cuda:0", "cuda:1", "cuda:0", "cuda:1"]
    assert torch.get_num_threads() == 1


def test_the_default_is_one_job_per_place_or_per_core(machine):
    assert [leases.parallel_jobs(*asked) for asked in ((-1, "auto", 3), (-1, "cpu", 3), (5, "auto", 1))] == [6, 8, 5]


def test_a_named_gpu_is_leased_too(machine, tmp_path):
    assert leases.parallel_jobs(-1, "cuda:1", 1) == 1
    with leases.leased(config().replace(device="cuda:1"), pool=-1) as settings:
        assert settings.device == "cuda:1" and [path.name for path in tmp_path.iterdir()] == ["1.0"]


@pytest.mark.parametrize(("broken", "device", "jobs"), [({0}, "cuda:1", 2), ({0, 1}, "cpu", 8)])
def test_a_job_passes_over_gpus_that_do_not_work(broken, device, jobs, machine, monkeypatch):
    monkeypatch.setattr(devices, "fault", lambda gpu: "too old" if gpu.index in broken else None)
    assert leases.parallel_jobs(-1, "auto", 1) == jobs
    with leases.leased(config().replace(device="auto"), pool=jobs) as settings:
        assert settings.device == device


def test_a_job_starts_no_other_gpu_than_its_own(machine, monkeypatch, tmp_path):
    tried = []
    monkeypatch.setattr(devices, "fault", tried.append)
    with leases.lease(["0"], 1, tmp_path), leases.leased(config().replace(device="auto"), pool=2):
        assert tried == [torch.device("cuda:1")]


def test_a_job_waits_for_a_free_place(tmp_path):
    got = []

    def second():
        with leases.lease(["0"], 1, tmp_path) as gpu:
            got.append(gpu)

    with leases.lease(["0"], 1, tmp_path):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.3)
        assert got == []
    thread.join()
    assert got == ["0"]
