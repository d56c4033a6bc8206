"""A table as the paper lays it out, with our value beside each published one."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ensembles.config.compose import compose
from ensembles.config.overrides import words
from ensembles.core.metrics import written
from ensembles.experiments.tables.cells import TableCell
from ensembles.experiments.tables.spec import PUBLISHED
from ensembles.report.grid import Grid
from ensembles.report.statistics import compared
from ensembles.report.tables.measured import FilledTable, Measured

NONE = "–"


def signed(value: float, digits: int = 2) -> str:
    return f"{round(value, digits) + 0:+.{digits}f}".replace("-", "−")


def is_measured(filled: FilledTable, each: Measured) -> bool:
    if filled.table.kind == "sizes":
        return each.cell.dataset in filled.records.sizes
    return filled.table.kind == "settings" or bool(each.values if filled.table.has_scores else each.records)


def has_content(filled: FilledTable) -> bool:
    """Whether the table is worth a page: it holds a measurement, or is read from the configs."""
    return any(is_measured(filled, each) for each in filled.cells)


def reasons(filled: FilledTable) -> dict[str, list[Measured]]:
    """The cells without a record, by why they have none. The nth reason has the nth letter."""
    found: dict[str, list[Measured]] = {}
    for each in filled.cells:
        if each.records or is_measured(filled, each):
            continue
        keys = (each.cell.dataset,) if filled.table.kind == "sizes" else each.cell.experiments
        usual = f"is outside the {filled.budget.name} budget's list" if each.cell.optional else filled.budget.unmeasured
        usual = "has not been counted yet" if filled.table.kind == "sizes" else usual
        why = next((filled.records.obstacles[key] for key in keys if key in filled.records.obstacles), usual)
        found.setdefault(why, []).append(each)
    return found


def letter(number: int) -> str:
    return chr(ord("a") + number)


def grid(filled: FilledTable) -> Grid:
    table = filled.table
    missing = {each.cell: f"not run ({letter(n)})" for n, some in enumerate(reasons(filled).values()) for each in some}
    if table.kind == "tuning":
        return _tuning(filled, missing)
    ours: Callable[[FilledTable, Measured], str] = {"settings": _setting, "sizes": _size}.get(table.kind, score)
    rows = [list(line) for line in zip(*filled.rows, strict=True)] if table.transposed else filled.rows
    columns = list(zip(*rows, strict=True))

    header, lines = list(table.labels), [_labels(filled, rows, number) for number in range(len(rows))]

    def add(heading: str, texts: Iterable[str]) -> None:
        header.append(heading)
        for line, text in zip(lines, texts, strict=True):
            line.append(text)

    for column, following in zip(columns, [*columns[1:], ()], strict=True):
        first = column[0].cell
        add(
            first.row.name if table.transposed else first.heading,
            (missing.get(e.cell) or ours(filled, e) for e in column),
        )
        if any(each.cell.printed for each in column):
            add("Published", (published(filled, each.cell) for each in column))
        same_runs_follow = following and following[0].cell.experiments == first.experiments
        if table.has_scores and any(each.records for each in column) and not same_runs_follow:
            add("Weights", map(weights, column))
            if any(each.cell.row.params for each in column):
                add("Published weights", (each.cell.row.params or NONE for each in column))
            add("Training, s", (seconds(each.seconds) if each.records else NONE for each in column))
    opening = (number for number in range(1, len(rows)) if rows[number][0].cell.names != rows[number - 1][0].cell.names)
    return Grid(header, lines, len(table.labels), frozenset(opening))


def _labels(filled: FilledTable, rows: list[list[Measured]], number: int) -> list[str]:
    """A line's names. Those of its block stand in the block's first line only."""
    cell = rows[number][0].cell
    opens = not number or cell.names != rows[number - 1][0].cell.names
    return [*(name * opens for name in cell.names), cell.heading if filled.table.transposed else label(rows[number])]


def label(row: list[Measured]) -> str:
    """The row's name with its caveats."""
    cell = row[0].cell
    marks = {mark for each in row for record in each.records.values() for mark in record["marks"]}
    marks = (marks - {"oracle"} if cell.view == "averaged" else marks) | ({cell.view} & {"oracle"})
    return cell.row.name + (f" ({', '.join(sorted(marks))})" if marks else "")


def gain(filled: FilledTable, each: Measured) -> float | None:
    baseline = filled.baseline(each.cell)
    difference = compared(each, baseline) if baseline else None
    return difference.mean if difference else None


def score(filled: FilledTable, each: Measured) -> str:
    if not each.values:
        return "undefined"
    more, digits = gain(filled, each), each.cell.column.digits
    text = f"{each.mean:.{digits}f}".replace("-", "−") + ("" if each.sd is None else f" ± {each.sd:.{digits}f}")
    return (
        text
        + ("" if more is None else f" ({signed(more, digits)})")
        + f", n={len(each.values)}"
        + f", {gate(each)}" * bool(each.flat_gates)
    )


def gate(each: Measured) -> str:
    """The words that say that a learned gate stayed flat, in which case the score is that of fixed weights."""
    flat, seeds = each.flat_gates, len(each.records)
    return "" if not flat else "flat gate" if flat == seeds else f"flat gate on {flat} seed{'s' * (flat > 1)}"


def published(filled: FilledTable, cell: TableCell) -> str:
    found = PUBLISHED.fullmatch(cell.printed or "")
    if not found or not filled.table.has_scores:
        return cell.printed or NONE
    baseline = filled.baseline(cell)
    more = float(found["gain"]) if found["gain"] else None
    if baseline and baseline.cell.published is not None:
        more = float(found["value"]) - baseline.cell.published
    text = found["value"].replace("-", "−") + found["mark"] + (found["spread"] or "")
    text += "" if more is None else f" ({signed(more, cell.column.digits)})"
    return f"{text} on {cell.published_on}" if cell.published_on else text


def weights(each: Measured) -> str:
    if not each.records:
        return NONE
    frozen = each.first["params"]["frozen"]
    return _count(each.weights) + (f" + {_count(frozen)} frozen" if frozen else "")


def _count(number: float) -> str:
    return f"{number:,.0f}" if number < 1e6 else f"{number / 1e6:,.2f} M"


def seconds(time: float) -> str:
    return f"{time:,.0f}" if time >= 10 else f"{time:.2g}"


def _size(filled: FilledTable, each: Measured) -> str:
    return f"{filled.records.sizes[each.cell.dataset][each.cell.column.metric]:,}"


@cache
def _composed(*overrides: str) -> dict[str, Any]:
    values = compose(overrides)
    return values | {"aggregation": "voting" if values["train"]["select"] == "f1" else "averaging"}


def _setting(filled: FilledTable, each: Measured) -> str:
    values, shown = _composed(*words(each.cell.experiments[0]), *filled.budget.overrides), []
    for key in each.cell.row.setting.split():
        group, _, name = key.rpartition(".")
        if value := values.get(group, values).get(name):
            shown.append(f"GloVe {value}" if key == "backbone.glove" else str(value).rpartition("/")[2])
    return ", ".join(shown) or NONE


def _tuning(filled: FilledTable, missing: dict[TableCell, str]) -> Grid:
    header = [*filled.table.labels, "Published range", "Our range"]
    header += [f"Chosen on {column.name}" for column in filled.table.columns]
    lines = []
    for line in filled.rows:
        key = line[0].cell.row.setting
        spaces = (search["space"].get(key) for each in line if each.records and (search := each.first["tuning"]))
        chosen = [missing.get(each.cell) or _choices(each, key) for each in line]
        lines.append([line[0].cell.row.name, line[0].cell.printed or NONE, next(spaces, None) or NONE, *chosen])
    return Grid(header, lines, len(header))


def _choices(each: Measured, key: str) -> str:
    searches = [record["tuning"] for record in each.records.values() if record["tuning"]]
    chosen = [search["chosen"] for search in searches]
    values = [settings[key] for settings in chosen if key in settings]
    if not values:
        return "untuned"
    if " to " in searches[0]["space"][key]:
        return f"median {statistics.median(values):.2g}, from {min(values):.2g} to {max(values):.2g}"
    return ", ".join(f"{value:g} ({count}×)" for value, count in sorted(Counter(values).items()))


def tidy(filled: FilledTable) -> Grid:
    """The table for CSV, with a line for each cell, with numbers as numbers."""
    if not filled.table.has_scores:
        return grid(filled)
    why = {each.cell: reason for reason, some in reasons(filled).items() for each in some}
    lines = []
    for line in filled.rows:
        for each in line:
            cell, found = each.cell, PUBLISHED.fullmatch(each.cell.printed or "")
            numbers = (each.mean, each.sd, gain(filled, each)) if each.values else (None, None, None)
            lines.append(
                [
                    *(", ".join(cell.names), label(line), cell.heading, filled.budget.name),
                    *("" if number is None else written(number, each.metric) for number in numbers),
                    str(len(each.values)),
                    *((found["value"], filled.table.marks.get(found["mark"], "")) if found else ("", "")),
                    f"not run: {why[cell]}" if cell in why else "; ".join(caveats(each)),
                    " | ".join(each.experiments if each.records else cell.needed),
                    *(cell.network, (cell.published_on or cell.network) if found else ""),
                    *((f"{each.weights:.0f}", f"{each.seconds:.3f}") if each.records else ("", "")),
                ]
            )
    header = ["block", "row", "column", "budget", "mean", "sd", "gain", "n", "published", "published_note"]
    return Grid([*header, "note", "overrides", "network", "published_network", "weights", "seconds"], lines)


def caveats(each: Measured) -> list[str]:
    subset = "data subset" * each.data["subset"]
    return list(filter(None, (gate(each), *each.cell.notes, subset, *each.first["reductions"])))
