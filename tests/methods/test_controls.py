"""Stacking and the wide single model, which stand beside SANE in its tables."""

import numpy as np
import pytest

from ensembles.core.errors import UserError
from tests.support import TINY, config, prepared


@pytest.mark.parametrize("kind", ["table", "image"])
def test_stacking_has_the_deep_ensembles_members_and_a_gate_that_has_learned(kind, train):
    """`force` keeps the second run from taking the first one's members."""
    stacked, averaged = (
        train(TINY[kind], f"method={name} K=2 train.epochs=2 force=true") for name in ("stacking", "deep_ensemble")
    )
    found = stacked.folder.predictions()
    np.testing.assert_allclose(found["member_probs"], averaged.folder.predictions()["member_probs"], atol=1e-6)
    _, untrained, training = prepared(TINY[kind], "method=stacking K=2")
    assert np.abs(training.predict(untrained, training.valid)["weights"] - found["valid_weights"]).max() > 1e-4


def test_stackings_gate_finds_where_each_member_is_right(train):
    scores = [
        train(f"dataset=checkerboard method={name} train.epochs=15").result()["metrics"]["valid"]["accuracy"]
        for name in ("stacking", "deep_ensemble")
    ]
    assert scores[0] > scores[1] + 0.03


def test_stacking_needs_a_loss_for_its_gate():
    with pytest.raises(UserError, match="no loss reaches the gate"):
        config("method=stacking loss=base_only")


def test_the_wide_model_on_the_checkerboard_by_hand():
    """SANE has 32,864 weights there. A hidden unit has 2 + 1 + 2, and the output has 2 biases."""
    network = prepared("dataset=checkerboard method=wide_single")[1].members[0].network
    assert network.hidden_width == round((32_864 - 2) / 5)


@pytest.mark.parametrize(
    "data",
    [
        "dataset=blastchar dataset.stand_in=true K=5",
        "dataset=cifar100 dataset.stand_in=true backbone=resnet6",
        "dataset=digits backbone=vgg19 backbone.stages=[[1,16],[1,32]]",
        "dataset=digits backbone=densenet40 backbone.layers=2",
        "dataset=toy_text K=3",
    ],
)
def test_the_wide_model_is_one_network_with_sanes_weights(data):
    wide, sane = (prepared(data, f"method={name}")[1] for name in ("wide_single", "sane"))
    weights = [sum(each.numel() for each in model.parameters() if each.requires_grad) for model in (wide, sane)]
    assert len(wide.members) == 1 and weights[0] == pytest.approx(weights[1], rel=0.05)


def test_a_backbone_of_fixed_width_is_refused_before_training():
    with pytest.raises(UserError, match="backbone=efficientnet_b0 has a fixed width"):
        config("method=wide_single backbone=efficientnet_b0")
