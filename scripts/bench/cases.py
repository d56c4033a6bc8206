"""What the benchmark compares. Each case takes the device's name and yields its rows."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from bench import tabm, waiting
from bench.harness import Sample, Timing, alternate, run_of, step_time, time_on_cpu, training_time
from bench.reading import reading
from bench.scaling import whole_run
from bench.voting import voting_time
from ensembles.frozen import features
from ensembles.training.stopwatch import timed

CIFAR = "dataset=cifar10 backbone=resnet20 K=3 gate_encoder.name=resnet18_a1 gate_encoder.image_size=64"


def blastchar(device: str) -> Iterator[Timing]:
    for members, target in ((3, 8), (9, 15)):
        run = run_of(f"dataset=blastchar method=deep_ensemble K={members} train.epochs=10 compile=true device={device}")
        with_compiling = training_time(run)  # Only the first training in a process compiles.
        theirs, ours = alternate(partial(voting_time, run), partial(training_time, run), repeats=9)
        compiling = with_compiling.seconds - ours.seconds
        samples = theirs, replace(ours, compiling=compiling)
        work = f"Blastchar deep ensemble, K={members}, 10 epochs"
        yield Timing(work, "torchensemble", "ours", samples, "at least", target)


def cifar(device: str) -> Iterator[Timing]:
    recipe = "dataset.limit=1280 train.epochs=1 train.schedule=constant train.lr=0.03"
    run = run_of(f"{CIFAR} method=deep_ensemble {recipe} device={device}")
    samples = alternate(partial(voting_time, run), partial(training_time, run), repeats=3)
    yield Timing("CIFAR-10 ResNet-20, K=3, 1,280 images, 1 epoch", "torchensemble", "ours", samples, "at least", 1.3)


def higgs(device: str) -> Iterator[Timing]:
    recipe = "dataset=higgs method=deep_ensemble K=3 dataset.stand_in=true train.epochs=1 compile=true"
    run = run_of(f"{recipe} device={device}")
    compiling = timed(partial(step_time, run, steps=1), run.resources.device)
    _, ensemble, training, _ = run.prepare(run.trainer())
    run.config.method.fit(ensemble, training)
    tally = training.trainer.tallies[0]
    flops_per_step = tally.flops / tally.steps
    side = 2048
    a, b, out = torch.randn(3, side, side, device=run.resources.device)

    def products() -> Sample:
        """How long a step would take if it did its FLOPs as fast as a large matrix product does."""
        seconds_per_product = timed(lambda: torch.mm(a, b, out=out), a.device, times=3)
        flops_per_product = 2 * side**3
        return Sample(seconds_per_product * flops_per_step / flops_per_product)

    ideal, ours = alternate(products, partial(step_time, run, steps=50), repeats=5)
    samples = ideal, replace(ours, compiling=compiling)
    first = f"its FLOPs at the rate of a {side}² product"
    yield Timing("HIGGS MLP step, K=3, batch 100", first, "ours", samples, "at least", 0.5)


def sane_step(device: str) -> Iterator[Timing]:
    shared = f"{CIFAR} dataset.limit=256 device={device}"
    sane = run_of(f"{shared} method=sane")
    deep_ensemble = run_of(f"{shared} method=deep_ensemble")
    samples = alternate(partial(step_time, sane, steps=3), partial(step_time, deep_ensemble, steps=3), repeats=3)
    yield Timing("CIFAR-10 ResNet-20 step, K=3", "SANE", "deep ensemble", samples, "at most", 1.1)


def single_ens_step(device: str) -> Iterator[Timing]:
    shared = f"dataset=rotten backbone=tfm_glove budget=cpu device={device}"
    single_ens = run_of(f"{shared} method=single_ens")
    single = run_of(f"{shared} method=single")
    config = single_ens.config
    train = single_ens.prepare(single_ens.trainer()).training.train
    assert train.lengths is not None

    # A step's time follows its sentences' length, so both get the same ones, of the median length.
    by_length = np.argsort(train.lengths, kind="stable")
    middle = len(train) // 2
    batch = train.batch(by_length[middle : middle + config.train.batch_size])
    members = torch.arange(len(batch.index), device=batch.labels.device) % config.K
    batch = replace(batch, subset=members)
    time_single_ens = partial(step_time, single_ens, steps=30, batch=batch)
    time_single = partial(step_time, single, steps=30, batch=batch)
    samples = alternate(time_single_ens, time_single, repeats=9)
    yield Timing("Rotten GloVe step, K=9, budget=cpu", "SingleEns", "single", samples, "at most", 1.1)


def feature_cache(device: str) -> Iterator[Timing]:
    run = run_of(f"dataset=rotten method=single budget=cpu dataset.limit=192 train.epochs=1 device={device}")
    training_time(run)  # Fills the cache.

    def encoding() -> Sample:
        with patch.object(features.FeatureFile, "fill", return_value=False):  # As on a disk that is too small.
            return training_time(run)

    samples = alternate(encoding, partial(training_time, run), repeats=3)
    yield Timing("Rotten BERT-base epoch, 192 sentences", "encoding each batch", "cached", samples, "at least", 15)


def start_up(device: str) -> Iterator[Timing]:
    limit = Sample(seconds=2)
    for argument in ("--help", "method=snae"):  # The typo is on purpose: it times a refusal.
        start = partial(subprocess.run, [sys.executable, "-m", "ensembles", "train", argument], capture_output=True)
        samples = alternate(partial(time_on_cpu, start), lambda: limit, repeats=5)
        yield Timing(f"train.py {argument}", "ours", "the limit", samples, "at most", 1)


def scaling(device: str) -> Iterator[Timing]:
    small = whole_run(rows=100_000, members=3, device=device)
    more_rows = whole_run(rows=1_000_000, members=3, device=device)
    more_members = whole_run(rows=100_000, members=30, device=device)
    yield Timing("A whole run of one epoch, K=3", "1,000,000 rows", "100,000 rows", (more_rows, small), "at most", 11)
    yield Timing("A whole run of one epoch, 100,000 rows", "K=30", "K=3", (more_members, small), "at most", 11)


def tabm_step(device: str) -> Iterator[Timing]:
    steps = tabm.steps()
    samples = alternate(partial(time_on_cpu, steps["tabm"]), partial(time_on_cpu, steps["ours"]), repeats=9)
    yield Timing("TabM step on the CPU", "the tabm package", "ours", samples, "at least", 1)


CASES: dict[str, Callable[[str], Iterator[Timing]]] = {
    case.__name__: case
    for case in (
        blastchar,
        cifar,
        higgs,
        sane_step,
        single_ens_step,
        feature_cache,
        start_up,
        waiting.two_at_once,
        waiting.single_ens_run,
        scaling,
        tabm_step,
        reading,
    )
}
