import itertools

import numpy as np
import pytest
import torch

from ensembles.methods.dive2 import MatchedLoss, Matching
from tests.support import TINY, config, prepared


def problem(diversity, size=12, members=3):
    random = np.random.default_rng(0)
    features = random.normal(size=(size, 4))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    return Matching(random.random((size, members)), (1 + features @ features.T) / 2, diversity)


def worth(matching, pairs):
    def cover(*team):
        examples = [example for example, member in pairs if member in team]
        return np.mean([max((row[example] for example in examples), default=0) for row in matching.similarity])

    covers = sum(cover(i) for i in range(3)) + sum(cover(i, j) for i, j in itertools.combinations(range(3), 2))
    return sum(matching.rewards[pair] for pair in pairs) + matching.diversity * covers


@pytest.mark.parametrize(("k", "p"), [(2, 5), (1, 12), (3, 6)])
def test_lazy_greedy_equals_plain_greedy_and_keeps_both_caps(k, p):
    matching, pairs = problem(diversity=3.0), []
    while feasible := [
        (example, member)
        for example, member in itertools.product(range(12), range(3))
        if (example, member) not in pairs
        and sum(e == example for e, _ in pairs) < k
        and sum(m == member for _, m in pairs) < p
    ]:
        pairs.append(max(feasible, key=lambda pair: worth(matching, [*pairs, pair])))
    assignment = matching.greedy(k, p)
    assert sorted(zip(*assignment.nonzero(), strict=True)) == sorted(pairs)
    assert assignment.sum(1).max() <= k and assignment.sum(0).max() <= p
    assert matching.value(assignment) == pytest.approx(worth(matching, pairs))


def test_without_diversity_the_lowest_losses_win():
    matching = problem(diversity=0.0)
    rewards = matching.rewards
    np.testing.assert_array_equal(matching.greedy(2, 12), rewards > rewards.min(1, keepdims=True))
    np.testing.assert_array_equal(matching.greedy(3, 4), rewards >= np.sort(rewards, axis=0)[-4])


def test_caps_move_from_3_members_and_half_the_examples_to_2_and_all():
    method = config("method=dive2 K=3").method
    assert (method.caps(0), method.caps(1)) == ((3, 0.5), (2, 1.0))
    assert config("method=dive2 K=2").method.caps(1) == (2, 1.0)


def test_members_learn_from_their_own_examples_only():
    method, ensemble, training = prepared(TINY["table"], "method=dive2 K=3 method.chunk=32 train.epochs=5")
    objective = MatchedLoss(ensemble, method, training)
    objective.reassign(0)
    assert objective.assignment.sum(0).tolist() == [32, 32, 32]
    objective.loss(training.train.batch(np.arange(64)), 0).backward()
    for member, own in zip(ensemble.members, objective.assignment.T, strict=True):
        alone = member.loss(training.train.batch(np.flatnonzero(own.numpy()))).mean()
        expected = torch.autograd.grad(alone, list(member.parameters()))
        torch.testing.assert_close([parameter.grad for parameter in member.parameters()], list(expected))
    objective.after_step(4 * training.steps_per_epoch)
    assert objective.assignment.sum(1).tolist() == [2] * 64
