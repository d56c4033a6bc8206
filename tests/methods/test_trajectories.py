"""Snapshot ensembles, FGE and SWA."""

import copy

import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.methods.shared.trajectory import ramp
from ensembles.methods.snapshot import cycle_ends, cyclic_cosine
from tests.support import TINY, config, prepared


def follow(*overrides):
    """Train, and return the ensemble with the live network's weights and rate after every step."""
    method, ensemble, training = prepared(*overrides)
    weights, rates, fit = {}, {}, training.trainer.fit

    def watched(stage):
        objective, after_step = stage.objective, stage.objective.after_step

        def note(steps):
            weights[steps], rates[steps - 1] = (
                copy.deepcopy(objective.member.state_dict()),
                objective.schedule(steps - 1),
            )
            after_step(steps)

        objective.after_step = note
        fit(stage)

    training.trainer.fit = watched
    method.fit(ensemble, training)
    return ensemble, weights, rates


def test_snapshot_rates():
    rates = [cyclic_cosine(step, cycle_ends(300, 3), 0.1) for step in (0, 25, 50, 100)]
    assert rates == pytest.approx([0.1, 0.0853553, 0.05, 0.1])


@pytest.mark.parametrize(("overrides", "steps"), [("", (14, 27, 40)), ("method.cycles=5", (24, 32, 40))])
def test_ten_epochs_give_three_snapshots_at_the_cost_of_one_model(overrides, steps):
    ensemble, weights, _ = follow(TINY["table"], "method=snapshot K=3 train.epochs=10", overrides)
    assert max(weights) == 40
    for member, step in zip(ensemble.members, steps, strict=True):
        torch.testing.assert_close(member.state_dict(), weights[step], rtol=0, atol=0)


@pytest.mark.parametrize("method", ["snapshot", "fge"])
def test_too_few_steps_are_refused(method):
    with pytest.raises(UserError, match="too few"):
        follow(TINY["table"], f"method={method} K=5 train.epochs=1")


def test_fge_timetable():
    table = config("method=fge method.cycle_epochs=2").method.timetable(steps=200 * 100, steps_per_epoch=100)
    assert [(dip - 16_000) / 100 for dip in table.dips()] == list(range(1, 40, 2))
    assert [0.1 * table.rate(16_000 + step) for step in (0, 50, 100)] == pytest.approx([0.05, 0.02525, 0.0005])
    assert [table.rate(100 * epoch + 7) for epoch in (0, 100, 140)] == pytest.approx([1, 1, 0.505])


def test_fge_shortens_its_cycles_and_collects_at_the_lowest_rate():
    ensemble, weights, rates = follow(TINY["table"], "method=fge K=3 train.epochs=15 train.lr=0.1")
    for member, step in zip(ensemble.members, (50, 54, 58), strict=True):
        torch.testing.assert_close(member.state_dict(), weights[step], rtol=0, atol=0)
        assert rates[step] == pytest.approx(0.0005)


def test_swa_schedule():
    assert config("method=swa").method.first_epoch(200) == 161
    assert 0.1 * ramp(100 / 161, final=0.5) == pytest.approx(0.0848602, abs=1e-7)


def test_swa_is_the_mean_of_the_last_epochs_with_fresh_batch_norm():
    overrides = (TINY["table"], "method=swa backbone.block=glu train.epochs=10 method.start=0.7")
    ensemble, weights, rates = follow(*overrides)
    (member,) = ensemble.members
    for name, parameter in member.named_parameters():
        torch.testing.assert_close(parameter, sum(weights[step][name] for step in (32, 36, 40)) / 3)
    assert rates[39] == pytest.approx(0.001)
    linear, norm, _ = member.network.first
    train = prepared(*overrides)[2].train
    torch.testing.assert_close(norm.running_mean, linear(train.batch(torch.arange(64).numpy()).inputs["x"]).mean(0))
    assert norm.num_batches_tracked == 4


def test_the_backbones_schedule_is_no_part_of_their_identity():
    plain, other = (
        config(TINY["table"], "method=snapshot", more) for more in ("", "train.schedule=cosine train.patience=3")
    )
    assert plain.setting() == other.setting()
