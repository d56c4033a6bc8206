"""Refusing images that would be read far too dark, such as those of 12 bits in 16-bit files.

A model that was trained on 8-bit images has stored no level of white, so it takes 65,535 for white in 16-bit files.
"""

import io
from collections.abc import Iterable
from itertools import chain

import numpy as np
from PIL import Image

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.data.readers.image_files import WHITE_OF_16_BITS, Picture, is_read_as_16_bits, opened, white_level
from ensembles.serving.model import Model

WHITE_OF_14_BITS = 2**14 - 1


def check_depth(model: Model, pictures: Iterable[Picture]) -> None:
    """The images are judged together, since one dark image among bright ones is only dark."""
    if model.conventions.white:
        return
    deep_pictures = filter(_holds_16_bits, pictures)
    first = next(deep_pictures, None)
    if first is None:
        return
    level = white_level(chain([first], deep_pictures))
    if level is None or level <= 1:  # Black images are black at any depth.
        return
    if level <= WHITE_OF_14_BITS:
        raise UserError(
            f"{first.name} would be read as nearly black: it has 16 bits, where white is {WHITE_OF_16_BITS:,}, but "
            f"these images use only the levels up to {level:,.0f}. This model was trained on 8-bit images. Scale "
            "yours to 8 bits, or train on images like them."
        )
    if level < WHITE_OF_16_BITS:  # These may as well be dim images of 16 bits.
        warn(f"These images reach level {level:,.0f} at most, and white is 65,535 here. Save them with 8 bits.")


def as_picture(name: str, image: Image.Image) -> Picture:
    """An image of more than 8 bits as the content of a file, with its levels unchanged."""
    file = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(file, "TIFF")
    return Picture(name, file.getvalue())


def _holds_16_bits(picture: Picture) -> bool:
    with opened(picture) as image:
        return is_read_as_16_bits(image)
