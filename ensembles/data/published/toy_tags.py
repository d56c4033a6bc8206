"""Generated sentences with spans of three types, for trying taggers without a download."""

from collections.abc import Sequence
from pathlib import Path

from ensembles.data.base import Corpus, Rows
from ensembles.data.tagged import TaggedDataset, generate_tagged
from ensembles.store.resources import Resources


class ToyTags(TaggedDataset):
    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        return generate_tagged(("RED", "GREEN", "BLUE"), train=700, valid=100, test=200)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return corpus.parts
