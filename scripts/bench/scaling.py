"""Time and memory of a whole run on generated rows, each in a process of its own."""

import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from bench.harness import Sample, run_of
from ensembles.core.examples import Raw
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.tables import TableDataset
from ensembles.store.environment import peak_memory
from ensembles.store.resources import Resources
from ensembles.training.devices import CPU

FEATURES = 28


class GeneratedRows(TableDataset):
    rows: int

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        values = generator("rows").standard_normal((self.rows, FEATURES), np.float32)
        same_sign = values[:, 0] * values[:, 1] > 0
        labels = same_sign.astype(np.int64)
        return Corpus(Raw(values), labels, ("no", "yes"))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        return random_split(self.rows, seed, test=0.2, valid=0.125)


def whole_run(rows: int, members: int, device: str) -> Sample:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, rows, members, device).result()


def _measure(rows: int, members: int, device: str) -> Sample:
    """Measure a run's time, and its peak memory above that of a tiny run which has loaded the libraries."""
    with tempfile.TemporaryDirectory() as folder:
        shared = f"method=deep_ensemble dataset=blastchar dataset._target_={__name__}.GeneratedRows train.epochs=1"
        shared += f" dataset.name=generated device={device} runs_dir='{Path(folder).as_posix()}'"
        run_of(f"{shared} +dataset.rows=500 K=2").result()
        before = peak_memory(CPU) or 0
        started = time.perf_counter()
        record = run_of(f"{shared} +dataset.rows={rows} K={members}").result()
        seconds = time.perf_counter() - started
        after = peak_memory(CPU) or 0
    accuracy = record["metrics"]["valid"]["accuracy"]
    return Sample(seconds, accuracy, megabytes=(after - before) / 1e6)
