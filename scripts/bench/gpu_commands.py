"""The GPU check's tests of all that surrounds training: the commands, runs that build on others, torch's switches."""

import io
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import ensembles
from bench.gpu_training import BOARD, Checks, apart, last_line
from bench.harness import run_of
from ensembles.commands import compare, evaluate, export, predict
from ensembles.config.overrides import setting
from ensembles.core.errors import require
from ensembles.serving.model import load_model
from ensembles.store.runs import RunFolder
from ensembles.training import graphs, whole_step
from ensembles.training.devices import resolve_device

SHORT_BOARD = "dataset=checkerboard dataset.limit=64 backbone.width=16 train.epochs=1"
CNN = "dataset=digits dataset.limit=64 backbone=resnet20 backbone.blocks=1 method=single train.epochs=1"
ROUNDING = 2e-5
"""How far float32 probabilities may differ between devices. TF32's products are off by about 1e-3 of their size."""


def within(first: np.ndarray, second: np.ndarray, tolerance: float) -> str:
    gap = float(np.abs(first - second).max())
    if not gap <= tolerance:  # Unlike `gap > tolerance`, this also holds for NaN.
        raise AssertionError(f"predictions differ by {gap:.2g}, more than {tolerance:g}")
    return f"predictions within {gap:.1g}"


def _call(command: Callable[[Sequence[str]], int], *arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        code = command([str(argument) for argument in arguments])
    assert code == 0, last_line(messages.getvalue())


def commands(device: str, folder: Path) -> Checks:
    """Compare some methods with a blend among them, and put the blend to use."""
    home = Path(tempfile.mkdtemp(dir=folder))
    board = [*SHORT_BOARD.split(), "K=2", "seed=0", f"device={device}", setting("runs_dir", str(home / "runs"))]
    coordinates = np.random.default_rng(0).uniform(0, 4, size=(20, 2))
    points = pd.DataFrame(coordinates, columns=["x", "y"])
    points.to_csv(home / "points.csv", index=False)

    @cache
    def blend() -> Path:
        _call(compare.command, *board, "method=single,sane,blend", "--out", home / "report")
        (found,) = (home / "runs").glob("checkerboard-blend-*")
        return found

    def comparing() -> str:
        record = RunFolder(blend()).finished()
        used = record["environment"]["device"]
        assert used == torch.device(device).type, f"the blend was made on {used}"
        rows = pd.read_csv(home / "report" / "leaderboard.csv")
        assert len(rows) >= 3, f"the leaderboard has {len(rows)} rows"
        return f"a leaderboard of {len(rows)} rows"

    def predicting() -> str:
        probs = []
        for number, where in enumerate((device, "cpu")):
            out = home / f"predicted{number}.csv"
            _call(predict.command, blend(), home / "points.csv", "--device", where, "--out", out)
            class_columns = pd.read_csv(out).filter(regex="^p_")
            probs.append(class_columns.to_numpy())
        on_device, on_cpu = probs
        return within(on_device, on_cpu, ROUNDING)

    def evaluating() -> str:
        _call(evaluate.command, blend(), "--device", device, "--out", home / "evaluation")
        assert any((home / "evaluation").glob("*.html")), "there is no page"
        return "a report"

    def exporting() -> str:
        """Each export compares its own outputs with the model's."""
        require("onnxruntime", "export")
        _call(export.command, blend(), "--out", home / "stored.onnx")
        ensembles.load(blend(), device).export(home / "loaded.onnx")
        assert (home / "stored.onnx").exists() and (home / "loaded.onnx").exists()
        return "from the run's folder, and from a model on the device"

    yield "compare, with a blend", comparing
    yield "predict", predicting
    yield "evaluate", evaluating
    yield "export", exporting


def reuse(device: str, folder: Path) -> Checks:
    """Check the methods that take their first member from the single model's finished run."""

    def check(method: str) -> str:
        runs_dir = Path(tempfile.mkdtemp(dir=folder)).as_posix()
        common = f"{CNN} K=2 device={device} runs_dir='{runs_dir}'"
        with redirect_stderr(io.StringIO()) as messages:
            run_of(common).result()
            run_of(f"{common} method={method}").result()
        assert "Taking member0" in messages.getvalue(), "it trained the member again"
        return "it took a trained member"

    for method in ("meal", "deep_ensemble", "stacking"):
        yield f"{method} after single", partial(check, method)


def _switches() -> dict[str, object]:
    return {
        "cudnn.benchmark": torch.backends.cudnn.benchmark,
        "cudnn.allow_tf32": torch.backends.cudnn.allow_tf32,
        "matmul precision": torch.get_float32_matmul_precision(),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
    }


def switches(device: str, folder: Path) -> Checks:
    """Check the choice of a device, and that torch's switches neither reach our predictions nor are left changed."""

    def chosen() -> str:
        found = resolve_device("auto")
        assert device == "cpu" or found.type == torch.device(device).type, f"it takes {found}"
        return f"it takes {found}"

    def restored(how: str) -> str:
        before = _switches()
        apart(f"{CNN} device={device} {how}", folder).result()
        assert _switches() == before, f"{before} became {_switches()}"
        return "as they were"

    def full_float32() -> str:
        run = apart(f"{CNN} device={device}", folder)
        run.result()
        images = run.corpus.raw.values[:64]
        expected = load_model(run.folder.path, "cpu").predict(images)["probs"]
        before = torch.get_float32_matmul_precision()
        if device != "cpu":
            torch.set_float32_matmul_precision("high")
        try:
            found = load_model(run.folder.path, device).predict(images)["probs"]
        finally:
            torch.set_float32_matmul_precision(before)
        return within(found, expected, ROUNDING)

    yield "device=auto", chosen
    yield "torch's switches after training", partial(restored, "")
    yield "torch's switches after plain=true", partial(restored, "plain=true")
    yield "predictions in a program that allows TF32", full_float32


def failed_capture(device: str, folder: Path) -> Checks:
    """Check that a run goes on if CUDA refuses to capture its step. It comes last, as it may spoil the process."""

    def waiting(function: graphs.Function, examples: Sequence[Tensor]) -> graphs.Function:
        def read_back(*arguments: Tensor) -> Tensor:
            return function(*arguments).cpu()  # This waits for the device, which a capture forbids.

        return graphs.replayed(read_back, examples)

    def check() -> str:
        run = apart(f"{BOARD} method=single device={device} compile=true", folder)
        with patch.object(whole_step, "replayed", waiting), redirect_stderr(io.StringIO()) as messages:
            run.result()
        assert "without compiling" in messages.getvalue(), "the capture did not fail"
        plain = apart(f"{BOARD} method=single device={device} compile=false", folder)
        plain.result()
        return within(run.folder.predictions()["probs"], plain.folder.predictions()["probs"], ROUNDING)

    if device.startswith("cuda"):
        yield "a CUDA graph that cannot be captured", check
