"""Text files, plain or gzipped, in whichever encoding and with whichever line ends they were saved."""

import codecs
import gzip
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from ensembles.core.errors import UserError, reading

BLOCK_BYTES = 1 << 22
LONGEST_LINE = 10_000_000
GZIP_MAGIC = b"\x1f\x8b"
_LINE_END = re.compile(r"(?<!\r)\r+\n|\r")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == GZIP_MAGIC


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def _encoding_of(content: bytes, other: str = "cp1252") -> str:
    """The first of UTF-8, `other` and UTF-16 that gives text. The library's own ranking misjudges short tables."""
    found = from_bytes(content, cp_isolation=["utf_8", other, "utf_16", "utf_16_le", "utf_16_be"], threshold=math.inf)
    rank = {"utf-8": 0, codecs.lookup(other).name: 1}
    names = [
        codecs.lookup(each.encoding).name for each in found if str(each)[:200].count("\0") <= len(str(each)[:200]) / 4
    ]
    if not names:
        raise UnicodeError(f"it is not text in UTF-8, UTF-16 or {other}")
    return min(names, key=lambda name: rank.get(name, 2))


def detect_encoding(path: Path, expected: str | None = None) -> str:
    """The encoding of the file's first block that is not plain ASCII. `expected` takes the place of cp1252."""
    other = "cp1252" if not expected or expected.startswith("utf") else expected
    with reading(path), open_bytes(path) as file:
        blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
        block = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    # In UTF-16, a line may end in the middle of a character.
    with _decoding(path):
        return _encoding_of(block.removesuffix(b"\n") if len(block) % 2 else block, other) if block else "utf-8"


def decode(content: bytes) -> str:
    return content.decode(_encoding_of(content)).removeprefix("\ufeff")


def text_blocks(path: Path, encoding: str | None = None, size: int | None = None) -> Iterator[str]:
    """The text in blocks of whole lines that each end in "\\n", without a byte-order mark or DOS's end-of-file mark."""
    encoding = encoding or detect_encoding(path)
    with reading(path), _decoding(path), io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        rest = file.read(1).removeprefix("\ufeff")
        number = 1
        while block := file.read(size or BLOCK_BYTES):
            text = rest + block
            whole = text.rstrip("\r")  # The next block may hold the rest of this line end.
            unified = _LINE_END.sub("\n", whole) if "\r" in whole else whole
            _check_lengths(path, unified, number)
            number += unified.count("\n")
            lines, end, rest = unified.rpartition("\n")
            rest += text[len(whole) :]
            if end:
                yield lines + end
            if len(text) - len(whole) > LONGEST_LINE:
                raise UserError(f"{path} has over {LONGEST_LINE:,} carriage returns in a row. Is it a text file?")
        if rest := rest.removesuffix("\x1a"):
            yield _LINE_END.sub("\n", rest).removesuffix("\n") + "\n"


def _check_lengths(path: Path, text: str, first_number: int) -> None:
    if len(text) <= LONGEST_LINE:
        return
    for number, line in enumerate(text.split("\n"), first_number):
        if len(line) > LONGEST_LINE:
            raise UserError(
                f"{path}, line {number}: it is longer than the limit of {LONGEST_LINE:,} characters. "
                "Shorten or remove the line, if this is a text file."
            )


def stream_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Unlike `str.splitlines`, this breaks at line ends only, not at form feeds or U+0085."""
    for block in text_blocks(path, encoding):
        yield from block.split("\n")[:-1]


def read_lines(path: Path) -> list[str]:
    return list(stream_lines(path))


def read_text(path: Path) -> str:
    return "".join(text_blocks(path))


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"Cannot read {path} ({error}). Name its encoding with dataset.encoding, or with --encoding when "
            "predicting. If it is truncated or damaged, replace it."
        ) from error
