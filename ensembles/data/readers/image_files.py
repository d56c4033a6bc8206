"""Image files of any mode and size, as the bytes that a network takes."""

import io
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ensembles.core.errors import UserError, reading
from ensembles.data.readers.header import find_columns
from ensembles.data.readers.parquet import parquet_columns, parquet_frames

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif"}
)
ROWS_PER_BLOCK = 256
WHITE_OF_16_BITS = 2**16 - 1
HOT_PIXELS = 3
PIXELS_PER_HOT_PIXEL = 100_000
"""An image may have this many faulty pixels, and one more for each 100,000."""
IMAGES_FOR_AN_ODD_ONE = 10
IMAGES_PER_ODD_ONE = 100
"""Of ten images or more, one may be far brighter or dimmer than the rest, and one more for each hundred."""
FAR_BRIGHTER = 4
"""A level is faulty if it is more than this many times the brightest level of the ordinary images."""
DRAFT_FACTOR = 4
"""A JPEG is decoded at no less than this many times the size that the network takes."""


class Picture(NamedTuple):
    name: str
    """The name by which error messages refer to the image."""
    content: Path | bytes


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def files_under(folder: Path) -> Iterator[Path]:
    """Every file under a folder, in a fixed order, without hidden files and those such as Thumbs.db."""

    def unreadable(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        seen.add(Path(parent).resolve())
        # `os.walk` enters only the folders that stay in its list. A link to one that it has seen could lead in circles.
        visible = [name for name in sorted(folders) if not is_hidden(name)]
        folders[:] = [name for name in visible if Path(parent, name).resolve() not in seen]
        for name in sorted(names):
            if not is_hidden(name):
                yield Path(parent, name)


def parquet_pictures(path: Path) -> Iterator[Picture]:
    """The images in a Parquet file's column `image` or `img`, stored as the Hugging Face hub stores them."""
    header = parquet_columns(path)
    if "img" in header:
        name = "img"
    else:
        (position,) = find_columns(path, header, ["image"])
        name = header[position]
    for frame in parquet_frames(path, [name], ROWS_PER_BLOCK):
        for number, value in frame[name].items():
            content = value.get("bytes") if isinstance(value, dict) else value
            if not isinstance(content, bytes):
                raise UserError(f"{path}, row {number}: column {name} holds no image. Store the files' bytes in it.")
            yield Picture(f"{path}, row {number}", content)


@contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    source = picture.content if isinstance(picture.content, Path) else io.BytesIO(picture.content)
    with reading(Path(picture.name)), warnings.catch_warnings(action="ignore"), Image.open(source) as image:
        yield image


class Depth(NamedTuple):
    """The levels that a set of images with more than 8 bits uses."""

    white: float
    """The level of white at the fewest bits that hold them, such as 4,095 for 12."""
    brightest: float
    """The highest level that is no faulty pixel."""
    dimmest: float
    """The brightest level of the dimmest ordinary image."""


def depth_of(pictures: Iterable[Picture]) -> Depth | None:
    """The levels that these images use. None if all are 8-bit.

    A few pixels far above all others do not count, since they would leave the rest only a few shades of grey.
    """
    peaks = []
    for picture in pictures:
        with opened(picture) as image:
            if is_deep(image):
                peaks.append(_brightest_levels(image))
    if not peaks:
        return None
    odd_images = 0
    if len(peaks) >= IMAGES_FOR_AN_ODD_ONE:
        odd_images = 1 + len(peaks) // IMAGES_PER_ODD_ONE
    # The lowest of an image's peaks is its brightest level that is surely no faulty pixel.
    brightest_first = sorted((levels.min() for levels in peaks), reverse=True)
    usual = brightest_first[odd_images]
    levels = np.concatenate(peaks)
    if usual > 0:
        levels = levels[levels <= FAR_BRIGHTER * usual]
    brightest = float(levels.max())
    dimmest = float(brightest_first[-1 - odd_images])
    return Depth(_white_above(brightest), brightest, dimmest)


def _white_above(level: float) -> float:
    if level <= 1:
        return 1.0
    bits = math.ceil(math.log2(level + 1))
    return 2.0**bits - 1


def _brightest_levels(image: Image.Image) -> np.ndarray:
    """The levels of an image's brightest pixels: those that may be faulty, and one more."""
    levels = _levels(image).ravel()
    may_be_faulty = HOT_PIXELS + len(levels) // PIXELS_PER_HOT_PIXEL
    count = min(may_be_faulty + 1, len(levels))
    brightest = np.partition(levels, -count)[-count:]
    return brightest.copy()  # A view would keep the whole image in memory.


def is_deep(image: Image.Image) -> bool:
    """Whether a pixel has more than 8 bits: Pillow's modes I and I;16 hold integers, and F holds floats."""
    return image.mode.startswith("I") or image.mode == "F"


def _levels(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)


def load_picture(picture: Picture, size: tuple[int, int, int], white: float | None = None) -> np.ndarray:
    with opened(picture) as image:
        side = DRAFT_FACTOR * max(size)
        image.draft(None, (side, side))  # A large JPEG decodes far quicker at a fraction of its size.
        return as_pixels(image, size, white)


def as_pixels(image: Image.Image, size: tuple[int, int, int], white: float | None = None) -> np.ndarray:
    """The image as uint8 pixels [H, W, C]: upright, on white where it was transparent, and stretched to `size`.

    `white` is the level of white in an image of more than 8 bits. By default, its mode and its levels tell.
    """
    height, width, channels = size
    image = ImageOps.exif_transpose(image)
    if is_deep(image):
        levels = _levels(image)
        white = white or _usual_white(image.mode, levels)
        in_8_bits = np.round(levels * 255 / white).clip(0, 255)
        image = Image.fromarray(in_8_bits.astype(np.uint8))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(size)


def is_read_as_16_bits(image: Image.Image) -> bool:
    """Whether `as_pixels` takes 65,535 for its white, unless it is given another level."""
    if not is_deep(image):
        return False
    return _usual_white(image.mode, _levels(image)) == WHITE_OF_16_BITS


def _usual_white(mode: str, levels: np.ndarray) -> int:
    """The level of white on the scale that a lone image seems to have: 16 bits, 8 bits, or from 0 to 1."""
    if mode.startswith("I;16") or levels.max() > 255:
        return WHITE_OF_16_BITS
    if levels.max() > 1:
        return 255
    return 1
