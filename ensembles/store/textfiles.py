"""Text files, plain or packed, in whichever encoding and with whichever line ends they were saved."""

import codecs
import gzip
import io
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from ensembles.core.errors import UserError, reading

BLOCK_BYTES = 4 * 2**20
LONGEST_LINE = 10_000_000
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
BYTE_ORDER_MARK = "\ufeff"
DOS_END_OF_FILE = "\x1a"
_LINE_END = re.compile(r"(?<!\r)\r+\n|\r")
"""A line end other than a plain \\n. Some programs write \\r\\r\\n, by converting the line ends twice."""


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked. That of a zip archive is its largest file's."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if file.peek(len(ZIP_MAGIC)).startswith(ZIP_MAGIC):
            archive = stack.enter_context(zipfile.ZipFile(file))
            largest = max(archive.infolist(), key=lambda member: member.file_size)
            file = stack.enter_context(archive.open(largest))
        if file.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC):
            file = stack.enter_context(gzip.open(file))
        yield file


def _encoding_of(content: bytes, fallback: str = "cp1252") -> str:
    """The Unicode encoding of these bytes, or else `fallback`.

    The library is offered only encodings that the bytes can rule out. Given the choice, it takes the UTF-8 of a short
    table for cp1252, and any even number of bytes may pass for UTF-16 without a byte-order mark.
    """
    has_zero_bytes = content[:200].count(b"\0") > 1  # In UTF-16, every ASCII character has one.
    if has_zero_bytes:
        candidates = ["utf_16", "utf_16_le", "utf_16_be"]
    else:
        candidates = ["utf_16", "utf_8"]
    found = from_bytes(content, cp_isolation=candidates, threshold=math.inf).best()
    encoding = found.encoding if found else fallback
    return codecs.lookup(encoding).name


def detect_encoding(path: Path, expected: str | None = None) -> str:
    """The encoding of the file's first block that is not plain ASCII. `expected` takes the place of cp1252."""
    fallback = "cp1252"
    if expected and not expected.startswith("utf"):  # The bytes themselves tell whether they are Unicode.
        fallback = expected
    with reading(path), open_bytes(path) as file:
        block = _first_non_ascii_block(file)
    if not block:
        return "utf-8"
    if len(block) % 2:  # In UTF-16, a line may end in the middle of a character.
        block = block.removesuffix(b"\n")
    return _encoding_of(block, fallback)


def _first_non_ascii_block(file: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, or has a zero byte as UTF-16 does. It is empty if there is none."""
    while True:
        # A block goes on to the end of its line, so that it cuts no character of UTF-8 in two.
        block = file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)
        if not block or not block.isascii() or b"\0" in block:
            return block


def decode(content: bytes) -> str:
    text = content.decode(_encoding_of(content))
    return text.removeprefix(BYTE_ORDER_MARK)


def text_blocks(path: Path, encoding: str | None = None, size: int | None = None) -> Iterator[str]:
    """The text in blocks of whole lines that each end in "\\n", without a byte-order mark or DOS's end-of-file mark."""
    encoding = encoding or detect_encoding(path)
    with reading(path), _decoding(path), open_bytes(path) as content:
        file = io.TextIOWrapper(content, encoding, newline="")
        unfinished_line = file.read(1).removeprefix(BYTE_ORDER_MARK)
        blocks_yielded = 0
        while True:
            block = file.read(size or BLOCK_BYTES)
            if not block:
                break
            as_read = unfinished_line + block
            # Carriage returns at the very end wait, since the next block may hold the rest of that line end.
            text = as_read.rstrip("\r")
            waiting_returns = as_read[len(text) :]
            if "\r" in text:
                text = _LINE_END.sub("\n", text)

            if _has_long_line(text):
                # Counting lines is slow, so the file is read again now that a message needs the line's number.
                earlier_blocks = islice(text_blocks(path, encoding, size), blocks_yielded)
                lines_before = sum(earlier.count("\n") for earlier in earlier_blocks)
                raise _too_long(path, text, lines_before)

            end_of_whole_lines = text.rfind("\n") + 1
            unfinished_line = text[end_of_whole_lines:] + waiting_returns
            if end_of_whole_lines > 0:
                yield text[:end_of_whole_lines]
                blocks_yielded += 1
            if len(waiting_returns) > LONGEST_LINE:
                raise UserError(f"{path} has over {LONGEST_LINE:,} carriage returns in a row. Is it a text file?")

        last_line = unfinished_line.removesuffix(DOS_END_OF_FILE)
        if last_line:
            last_line = _LINE_END.sub("\n", last_line)
            yield last_line.removesuffix("\n") + "\n"


def _has_long_line(text: str) -> bool:
    if len(text) <= LONGEST_LINE:  # This spares splitting nearly every block.
        return False
    return any(len(line) > LONGEST_LINE for line in text.split("\n"))


def _too_long(path: Path, text: str, lines_before: int) -> UserError:
    lines = enumerate(text.split("\n"), lines_before + 1)
    number = next(number for number, line in lines if len(line) > LONGEST_LINE)
    return UserError(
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
