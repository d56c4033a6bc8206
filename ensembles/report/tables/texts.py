"""What one cell of a table says: our value or the published one, for a page or for a line of the CSV."""

import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from ensembles.config.compose import compose
from ensembles.config.overrides import words
from ensembles.core.metrics import written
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
    *("block", "row", "column", "budget", "mean", "sd", "gain", "n", "published", "published_note", "note"),
    *("overrides", "network", "published_network", "weights", "seconds"),
)


def label(name: str, row: Sequence[Measured]) -> str:
    """A row's name with its caveats, such as "oracle"."""
    marks = {mark for measured in row for record in measured.records.values() for mark in record["marks"]}
    views = {measured.view for measured in row}
    if "averaged" in views:  # Averaging reads no labels, however the members were weighted in training.
        marks.discard("oracle")
    if "oracle" in views:
        marks.add("oracle")
    return f"{name} ({', '.join(sorted(marks))})" if marks else name


def gain(filled: FilledTable, measured: Measured) -> float | None:
    """The mean gain over the table's baseline, on the seeds that both have."""
    baseline = filled.baseline(measured.cell)
    pairs = pairs_of(measured, baseline) if baseline else None
    return statistics.fmean(pairs.differences.values()) if pairs else None


def ours(filled: FilledTable, measured: Measured, usual_seeds: int) -> str:
    if filled.table.kind == "settings":
        return _setting(filled, measured.cell)
    if filled.table.kind == "sizes":
        return f"{filled.records.sizes[measured.cell.dataset][measured.cell.column.metric]:,}"
    if not measured.values:
        return "undefined"
    digits = measured.cell.column.digits
    shown = 0 if (measured.sd or 0) >= WIDE_SPREAD else digits
    text = plain(measured.mean, shown)
    if measured.sd is not None:
        text += f" ± {measured.sd:.{shown}f}"
    if measured.flat_gates:
        text += FLAT_MARK
    more = gain(filled, measured)
    if more is not None and filled.table.show_gains:
        text += f" ({signed(more, digits)})"
    if len(measured.values) != usual_seeds:
        text += f", n={len(measured.values)}"
    return text


def published(cell: TableCell, others: Sequence[TableCell]) -> str:
    """The value as the paper prints it. `others` are all of the table's cells."""
    found = PUBLISHED.fullmatch(cell.printed or "")
    if not found or not cell.table.has_scores:
        return cell.printed or NONE
    text = found["value"].replace("-", "−") + found["mark"] + (found["spread"] or "")
    more = float(found["gain"]) if found["gain"] else None
    for other in others:
        is_baseline = (other.block, other.column, other.row.name) == (cell.block, cell.column, cell.table.baseline)
        if is_baseline and other.row != cell.row and other.published is not None:
            more = float(found["value"]) - other.published
    if more is not None and cell.table.show_gains:
        text += f" ({signed(more, cell.column.digits)})"
    return text


@cache
def _composed(*overrides: str) -> dict[str, Any]:
    values = compose(overrides)
    return values | {"aggregation": "voting" if values["train"]["select"] == "f1" else "averaging"}


def _setting(filled: FilledTable, cell: TableCell) -> str:
    values, shown = _composed(*words(cell.experiments[0]), *filled.budget.overrides), []
    for key in cell.row.setting.split():
        group, _, name = key.rpartition(".")
        value = values.get(group, values).get(name)
        if value:
            shown.append(f"GloVe {value}" if key == "backbone.glove" else str(value).rpartition("/")[2])
    return ", ".join(shown) or NONE


def tuning_grid(filled: FilledTable) -> Grid:
    header = [*filled.table.labels, "Published range", "Our range"]
    header += [f"Chosen on {column.name}" for column in filled.table.columns]
    lines = []
    for line in filled.rows:
        cell = line[0].cell
        searches = [measured.first["tuning"] for measured in line if measured.records]
        spaces = [search["space"].get(cell.row.setting) for search in searches if search]
        chosen = [_choices(measured, cell.row.setting) if measured.records else "not run" for measured in line]
        lines.append([cell.row.name, cell.printed or NONE, next(iter(spaces), None) or NONE, *chosen])
    return Grid(header, lines, len(header))


def _choices(measured: Measured, key: str) -> str:
    searches = [record["tuning"] for record in measured.records.values() if record["tuning"]]
    values = [search["chosen"][key] for search in searches if key in search["chosen"]]
    if not values:
        return "untuned"
    if " to " in searches[0]["space"][key]:
        return f"median {statistics.median(values):.2g}, from {min(values):.2g} to {max(values):.2g}"
    return ", ".join(f"{value:g} ({count}×)" for value, count in sorted(Counter(values).items()))


def tidy(filled: FilledTable) -> Grid:
    """A table of scores for CSV, with a line for each cell, with numbers as numbers."""
    why = {measured.cell: reason for reason, some in filled.reasons.items() for measured in some}
    lines = [_tidy_line(filled, measured, row, why.get(measured.cell)) for row in filled.rows for measured in row]
    return Grid(TIDY_HEADER, lines)


def _tidy_line(filled: FilledTable, measured: Measured, row: Sequence[Measured], why_not: str | None) -> list[str]:
    cell = measured.cell
    line = dict.fromkeys(TIDY_HEADER, "")
    line |= {"block": ", ".join(cell.names), "row": label(cell.row.name, row), "column": cell.heading}
    line |= {"budget": filled.budget.name, "n": str(len(measured.values)), "network": cell.network}
    if measured.values:
        scores = {"mean": measured.mean, "sd": measured.sd, "gain": gain(filled, measured)}
        line |= {name: written(value, measured.metric) for name, value in scores.items() if value is not None}
    found = PUBLISHED.fullmatch(cell.printed or "")
    if found:
        line |= {"published": found["value"], "published_note": filled.table.marks.get(found["mark"], "")}
        line["published_network"] = cell.published_on or cell.network
    if measured.records:
        line |= {"note": "; ".join(_caveats(measured)), "overrides": " | ".join(measured.experiments)}
        line |= {"weights": f"{measured.weights:.0f}", "seconds": f"{measured.seconds:.3f}"}
    else:
        line |= {"note": f"not run: {why_not}", "overrides": " | ".join(cell.needed)}
    return list(line.values())


def _caveats(measured: Measured) -> list[str]:
    caveats = [f"Warning: {warning}" for warning in measured.warnings]
    if measured.flat_gates == len(measured.records):
        caveats.append("flat gate")
    elif measured.flat_gates:
        caveats.append(f"flat gate on {counted(measured.flat_gates, 'seed')}")
    caveats += measured.cell.notes
    if measured.data["subset"]:
        caveats.append("data subset")
    return [*caveats, *measured.first["reductions"]]
