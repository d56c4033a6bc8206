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
from ensembles.training.devices import resolve_device


def cores() -> int:
    return joblib.cpu_count(only_physical_cores=True)  # Respects affinity masks and container limits.


def _gpus(device: str) -> dict[str, str]:
    """The accelerators that jobs may lease, as a map from each one's machine-wide name to its `device` setting."""
    resolved = resolve_device(device)
    if resolved.type != "cuda":
        return {} if resolved.type == "cpu" else {resolved.type: resolved.type}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    indices = [resolved.index] if ":" in device else range(torch.cuda.device_count())
    return {visible[index].strip() if visible[0] else str(index): f"cuda:{index}" for index in indices}


def parallel_jobs(asked: int, device: str, jobs_per_gpu: int) -> int:
    """The number of jobs to run at once. joblib's default of -1 means one per place on a GPU, or else one per core."""
    return asked if asked > 0 else len(_gpus(device)) * jobs_per_gpu or cores()


@contextmanager
def leased(config: RunConfig, pool: int | None = None) -> Iterator[RunConfig]:
    """Set the job's threads, lease a GPU, and yield the config with it. `pool` is `n_jobs` if joblib launched it."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        if config.threads:
            torch.set_num_threads(config.threads)
        elif pool is not None:
            torch.set_num_threads(max(cores() // parallel_jobs(pool, config.device, config.jobs_per_gpu), 1))
        if pool is not None and (gpus := _gpus(config.device)):
            name = stack.enter_context(lease(list(gpus), config.jobs_per_gpu, _lease_folder()))
            config = config.replace(device=gpus[name])
        yield config


@contextmanager
def lease(gpus: Sequence[str], places: int, folder: Path) -> Iterator[str]:
    """Wait for a free place, and yield its GPU. Every GPU gets one job before any gets a second."""
    folder.mkdir(parents=True, exist_ok=True)
    waiting = False
    while True:
        for place in range(places):
            for gpu in gpus:
                lock = FileLock(folder / f"{gpu.replace('/', '_')}.{place}")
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
        time.sleep(0.2)


def _lease_folder() -> Path:
    """The folder of the lock files. It is named after the machine, because home folders are often shared."""
    return Path(platformdirs.user_cache_dir("ensembles")) / "gpus" / socket.gethostname()
