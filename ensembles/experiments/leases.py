"""Sharing one machine between jobs: each leases a place on a GPU and takes its part of the CPU's threads."""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import joblib
import platformdirs
import torch
from filelock import FileLock, Timeout

from ensembles.core.console import say
from ensembles.run import RunConfig
from ensembles.training.devices import candidates, first_working, resolve_device

POLL_SECONDS = 0.2


def cores() -> int:
    return joblib.cpu_count(only_physical_cores=True)  # Respects affinity masks and container limits.


def _gpus(device: str) -> dict[str, str]:
    """The accelerators that jobs may lease, as a map from each one's machine-wide name to its `device` setting."""
    gpus = {}
    for gpu in candidates(device):
        if gpu.type == "cuda":
            gpus[_machine_wide_name(gpu.index)] = str(gpu)
        elif gpu.type != "cpu":
            gpus[gpu.type] = gpu.type
    return gpus


def _machine_wide_name(index: int) -> str:
    """Each process numbers the GPUs that it may see from 0, so two commands may mean different ones by cuda:0."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if visible[0]:
        return visible[index].strip()
    return str(index)


def parallel_jobs(asked: int, device: str, jobs_per_gpu: int) -> int:
    """The number of jobs to run at once. joblib's default of -1 means one per place on a GPU, or else one per core."""
    if asked > 0:
        return asked
    if resolve_device(device).type == "cpu":
        return cores()
    return len(_gpus(device)) * jobs_per_gpu


@contextmanager
def leased(config: RunConfig, pool: int | None = None) -> Iterator[RunConfig]:
    """Set the job's threads, lease a GPU, and yield the config with it. `pool` is `n_jobs` if joblib launched it."""
    with ExitStack() as stack:
        threads_before = torch.get_num_threads()
        stack.callback(torch.set_num_threads, threads_before)
        if config.threads:
            torch.set_num_threads(config.threads)
        elif pool is not None:
            jobs = parallel_jobs(pool, config.device, config.jobs_per_gpu)
            threads_per_job = max(cores() // jobs, 1)
            torch.set_num_threads(threads_per_job)
        if pool is not None:
            device = stack.enter_context(_leased_device(config.device, config.jobs_per_gpu))
            config = config.replace(device=device)
        yield config


@contextmanager
def _leased_device(device: str, places: int) -> Iterator[str]:
    """Lease a GPU and yield its `device` setting, or "cpu" if there is none that works.

    A job tries only the GPU that it has leased, since starting CUDA on another would take memory there.
    """
    gpus = _gpus(device)
    while gpus:
        with lease(list(gpus), places, _lease_folder()) as name:
            gpu = torch.device(gpus.pop(name))
            # `auto` passes over a GPU that does not work. One that was asked for is used, and reports its own error.
            if device != "auto" or first_working([gpu]) == gpu:
                yield str(gpu)
                return
    yield "cpu"


@contextmanager
def lease(gpus: Sequence[str], places: int, folder: Path) -> Iterator[str]:
    """Wait for a free place, and yield its GPU. Every GPU gets one job before any gets a second."""
    folder.mkdir(parents=True, exist_ok=True)
    waiting = False
    while True:
        for place in range(places):
            for gpu in gpus:
                file_name = gpu.replace("/", "_")  # The name of a MIG slice may hold slashes.
                lock = FileLock(folder / f"{file_name}.{place}")
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    continue
                try:
                    yield gpu
                finally:
                    lock.release()
                return
        if not waiting:
            waiting = True
            say("Waiting for a free GPU; jobs_per_gpu allows several jobs on one.")
        time.sleep(POLL_SECONDS)


def _lease_folder() -> Path:
    """The folder of the lock files. It is named after the machine, because home folders are often shared."""
    return Path(platformdirs.user_cache_dir("ensembles")) / "gpus" / socket.gethostname()
