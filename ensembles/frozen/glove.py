"""GloVe word vectors (Pennington, Socher and Manning 2014)."""

import gzip
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO

import numpy as np

from ensembles.core.digest import digest, stamp
from ensembles.core.errors import UserError, reading
from ensembles.core.seeding import generator
from ensembles.frozen import Pretrained
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source

URL = "https://nlp.stanford.edu/data/glove.6B.zip"
CHECKSUM = "md5:056ea991adb4740ac6bf1b6d9b50408b"


@dataclass(frozen=True, eq=False)
class Glove:
    name: str
    words: list[str]
    vectors: np.ndarray

    @cached_property
    def reference(self) -> Pretrained:
        """No parameters are counted here, because a network keeps its own copy of the vectors that it needs."""
        return Pretrained(self.name, digest(self.words, self.vectors), parameters=0)

    def table(self, vocabulary: Sequence[str]) -> np.ndarray:
        """One vector per word, and zeros for a word that GloVe lacks."""
        row_of = {word: row for row, word in enumerate(self.words)}
        rows = np.array([row_of.get(word, -1) for word in vocabulary])
        is_known = rows >= 0
        return self.vectors[rows] * is_known[:, None]


class RandomGlove(Glove):
    """The stand-in: a random vector for every word."""

    def table(self, vocabulary: Sequence[str]) -> np.ndarray:
        shape = (len(vocabulary), self.vectors.shape[1])
        return generator("glove").normal(0, 0.5, shape).astype(np.float32)


def load_glove(dimension: int, resources: Resources) -> Glove:
    if resources.stand_in:
        return RandomGlove(f"random {dimension}d", words=[], vectors=np.zeros((0, dimension), np.float32))
    name = f"glove.6B.{dimension}d.txt"
    layouts = [[name], [f"{name}.gz"], [f"glove.6B/{name}"], ["glove.6B.zip"]]
    download = from_url(URL, "glove.6B.zip", CHECKSUM)
    (path,) = resources.find(Source("glove", layouts, URL, download, verified=True))
    return _load(path, name, dimension, stamp(path), resources)


@lru_cache(maxsize=1)
def _load(path: Path, name: str, dimension: int, version: str, resources: Resources) -> Glove:
    """`version` changes with the file, so that a file that has changed is read again."""
    key = digest(version, name)
    arrays = resources.arrays("glove", key, lambda: _parse(path, name, dimension))
    word_bytes = arrays["words"].tobytes()
    words = word_bytes.decode().split("\n")
    return Glove(name.removesuffix(".txt"), words, arrays["vectors"])


def _parse(path: Path, name: str, dimension: int) -> dict[str, np.ndarray]:
    """The file as arrays, which can be cached: the vectors, and the bytes of the words, one word on a line."""
    words = []
    vectors = []
    with reading(path):
        for number, line in enumerate(_lines(path, name), 1):
            if not line.strip():
                continue
            # From the right, because a token may itself contain spaces.
            word, *values = line.rstrip().rsplit(" ", dimension)
            try:
                vector = np.array(values, dtype=np.float32).reshape(dimension)
            except ValueError as error:
                problem = f"expected a word and {dimension} numbers. If the file is truncated, replace it"
                raise UserError(f"{path}, line {number}: {problem}.") from error
            words.append(word)
            vectors.append(vector)
        if not words:
            raise ValueError("it holds no vectors")
        word_bytes = "\n".join(words).encode()
        return {"words": np.frombuffer(word_bytes, np.uint8), "vectors": np.stack(vectors)}


def _lines(path: Path, name: str) -> Iterator[str]:
    with ExitStack() as stack:
        binary: IO[bytes] | gzip.GzipFile
        if path.suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            binary = archive.open(name)
        elif path.suffix == ".gz":
            binary = gzip.GzipFile(path)
        else:
            binary = path.open("rb")
        yield from stack.enter_context(io.TextIOWrapper(binary, encoding="utf-8-sig"))
