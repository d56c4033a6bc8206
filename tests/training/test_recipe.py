import pytest
import torch
from torch import nn

from ensembles.training.recipe import Recipe
from ensembles.training.selection import Best
from tests.support import TINY, config, prepared

PLAIN = Recipe(epochs=10, batch_size=4, lr=0.1, optimizer="sgd", select="nll")


def test_cosine_with_warm_up():
    cosine = PLAIN.replace(schedule="cosine")
    assert [cosine.rate(step, 10) for step in (0, 25, 50)] == pytest.approx([0.1, 0.0853553, 0.05])
    assert [PLAIN.replace(warmup=0.04).rate(step, 10) for step in range(5)] == pytest.approx(
        [0.025, 0.05, 0.075, 0.1, 0.1]
    )


def test_the_linear_schedule_rises_and_then_falls_to_zero():
    linear = PLAIN.replace(schedule="linear", warmup=0.2)
    assert [linear.rate(step, 10) for step in (9, 19, 20, 60, 100)] == pytest.approx([0.05, 0.1, 0.1, 0.05, 0])


def test_baldis_rate_and_momentum():
    recipe, epoch = config("dataset=higgs").train, 100_000
    assert recipe.lr == 0.01
    original = recipe.replace(lr=0.05)
    rates = [original.rate(epochs * epoch, epoch) for epochs in (0, 1, 200, 900)]
    assert rates == pytest.approx([0.05, 0.0490099, 0.00091578, 1e-6], rel=1e-5)
    steps = (0, epoch - 1, 100 * epoch, 200 * epoch, 500 * epoch)
    assert [recipe.settings(step, epoch)["momentum"] for step in steps] == pytest.approx([0.9, 0.9, 0.945, 0.99, 0.99])


def test_the_momentum_ramp_reaches_the_optimiser(monkeypatch):
    seen, step = [], torch.optim.SGD.step

    def recording(optimizer):
        seen.append(optimizer.param_groups[0]["momentum"])
        step(optimizer)

    monkeypatch.setattr(torch.optim.SGD, "step", recording)
    ramp = "train.optimizer=sgd train.momentum=0.5 train.final_momentum=0.9 train.momentum_epochs=2 train.epochs=4"
    method, ensemble, training = prepared(TINY["table"], "method=single", ramp)
    method.fit(ensemble, training)
    assert seen == pytest.approx([0.5] * 4 + [0.7] * 4 + [0.9] * 8)


def test_unused_options_stay_out_of_the_identity():
    assert set(config("dataset=blastchar").train.identity()) == {*PLAIN.identity(), "weight_decay", "patience"}


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [("sgd", 2 - 0.1 * 1.9 * (3 + 0.5 * 2)), ("adam", 2 - 0.1), ("adamw", 2 * (1 - 0.1 * 0.5) - 0.1)],
)
def test_the_first_step_of_each_optimiser(optimizer, expected):
    weight = nn.Parameter(torch.tensor([2.0]))
    weight.grad = torch.tensor([3.0])
    PLAIN.replace(optimizer=optimizer, weight_decay=0.5).build_optimizer([weight]).step()
    assert weight.item() == pytest.approx(expected)


def follow(scores, recipe):
    """The epoch whose weights are kept, and the epoch after which training stops, if it does."""
    best, module = Best(), nn.Linear(1, 1)
    for epoch, score in enumerate(scores, 1):
        nn.init.constant_(module.bias, epoch)
        best.consider(score if isinstance(score, dict) else {recipe.select: score}, epoch, module, recipe)
        if best.out_of_patience(epoch, recipe):
            return best.weights["bias"].item(), epoch
    return best.weights["bias"].item(), None


def test_the_best_epoch_is_kept_and_a_tie_goes_to_the_lower_nll():
    assert follow([0.5, 0.9, 0.6], PLAIN.replace(select="accuracy")) == (2, None)
    assert follow([0.5, 0.9, 0.6], PLAIN) == (1, None)
    tied = [{"accuracy": 0.9, "nll": nll} for nll in (0.3, 0.2, 0.25, 0.4)]
    assert follow(tied, PLAIN.replace(select="accuracy", patience=2)) == (2, 4)


def test_baldis_stopping_rule_waits_for_200_epochs_and_for_10_without_a_real_gain():
    recipe = config("dataset=higgs").train
    assert follow([0.5] * 300, recipe) == (1, 200)
    falling = [0.9 - 0.001 * epoch for epoch in range(1, 206)]
    assert follow([*falling, *[0.8] * 50], recipe) == (205, 215)
    creeping = [falling[-1] * (1 - 5e-6) ** epoch for epoch in range(1, 50)]
    assert follow([*falling, *creeping], recipe) == (215, 215)
    assert follow([*falling, *creeping], recipe.replace(min_gain=0)) == (254, None)
