"""Stored figures, which are drawn again only when what they show or their code changes."""

import inspect
import io
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from PIL import Image, PngImagePlugin

from ensembles.core.digest import digest
from ensembles.report import plotting


def kept_or_drawn(path: Path, code: ModuleType, facts: object, drawing: Callable[[], plotting.Drawing]) -> bytes:
    """The stored figure if this code drew it from these facts, since versions of matplotlib differ in their bytes."""
    stamp = digest([inspect.getsource(each) for each in (code, plotting, _with_palette)], facts)
    if path.exists() and _stamp_of(stored := path.read_bytes()) == stamp:
        return stored
    return _with_palette(plotting.png(*drawing()), stamp)


def _with_palette(png: bytes, stamp: str) -> bytes:
    """The picture in a few colours, which keeps the pages that hold it small."""
    file, facts = io.BytesIO(), PngImagePlugin.PngInfo()
    facts.add_text("Source", stamp)
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(48, Image.Quantize.MAXCOVERAGE)
    picture.save(file, "png", pnginfo=facts, optimize=True)
    return file.getvalue()


def _stamp_of(png: bytes) -> str | None:
    try:
        return Image.open(io.BytesIO(png)).info.get("Source")
    except (OSError, SyntaxError):
        return None
