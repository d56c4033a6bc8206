"""scikit-learn's 1,797 handwritten digits of 8x8 pixels (Alpaydin and Kaynak, UCI)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.images import ImageDataset
from ensembles.store.resources import Resources

BRIGHTEST = 16
"""scikit-learn's pixels run from 0 to this."""


class Digits(ImageDataset):
    hint = "These are the bundled digits. For SANE's own data, add dataset=cifar10 or dataset=cifar100."

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        digits = load_digits()
        pixels = np.round(digits.images * 255 / BRIGHTEST).astype(np.uint8)  # [N, 8, 8]
        images = pixels[..., None]  # They have one channel.
        return Corpus(Raw(images), digits.target, tuple("0123456789"))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return random_split(len(corpus.raw), seed, test=0.2, valid=0.125)
