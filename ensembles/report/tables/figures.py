"""The papers' figures, drawn from compact records. Each function gives the figure's size and how to draw it."""

from collections.abc import Callable, Sequence
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ensembles.experiments.records import Record
from ensembles.experiments.tables.packing import unpack
from ensembles.report.plotting import COLOURS, Drawing, colour_of
from ensembles.report.statistics import compared
from ensembles.report.tables.lists import counted, grouped, unique
from ensembles.report.tables.measured import CONSTANT_WEIGHT, FilledTable, Measured
from ensembles.report.tables.texts import label

CLASSES = ListedColormap(COLOURS[:2])
TINTS = ListedColormap(["#b3d5e8", "#f2cfb3"])
MEMBERS = ListedColormap(["#e4e4e4", "#6b6b6b"])
SUPERCLASSES = (
    "aquatic mammals",
    "fish",
    "flowers",
    "food containers",
    "fruit and vegetables",
    "electrical devices",
    "furniture",
    "insects",
    "large carnivores",
    "man-made outdoor things",
    "natural outdoor scenes",
    "omnivores and herbivores",
    "medium mammals",
    "other invertebrates",
    "people",
    "reptiles",
    "small mammals",
    "trees",
    "vehicles 1",
    "vehicles 2",
)
"""CIFAR-100's, by their numbers."""
REGION_TITLES = ("Member 1", "Member 2", "Ensemble", "Member 1 is right", "Member 2 is right", "Who has more weight")


def has_figure(filled: FilledTable) -> bool:
    """Whether the table names a figure, and its records hold something to draw in it."""
    if not filled.table.figure:
        return False
    if filled.table.figure == "regions":
        return bool(_with_regions(filled))
    if filled.table.figure == "angles":
        return bool(filled.trained) and all("angles" in measured.first for measured in filled.trained)
    if filled.table.figure == "gains":
        return any(filled.baseline(measured.cell) and measured.values for measured in filled.cells)
    return any(measured.values for measured in filled.cells)


def _with_regions(filled: FilledTable) -> list[list[Measured]]:
    """The rows whose first cell has a run with maps of the checkerboard."""
    rows = []
    for row in filled.rows:
        first_cell = row[0]
        is_trained = first_cell.view == "test" and bool(first_cell.records)
        if is_trained and "regions" in first_cell.first:
            rows.append(row)
    return rows


def regions(filled: FilledTable) -> Drawing:
    """For each method, a row of maps of the checkerboard."""
    rows = _with_regions(filled)

    def draw(figure: Figure) -> None:
        grid = figure.subplots(len(rows), len(REGION_TITLES), squeeze=False)
        for row, axes in zip(rows, grid, strict=True):
            measured = row[0]
            _draw_regions(axes, measured.first)
            block_name = measured.cell.names[0]
            row_name = label(measured.cell.row.name, row)
            axes[0].set_ylabel(f"{block_name}\n{row_name}", fontsize=8)
        for ax, title in zip(grid[0], REGION_TITLES, strict=True):
            ax.set_title(title)

    return draw, (10.5, 1.9 * len(rows) + 0.5)


def _draw_regions(axes: Sequence[Axes], record: Record) -> None:
    """Draw one run's row. `experiments/tables/views.py` has packed its maps and points."""
    stored = record["regions"]
    scores = record["scores"]["test"]
    low, high = stored["range"]
    # There are 4 maps: the class that each of the two members predicts, the ensemble's, and who has more weight.
    maps = unpack(stored["maps"]).reshape(4, stored["side"], stored["side"])
    *class_maps, heavier_member = maps
    # A test point has 5 bytes: its two coordinates, its class, and whether each of the two members is right.
    points = unpack(stored["points"]).reshape(5, -1)
    x_bytes, y_bytes, classes, *right_by_member = points
    x = low + (high - low) * x_bytes / 255
    y = low + (high - low) * y_bytes / 255

    def draw_map(ax: Axes, pixels: np.ndarray, colours: ListedColormap) -> None:
        extent = (low, high, low, high)
        ax.imshow(pixels, colours, vmin=0, vmax=1, extent=extent, origin="lower", interpolation="nearest")

    first_ax, second_ax, ensemble_ax, first_right_ax, second_right_ax, weights_ax = axes
    for ax, class_map in zip((first_ax, second_ax, ensemble_ax), class_maps, strict=True):
        draw_map(ax, class_map, TINTS)
        ax.scatter(x, y, s=1.5, c=classes, cmap=CLASSES, vmin=0, vmax=1, linewidths=0, rasterized=True)
    ensemble_ax.set_xlabel(f"{100 * scores['accuracy']:.1f}% right")

    for ax, right in zip((first_right_ax, second_right_ax), right_by_member, strict=True):
        ax.scatter(x[right == 1], y[right == 1], s=3, c="#555555", linewidths=0, rasterized=True)

    if scores["weight_sd"] > CONSTANT_WEIGHT:
        draw_map(weights_ax, heavier_member, MEMBERS)
        weights_ax.set_xlabel("light: 1, dark: 2")
    else:
        weights_ax.text(0.5, 0.5, "equal weights", ha="center", va="center", transform=weights_ax.transAxes)

    for ax in axes:
        ax.set(xticks=[], yticks=[], xlim=(low, high), ylim=(low, high), aspect=1)
        ax.spines[:].set(visible=True, color="#aaaaaa")


def gains(filled: FilledTable) -> Drawing:
    """A bar for each row's gain over the baseline."""
    found = []
    for measured in filled.cells:
        baseline = filled.baseline(measured.cell)
        if baseline:
            found.append((measured.cell, compared(measured, baseline)))

    def draw(figure: Figure) -> None:
        ax = figure.subplots()
        for y, (cell, difference) in enumerate(found):
            if difference is None:
                ax.text(0, y, " not run", va="center", color="#777777")
                continue
            margin = None
            if difference.interval:
                _, high = difference.interval
                margin = high - difference.mean
            ax.barh(y, difference.mean, xerr=margin, color=colour_of(cell.settings["method"]), capsize=3)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(found)), [cell.row.name for cell, _ in found])
        ax.set_title(filled.cells[0].cell.heading)
        ax.set(
            ylim=(len(found) - 0.4, -0.6),  # The limits are reversed, to put the first row on top.
            xlabel="Points of accuracy over the single model, with 95% intervals",
        )

    return draw, (7, 3.6)


def member_counts(filled: FilledTable) -> list[int]:
    """Each column's K. Where a column leaves K at the recipe's default, its name says what that is, as in K=9."""
    counts = []
    for position, measured in enumerate(filled.rows[0], start=1):
        cell = measured.cell
        count_in_name = cell.column.name.removeprefix("K=")
        if cell.column.members:
            counts.append(cell.column.members)
        elif "K" in cell.settings:
            counts.append(cell.settings["K"])
        elif count_in_name.isdecimal():
            counts.append(int(count_in_name))
        else:  # Nothing tells this column's K, but its points still need a place of their own on the axis.
            counts.append(position)
    return counts


def curves(filled: FilledTable) -> Drawing:
    """For each block, its rows' scores against K."""
    blocks = unique(measured.cell.names for measured in filled.trained)
    sizes = member_counts(filled)
    metric = filled.table.columns[0].metric.replace("f1", "F1")
    rows_by_block = grouped(filled.rows, _block_of)

    def draw(figure: Figure) -> None:
        axes = figure.subplots(1, len(blocks), squeeze=False)[0]
        for block, ax in zip(blocks, axes, strict=True):
            for number, row in enumerate(rows_by_block[block]):
                shift = (number - 1) / 20  # The curves stand a little apart, so that no error bar hides another.
                _draw_curve(ax, row, [size + shift for size in sizes])
            ax.set(xticks=sizes, xlabel="K", title=", ".join(block))
            ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)
        axes[0].set_ylabel(f"Test {metric} in per cent, mean ± sd")

    return draw, (1.5 + 4.5 * len(blocks), 3.8)


def _block_of(row: Sequence[Measured]) -> tuple[str, ...]:
    """The names of the block that all of a row's cells are in."""
    return row[0].cell.names


def _draw_curve(ax: Axes, row: Sequence[Measured], places: Sequence[float]) -> None:
    xs = []
    means = []
    sds = []
    for x, measured in zip(places, row, strict=True):
        if measured.values:
            xs.append(x)
            means.append(measured.mean)
            sds.append(measured.sd or 0)
    if not xs:
        return
    cell = row[0].cell
    colour = colour_of(cell.settings["method"])
    marker = "o"
    linestyle = "-"
    if cell.row.reading_of:  # A variant has its method's colour, and so needs another look.
        marker = "s"
        linestyle = "--"
    name = f"{label(cell.row.name, row)}, {_seeds_of(row)}"
    ax.errorbar(xs, means, yerr=sds, marker=marker, capsize=3, label=name, color=colour, linestyle=linestyle)


def _seeds_of(row: Sequence[Measured]) -> str:
    """How many seeds a curve's points have, such as "5 seeds" or "3 to 10 seeds"."""
    counts = [len(measured.values) for measured in row if measured.values]
    most = counted(max(counts), "seed")
    if min(counts) == max(counts):
        return most
    return f"{min(counts)} to {most}"


def _panels(filled: FilledTable, draw_one: Callable[[Axes, Measured], None], height: float) -> Drawing:
    """A panel for each trained cell, side by side and on the same scales."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots(1, len(filled.trained), squeeze=False, sharex=True, sharey=True)[0]
        for measured, ax in zip(filled.trained, axes, strict=True):
            ax.set_title(f"{measured.cell.row.name}\n{measured.cell.network}")
            draw_one(ax, measured)

    return draw, (1.5 + 4.2 * len(filled.trained), height)


def superclasses(filled: FilledTable) -> Drawing:
    """For each superclass, a bar of how often each member is the specialist."""

    def draw(ax: Axes, measured: Measured) -> None:
        stored = measured.first.get("superclasses")
        if stored:
            names = [SUPERCLASSES[int(number)] for number in stored]
            counts = np.array(list(stored.values()))  # [superclasses, members]
        else:
            names = ["not in these files"]
            counts = np.array([[0]])
        for member, own_counts in enumerate(counts.T):
            of_earlier_members = counts[:, :member].sum(1)
            member_name = ascii_uppercase[member] if member < len(ascii_uppercase) else str(member + 1)
            ax.barh(names, own_counts, left=of_earlier_members, label=f"Member {member_name}")
        # The limits are reversed, to put the first superclass on top. The room above it is for the legend.
        ax.set(xlabel="Test images with an expressed specialist", ylim=(len(counts), -2.2))
        ax.legend(ncols=3, loc="upper center")

    return _panels(filled, draw, height=5.2)


def angles(filled: FilledTable) -> Drawing:
    """Histograms of the angle between two members' confidences, where only one of them is right."""

    def draw(ax: Axes, measured: Measured) -> None:
        networks = ("the ResNet", "the DenseNet")
        for network, histogram, colour in zip(networks, measured.first["angles"], COLOURS, strict=False):
            name = f"Only {network} is right"
            if histogram["mean"] is not None:
                name += f", mean {histogram['mean']:.1f}°"
            edges = np.linspace(0, 90, len(histogram["counts"]) + 1)
            ax.stairs(histogram["counts"], edges, fill=True, alpha=0.55, color=colour, label=name)
        ax.axvline(45, color="black", linewidth=0.8)
        ax.set(xlabel="θ in degrees; above 45, the DenseNet is the surer", ylabel="Test images")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18))

    return _panels(filled, draw, height=4)
