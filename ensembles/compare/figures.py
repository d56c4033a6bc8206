"""Quality against cost, and reliability diagrams."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ensembles.compare.board import COSTS, Board, sign
from ensembles.report.plotting import COLOURS, png

MARKERS = "os^Dv"
UNITS = {"parameters": "", "flops": "", "predict_seconds": "s"}
COLUMNS = 5
FEWEST_IN_BIN = 10


def costs(board: Board, metric_name: str) -> bytes:
    shown = [cost for cost in COSTS if board.front(cost)]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, cost in zip(panels, shown, strict=True):
            for rank, entry in enumerate(board.ranked):
                if cost in entry.values:
                    style: dict[str, Any] = {"color": COLOURS[rank % len(COLOURS)], "label": entry.label}
                    axes.plot(entry.mean(cost), entry.mean(board.metric), MARKERS[rank % len(MARKERS)], **style)
            x, y = ([entry.mean(name) for entry in board.front(cost)] for name in (cost, board.metric))
            ring: dict[str, Any] = {"marker": "o", "markersize": 12, "fillstyle": "none", "color": "black"}
            axes.step(x, y, where="post", linewidth=0.8, zorder=1, label="Pareto front", **ring)
            axes.set(xscale="log", xlabel=COSTS[cost] + " per example" * (cost == "predict_seconds"))
            axes.margins(0.08)
            low, high = axes.get_xlim()
            steps = (1,) if high > 50 * low else (1, 2, 5) if high > 4 * low else tuple(range(1, 10))
            axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter(EngFormatter(UNITS[cost]))
        panels[0].set_ylabel(f"mean test {metric_name} (better is up)")
        panels[0].ticklabel_format(axis="y", useOffset=False)
        panels[0].yaxis.set_inverted(sign(board.metric) < 0)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")

    return png(draw, (11, max(3.6, 0.19 * len(board.ranked) + 0.6)))


def reliability(board: Board) -> bytes:
    entries = board.listed
    columns, rows = min(len(entries), COLUMNS), math.ceil(len(entries) / COLUMNS)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, entry in zip(panels, entries, strict=False):
            axes.axline((1, 1), slope=1, color="0.75", linewidth=0.8)
            for sums, label in zip(entry.reliability, ("as trained", "temperature-scaled"), strict=True):
                count, confidence, right = sums[:, sums[0] >= FEWEST_IN_BIN]
                axes.plot(confidence / count, right / count, ".-", linewidth=1, label=label)
            axes.set_title(entry.label.replace(" (", "\n("))
            axes.tick_params(labelbottom=True)
        for axes in panels[len(entries) :]:
            axes.remove()
        figure.supxlabel("confidence", size="medium")
        figure.supylabel("share of right answers", size="medium")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)

    return png(draw, (max(2 * columns, 3.5) + 0.5, 1.9 * rows + 0.7))
