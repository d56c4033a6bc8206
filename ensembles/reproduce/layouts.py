"""A table as the paper lays it out, with our value beside each published one."""

import statistics
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from ensembles.cli import compose
from ensembles.report.grid import Grid
from ensembles.reproduce.measured import Measured, Sheet
from ensembles.reproduce.spec import PUBLISHED, Cell, settings_of

NONE = "–"


def signed(value: float) -> str:
    return f"{round(value, 2) + 0:+.2f}".replace("-", "−")


def reasons(sheet: Sheet) -> dict[str, list[Measured]]:
    """The cells without a measurement, by why they have none. The nth reason has the nth letter."""
    found: dict[str, list[Measured]] = {}
    for each in sheet.cells:
        keys = (dataset_key(each.cell),) if sheet.table.kind == "sizes" else each.cell.experiments
        if sheet.table.kind == "settings" or each.entries or keys[0] in sheet.records.sizes:
            continue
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
    ours: Callable[[Sheet, Measured], str] = {"scores": _score, "settings": _setting, "sizes": _size}[table.kind]
    rows = [list(line) for line in zip(*sheet.rows, strict=True)] if table.transposed else sheet.rows
    has_published = [any(line[index].cell.printed for line in rows) for index in range(len(rows[0]))]
    has_params = any(each.cell.row.params for each in sheet.cells)

    header = [*table.labels, *(["Parameters", "Published"] if has_params else [])]
    for each, published in zip(rows[0], has_published, strict=True):
        header += [each.cell.row.name if table.transposed else each.cell.column.name, *["Published"] * published]
    lines, rules = [], set()
    for number, line in enumerate(rows):
        cell = line[0].cell
        opens = cell.row == cell.block.rows[0] and not table.transposed
        rules |= {number} if opens and number else set()
        texts = [name if opens else "" for name in cell.block.names]
        texts += [cell.column.name if table.transposed else label(line)]
        texts += [_parameters(line[0]), cell.row.params or NONE] if has_params else []
        for each, published in zip(line, has_published, strict=True):
            texts += [missing.get(each.cell) or ours(sheet, each), *[_published(sheet, each.cell)] * published]
        lines.append(texts)
    return Grid(header, lines, len(table.labels), frozenset(rules))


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
    return text + ("" if more is None else f" ({signed(more)})") + f", n={len(each.values)}"


def _published(sheet: Sheet, cell: Cell) -> str:
    found = PUBLISHED.fullmatch(cell.printed or "")
    if not found or sheet.table.kind != "scores":
        return cell.printed or NONE
    baseline = sheet.baseline(cell)
    more = float(found["gain"]) if found["gain"] else None
    if baseline and baseline.cell.published is not None:
        more = float(found["value"]) - baseline.cell.published
    return found["value"] + found["mark"] + ("" if more is None else f" ({signed(more)})")


def _parameters(each: Measured) -> str:
    if not each.entries:
        return NONE
    counts = {kind: count / 1e6 for kind, count in each.first["params"].items()}
    return f"{counts['trainable']:.2f} M" + (f" + {counts['frozen']:.0f} M frozen" if counts["frozen"] else "")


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
    values = [entry["tuning"]["chosen"][key] for entry in each.entries.values() if entry["tuning"]]
    if not values:
        return "untuned"
    if " to " in each.first["tuning"]["space"][key]:
        return f"median {statistics.median(values):.2g}, from {min(values):.2g} to {max(values):.2g}"
    return ", ".join(f"{value:g} ({count}×)" for value, count in sorted(Counter(values).items()))


def tidy(sheet: Sheet) -> Grid:
    """For CSV: a line for each cell, with numbers as numbers."""
    if sheet.table.kind != "scores":
        return grid(sheet)
    why = {each.cell: reason for reason, some in reasons(sheet).items() for each in some}
    lines = []
    for line in sheet.rows:
        for each in line:
            cell, found = each.cell, PUBLISHED.fullmatch(each.cell.printed or "")
            numbers = (each.mean, each.sd, gain(sheet, each)) if each.values else (None, None, None)
            lines.append(
                [
                    *(", ".join(cell.block.names), label(line), cell.column.name, sheet.budget.name),
                    *("" if number is None else f"{number:.4f}" for number in numbers),
                    str(len(each.values)),
                    *((found["value"], sheet.table.marks.get(found["mark"], "")) if found else ("", "")),
                    f"not run: {why[cell]}" if cell in why else "; ".join(caveats(each)),
                    " | ".join(each.experiments if each.entries else cell.needed),
                ]
            )
    header = ["block", "row", "column", "budget", "mean", "sd", "gain", "n", "published", "published_note"]
    return Grid([*header, "note", "overrides"], lines)


def caveats(each: Measured) -> list[str]:
    return [*each.cell.notes, *["data subset"] * each.first["data"]["subset"], *each.first["reductions"]]
