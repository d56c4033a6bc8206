"""A method of the user's own may tie or freeze weights. Adam's first step moves a weight by its rate and no more."""

import pytest
import torch

from ensembles.methods.shared.joint import JointLoss
from ensembles.training.acceleration import Acceleration
from ensembles.training.stage import Group
from tests.support import prepared

RATE = 0.01
ONE_STEP = (
    "dataset=checkerboard dataset.limit=64 method=deep_ensemble K=3 train.epochs=1 train.batch_size=64 "
    f"train.lr={RATE} train.optimizer=adam train.weight_decay=0 train.schedule=constant train.warmup=0 "
    "train.averaging=0"
)


class Summed(JointLoss):
    def loss(self, batch, step):
        return self.ensemble.losses(self.ensemble.logits(batch.inputs), batch).mean(0).sum()


class Overlapping(Summed):
    def groups(self, recipe):
        first = list(self.ensemble.members[0].parameters())
        return [Group(first + first, recipe), Group(self.parameters(), recipe.replace(lr=RATE / 10))]


def largest_move(weight, fit):
    before = weight.detach().clone()
    fit()
    return (weight.detach() - before).abs().max().item()


@pytest.mark.parametrize("plain", [False, True])
def test_a_weight_that_members_share_is_stepped_once_by_all_their_gradients(plain):
    _, ensemble, training = prepared(ONE_STEP, "train.optimizer=sgd train.momentum=0 train.clip=null")
    training.trainer.acceleration = Acceleration(plain=plain)
    layers = [member.network.output for member in ensemble.members]
    for layer in layers:
        layer.weight = layers[0].weight
    shared, objective = layers[0].weight, Summed(ensemble)
    (gradient,) = torch.autograd.grad(objective.loss(training.train.batch(torch.arange(64).numpy()), 0), shared)
    expected = shared.detach() - RATE * gradient
    training.fit_jointly(objective, ensemble)
    torch.testing.assert_close(shared.detach(), expected, atol=1e-6, rtol=0)
    assert gradient.abs().max() > 0.01


def test_a_shared_layer_moves_by_adams_rate_and_is_clipped_with_no_member():
    _, ensemble, training = prepared(ONE_STEP)
    shared = ensemble.members[0].network.output
    for member in ensemble.members:
        member.network.output = shared
    *own, common = ensemble.member_groups(training.recipe)
    assert len(own) == 3 and set(common.parameters) == set(shared.parameters())
    moved = largest_move(shared.weight, lambda: training.fit_jointly(Summed(ensemble), ensemble))
    assert moved == pytest.approx(RATE, rel=1e-3)


def test_a_weight_in_several_groups_belongs_to_the_first():
    _, ensemble, training = prepared(ONE_STEP)
    weight = ensemble.members[0].network.output.weight
    moved = largest_move(weight, lambda: training.fit("joint", Overlapping(ensemble), ensemble))
    assert moved == pytest.approx(RATE, rel=1e-3)


def test_a_frozen_weight_stays_as_it_is():
    _, ensemble, training = prepared(ONE_STEP)
    weight = ensemble.members[1].network.output.weight.requires_grad_(False)
    assert largest_move(weight, lambda: training.fit_jointly(Summed(ensemble), ensemble)) == 0
