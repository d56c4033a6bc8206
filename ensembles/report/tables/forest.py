"""The figure of the main claims: each pooled effect over the lines of its data sets, with the published effects."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ensembles.core.metric_table import metric_title
from ensembles.report.plotting import Drawing, colour_of
from ensembles.report.tables.answer import question_of
from ensembles.report.tables.lists import with_commas
from ensembles.report.tables.numbers import PER_CENT, signed
from ensembles.report.tables.pooling import PooledClaim, Subject
from ensembles.report.tables.verdicts import Verdict, of_claim, of_share

GREY = "#555555"
LABEL_LETTERS = 27
HEADING_LETTERS = 95

# These are in inches.
WIDTH = 8.4
LINE_HEIGHT = 0.175
HEADING_HEIGHT = 0.27
AXIS_HEIGHT = 0.3
LEGEND_HEIGHT = 0.6

# These are shares of the width, from the left.
POOLED_LABEL_COLUMN = 0.02
LABEL_COLUMN = 0.035
PLOT_LEFT = 0.205
PLOT_RIGHT = 0.535
OURS_COLUMN = 0.55
VERDICT_COLUMN = 0.795


@dataclass(frozen=True)
class Line:
    """One line of a panel. Its numbers are rounded, so that the figure does not depend on their last bits."""

    label: str
    mean: float
    interval: Sequence[float]
    """These are its two ends. It is empty if there are too few seeds."""
    published: float | None
    text: str
    remark: str
    is_pooled: bool
    reduced: bool


@dataclass(frozen=True)
class Panel:
    """One claim."""

    title: str
    subject: str
    unit: str
    sign: int
    colour: str
    lines: Sequence[Line]


def panels(subjects: Sequence[Subject]) -> list[Panel]:
    """A panel for each measured main claim, and for each positive control."""
    found = []
    for subject in subjects:
        measured = [claim for claim in subject.main if claim.difference]
        answers = [claim for claim in measured if subject.answers(claim)]
        second_lines = [claim for claim in measured if not subject.answers(claim)]
        for claim in answers:
            variants = [other for other in second_lines if _same_question(other, claim)]
            found.append(_panel(question_of(claim, answers), claim, variants, subject))
        for control in subject.controls:
            if answers and control.difference:
                title = f"Our check on {subject.pool.title}'s data: the deep ensemble beats the single model"
                found.append(_panel(title, control, variants=[], subject=subject))
    return found


def _same_question(claim: PooledClaim, other: PooledClaim) -> bool:
    _, rival = claim.first.sides
    _, others_rival = other.first.sides
    return claim.claim.text == other.claim.text and rival == others_rival


def _panel(title: str, claim: PooledClaim, variants: Sequence[PooledClaim], subject: Subject) -> Panel:
    """The claim's pooled line, a line for each of its data sets, and the pooled lines of its other variants."""
    lines = [_pooled_line(claim, subject)]
    for share in claim.shares:
        if share.difference:
            remark = f"{share.difference.n} seeds" if share.difference.n > 1 else "1 seed"
            if share not in claim.counted:
                remark += ", not yet pooled"
            verdict = of_share(share, subject)
            lines.append(_line(share.cell.dataset_title, verdict, remark, is_pooled=False))
    lines += [_pooled_line(other, subject) for other in variants]
    cell = claim.first.more.cell
    if cell.column.factor == PER_CENT:
        unit = "points"
    else:
        unit = metric_title(cell.column.metric)
    if claim.difference and claim.difference.trimmed:
        title += " (ours: trimmed means)"
    title = textwrap.shorten(title, HEADING_LETTERS, placeholder="…")
    colour = colour_of(cell.settings["method"])
    return Panel(title, subject.pool.name, unit, claim.sign, colour, lines)


def _pooled_line(claim: PooledClaim, subject: Subject) -> Line:
    verdict = of_claim(claim, subject)
    label = with_commas("Pooled", claim.first.more.cell.variant)
    return _line(label, verdict, verdict.outcome, is_pooled=True)


def _line(label: str, verdict: Verdict, remark: str, is_pooled: bool) -> Line:
    difference = verdict.difference
    assert difference is not None
    text = signed(difference.mean, verdict.digits)
    interval: list[float] = []
    if difference.interval:
        text += f" ({verdict.interval})"
        interval = [_rounded(end) for end in difference.interval]
    published = None if verdict.effect is None else _rounded(verdict.effect)
    if len(label) > LABEL_LETTERS:
        label = label[: LABEL_LETTERS - 1] + "…"
    return Line(label, _rounded(difference.mean), interval, published, text, remark, is_pooled, verdict.reduced)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def drawing(shown: Sequence[Panel]) -> Drawing:
    panel_heights = [HEADING_HEIGHT + LINE_HEIGHT * len(panel.lines) + AXIS_HEIGHT for panel in shown]
    height = sum(panel_heights) + LEGEND_HEIGHT

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        y = height  # This goes down the figure, in inches from its bottom. matplotlib takes shares of the height.
        for panel in shown:
            heading_y = y - HEADING_HEIGHT / 2
            figure.text(0.01, heading_y / height, panel.title, weight="bold", fontsize=9.5, va="center")
            plot_height = LINE_HEIGHT * len(panel.lines)
            y -= HEADING_HEIGHT + plot_height
            axes = figure.add_axes((PLOT_LEFT, y / height, PLOT_RIGHT - PLOT_LEFT, plot_height / height))
            _draw_panel(axes, panel, _on_same_scale(panel, shown))
            y -= AXIS_HEIGHT
        _draw_legend(figure, [line for panel in shown for line in panel.lines])

    return draw, (WIDTH, height)


def _on_same_scale(panel: Panel, shown: Sequence[Panel]) -> list[Panel]:
    """Points mean the same in all of a paper's claims, so their panels share one scale."""
    if panel.unit != "points":
        return [panel]
    return [other for other in shown if other.unit == "points" and other.subject == panel.subject]


def _write(axes: Axes, share: float, y: float, text: str, **style: Any) -> None:
    """Put a text at a share of the figure's width, on the height of a line."""
    x = (share - PLOT_LEFT) / (PLOT_RIGHT - PLOT_LEFT)
    axes.text(x, y, text, fontsize=8, va="center", transform=axes.get_yaxis_transform(), **style)


def _draw_panel(axes: Axes, panel: Panel, on_its_scale: Sequence[Panel]) -> None:
    for y, line in enumerate(panel.lines):
        _draw_line(axes, y, line, panel.colour)
    axes.axvline(0, color="black", linewidth=0.7, zorder=0)
    # The limits of y are reversed, to put the first line on top.
    axes.set(ylim=(len(panel.lines) - 0.5, -0.5), yticks=[], xlim=_limits(on_its_scale))
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_inverted(panel.sign < 0)  # The right side always favours the claim.
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(_tick_label)
    axes.tick_params(labelsize=7.5, length=2, pad=1.5, colors=GREY)
    below_last_line = len(panel.lines)
    _write(axes, LABEL_COLUMN, below_last_line, f"difference in {panel.unit}", color=GREY, style="italic")


def _draw_line(axes: Axes, y: int, line: Line, colour: str) -> None:
    if line.is_pooled:
        marker = "D"
        size = 6.5
        thickness = 2.2
        ink = "black"
        label_column = POOLED_LABEL_COLUMN
    else:
        marker = "o"
        size = 4.5
        thickness = 1
        ink = GREY
        label_column = LABEL_COLUMN

    if line.interval:
        axes.plot(line.interval, (y, y), color=colour, linewidth=thickness)
    face = "white" if line.reduced else colour
    axes.plot(line.mean, y, marker, color=colour, markersize=size, markerfacecolor=face)
    if line.published is not None:
        axes.plot(line.published, y, "x", color="black", markersize=size, markeredgewidth=size / 5)
    _write(axes, label_column, y, line.label, color=ink)
    _write(axes, OURS_COLUMN, y, line.text, color=ink)
    _write(axes, VERDICT_COLUMN, y, line.remark, color=ink)


def _limits(panels: Sequence[Panel]) -> tuple[float, float]:
    """The ends of a scale that holds zero and all that these panels draw."""
    values = [0.0]
    for panel in panels:
        for line in panel.lines:
            values += [line.mean, *line.interval]
            if line.published is not None:
                values.append(line.published)
    low = min(values)
    high = max(values)
    margin = 0.05 * (high - low) if high > low else 1.0
    return low - margin, high + margin


def _tick_label(tick: float, position: float) -> str:
    if abs(tick) <= 1e-12:  # The tick at zero may have a rounding error.
        return "0"
    return f"{tick:+g}".replace("-", "−")


def _draw_legend(figure: Figure, lines: Sequence[Line]) -> None:
    handles = {}
    if any(not line.reduced for line in lines):
        handles["ours, with its 95% interval"] = Line2D([], [], color=GREY, marker="o")
    if any(line.reduced for line in lines):
        hollow = Line2D([], [], color=GREY, marker="o", markerfacecolor="white")
        handles["ours, on smaller networks or less data"] = hollow
    if any(line.published is not None for line in lines):
        handles["published"] = Line2D([], [], color="black", marker="x", linestyle="")
    title = "Right of 0 favours the claim."
    labels = list(handles)
    figure.legend(handles.values(), labels, loc="lower center", ncols=3, fontsize=8, title=title, title_fontsize=8)
