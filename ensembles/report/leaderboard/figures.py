"""A leaderboard's figures: quality against cost, reliability diagrams, and learning curves."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from ensembles.core.metric_table import metric_title, sign
from ensembles.report.leaderboard.board import COSTS, Board, Contender
from ensembles.report.plotting import colour_of, png

MARKERS = "os^DvP<X>p*h"
"""Rows of one method share its colour, and differ in these."""
UNITS = {"parameters": "", "flops": "", "predict_seconds": "s"}
COLUMNS = 5
FEWEST_IN_BIN = 10
FEW_EPOCHS = 12
"""A curve with fewer epochs has a marker at each."""
TITLE_LETTERS = 24
LINES: list[dict[str, Any]] = [
    {"linestyle": "-", "markersize": 3},
    {"linestyle": ":", "markersize": 3, "fillstyle": "none"},
]
"""A panel has its method's colour, so its two kinds of lines differ in these."""


def costs(board: Board) -> bytes:
    shown = [cost for cost in COSTS if board.front(cost)]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, cost in zip(panels, shown, strict=True):
            _draw_contenders(axes, board, cost)
            _draw_front(axes, board, cost)
            _label_cost_axis(axes, cost)
        panels[0].set_ylabel(f"mean test {metric_title(board.metric)} (better is up)")
        panels[0].ticklabel_format(axis="y", useOffset=False)
        panels[0].yaxis.set_inverted(sign(board.metric) < 0)
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside right center")

    width = 11
    legend_height = 0.19 * len(board.ranked) + 0.6
    height = max(3.6, legend_height)
    return png(draw, (width, height))


def _draw_contenders(axes: Axes, board: Board, cost: str) -> None:
    for rank, contender in enumerate(board.ranked):
        if contender.has(cost):
            x = contender.mean(cost)
            y = contender.mean(board.metric)
            marker = MARKERS[rank % len(MARKERS)]
            axes.plot(x, y, marker, color=colour_of(contender.method), label=contender.label)


def _draw_front(axes: Axes, board: Board, cost: str) -> None:
    front = board.front(cost)
    x = [contender.mean(cost) for contender in front]
    y = [contender.mean(board.metric) for contender in front]
    ring: dict[str, Any] = {"marker": "o", "markersize": 12, "fillstyle": "none", "color": "black"}
    axes.step(x, y, where="post", linewidth=0.8, zorder=1, label="Pareto front", **ring)


def _label_cost_axis(axes: Axes, cost: str) -> None:
    label = COSTS[cost]
    if cost == "predict_seconds":
        label += " per example"
    axes.set(xscale="log", xlabel=label)
    axes.margins(0.08)
    steps = _ticks_in_a_decade(*axes.get_xlim())
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(UNITS[cost]))


def _ticks_in_a_decade(low: float, high: float) -> tuple[int, ...]:
    """The narrower a logarithmic axis is, the more ticks it needs between two powers of ten."""
    if high > 50 * low:
        return (1,)
    if high > 4 * low:
        return (1, 2, 5)
    return tuple(range(1, 10))


def reliability(board: Board) -> bytes:
    labels = ["as trained"]
    if any(contender.has("temperature") for contender in board.listed):
        labels.append("temperature-scaled")

    def draw(axes: Axes, contender: Contender) -> None:
        axes.axline((1, 1), slope=1, color="0.75", linewidth=0.8)
        as_trained, scaled = contender.reliability
        shown = [as_trained]
        if contender.has("temperature"):
            shown.append(scaled)
        for sums, line in zip(shown, LINES, strict=False):
            confidence, share_right = reliability_points(sums, FEWEST_IN_BIN)
            axes.plot(confidence, share_right, marker="o", color=colour_of(contender.method), **line)

    probabilistic = [contender for contender in board.listed if contender.has("nll")]
    if board.numeric:
        x_label = "level of the normal interval"
        y_label = "share of targets inside"
    else:
        x_label = "confidence"
        y_label = "share of right answers"
    return _panels(probabilistic, draw, labels, x_label, y_label, shared=True)


def reliability_points(sums: np.ndarray, fewest: float) -> tuple[np.ndarray, np.ndarray]:
    """From `bin_sums`, the mean confidence and the share of right answers in each bin with `fewest` or more rows."""
    counts, confidence, right = sums
    kept = counts >= fewest
    return confidence[kept] / counts[kept], right[kept] / counts[kept]


def curves(board: Board) -> bytes:
    """The validation NLL and the training loss by epoch, with one line for each stage of each seed."""

    def draw(axes: Axes, contender: Contender) -> None:
        style: dict[str, Any] = {"color": colour_of(contender.method), "linewidth": 0.9, "alpha": 0.7}
        validation_line, training_line = LINES
        for rows in contender.curves:
            epochs = [row["epoch"] for row in rows]
            validation = np.array([row["valid"].get("nll") for row in rows], dtype=float)
            training = np.array([row["train_loss"] for row in rows], dtype=float)
            marker = "o" if len(rows) < FEW_EPOCHS else ""
            axes.plot(epochs, validation, marker=marker, **style, **validation_line)
            axes.plot(epochs, training, marker=marker, **style, **training_line)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=4, integer=True, min_n_ticks=1))

    labels = ["validation NLL", "training loss"]
    trained_here = [contender for contender in board.listed if contender.has("parameters")]
    return _panels(trained_here, draw, labels, "epoch, or round of boosting", "loss", shared=False)


def _panels(
    contenders: Sequence[Contender],
    draw_one: Callable[[Axes, Contender], None],
    labels: Sequence[str],
    x_label: str,
    y_label: str,
    shared: bool,
) -> bytes:
    """A figure with a small panel for each contender."""
    columns = min(len(contenders), COLUMNS)
    rows = math.ceil(len(contenders) / COLUMNS)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).ravel()
        for axes, contender in zip(panels, contenders, strict=False):
            draw_one(axes, contender)
            axes.set_title(textwrap.fill(contender.label, TITLE_LETTERS))
            axes.tick_params(labelbottom=True)
        for axes in panels[len(contenders) :]:
            axes.remove()
        figure.supxlabel(x_label, size="medium")
        figure.supylabel(y_label, size="medium")
        lines = [Line2D([], [], color="black", marker="o", **line) for line in LINES[: len(labels)]]
        figure.legend(lines, labels, loc="outside upper center", ncols=2)

    width = max(2 * columns, 3.5) + 0.5
    height = 1.9 * rows + 0.7
    return png(draw, (width, height))
