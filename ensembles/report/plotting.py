"""Figures in one style, whatever the user's matplotlib settings."""

import io
from collections.abc import Callable

import matplotlib.rcsetup
import matplotlib.style
from matplotlib.figure import Figure

Drawing = tuple[Callable[[Figure], object], tuple[float, float]]
"""This is how to draw a figure, and its size in inches."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b8a800")
"""After Okabe and Ito: they stay apart for readers with a colour deficiency."""
STYLE = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A label may hold dollar signs.
}


def png(draw: Callable[[Figure], object], size: tuple[float, float], source: str | None = None) -> bytes:
    """What `draw` puts on a figure of this many inches. The same drawing gives the same bytes.

    `source` goes into the file's metadata.
    """
    with matplotlib.style.context(["default", STYLE]):
        figure, file = Figure(size, dpi=110, layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(file, format="png", metadata={"Software": None, "Source": source})
    return file.getvalue()
