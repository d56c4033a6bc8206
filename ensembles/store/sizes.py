"""How large a file is once it is decompressed."""

import zipfile
from functools import lru_cache
from pathlib import Path

import pyarrow.parquet

from ensembles.core.digest import stamp
from ensembles.core.errors import reading
from ensembles.store.textfiles import BLOCK_BYTES, GZIP_MAGIC, ZIP_MAGIC, open_bytes

PARQUET_MAGIC = b"PAR1"
LONGEST_MAGIC = 4
BEST_GZIP_RATIO = 1032
"""No content shrinks more than this, so a small enough file need not be decompressed."""


def exceeds(path: Path, most: int) -> bool:
    """Whether the file's content has more than this many bytes."""
    return _exceeds(path, most, stamp(path))


@lru_cache(maxsize=8)
def _exceeds(path: Path, most: int, version: str) -> bool:
    """`version` changes with the file, so that the jobs of a sweep decompress it once between them."""
    with reading(path), path.open("rb") as file:
        start = file.read(LONGEST_MAGIC)
        size = path.stat().st_size
        if start == ZIP_MAGIC:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
        elif start == PARQUET_MAGIC:
            about = pyarrow.parquet.read_metadata(file)
            size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        elif start.startswith(GZIP_MAGIC) and size * BEST_GZIP_RATIO > most:
            size = _decompressed_size(path, stop_above=most)
        return size > most


def _decompressed_size(path: Path, stop_above: int) -> int:
    """The size that a gzip file states cannot be trusted, and wraps around at 4 GB. So its bytes are counted."""
    size = 0
    with open_bytes(path) as content:
        while size <= stop_above:
            block = content.read(BLOCK_BYTES)
            if not block:
                break
            size += len(block)
    return size
