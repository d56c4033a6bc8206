"""Every random stream derives from the run's seed and a name, so none depends on what ran before it."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derive(*key: int | str) -> int:
    """A 63-bit seed for a key such as (seed, "init", k)."""
    digest = hashlib.blake2b("/".join(map(str, key)).encode(), digest_size=8).digest()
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
    states = random.getstate(), np.random.get_state()
    mps = torch.mps.get_rng_state() if torch.backends.mps.is_available() else None
    with torch.random.fork_rng(range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            if mps is not None:
                torch.mps.set_rng_state(mps)


def reseed(device: torch.device, *key: int | str) -> None:
    """Seed torch on the CPU and on `device`. Much cheaper than `torch.manual_seed`, so it can run at every step."""
    seed = derive(*key)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
