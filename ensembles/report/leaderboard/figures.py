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
            for rank, contender in enumerate(board.ranked):
                if contender.has(cost):
                    style: dict[str, Any] = {"color": colour_of(contender.method), "label": contender.label}
                    axes.plot(contender.mean(cost), contender.mean(board.metric), MARKERS[rank % len(MARKERS)], **style)
            front = board.front(cost)
            x = [contender.mean(cost) for contender in front]
            y = [contender.mean(board.metric) for contender in front]
            ring: dict[str, Any] = {"marker": "o", "markersize": 12, "fillstyle": "none", "color": "black"}
            axes.step(x, y, where="post", linewidth=0.8, zorder=1, label="Pareto front", **ring)
            label = COSTS[cost]
            if cost == "predict_seconds":
                label += " per example"
            axes.set(xscale="log", xlabel=label)
            axes.margins(0.08)
            steps = _ticks_in_a_decade(*axes.get_xlim())
            axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter(EngFormatter(UNITS[cost]))
        panels[0].set_ylabel(f"mean test {metric_title(board.metric)} (better is up)")
        panels[0].ticklabel_format(axis="y", useOffset=False)
        panels[0].yaxis.set_inverted(sign(board.metric) < 0)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")

    return png(draw, (11, max(3.6, 0.19 * len(board.ranked) + 0.6)))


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
        shown = contender.reliability if contender.has("temperature") else contender.reliability[:1]
        for sums, line in zip(shown, LINES, strict=False):
            counts = sums[0]
            count, confidence, right = sums[:, counts >= FEWEST_IN_BIN]
            axes.plot(confidence / count, right / count, marker="o", color=colour_of(contender.method), **line)

    with_doubt = [contender for contender in board.listed if contender.has("nll")]
    if board.numeric:
        return _panels(with_doubt, draw, labels, "level of the normal interval", "share of targets inside", shared=True)
    return _panels(with_doubt, draw, labels, "confidence", "share of right answers", shared=True)


def curves(board: Board) -> bytes:
    """The validation NLL and the training loss by epoch, with one line for each stage of each seed."""

    def draw(axes: Axes, contender: Contender) -> None:
        style: dict[str, Any] = {"color": colour_of(contender.method), "linewidth": 0.9, "alpha": 0.7}
        for rows in contender.curves:
            epochs = [row["epoch"] for row in rows]
            validation = np.array([row["valid"].get("nll") for row in rows], dtype=float)
            training = np.array([row["train_loss"] for row in rows], dtype=float)
            marker = "o" if len(rows) < FEW_EPOCHS else ""
            axes.plot(epochs, validation, marker=marker, **style, **LINES[0])
            axes.plot(epochs, training, marker=marker, **style, **LINES[1])
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))

    labels = ["validation NLL", "training loss"]
    trained_here = [contender for contender in board.listed if contender.has("parameters")]
    return _panels(trained_here, draw, labels, "epoch, or round of boosting", "loss", shared=False)


def _panels(
    contenders: Sequence[Contender],
    draw_one: Callable[[Axes, Contender], None],
    labels: Sequence[str],
    x: str,
    y: str,
    shared: bool,
) -> bytes:
    """A figure with a small panel for each contender."""
    columns = min(len(contenders), COLUMNS)
    rows = math.ceil(len(contenders) / COLUMNS)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).ravel()
        for axes, contender in zip(panels, contenders, strict=False):
            draw_one(axes, contender)
            axes.set_title(textwrap.fill(contender.label, 24))
            axes.tick_params(labelbottom=True)
        for axes in panels[len(contenders) :]:
            axes.remove()
        figure.supxlabel(x, size="medium")
        figure.supylabel(y, size="medium")
        lines = [Line2D([], [], color="black", marker="o", **line) for line in LINES[: len(labels)]]
        figure.legend(lines, labels, loc="outside upper center", ncols=2)

    return png(draw, (max(2 * columns, 3.5) + 0.5, 1.9 * rows + 0.7))
