"""What tests share."""

import copy
import hashlib
import json
import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.choices import targets
from ensembles.core.component import locate
from ensembles.methods.base import Method
from ensembles.run import Run
from ensembles.training.state import State
from ensembles.training.trainer import Trainer

ROOT = Path(__file__).parent.parent

TINY = {
    "table": "dataset=checkerboard dataset.limit=64 train.batch_size=16",
    "image": "dataset=digits backbone=resnet20 backbone.widths=[4,8] backbone.blocks=1 dataset.padding=1 "
    "dataset.limit=48 train.batch_size=16",
    "text": "dataset=toy_text dataset.limit=48 train.batch_size=16",
    "tags": "dataset=toy_tags dataset.limit=48 train.batch_size=16",
}
"""Overrides for a run of a few steps per epoch on each kind of data."""

_compose = cache(compose)


def config(*overrides):
    """A checked config. Each argument may hold several overrides, separated by spaces."""
    words = " ".join(("device=cpu", *overrides)).split()
    paths = dict(word.split("=", 1) for word in words if word.startswith(("runs_dir=", "data_dir=")))
    rest = tuple(word for word in words if not word.startswith(("runs_dir=", "data_dir=")))
    return parse_config(copy.deepcopy(_compose(rest)) | paths)


def methods_for(kind, neural=False, task="classification"):
    """The shipped methods that support TINY[kind]; with `neural`, only those that use our training loop."""
    classes = {name: locate(target, Method) for name, target in targets("method").items()}
    del classes["blend"]  # It is made of other runs, and has tests of its own.
    if kind == "image":
        del classes["tabm"]  # It takes images through the MLP only.
    if kind in ("text", "tags"):
        del classes["mc_dropout"]  # It takes sequences through backbone=hf only.
    suitable = {name: method for name, method in classes.items() if kind in method.kinds and task in method.tasks}
    return [name for name, method in suitable.items() if method.neural or not neural]


def run(*overrides):
    return Run.of(config(*overrides))


def prepared(*overrides):
    """A run's method, its untrained ensemble and its `Training`, which writes no file."""
    job = run(*overrides)
    ready = job.prepare(Trainer(job.resources.device))
    return job.config.method, ready.ensemble, ready.training


def rewrite(folder, name, content):
    """Put other JSON into a run's file, as the run's author could: with its checksum in the record."""
    (folder / name).write_text(json.dumps(content))
    record = json.loads((folder / "record.json").read_text())
    if name in record["checksums"]:
        record["checksums"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        (folder / "record.json").write_text(json.dumps(record))


def interrupt(job, after, monkeypatch):
    """Press Ctrl-C during this process's step number `after`."""
    step, count = State.step, iter(range(1, 10**6))

    def counted(state):
        step(state)
        if next(count) == after:
            signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(State, "step", counted)
        job.result()
    signal.signal(signal.SIGINT, handler)
    assert job.folder.record() is None


def real_data(folder):
    """The data folder, if it holds `folder`. Otherwise the test is skipped."""
    root = Path(os.environ.get("ENSEMBLES_DATA", ROOT / "data")).resolve()
    if not (root / folder).exists():
        pytest.skip(f"needs {folder} under ENSEMBLES_DATA")
    return root


def command_line(*arguments):
    return [sys.executable, str(ROOT / "train.py"), *" ".join(arguments).split()]


def train_py(*arguments, cwd, **environment):
    """Run train.py in a new process."""
    return subprocess.run(
        command_line(*arguments), cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
