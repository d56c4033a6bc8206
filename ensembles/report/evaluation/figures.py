"""An evaluation's figures. A method has the same colour and marker in all of them."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ensembles.core.calibration import COVERAGE
from ensembles.core.metric_table import metric_title
from ensembles.experiments.evaluation.measure import TEST, Condition
from ensembles.experiments.evaluation.shifts import SEVERITIES
from ensembles.experiments.evaluation.uncertainty import STEPS
from ensembles.report.evaluation.study import Quantity, Study
from ensembles.report.leaderboard.board import Contender
from ensembles.report.leaderboard.figures import MARKERS, reliability_points
from ensembles.report.plotting import colour_of, png

FEWEST_IN_BIN = 10
LEAST_COVERAGE = 0.05
"""Below this share of the examples, the risk is mostly noise."""
MOST_WIDE_PANELS = 4
TITLE_LETTERS = 30
LEGEND_LETTERS = 40
"""Titles and the legend's entries are wrapped to this many letters."""
GUIDE: dict[str, Any] = {"color": "0.75", "linewidth": 0.8, "zorder": 0}
Panels = Mapping[str, Sequence[Condition]]
"""Each panel's title, and the sets of examples that it pools."""


def mean_over_shifts(study: Study) -> bytes:
    """The main scores against severity. A temperature-scaled score follows the unscaled one, and shares its axis."""
    present = study.metrics_on(TEST)
    metrics = []
    for main in study.main_metrics:
        metrics += [name for name in (main, f"{main}_scaled") if name in present]

    def draw(panels: np.ndarray) -> None:
        for column, (axes, metric) in enumerate(zip(panels[0], metrics, strict=True)):
            if metric.endswith("_scaled"):
                axes.sharey(panels[0, column - 1])
            _against_severity(axes, study, metric, study.shifts)
            axes.set(title=metric_title(metric), xlabel="severity (0 is clean)")

    return _figure(study, draw, rows=1, columns=len(metrics), panel=(2.4, 2.7))


def each_shift(study: Study) -> bytes:
    def draw(panels: np.ndarray) -> None:
        for row, metric in zip(panels, study.main_metrics, strict=True):
            for axes, name in zip(row, study.shifts, strict=True):
                _against_severity(axes, study, metric, [name])
            row[0].set_ylabel(metric_title(metric))
        for top, bottom, name in zip(panels[0], panels[-1], study.shifts, strict=True):
            top.set_title(name)
            bottom.set_xlabel("severity")

    rows = len(study.main_metrics)
    columns = len(study.shifts)
    width = 1.5 if columns > MOST_WIDE_PANELS else 2.8
    return _figure(study, draw, rows, columns, panel=(width, 1.9), sharex=True, sharey="row")


def risk_and_coverage(study: Study, shown: Panels) -> bytes:
    def draw(panels: np.ndarray) -> None:
        kept = STEPS >= LEAST_COVERAGE
        for axes, (title, conditions) in zip(panels[0], shown.items(), strict=True):
            for rival in study.rivals:
                risks = np.mean(study.curves(rival, "risk", conditions), axis=0)
                axes.plot(STEPS[kept], risks[kept], markevery=19, **_style(study, rival))
            axes.set(title=textwrap.fill(title, TITLE_LETTERS), xlabel="share answered (coverage)", xlim=(0, 1.03))
            top = 1.05 * axes.dataLim.ymax
            if top == 0:  # No answer was wrong, and the axis still needs a height.
                top = 1
            axes.set_ylim(0, top)
        risk = "mean squared error" if study.board.numeric else "share of wrong answers"
        panels[0, 0].set_ylabel(f"risk: {risk}")

    return _figure(study, draw, rows=1, columns=len(shown), panel=(3.0, 2.9))


def reliability(study: Study, shown: Panels) -> bytes:
    rows = {"reliability": "as trained"}
    if study.has_scaled_scores:
        rows["reliability_scaled"] = "temperature-scaled"
    if study.board.numeric:
        x_label = "level of the normal interval"
        y_label = "share inside"
    else:
        x_label = "confidence"
        y_label = "share right"

    def draw(panels: np.ndarray) -> None:
        for row, (curve, state) in zip(panels, rows.items(), strict=True):
            for axes, conditions in zip(row, shown.values(), strict=True):
                _draw_reliability(axes, study, curve, conditions)
            row[0].set_ylabel(f"{y_label}, {state}")
        for top, bottom, title in zip(panels[0], panels[-1], shown, strict=True):
            top.set_title(textwrap.fill(title, TITLE_LETTERS))
            bottom.set_xlabel(x_label)

    return _figure(study, draw, rows=len(rows), columns=len(shown), panel=(3.0, 2.6), sharex=True, sharey=True)


def _draw_reliability(axes: Axes, study: Study, curve: str, conditions: Sequence[Condition]) -> None:
    axes.axline((1, 1), slope=1, **GUIDE)
    for rival in study.rivals:
        found = study.curves(rival, curve, conditions)
        if found:
            sums = np.sum(found, axis=0)  # [3, bins]
            counts = sums[0]
            fewest = min(FEWEST_IN_BIN, counts.max())  # The fullest bin is always drawn.
            confidence, share_right = reliability_points(sums, fewest)
            axes.plot(confidence, share_right, **_style(study, rival))


def out_of_distribution(study: Study, condition: Condition) -> bytes:
    """A ROC curve for each out-of-distribution score."""

    def draw(panels: np.ndarray) -> None:
        for axes, (suffix, name) in zip(panels[0], study.ood_scores.items(), strict=True):
            axes.axline((1, 1), slope=1, **GUIDE)
            for rival in study.rivals:
                by_seed = study.curves(rival, f"roc{suffix}", [condition])
                recall = np.mean(by_seed, axis=0)
                axes.plot([0, *STEPS], [0, *recall], markevery=(11, 20), **_style(study, rival))
            axes.set(title=f"by {name}", xlabel="share of test examples flagged")
        panels[0, 0].set_ylabel("out-of-distribution share flagged")

    return _figure(study, draw, rows=1, columns=len(study.ood_scores), panel=(3.0, 2.9), sharex=True, sharey=True)


def _against_severity(axes: Axes, study: Study, metric: str, names: Sequence[str]) -> None:
    """Each method's mean over seeds and over these shifts, in a band of one standard deviation between seeds."""
    levels = [0, *SEVERITIES]
    steps = [Quantity("", metric, (TEST,))]
    steps += [Quantity("", metric, study.shifted(names, [severity])) for severity in SEVERITIES]
    for rival in study.rivals:
        found = [study.scores(rival, step) for step in steps]
        if all(scores.complete for scores in found):
            mean = np.array([scores.mean for scores in found])
            sd = np.array([scores.sd or 0.0 for scores in found])
            (line,) = axes.plot(levels, mean, **_style(study, rival))
            axes.fill_between(levels, mean - sd, mean + sd, color=line.get_color(), alpha=0.12, linewidth=0)
    if metric.startswith("coverage"):
        axes.axhline(COVERAGE, **GUIDE)
    axes.set_xticks(levels)
    axes.ticklabel_format(axis="y", useOffset=False)


def _style(study: Study, contender: Contender) -> dict[str, Any]:
    rank = study.rivals.index(contender)
    colour = colour_of(contender.method)
    marker = MARKERS[rank % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.1}


def _figure(
    study: Study, fill: Callable[[np.ndarray], None], rows: int, columns: int, panel: tuple[float, float], **shared: Any
) -> bytes:
    """A grid of panels, each of about `panel` inches, under a legend of the methods."""
    labels = [textwrap.fill(rival.label, LEGEND_LETTERS) for rival in study.rivals]
    panel_width, panel_height = panel
    width = max(panel_width * columns + 0.5, 5.0)
    longest_label = max(len(label) for label in labels)
    letters = min(longest_label, LEGEND_LETTERS)
    entry_width = 0.55 + 0.07 * letters  # The inches of the sample line, and of each letter.
    legend_columns = max(int(width / entry_width), 1)

    def draw(figure: Figure) -> None:
        fill(figure.subplots(rows, columns, squeeze=False, **shared))
        lines = [Line2D([], [], **_style(study, rival)) for rival in study.rivals]
        figure.legend(lines, labels, loc="outside upper center", ncols=legend_columns)

    label_lines = sum(label.count("\n") + 1 for label in labels)
    legend_rows = math.ceil(label_lines / legend_columns)
    height = panel_height * rows + 0.4 + 0.2 * legend_rows
    return png(draw, (width, height))
