"""Corruptions of examples at five severities. The result depends on the examples, the name and the severity alone.

The image corruptions and their constants are CIFAR-10-C's (Hendrycks and Dietterich 2019). The others are our own.
"""

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import regex
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import gaussian_filter

from ensembles.core.errors import UserError
from ensembles.core.examples import KIND_NAMES, PAIR_SEPARATOR, Kind
from ensembles.core.seeding import generator

SEVERITIES = (1, 2, 3, 4, 5)
SHARES = (0.05, 0.1, 0.2, 0.35, 0.5)
"""At each severity, this share of a table's cells or of a text's words is hit."""
VALUES_PER_BLOCK = 4_000_000
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""These scripts put no spaces between words."""
_UNSPACED_CHARACTER = rf"[{_UNSPACED}]\p{{M}}*"  # 猫, or a Thai letter with its vowel marks
_SPACED_WORD = rf"[^\s{PAIR_SEPARATOR}{_UNSPACED}]+"  # cat
_WORD = regex.compile(f"{_UNSPACED_CHARACTER}|{_SPACED_WORD}")
"""A word is what stands between spaces or, in a script without them, one character."""


class Shift(NamedTuple):
    corrupt: Callable[[Any, Any, Generator], Any]
    """It takes the examples, one of the levels and a random generator, and leaves the examples as they were."""
    levels: Sequence[Any]


def _on_pixels(change: Callable[[np.ndarray, Any, Generator], np.ndarray]) -> Callable[..., np.ndarray]:
    """Turn a change of pixels [N, H, W, C] from 0 to 1 into a corruption of bytes, which works block by block."""

    def corrupt(images: np.ndarray, level: Any, random: Generator) -> np.ndarray:
        changed = np.empty_like(images)
        images_per_block = max(VALUES_PER_BLOCK // images[0].size, 1)
        for start in range(0, len(images), images_per_block):
            block = slice(start, start + images_per_block)
            pixels = change(images[block] / 255, level, random)
            changed[block] = np.round(255 * pixels.clip(0, 1))
        return changed

    return corrupt


def _on_pictures(change: Callable[[Image.Image, Any], Image.Image]) -> Callable[..., np.ndarray]:
    """Turn a change of one Pillow image into a corruption of bytes [N, H, W, C]."""

    def corrupt(images: np.ndarray, level: Any, random: Generator) -> np.ndarray:
        changed = []
        for image in images:
            if image.shape[2] == 1:  # Pillow takes a grey image without its axis of channels.
                image = image[..., 0]
            picture = change(Image.fromarray(image), level)
            changed.append(np.asarray(picture))
        return np.stack(changed).reshape(images.shape)

    return corrupt


@_on_pixels
def _gaussian_noise(pixels: np.ndarray, sd: float, random: Generator) -> np.ndarray:
    return pixels + random.normal(0, sd, pixels.shape)


@_on_pixels
def _shot_noise(pixels: np.ndarray, photons: int, random: Generator) -> np.ndarray:
    return random.poisson(pixels * photons) / photons


@_on_pixels
def _impulse_noise(pixels: np.ndarray, share: float, random: Generator) -> np.ndarray:
    draws = random.random(pixels.shape)
    with_salt = np.where(draws >= 1 - share / 2, 1, pixels)
    with_pepper_too = np.where(draws < share / 2, 0, with_salt)
    return with_pepper_too


@_on_pixels
def _gaussian_blur(pixels: np.ndarray, sd: float, random: Generator) -> np.ndarray:
    sd_by_axis = (0, sd, sd, 0)  # Neither images nor channels are blurred into each other.
    return gaussian_filter(pixels, sd_by_axis, mode="nearest")


@_on_pixels
def _contrast(pixels: np.ndarray, factor: float, random: Generator) -> np.ndarray:
    mean = pixels.mean(axis=(1, 2), keepdims=True)  # [N, 1, 1, C]
    return mean + factor * (pixels - mean)


@_on_pixels
def _brightness(pixels: np.ndarray, added: float, random: Generator) -> np.ndarray:
    """HSV's value is the largest channel. Hue and saturation stay if all channels grow by the same factor."""
    value = pixels.max(axis=3, keepdims=True)  # [N, H, W, 1]
    at_full_value = np.divide(pixels, value, out=np.ones_like(pixels), where=value > 0)  # Black turns to grey.
    return at_full_value * np.minimum(value + added, 1)


@_on_pictures
def _jpeg(picture: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


@_on_pictures
def _pixelate(picture: Image.Image, scale: float) -> Image.Image:
    width = max(int(picture.width * scale), 1)
    height = max(int(picture.height * scale), 1)
    smaller = picture.resize((width, height), Image.Resampling.BOX)
    return smaller.resize(picture.size, Image.Resampling.BOX)


def _on_columns(change: Callable[[np.ndarray, Any, Generator], np.ndarray]) -> Callable[..., Any]:
    """Turn a change of a column of floats or categories into a corruption of a table. Dates count as seconds."""

    def corrupt(table: Any, level: Any, random: Generator) -> Any:
        if isinstance(table, np.ndarray):
            columns = []
            for column in table.T:
                corrupted = change(column.astype(float), level, random)
                columns.append(corrupted.astype(np.float32))
            return np.stack(columns, axis=1)
        changed = {}
        for name in sorted(table):  # The random numbers of a column must not depend on its place in the file.
            column = table[name]
            if column.dtype.kind == "M":  # It holds dates.
                since_1970 = column.to_numpy("datetime64[us]") - np.datetime64(0, "us")
                seconds = since_1970 / np.timedelta64(1, "s")
                changed[name] = change(seconds, level, random).astype("datetime64[s]")
            elif pd.api.types.is_numeric_dtype(column):
                numbers = column.to_numpy(float, na_value=np.nan)
                changed[name] = change(numbers, level, random)
            else:
                changed[name] = change(column.to_numpy(object), level, random)
        return pd.DataFrame(changed, columns=table.columns)

    return corrupt


@_on_columns
def _noise(cells: np.ndarray, level: tuple[float, float], random: Generator) -> np.ndarray:
    """Numbers get normal noise in units of their column's sd. A share of the categories comes from a random row."""
    noise_in_sds, share = level
    if cells.dtype == object:
        is_hit = random.random(len(cells)) < share
        from_random_rows = random.choice(cells, len(cells))
        return np.where(is_hit, from_random_rows, cells)
    known = cells[np.isfinite(cells)]
    sd = known.std() if len(known) else 0
    return cells + noise_in_sds * sd * random.standard_normal(len(cells))


@_on_columns
def _missing_values(cells: np.ndarray, share: float, random: Generator) -> np.ndarray:
    is_hit = random.random(len(cells)) < share
    missing = "" if cells.dtype == object else np.nan
    return np.where(is_hit, missing, cells)


def _mistyped(word: str, share: float, random: Generator) -> str:
    """With this probability, one letter is doubled, left out, swapped with the next or replaced by a key beside it."""
    # Every word draws all three numbers, so that the severity does not change which ones the next word gets.
    hit, where, how = random.random(3)
    if hit >= share:
        return word
    letter_positions = [position for position, character in enumerate(word) if character.isalpha()]
    if not letter_positions:
        return word
    position = letter_positions[int(where * len(letter_positions))]
    before = word[:position]
    letter = word[position]
    after = word[position + 1 :]

    slips = [before + letter + letter + after]  # Doubled.
    if len(letter_positions) > 1:
        slips.append(before + after)  # Left out.
    following = after[:1]
    if following.isalpha() and following.lower() != letter.lower():
        slips.append(before + following + letter + after[1:])  # Swapped.
    neighbours = _keys_beside(letter.lower())
    if neighbours:
        key = neighbours[position % len(neighbours)]
        if letter.isupper():
            key = key.upper()
        slips.append(before + key + after)  # Replaced.
    return slips[int(how * len(slips))]


def _keys_beside(key: str) -> str:
    """The keys to its left and right. There are none for a letter that is not on the keyboard."""
    for row in KEYBOARD:
        if key in row:
            position = row.index(key)
            left = row[position - 1] if position > 0 else ""
            right = row[position + 1] if position + 1 < len(row) else ""
            return left + right
    return ""


def _typos(texts: Sequence[str], share: float, random: Generator) -> list[str]:
    def mistyped(word: regex.Match) -> str:
        return _mistyped(word[0], share, random)

    return [_WORD.sub(mistyped, text) for text in texts]


def _typos_in_words(sentences: Sequence[Sequence[str]], share: float, random: Generator) -> list[list[str]]:
    mistyped = []
    for words in sentences:
        mistyped.append([_mistyped(word, share, random) for word in words])
    return mistyped


def _dropped_words(texts: Sequence[str], share: float, random: Generator) -> list[str]:
    shortened = []
    for example in texts:
        sides = [_with_fewer_words(text, share, random) for text in example.split(PAIR_SEPARATOR)]
        shortened.append(PAIR_SEPARATOR.join(sides))
    return shortened


def _with_fewer_words(text: str, share: float, random: Generator) -> str:
    """Each word is dropped with this probability, but one always stays."""
    word_count = len(_WORD.findall(text))
    draws = random.random(word_count)
    threshold = min(share, draws.max(initial=0))  # The word with the highest draw always reaches it.
    is_kept = iter(draws >= threshold)  # Each word takes the next of these.

    def word_or_nothing(word: regex.Match) -> str:
        return word[0] if next(is_kept) else ""

    shortened = _WORD.sub(word_or_nothing, text)
    return " ".join(shortened.split())


NOISE_LEVELS = tuple((2 * share, share) for share in SHARES)
"""At each severity: the noise on numbers in sds, and the share of categories that is hit."""
SHIFTS: dict[Kind, dict[str, Shift]] = {
    "image": {
        "gaussian_noise": Shift(_gaussian_noise, (0.04, 0.06, 0.08, 0.09, 0.10)),
        "shot_noise": Shift(_shot_noise, (500, 250, 100, 75, 50)),
        "impulse_noise": Shift(_impulse_noise, (0.01, 0.02, 0.03, 0.05, 0.07)),
        "gaussian_blur": Shift(_gaussian_blur, (0.4, 0.6, 0.7, 0.8, 1.0)),
        "contrast": Shift(_contrast, (0.75, 0.5, 0.4, 0.3, 0.15)),
        "brightness": Shift(_brightness, (0.05, 0.1, 0.15, 0.2, 0.3)),
        "jpeg": Shift(_jpeg, (80, 65, 58, 50, 40)),
        "pixelate": Shift(_pixelate, (0.95, 0.9, 0.85, 0.75, 0.65)),
    },
    "table": {
        "noise": Shift(_noise, NOISE_LEVELS),
        "gaps": Shift(_missing_values, SHARES),
    },
    "text": {"typos": Shift(_typos, SHARES), "dropped_words": Shift(_dropped_words, SHARES)},
    "tags": {"typos": Shift(_typos_in_words, SHARES)},
}


def chosen_shifts(names: Sequence[str], kind: Kind) -> list[str]:
    """The shifts that these names ask for, in a fixed order. `all` stands for every one that suits the input."""
    choices = ["all", *SHIFTS[kind]]
    for name in names:
        if name not in choices:
            raise UserError(f"There is no --shift {name!r} for {KIND_NAMES[kind]}. Choose from: {', '.join(choices)}.")
    return [name for name in SHIFTS[kind] if name in names or "all" in names]


def shifted(examples: Any, kind: Kind, name: str, severity: int) -> Any:
    """A corrupted copy of examples in the form of `Raw.values`.

    All severities start from the same random numbers, so a cell or word that is hit at one is hit at the higher ones.
    """
    corrupt, levels = SHIFTS[kind][name]
    level = levels[SEVERITIES.index(severity)]
    return corrupt(examples, level, generator("shift", name))
