"""HIGGS (Baldi, Sadowski and Whiteson 2014): 11 million simulated collisions, each a label and 28 numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensembles.core.console import progress, warn
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Rows, consecutive, hold_out
from ensembles.data.readers.numeric_rows import read_labelled_rows
from ensembles.data.tables import TableDataset
from ensembles.store.atomic import locked, replacing
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source

FILE = "HIGGS.csv.gz"
URL = f"https://archive.ics.uci.edu/ml/machine-learning-databases/00280/{FILE}"
CHECKSUM = "sha256:ea302c18164d4e3d916a1e2e83a9a8d07069fa6ebc7771e4c0540d54e593b698"
FEATURES = 28
CLASSES = ("background", "signal")
ROWS = 11_000_000
TEST_ROWS = 500_000
FEWEST_TEST_ROWS = 5_000
VALIDATION_SHARE = 0.125
COUNT_BYTES = 8
"""The cache file ends with its number of rows, in this many bytes."""


class Higgs(TableDataset):
    full_size = ROWS
    source = Source(
        "higgs", layouts=[[FILE], ["HIGGS.csv"], ["higgs.zip"]], origin=URL, download=from_url(URL, FILE, CHECKSUM)
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        key = digest(self.revision, stamp(*files))
        cache = resources.cache_dir / "higgs" / f"{key[:32]}.bin"
        with locked(cache):
            if not _stored_rows(cache):
                if cache.exists():
                    warn(f"The cache file {cache} is damaged; computing it again.")
                _convert(files[0], cache)
            rows = _stored_rows(cache)
            # Copy-on-write, because torch does not take read-only arrays. Nothing writes to it.
            features = np.memmap(cache, "<f4", mode="c", shape=(rows, FEATURES))
            labels = np.fromfile(cache, np.uint8, count=rows, offset=features.nbytes)
        if labels.min() == labels.max():
            raise UserError(f"{files[0]}: the label is {labels[0]} in every row. Is the file truncated?")
        return _corpus(np.asarray(features), labels)

    def generate(self) -> Corpus:
        random = generator("higgs")
        size = 800
        features = random.normal(size=(size, FEATURES)).astype(np.float32)
        score = features[:, 0] + features[:, 1] * features[:, 2]
        noise = random.normal(0, 0.3, size)
        labels = score + noise > 0
        return _corpus(features, labels.astype(np.uint8))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        official = corpus.parts["train"]
        train, valid = hold_out(official, round(len(official) * VALIDATION_SHARE), seed, "valid")
        return {"train": train, "valid": valid, "test": corpus.parts["test"]}


def count_test_rows(rows: int) -> int:
    """How many rows at the file's end are the test set: 500,000 of the full file, and as large a share of a short copy.

    It is at least 5,000 rows or, if that is less, half of the file.
    """
    in_proportion = round(rows * TEST_ROWS / ROWS)
    fewest = min(FEWEST_TEST_ROWS, rows // 2)
    return max(in_proportion, fewest)


def _corpus(features: np.ndarray, labels: np.ndarray) -> Corpus:
    test = count_test_rows(len(labels))
    return Corpus(Raw(features), labels, CLASSES, consecutive(train=len(labels) - test, test=test))


def _convert(source: Path, cache: Path) -> None:
    """The cache holds all features as float32, then all labels as bytes, then the number of rows."""
    labels = bytearray()
    # A killed conversion leaves the scratch file of `replacing`. None is in use, as the caller holds the cache's lock.
    for abandoned in cache.parent.glob(f".{cache.name[:40]}.*.tmp"):
        abandoned.unlink()
    with (
        replacing(cache) as scratch,
        scratch.open("wb") as file,
        progress(f"Converting {source.name}, once", ROWS) as bar,
    ):
        for block in read_labelled_rows(source, 1 + FEATURES):
            block_labels = block[:, 0].astype(np.uint8)
            block_features = block[:, 1:].astype("<f4")
            file.write(block_features.tobytes())
            labels += block_labels.tobytes()
            bar.advance(len(block))
        row_count = len(labels).to_bytes(COUNT_BYTES, "little")
        file.write(labels + row_count)


def _stored_rows(cache: Path) -> int:
    """The number of rows in the cache, or 0 if it is missing or damaged."""
    if not cache.exists():
        return 0
    size = cache.stat().st_size - COUNT_BYTES
    if size <= 0:
        return 0
    rows = int(np.fromfile(cache, "<u8", offset=size)[0])
    bytes_per_row = 4 * FEATURES + 1  # Four for each feature, and one for the label.
    return rows if rows * bytes_per_row == size else 0
