"""Score against cost on each of a table's data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ensembles.core.metric_table import metric_title, sign
from ensembles.report.plotting import Drawing, colour_of
from ensembles.report.tables.lists import grouped
from ensembles.report.tables.measured import Measured
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.texts import label

MARKERS = "os^DvP<X>*hp"
ACROSS = 2
ABOUT = (
    "Each point is the mean ± sd over seeds. Weights are the trainable ones, a gate's included, or the leaves of "
    "trees; a frozen encoder is not counted, and weights are no measure of the time to predict. Training time is the "
    "median of one run, without tuning. It depends on the machine and its load, so only large ratios mean anything."
)


@dataclass(frozen=True)
class Point:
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
    machines: int
    points: Sequence[Point]


def panels(merged: MergedTable) -> list[Panel]:
    """For each data set, the methods of its first block. Of several metrics of the same runs, one is drawn."""
    cells = [each for _, each in merged.cells if each.values and each.view == "test" and not each.first["marks"]]
    found = []
    for some in grouped(cells, lambda each: each.cell.problem).values():
        first = some[0]
        same = [each for each in some if each.experiments == first.experiments and each.cell.row == first.cell.row]
        last = ([each for each in same if each.metric != "nll"] or same)[-1]  # One wild NLL would flatten the others.
        shown = [each for each in some if _setting(each) == _setting(last)]
        scale = "reduced scale" if last.reduced else "full scale"
        title = ", ".join(filter(None, (last.cell.dataset_title, last.cell.network, last.cell.block.variant)))
        machines = len({record["machine"] for measured in shown for record in measured.records.values()})
        if len(shown) > 1:
            metric = metric_title(last.metric)
            found.append(Panel(f"{title}\n{scale}", metric, sign(last.metric), machines, list(map(_point, shown))))
    return found


def _point(measured: Measured) -> Point:
    colour = colour_of(measured.cell.settings["method"])
    mean, sd = round(measured.mean, 9), round(measured.sd or 0, 9)
    return Point(_name(measured), colour, mean, sd, measured.weights, measured.seconds)


def _setting(each: Measured) -> tuple[object, ...]:
    cell = each.cell
    return cell.budget.name, cell.heading, () if cell.row.id else cell.names


def _name(measured: Measured) -> str:
    name = label(measured.cell.row.name, [measured])
    if measured.cell.row.id:
        return ": ".join([*measured.cell.names[:1], name.lower()])
    return name


def drawing(shown: Sequence[Panel]) -> Drawing:
    names = list(dict.fromkeys(point.name for panel in shown for point in panel.points))
    across, down = min(len(shown), ACROSS), math.ceil(len(shown) / ACROSS)

    def draw(figure: Figure) -> None:
        spaces, handles = list(figure.subplots(down, 2 * across, squeeze=False).reshape(-1, 2)), {}
        for panel in shown:
            by_weights, by_time = spaces.pop(0)
            by_time.sharey(by_weights)
            for axes, cost in ((by_weights, "weights"), (by_time, "seconds")):
                for point in panel.points:
                    number = names.index(point.name)
                    style = {"color": point.colour, "marker": MARKERS[number % len(MARKERS)]}
                    handles[point.name] = axes.errorbar(
                        getattr(point, cost), point.mean, point.sd, linestyle="", elinewidth=0.8, alpha=0.85, **style
                    )
                _logarithmic(axes)
            by_weights.set_title(panel.title, loc="left", fontsize=9).set_in_layout(True)
            by_weights.set(xlabel="weights", ylabel=f"{panel.score} (better is up)")
            by_weights.yaxis.set_inverted(panel.sign < 0)
            by_weights.ticklabel_format(axis="y", useOffset=False)
            by_time.set_xlabel("training, s" + f" ({panel.machines} machines)" * (panel.machines > 1))
            by_time.tick_params(labelleft=False)
        for axes in (axes for pair in spaces for axes in pair):
            axes.remove()
        figure.legend([handles[name] for name in names], names, loc="outside right upper", fontsize=8)

    return draw, (4.4 * across + 2.2, max(2.4 * down, 0.2 * len(names) + 0.3))


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.margins(0.1)
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, (low * high / 4) ** 0.5), max(high, (low * high * 4) ** 0.5))
    steps = (1,) if high > 100 * low else (1, 3) if high > 12 * low else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    thousands = EngFormatter(sep="")
    axes.xaxis.set_major_formatter(lambda value, _: thousands(value) if value >= 1 else f"{value:g}")
