"""Measure time and memory for loading HIGGS and batching one epoch, on generated files of up to 11 million rows.

The files have the real one's format. The largest needs 4.5 GB of temporary disk space, with its cache.
Exits with 1 if the memory reaches 4 GB, or if a row takes twice as long at one size as at a smaller one.
"""

import argparse
import gzip
import io
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.data.published.higgs import FEATURES, FILE
from ensembles.run import Run
from ensembles.store.environment import peak_memory
from ensembles.training.trainer import Trainer

BLOCK_ROWS = 10_000
MEMORY_LIMIT = 4e9


def write_file(path: Path, rows: int) -> None:
    """One compressed block of rows, over and over: a gzip file may have many members."""
    random = np.random.default_rng(0)
    features = random.normal(size=(BLOCK_ROWS, FEATURES)).astype(np.float32)
    labels = random.integers(2, size=BLOCK_ROWS)
    text = io.BytesIO()
    np.savetxt(text, np.column_stack([labels, features]), delimiter=",")
    block = gzip.compress(text.getvalue(), compresslevel=6)
    path.parent.mkdir()
    with path.open("wb") as file:
        file.writelines(block for _ in range(rows // BLOCK_ROWS))


def measure(folder: Path) -> tuple[float, float, int]:
    """CPU seconds until the splits are ready, CPU seconds for an epoch's batches, and the peak resident bytes."""
    os.environ["ENSEMBLES_CACHE"] = str(folder / "cache")
    settings = compose(["dataset=higgs", "method=single", "device=cpu"])
    config = parse_config(settings | {"data_dir": str(folder)})
    started = time.process_time()
    run = Run.of(config)
    assert run.id  # Hashes the data, as every run does.
    training = run.prepare(Trainer(run.resources.device)).training
    loaded = time.process_time()
    all_rows = training.sample("normal", k=0)
    batches = training.batches([all_rows])
    for step in range(training.steps_per_epoch):
        batches(step)
    batched = time.process_time()
    peak = peak_memory(run.resources.device) or 0
    return loaded - started, batched - loaded, peak


def in_new_process(folder: Path) -> tuple[float, float, int]:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(measure, folder).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_100_000, 2_750_000, 11_000_000])
    sizes = sorted(parser.parse_args().rows)
    if any(rows <= 0 or rows % BLOCK_ROWS for rows in sizes):
        parser.error(f"each number of rows must be a positive multiple of {BLOCK_ROWS}")
    print("| Rows | First load | Later load | Epoch's batches | First load and epoch, per row | Peak memory |")
    print("|---|---|---|---|---|---|")
    per_row = []
    peaks = []
    for rows in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_file(Path(name, "higgs", FILE), rows)
            first, epoch, peak = in_new_process(Path(name))
            later, _, later_peak = in_new_process(Path(name))  # This one finds the first one's cache.
        per_row.append((first + epoch) / rows)
        peaks.append(max(peak, later_peak))
        cells = [
            f"{rows:,}",
            f"{first:.1f} s",
            f"{later:.1f} s",
            f"{epoch:.1f} s",
            f"{per_row[-1] * 1e6:.1f} µs",
            f"{peaks[-1] / 1e9:.2f} GB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    is_linear = all(at_larger < 2 * at_smaller for at_smaller, at_larger in combinations(per_row, 2))
    if is_linear and max(peaks) < MEMORY_LIMIT:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
