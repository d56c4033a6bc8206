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

from ensembles.config import RunConfig
from ensembles.console import say


def cores() -> int:
    return joblib.cpu_count(only_physical_cores=True)  # Respects affinity masks and container limits.


def _gpus(device: str) -> list[str]:
    """The GPUs that jobs may lease, by the names that every process on this machine knows them by."""
    count = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [name.strip() for name in visible[:count]] if visible[0] else list(map(str, range(count)))


def parallel_jobs(asked: int, device: str, jobs_per_gpu: int) -> int:
    """joblib's `n_jobs`. Its default of -1 stands for one job per place on a GPU or, without GPUs, one per core."""
    return asked if asked > 0 else len(_gpus(device)) * jobs_per_gpu or cores()


@contextmanager
def leased(config: RunConfig, neighbours: int) -> Iterator[RunConfig]:
    """The config with the device that this job may use, while `neighbours` jobs run side by side."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        if config.threads or neighbours > 1:
            torch.set_num_threads(config.threads or max(cores() // neighbours, 1))
        if neighbours > 1 and (gpus := _gpus(config.device)):
            index = stack.enter_context(lease(gpus, config.jobs_per_gpu, _lease_folder()))
            config = config.replace(device=f"cuda:{index}")
        yield config


@contextmanager
def lease(gpus: Sequence[str], places: int, folder: Path) -> Iterator[int]:
    """Wait for a free place, and yield its GPU's index. Every GPU gets one job before any gets a second."""
    folder.mkdir(parents=True, exist_ok=True)
    waiting = False
    while True:
        for place in range(places):
            for index, gpu in enumerate(gpus):
                lock = FileLock(folder / f"{gpu.replace('/', '_')}.{place}")
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    continue
                try:
                    yield index
                finally:
                    lock.release()
                return
        if not waiting:
            waiting = True
            say("Waiting for a free GPU; jobs_per_gpu allows several jobs on one.")
        time.sleep(0.2)


def _lease_folder() -> Path:
    """Named after the machine, because home folders are often shared."""
    return Path(platformdirs.user_cache_dir("ensembles")) / "gpus" / socket.gethostname()
