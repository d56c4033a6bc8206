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

BLOCK_BYTES = 1 << 22
LONGEST_LINE = 10_000_000
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
_LINE_END = re.compile(r"(?<!\r)\r+\n|\r")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked. That of a zip archive is its largest file's."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if file.peek(4).startswith(ZIP_MAGIC):
            archive = stack.enter_context(zipfile.ZipFile(file))
            file = stack.enter_context(archive.open(max(archive.infolist(), key=lambda member: member.file_size)))
        if file.peek(2).startswith(GZIP_MAGIC):
            file = stack.enter_context(gzip.open(file))
        yield file


def _encoding_of(content: bytes, other: str = "cp1252") -> str:
    """The Unicode encoding of these bytes, or else `other`.

    The library is offered only encodings that the bytes can rule out. Given the choice, it takes the UTF-8 of a short
    table for cp1252, and any even number of bytes may pass for UTF-16 without a byte-order mark.
    """
    unmarked = ["utf_16_le", "utf_16_be"] if content.count(0, 0, 200) > 1 else ["utf_8"]
    found = from_bytes(content, cp_isolation=["utf_16", *unmarked], threshold=math.inf).best()
    return codecs.lookup(found.encoding if found else other).name


def detect_encoding(path: Path, expected: str | None = None) -> str:
    """The encoding of the file's first block that is not plain ASCII. `expected` takes the place of cp1252."""
    other = "cp1252" if not expected or expected.startswith("utf") else expected
    with reading(path), open_bytes(path) as file:
        blocks = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
        block = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    if not block:
        return "utf-8"
    if len(block) % 2:  # In UTF-16, a line may end in the middle of a character.
        block = block.removesuffix(b"\n")
    return _encoding_of(block, other)


def decode(content: bytes) -> str:
    return content.decode(_encoding_of(content)).removeprefix("\ufeff")


def text_blocks(path: Path, encoding: str | None = None, size: int | None = None) -> Iterator[str]:
    """The text in blocks of whole lines that each end in "\\n", without a byte-order mark or DOS's end-of-file mark."""
    encoding = encoding or detect_encoding(path)
    with reading(path), _decoding(path), open_bytes(path) as content:
        file = io.TextIOWrapper(content, encoding, newline="")
        rest = file.read(1).removeprefix("\ufeff")
        yielded = 0
        while block := file.read(size or BLOCK_BYTES):
            text = rest + block
            whole = text.rstrip("\r")  # The next block may hold the rest of this line end.
            unified = _LINE_END.sub("\n", whole) if "\r" in whole else whole
            if _has_long_line(unified):  # Counting the lines is slow, so it waits until a message needs them.
                before = islice(text_blocks(path, encoding, size), yielded)
                raise _too_long(path, unified, sum(lines.count("\n") for lines in before))
            end = unified.rfind("\n") + 1
            rest = unified[end:] + text[len(whole) :]
            if end:
                yield unified[:end]
                yielded += 1
            if len(text) - len(whole) > LONGEST_LINE:
                raise UserError(f"{path} has over {LONGEST_LINE:,} carriage returns in a row. Is it a text file?")
        if rest := rest.removesuffix("\x1a"):
            yield _LINE_END.sub("\n", rest).removesuffix("\n") + "\n"


def _has_long_line(text: str) -> bool:
    return len(text) > LONGEST_LINE and max(map(len, text.split("\n"))) > LONGEST_LINE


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
