from itertools import product

import pytest
import torch

from ensembles.core.spans import bioes_tags, to_bioes
from ensembles.tasks.crf import Crf

TAGS = bioes_tags("X")
LENGTHS = [4, 1, 3, 2]
MASK = torch.arange(4) < torch.tensor(LENGTHS)[:, None]


def problem(seed, spread=2.0, smoothing=0.0):
    torch.manual_seed(seed)
    crf = Crf(TAGS, smoothing)
    torch.nn.init.normal_(crf.transitions, std=2)
    labels = torch.randint(len(TAGS), MASK.shape).masked_fill(~MASK, -1)
    return crf, (spread * torch.randn(*MASK.shape, len(TAGS))).requires_grad_(), labels


def every_path(crf, scores):
    """All paths [P, T] of one sentence, and their scores [P]."""
    paths = torch.tensor(list(product(range(len(TAGS)), repeat=len(scores))))
    emitted = scores.double()[torch.arange(len(scores)), paths].sum(1)
    return paths, emitted + crf.transitions.double()[paths[:, :-1], paths[:, 1:]].sum(1)


@pytest.mark.parametrize(("seed", "spread"), [(0, 2), (1, 2), (2, 0.1), (3, 200)])
def test_partition_marginals_and_best_path_equal_brute_force(seed, spread):
    crf, scores, _ = problem(seed, spread)
    partition, vote = crf.log_partition(scores, MASK), crf.vote(scores, {"mask": MASK})
    for row, length in enumerate(LENGTHS):
        paths, totals = every_path(crf, scores[row, :length])
        assert partition[row].item() == pytest.approx(totals.logsumexp(0).item(), rel=1e-5)
        marginals = (totals.softmax(0)[:, None, None] * torch.nn.functional.one_hot(paths)).sum(0)
        torch.testing.assert_close(vote.probs[row, :length], marginals.float())
        named = [[TAGS[tag] for tag in path] for path in paths.tolist()]
        legal = torch.tensor([to_bioes(tags) == tags for tags in named])
        assert vote.path[row, :length].tolist() == paths[legal][totals[legal].argmax()].tolist()


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_loss_and_gradients_are_those_of_a_softmax_over_all_paths(smoothing):
    crf, scores, labels = problem(0, smoothing=smoothing)
    expected = []
    for row, length in enumerate(LENGTHS):
        paths, totals = every_path(crf, scores[row, :length])
        gold = (paths == labels[row, :length]).all(1).int().argmax()
        expected.append(torch.nn.functional.cross_entropy(totals, gold, label_smoothing=smoothing))
    found, expected = crf.loss(scores, labels, {"mask": MASK}), torch.stack(expected).float()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), (scores, crf.transitions)) for each in (found, expected))
    )


def test_padding_changes_neither_loss_nor_path():
    crf, scores, labels = problem(4)
    padded = scores.masked_fill(~MASK[..., None], torch.nan)
    losses, paths = crf.loss(padded, labels, {"mask": MASK}), crf.vote(padded, {"mask": MASK}).path
    for row, length in enumerate(LENGTHS):
        alone, inputs = scores[None, row, :length], {"mask": MASK[None, row, :length]}
        torch.testing.assert_close(losses[row], crf.loss(alone, labels[None, row, :length], inputs)[0])
        assert paths[row, :length].tolist() == crf.vote(alone, inputs).path[0].tolist()
