"""A GPU that is listed but does not work, a CUDA graph that cannot be captured, and torch's switches."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from ensembles.core.errors import Diverged
from ensembles.methods.ensemble import Average
from ensembles.serving.model import load_model
from ensembles.training import acceleration, graphs, whole_step
from ensembles.training.acceleration import Acceleration
from ensembles.training.state import State
from tests.support import ROOT, TINY, run

TABLE = f"{TINY['table']} method=single train.epochs=2"


@pytest.fixture
def unusable_card(monkeypatch):
    """The driver lists a card, and torch then really fails to start it, since the tests hide all cards."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_auto_passes_over_a_card_that_does_not_work(unusable_card, command):
    code, _, errors = command("train", TABLE)
    assert code == 0 and "seed 0, on cpu" in errors
    assert errors.count("Going on without cuda:0, which does not work") == 1


def test_a_named_card_that_does_not_work_is_refused(unusable_card, command):
    code, _, errors = command("train", TABLE, "device=cuda")
    assert code == 1 and "device=cuda does not work (" in errors and "Traceback" not in errors


def test_auto_takes_a_card_that_works(gpu):
    assert run(TABLE, "device=auto").resources.device == gpu


def switches():
    cudnn = torch.backends.cudnn
    return {
        "tf32": "tf32" in (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) or cudnn.allow_tf32,
        "matmul": torch.get_float32_matmul_precision(),
        "benchmark": cudnn.benchmark,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
    }


@pytest.fixture
def users_switches():
    torch.set_float32_matmul_precision("high")
    yield {"tf32": True, "matmul": "high", "benchmark": False, "deterministic": False}
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("plain", [False, True])
def test_switches_are_ours_for_training_and_predicting_only(plain, gpu, users_switches, train, monkeypatch):
    seen, forward = [], Average.forward
    monkeypatch.setattr(Average, "forward", lambda *given: seen.append(switches()) or forward(*given))
    job = train(TABLE, f"device=cuda plain={plain}")
    assert seen[0] == {"tf32": False, "matmul": "highest", "benchmark": not plain, "deterministic": plain}
    assert switches() == users_switches

    seen.clear()
    load_model(job.folder.path, "cuda").predict(job.corpus.raw.values[:4])
    assert seen == [users_switches | {"tf32": False, "matmul": "highest"}]
    assert switches() == users_switches


def test_switches_are_restored_after_a_failure(gpu, users_switches, train):
    with pytest.raises(Diverged):
        train(TABLE, "device=cuda plain=true train.optimizer=sgd train.lr=1e30")
    assert switches() == users_switches


@pytest.mark.slow
def test_a_program_that_uses_torchs_newer_switches_keeps_them():
    """In a process of its own, since torch's older switches cannot be read any more afterwards."""
    code = """
import torch
from ensembles.core.numerics import full_float32
operations = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
for operation, precision in zip(operations, ("tf32", "ieee", "tf32")):
    operation.fp32_precision = precision
with full_float32(torch.device("cuda")):
    print(*(operation.fp32_precision for operation in operations), torch.backends.cudnn.allow_tf32)
print(*(operation.fp32_precision for operation in operations))
"""
    process = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert process.stdout.splitlines() == ["ieee ieee ieee False", "tf32 ieee tf32"], process.stderr


class Streams:
    """CUDA's streams, with a capture that fails at its end. As torch's does, it then stays on its own stream."""

    def __init__(self):
        self.current, self.captures = "default", 0

    def wait_stream(self, other):
        pass

    @contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def graph(self, graph, stream):
        self.current = stream
        self.captures += 1
        yield
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture")


@pytest.fixture
def streams(gpu, monkeypatch):
    """The step that would be compiled is run as it is written."""
    streams = Streams()
    for name in ("Stream", "current_stream", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, lambda: streams)
    monkeypatch.setattr(torch.cuda, "stream", streams.stream)
    monkeypatch.setattr(torch.cuda, "graph", streams.graph)
    monkeypatch.setattr(whole_step, "GRAPHS", {})
    monkeypatch.setattr(whole_step, "compile_graph", lambda step, *_: graphs.Graph(lambda *given: [step(*given)], []))
    return streams


def test_after_a_failed_capture_the_run_is_the_plain_steps(streams, tmp_path, capsys):
    failed, plain = (run(TABLE, f"device=cuda compile={how} runs_dir={tmp_path / how}") for how in ("true", "false"))
    failed.result()
    plain.result()
    assert "Going on without compiling, which failed: CUDA error" in capsys.readouterr().err
    assert streams.captures == 1 and streams.current == "default"
    np.testing.assert_equal(failed.folder.predictions(), plain.folder.predictions())


def test_by_default_a_compiled_step_is_not_captured(streams, train, monkeypatch):
    monkeypatch.setattr(Acceleration, "compiles_whole", lambda *_: True)
    whole, step = [], State.step
    monkeypatch.setattr(State, "step", lambda state: step(state) or whole.append(state.whole is not None))
    train(TABLE, "device=cuda")
    assert whole[-1] and streams.captures == 0


@pytest.mark.parametrize(("how", "captured"), [("auto", False), ("true", True)])
def test_nor_is_a_compiled_network(how, captured, gpu, train, monkeypatch):
    asked = []
    monkeypatch.setattr(Acceleration, "compiles", lambda *_: True)
    monkeypatch.setattr(
        acceleration, "_for_training", lambda network, options: asked.append(options) or network.forward
    )
    train(TINY["image"], f"method=single train.epochs=1 device=cuda compile={how}")
    assert [options["triton.cudagraphs"] for options in asked] == [captured]
