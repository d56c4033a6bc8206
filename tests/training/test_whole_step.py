"""The whole step as one graph, against the plain loop."""

from unittest import mock

import numpy as np
import pytest
import torch
import torch._inductor
from torch import nn

from ensembles.methods.single import MemberLoss
from ensembles.training import acceleration, graphs, updates, whole_step
from ensembles.training.acceleration import Acceleration
from ensembles.training.batches import Batches
from ensembles.training.recipe import Recipe
from ensembles.training.whole_step import WholeStep
from tests.support import TINY, interrupt, run
from tests.training.test_fast_paths import CPU, CUDA, GLU, assert_same_training, history, weights

MPS = torch.device("mps")
SHORT = f"{GLU} method=deep_ensemble backbone.depth=2 train.epochs=2"
NUMBERS = "dataset=yacht dataset.stand_in=true K=2 train.epochs=2 dataset.valid_share=0.2"
GAVE_UP = "Going on without compiling"


@pytest.fixture
def compilations(monkeypatch):
    """Run each recorded graph as it is, in place of compiling it, which would take half a minute."""
    recorded = []
    monkeypatch.setattr(whole_step, "GRAPHS", {})
    monkeypatch.setattr(torch._inductor, "compile", lambda graph, *_: recorded.append(graph) or graph)
    return recorded


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "momentum": 0.0},
        {"optimizer": "sgd", "nesterov": False, "final_momentum": 0.5, "momentum_epochs": 3},
        {"optimizer": "sgd"},
        {"optimizer": "adam"},
        {"optimizer": "adamw"},
    ],
)
def test_updates_are_those_of_torchs_optimisers(settings):
    recipe = Recipe(epochs=6, batch_size=2, lr=0.1, select="last", weight_decay=0.3, schedule="cosine", **settings)
    gradients = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))
    ours, theirs = (nn.Parameter(torch.arange(4.0)) for _ in range(2))
    for parameter in (ours, theirs):
        optimizer = recipe.build_optimizer([parameter], fused=False)
        for step, gradient in enumerate(gradients):
            optimizer.param_groups[0].update(recipe.settings(step, 1))
            if parameter is ours and step:
                with torch.no_grad():
                    updates.update(optimizer, parameter, gradient, torch.tensor(updates.rates(optimizer, step)))
            else:
                parameter.grad = gradient.clone()
                optimizer.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    "overrides",
    [
        f"{SHORT} train.optimizer=sgd train.clip=0.5 train.schedule=cosine train.averaging=0.2",
        f"{SHORT} method=sane loss=full_step train.optimizer=sgd train.clip=0.5 train.class_weight=balanced",
        f"{SHORT} method=tabm backbone.block=relu",
        f"{SHORT} method=single train.optimizer=adamw",
        f"{NUMBERS} method=deep_ensemble backbone.embedding=3",
        f"{NUMBERS} method=sane",
        f"{NUMBERS} method=tabm backbone.embedding=3 backbone.width=8",
    ],
)
def test_a_recorded_step_trains_as_the_plain_loop_does(overrides, compilations, tmp_path, capsys):
    assert_same_training(tmp_path, overrides, fast="compile=true", atol=2e-3)
    assert len(compilations) == 1 and GAVE_UP not in capsys.readouterr().err


def test_runs_share_a_graph_unless_a_setting_in_it_differs(compilations, tmp_path, capsys):
    def graphs_after(overrides):
        run(f"{SHORT} train.epochs=1 compile=true runs_dir={tmp_path}", overrides).result()
        return len(compilations)

    changes = ("seed=0", "seed=1 train.lr=0.02", "train.label_smoothing=1e-4", "train.weight_decay=1e-7")
    assert [graphs_after(change) for change in changes] == [1, 1, 2, 3]
    assert GAVE_UP not in capsys.readouterr().err


@pytest.mark.parametrize("begun_whole", [True, False])
def test_a_resumed_run_keeps_to_its_first_choice_bit_for_bit(begun_whole, compilations, tmp_path, monkeypatch):
    whole, cut = (run(f"{SHORT} runs_dir={tmp_path / name}") for name in ("whole", "cut"))
    monkeypatch.setattr(Acceleration, "compiles_whole", lambda *_: begun_whole)
    whole.result()
    interrupt(cut, 5, monkeypatch)
    monkeypatch.setattr(Acceleration, "compiles_whole", lambda *_: not begun_whole)
    cut.result()
    np.testing.assert_equal(weights(cut), weights(whole))
    assert history(cut) == history(whole) and len(compilations) == begun_whole


def test_a_run_begun_as_a_graph_can_go_on_without_one(compilations, tmp_path, monkeypatch):
    interrupt(run(SHORT, f"compile=true runs_dir={tmp_path / '0'}"), 6, monkeypatch)
    assert_same_training(tmp_path, SHORT, fast="compile=false")


def no_compiler(*_):
    raise RuntimeError("No working C++ compiler found")


@pytest.mark.parametrize(
    ("owner", "name", "broken", "reason"),
    [
        (torch._inductor, "compile", no_compiler, "No working C++ compiler"),
        (updates, "rates", lambda optimizer, step: (1e-12, 1.0, 1.0), "differ in the weights"),
        (updates, "update", lambda optimizer, p, gradient, rates: p.add_(torch.nan), "differ in the weights"),
    ],
)
def test_a_graph_that_fails_or_strays_leaves_no_trace(
    owner, name, broken, reason, compilations, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(owner, name, broken)
    tried, eager = (run(SHORT, f"compile={each} runs_dir={tmp_path / str(each)}") for each in (True, False))
    assert tried.result()["metrics"] == eager.result()["metrics"]
    np.testing.assert_equal(weights(tried), weights(eager))
    errors = capsys.readouterr().err
    assert errors.count(GAVE_UP) == 1 and reason in errors


def test_a_failure_in_a_compiled_backward_pass_costs_no_run(tmp_path, monkeypatch, capsys):
    def failing_backward(forward, **_):
        def compiled(*arguments):
            scores = forward(*arguments)
            scores.register_hook(no_compiler)
            return scores

        return compiled

    monkeypatch.setattr(torch, "compile", failing_backward)
    overrides = f"{TINY['image']} method=single train.epochs=1"
    tried, eager = (run(overrides, f"compile={each} runs_dir={tmp_path / str(each)}") for each in (True, False))
    assert tried.result()["metrics"] == eager.result()["metrics"]
    np.testing.assert_equal(weights(tried), weights(eager))
    assert capsys.readouterr().err.count(GAVE_UP) == 1


def test_a_gate_is_compiled_beside_its_stacked_members(tmp_path, monkeypatch):
    owners = []
    monkeypatch.setattr(torch, "compile", lambda forward, **_: owners.append(forward.__self__) or forward)
    run(f"{SHORT} method=moe compile=true runs_dir={tmp_path}").result()
    assert [type(owner).__name__ for owner in owners] == ["StackedMlp", "MlpNetwork"]


def test_a_users_own_loss_is_not_recorded(compilations, tmp_path, monkeypatch):
    monkeypatch.setattr("ensembles.methods.single.MemberLoss", type("Mine", (MemberLoss,), {"__module__": "mine"}))
    monkeypatch.setattr(torch, "compile", lambda forward, **_: forward)
    run(f"{SHORT} method=single compile=true runs_dir={tmp_path}").result()
    assert not compilations


@pytest.mark.parametrize(
    ("device", "steps", "runs", "chosen"),
    [
        (CPU, 3_000, 1, False),
        (CPU, 3_000, 20, True),
        (CPU, 10**5, 1, True),
        (CUDA, 3_000, 5, True),
        (MPS, 10**6, 1, False),
    ],
)
def test_it_is_chosen_when_the_run_or_the_sweep_repays_it(device, steps, runs, chosen, monkeypatch):
    monkeypatch.setattr(acceleration, "_has_triton", lambda device: True)
    assert Acceleration(compile="auto", sweep_runs=runs).compiles_whole(device, steps) == chosen


def test_a_replay_reads_new_inputs_and_keeps_earlier_outputs(monkeypatch):
    """CUDA is mocked: a replay repeats the captured call on the same tensors, and writes to the same output."""
    calls, cuda = [], mock.MagicMock()

    def double(x):
        calls.append((x, 2 * x))
        return calls[-1][1]

    cuda.CUDAGraph.return_value.replay = lambda: calls[-1][1].copy_(2 * calls[-1][0])
    monkeypatch.setattr(torch, "cuda", cuda)
    replay = graphs.replayed(double, [torch.zeros(1)])
    assert [each.item() for each in [replay(torch.tensor([1.0])), replay(torch.tensor([5.0]))]] == [2, 10]
    assert len(calls) == 2


def test_a_batch_of_another_size_takes_the_plain_step(compilations, tmp_path, monkeypatch):
    chosen, sizes, step = Batches.chosen, [], WholeStep.__call__
    monkeypatch.setattr(Batches, "chosen", lambda self, number: chosen(self, number)[: 9 if number == 5 else None])
    monkeypatch.setattr(WholeStep, "__call__", lambda *given: sizes.append(len(given[1].labels)) or step(*given))
    assert_same_training(tmp_path, f"{TINY['table']} method=single train.epochs=2", fast="compile=true")
    assert set(sizes) == {16}
