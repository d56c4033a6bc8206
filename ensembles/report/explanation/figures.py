"""An explanation's figures: the score against the number of members, and where a gate sends each class."""

import textwrap
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ensembles.core.metric_table import metric_title, sign
from ensembles.report.explanation.study import Explained, Explanation
from ensembles.report.leaderboard.figures import MARKERS
from ensembles.report.plotting import distinct_colours, png

MOST_NAMED_CLASSES = 30
MOST_WRITTEN_ROWS = 12
MOST_WRITTEN_COLUMNS = 20
"""A map of weights that is no larger has its numbers written in it."""
DARK_WEIGHT = 0.6
"""Above this weight, the map is so dark that the number is written in white."""
LABEL_LETTERS = 30


def sizes(explanation: Explanation) -> bytes:
    methods = explanation.methods
    colours = distinct_colours([method.contender.method for method in methods])

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(explanation.metrics), squeeze=False)[0]
        for axes, metric in zip(panels, explanation.metrics, strict=True):
            for method, colour, marker in zip(methods, colours, cycle(MARKERS)):
                _draw_sizes(axes, method, metric, colour, marker)
            axes.set(xlabel="members", ylabel=f"mean test {metric_title(metric)} (better is up)")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.yaxis.set_inverted(sign(metric) < 0)
        handles, labels = panels[0].get_legend_handles_labels()
        if any(method.has_gate for method in explanation.ensembles):
            handles.append(Line2D([], [], color="black", linestyle="", marker="*", markersize=12, fillstyle="none"))
            labels.append("all members, with the gate")
        wrapped = [textwrap.fill(label, LABEL_LETTERS) for label in labels]
        figure.legend(handles, wrapped, loc="outside right center")

    width = 3.8 * len(explanation.metrics) + 2.6
    height = max(3.4, 0.3 * len(methods) + 0.8)
    return png(draw, (width, height))


def _draw_sizes(axes: Axes, method: Explained, metric: str, colour: str, marker: str) -> None:
    if method.members == 1:
        level = method.scores("own", metric).mean
        axes.axhline(level, color=colour, linestyle="--", linewidth=1, label=method.name)
        return
    counts = method.sizes(metric)
    means = [method.scores(size, metric).mean for size in counts]
    axes.plot(counts, means, color=colour, marker=marker, markersize=5, label=method.name)
    if method.has_gate:
        gated = method.scores("own", metric).mean
        axes.plot(method.members, gated, "*", color=colour, markersize=12, fillstyle="none")


def routing(explanation: Explanation) -> bytes:
    """A map for each gated method, with the seeds side by side, since member 0 is another network in each."""
    methods = explanation.routed
    classes = explanation.classes

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(methods), 1, squeeze=False)[:, 0]
        for axes, method in zip(panels, methods, strict=True):
            weights = np.hstack(list(method.routing.values()))  # [C, members of all seeds]
            image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            _mark_seeds(axes, method)
            if len(classes) <= MOST_NAMED_CLASSES:
                axes.set_yticks(range(len(classes)), [name[:LABEL_LETTERS] for name in classes])
            else:
                axes.set_ylabel("class")
            axes.set_title(method.name)
            _write_weights(axes, weights)
        figure.colorbar(image, ax=list(panels), label="a member's mean weight", aspect=30)

    panel_height = min(0.25 * len(classes), 6) + 0.8
    width = 9
    height = max(panel_height * len(methods), 2.2)
    return png(draw, (width, height))


def _mark_seeds(axes: Axes, method: Explained) -> None:
    """Draw a line between the seeds' columns, and name each seed under the middle of its own."""
    widths = np.array([of_seed.shape[1] for of_seed in method.routing.values()])
    right_edges = widths.cumsum() - 0.5  # An image's column i reaches from i − 0.5 to i + 0.5.
    for edge in right_edges[:-1]:
        axes.axvline(edge, color="black", linewidth=1)
    middles = right_edges - widths / 2
    axes.set_xticks(middles, [f"seed {seed}" for seed in method.routing])


def _write_weights(axes: Axes, weights: np.ndarray) -> None:
    rows, columns = weights.shape
    if rows > MOST_WRITTEN_ROWS or columns > MOST_WRITTEN_COLUMNS:
        return
    for (row, column), weight in np.ndenumerate(weights):
        if not np.isnan(weight):
            colour = "white" if weight > DARK_WEIGHT else "black"
            axes.text(column, row, f"{weight:.2f}", ha="center", va="center", size=7, color=colour)
