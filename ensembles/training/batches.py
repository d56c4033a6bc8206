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
        self.split = split
        self.key = key
        self.index = np.arange(len(split))
        """The examples of one pass, as positions in the split."""
        self.subset: np.ndarray | None = None
        """The subset that each of them came from."""
        if subsets is not None:
            self.index, self.subset = _joined(subsets)
        self.size = min(batch_size, len(self.index))
        self.per_pass = math.ceil(len(self.index) / self.size)
        self._pass = -1
        self._order = np.empty(0, dtype=np.int64)

    def chosen(self, step: int) -> np.ndarray:
        """The step's examples, as positions in `index`."""
        pass_number, position = divmod(step, self.per_pass)
        if pass_number != self._pass:
            self._order = self._shuffle(pass_number)
            self._pass = pass_number
        return self._order[position]

    def __call__(self, step: int) -> Batch:
        chosen = self.chosen(step)
        batch = self.split.batch(self.index[chosen], augment=True)
        if self.subset is None:
            return batch
        subset = to_device(torch.from_numpy(self.subset[chosen]), batch.labels.device)
        return replace(batch, subset=subset)

    def _shuffle(self, pass_number: int) -> np.ndarray:
        """The batches of one pass [batches, size], as positions in `index`."""
        random = generator(*self.key, "order", pass_number)
        order = random.permutation(len(self.index))
        order = np.resize(order, self.per_pass * self.size)  # This repeats the start, to fill the last batch.
        if self.split.lengths is None:
            return order.reshape(-1, self.size)

        pool_count = math.ceil(self.per_pass / BATCHES_PER_POOL)
        batch_numbers = np.arange(self.per_pass).repeat(self.size)
        pools = batch_numbers * pool_count // self.per_pass
        lengths = self.split.lengths[self.index[order]]
        by_pool_then_length = np.lexsort((lengths, pools))
        order = order[by_pool_then_length]
        # Without a second shuffle, every pool would run from its shortest batch to its longest.
        return random.permutation(order.reshape(-1, self.size))


class RotatingBatches(Batches):
    """K subsets, each as large as the split, dealt into K passes that hold every example as evenly as possible.

    An example that is once in every subset is once in every pass, from another subset each time.
    """

    def __init__(
        self, split: Split, batch_size: int, key: tuple[int | str, ...], subsets: Sequence[np.ndarray]
    ) -> None:
        super().__init__(split, batch_size, key)
        count = len(subsets)
        index, subset = _joined(subsets)
        # Each example starts its round of the subsets at a random one, so that every pass mixes all subsets.
        shift = generator(*key, "rotation").integers(count, size=len(split))
        turn = (subset + shift[index]) % count
        by_example = np.lexsort((turn, index))  # By example, and within an example by turn.
        # An example's copies now lie side by side, so dealing them out like cards spreads them over the passes.
        self._passes = []
        for k in range(count):
            dealt = by_example[k::count]
            self._passes.append((index[dealt], subset[dealt]))

    def _shuffle(self, pass_number: int) -> np.ndarray:
        self.index, self.subset = self._passes[pass_number % len(self._passes)]
        return super()._shuffle(pass_number)


def _joined(subsets: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All the subsets' examples in one array, and the number of the subset that each came from."""
    sizes = [len(subset) for subset in subsets]
    subset_numbers = np.arange(len(subsets)).repeat(sizes)
    return np.concatenate(subsets), subset_numbers


def side_by_side(streams: Sequence[Batches], step: int) -> Batch:
    """One batch of K·B examples: each stream's own, one after another. They are not augmented."""
    positions = [stream.index[stream.chosen(step)] for stream in streams]
    return streams[0].split.batch(np.concatenate(positions))
