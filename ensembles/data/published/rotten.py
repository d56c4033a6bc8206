"""Rotten: sentences from film reviews, half of them positive (Pang and Lee 2005)."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensembles.core.errors import UserError, reading
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.text import TextDataset, generate_texts
from ensembles.store.downloads import from_hub_dataset
from ensembles.store.resources import Resources, Source
from ensembles.store.textfiles import decode, read_lines

CLASSES = ("neg", "pos")
FILES = [f"rt-polarity.{name}" for name in CLASSES]
FILES_IN_ARCHIVE = [f"rt-polaritydata/{file}" for file in FILES]
PARQUET = {split: f"{split}.parquet" for split in ("train", "validation", "test")}


class Rotten(TextDataset):
    full_size = 10_662
    source = Source(
        "rotten",
        layouts=[FILES, FILES_IN_ARCHIVE, ["rt-polaritydata.tar.gz"], list(PARQUET.values())],
        origin="https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz",
        download=from_hub_dataset("cornell-movie-review-data/rotten_tomatoes", PARQUET),
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        negative, positive = map(_sentences, _lines(files))
        if len(negative) != len(positive) or not negative:
            raise UserError(
                f"{files[0].parent} holds {len(negative):,} negative and {len(positive):,} positive sentences, where "
                "Rotten has 5,331 of each. If a file is truncated or damaged, replace it."
            )
        # Sorted by text, so that the original files and the hub's shuffled copy give the same splits.
        examples = [(text, 0) for text in negative] + [(text, 1) for text in positive]
        texts, labels = zip(*sorted(examples), strict=True)
        return Corpus(Raw(list(texts)), np.array(labels), CLASSES)

    def generate(self) -> Corpus:
        return generate_texts(400, CLASSES)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return random_split(len(corpus.raw), seed, test=0.1, valid=0.1)


def _sentences(lines: list[str]) -> list[str]:
    return [" ".join(line.split()) for line in lines if line.strip()]


def _lines(files: Sequence[Path]) -> list[list[str]]:
    """The negative sentences and the positive ones."""
    if files[0].suffix == ".parquet":
        return _parquet_lines(files)
    if files[0].suffix == ".gz":
        return _archive_lines(files[0])
    return [read_lines(path) for path in files]


def _parquet_lines(files: Sequence[Path]) -> list[list[str]]:
    import pyarrow.parquet

    lines_by_label: list[list[str]] = [[] for _ in CLASSES]
    for path in files:
        with reading(path):
            for row in pyarrow.parquet.read_table(path).to_pylist():
                lines_by_label[row["label"]].append(row["text"])
    return lines_by_label


def _archive_lines(path: Path) -> list[list[str]]:
    lines_by_label: list[list[str]] = []
    with reading(path), tarfile.open(path) as archive:
        members = [archive.extractfile(name) for name in FILES_IN_ARCHIVE]
        for member in members:
            if member:
                lines_by_label.append(decode(member.read()).split("\n"))
            else:  # A folder has the file's name.
                lines_by_label.append([])
    return lines_by_label
