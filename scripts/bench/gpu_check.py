"""`make gpu-check`: every method on the GPU against the CPU, each fast path against the plain one, and speeds."""

import argparse
import math
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench.harness import run_of, step_time
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.core.console import duration, say
from ensembles.core.errors import UserError
from ensembles.experiments.plan import PlannedCell
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.spec import load_budget, load_table, table_names
from ensembles.methods.base import Method
from ensembles.report.grid import Grid
from ensembles.run import Run
from ensembles.serving.model import load_model
from ensembles.training.devices import resolve_device

TINY = {
    "table": "dataset=blastchar dataset.stand_in=true",
    "image": "dataset=digits backbone=resnet20 backbone.blocks=1 train.lr=0.01",
    "text": "dataset=toy_text",
    "tags": "dataset=toy_tags",
}
ON_THE_MLP = {("tabm", "image"): "dataset=digits backbone=mlp"}
SHORT = "budget=smoke K=2"
TOLERANCE = 1e-3
LOOSE_TOLERANCE = 0.05
"""The largest gap allowed between probabilities after training in two ways, where rounding errors can grow."""
SANE_ON_CIFAR = "method=sane dataset=cifar100 backbone=resnet18 dataset.stand_in=true"


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpu_check.py", description="Check training on a GPU, and project its speed.")
    parser.add_argument("--device", default="cuda", help="default: cuda. With cpu, it only rehearses the check")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.parts if name not in PARTS]:
        raise UserError(f"There is no part {unknown[0]}. Choose from: {', '.join(PARTS)}.")
    device, rows = str(resolve_device(options.device)), []
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts or PARTS:
            for name, check in PARTS[part](device, Path(folder)):
                try:
                    rows.append([name, "ok", check()])
                except Exception as error:
                    traceback.print_exc()
                    rows.append([name, "FAILED", f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"])
                say(": ".join(rows[-1]))
    Grid(["check", "result", "finding"], rows).show(f"On {device}")
    return int(any(row[1] != "ok" for row in rows))


Checks = Iterator[tuple[str, Callable[[], str]]]


def _trained(overrides: str, folder: Path) -> Run:
    """Train a run in a folder of its own, since the device and the fast paths are no part of a run's identity."""
    run = run_of(f"{overrides} runs_dir='{Path(tempfile.mkdtemp(dir=folder)).as_posix()}'")
    run.result()
    return run


def _within(first: np.ndarray, second: np.ndarray, tolerance: float) -> str:
    gap = float(np.abs(first - second).max())
    if not gap <= tolerance:
        raise AssertionError(f"probabilities differ by {gap:.2g}, more than {tolerance:g}")
    return f"probabilities within {gap:.1g}"


def methods(device: str, folder: Path) -> Checks:
    """Check that the CPU repeats each method's predictions. Training would differ, as a GPU draws other numbers."""

    def check(overrides: str) -> str:
        run = _trained(f"{overrides} {SHORT} device={device}", folder)
        model, stored = load_model(run.folder.path, "cpu"), run.folder.predictions()["probs"]
        if model.ensemble.reads_labels:
            return "trained; an oracle cannot predict"
        data = run.config.dataset.prepare(run.corpus, run.config.seed, torch.device("cpu"))
        return _within(model.predict(data.raw.take(data.splits["test"].rows).values)["probs"], stored, TOLERANCE)

    for name, target in targets("method").items():
        for kind in (kind for kind in TINY if kind in locate(target, Method).kinds):
            yield f"{name}, {kind}", partial(check, f"{ON_THE_MLP.get((name, kind), TINY[kind])} method={name}")


def fast_paths(device: str, folder: Path) -> Checks:
    """Check each fast path against plain training, without augmentation or dropout, which differ between devices."""

    def check(overrides: str, first: str, second: str, tolerance: float) -> str:
        runs = (_trained(f"{overrides} {SHORT} train.clip=1 {how}", folder) for how in (first, second))
        one, other = (run.folder.predictions()["probs"] for run in runs)
        return _within(one, other, tolerance)

    plain, cpu = f"device={device} plain=true", "device=cpu plain=true"
    for kind, name in (("table", "deep_ensemble"), ("image", "sane")):
        shared = partial(check, f"{TINY[kind]} method={name}")
        compiled = f"device={device} precision=float32 compile=true"
        yield f"{name}: plain training against the CPU's", partial(shared, plain, cpu, LOOSE_TOLERANCE)
        yield f"{name}: plain twice", partial(shared, plain, plain, 0)
        yield f"{name}: the default path against plain", partial(shared, f"device={device}", plain, LOOSE_TOLERANCE)
        yield f"{name}: compiled against plain", partial(shared, compiled, plain, LOOSE_TOLERANCE)


def speed(device: str, folder: Path) -> Checks:
    def sane() -> str:
        on_gpu = device != "cpu"
        run = run_of(f"{SANE_ON_CIFAR} device={device} compile={on_gpu}")
        seconds, recipe = step_time(run, *((100, 10) if on_gpu else (1, 1))).seconds, run.config.train
        whole = seconds * recipe.epochs * math.ceil(47_500 / recipe.batch_size)
        return f"{recipe.batch_size / seconds:,.0f} images/s; {duration(whole)} for 200 epochs, without validation"

    yield "SANE, ResNet-18, K=3, on CIFAR", sane


def projections(device: str, folder: Path) -> Checks:
    request = Request(load_budget("paper"), [], [f"device={device}"])
    known: dict[str, float] = {}

    def table(name: str) -> str:
        wanted = request.experiments(load_table(name))
        known.update({key: PlannedCell(cell).run_seconds for key, cell in wanted.items() if key not in known})
        runs = {key: len(cell.seeds) * (1 + (cell.tuning.trials if cell.tuning else 0)) for key, cell in wanted.items()}
        seconds = sum(known[key] * count for key, count in runs.items())
        return f"roughly {duration(seconds)} on its own, uncompiled"

    yield from ((name, partial(table, name)) for name in table_names() if load_table(name).kind == "scores")


PARTS = {part.__name__: part for part in (methods, fast_paths, speed, projections)}
