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
_IMAGE_FILE = r"(?P<file>\w+\.jpe?g)"  # val_0.JPEG
_TRAIN_FOLDER = r"train/(?P<label>n\d+)/(?:images/)?"  # train/n01443537/images/
_TEST_FOLDER = r"val/(?:\w+/)*"  # val/images/, or val/n01443537/ where a user has sorted the images by class.
TRAIN_IMAGE = re.compile(rf"(?:^|/){_TRAIN_FOLDER}{_IMAGE_FILE}$", re.IGNORECASE)
TEST_IMAGE = re.compile(rf"(?:^|/){_TEST_FOLDER}{_IMAGE_FILE}$", re.IGNORECASE)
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
        key = digest(self.revision, stamp(*files))
        arrays = resources.arrays(self.name, key, lambda: _convert(files[0]))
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
    train = _train_examples(names)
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
                    height, width = image.shape[:2]
                    raise ValueError(f"expected {SIDE}x{SIDE} pixels, found {width}x{height}")
            images[row] = image
            bar.advance()
    labels = np.searchsorted(classes, [label for _, label in examples])  # Each class's position in the sorted list.
    test_size = np.array(len(examples) - len(train))
    return {"images": images, "labels": labels, "classes": np.array(classes), "test_size": test_size}


def _train_examples(names: list[str]) -> Examples:
    """The training images, sorted by their class and then by their file's name."""
    found = []
    for name in names:
        match = TRAIN_IMAGE.search(name)
        if match:
            found.append((match["label"], match["file"], name))
    return [(name, label) for label, _, name in sorted(found)]


def _find_annotations(path: Path, names: list[str]) -> str:
    for name in names:
        if name == ANNOTATIONS or name.endswith(f"/{ANNOTATIONS}"):
            return name
    raise UserError(f"{path} lacks {ANNOTATIONS}. Replace it with {URL}.")


def _test_examples(path: Path, names: list[str], read: Callable[[str], bytes], classes: set[str]) -> Examples:
    annotations = _find_annotations(path, names)
    files = {}
    for name in names:
        match = TEST_IMAGE.search(name)
        if match:
            files[match["file"]] = name
    labels = {}
    lines = decode(read(annotations)).splitlines()
    for number, line in enumerate(lines, 1):
        fields = line.split()  # The image's file, its class, and a bounding box that is not needed.
        if not fields:
            continue
        file = fields[0]
        label = fields[1] if len(fields) > 1 else ""
        if file not in files or label not in classes:
            raise UserError(
                f"{path / annotations}, line {number}: {line[:40]!r} does not name an image under val/ and a "
                "class under train/. If the copy is incomplete, replace it."
            )
        labels[file] = label
    unlabelled = sorted(files.keys() - labels.keys())
    if unlabelled:
        raise UserError(f"{path / annotations} has no line for {unlabelled[0]}. If it is truncated, replace it.")
    return [(files[file], label) for file, label in sorted(labels.items())]
