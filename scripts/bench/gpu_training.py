"""The GPU check's tests of training: fast paths against the plain one, resuming, and sweeps in several processes."""

import io
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench.harness import run_of
from ensembles.core.errors import require
from ensembles.run import Run
from ensembles.training.state import State

Checks = Iterator[tuple[str, Callable[[], str]]]
"""Named checks. Each returns what it found, or raises an error."""

BOARD = "dataset=checkerboard backbone.width=32 backbone.depth=2 train.epochs=5"
DIGITS = "dataset=digits K=2 train.epochs=3 train.schedule=constant train.select=last"
TEXT = "K=2 train.epochs=3 train.select=last"
COMPILED = "precision=float32 compile=true"
HALF = "precision=bfloat16 compile=false"
WORKLOADS = {
    "deep ensemble, table": (f"{BOARD} method=deep_ensemble", [COMPILED]),
    "SANE, table": (f"{BOARD} method=sane train.clip=1", [COMPILED]),
    "TabM, table": (f"{BOARD} method=tabm K=4 backbone.width=64 train.epochs=12", [COMPILED]),
    "SANE, images": (
        f"{DIGITS} method=sane backbone=resnet6 train.batch_size=32 train.lr=0.02",
        [HALF, "precision=bfloat16 compile=true"],
    ),
    "SingleEns, texts": (f"dataset=toy_text method=single_ens {TEXT}", [HALF]),
    "single model, tags": (f"dataset=toy_tags method=single {TEXT}", [HALF]),
}
"""Runs that learn within seconds, and the fast paths that each is trained with, besides the default one."""
LEARNED = 0.8
"""A run has learned if its test NLL is at most this share of that of guessing the classes by their frequencies."""
FOLLOWS = 0.15
"""A run follows the plain one if their probabilities differ by at most this share of what the plain run has learned.

What it has learned is the distance of its probabilities from a guess.
"""
RESUMED = [("SANE, table", "plain=true", 0), ("SANE, table", COMPILED, FOLLOWS), ("SANE, images", HALF, FOLLOWS)]
"""The workloads that are stopped and resumed, each with its path and with how far it may then stray."""
STOP_AFTER = 25
"""Ctrl-C comes after this many steps."""


def apart(overrides: str, folder: Path) -> Run:
    """A run in a folder of its own, since the device and the fast paths are no part of a run's identity."""
    runs_dir = Path(tempfile.mkdtemp(dir=folder))
    return run_of(f"{overrides} runs_dir='{runs_dir.as_posix()}'")


def last_line(messages: str) -> str:
    """Where a command that has failed says why."""
    _, _, line = messages.strip().rpartition("\n")
    return line


@dataclass(frozen=True)
class Outcome:
    probs: np.ndarray
    """[N, C], for test examples or their tokens."""
    labels: np.ndarray

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        """Train the run. Giving up on compiling counts as a failure here."""
        with redirect_stderr(io.StringIO()) as messages:
            run.result()
        for line in messages.getvalue().splitlines():
            assert "without compiling" not in line, line
        stored = run.folder.predictions()
        return cls(stored["probs"], stored["labels"])

    @property
    def guess(self) -> np.ndarray:
        """Each class's share of the labels, [C]."""
        return np.bincount(self.labels, minlength=self.probs.shape[1]) / len(self.labels)

    def learned(self) -> str:
        true_probs = self.probs[np.arange(len(self.labels)), self.labels]
        nll = -np.log(true_probs + 1e-12).mean()
        guessed = -np.log(self.guess[self.labels]).mean()
        assert nll <= LEARNED * guessed, f"it has not learned: NLL {nll:.3f}, and {guessed:.3f} by guessing"
        return f"NLL {nll:.3f}, and {guessed:.3f} by guessing"

    def follows(self, plain: "Outcome", tolerance: float) -> str:
        learned = self.learned()
        from_plain = np.abs(self.probs - plain.probs).mean()
        plain_from_guess = np.abs(plain.probs - plain.guess).mean()
        gap = from_plain / plain_from_guess
        assert gap <= tolerance, f"it strays from the other run by {gap:.2g} of what that has learned"
        return f"{learned}; within {gap:.1g} of the other run"


@cache
def _outcome(overrides: str, folder: Path) -> Outcome:
    return Outcome.of(apart(overrides, folder))


def fast_paths(device: str, folder: Path) -> Checks:
    """Check that each fast path learns, and learns what plain training does."""

    def check(overrides: str, how: str, reference: str, tolerance: float) -> str:
        tried = Outcome.of(apart(f"{overrides} device={device} {how}", folder))
        plain = _outcome(f"{overrides} device={reference} plain=true", folder)
        return tried.follows(plain, tolerance)

    for name, (overrides, paths) in WORKLOADS.items():
        yield f"{name}: plain twice", partial(check, overrides, "plain=true", reference=device, tolerance=0)
        if name.startswith(("deep", "SANE")):  # The others use dropout, for which a GPU draws other numbers.
            against_cpu = partial(check, overrides, "plain=true", reference="cpu", tolerance=FOLLOWS)
            yield f"{name}: plain against the CPU's", against_cpu
        for how in ("", *paths):
            against_plain = partial(check, overrides, how, reference=device, tolerance=FOLLOWS)
            yield f"{name}: {how or 'the default path'}", against_plain


def resuming(device: str, folder: Path) -> Checks:
    """Check that a run which Ctrl-C has stopped goes on from its checkpoint to the result of an undisturbed one."""
    step = State.step

    def check(overrides: str, tolerance: float) -> str:
        run = apart(overrides, folder)
        steps_made = []

        def counted(state: State) -> None:
            step(state)
            steps_made.append(state.tally.steps)
            if len(steps_made) == STOP_AFTER:
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in a shell's background ignores Ctrl-C.
        with patch.object(State, "step", counted):
            with suppress(KeyboardInterrupt):
                Outcome.of(run)
            assert run.folder.record() is None, "the run did not stop"
            resumed = Outcome.of(run)
        next_step = steps_made[STOP_AFTER]
        assert next_step == STOP_AFTER + 1, f"the run went on with step {next_step}, and not with step {STOP_AFTER + 1}"
        return resumed.follows(_outcome(overrides, folder), tolerance)

    for name, how, tolerance in RESUMED:
        overrides, _ = WORKLOADS[name]
        yield f"resuming {name}: {how}", partial(check, f"{overrides} device={device} {how}", tolerance)


def sweeps(device: str, folder: Path) -> Checks:
    """Check that joblib's workers train on the device, under `reproduce`, which times steps there first."""

    def check() -> str:
        require("hydra_plugins.hydra_joblib_launcher", "joblib")
        home = Path(tempfile.mkdtemp(dir=folder))
        cells = ["--budget", "paper", "--tables", "sane_figure1", "--only", "method=sane", "--seeds", "2"]
        places = ["--results", str(home / "results"), f"runs_dir='{(home / 'runs').as_posix()}'"]
        device_type, _, _ = device.partition(":")
        where = ["launcher=joblib", "jobs_per_gpu=2", f"device={device_type}"]
        command = [sys.executable, "-m", "ensembles", "reproduce", *cells, *places, *where]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, last_line(done.stderr)
        records = [json.loads(path.read_text()) for path in home.glob("runs/*/record.json")]
        used = [record["environment"]["device"] for record in records]
        assert len(used) >= 2 and all(name.startswith(device_type) for name in used), f"runs used {used}"
        return f"{len(used)} runs on {', '.join(sorted(set(used)))}"

    yield "a sweep under joblib", check
