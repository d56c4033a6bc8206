"""Tiny ImageNet (Stanford's CS231n): 200 classes at 64x64 pixels. Its labelled `val` folder is the test set."""

import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ensembles.core.console import progress
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import UserError, reading
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Rows, consecutive, hold_out
from ensembles.data.images import ImageDataset, decode_images, generate_images
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source
from ensembles.store.textfiles import decode

FOLDER = "tiny-imagenet-200"
URL = f"http://cs231n.stanford.edu/{FOLDER}.zip"
SIDE = 64
CLASS_COUNT = 200
VALIDATION_SHARE = 0.05
TRAIN_IMAGE = re.compile(r"(?:^|/)train/(n\d+)/(?:images/)?(\w+\.jpe?g)$", re.IGNORECASE)
TEST_IMAGE = re.compile(r"(?:^|/)val/(?:\w+/)*(\w+\.jpe?g)$", re.IGNORECASE)
"""Also where the images were sorted into one folder per class, as many users have them."""
ANNOTATIONS = "val/val_annotations.txt"

Examples = list[tuple[str, str]]
"""Each image's file and class."""


class TinyImageNet(ImageDataset):
    full_size = 110_000
    source = Source(
        "tiny_imagenet",
        layouts=[[f"{FOLDER}.zip"], [FOLDER], [f"../{FOLDER}"]],
        origin=URL,
        download=from_url(URL, f"{FOLDER}.zip", "md5:90528d7ca1a48142e341f4ef8d21d0de"),
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        arrays = resources.arrays(self.name, digest(self.revision, stamp(*files)), lambda: _convert(files[0]))
        labels = arrays["labels"]
        test_size = int(arrays["test_size"])
        parts = consecutive(train=len(labels) - test_size, test=test_size)
        return Corpus(Raw(arrays["images"]), labels, tuple(arrays["classes"].tolist()), parts)

    def generate(self) -> Corpus:
        return generate_images(SIDE, CLASS_COUNT)

    def split(self, corpus: Corpus, seed: int) -> Rows:
        official = corpus.parts["train"]
        train, valid = hold_out(official, round(len(official) * VALIDATION_SHARE), seed, "valid")
        return {"train": train, "valid": valid, "test": corpus.parts["test"]}


def _convert(path: Path) -> dict[str, np.ndarray]:
    with reading(path):
        if path.is_dir():
            names = [file.relative_to(path).as_posix() for file in path.rglob("*")]
            return _decode(path, names, lambda name: (path / name).read_bytes())
        with zipfile.ZipFile(path) as archive:
            return _decode(path, archive.namelist(), archive.read)


def _decode(path: Path, names: list[str], read: Callable[[str], bytes]) -> dict[str, np.ndarray]:
    found = []
    for name in names:
        match = TRAIN_IMAGE.search(name)
        if match:
            label, file = match.groups()
            found.append((label, file, name))
    train = [(name, label) for label, _, name in sorted(found)]
    if not train:
        raise UserError(f"{path} has no images under train/<class>/images/. Replace it with {URL}.")
    classes = sorted({label for _, label in train})
    examples = train + _test_examples(path, names, read, set(classes))
    images = np.empty((len(examples), SIDE, SIDE, 3), dtype=np.uint8)
    with progress(f"Decoding {path.name}, once", len(examples)) as bar:
        for row, (name, _) in enumerate(examples):
            with reading(path / name):
                (image,) = decode_images([read(name)])
                if image.shape != images.shape[1:]:
                    raise ValueError(f"expected {SIDE}x{SIDE} pixels, found {image.shape[1]}x{image.shape[0]}")
            images[row] = image
            bar.advance()
    labels = np.searchsorted(classes, [label for _, label in examples])
    test_size = np.array(len(examples) - len(train))
    return {"images": images, "labels": labels, "classes": np.array(classes), "test_size": test_size}


def _test_examples(path: Path, names: list[str], read: Callable[[str], bytes], classes: set[str]) -> Examples:
    annotations = next((name for name in names if f"/{name}".endswith(f"/{ANNOTATIONS}")), None)
    if annotations is None:
        raise UserError(f"{path} lacks {ANNOTATIONS}. Replace it with {URL}.")
    files = {}
    for name in names:
        match = TEST_IMAGE.search(name)
        if match:
            files[match[1]] = name
    labels = {}
    for number, line in enumerate(decode(read(annotations)).splitlines(), 1):
        fields = line.split()
        if not fields:
            continue
        if len(fields) < 2 or fields[0] not in files or fields[1] not in classes:
            raise UserError(
                f"{path / annotations}, line {number}: {line[:40]!r} does not name an image under val/ and a "
                "class under train/. If the copy is incomplete, replace it."
            )
        labels[fields[0]] = fields[1]
    unlabelled = sorted(files.keys() - labels.keys())
    if unlabelled:
        raise UserError(f"{path / annotations} has no line for {unlabelled[0]}. If it is truncated, replace it.")
    return [(files[file], label) for file, label in sorted(labels.items())]
