"""What one cell of a table says: our value or the published one, for a page or for a line of the CSV."""

import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from ensembles.config.compose import compose
from ensembles.config.overrides import words
from ensembles.core.metric_table import written
from ensembles.experiments.tables.cells import TableCell
from ensembles.experiments.tables.spec import PUBLISHED
from ensembles.report.grid import Grid
from ensembles.report.statistics import pairs_of
from ensembles.report.tables.lists import counted
from ensembles.report.tables.measured import FilledTable, Measured
from ensembles.report.tables.numbers import NONE, plain, signed

FLAT_MARK = "♭"
WIDE_SPREAD = 100
"""From this standard deviation on, decimals say nothing."""
TIDY_HEADER = (
    "block",
    "row",
    "column",
    "budget",
    "mean",
    "sd",
    "gain",
    "n",
    "published",
    "published_note",
    "note",
    "overrides",
    "network",
    "published_network",
    "weights",
    "seconds",
)


def label(name: str, row: Sequence[Measured]) -> str:
    """A row's name with its caveats, such as "oracle"."""
    marks: set[str] = set()
    for measured in row:
        for record in measured.records.values():
            marks.update(record["marks"])
    views = {measured.view for measured in row}
    if "averaged" in views:  # Averaging reads no labels, however the members were weighted in training.
        marks.discard("oracle")
    if "oracle" in views:
        marks.add("oracle")
    if not marks:
        return name
    return f"{name} ({', '.join(sorted(marks))})"


def gain(filled: FilledTable, measured: Measured) -> float | None:
    """The mean gain over the table's baseline, on the seeds that both have."""
    baseline = filled.baseline(measured.cell)
    if baseline is None:
        return None
    pairs = pairs_of(measured, baseline)
    if not pairs:
        return None
    return statistics.fmean(pairs.differences.values())


def ours(filled: FilledTable, measured: Measured, usual_seeds: int) -> str:
    """Our value, such as 81.20 ± 0.31 (+1.40), n=3. The number of seeds is given where it is not the usual one."""
    if filled.table.kind == "settings":
        return _setting(filled, measured.cell)
    if filled.table.kind == "sizes":
        sizes = filled.records.sizes[measured.cell.dataset]
        split = measured.cell.column.metric  # In such a table, a column's `metric` names a split.
        return f"{sizes[split]:,}"
    if not measured.values:
        return "undefined"

    digits = measured.cell.column.digits
    if measured.sd is None:
        text = plain(measured.mean, digits)
    elif measured.sd >= WIDE_SPREAD:
        text = f"{plain(measured.mean, 0)} ± {measured.sd:.0f}"
    else:
        text = f"{plain(measured.mean, digits)} ± {measured.sd:.{digits}f}"
    if measured.flat_gates:
        text += FLAT_MARK
    our_gain = gain(filled, measured)
    if our_gain is not None and filled.table.show_gains:
        text += f" ({signed(our_gain, digits)})"
    if len(measured.values) != usual_seeds:
        text += f", n={len(measured.values)}"
    return text


def published(cell: TableCell, others: Sequence[TableCell]) -> str:
    """The value as the paper prints it. `others` are all of the table's cells."""
    match = PUBLISHED.fullmatch(cell.printed or "")
    if not match or not cell.table.has_scores:
        return cell.printed or NONE
    text = match["value"].replace("-", "−") + match["mark"]
    if match["spread"]:
        text += match["spread"]

    # A gain that follows from the printed values goes before one that is printed itself.
    published_gain = float(match["gain"]) if match["gain"] else None
    for other in others:
        if _is_baseline_of(other, cell) and other.published is not None:
            published_gain = float(match["value"]) - other.published
    if published_gain is not None and cell.table.show_gains:
        text += f" ({signed(published_gain, cell.column.digits)})"
    return text


def _is_baseline_of(other: TableCell, cell: TableCell) -> bool:
    if other.row.name != cell.table.baseline or other.row == cell.row:
        return False
    return other.block == cell.block and other.column == cell.column


@cache
def _composed(*overrides: str) -> dict[str, Any]:
    """A run's settings, and `aggregation`. The paper lists that as a setting, but here it follows from the task."""
    values = compose(overrides)
    is_tagging = values["train"]["select"] == "f1"
    aggregation = "voting" if is_tagging else "averaging"
    return values | {"aggregation": aggregation}


def _setting(filled: FilledTable, cell: TableCell) -> str:
    """What a table of settings shows: the values of the row's keys, of those that are set."""
    values = _composed(*words(cell.experiments[0]), *filled.budget.overrides)
    shown = []
    for key in cell.row.setting.split():
        group, _, name = key.rpartition(".")
        values_of_group = values.get(group, values)  # A key without a group is at the top level.
        value = values_of_group.get(name)
        if not value:
            continue
        if key == "backbone.glove":
            shown.append(f"GloVe {value}")
        else:
            _owner, _, text = str(value).rpartition("/")  # A pretrained model's name goes without its owner's.
            shown.append(text)
    return ", ".join(shown) or NONE


def tuning_grid(filled: FilledTable) -> Grid:
    header = [*filled.table.labels, "Published range", "Our range"]
    header += [f"Chosen on {column.name}" for column in filled.table.columns]
    lines = []
    for row in filled.rows:
        cell = row[0].cell
        key = cell.row.setting
        chosen = [_choices(measured, key) for measured in row]
        lines.append([cell.row.name, cell.printed or NONE, _our_range(row, key), *chosen])
    return Grid(header, lines, labels=len(header))


def _our_range(row: Sequence[Measured], key: str) -> str:
    """The values of a key that the row's first search could choose from."""
    for measured in row:
        if not measured.records:
            continue
        search = measured.first["tuning"]
        if search:
            return search["space"].get(key) or NONE
    return NONE


def _choices(measured: Measured, key: str) -> str:
    """What the seeds' searches chose for a key."""
    if not measured.records:
        return "not run"
    searches = [record["tuning"] for record in measured.records.values() if record["tuning"]]
    values = [search["chosen"][key] for search in searches if key in search["chosen"]]
    if not values:
        return "untuned"
    is_continuous = " to " in searches[0]["space"][key]
    if is_continuous:
        return f"median {statistics.median(values):.2g}, from {min(values):.2g} to {max(values):.2g}"
    counts = Counter(values)
    return ", ".join(f"{value:g} ({counts[value]}×)" for value in sorted(counts))


def tidy(filled: FilledTable) -> Grid:
    """A table of scores for CSV, with a line for each cell, with numbers as numbers."""
    why_not_run = {}
    for reason, cells in filled.reasons.items():
        for measured in cells:
            why_not_run[measured.cell] = reason
    lines = []
    for row in filled.rows:
        for measured in row:
            lines.append(_tidy_line(filled, measured, row, why_not_run.get(measured.cell)))
    return Grid(TIDY_HEADER, lines)


def _tidy_line(filled: FilledTable, measured: Measured, row: Sequence[Measured], why_not_run: str | None) -> list[str]:
    cell = measured.cell
    line = {
        "block": ", ".join(cell.names),
        "row": label(cell.row.name, row),
        "column": cell.heading,
        "budget": filled.budget.name,
        "n": str(len(measured.values)),
        "network": cell.network,
    }
    if measured.values:
        scores = {"mean": measured.mean, "sd": measured.sd, "gain": gain(filled, measured)}
        for name, value in scores.items():
            if value is not None:
                line[name] = written(value, measured.metric)
    match = PUBLISHED.fullmatch(cell.printed or "")
    if match:
        line["published"] = match["value"]
        line["published_note"] = filled.table.marks.get(match["mark"], "")
        line["published_network"] = cell.published_on or cell.network
    if measured.records:
        line["note"] = "; ".join(_caveats(measured))
        line["overrides"] = " | ".join(measured.experiments)
        line["weights"] = f"{measured.weights:.0f}"
        line["seconds"] = f"{measured.seconds:.3f}"
    else:
        line["note"] = f"not run: {why_not_run}"
        line["overrides"] = " | ".join(cell.needed)
    return [line.get(name, "") for name in TIDY_HEADER]


def _caveats(measured: Measured) -> list[str]:
    caveats = [f"Warning: {warning}" for warning in measured.warnings]
    if measured.flat_gates == len(measured.records):
        caveats.append("flat gate")
    elif measured.flat_gates:
        caveats.append(f"flat gate on {counted(measured.flat_gates, 'seed')}")
    caveats += measured.cell.notes
    if measured.data["subset"]:
        caveats.append("data subset")
    caveats += measured.first["reductions"]
    return caveats
