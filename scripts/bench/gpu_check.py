"""`make gpu-check`: training on the GPU, every method there against the CPU, and speeds."""

import argparse
import math
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch

from bench.gpu_commands import commands, failed_capture, reuse, switches, within
from bench.gpu_training import Checks, apart, fast_paths, resuming, sweeps
from bench.harness import run_of, step_time
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.core.console import duration, say
from ensembles.core.errors import UserError, first_line
from ensembles.experiments.plan import PlannedCell
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.request import Request
from ensembles.methods.base import Method
from ensembles.report.grid import Grid
from ensembles.serving.model import load_model
from ensembles.store import environment
from ensembles.store.atomic import write_json
from ensembles.training.devices import resolve_device

TINY = {
    "table": "dataset=blastchar dataset.stand_in=true",
    "image": "dataset=digits backbone=resnet20 backbone.blocks=1 train.lr=0.01",
    "text": "dataset=toy_text",
    "tags": "dataset=toy_tags",
}
ON_ANOTHER_BACKBONE = {
    ("tabm", "image"): "dataset=digits backbone=mlp",
    ("mc_dropout", "text"): "dataset=toy_text dataset.stand_in=true backbone=hf",
    ("mc_dropout", "tags"): "dataset=toy_tags dataset.stand_in=true backbone=hf",
}
NUMBERS = "dataset=yacht dataset.stand_in=true"
"""This is for a method that does not classify."""
SHORT = "budget=smoke K=2"
TOLERANCE = 1e-3
"""The largest gap allowed between a model's predictions on the two devices."""
SANE_ON_CIFAR = "method=sane dataset=cifar100 backbone=resnet18 dataset.stand_in=true"
CIFAR_TRAINING_IMAGES = 47_500


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpu_check.py", description="Check training on a GPU, and project its speed.")
    parser.add_argument("--device", default="cuda", help="default: cuda. With cpu, it only rehearses the check")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument(
        "--json", type=Path, default=Path("gpu-check.json"), metavar="FILE", help="default: gpu-check.json"
    )
    options = parser.parse_args(arguments)
    unknown = [name for name in options.parts if name not in PARTS]
    if unknown:
        raise UserError(f"There is no part {unknown[0]}. Choose from: {', '.join(PARTS)}.")
    device = resolve_device(options.device)
    findings = []
    machine = environment.describe(device, environment.source_digest())
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts or PARTS:
            for name, check in PARTS[part](str(device), Path(folder)):
                latest = Finding.of(part, name, check)
                findings.append(latest)
                say(": ".join(latest.row))
                # After every check, so that a job which runs out of time leaves what it has found.
                listed = [asdict(finding) for finding in findings]
                write_json(options.json, {"environment": machine, "findings": listed})
    rows = [finding.row for finding in findings]
    Grid(["check", "result", "finding"], rows).show(f"On {device}")
    say(f"The findings are in {options.json}.")
    if any(finding.result == "FAILED" for finding in findings):
        return 1
    return 0


@dataclass(frozen=True)
class Finding:
    part: str
    check: str
    result: Literal["ok", "skipped", "FAILED"]
    finding: str
    seconds: float

    @classmethod
    def of(cls, part: str, name: str, check: Callable[[], str]) -> "Finding":
        """Run the check. It is skipped if it needs an extra that is not installed."""
        started = time.monotonic()
        try:
            found = check()
        except Exception as error:
            seconds = time.monotonic() - started
            if isinstance(error, UserError) and isinstance(error.__cause__, ModuleNotFoundError):
                return cls(part, name, "skipped", str(error), seconds)
            traceback.print_exc()
            return cls(part, name, "FAILED", f"{type(error).__name__}: {first_line(error)}", seconds)
        return cls(part, name, "ok", found, time.monotonic() - started)

    @property
    def row(self) -> list[str]:
        return [self.check, self.result, self.finding]


def methods(device: str, folder: Path) -> Checks:
    """Check that the CPU repeats each method's predictions. Training would differ, as a GPU draws other numbers."""

    def check(overrides: str) -> str:
        run = apart(f"{overrides} {SHORT} device={device}", folder)
        run.result()
        model = load_model(run.folder.path, "cpu")
        stored = run.folder.predictions()
        if model.ensemble.reads_labels:
            return "trained; an oracle cannot predict"
        data = run.config.dataset.prepare(run.corpus, run.config.seed, torch.device("cpu"))
        test_rows = data.splits["test"].rows
        test_examples = data.raw.take(test_rows).values
        found = model.predict(test_examples)
        answer = model.task.arrays[0]  # This names the ensemble's own answer, such as "probs".
        return within(found[answer], stored[answer], TOLERANCE)

    for name, target in targets("method").items():
        method = locate(target, Method)
        for kind in TINY:
            if kind not in method.kinds:
                continue
            if method.tasks == {"regression"}:
                data = NUMBERS
            else:
                data = ON_ANOTHER_BACKBONE.get((name, kind), TINY[kind])
            yield f"{name}, {kind}", partial(check, f"{data} method={name}")


def speed(device: str, folder: Path) -> Checks:
    def sane() -> str:
        on_gpu = device != "cpu"
        run = run_of(f"{SANE_ON_CIFAR} device={device} compile={on_gpu}")
        if on_gpu:
            seconds = step_time(run, steps=100, warm_up=10).seconds
        else:
            seconds = step_time(run, steps=1, warm_up=1).seconds
        recipe = run.config.train
        steps_per_epoch = math.ceil(CIFAR_TRAINING_IMAGES / recipe.batch_size)
        whole = seconds * recipe.epochs * steps_per_epoch
        return f"{recipe.batch_size / seconds:,.0f} images/s; {duration(whole)} for 200 epochs, without validation"

    yield "SANE, ResNet-18, K=3, on CIFAR", sane


def projections(device: str, folder: Path) -> Checks:
    """Estimate how long each of the papers' tables of scores would take on this device."""
    run_seconds: dict[str, float] = {}

    def table(name: str) -> str:
        request = Request(load_budget("paper"), [load_table(name)], [f"device={device}"])
        seconds = 0.0
        for key, wanted in request.wanted.items():
            if key not in run_seconds:
                run_seconds[key] = PlannedCell(request.engine_cell(wanted)).run_seconds
            seconds += run_seconds[key] * len(wanted.seeds) * wanted.trainings
        return f"roughly {duration(seconds)} on its own, uncompiled"

    for name in table_names():
        if load_table(name).kind == "scores":
            yield name, partial(table, name)


PARTS = {
    part.__name__: part
    for part in (switches, fast_paths, resuming, sweeps, methods, reuse, commands, speed, projections, failed_capture)
}
