"""Which examples a step sees. That depends on the step's number alone, so a resumed run needs no sampler state."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ensembles.core.examples import Batch, Split, to_device
from ensembles.core.seeding import generator

BATCHES_PER_POOL = 50


class Batches:
    """Passes over a split in a new random order each time.

    Every batch is full: the last one of a pass is topped up from the start of that pass. Sequences are sorted by
    length within pools of batches, which keeps padding low. With `subsets` (arrays of positions in the split), a pass
    covers them all, and each example says which subset it came from.
    """

    def __init__(
        self, split: Split, batch_size: int, key: tuple[int | str, ...], subsets: Sequence[np.ndarray] | None = None
    ) -> None:
        self.split, self.key = split, key
        self.index = np.arange(len(split)) if subsets is None else np.concatenate(subsets)
        self.subset = None if subsets is None else np.repeat(np.arange(len(subsets)), [len(s) for s in subsets])
        self.size = min(batch_size, len(self.index))
        self.per_pass = math.ceil(len(self.index) / self.size)
        self._pass, self._order = -1, np.empty(0, dtype=np.int64)

    def chosen(self, step: int) -> np.ndarray:
        """The step's examples, as positions in `index`."""
        number, position = divmod(step, self.per_pass)
        if number != self._pass:
            self._pass, self._order = number, self._shuffle(number)
        return self._order[position]

    def __call__(self, step: int) -> Batch:
        chosen = self.chosen(step)
        batch = self.split.batch(self.index[chosen], augment=True)
        if self.subset is None:
            return batch
        return replace(batch, subset=to_device(torch.from_numpy(self.subset[chosen]), batch.labels.device))

    def _shuffle(self, number: int) -> np.ndarray:
        random = generator(*self.key, "order", number)
        order = np.resize(random.permutation(len(self.index)), self.per_pass * self.size)
        if self.split.lengths is None:
            return order.reshape(-1, self.size)
        pools = (
            np.arange(self.per_pass).repeat(self.size) * math.ceil(self.per_pass / BATCHES_PER_POOL) // self.per_pass
        )
        order = order[np.lexsort((self.split.lengths[self.index[order]], pools))]
        return random.permutation(order.reshape(-1, self.size))


class RotatingBatches(Batches):
    """K subsets, each as large as the split, dealt into K passes that hold every example as evenly as possible.

    An example that is once in every subset is once in every pass, from another subset each time.
    """

    def __init__(
        self, split: Split, batch_size: int, key: tuple[int | str, ...], subsets: Sequence[np.ndarray]
    ) -> None:
        super().__init__(split, batch_size, key)
        count, index = len(subsets), np.concatenate(subsets)
        subset = np.arange(count).repeat([len(each) for each in subsets])
        shift = generator(*key, "rotation").integers(count, size=len(split))
        by_example = np.lexsort(((subset + shift[index]) % count, index))
        self._passes = [(index[by_example[k::count]], subset[by_example[k::count]]) for k in range(count)]

    def _shuffle(self, number: int) -> np.ndarray:
        self.index, self.subset = self._passes[number % len(self._passes)]
        return super()._shuffle(number)


def side_by_side(streams: Sequence[Batches], step: int) -> Batch:
    """One batch of K·B examples: each stream's own, one after another. They are not augmented."""
    return streams[0].split.batch(np.concatenate([stream.index[stream.chosen(step)] for stream in streams]))
