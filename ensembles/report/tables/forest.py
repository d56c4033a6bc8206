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
from ensembles.report.tables.lists import grouped
from ensembles.report.tables.numbers import signed
from ensembles.report.tables.pooling import PooledClaim, Subject
from ensembles.report.tables.verdicts import Verdict, of_claim, of_share

GREY = "#555555"
WIDTH, LINE, HEADING, AXIS, LEGEND = 8.4, 0.175, 0.27, 0.3, 0.6
"""These are in inches: the figure's width, and the heights of a line, a heading, the scale and the legend."""
PLOT = (0.205, 0.535)
"""The intervals are drawn between these shares of the width."""
OURS_COLUMN, VERDICT_COLUMN = 0.55, 0.795
LABEL_LETTERS, HEADING_LETTERS = 27, 95


@dataclass(frozen=True)
class Line:
    """Its numbers are rounded, so that the figure does not depend on their last bits."""

    label: str
    ours: Sequence[float]
    """This is the mean, followed by the interval's ends if there is one."""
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
        for claim in answers:
            seconds = [other for other in measured if not subject.answers(other) and _same_question(other, claim)]
            found.append(_panel(question_of(claim, answers), claim, seconds, subject))
        for control in subject.controls:
            if answers and control.difference:
                title = f"Our check on {subject.pool.title}'s data: the deep ensemble beats the single model"
                found.append(_panel(title, control, [], subject))
    return found


def _same_question(first: PooledClaim, second: PooledClaim) -> bool:
    return first.claim.text == second.claim.text and first.first.sides[1] == second.first.sides[1]


def _panel(title: str, claim: PooledClaim, seconds: Sequence[PooledClaim], subject: Subject) -> Panel:
    lines = [_pooled_line(claim, subject)]
    for share in claim.shares:
        if share.difference:
            remark = f"{share.difference.n} seeds" if share.difference.n > 1 else "1 seed"
            if share not in claim.counted:
                remark += ", not yet pooled"
            lines.append(_line(share.cell.dataset_title, of_share(share, subject), remark, is_pooled=False))
    lines += [_pooled_line(other, subject) for other in seconds]
    cell = claim.first.more.cell
    unit = "points" if cell.column.factor == 100 else metric_title(cell.column.metric)
    if claim.difference and claim.difference.trimmed:
        title += " (ours: trimmed means)"
    title = textwrap.shorten(title, HEADING_LETTERS, placeholder="…")
    return Panel(title, subject.pool.name, unit, claim.sign, colour_of(cell.settings["method"]), lines)


def _pooled_line(claim: PooledClaim, subject: Subject) -> Line:
    verdict, variant = of_claim(claim, subject), claim.first.more.cell.variant
    return _line(f"Pooled, {variant}" if variant else "Pooled", verdict, verdict.outcome, is_pooled=True)


def _line(label: str, verdict: Verdict, remark: str, is_pooled: bool) -> Line:
    found = verdict.difference
    assert found is not None
    text = signed(found.mean, verdict.digits)
    if found.interval:
        text += f" ({verdict.interval})"
    numbers = [float(f"{value:.4g}") for value in (found.mean, *(found.interval or ()))]
    published = None if verdict.effect is None else float(f"{verdict.effect:.4g}")
    if len(label) > LABEL_LETTERS:
        label = label[: LABEL_LETTERS - 1] + "…"
    return Line(label, numbers, published, text, remark, is_pooled, verdict.reduced)


def drawing(shown: Sequence[Panel]) -> Drawing:
    total = sum(HEADING + LINE * len(panel.lines) + AXIS for panel in shown) + LEGEND
    # Points mean the same in all of a paper's claims, so their panels share one scale.
    in_points = grouped([panel for panel in shown if panel.unit == "points"], lambda panel: panel.subject)

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        top = total
        for panel in shown:
            figure.text(0.01, (top - HEADING / 2) / total, panel.title, weight="bold", fontsize=9.5, va="center")
            height = LINE * len(panel.lines)
            top -= HEADING + height
            axes = figure.add_axes((PLOT[0], top / total, PLOT[1] - PLOT[0], height / total))
            _draw_panel(axes, panel, in_points[panel.subject] if panel.unit == "points" else [panel])
            top -= AXIS
        _draw_legend(figure, [line for panel in shown for line in panel.lines])

    return draw, (WIDTH, total)


def _write(axes: Axes, share: float, y: float, text: str, **style: Any) -> None:
    """Put a text at a share of the figure's width, on the height of a line."""
    x = (share - PLOT[0]) / (PLOT[1] - PLOT[0])
    axes.text(x, y, text, fontsize=8, va="center", transform=axes.get_yaxis_transform(), **style)


def _draw_panel(axes: Axes, panel: Panel, on_its_scale: Sequence[Panel]) -> None:
    for y, line in enumerate(panel.lines):
        size, ink = (6.5, "black") if line.is_pooled else (4.5, GREY)
        if line.ours[1:]:
            axes.plot(line.ours[1:], (y, y), color=panel.colour, linewidth=2.2 if line.is_pooled else 1)
        face = "white" if line.reduced else panel.colour
        axes.plot(line.ours[0], y, "D" if line.is_pooled else "o", color=panel.colour, ms=size, markerfacecolor=face)
        if line.published is not None:
            axes.plot(line.published, y, "x", color="black", markersize=size, markeredgewidth=size / 5)
        _write(axes, 0.02 if line.is_pooled else 0.035, y, line.label, color=ink)
        _write(axes, OURS_COLUMN, y, line.text, color=ink)
        _write(axes, VERDICT_COLUMN, y, line.remark, color=ink)
    values = [0.0]
    for line in (line for other in on_its_scale for line in other.lines):
        values += [*line.ours, line.published or 0.0]
    margin = 0.05 * (max(values) - min(values)) or 1.0
    axes.axvline(0, color="black", linewidth=0.7, zorder=0)
    axes.set(ylim=(len(panel.lines) - 0.5, -0.5), yticks=[], xlim=(min(values) - margin, max(values) + margin))
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_inverted(panel.sign < 0)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(lambda tick, _: f"{tick:+g}".replace("-", "−") if abs(tick) > 1e-12 else "0")
    axes.tick_params(labelsize=7.5, length=2, pad=1.5, colors=GREY)
    _write(axes, 0.035, len(panel.lines), f"difference in {panel.unit}", color=GREY, style="italic")


def _draw_legend(figure: Figure, lines: Sequence[Line]) -> None:
    handles = {}
    if any(not line.reduced for line in lines):
        handles["ours, with its 95% interval"] = Line2D([], [], color=GREY, marker="o")
    if any(line.reduced for line in lines):
        handles["ours, on smaller networks or less data"] = Line2D(
            [], [], color=GREY, marker="o", markerfacecolor="white"
        )
    if any(line.published is not None for line in lines):
        handles["published"] = Line2D([], [], color="black", marker="x", linestyle="")
    title = "Right of 0 favours the claim."
    figure.legend(handles.values(), handles, loc="lower center", ncols=3, fontsize=8, title=title, title_fontsize=8)
