"""Compressing small uint8 arrays to text and back, so that they can be stored in the tables' records."""

import base64
import zlib

import numpy as np


def pack(values: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(values.astype(np.uint8).tobytes(), 9)).decode()


def unpack(text: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
