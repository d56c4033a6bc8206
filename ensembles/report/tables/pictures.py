"""Stored figures, which are drawn again only when what they show or their code changes."""

import inspect
import io
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin

from ensembles.core.digest import digest
from ensembles.report import plotting
from ensembles.report.tables import figures
from ensembles.report.tables.measured import FilledTable


def kept_or_drawn(path: Path, code: ModuleType, facts: object, drawing: Callable[[], plotting.Drawing]) -> bytes:
    """The PNG or PDF at this path if the same code drew it from the same facts, and otherwise a new drawing.

    Drawing it anew every time would change the file with each version of matplotlib.
    """
    sources = [inspect.getsource(code), inspect.getsource(plotting), inspect.getsource(_with_palette)]
    stamp = digest(sources, facts)
    if path.is_file():
        stored = path.read_bytes()
        if stamp.encode() in stored:  # Both formats keep their metadata as plain text.
            return stored
    draw, size = drawing()
    if path.suffix == ".pdf":
        return plotting.pdf(draw, size, source=stamp)
    return _with_palette(plotting.png(draw, size), stamp)


def table_figure(filled: FilledTable, path: Path) -> bytes:
    """A table's own figure, under a title that names its scale."""
    title = f"{filled.table.title}\nOur measurement at the {filled.budget.name} budget"
    if filled.budget.name == "smoke":
        title += ", stand-in data: the values mean nothing"
    elif filled.budget.reduced:
        title += ", reduced recipe"
    if any(measured.data["subset"] for measured in filled.trained):
        title += ", data subset"

    def drawing() -> plotting.Drawing:
        drawing_of = getattr(figures, str(filled.table.figure))  # A table names its figure by the function's name.
        draw, size = drawing_of(filled)

        def draw_with_title(figure: Figure) -> None:
            draw(figure)
            figure.suptitle(title, fontsize=10, wrap=True)

        return draw_with_title, size

    cells = []
    for measured in filled.cells:
        records = list(measured.records.values())
        cells.append((measured.cell.place, measured.cell.network, records))
    facts = [filled.table.dump(), cells]
    return kept_or_drawn(path, figures, facts, drawing)


def _with_palette(png: bytes, stamp: str) -> bytes:
    """The picture in a few colours, which keeps the pages that hold it small."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture = picture.quantize(colors=64, method=Image.Quantize.MAXCOVERAGE)
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Source", stamp)
    file = io.BytesIO()
    picture.save(file, "png", pnginfo=metadata, optimize=True)
    return file.getvalue()
