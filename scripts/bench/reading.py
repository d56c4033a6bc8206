"""A benchmark of reading a user's large CSV file, compared with pandas."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from bench.harness import Sample, Timing, alternate, time_on_cpu
from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.overrides import quoted
from ensembles.core.seeding import generator
from ensembles.store.resources import Resources

ROWS = 1_000_000


def reading(device: str) -> Iterator[Timing]:
    """Time our CSV reader, with its typing of columns and labels, against pandas and on a tenth of the rows."""
    with tempfile.TemporaryDirectory() as folder:
        large = _write(Path(folder) / "large.csv", ROWS)
        small = _write(Path(folder) / "small.csv", ROWS // 10)
        samples = alternate(lambda: _ours(large), lambda: _pandas(large), repeats=3)
        yield Timing(f"Reading a CSV of {ROWS:,} rows by 20 columns", "ours", "pandas", samples, "at most", 3)
        samples = alternate(lambda: _ours(large), lambda: _ours(small), repeats=3)
        yield Timing("Reading that CSV", f"{ROWS:,} rows", f"{ROWS // 10:,} rows", samples, "at most", 11)


def _write(path: Path, rows: int) -> Path:
    """Write a CSV with 12 columns of fractions (one has missing values), 3 of integers, 4 of words, and a label."""
    random = generator("reading")
    fractions = random.normal(size=(rows, 12)).round(4)
    table = pd.DataFrame(fractions).add_prefix("x")
    is_missing = random.random(rows) < 0.1
    table["x0"] = table["x0"].mask(is_missing)
    for column in range(3):
        table[f"count{column}"] = random.integers(1000, size=rows)
    for name in ("plan", "city", "shop", "agent", "y"):
        table[name] = random.choice([f"{name} {number}" for number in range(8)], rows)
    table.to_csv(path, index=False)
    return path


def _ours(path: Path) -> Sample:
    overrides = ["dataset=csv", f"dataset.path={quoted(str(path))}", "dataset.target=y"]
    dataset = parse_config(compose(overrides)).dataset
    return time_on_cpu(lambda: dataset.read([path], Resources(path.parent)))


def _pandas(path: Path) -> Sample:
    return time_on_cpu(lambda: pd.read_csv(path))
