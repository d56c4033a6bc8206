"""Generated sentences in three classes, for trying text methods without a download."""

from collections.abc import Sequence
from pathlib import Path

from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.text import TextDataset, generate_texts
from ensembles.store.resources import Resources


class ToyText(TextDataset):
    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        return generate_texts(2000, ("red", "green", "blue"))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return random_split(len(corpus.raw), seed, test=0.2, valid=0.125)
