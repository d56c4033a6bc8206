"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009), from the hub's Parquet files or torchvision's folders."""

import hashlib
import json
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from ensembles.core.digest import digest, stamp
from ensembles.core.errors import reading
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Rows, consecutive, hold_out
from ensembles.data.images import ImageDataset, decode_images, generate_images
from ensembles.store.downloads import from_hub_dataset
from ensembles.store.resources import Resources, Source

PARQUET = {"train": "train-00000-of-00001.parquet", "test": "test-00000-of-00001.parquet"}
CIFAR10_TRAIN_FILES = ("data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5")
VALIDATION_SHARE = 0.05
"""2,500 of the full 50,000 training images."""
SIDE = 32
CLASSES_PER_SUPERCLASS = 5


def _source(name: str, folder: str, files: list[str]) -> Source:
    """torchvision's folder may lie in this data set's folder or, as torchvision leaves it, in `data_dir` itself."""
    in_own_folder = [f"{folder}/{file}" for file in files]
    in_data_dir = [f"../{folder}/{file}" for file in files]
    return Source(
        name,
        layouts=[list(PARQUET.values()), in_own_folder, in_data_dir],
        origin=f"https://huggingface.co/datasets/uoft-cs/{name}",
        download=from_hub_dataset(f"uoft-cs/{name}", PARQUET),
    )


def smallest_hashes(images: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The positions of each class's `count` images with the smallest SHA-256, ordered by that hash and then by label.

    It looks at the pixels alone, so every copy of a data set gives the same subset, whatever its format and order.
    """
    hashes = np.array([hashlib.sha256(image.tobytes()).hexdigest() for image in images])
    order = np.lexsort((labels, hashes))  # By hash, and then by label.
    sorted_labels = labels[order]
    is_chosen = np.zeros(len(order), dtype=bool)
    for label in np.unique(labels):
        places = np.flatnonzero(sorted_labels == label)
        is_chosen[places[:count]] = True
    return order[is_chosen]


class Cifar(ImageDataset):
    full_size = 60_000
    class_count: ClassVar[int]
    label: ClassVar[str]
    """What the files call the label."""

    per_class: tuple[PositiveInt, PositiveInt] | None = None
    """Keep this many training images and this many test images of each class, by the rule of `smallest_hashes`."""
    validation_share: float = Field(VALIDATION_SHARE, gt=0, lt=1)

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        key = digest(self.revision, stamp(*files))
        arrays = resources.arrays(self.name, key, lambda: self._convert(files))
        images = arrays["images"]
        labels = arrays["labels"]
        classes = tuple(arrays["classes"].tolist())
        test_size = int(arrays["test_size"])
        parts = consecutive(train=len(labels) - test_size, test=test_size)
        about = {}
        if "superclasses" in arrays:
            superclass_of = dict(zip(labels.tolist(), arrays["superclasses"].tolist(), strict=True))
            about["superclass_of_class"] = [superclass_of.get(label) for label in range(len(classes))]
        if self.per_class:
            subsets = []
            for rows, count in zip(parts.values(), self.per_class, strict=True):
                chosen = smallest_hashes(images[rows], labels[rows], count)
                subsets.append(rows[chosen])
            train, test = subsets
            parts = consecutive(train=len(train), test=len(test))
            kept = np.concatenate((train, test))
            images = images[kept]
            labels = labels[kept]
        return Corpus(Raw(images), labels, classes, parts, about)

    def generate(self) -> Corpus:
        corpus = generate_images(SIDE, self.class_count)
        if self.class_count == 100:
            corpus.about["superclass_of_class"] = [label // CLASSES_PER_SUPERCLASS for label in range(100)]
        return corpus

    def split(self, corpus: Corpus, seed: int) -> Rows:
        official = corpus.parts["train"]
        train, valid = hold_out(official, round(len(official) * self.validation_share), seed, "valid")
        return {"train": train, "valid": valid, "test": corpus.parts["test"]}

    def _convert(self, files: Sequence[Path]) -> dict[str, np.ndarray]:
        if files[0].suffix == ".parquet":
            parts = [self._checked(path, self._read_parquet) for path in files]
            classes = self._parquet_classes(files[0])
        else:
            *batch_files, meta_file = files
            parts = [self._checked(path, self._read_pickle) for path in batch_files]
            with reading(meta_file):
                classes = _unpickle(meta_file)[f"{self.label}_names"]
        arrays = {}
        for key in parts[0]:
            arrays[key] = np.concatenate([part[key] for part in parts])
        test_part = parts[-1]
        test_size = len(test_part["labels"])
        return arrays | {"classes": np.array(classes), "test_size": np.array(test_size)}

    def _checked(self, path: Path, read: Any) -> dict[str, np.ndarray]:
        with reading(path):
            images, labels, superclasses = read(path)
            labels = np.asarray(labels, dtype=np.int64)
            if images.shape != (len(labels), SIDE, SIDE, 3):
                raise ValueError(f"expected {len(labels)} images of 32x32 pixels, found {images.shape}")
            if labels.min() < 0 or labels.max() >= self.class_count:
                raise ValueError(f"labels must lie between 0 and {self.class_count - 1}")
        part = {"images": images, "labels": labels}
        if superclasses is not None:
            part["superclasses"] = np.asarray(superclasses)
        return part

    def _read_parquet(self, path: Path) -> tuple[np.ndarray, Any, Any]:
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(path).to_pydict()
        images = decode_images(image["bytes"] for image in table["img"])
        return images, table[self.label], table.get("coarse_label")

    def _read_pickle(self, path: Path) -> tuple[np.ndarray, Any, Any]:
        batch = _unpickle(path)
        channels_first = batch["data"].reshape(-1, 3, SIDE, SIDE)
        images = np.ascontiguousarray(channels_first.transpose(0, 2, 3, 1))  # [N, H, W, 3]
        return images, batch[f"{self.label}s"], batch.get("coarse_labels")

    def _parquet_classes(self, path: Path) -> list[str]:
        import pyarrow.parquet

        try:
            metadata = pyarrow.parquet.read_schema(path).metadata
            description = json.loads(metadata[b"huggingface"])
            features = description["info"]["features"]
            return features[self.label]["names"]
        except (KeyError, TypeError):  # The file does not name its classes.
            return list(map(str, range(self.class_count)))


class Cifar10(Cifar):
    class_count = 10
    label = "label"
    source = _source("cifar10", "cifar-10-batches-py", [*CIFAR10_TRAIN_FILES, "test_batch", "batches.meta"])


class Cifar100(Cifar):
    class_count = 100
    label = "fine_label"
    source = _source("cifar100", "cifar-100-python", ["train", "test", "meta"])


class _ArraysOnly(pickle.Unpickler):
    """Rebuilds plain containers and NumPy arrays, and refuses any other object."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # NumPy 2 has renamed it.
        allowed = {"numpy._core.multiarray._reconstruct", "numpy.ndarray", "numpy.dtype", "_codecs.encode"}
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a CIFAR file")
        return super().find_class(module, name)


def _unpickle(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()
