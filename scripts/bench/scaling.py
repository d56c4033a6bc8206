"""Time and memory of a whole run on generated rows, each in a process of its own."""

import multiprocessing
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from bench.harness import Sample, run_of
from ensembles.core.examples import Raw
from ensembles.core.seeding import generator
from ensembles.data.base import Corpus, Rows, random_split
from ensembles.data.tables import TableDataset
from ensembles.store.environment import peak_memory
from ensembles.store.resources import Resources
from ensembles.training.stopwatch import timed


class GeneratedRows(TableDataset):
    rows: int

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        values = generator("rows").standard_normal((self.rows, 28), np.float32)
        return Corpus(Raw(values), (values[:, 0] * values[:, 1] > 0).astype(np.int64), ("no", "yes"))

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
        before, records = peak_memory(torch.device("cpu")) or 0, []
        seconds = timed(
            lambda: records.append(run_of(f"{shared} +dataset.rows={rows} K={members}").result()), torch.device("cpu")
        )
        grown = (peak_memory(torch.device("cpu")) or 0) - before
    return Sample(seconds, records[0]["metrics"]["valid"]["accuracy"], grown / 1e6)
