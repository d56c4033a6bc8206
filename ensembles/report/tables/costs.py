"""Score against cost on each of a table's data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ensembles.core.metric_table import metric_title, sign
from ensembles.report.plotting import Drawing, colour_of
from ensembles.report.tables.lists import grouped, unique, with_commas
from ensembles.report.tables.measured import Measured
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.texts import label

MARKERS = "os^DvP<X>*dhpH"
ACROSS = 2
"""This many panels stand side by side."""
ABOUT = (
    "Each point is the mean ± sd over seeds. Weights are the trainable ones, a gate's included, or the leaves of "
    "trees; a frozen encoder is not counted, and weights are no measure of the time to predict. Training time is the "
    "median of one run, without tuning. It depends on the machine and its load, so only large ratios mean anything."
)

# These are in inches.
PANEL_WIDTH = 4.4
PANEL_HEIGHT = 2.4
LEGEND_WIDTH = 2.2
LEGEND_LINE_HEIGHT = 0.2
LEGEND_MARGIN = 0.3


@dataclass(frozen=True)
class Point:
    """One method. Its scores are rounded, so that the figure does not depend on their last bits."""

    name: str
    colour: str
    mean: float
    sd: float
    weights: float
    seconds: float


@dataclass(frozen=True)
class Panel:
    title: str
    score: str
    sign: int
    """It is -1 if a lower score is better."""
    machines: int
    """The training times come from this many machines."""
    points: Sequence[Point]


def panels(merged: MergedTable) -> list[Panel]:
    """For each data set, the methods of its first block. Of several metrics of the same runs, one is drawn."""
    cells = []
    for _, measured in merged.cells:
        # An oracle reads the test labels, and so is no method that one could choose.
        if measured.values and measured.view == "test" and "oracle" not in measured.first["marks"]:
            cells.append(measured)

    found = []
    for on_one_dataset in grouped(cells, lambda measured: measured.cell.problem).values():
        example = _in_drawn_metric(on_one_dataset)
        shown = [measured for measured in on_one_dataset if _setting(measured) == _setting(example)]
        if len(shown) > 1:
            found.append(_panel(example, shown))
    return found


def _in_drawn_metric(cells: Sequence[Measured]) -> Measured:
    """The cell that sets a panel's metric: the last that shows the same runs as the first cell, in the same row."""
    first = cells[0]
    in_its_row = [measured for measured in cells if measured.cell.row == first.cell.row]
    in_each_metric = [measured for measured in in_its_row if measured.experiments == first.experiments]
    without_nll = [measured for measured in in_each_metric if measured.metric != "nll"]
    if without_nll:  # One wild NLL would flatten the others.
        return without_nll[-1]
    return in_each_metric[-1]


def _panel(example: Measured, shown: Sequence[Measured]) -> Panel:
    cell = example.cell
    title = with_commas(cell.dataset_title, cell.network, cell.block.variant)
    scale = "reduced scale" if example.reduced else "full scale"
    machines = {record["machine"] for measured in shown for record in measured.records.values()}
    return Panel(
        title=f"{title}\n{scale}",
        score=metric_title(example.metric),
        sign=sign(example.metric),
        machines=len(machines),
        points=[_point(measured) for measured in shown],
    )


def _point(measured: Measured) -> Point:
    return Point(
        name=_name(measured),
        colour=colour_of(measured.cell.settings["method"]),
        mean=round(measured.mean, 9),
        sd=round(measured.sd or 0, 9),
        weights=measured.weights,
        seconds=measured.seconds,
    )


def _setting(measured: Measured) -> tuple[object, ...]:
    """Cells with the same setting share a panel. Rows with an id are compared across blocks."""
    cell = measured.cell
    block_names = () if cell.row.id else cell.names
    return cell.budget.name, cell.heading, block_names


def _name(measured: Measured) -> str:
    name = label(measured.cell.row.name, [measured])
    cell = measured.cell
    if not cell.row.id:
        return name
    if not cell.names:
        return name.lower()
    block_name = cell.names[0]  # A row with an id may have namesakes in other blocks.
    return f"{block_name}: {name.lower()}"


def drawing(shown: Sequence[Panel]) -> Drawing:
    names = unique(point.name for panel in shown for point in panel.points)
    markers = {name: MARKERS[number % len(MARKERS)] for number, name in enumerate(names)}
    across = min(len(shown), ACROSS)
    down = math.ceil(len(shown) / ACROSS)

    def draw(figure: Figure) -> None:
        all_axes = figure.subplots(down, 2 * across, squeeze=False)
        pairs_of_axes = all_axes.reshape(-1, 2)  # A panel has one plot for each of the two costs.
        handles: dict[str, Any] = {}
        for panel, (by_weights, by_time) in zip(shown, pairs_of_axes, strict=False):
            handles |= _draw_panel(by_weights, by_time, panel, markers)
        spare_pairs = pairs_of_axes[len(shown) :]
        for unused in spare_pairs.flat:
            unused.remove()
        figure.legend([handles[name] for name in names], names, loc="outside right upper", fontsize=8)

    width = PANEL_WIDTH * across + LEGEND_WIDTH
    legend_height = LEGEND_LINE_HEIGHT * len(names) + LEGEND_MARGIN
    height = max(PANEL_HEIGHT * down, legend_height)
    return draw, (width, height)


def _draw_panel(by_weights: Axes, by_time: Axes, panel: Panel, markers: dict[str, str]) -> dict[str, ErrorbarContainer]:
    """Draw the scores against both costs, and return each point's handle for the legend."""
    by_time.sharey(by_weights)
    handles = {}
    for point in panel.points:
        _draw_point(by_weights, point.weights, point, markers[point.name])
        handles[point.name] = _draw_point(by_time, point.seconds, point, markers[point.name])
    _logarithmic(by_weights)
    _logarithmic(by_time)

    title = by_weights.set_title(panel.title, loc="left", fontsize=9)
    title.set_in_layout(True)
    by_weights.set(xlabel="weights", ylabel=f"{panel.score} (better is up)")
    by_weights.yaxis.set_inverted(panel.sign < 0)
    by_weights.ticklabel_format(axis="y", useOffset=False)

    time_label = "training, s"
    if panel.machines > 1:
        time_label += f" ({panel.machines} machines)"
    by_time.set_xlabel(time_label)
    by_time.tick_params(labelleft=False)
    return handles


def _draw_point(axes: Axes, cost: float, point: Point, marker: str) -> ErrorbarContainer:
    return axes.errorbar(
        cost, point.mean, yerr=point.sd, color=point.colour, marker=marker, linestyle="", elinewidth=0.8, alpha=0.85
    )


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.margins(0.1)
    low, high = axes.get_xlim()
    # The axis spans a factor of 4 at least, so that it has ticks, and small differences look small.
    middle = math.sqrt(low * high)
    axes.set_xlim(min(low, middle / 2), max(high, middle * 2))

    # Each decade has ticks at these multiples. The wider the axis, the fewer there are.
    steps: tuple[int, ...]
    if high > 100 * low:
        steps = (1,)
    elif high > 12 * low:
        steps = (1, 3)
    else:
        steps = (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    with_prefix = EngFormatter(sep="")

    def tick_label(value: float, position: float) -> str:
        if value < 1:  # 0.5 reads better than 500m.
            return f"{value:g}"
        return with_prefix(value)

    axes.xaxis.set_major_formatter(tick_label)
