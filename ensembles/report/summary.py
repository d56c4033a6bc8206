"""The table that ends a run or a sweep: test metrics as mean ± sd over seeds."""

import statistics
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ensembles.store.runs import Record

METRICS = ("accuracy", "auc", "f1", "nll", "ece")


@dataclass(frozen=True)
class Summary:
    header: list[str]
    rows: list[list[str]]


def mean_and_sd(values: Sequence[float]) -> str:
    """With the sample standard deviation, which one value does not have."""
    mean = f"{statistics.fmean(values):.4f}"
    return f"{mean} ± {statistics.stdev(values):.4f}" if len(values) > 1 else mean


def summarise(results: Iterable[tuple[Record, Mapping[str, str]]]) -> Summary:
    """One row per group of runs that differ in their seed alone. A record comes with its job's overrides.

    A run that was asked for twice counts once, and an override that made no difference to a row is left blank there.
    """
    records: dict[str, dict[str, Record]] = {}
    asked: dict[str, list[Mapping[str, str]]] = {}
    for record, overrides in results:
        records.setdefault(record["group"], {})[record["id"]] = record
        asked.setdefault(record["group"], []).append(overrides)
    everything = [overrides for group in asked.values() for overrides in group]
    keys = dict.fromkeys(key for overrides in everything for key in overrides if key not in ("method", "K", "seed"))
    swept = [key for key in keys if len({overrides.get(key) for overrides in everything}) > 1]
    scores = {group: [record["metrics"]["test"] for record in runs.values()] for group, runs in records.items()}
    metrics = [name for name in METRICS if any(name in row for rows in scores.values() for row in rows)]

    rows = []
    for group, runs in records.items():
        first = next(iter(runs.values()))
        marks = [*first["marks"], *(["stand-in"] if first["config"]["dataset"]["stand_in"] else [])]
        marks += ["subset"] if first["data"]["subset"] else []
        method = first["config"]["method"]["name"] + (f" ({', '.join(marks)})" if marks else "")
        values = [{overrides.get(key, "") for overrides in asked[group]} for key in swept]
        row = [method, str(first["config"]["K"]), *(seen.pop() if len(seen) == 1 else "" for seen in values)]
        columns = [[each[name] for each in scores[group] if name in each] for name in metrics]
        rows.append([*row, str(len(runs)), *(mean_and_sd(c) if len(c) == len(runs) else "" for c in columns)])
    return Summary(["method", "K", *swept, "n", *metrics], rows)


def print_summary(summary: Summary, title: str) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in summary.header:
        table.add_column(Text(name), no_wrap=True)
    for row in summary.rows:
        table.add_row(*map(Text, row))
    print(f"\n{title}")
    Console(file=sys.stdout, width=10_000).print(table)  # Wide enough that no number is ever cut.
