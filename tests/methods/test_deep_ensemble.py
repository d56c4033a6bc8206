import itertools
import json

import numpy as np
import pytest
import torch

from tests.support import TINY, prepared

SHORT = "train.epochs=3 train.clip=0.1"


@pytest.mark.parametrize("kind", ["image", "text"])
def test_first_members_are_the_smaller_ensemble_and_the_single_model(kind, train):
    single, one, two, three = (
        train(TINY[kind], SHORT, method, "force=true").folder.predictions()[  # So that each trains its own members.
            "member_probs"
        ]
        for method in ("method=single", *(f"method=deep_ensemble K={k}" for k in (1, 2, 3)))
    )
    np.testing.assert_array_equal(single, one)
    np.testing.assert_array_equal(two, three[:, :2])
    np.testing.assert_array_equal(single, three[:, :1])
    assert not np.allclose(three[:, 0], three[:, 1])


def test_two_seeds_give_six_initialisations():
    ensembles = [prepared(TINY["table"], f"method=deep_ensemble K=3 seed={seed}")[1] for seed in (0, 1)]
    weights = [next(member.parameters()) for ensemble in ensembles for member in ensemble.members]
    assert not any(torch.equal(a, b) for a, b in itertools.combinations(weights, 2))


def test_members_see_their_own_order_and_augmentation():
    method, ensemble, training = prepared(TINY["image"], "method=deep_ensemble K=2 train.epochs=1")
    ensemble.members[1].load_state_dict(ensemble.members[0].state_dict())
    seen = []
    for member in ensemble.members:
        seen.append(draws := [])
        member.register_forward_pre_hook(lambda _, given, draws=draws: draws.append((given[0]["x"], torch.rand(1))))
    method.fit(ensemble, training)
    (images, noise), (other_images, other_noise) = seen[0][0], seen[1][0]
    assert not torch.equal(images.sum((1, 2, 3)), other_images.sum((1, 2, 3)))
    assert noise != other_noise


def test_each_member_keeps_its_own_best_epoch(train):
    job = train(TINY["table"], "method=deep_ensemble K=4 train.epochs=12 train.lr=0.3")
    rows = [json.loads(line) for line in (job.folder.path / "history.jsonl").read_text().splitlines()]
    arrays = job.folder.predictions()
    best = [
        min((row for row in rows if row["stage"] == f"member{k}"), key=lambda r: r["valid"]["nll"]) for k in range(4)
    ]
    assert len({row["epoch"] for row in best}) > 1
    for k, row in enumerate(best):
        true = arrays["valid_member_probs"][np.arange(64), k, arrays["valid_labels"]]
        assert -np.log(true).mean() == pytest.approx(row["valid"]["nll"], abs=1e-5)


def test_bootstrap_samples_are_fixed_and_differ_by_member():
    *_, training = prepared("dataset=checkerboard method=deep_ensemble")
    first, again, second = (training.sample("bootstrap", k) for k in (0, 0, 1))
    assert len(first) == 2500 and np.array_equal(first, again) and not np.array_equal(first, second)
    assert len(set(first)) / 2500 == pytest.approx(1 - np.exp(-1), abs=0.02)
