"""How long a user waits for whole commands, each in a new process. A case takes the device's name, and yields rows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from bench.harness import Sample, Timing, alternate, run_of
from ensembles.cli import BRIEF_SPINNING


def waited(*commands: str) -> Sample:
    """Start `train.py` with each of these command lines at once, in an empty folder, and wait for them all."""
    program = [sys.executable, "-m", "ensembles", "train"]
    # Our own command has set these for this process. A user's shell would not have them.
    environment = {name: value for name, value in os.environ.items() if name not in BRIEF_SPINNING}
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        start = partial(
            subprocess.Popen, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        processes = [start([*program, *words.split()]) for words in commands]
        for process in processes:
            code = process.wait()
            if code:
                raise subprocess.CalledProcessError(code, process.args)
        return Sample(time.perf_counter() - started)


def two_at_once(device: str) -> Iterator[Timing]:
    shared = f"dataset=digits backbone=resnet6 method=single train.epochs=6 device={device}"
    one = f"{shared} seed=0"
    other = f"{shared} seed=1"
    work = "Training a small CNN, worst of five tries"
    tries = []
    for _ in range(5):
        together = waited(one, other)
        alone = waited(one)
        tries.append(Timing(work, "two commands at once", "one", (together, alone), "at most", 2))
    yield max(tries, key=lambda timing: timing.ratio)


def single_ens_run(device: str) -> Iterator[Timing]:
    shared = f"dataset=conll2003 backbone=tfm_glove budget=cpu train.epochs=2 device={device}"
    run_of(f"{shared} method=single")  # It raises if the data is missing.
    single_ens = partial(waited, f"{shared} method=single_ens")
    single = partial(waited, f"{shared} method=single")
    work = "A whole run on CoNLL-2003, K=9, budget=cpu, 2 epochs"
    samples = alternate(single_ens, single, repeats=3)
    yield Timing(work, "SingleEns", "single", samples, "at most", 1.15)
