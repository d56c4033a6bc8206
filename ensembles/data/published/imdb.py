"""IMDB: 50,000 film reviews, half of them positive (Maas et al. 2011), split as in Kiyono et al. (2018)."""

import re
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensembles.core.errors import UserError, reading
from ensembles.core.examples import Raw
from ensembles.data.base import PARTS, Corpus, Rows, consecutive
from ensembles.data.text import TextDataset, generate_texts
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source
from ensembles.store.textfiles import decode

URL = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
CHECKSUM = "sha256:c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"
CLASSES = ("neg", "pos")
FIRST_VALIDATION_ID = {"neg": 10_625, "pos": 10_621}
"""In each class, the training reviews from this id on are held out for validation."""
FOLDERS = ["train/neg", "train/pos", "test/neg", "test/pos"]
_REVIEW_FOLDER = r"(?P<part>train|test)/(?P<class_name>neg|pos)"  # train/pos
_REVIEW_FILE = r"(?P<id>\d+)_\d+\.txt"  # 0_9.txt is review 0, which gave nine stars.
_REVIEW = re.compile(rf"(?:^|/){_REVIEW_FOLDER}/{_REVIEW_FILE}$")


class Imdb(TextDataset):
    full_size = 50_000
    source = Source(
        "imdb",
        layouts=[["aclImdb_v1.tar.gz"], ["aclImdb_v1.tar"], [f"aclImdb/{folder}" for folder in FOLDERS], FOLDERS],
        origin=URL,
        download=from_url(URL, "aclImdb_v1.tar.gz", CHECKSUM),
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        reviews = []
        for match, content in _reviews(files):
            part = match["part"]
            class_name = match["class_name"]
            review_id = int(match["id"])
            if part == "train" and review_id >= FIRST_VALIDATION_ID[class_name]:
                part = "valid"
            words = decode(content).replace("<br />", " ").split()
            reviews.append((PARTS.index(part), CLASSES.index(class_name), review_id, " ".join(words)))
        if not reviews:
            raise UserError(f"{files[0]} holds no reviews such as train/pos/0_9.txt. Replace it with {URL}.")
        reviews.sort()  # By part, class and id, so that an archive and its unpacked folders give the same order.
        part_numbers, labels, _, texts = zip(*reviews, strict=True)
        sizes = {part: part_numbers.count(number) for number, part in enumerate(PARTS)}
        return Corpus(Raw(list(texts)), np.array(labels), CLASSES, consecutive(**sizes))

    def generate(self) -> Corpus:
        return replace(generate_texts(400, CLASSES), parts=consecutive(train=280, valid=40, test=80))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return corpus.parts


def _reviews(files: Sequence[Path]) -> Iterator[tuple[re.Match[str], bytes]]:
    """Each labelled review's path as `_REVIEW` matches it, with its content."""
    if files[0].is_dir():
        for folder in files:
            for path in folder.iterdir():
                match = _REVIEW.search(path.as_posix())
                if match:
                    with reading(path):
                        yield match, path.read_bytes()
        return
    with reading(files[0]), tarfile.open(files[0]) as archive:
        for member in archive:
            match = _REVIEW.search(member.name)
            if not match:
                continue
            file = archive.extractfile(member)
            if file:
                yield match, file.read()
