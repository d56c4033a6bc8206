"""Text files, in whichever encoding and with whichever line ends they were saved."""

import codecs
import re
from pathlib import Path

from ensembles.errors import reading

# cp1252 as Windows reads it: its five unassigned bytes stand for themselves.
_CP1252 = "".join(bytes([byte]).decode("cp1252", errors="ignore") or chr(byte) for byte in range(256))


def decode(content: bytes) -> str:
    """UTF-16 (by its byte-order mark or its zero bytes), else UTF-8, else cp1252."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    start = content[:200]
    if start.count(0) > len(start) // 4:
        return content.decode("utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return codecs.charmap_decode(content, "strict", _CP1252)[0]


def read_text(path: Path) -> str:
    """The file's text, with "\\n" line ends and without a DOS end-of-file mark."""
    with reading(path):
        return re.sub(r"\r+\n|\r", "\n", decode(path.read_bytes())).removesuffix("\x1a")


def read_lines(path: Path) -> list[str]:
    """Unlike `str.splitlines`, this breaks at line ends only, not at form feeds or U+0085."""
    return read_text(path).removesuffix("\n").split("\n")
