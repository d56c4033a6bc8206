import re
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import ensembles.training
from ensembles.core.choices import names
from ensembles.core.errors import Diverged, UserError
from ensembles.core.examples import Batch
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective, Stage
from ensembles.training.trainer import Trainer


class Slope(Objective):
    """Two numbers under constant gradients of -1 and -100, so that plain SGD's path is known."""

    def __init__(self, on_step=lambda step: 0):
        super().__init__()
        self.a, self.b, self.on_step = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1)), on_step

    def loss(self, batch, step):
        return -(self.a + 100 * self.b).sum() + (self.on_step(step) or 0)

    def groups(self, recipe):
        return [Group([self.a], recipe), Group([self.b], recipe)]


def fit(objective, scores=None, folder=None, seconds=np.inf, **settings):
    """Two steps per epoch. An epoch's validation accuracy is `scores[epoch - 1]`."""
    recipe = Recipe(
        **{"epochs": 3, "batch_size": 2, "lr": 1, "optimizer": "sgd", "momentum": 0, "select": "last"} | settings
    )
    batch = Batch({"x": torch.zeros(2, 1)}, torch.zeros(2), np.arange(2))
    scores = iter(scores or [0.5] * recipe.epochs)
    trainer = Trainer(torch.device("cpu"), folder, seconds)
    trainer.fit(Stage("stage", objective, recipe, lambda step: batch, 2, lambda: [{"accuracy": next(scores)}], (0,)))
    return trainer.tallies[0]


def test_the_best_epochs_weights_are_kept():
    tally = fit(objective := Slope(), [0.5, 0.9, 0.6], select="accuracy")
    assert (objective.a.item(), tally.parts[0]["best_step"], tally.steps) == (4, 4, 6)


def test_patience():
    assert fit(Slope(), [0.5, 0.9, 0.6, 0.7, 1.0], epochs=5, select="accuracy", patience=2).steps == 8


def test_every_group_follows_the_schedule():
    fit(objective := Slope(), epochs=2, schedule="step", milestones=(0.5,), decay=0.25)
    assert (objective.a.item(), objective.b.item()) == (2.5, 250)


def test_groups_are_clipped_separately():
    fit(objective := Slope(), clip=2)
    assert (objective.a.item(), objective.b.item()) == pytest.approx((6, 12))


def test_a_nan_loss_names_its_step():
    with pytest.raises(Diverged, match=r"nan at step 3 of stage stage\. Lower train\.lr"):
        fit(Slope(lambda step: float("nan") if step == 2 else 0))


def test_the_loop_names_no_method():
    source = "".join(path.read_text() for path in Path(ensembles.training.__file__).parent.glob("*.py")).lower()
    methods = set(names("method")) - {"single", "linear"}  # These two are ordinary words as well.
    assert [name for name in methods if re.search(rf"\b{name}\b", source)] == []


def crash_at(last):
    def on_step(step):
        if step == last:
            raise RuntimeError("power cut")

    return Slope(on_step)


def resumed_steps(folder, **settings):
    steps = []
    fit(objective := Slope(steps.append), folder=folder, **settings)
    assert objective.a.item() == 6
    return steps


def test_periodic_checkpoints_and_finished_stages(tmp_path):
    with pytest.raises(RuntimeError):
        fit(crash_at(3), folder=tmp_path, seconds=0)
    assert resumed_steps(tmp_path) == [3, 4, 5]
    assert resumed_steps(tmp_path) == []


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:900] + bytes([b[900] ^ 1]) + b[901:]])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(damage, tmp_path, capsys):
    with pytest.raises(RuntimeError):
        fit(crash_at(3), folder=tmp_path, seconds=0)
    latest = tmp_path / "stage.latest.pt"
    latest.write_bytes(damage(latest.read_bytes()))
    assert resumed_steps(tmp_path) == [2, 3, 4, 5]
    assert "is damaged; going back to the one before" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_explained_and_keeps_the_last_good_state(tmp_path, monkeypatch):
    monkeypatch.setattr("uuid.uuid4", lambda: SimpleNamespace(hex="0"))

    def fill_disk(step):
        if step == 3:
            (tmp_path / ".stage.latest.new.0.tmp").symlink_to("/dev/full")

    with pytest.raises(UserError, match="No space left on device"):
        fit(Slope(fill_disk), folder=tmp_path, seconds=0)
    assert resumed_steps(tmp_path) == [3, 4, 5]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
@pytest.mark.parametrize("exits", [True, False])
def test_a_signal_takes_a_checkpoint_and_then_reaches_its_own_handler(number, exits, tmp_path):
    calls = []

    def handler(*_):
        calls.append((tmp_path / "stage.latest.pt").exists())
        if exits:
            raise SystemExit

    objective = Slope(lambda step: signal.raise_signal(number) if step == 2 else None)
    before = signal.signal(number, handler)
    try:
        if exits:
            with pytest.raises(SystemExit):
                fit(objective, folder=tmp_path)
        else:
            fit(objective, folder=tmp_path)
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)
    assert calls == [True]
    assert resumed_steps(tmp_path) == ([3, 4, 5] if exits else [])
