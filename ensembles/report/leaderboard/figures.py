"""A leaderboard's figures: quality against cost, reliability diagrams, and learning curves."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from ensembles.core.metrics import sign
from ensembles.report.leaderboard.board import COSTS, NAMES, Board, Contender
from ensembles.report.plotting import COLOURS, png

MARKERS = "os^Dv"
UNITS = {"parameters": "", "flops": "", "predict_seconds": "s"}
COLUMNS = 5
FEWEST_IN_BIN = 10
FEW_EPOCHS = 12


def costs(board: Board) -> bytes:
    shown = [cost for cost in COSTS if board.front(cost)]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, cost in zip(panels, shown, strict=True):
            for rank, contender in enumerate(board.ranked):
                if contender.has(cost):
                    style: dict[str, Any] = {"color": COLOURS[rank % len(COLOURS)], "label": contender.label}
                    axes.plot(contender.mean(cost), contender.mean(board.metric), MARKERS[rank % len(MARKERS)], **style)
            x, y = ([contender.mean(name) for contender in board.front(cost)] for name in (cost, board.metric))
            ring: dict[str, Any] = {"marker": "o", "markersize": 12, "fillstyle": "none", "color": "black"}
            axes.step(x, y, where="post", linewidth=0.8, zorder=1, label="Pareto front", **ring)
            axes.set(xscale="log", xlabel=COSTS[cost] + " per example" * (cost == "predict_seconds"))
            axes.margins(0.08)
            low, high = axes.get_xlim()
            steps = (1,) if high > 50 * low else (1, 2, 5) if high > 4 * low else tuple(range(1, 10))
            axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter(EngFormatter(UNITS[cost]))
        panels[0].set_ylabel(f"mean test {NAMES[board.metric]} (better is up)")
        panels[0].ticklabel_format(axis="y", useOffset=False)
        panels[0].yaxis.set_inverted(sign(board.metric) < 0)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")

    return png(draw, (11, max(3.6, 0.19 * len(board.ranked) + 0.6)))


def reliability(board: Board) -> bytes:
    def draw(axes: Axes, contender: Contender) -> None:
        axes.axline((1, 1), slope=1, color="0.75", linewidth=0.8)
        labels = ["as trained", *["temperature-scaled"] * contender.has("temperature")]
        for sums, label in zip(contender.reliability, labels, strict=False):
            count, confidence, right = sums[:, sums[0] >= FEWEST_IN_BIN]
            axes.plot(confidence / count, right / count, ".-", linewidth=1, label=label)

    if board.numeric:
        return _panels(board, draw, "level of the normal interval", "share of targets inside", shared=True)
    return _panels(board, draw, "confidence", "share of right answers", shared=True)


def curves(board: Board) -> bytes:
    """The training loss and the validation NLL by epoch, with one line for each stage of each seed."""

    def draw(axes: Axes, contender: Contender) -> None:
        for number, rows in enumerate(contender.curves):
            epochs, style = [row["epoch"] for row in rows], ".-" if len(rows) < FEW_EPOCHS else "-"
            losses = {
                "training loss": [row["train_loss"] for row in rows],
                "validation NLL": [row["valid"].get("nll") for row in rows],
            }
            for colour, (label, values) in zip(COLOURS, losses.items(), strict=False):
                shown = np.array(values, dtype=float)
                axes.plot(epochs, shown, style, color=colour, linewidth=0.8, alpha=0.7, label=None if number else label)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))

    return _panels(board, draw, "epoch, or round of boosting", "loss", shared=False)


def _panels(board: Board, draw_one: Callable[[Axes, Contender], None], x: str, y: str, shared: bool) -> bytes:
    """A figure with a small panel for each contender."""
    contenders = board.listed
    columns, rows = min(len(contenders), COLUMNS), math.ceil(len(contenders) / COLUMNS)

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
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)

    return png(draw, (max(2 * columns, 3.5) + 0.5, 1.9 * rows + 0.7))
