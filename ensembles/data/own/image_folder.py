"""dataset=image_folder: the user's own images, in a folder for each class, or beside a table of labels."""

import statistics
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from ensembles.core.console import progress
from ensembles.core.errors import UserError, reading
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus
from ensembles.data.images import ImageDataset
from ensembles.data.own.base import Files, Name, OwnCorpus, note
from ensembles.data.own.labels import LabelledDataset
from ensembles.data.readers.cells import place
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.image_files import (
    Picture,
    depth_of,
    files_under,
    is_hidden,
    is_image,
    load_picture,
    opened,
    parquet_pictures,
)
from ensembles.data.readers.parquet import is_parquet
from ensembles.data.readers.sheets import Layout, joined, read_blocks
from ensembles.store.resources import Resources

SPLIT_FOLDERS = {"train": ("train", "training"), "valid": ("val", "valid", "validation"), "test": ("test", "testing")}
SMALLEST_SIDE = 8
USUAL_SIDE = 32
LARGEST_SIDE = 1024
METADATA = "metadata.csv"
FILE_COLUMN = "file_name"
"""As on the Hugging Face hub, this table may lie beside the images, and name each in this column."""
MEASURED = 200
MOST_DECODED_BYTES = 16 * 2**30


class ImageFolder(LabelledDataset, ImageDataset):
    revision = 2
    expects = "a folder with a subfolder of images for each class"

    size: int | None = Field(None, ge=SMALLEST_SIDE, le=LARGEST_SIDE)
    """The side to which all images are stretched. By default their usual side, but at most 32."""
    target: Name = "label"
    """The labels' column, where the images come in Parquet or with a `metadata.csv`."""

    def parts(self, resources: Resources) -> Files:
        """A folder that holds `train` holds the splits."""
        files = super().parts(resources)
        with reading(files["train"]):
            children = sorted(files["train"].iterdir()) if files["train"].is_dir() else []
            inner = {}
            for part, names in SPLIT_FOLDERS.items():
                for child in children:
                    if child.is_dir() and child.name.lower() in names:
                        inner[part] = child
            # A class may be called "train" too, but then its images lie right in it.
            if "train" not in inner or not _holds_classes(inner["train"]):
                return files
        # The user's own valid_path and test_path go before the inner folders.
        files = inner | files | {"train": inner["train"]}
        return {part: files[part] for part in SPLIT_FOLDERS if part in files}

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        parts = self.parts(resources)
        found = {}
        columns = {}
        others = []
        for part, path in parts.items():
            if is_parquet(path):
                sheet = joined(list(read_blocks(path, [self.target], Layout())))
                columns[part] = sheet.text(self.target)
                found[part] = list(parquet_pictures(path))
                continue
            paths = list(files_under(path))
            inner = [file.relative_to(path) for file in paths if is_image(file)]
            names = [_class_folder(image) for image in inner]
            prefers_subfolders = any(names) and self.target == "label"
            if (path / METADATA).is_file() and not prefers_subfolders:
                columns[part], found[part] = self._listed(path)
                continue
            others += [file.name for file in paths if not is_image(file)]
            if not inner or (part == "train" and not any(names)):
                raise UserError(
                    f"{path} has no images in subfolders. Lay them out as {path / 'CLASS' / 'NAME.jpg'}, or list them "
                    f"in {path / METADATA}, with the columns {FILE_COLUMN} and {self.target} (dataset.target)."
                )
            index = pd.Index(map(str, inner), name="image")
            columns[part] = pd.Series(names, index, dtype=object, name="the set of subfolders")
            found[part] = [Picture(str(path / image), path / image) for image in inner]
        labels = self.labels(parts, columns)
        pictures: list[Picture] = []
        for part, kept in labels.kept.items():
            pictures += compress(found[part], kept)
        side = self.size or _usual_side(found["train"])
        _check_memory(len(pictures), side)
        conventions = Conventions(target=labels.written)
        depth = depth_of(found["train"])
        if depth is not None:
            conventions = conventions.replace(white=depth.white, dimmest=depth.dimmest)
        white = conventions.white

        root = Path(self.path or "").expanduser()
        root_holds_splits = parts["train"].parent == root
        beside = sorted(root.iterdir()) if root_holds_splits else []
        unused = [child.name for child in beside if child not in parts.values() and not is_hidden(child.name)]
        notes = [f"images are read as RGB at {side}x{side} pixels (dataset.size)"]
        if white:
            notes.append(f"in images of more than 8 bits, the level {white:,.0f} is white")
        notes += labels.notes
        notes += note("left out beside the splits' folders", unused)
        notes += note(f"left out as no images, {len(others):,} in all", others[:3])

        raw = Raw(_decoded(pictures, side, white))
        corpus = OwnCorpus(raw, labels.ids, labels.classes, labels.parts, {}, tuple(notes), conventions)
        return self.with_copies_together(corpus)

    def _listed(self, folder: Path) -> tuple[pd.Series, list[Picture]]:
        """The labels in a folder's table, and the image that each of its rows names."""
        sheet = joined(list(read_blocks(folder / METADATA, [FILE_COLUMN, self.target], Layout())))
        names = sheet.text(FILE_COLUMN).str.replace("\\", "/")
        for row, name in names.items():
            if not (folder / name).is_file():
                raise UserError(f"{place(sheet.path, names, row)}: there is no image {name[:80]!r} in {folder}.")
        return sheet.column(self.target), [Picture(str(folder / name), folder / name) for name in names]


def _class_folder(image: Path) -> str:
    """The first folder of a relative path, or "" if it has none."""
    if len(image.parts) > 1:
        return image.parts[0].strip()
    return ""


def _holds_classes(folder: Path) -> bool:
    """Whether it has subfolders or a table of labels."""
    for child in folder.iterdir():
        if child.name == METADATA:
            return True
        if child.is_dir() and not is_hidden(child.name):
            return True
    return False


def _usual_side(pictures: Sequence[Picture]) -> int:
    sides = []
    step = max(len(pictures) // MEASURED, 1)
    for picture in pictures[::step]:
        with opened(picture) as image:
            sides.append(max(image.size))
    return min(max(statistics.median_low(sides), SMALLEST_SIDE), USUAL_SIDE)


def _check_memory(count: int, side: int) -> None:
    size = count * side * side * 3
    if size > MOST_DECODED_BYTES:
        raise UserError(
            f"{count:,} images of {side}x{side} pixels take {size / 2**30:.0f} GB, and the limit is "
            f"{MOST_DECODED_BYTES // 2**30} GB. Lower dataset.size, or train on a sample."
        )


def _decoded(pictures: Sequence[Picture], side: int, white: float | None) -> np.ndarray:
    images = np.empty((len(pictures), side, side, 3), dtype=np.uint8)
    with progress("Reading images", len(pictures)) as bar:
        for row, picture in enumerate(pictures):
            images[row] = load_picture(picture, (side, side, 3), white)
            bar.advance()
    return images
