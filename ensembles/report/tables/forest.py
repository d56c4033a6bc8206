"""The figure of the main claims: our effect with its interval, the published effect, and the positive control."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, SymmetricalLogLocator

from ensembles.core.metrics import sign
from ensembles.report.leaderboard.board import NAMES
from ensembles.report.plotting import COLOURS, Drawing
from ensembles.report.tables.answer import Subject
from ensembles.report.tables.claims import Verdict, tally
from ensembles.report.tables.findings import Finding, grouped, joined, scale_of
from ensembles.report.tables.layouts import signed

INKS = {"supported": COLOURS[0], "contradicted": COLOURS[1], "published effect excluded": "#a8508a"}
GREY, BAND = "#555555", "#cfe8dc"
WIDTH, LINE, POOLED_LINE = 11.0, 0.165, 0.42
"""The figure's width and a line's height are in inches. A pooled verdict takes this share of a line."""
LABEL_WIDTH, CLAIM_WIDTH = 52, 95
"""This many characters fit left of the scale, and into a claim's heading."""
PLOT = (0.385, 0.645)
"""The intervals are drawn between these shares of the width."""
COLUMNS = {"place": 0.02, "variant": 0.295, "scale": 0.305, "ours": 0.653, "published": 0.787, "verdict": 0.848}


@dataclass(frozen=True)
class Effect:
    """One comparison, with its numbers rounded so that the figure does not depend on their last bits."""

    ours: Sequence[float]
    """This is the mean, followed by the interval's ends if there is one."""
    published: float | None
    control: Sequence[float]
    outcome: str
    texts: dict[str, str]


@dataclass(frozen=True)
class Line:
    """A claim's heading, or a place with its effects."""

    label: str
    reduced: bool = False
    effects: Sequence[Effect] = ()
    counts: Sequence[tuple[str, int]] = ()
    """Pooled effects are drawn closer together, with these counts in place of their numbers."""
    note: str = ""
    """Beside a heading, this says where the claim is not run. Beside a place, it gives the scale and the seeds."""

    @property
    def height(self) -> float:
        if not self.effects:
            return 1.35
        drawn = len(self.effects) * (POOLED_LINE if self.counts else 1)
        return 0.3 + max(drawn, len(self.counts), len(self.label.splitlines()))


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    sign: int
    lines: list[Line] = field(default_factory=list)


def panels(subjects: Sequence[Subject]) -> list[Panel]:
    """A panel for each subject and unit."""
    found: dict[tuple[str, str, int], Panel] = {}
    for subject in subjects:
        for finding in subject.main:
            for unit, places in grouped(finding.places(), lambda place: _unit(place[1][0])).items():
                lines = found.setdefault((subject.name, *unit), Panel(subject.name, *unit)).lines
                untried = f"not run: {joined(finding.untried)}" if finding.untried else ""
                lines.append(
                    Line(textwrap.shorten(f"Claim: {finding.text}", CLAIM_WIDTH, placeholder="…"), note=untried)
                )
                lines += [_place(finding, label, some) for label, some in places]
    return list(found.values())


def _place(finding: Finding, label: str, verdicts: Sequence[Verdict]) -> Line:
    effects, pooled = [_effect(finding, each) for each in verdicts], finding.pooled(verdicts[0])
    room = LABEL_WIDTH - max(len(each.texts["variant"]) for each in effects)
    label = textwrap.fill(label, room)
    if pooled:
        names = dict.fromkeys(each.more.cell.dataset_title for each in verdicts)
        label += "\n" + textwrap.fill(f"from the top: {', '.join(names)}", room)
    seeds = sorted({each.difference.n for each in verdicts if each.difference})
    note = f"{scale_of(verdicts[0])}, n={'–'.join(map(str, dict.fromkeys((seeds[0], seeds[-1]))))}"
    return Line(label, verdicts[0].reduced, effects, tally(verdicts) * pooled, note)


def _unit(verdict: Verdict) -> tuple[str, int]:
    column = verdict.more.cell.column
    return "points" if column.factor == 100 else NAMES.get(column.metric, column.metric), sign(column.metric)


def _numbers(verdict: Verdict) -> list[float]:
    found = verdict.difference
    return [float(f"{value:.4g}") for value in (found.mean, *(found.interval or ()))] if found else []


def _effect(finding: Finding, verdict: Verdict) -> Effect:
    found, control, digits = verdict.difference, verdict.control, verdict.more.cell.column.digits
    mean, *ends = (signed(value, digits) for value in (found.mean, *(found.interval or ()))) if found else [""]
    texts = {
        "variant": textwrap.shorten(", ".join(finding.variant(verdict)), LABEL_WIDTH * 2 // 3, placeholder="…"),
        "ours": mean + f" ({' to '.join(ends)})" * bool(ends),
        "published": "" if verdict.effect is None else signed(verdict.effect, digits) + "*" * verdict.reduced,
    }
    comparable = (control.more.metric, control.more.scale) == (verdict.more.metric, verdict.more.scale)
    return Effect(_numbers(verdict), verdict.effect, _numbers(control) * comparable, verdict.outcome, texts)


def drawing(shown: Sequence[Panel]) -> Drawing:
    heights = [LINE * sum(line.height for line in panel.lines) for panel in shown]
    above, below, legend = 0.27, 0.4, 0.5
    total = sum(heights) + len(shown) * (above + below) + legend

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        top = total
        for panel, height in zip(shown, heights, strict=True):
            top -= above + height
            _panel(figure.add_axes((PLOT[0], top / total, PLOT[1] - PLOT[0], height / total)), panel)
            top -= below
        _legend(figure, [line for panel in shown for line in panel.lines])

    return draw, (WIDTH, total)


def _across(share: float) -> float:
    """A share of the figure's width, as a position along the axes."""
    return (share - PLOT[0]) / (PLOT[1] - PLOT[0])


def _write(axes: Axes, column: str, y: float, text: str, indent: float = 0.0, **style: object) -> None:
    x = _across(COLUMNS[column] + indent)
    usual = {"fontsize": 8, "va": "center", "ha": "right" if column == "variant" else "left"}
    axes.text(x, y, text, usual | style, transform=axes.get_yaxis_transform())


def _panel(axes: Axes, panel: Panel) -> None:
    _write(axes, "place", -0.6, panel.title, -0.012, fontsize=11, weight="bold")
    headings = {"scale": "Scale, seeds", "ours": "Ours (95% interval)", "published": "Published", "verdict": "Verdict"}
    for column, text in headings.items():
        if column in ("scale", "verdict") or any(line.effects and not line.counts for line in panel.lines):
            _write(axes, column, -0.5, text, color=GREY, style="italic")
    top, ends = 0.0, [_across(0.008), _across(0.995)]
    for line in panel.lines:
        if line.effects:
            _line(axes, line, top)
        else:
            _write(axes, "place", top + 0.8, line.label, -0.012, fontsize=8.5, weight="bold")
            _write(axes, "ours", top + 0.8, line.note, color=GREY)
        top += line.height
        axes.plot(ends, (top, top), color="0.88", lw=0.6, clip_on=False, transform=axes.get_yaxis_transform())
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(ylim=(top, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    _scale(axes, panel)


def _line(axes: Axes, line: Line, top: float) -> None:
    step = (line.height - 0.3) / len(line.effects)
    _write(axes, "place", top + line.height / 2, line.label)
    _write(axes, "scale", top + line.height / 2, line.note)
    for number, (outcome, count) in enumerate(line.counts):
        y = top + (line.height - len(line.counts) + 1) / 2 + number
        _write(axes, "verdict", y, f"{count} {outcome}", color=INKS.get(outcome, GREY))
    for number, effect in enumerate(line.effects):
        y, ink, size = top + 0.15 + step * (number + 0.5), INKS.get(effect.outcome, GREY), 3.5 if line.counts else 5.5
        if effect.control[1:]:
            low, high = effect.control[1:]
            axes.fill_betweenx((y - step / 2, y + step / 2), low, high, color=BAND, linewidth=0)
        if effect.ours[1:]:
            axes.plot(effect.ours[1:], (y, y), color=ink, linewidth=size / 3.5)
        axes.plot(effect.ours[0], y, "o", color=ink, markersize=size, markerfacecolor="white" if line.reduced else ink)
        if effect.published is not None:
            axes.plot(effect.published, y, "x", color="black", markersize=size, markeredgewidth=size / 4.5)
        if not line.counts:
            _write(axes, "verdict", y, effect.outcome, color=ink)
            for column, text in effect.texts.items():
                _write(axes, column, y, text)


def _scale(axes: Axes, panel: Panel) -> None:
    """A linear axis or, if a few effects dwarf the rest, one that turns logarithmic away from zero."""
    effects = [effect for line in panel.lines for effect in line.effects]
    sizes = np.abs([value for each in effects for value in (*each.ours, each.published or 0) if value] or [1])
    if compressed := sizes.max() > 15 * np.median(sizes):
        knee = max(float(np.median(sizes)) / 2, sizes.max() / 1000)
        axes.set_xscale("asinh", linear_width=knee)
        axes.xaxis.set(major_locator=SymmetricalLogLocator(base=10, linthresh=5 * knee), minor_locator=NullLocator())
    axes.autoscale(axis="x")
    axes.xaxis.set_major_formatter(lambda tick, _: f"{tick:+g}".replace("-", "−") if abs(tick) > 1e-12 else "0")
    axes.xaxis.set_inverted(panel.sign < 0)
    axes.tick_params(labelsize=8)
    caption = (
        f"Difference in {panel.unit}{', compressed away from 0' * bool(compressed)}. Right of 0 favours the claim."
    )
    axes.set_xlabel(caption, fontsize=7.5, labelpad=2)


def _legend(figure: Figure, lines: Sequence[Line]) -> None:
    drawn = [(line.reduced, effect) for line in lines for effect in line.effects]
    entries = {
        "ours, full scale": (Line2D([], [], color=GREY, marker="o"), any(not reduced for reduced, _ in drawn)),
        "ours, reduced scale": (
            Line2D([], [], color=GREY, marker="o", markerfacecolor="white"),
            any(reduced for reduced, _ in drawn),
        ),
        "published" + " (* at full scale, unlike ours)" * any(reduced for reduced, _ in drawn): (
            Line2D([], [], color="black", marker="x", linestyle=""),
            any(effect.published is not None for _, effect in drawn),
        ),
        "positive control: deep ensemble − one model, 95% interval": (
            Patch(color=BAND),
            any(effect.control[1:] for _, effect in drawn),
        ),
    }
    used = {label: handle for label, (handle, needed) in entries.items() if needed}
    figure.legend(used.values(), used, loc="lower center", ncols=4, fontsize=8)
