"""The papers' figures, drawn from compact records. Each function gives the figure's size and how to draw it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ensembles.experiments.tables.packing import unpack
from ensembles.report.plotting import COLOURS, Drawing, colour_of
from ensembles.report.statistics import compared
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.texts import label

CLASSES, TINTS = ListedColormap(COLOURS[:2]), ListedColormap(["#b3d5e8", "#f2cfb3"])
MEMBERS = ListedColormap(["#e4e4e4", "#6b6b6b"])
SUPERCLASSES = (
    *("aquatic mammals", "fish", "flowers", "food containers", "fruit and vegetables", "electrical devices"),
    *("furniture", "insects", "large carnivores", "man-made outdoor things", "natural outdoor scenes"),
    *("omnivores and herbivores", "medium mammals", "other invertebrates", "people", "reptiles", "small mammals"),
    *("trees", "vehicles 1", "vehicles 2"),
)
"""CIFAR-100's, by their numbers."""


def has_figure(filled: FilledTable) -> bool:
    """Whether the table names a figure, and its records hold something to draw in it."""
    if filled.table.figure == "regions":
        return bool(_with_regions(filled))
    if filled.table.figure == "angles":
        return bool(filled.trained) and all("angles" in measured.first for measured in filled.trained)
    if filled.table.figure == "gains":
        return any(filled.baseline(measured.cell) and measured.values for measured in filled.cells)
    return bool(filled.table.figure) and any(measured.values for measured in filled.cells)


def _with_regions(filled: FilledTable) -> list[list[Measured]]:
    measured = [line for line in filled.rows if line[0].view == "test" and line[0].records]
    return [line for line in measured if "regions" in line[0].first]


def regions(filled: FilledTable) -> Drawing:
    shown = _with_regions(filled)
    titles = ("Member 1", "Member 2", "Ensemble", "Member 1 is right", "Member 2 is right", "Who has more weight")

    def draw(figure: Figure) -> None:
        for line, axes in zip(shown, figure.subplots(len(shown), len(titles), squeeze=False), strict=True):
            first = line[0].first
            stored, (low, high) = first["regions"], first["regions"]["range"]
            side, extent = stored["side"], (low, high, low, high)
            maps = unpack(stored["maps"]).reshape(4, side, side)
            x, y, classes, *right = unpack(stored["points"]).reshape(5, -1)
            x, y = (low + (high - low) * values / 255 for values in (x, y))
            for k, ax in enumerate(axes[:3]):
                ax.imshow(maps[k], TINTS, vmin=0, vmax=1, extent=extent, origin="lower", interpolation="nearest")
                ax.scatter(x, y, 1.5, classes, cmap=CLASSES, vmin=0, vmax=1, linewidths=0, rasterized=True)
            for ax, mask in zip(axes[3:5], right, strict=True):
                ax.scatter(x[mask == 1], y[mask == 1], 3, "#555555", linewidths=0, rasterized=True)
            if first["scores"]["test"]["weight_sd"] > 1e-6:
                axes[5].imshow(maps[3], MEMBERS, vmin=0, vmax=1, extent=extent, origin="lower", interpolation="nearest")
                axes[5].set_xlabel("light: 1, dark: 2")
            else:
                axes[5].text(0.5, 0.5, "equal weights", ha="center", va="center", transform=axes[5].transAxes)
            for ax, title in zip(axes, titles, strict=True):
                ax.set(xticks=[], yticks=[], xlim=(low, high), ylim=(low, high), aspect=1)
                ax.set_title(title if line is shown[0] else "")
                ax.spines[:].set(visible=True, color="#aaaaaa")
            axes[2].set_xlabel(f"{100 * first['scores']['test']['accuracy']:.1f}% right")
            axes[0].set_ylabel(f"{line[0].cell.names[0]}\n{label(line[0].cell.row.name, line)}", fontsize=8)

    return draw, (10.5, 1.9 * len(shown) + 0.5)


def gains(filled: FilledTable) -> Drawing:
    rows = [(each, filled.baseline(each.cell)) for each in filled.cells]
    found = [(each.cell, compared(each, single)) for each, single in rows if single]

    def draw(figure: Figure) -> None:
        ax = figure.subplots()
        for y, (cell, difference) in enumerate(found):
            if difference is None:
                ax.text(0, y, " not run", va="center", color="#777777")
            else:
                margin = difference.interval[1] - difference.mean if difference.interval else None
                ax.barh(y, difference.mean, xerr=margin, color=colour_of(cell.settings["method"]), capsize=3)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(found)), [cell.row.name for cell, _ in found])
        ax.set_title(filled.cells[0].cell.heading)
        ax.set(
            ylim=(len(found) - 0.4, -0.6),
            xlabel="Points of accuracy over the single model, with 95% intervals",
        )

    return draw, (7, 3.6)


def member_counts(filled: FilledTable) -> list[int]:
    """Each column's K. Where a column leaves K at the recipe's default, its name says what that is, as in K=9."""
    counts = []
    for position, each in enumerate(filled.rows[0], 1):
        named = each.cell.column.name.removeprefix("K=")
        unset = int(named) if named.isdecimal() else position
        counts.append(each.cell.column.members or each.cell.settings.get("K", unset))
    return counts


def curves(filled: FilledTable) -> Drawing:
    blocks = list(dict.fromkeys(each.cell.names for each in filled.trained))
    sizes = member_counts(filled)

    def draw(figure: Figure) -> None:
        for block, ax in zip(blocks, figure.subplots(1, len(blocks), squeeze=False)[0], strict=True):
            lines = [line for line in filled.rows if line[0].cell.names == block]
            for shift, line in enumerate(lines, start=-1):
                cell = line[0].cell
                # A second reading has its method's colour, and so needs another line.
                style = {"color": colour_of(cell.settings["method"]), "linestyle": "--" if cell.row.reading_of else "-"}
                points = [(k + shift / 20, e.mean, e.sd or 0) for k, e in zip(sizes, line, strict=True) if e.values]
                if points:
                    ax.errorbar(
                        *zip(*points, strict=True), marker="o", capsize=3, label=label(cell.row.name, line), **style
                    )
            ax.set(xticks=sizes, xlabel="K", title=", ".join(block))
            ax.set_ylabel(f"Test {filled.table.columns[0].metric.replace('f1', 'F1')} in per cent, mean ± sd")
            ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)

    return draw, (1.5 + 4.5 * len(blocks), 3.8)


def _panels(filled: FilledTable, draw_one: Callable[[Any, Measured], None], height: float) -> Drawing:
    def draw(figure: Figure) -> None:
        axes = figure.subplots(1, len(filled.trained), squeeze=False, sharex=True, sharey=True)[0]
        for each, ax in zip(filled.trained, axes, strict=True):
            ax.set_title(f"{each.cell.row.name}\n{each.cell.network}")
            draw_one(ax, each)

    return draw, (1.5 + 4.2 * len(filled.trained), height)


def superclasses(filled: FilledTable) -> Drawing:
    def draw(ax: Any, each: Measured) -> None:
        stored = each.first.get("superclasses", {})
        names = [SUPERCLASSES[int(number)] for number in stored] or ["not in these files"]
        counts = np.array(list(stored.values()) or [[0]])
        for k, own in enumerate(counts.T):
            ax.barh(names, own, left=counts[:, :k].sum(1), label=f"Member {'ABCDEFGH'[k]}")
        ax.set(xlabel="Test images with an expressed specialist", ylim=(len(counts), -2.2))
        ax.legend(ncols=3, loc="upper center")

    return _panels(filled, draw, 5.2)


def angles(filled: FilledTable) -> Drawing:
    def draw(ax: Any, each: Measured) -> None:
        for name, stored, colour in zip(("the ResNet", "the DenseNet"), each.first["angles"], COLOURS, strict=False):
            mean = "" if stored["mean"] is None else f", mean {stored['mean']:.1f}°"
            edges = np.linspace(0, 90, len(stored["counts"]) + 1)
            ax.stairs(stored["counts"], edges, fill=True, alpha=0.55, color=colour, label=f"Only {name} is right{mean}")
        ax.axvline(45, color="black", linewidth=0.8)
        ax.set(xlabel="θ in degrees; above 45, the DenseNet is the surer", ylabel="Test images")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18))

    return _panels(filled, draw, 4)
