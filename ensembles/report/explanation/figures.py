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
        figure.legend(handles, [textwrap.fill(label, 30) for label in labels], loc="outside right center")

    width = 3.8 * len(explanation.metrics) + 2.6
    height = max(3.4, 0.3 * len(methods) + 0.8)
    return png(draw, (width, height))


def _draw_sizes(axes: Axes, method: Explained, metric: str, colour: str, marker: str) -> None:
    if method.members == 1:
        axes.axhline(method.scores("own", metric).mean, color=colour, linestyle="--", linewidth=1, label=method.name)
        return
    counts = method.sizes(metric)
    means = [method.scores(size, metric).mean for size in counts]
    axes.plot(counts, means, color=colour, marker=marker, markersize=5, label=method.name)
    if method.has_gate:
        axes.plot(method.members, method.scores("own", metric).mean, "*", color=colour, markersize=12, fillstyle="none")


def routing(explanation: Explanation) -> bytes:
    """A map for each gated method, with the seeds side by side, since member 0 is another network in each."""
    methods = explanation.routed
    classes = explanation.classes

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(methods), 1, squeeze=False)[:, 0]
        for axes, method in zip(panels, methods, strict=True):
            weights = np.hstack(list(method.routing.values()))
            image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            widths = np.array([of_seed.shape[1] for of_seed in method.routing.values()])
            for end in widths.cumsum()[:-1]:
                axes.axvline(end - 0.5, color="black", linewidth=1)
            axes.set_xticks(widths.cumsum() - widths / 2 - 0.5, [f"seed {seed}" for seed in method.routing])
            if len(classes) <= MOST_NAMED_CLASSES:
                axes.set_yticks(range(len(classes)), [name[:30] for name in classes])
            else:
                axes.set_ylabel("class")
            axes.set_title(method.name)
            _write_weights(axes, weights)
        figure.colorbar(image, ax=list(panels), label="a member's mean weight", aspect=30)

    height = min(0.25 * len(classes), 6) + 0.8
    return png(draw, (9, max(height * len(methods), 2.2)))


def _write_weights(axes: Axes, weights: np.ndarray) -> None:
    if weights.shape[0] > MOST_WRITTEN_ROWS or weights.shape[1] > MOST_WRITTEN_COLUMNS:
        return
    for (row, column), weight in np.ndenumerate(weights):
        if not np.isnan(weight):
            colour = "white" if weight > 0.6 else "black"
            axes.text(column, row, f"{weight:.2f}", ha="center", va="center", size=7, color=colour)
