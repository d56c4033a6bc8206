"""Refusing images of another depth than the model's, such as those of 12 bits where it expects 16."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from PIL import Image

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.data.readers.image_files import (
    WHITE_OF_16_BITS,
    Depth,
    Picture,
    depth_of,
    is_deep,
    is_read_as_16_bits,
    opened,
)
from ensembles.serving.model import Model

TWO_BITS = 4
"""Images whose white differs by this factor have another depth. One bit less may be dim light."""


def check_depth(model: Model, pictures: Iterable[Picture]) -> None:
    """The images are judged together, since one dark image among bright ones is only dark."""
    white = model.conventions.white
    scaled_pictures = _scaled_to_white(pictures, white)
    first = next(scaled_pictures, None)
    if first is None:
        return
    depth = depth_of(chain([first], scaled_pictures))
    if depth is None or depth.brightest <= 0:  # Black images are black at any depth.
        return
    if white is None:
        _check_for_8_bit_model(first.name, depth)
    elif depth.white > white:
        _check_brighter(first.name, depth, white)
    elif depth.white * TWO_BITS <= white:
        _check_darker(first.name, depth, white, model.conventions.dimmest)


def _scaled_to_white(pictures: Iterable[Picture], white: float | None) -> Iterator[Picture]:
    """The images that are read with the model's level of white. A model of 8-bit images takes 65,535 for it."""
    is_scaled = is_read_as_16_bits if white is None else is_deep
    for picture in pictures:
        with opened(picture) as image:
            scaled = is_scaled(image)
        if scaled:
            yield picture


def _check_for_8_bit_model(name: str, depth: Depth) -> None:
    if depth.white * TWO_BITS <= WHITE_OF_16_BITS:
        raise UserError(
            f"{name} would be read as nearly black: it has 16 bits, where white is {WHITE_OF_16_BITS:,}, but "
            f"these images use only the levels up to {depth.white:,.0f}. This model was trained on 8-bit images. Scale "
            "yours to 8 bits, or train on images like them."
        )
    if depth.white < WHITE_OF_16_BITS:  # These may as well be dim images of 16 bits.
        warn(f"These images reach level {depth.white:,.0f} at most, and white is 65,535 here. Save them with 8 bits.")


def _check_brighter(name: str, depth: Depth, white: float) -> None:
    levels = _levels_in_words(depth, white)
    if depth.white >= white * TWO_BITS:
        raise UserError(
            f"{name} would be read as too bright. {levels} Scale yours to match, or train on images like them."
        )
    warn(f"{levels} Higher levels are read as white.")


def _check_darker(name: str, depth: Depth, white: float, dimmest: float | None) -> None:
    levels = _levels_in_words(depth, white)
    # Where the training images were as dim as these, or may have been, dim light is no sign of fewer bits.
    if dimmest is not None and depth.white < dimmest:
        raise UserError(
            f"{name} would be read as nearly black. {levels} Scale yours to match, or train on images like them."
        )
    warn(f"{levels} If they have fewer bits, and are not just dim, scale them to match.")


def _levels_in_words(depth: Depth, white: float) -> str:
    return f"These images use the levels up to {depth.white:,.0f}, and white was {white:,.0f} in the training images."


def as_picture(name: str, image: Image.Image) -> Picture:
    """An image of more than 8 bits as the content of a file, with its levels unchanged."""
    file = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(file, "TIFF")
    return Picture(name, file.getvalue())
