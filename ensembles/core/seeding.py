"""Every random stream derives from the run's seed and a name, so none depends on what ran before it."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive(*key: int | str) -> int:
    """A 63-bit seed for a key such as (seed, "init", k)."""
    name = "/".join(str(part) for part in key)
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1


def generator(*key: int | str) -> np.random.Generator:
    return np.random.default_rng(derive(*key))


@contextmanager
def seeded(*key: int | str) -> Iterator[None]:
    """Build modules inside this block: torch's CPU generator is seeded by `key`, and restored afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive(*key))
        yield


@contextmanager
def private_randomness() -> Iterator[None]:
    """Restore the global generators of Python, NumPy and torch afterwards, so that the caller's streams go on."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    mps_state = torch.mps.get_rng_state() if torch.backends.mps.is_available() else None
    # Asking a GPU for its state would start CUDA, which a run on the CPU must not.
    gpus = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    with torch.random.fork_rng(range(gpus)):
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            if mps_state is not None:
                torch.mps.set_rng_state(mps_state)


def reseed(device: torch.device, *key: int | str) -> None:
    """Seed torch on the CPU and on `device`. Much cheaper than `torch.manual_seed`, so it can run at every step."""
    seed = derive(*key)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
