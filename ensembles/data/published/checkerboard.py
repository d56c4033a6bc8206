"""SANE's Figure 1: 25 Gaussian blobs on a 5x5 grid, with classes that alternate like a checkerboard."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ensembles.core.examples import Raw
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Rows, consecutive
from ensembles.data.tables import TableDataset
from ensembles.store.resources import Resources

SIDE = 5
SPREAD = 0.15
"""A blob's standard deviation, as a share of the distance between neighbouring blobs."""
SIZES = {"train": 2500, "valid": 500, "test": 2500}


class Checkerboard(TableDataset):
    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        size = sum(SIZES.values())
        blobs = np.arange(size) % SIDE**2  # The points go to the blobs in turn.
        x, y = np.divmod(blobs, SIDE)
        centres = np.stack((x, y), axis=1)
        points = centres + generator("checkerboard").normal(0, SPREAD, (size, 2))
        labels = (x + y) % 2
        table = pd.DataFrame(points, columns=["x", "y"])
        return Corpus(Raw(table), labels, ("even", "odd"), consecutive(**SIZES))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return corpus.parts
