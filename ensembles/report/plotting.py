"""Figures in one style, whatever the user's matplotlib settings."""

import io
import zlib
from collections.abc import Callable, Sequence

import matplotlib.rcsetup
import matplotlib.style
from matplotlib.figure import Figure

Drawing = tuple[Callable[[Figure], object], tuple[float, float]]
"""This is how to draw a figure, and its size in inches."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b8a800")
"""After Okabe and Ito: they stay apart for readers with a colour deficiency."""
METHOD_COLOURS = {
    "single": "#555555",
    "deep_ensemble": "#0072b2",
    "sane": "#d55e00",
    "single_ens": "#009e73",
    "sane_single_ens": "#e69f00",
    "one_kth_ensemble": "#cc79a7",
    "one_kth_table6": "#aa4499",
    "stacking": "#56b4e9",
    "wide_single": "#999999",
    "snapshot": "#882255",
    "fge": "#b8a800",
    "swa": "#44aa99",
    "moe": "#332288",
    "meal": "#8c510a",
    "diversified": "#7570b3",
    "diversity_loss": "#a6761d",
    "dive2": "#e7298a",
    "hyper_deep": "#1f4e6b",
    "batch_ensemble": "#6699cc",
    "packed": "#997700",
    "mimo": "#ee7799",
    "mc_dropout": "#661100",
    "tabm": "#9933cc",
    "tabnet": "#cc6677",
    "lightgbm": "#66a61e",
    "xgboost": "#117733",
    "logistic": "#bfa58a",
    "linear": "#bfa58a",
    "blend": "#000000",
}
STYLE = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A label may hold dollar signs.
}


def colour_of(method: str) -> str:
    """A method's colour in every figure. That of a user's method follows from its name."""
    if method in METHOD_COLOURS:
        return METHOD_COLOURS[method]
    number = zlib.crc32(method.encode())  # Unlike `hash`, this is the same in every process.
    return COLOURS[number % len(COLOURS)]


def distinct_colours(methods: Sequence[str]) -> list[str]:
    """A colour for each line in one panel: its method's own unless that is taken, for as long as others are free."""
    colours: list[str] = []
    for method in methods:
        colour = colour_of(method)
        free = [other for other in COLOURS if other not in colours]
        if colour in colours and free:
            colour = free[0]
        colours.append(colour)
    return colours


def png(draw: Callable[[Figure], object], size: tuple[float, float], source: str | None = None) -> bytes:
    """What `draw` puts on a figure of this many inches. The same drawing gives the same bytes.

    `source` goes into the file's metadata.
    """
    file = io.BytesIO()
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(size, dpi=110, layout="constrained")
        draw(figure)
        figure.savefig(file, format="png", metadata={"Software": None, "Source": source})
    return file.getvalue()


def pdf(draw: Callable[[Figure], object], size: tuple[float, float], source: str) -> bytes:
    """The same for LaTeX, with the embedded TrueType fonts that publishers ask for."""
    file = io.BytesIO()
    with matplotlib.style.context(["default", STYLE, {"pdf.fonttype": 42}]):
        figure = Figure(size, dpi=150, layout="constrained")
        draw(figure)
        metadata = {"Creator": None, "Producer": None, "CreationDate": None, "Keywords": source}
        figure.savefig(file, format="pdf", metadata=metadata)
    return file.getvalue()
