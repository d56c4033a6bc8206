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
    stamp = digest([inspect.getsource(module) for module in (code, plotting)], facts)
    if path.exists() and _stamp_of(stored := path.read_bytes()) == stamp:
        return stored
    return _with_palette(plotting.png(*drawing()), stamp)


def _with_palette(png: bytes, stamp: str) -> bytes:
    """The picture in 256 colours, which take a third of the bytes in each page that holds it."""
    file, facts = io.BytesIO(), PngImagePlugin.PngInfo()
    facts.add_text("Source", stamp)
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
        file, "png", pnginfo=facts
    )
    return file.getvalue()


def _stamp_of(png: bytes) -> str | None:
    try:
        return Image.open(io.BytesIO(png)).info.get("Source")
    except (OSError, SyntaxError):
        return None
