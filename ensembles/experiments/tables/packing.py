"""Compressing small uint8 arrays to text and back, so that they can be stored in the tables' records."""

import base64
import zlib

import numpy as np


def pack(values: np.ndarray) -> str:
    content = values.astype(np.uint8).tobytes()
    compressed = zlib.compress(content, level=9)
    return base64.b64encode(compressed).decode()


def unpack(text: str) -> np.ndarray:
    compressed = base64.b64decode(text)
    return np.frombuffer(zlib.decompress(compressed), np.uint8)
