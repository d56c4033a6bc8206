"""Text files, in whichever encoding and with whichever line ends they were saved."""

import codecs
import gzip
import re
from collections.abc import Iterator
from pathlib import Path

from ensembles.errors import UserError, reading

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 10_000_000
# cp1252 as Windows reads it: its five unassigned bytes stand for themselves.
_CP1252 = "".join(bytes([byte]).decode("cp1252", errors="ignore") or chr(byte) for byte in range(256))
_LINE_END = re.compile(r"(?<!\r)\r+\n|\r")


def decode(content: bytes) -> str:
    """UTF-16 (by its byte-order mark or its zero bytes), else UTF-8, else cp1252."""
    if wide := _utf16(content):
        return content.decode(wide)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return codecs.charmap_decode(content, "strict", _CP1252)[0]


def read_text(path: Path) -> str:
    """The file's text, with "\\n" line ends and without a DOS end-of-file mark."""
    with reading(path):
        return _LINE_END.sub("\n", decode(path.read_bytes())).removesuffix("\x1a")


def read_lines(path: Path) -> list[str]:
    """Unlike `str.splitlines`, this breaks at line ends only, not at form feeds or U+0085."""
    return read_text(path).removesuffix("\n").split("\n")


def stream_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """As `read_lines`, but in constant memory, and for gzipped files too."""
    with reading(path):
        rest = ""
        for block in _decoded(path, encoding or detect_encoding(path)):
            text = rest + block
            whole = text.rstrip("\r")  # The next block may hold the rest of this line end.
            *lines, rest = _LINE_END.sub("\n", whole).split("\n")
            rest += text[len(whole) :]
            yield from lines
            if len(rest) > LONGEST_LINE:
                raise UserError(f"{path} has a line of over {LONGEST_LINE:,} characters. Is it a text file?")
        if rest := rest.removesuffix("\x1a"):
            yield from rest.removesuffix("\r").split("\r")


def detect_encoding(path: Path) -> str:
    """The encoding that `decode` would choose."""
    with reading(path):
        if wide := _utf16(next(byte_blocks(path), b"")):
            return wide
        try:
            for _ in _decoded(path, "utf-8"):
                pass
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8"


def _utf16(content: bytes) -> str | None:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    start = content[:200]
    if start.count(0) > len(start) // 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return None


def byte_blocks(path: Path) -> Iterator[bytes]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block


def _decoded(path: Path, encoding: str) -> Iterator[str]:
    if encoding == "cp1252":
        return (codecs.charmap_decode(block, "strict", _CP1252)[0] for block in byte_blocks(path))
    return codecs.iterdecode(byte_blocks(path), "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
