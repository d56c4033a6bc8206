import math

import numpy as np
import pytest
import torch

from ensembles.tasks.base import Vote, Votes
from ensembles.tasks.classification import Classification

MEMBERS = [Vote(torch.tensor([[0.9, 0.1]])), Vote(torch.tensor([[0.5, 0.5]]))]


def test_probabilities_are_averaged_and_scored_with_no_second_softmax():
    task = Classification()
    predictions = task.combine(Votes.stack(MEMBERS), {})
    np.testing.assert_allclose(predictions["probs"], [[0.7, 0.3]], rtol=1e-6)
    assert task.metrics(predictions | {"labels": np.array([0])})["nll"] == pytest.approx(-math.log(0.7))


def test_members_count_by_their_weights():
    predictions = Classification().combine(Votes.stack(MEMBERS, torch.tensor([[0.25, 0.75]])), {})
    np.testing.assert_allclose(predictions["probs"], [[0.6, 0.4]], rtol=1e-6)


def test_label_smoothing_spreads_its_share_over_all_classes():
    loss = Classification(0.1).likelihood().loss(torch.tensor([[0.8, 0.2]]).log(), torch.tensor([0]), {})
    assert loss.tolist() == pytest.approx([-0.95 * math.log(0.8) - 0.05 * math.log(0.2)])


def test_batches_are_joined_in_the_splits_order():
    batches = [{"probs": np.array([2, 0])}, {"probs": np.array([1])}]
    assert Classification().join(batches, np.array([2, 0, 1]))["probs"].tolist() == [0, 1, 2]
