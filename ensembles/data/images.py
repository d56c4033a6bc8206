"""Images as tensors: bytes stay on the device, and each batch is cropped, flipped and normalised as a whole."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from PIL import Image
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from ensembles.core.errors import UserError
from ensembles.core.examples import Column, Kind, Raw, Shape, Stored
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Dataset, Preprocessor, consecutive

IMAGES_PER_BLOCK = 2000


def crop_and_flip(images: Tensor, padding: int, flip: bool) -> Tensor:
    """Zero-pad images [B, H, W, C], then give each its own random crop and horizontal flip, in one gather."""
    count, height, width, _ = images.shape
    device = images.device
    top, left = torch.randint(2 * padding + 1, (2, count, 1), device=device)
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    if flip:
        is_flipped = torch.rand(count, 1, device=device) < 0.5
        columns = torch.where(is_flipped, columns.flip(1), columns)
    padded = F.pad(images, (0, 0, padding, padding, padding, padding))
    # Each output pixel's position among all the pixels of the padded batch.
    lines = torch.arange(count, device=device)[:, None] * padded.shape[1] + rows
    line_starts = lines * padded.shape[2]
    positions = line_starts[:, :, None] + columns[:, None, :]
    pixels = padded.flatten(0, 2)  # [all pixels, C]
    return pixels.index_select(0, positions.flatten()).view(images.shape)


class ImageEncoder(Preprocessor):
    size: tuple[int, int, int]
    """Height, width and channels."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    padding: int
    flip: bool
    lighting: tuple[tuple[float, ...], ...] | None = None
    """[C, C]: turns standard normal noise into a shift of a training image's colour, on a scale of 0 to 1."""

    def shape(self, kind: Kind, classes: tuple[str, ...]) -> Shape:
        height, width, channels = self.size
        return Shape(kind=kind, classes=classes, size=(channels, height, width))

    def column(self, raw: Raw, device: torch.device) -> Column:
        if raw.values.shape[1:] != self.size or raw.values.dtype != np.uint8:
            raise UserError(
                f"Expected uint8 images of shape {self.size}, not {raw.values.dtype} {raw.values.shape[1:]}."
            )
        return ImageColumn(Stored(torch.as_tensor(raw.values), device), self)


class ImageColumn(Column):
    def __init__(self, images: Stored, encoder: ImageEncoder) -> None:
        self.images = images
        self.encoder = encoder
        # For a whole image, since broadcasting over an axis of three is several times slower.
        self.mean = 255 * torch.tensor(encoder.mean, device=images.device).expand(encoder.size).contiguous()
        self.std = 255 * torch.tensor(encoder.std, device=images.device).expand(encoder.size).contiguous()
        self.lighting = 255 * torch.tensor(encoder.lighting, device=images.device) if encoder.lighting else None

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, Tensor]:
        images = self.images[rows]
        if augment and (self.encoder.padding or self.encoder.flip):
            images = crop_and_flip(images, self.encoder.padding, self.encoder.flip)
        if augment and self.lighting is not None:
            noise = torch.randn(len(rows), 1, 1, len(self.lighting), device=images.device)  # [B, 1, 1, C]
            images = images + noise @ self.lighting
        x = ((images - self.mean) / self.std).permute(0, 3, 1, 2)
        # On MPS, BatchNorm's gradients are wrong for channels-last inputs before torch 2.14. `contiguous` would
        # leave those strides to an image with one channel.
        return {"x": x.clone(memory_format=torch.contiguous_format) if x.is_mps else x}


class ImageDataset(Dataset):
    kind = "image"

    padding: NonNegativeInt
    """Training images are zero-padded by this many pixels and cropped back at random."""
    flip: bool
    colour_jitter: NonNegativeFloat = 0.0
    """Krizhevsky et al. 2012: a training image moves along each principal component of the pixels' colours, by the
    component's eigenvalue times normal noise of this spread."""
    mean: tuple[float, ...] | None = None
    std: tuple[PositiveFloat, ...] | None = None
    """Per channel, on a scale of 0 to 1. Without them, both are measured on the training rows."""

    def fit_preprocessor(self, raw: Raw, train: np.ndarray) -> Preprocessor:
        channels = raw.values.shape[-1]
        mean = self.mean
        std = self.std
        if mean is None or std is None:
            levels = np.arange(256) / 255
            counts = np.zeros((channels, 256), dtype=np.int64)
            for pixels in _pixels(raw.values, train):
                counts += np.stack([np.bincount(channel, minlength=256) for channel in pixels.T])
            shares = counts / counts.sum(1, keepdims=True)
            centre = shares @ levels
            squared_distances = (levels - centre[:, None]) ** 2  # [C, 256]
            spread = np.sqrt((shares * squared_distances).sum(1))
            mean = mean or tuple(centre)
            std = std or tuple(np.maximum(spread, 1 / 255))
        if len(mean) != channels or len(std) != channels:
            raise UserError(f"dataset.mean and dataset.std need {channels} values each, one per channel.")
        lighting = None
        if self.colour_jitter:
            # With covariance V L V', the shifts V L z and V L V' z have the same distribution.
            lighting = (self.colour_jitter * _colour_covariance(raw.values, train)).tolist()
        return ImageEncoder(
            size=raw.values.shape[1:], mean=mean, std=std, padding=self.padding, flip=self.flip, lighting=lighting
        )


def _pixels(images: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks [pixels, C] of these images. All at once would take eight bytes for each of their bytes."""
    for start in range(0, len(rows), IMAGES_PER_BLOCK):
        block_rows = rows[start : start + IMAGES_PER_BLOCK]
        yield images[block_rows].reshape(-1, images.shape[-1])


def _colour_covariance(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    channels = images.shape[-1]
    count = len(rows) * images.shape[1] * images.shape[2]
    mean = np.zeros(channels)
    products = np.zeros((channels, channels))
    for pixels in _pixels(images, rows):
        colours = pixels / 255
        mean += colours.sum(0) / count
        products += colours.T @ colours / count
    return products - np.outer(mean, mean)


def decode_images(files: Iterable[bytes]) -> np.ndarray:
    """Encoded images of one size as RGB bytes [N, H, W, 3]."""
    images = []
    for file in files:
        image = Image.open(io.BytesIO(file))
        images.append(np.asarray(image.convert("RGB")))
    return np.stack(images)


def generate_images(side: int, classes: int) -> Corpus:
    """A stand-in: noise around one colour per class."""
    random = generator("images")
    sizes = {"train": 400, "test": 200}
    labels = np.arange(sum(sizes.values())) % classes
    colours = random.integers(0, 192, (classes, 1, 1, 3), dtype=np.uint8)
    images = colours[labels] + random.integers(0, 64, (len(labels), side, side, 3), dtype=np.uint8)
    return Corpus(Raw(images), labels, tuple(map(str, range(classes))), consecutive(**sizes))
