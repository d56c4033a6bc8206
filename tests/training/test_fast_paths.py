"""Every fast path against the plain loop."""

import copy
import json

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

from ensembles.core.errors import UserError
from ensembles.core.examples import Stored
from ensembles.tasks.crf import Crf
from ensembles.training import acceleration
from ensembles.training.acceleration import Acceleration, choose_precision, compiled
from ensembles.training.updates import clip
from tests.support import TINY, config, interrupt, prepared, run

CPU, CUDA = torch.device("cpu"), torch.device("cuda:0")
GLU = f"{TINY['table']} K=3 backbone.block=glu backbone.depth=3 backbone.width=6"


def weights(job):
    return safetensors.numpy.load_file(job.folder.path / "model.safetensors")


def history(job):
    rows = map(json.loads, (job.folder.path / "history.jsonl").read_text().splitlines())
    return {(row["stage"], row["epoch"]): (row["train_loss"], row["valid"]["nll"]) for row in rows}


def assert_same_training(tmp_path, overrides, fast="", atol=2e-4):
    quick, plain = (run(overrides, f"{how} runs_dir={tmp_path / str(i)}") for i, how in enumerate((fast, "plain=true")))
    costs = quick.result()["cost"], plain.result()["cost"]
    assert quick.id == plain.id and costs[0]["stages"] == costs[1]["stages"]
    torch.testing.assert_close(history(quick), history(plain), atol=atol, rtol=0)
    torch.testing.assert_close(weights(quick), weights(plain), atol=atol, rtol=0)  # With BatchNorm's statistics.
    return costs


@pytest.mark.parametrize("block", ["glu", "relu"])
def test_stacked_members_have_the_loops_outputs_gradients_and_statistics(block):
    _, ensemble, training = prepared(GLU, f"method=deep_ensemble backbone.block={block}")
    loop, batch = copy.deepcopy(ensemble), training.train.batch(np.arange(16))
    expected = loop.losses(loop.logits(batch.inputs), batch)
    (expected * torch.arange(1, 4)).sum().backward()
    with ensemble.stacked():
        found = ensemble.losses(ensemble.logits(batch.inputs), batch)
        (found * torch.arange(1, 4)).sum().backward()
        for k, member in enumerate(loop.members):
            gradients = [parameter.grad.view(3, -1)[k] for parameter in ensemble.stack.parameters()]
            torch.testing.assert_close(gradients, [p.grad.flatten() for p in member.parameters()], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(ensemble.eval()(batch.inputs).probs, loop.eval()(batch.inputs).probs)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(ensemble.state_dict(), loop.state_dict())


def test_stacked_members_are_clipped_one_by_one():
    stacked = [nn.Parameter(torch.zeros(2, 1, 1)), nn.Parameter(torch.zeros(2, 1))]
    stacked[0].grad, stacked[1].grad = torch.tensor([[[3.0]], [[0.3]]]), torch.tensor([[4.0], [0.4]])
    clip(stacked, 1.0, members=2)
    assert [p.grad.flatten().tolist() for p in stacked] == [pytest.approx([0.6, 0.3]), pytest.approx([0.8, 0.4])]


def test_a_stacked_deep_ensemble_keeps_each_members_order_clipping_checkpoint_and_stop(tmp_path):
    recipe = "train.optimizer=sgd train.lr=0.3 train.clip=0.5 train.patience=2 method.sampling=bootstrap"
    stacked, loop = assert_same_training(tmp_path, f"{GLU} method=deep_ensemble {recipe}")
    assert len({stage["steps"] for stage in stacked["stages"]}) > 1
    assert stacked["flops"] == loop["flops"]


@pytest.mark.parametrize("method", ["sane", "moe", "diversity_loss", "oracle_specialists", "dive2"])
def test_stacked_members_train_jointly_as_in_the_loop(method, tmp_path):
    assert_same_training(tmp_path, f"{GLU} method={method} train.optimizer=sgd train.clip=0.5 train.epochs=2")


@pytest.mark.parametrize("method", ["deep_ensemble", "sane"])
def test_stacked_members_resume_bit_for_bit(method, tmp_path, monkeypatch):
    overrides = f"{GLU} method={method} train.epochs=8 train.lr=0.1 train.patience=2"
    whole, cut = (run(overrides, f"runs_dir={tmp_path / name}") for name in ("whole", "cut"))
    interrupt(cut, max(stage["steps"] for stage in whole.result()["cost"]["stages"]) - 2, monkeypatch)
    cut.result()
    np.testing.assert_equal(weights(cut), weights(whole))
    assert history(cut) == history(whole)


def test_a_run_begun_on_the_fast_path_starts_again_as_a_plain_one(tmp_path, monkeypatch):
    overrides = f"{GLU} method=sane train.epochs=2"
    interrupt(run(overrides, f"runs_dir={tmp_path / 'cut'}"), 3, monkeypatch)
    whole, cut = (run(overrides, f"plain=true runs_dir={tmp_path / name}") for name in ("whole", "cut"))
    assert cut.result()["metrics"] == whole.result()["metrics"]
    np.testing.assert_equal(weights(cut), weights(whole))


def test_channels_last_and_fused_optimisers_change_nothing(tmp_path):
    assert_same_training(tmp_path, f"{TINY['image']} method=single train.epochs=1 train.clip=1")


@pytest.mark.parametrize("overrides", [f"{TINY['image']} method=sane", f"{TINY['tags']} method=single_ens"])
def test_bfloat16_is_another_run_near_float32_with_float32_weights(overrides, train):
    half, full = (train(overrides, f"K=2 train.epochs=1 precision={name}") for name in ("bfloat16", "float32"))
    assert half.id != full.id and half.folder.record()["environment"]["precision"] == "bfloat16"
    assert {array.dtype.name for array in weights(half).values()} <= {"float32", "int64"}
    assert 0 < np.abs(half.folder.predictions()["probs"] - full.folder.predictions()["probs"]).max() < 0.05


def test_the_crfs_loss_stays_in_float32_under_autocast():
    crf, scores, inputs = Crf(("O", "S-X")), torch.randn(2, 5, 2), {"mask": torch.ones(2, 5, dtype=torch.bool)}
    nn.init.normal_(crf.transitions)
    with Acceleration("bfloat16").autocast(CPU):
        found = crf.loss(scores, torch.zeros(2, 5, dtype=torch.long), inputs)
    assert torch.equal(found, crf.loss(scores, torch.zeros(2, 5, dtype=torch.long), inputs))


@pytest.mark.parametrize(
    ("major", "suits", "chosen"), [(9, True, "bfloat16"), (9, False, "float32"), (7, True, "float32")]
)
def test_bfloat16_is_chosen_where_the_card_and_the_network_suit_it(major, suits, chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    assert choose_precision("auto", CUDA, suits) == chosen
    assert choose_precision("auto", CPU, suits) == "float32"


def test_impossible_precisions_are_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 0))
    with pytest.raises(UserError, match="not supported"):
        choose_precision("bfloat16", CUDA, True)
    with pytest.raises(UserError, match="plain=true means float32"):
        config("plain=true precision=bfloat16")


def test_only_long_runs_on_a_gpu_are_compiled(monkeypatch):
    monkeypatch.setattr(acceleration, "_has_triton", lambda device: True)
    cases = [(CUDA, 200_000), (CUDA, 500), (CPU, 200_000)]
    assert [Acceleration(compile="auto").compiles(*case) for case in cases] == [True, False, False]


def test_a_compiler_that_fails_costs_no_run(monkeypatch, capsys):
    def broken(graph, inputs):
        raise RuntimeError("no C compiler")

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: real(function, backend=broken))
    layer, x = nn.Linear(2, 2), torch.ones(1, 2)
    with compiled([layer], replay=False):
        assert torch.equal(layer(x), x @ layer.weight.T + layer.bias)
    assert "Going on without compiling" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [f"{GLU} method=deep_ensemble", f"{TINY['image']} method=deep_ensemble K=2"])
def test_compiled_steps_train_as_the_loop_does_and_resume_exactly(overrides, tmp_path, monkeypatch, capsys):
    overrides += " train.epochs=2 train.optimizer=sgd train.clip=0.5"
    assert_same_training(tmp_path, overrides, fast="compile=true", atol=2e-3)
    errors = capsys.readouterr().err
    assert "Compiling the training step" in errors and "Going on without" not in errors
    whole, cut = (run(overrides, f"compile=true runs_dir={tmp_path / name}") for name in ("0", "cut"))
    interrupt(cut, 4, monkeypatch)
    cut.result()
    np.testing.assert_equal(weights(cut), weights(whole))


def test_data_that_does_not_fit_is_streamed(monkeypatch):
    monkeypatch.setattr("ensembles.core.examples.fits", lambda values, device: False)
    stored = Stored(torch.arange(12).view(6, 2), torch.device("meta"))
    batch = stored[np.array([4, 1, 0])]
    assert (stored.values.device, batch.device.type, batch.shape) == (CPU, "meta", (3, 2))
