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
VALIDATION_SHARE = 0.05
"""2,500 of the full 50,000 training images."""


def _source(name: str, folder: str, files: list[str]) -> Source:
    """torchvision's folder may lie in this data set's folder or, as torchvision leaves it, in `data_dir` itself."""
    pickled = [[f"{parent}{folder}/{file}" for file in files] for parent in ("", "../")]
    return Source(
        name,
        layouts=[list(PARQUET.values()), *pickled],
        origin=f"https://huggingface.co/datasets/uoft-cs/{name}",
        download=from_hub_dataset(f"uoft-cs/{name}", PARQUET),
    )


def smallest_hashes(images: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The positions of each class's `count` images with the smallest SHA-256, ordered by that hash and then by label.

    It looks at the pixels alone, so every copy of a data set gives the same subset, whatever its format and order.
    """
    hashes = np.array([hashlib.sha256(image.tobytes()).hexdigest() for image in images])
    order = np.lexsort((labels, hashes))
    chosen = [np.flatnonzero(labels[order] == label)[:count] for label in np.unique(labels)]
    return order[np.sort(np.concatenate(chosen))]


class Cifar(ImageDataset):
    full_size = 60_000
    class_count: ClassVar[int]
    label: ClassVar[str]

    per_class: tuple[PositiveInt, PositiveInt] | None = None
    """Keep this many training images and this many test images of each class, by the rule of `smallest_hashes`."""
    validation_share: float = Field(VALIDATION_SHARE, gt=0, lt=1)

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        arrays = resources.arrays(self.name, digest(self.revision, stamp(*files)), lambda: self._convert(files))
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
                subsets.append(rows[smallest_hashes(images[rows], labels[rows], count)])
            train, test = subsets
            parts = consecutive(train=len(train), test=len(test))
            kept = np.concatenate((train, test))
            images = images[kept]
            labels = labels[kept]
        return Corpus(Raw(images), labels, classes, parts, about)

    def generate(self) -> Corpus:
        corpus = generate_images(32, self.class_count)
        if self.class_count == 100:
            corpus.about["superclass_of_class"] = [label // 5 for label in range(100)]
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
            parts = [self._checked(path, self._read_pickle) for path in files[:-1]]
            with reading(files[-1]):
                classes = _unpickle(files[-1])[f"{self.label}_names"]
        arrays = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return arrays | {"classes": np.array(classes), "test_size": np.array(len(parts[-1]["labels"]))}

    def _checked(self, path: Path, read: Any) -> dict[str, np.ndarray]:
        with reading(path):
            images, labels, superclasses = read(path)
            labels = np.asarray(labels, dtype=np.int64)
            if images.shape != (len(labels), 32, 32, 3):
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
        images = np.ascontiguousarray(batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
        return images, batch[f"{self.label}s"], batch.get("coarse_labels")

    def _parquet_classes(self, path: Path) -> list[str]:
        import pyarrow.parquet

        try:
            features = json.loads(pyarrow.parquet.read_schema(path).metadata[b"huggingface"])["info"]["features"]
            return features[self.label]["names"]
        except (KeyError, TypeError):
            return list(map(str, range(self.class_count)))


class Cifar10(Cifar):
    class_count = 10
    label = "label"
    source = _source(
        "cifar10", "cifar-10-batches-py", [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch", "batches.meta"]
    )


class Cifar100(Cifar):
    class_count = 100
    label = "fine_label"
    source = _source("cifar100", "cifar-100-python", ["train", "test", "meta"])


class _ArraysOnly(pickle.Unpickler):
    """Rebuilds plain containers and NumPy arrays, and refuses any other object."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        allowed = {"numpy._core.multiarray._reconstruct", "numpy.ndarray", "numpy.dtype", "_codecs.encode"}
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a CIFAR file")
        return super().find_class(module, name)


def _unpickle(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()
