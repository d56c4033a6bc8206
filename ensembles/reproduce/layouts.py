"""A table as the paper lays it out, with our value beside each published one."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ensembles.cli import compose
from ensembles.report.grid import Grid
from ensembles.reproduce.measured import Measured, Sheet
from ensembles.reproduce.spec import PUBLISHED, Cell, settings_of

NONE = "–"


def signed(value: float) -> str:
    return f"{round(value, 2) + 0:+.2f}".replace("-", "−")


def is_measured(sheet: Sheet, each: Measured) -> bool:
    if sheet.table.kind == "sizes":
        return dataset_key(each.cell) in sheet.records.sizes
    return sheet.table.kind == "settings" or bool(each.values if sheet.table.has_scores else each.entries)


def has_content(sheet: Sheet) -> bool:
    """Whether the table is worth a page: it holds a measurement, or is read from the configs."""
    return any(is_measured(sheet, each) for each in sheet.cells)


def reasons(sheet: Sheet) -> dict[str, list[Measured]]:
    """The cells without a record, by why they have none. The nth reason has the nth letter."""
    found: dict[str, list[Measured]] = {}
    for each in sheet.cells:
        if each.entries or is_measured(sheet, each):
            continue
        keys = (dataset_key(each.cell),) if sheet.table.kind == "sizes" else each.cell.experiments
        usual = f"is outside the {sheet.budget.name} budget's list" if each.cell.optional else sheet.budget.unmeasured
        usual = "has not been counted yet" if sheet.table.kind == "sizes" else usual
        why = next((sheet.records.obstacles[key] for key in keys if key in sheet.records.obstacles), usual)
        found.setdefault(why, []).append(each)
    return found


def letter(number: int) -> str:
    return chr(ord("a") + number)


def dataset_key(cell: Cell) -> str:
    return settings_of(cell.experiments[0])["dataset"]


def grid(sheet: Sheet) -> Grid:
    table = sheet.table
    missing = {each.cell: f"not run ({letter(n)})" for n, some in enumerate(reasons(sheet).values()) for each in some}
    if table.kind == "tuning":
        return _tuning(sheet, missing)
    ours: Callable[[Sheet, Measured], str] = {"settings": _setting, "sizes": _size}.get(table.kind, _score)
    rows = [list(line) for line in zip(*sheet.rows, strict=True)] if table.transposed else sheet.rows
    columns = list(zip(*rows, strict=True))

    header, lines = list(table.labels), [_labels(sheet, rows, number) for number in range(len(rows))]

    def add(heading: str, texts: Iterable[str]) -> None:
        header.append(heading)
        for line, text in zip(lines, texts, strict=True):
            line.append(text)

    for column, following in zip(columns, [*columns[1:], ()], strict=True):
        first = column[0].cell
        add(
            first.row.name if table.transposed else first.heading,
            (missing.get(e.cell) or ours(sheet, e) for e in column),
        )
        if any(each.cell.printed for each in column):
            add("Published", (_published(sheet, each.cell) for each in column))
        same_runs_follow = following and following[0].cell.experiments == first.experiments
        if table.has_scores and any(each.entries for each in column) and not same_runs_follow:
            add("Weights", map(_weights, column))
            if any(each.cell.row.params for each in column):
                add("Published weights", (each.cell.row.params or NONE for each in column))
            add("Training, s", (_seconds(each.seconds) if each.entries else NONE for each in column))
    opening = (number for number in range(1, len(rows)) if rows[number][0].cell.names != rows[number - 1][0].cell.names)
    return Grid(header, lines, len(table.labels), frozenset(opening))


def _labels(sheet: Sheet, rows: list[list[Measured]], number: int) -> list[str]:
    """A line's names. Those of its block stand in the block's first line only."""
    cell = rows[number][0].cell
    opens = not number or cell.names != rows[number - 1][0].cell.names
    return [*(name * opens for name in cell.names), cell.heading if sheet.table.transposed else label(rows[number])]


def label(row: list[Measured]) -> str:
    """The row's name with its caveats."""
    cell = row[0].cell
    marks = {mark for each in row for entry in each.entries.values() for mark in entry["marks"]}
    marks = (marks - {"oracle"} if cell.view == "averaged" else marks) | ({cell.view} & {"oracle"})
    return cell.row.name + (f" ({', '.join(sorted(marks))})" if marks else "")


def gain(sheet: Sheet, each: Measured) -> float | None:
    baseline = sheet.baseline(each.cell)
    difference = each.minus(baseline) if baseline else None
    return difference.mean if difference else None


def _score(sheet: Sheet, each: Measured) -> str:
    if not each.values:
        return "undefined"
    more = gain(sheet, each)
    text = f"{each.mean:.2f}".replace("-", "−") + ("" if each.sd is None else f" ± {each.sd:.2f}")
    return (
        text
        + ("" if more is None else f" ({signed(more)})")
        + f", n={len(each.values)}"
        + f", {gate(each)}" * bool(each.flat_gates)
    )


def gate(each: Measured) -> str:
    """Says so if a learned gate stayed flat, in which case the score is that of fixed weights."""
    flat, seeds = each.flat_gates, len(each.entries)
    return "" if not flat else "flat gate" if flat == seeds else f"flat gate on {flat} seed{'s' * (flat > 1)}"


def _published(sheet: Sheet, cell: Cell) -> str:
    found = PUBLISHED.fullmatch(cell.printed or "")
    if not found or not sheet.table.has_scores:
        return cell.printed or NONE
    baseline = sheet.baseline(cell)
    more = float(found["gain"]) if found["gain"] else None
    if baseline and baseline.cell.published is not None:
        more = float(found["value"]) - baseline.cell.published
    text = found["value"] + found["mark"] + ("" if more is None else f" ({signed(more)})")
    return f"{text} on {cell.published_on}" if cell.published_on else text


def _weights(each: Measured) -> str:
    if not each.entries:
        return NONE
    frozen = each.first["params"]["frozen"]
    return _count(each.weights) + (f" + {_count(frozen)} frozen" if frozen else "")


def _count(weights: float) -> str:
    return f"{weights:,.0f}" if weights < 1e6 else f"{weights / 1e6:,.2f} M"


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.2g}"


def _size(sheet: Sheet, each: Measured) -> str:
    return f"{sheet.records.sizes[dataset_key(each.cell)][each.cell.column.metric]:,}"


@cache
def _composed(experiment: str, budget: str) -> dict[str, Any]:
    values = compose([*experiment.split(), f"budget={budget}"])
    return values | {"aggregation": "voting" if values["train"]["select"] == "f1" else "averaging"}


def _setting(sheet: Sheet, each: Measured) -> str:
    values, shown = _composed(each.cell.experiments[0], sheet.budget.name), []
    for key in each.cell.row.setting.split():
        group, _, name = key.rpartition(".")
        if value := values.get(group, values).get(name):
            shown.append(f"GloVe {value}" if key == "backbone.glove" else str(value).rpartition("/")[2])
    return ", ".join(shown) or NONE


def _tuning(sheet: Sheet, missing: dict[Cell, str]) -> Grid:
    header = [*sheet.table.labels, "Published range", "Our range"]
    header += [f"Chosen on {column.name}" for column in sheet.table.columns]
    lines = []
    for line in sheet.rows:
        key = line[0].cell.row.setting
        spaces = (each.first["tuning"]["space"].get(key) for each in line if each.entries and each.first["tuning"])
        chosen = [missing.get(each.cell) or _choices(each, key) for each in line]
        lines.append([line[0].cell.row.name, line[0].cell.printed or NONE, next(spaces, None) or NONE, *chosen])
    return Grid(header, lines, len(header))


def _choices(each: Measured, key: str) -> str:
    chosen = [entry["tuning"]["chosen"] for entry in each.entries.values() if entry["tuning"]]
    values = [settings[key] for settings in chosen if key in settings]
    if not values:
        return "untuned"
    if " to " in each.first["tuning"]["space"][key]:
        return f"median {statistics.median(values):.2g}, from {min(values):.2g} to {max(values):.2g}"
    return ", ".join(f"{value:g} ({count}×)" for value, count in sorted(Counter(values).items()))


def tidy(sheet: Sheet) -> Grid:
    """For CSV: a line for each cell, with numbers as numbers."""
    if not sheet.table.has_scores:
        return grid(sheet)
    why = {each.cell: reason for reason, some in reasons(sheet).items() for each in some}
    lines = []
    for line in sheet.rows:
        for each in line:
            cell, found = each.cell, PUBLISHED.fullmatch(each.cell.printed or "")
            numbers = (each.mean, each.sd, gain(sheet, each)) if each.values else (None, None, None)
            lines.append(
                [
                    *(", ".join(cell.names), label(line), cell.heading, sheet.budget.name),
                    *("" if number is None else f"{number:.4f}" for number in numbers),
                    str(len(each.values)),
                    *((found["value"], sheet.table.marks.get(found["mark"], "")) if found else ("", "")),
                    f"not run: {why[cell]}" if cell in why else "; ".join(caveats(each)),
                    " | ".join(each.experiments if each.entries else cell.needed),
                    *(cell.network, (cell.published_on or cell.network) if found else ""),
                    *((f"{each.weights:.0f}", f"{each.seconds:.3f}") if each.entries else ("", "")),
                ]
            )
    header = ["block", "row", "column", "budget", "mean", "sd", "gain", "n", "published", "published_note"]
    return Grid([*header, "note", "overrides", "network", "published_network", "weights", "seconds"], lines)


def caveats(each: Measured) -> list[str]:
    subset = "data subset" * each.first["data"]["subset"]
    return list(filter(None, (gate(each), *each.cell.notes, subset, *each.first["reductions"])))
