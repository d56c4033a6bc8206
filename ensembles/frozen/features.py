"""A frozen text encoder's outputs: computed once into a memory-mapped file, or batch by batch where that won't fit."""

import math
import os
import shutil
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ensembles.core.console import progress, say
from ensembles.core.digest import digest
from ensembles.core.examples import Column, Raw, to_device
from ensembles.core.numerics import full_float32
from ensembles.core.seeding import generator
from ensembles.frozen import Pretrained
from ensembles.store.atomic import locked, writing
from ensembles.store.resources import Resources

POSITIONS_PER_BATCH = 1024
LARGEST_SHARE_OF_FREE_DISK = 0.8


class Encoder(ABC):
    """Maps an example, a text or a list of words, to a sequence of vectors that depends on that example alone."""

    reference: Pretrained
    view: tuple[int | str, ...]
    """Whatever decides the vectors, beyond the weights and the examples. It is part of the cache's key."""
    size: tuple[int, ...]
    """What each position holds: (width,) or (layers, width)."""

    def lengths(self, examples: Sequence[Any]) -> np.ndarray:
        """The number of positions of each example. By default, one per word."""
        return np.array([len(words) for words in examples])

    def costs(self, examples: Sequence[Any]) -> np.ndarray:
        """The lengths that the network itself sees, by which examples are batched."""
        return self.lengths(examples)

    @abstractmethod
    def encode(self, examples: Sequence[Any], device: torch.device) -> list[Tensor]:
        """[length, *size] for each example."""


class RandomEncoder(Encoder):
    """The stand-in: a random vector for every word."""

    def __init__(self, size: tuple[int, ...], split: Callable[[Any], Sequence[str]] = list) -> None:
        self.reference = Pretrained("random encoder", digest("random encoder", size), parameters=0)
        self.size = size
        self.view = ("random",)
        self.split = split

    def lengths(self, examples: Sequence[Any]) -> np.ndarray:
        return np.array([len(self.split(example)) for example in examples])

    def encode(self, examples: Sequence[Any], device: torch.device) -> list[Tensor]:
        encoded = []
        for example in examples:
            vectors = [generator(word).normal(0, 0.5, self.size) for word in self.split(example)]
            encoded.append(torch.tensor(np.array(vectors), dtype=torch.float32, device=device))
        return encoded


class FeatureColumn(Column):
    """Gives `name` [B, T, *size] and "mask" [B, T]. `fetch` returns the half-precision vectors of some rows."""

    lengths: np.ndarray

    def __init__(
        self, name: str, lengths: np.ndarray, fetch: Callable[[np.ndarray], list[Tensor]], device: torch.device
    ) -> None:
        self.name = name
        self.lengths = lengths
        self.fetch = fetch
        self.device = device

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        examples = self.fetch(rows)
        lengths = self.lengths[rows]
        mask = np.arange(lengths.max()) < lengths[:, None]
        if examples[0].device == self.device:
            values = pad_sequence(examples, batch_first=True)
        else:
            values = self._padded_on_device(examples, mask)
        return {self.name: values.float(), "mask": to_device(torch.from_numpy(mask), self.device)}

    def _padded_on_device(self, examples: list[Tensor], mask: np.ndarray) -> Tensor:
        """The host copies each vector once, into memory that a GPU can read. The device does the padding."""
        size = examples[0].shape[1:]
        is_for_gpu = self.device.type == "cuda"
        packed = examples[0].new_empty((mask.sum(), *size), pin_memory=is_for_gpu)
        torch.cat(examples, out=packed)
        packed = to_device(packed, self.device)
        places = torch.from_numpy(np.flatnonzero(mask))  # Where each vector belongs among the B·T positions.
        places = to_device(places, self.device)
        padded = packed.new_zeros((mask.size, *size))
        padded.index_copy_(0, places, packed)
        return padded.unflatten(0, mask.shape)


def feature_column(name: str, encoder: Encoder, raw: Raw, resources: Resources) -> FeatureColumn:
    """The cache's key holds no seed, split or method, so all runs on a data set share one file."""
    key = digest(encoder.reference.checksum, encoder.view, raw.fingerprint)

    def measure() -> dict[str, np.ndarray]:
        return {"lengths": encoder.lengths(raw.values), "costs": encoder.costs(raw.values)}

    plan = resources.arrays("features", key, measure)
    lengths = plan["lengths"]

    @torch.no_grad()
    def compute(rows: np.ndarray) -> list[Tensor]:
        examples = raw.take(rows).values
        with full_float32(resources.device):
            return [vectors.half() for vectors in encoder.encode(examples, resources.device)]

    path = resources.cache_dir / "features" / f"{key[:32]}.float16"
    cache = FeatureFile(path, lengths, plan["costs"], encoder.size)
    with locked(path):
        is_cached = cache.fill(compute, encoder.reference.name)
    fetch = cache.reader() if is_cached else compute
    return FeatureColumn(name, lengths, fetch, resources.device)


class FeatureFile:
    """Bare float16 vectors, example after example in order of cost.

    The file only grows, and by batches that are the same every time. So its size says how much is done, and an
    interrupted file ends up equal to one that was written in one go.
    """

    def __init__(self, path: Path, lengths: np.ndarray, costs: np.ndarray, size: tuple[int, ...]) -> None:
        self.path = path
        self.lengths = lengths
        self.costs = costs
        self.size = size
        self.order = np.argsort(costs, kind="stable")
        self.ends = np.empty(len(lengths), dtype=np.int64)
        """Where each example ends in the file, counted in positions."""
        self.ends[self.order] = lengths[self.order].cumsum()
        self.starts = self.ends - lengths
        self.position_bytes = 2 * math.prod(size)  # A float16 has two bytes.

    def fill(self, compute: Callable[[np.ndarray], list[Tensor]], encoder: str) -> bool:
        """Write whatever is missing. False if the disk has no room for it."""
        needed = int(self.lengths.sum()) * self.position_bytes
        written = self.path.stat().st_size if self.path.exists() else 0
        if written >= needed:
            return True
        folder = self.path.parent
        free = shutil.disk_usage(folder).free
        cost = f"The features of {encoder} need {_size_text(needed)} in {folder}, where {_size_text(free)} are free"
        if needed - written > LARGEST_SHARE_OF_FREE_DISK * free:
            say(f"{cost}. They will be computed for every batch, which is slow; ENSEMBLES_CACHE moves the cache.")
            return False
        action = "Going on with" if written else "Computing"
        say(f"{cost}. {action} them now, once for all runs on this data.")

        batches = self._unwritten_batches(written)
        total = int(self.costs.sum())
        done = total - sum(int(self.costs[rows].sum()) for rows in batches)
        with writing(self.path), self.path.open("ab") as file, progress(f"Encoding with {encoder}", total, done) as bar:
            # Drop what an interrupted run wrote of its last batch.
            first_row = batches[0][0]
            file.truncate(self.starts[first_row] * self.position_bytes)
            for rows in batches:
                vectors = torch.cat(compute(rows)).cpu()
                file.write(vectors.numpy().tobytes())
                bar.advance(int(self.costs[rows].sum()))
            file.flush()
            os.fsync(file.fileno())
        return True

    def reader(self) -> Callable[[np.ndarray], list[Tensor]]:
        """A function that gives the vectors of some rows, straight from the file."""
        positions = int(self.lengths.sum())
        # Linux refuses any writable mapping that is larger than memory. torch warns of a read-only one.
        mapped = np.memmap(self.path, np.float16, mode="r", shape=(positions, *self.size))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            vectors = torch.from_numpy(mapped)
        return lambda rows: [vectors[self.starts[row] : self.ends[row]] for row in rows]

    def _unwritten_batches(self, written_bytes: int) -> list[np.ndarray]:
        """The batches that a file of this size does not hold in full."""
        unwritten = []
        for rows in self._batches():
            end_byte = self.ends[rows[-1]] * self.position_bytes
            if end_byte > written_bytes:
                unwritten.append(rows)
        return unwritten

    def _batches(self) -> Iterator[np.ndarray]:
        """The rows in the file's order, cut into batches of about equal cost."""
        batch_numbers = self.costs[self.order].cumsum() // POSITIONS_PER_BATCH
        cuts = np.flatnonzero(np.diff(batch_numbers)) + 1  # Wherever the number changes.
        yield from np.split(self.order, cuts)


def _size_text(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:,.1f} GB"
    return f"{math.ceil(count / 1e6)} MB"
