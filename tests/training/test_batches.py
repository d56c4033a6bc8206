from collections import Counter

import numpy as np
import pytest
import torch

from ensembles.core.examples import Split, TensorColumn
from ensembles.data.text import SPECIAL, WordColumn
from ensembles.training.batches import Batches, RotatingBatches
from tests.support import real_data
from tests.text_support import read


def numbers(size):
    return Split((TensorColumn("x", torch.arange(size)),), np.arange(size), torch.arange(size))


def padding(sentences, batch_size):
    """The share of padding in one pass, which must cover every sentence."""
    size = len(sentences)
    split = Split((WordColumn(sentences, SPECIAL, torch.device("cpu")),), np.arange(size), torch.arange(size))
    batches = Batches(split, batch_size, (0,))
    whole = [batches(step) for step in range(batches.per_pass)]
    assert len(np.unique(np.concatenate([batch.index for batch in whole]))) == size
    return 1 - torch.cat([batch.inputs["mask"].flatten() for batch in whole]).float().mean()


def test_a_pass_covers_every_row_in_full_batches_and_the_next_is_in_a_new_order():
    batches = Batches(numbers(101), 4, (0,))
    first, second = (torch.stack([batches(step).labels for step in range(start, start + 26)]) for start in (0, 26))
    assert first.shape == (26, 4)
    assert first.unique().tolist() == second.unique().tolist() == list(range(101))
    assert not torch.equal(first, second)


def test_fewer_rows_than_a_batch_make_one_batch():
    assert sorted(Batches(numbers(10), 128, (0,))(3).labels.tolist()) == list(range(10))


def test_a_batch_depends_on_the_key_and_the_step_alone():
    used = Batches(numbers(50), 8, (0,))
    for step in range(30):
        used(step)
    assert used(9).index.tolist() == Batches(numbers(50), 8, (0,))(9).index.tolist()
    assert used(9).index.tolist() != Batches(numbers(50), 8, (1,))(9).index.tolist()


def test_each_example_names_the_subset_that_it_came_from():
    batches = Batches(numbers(5), 2, (0,), [np.array([0, 0, 1]), np.array([1, 3, 4])])
    pairs = [pair for step in range(3) for pair in zip(batches(step).subset.tolist(), batches(step).index, strict=True)]
    assert Counter(pairs) == {(0, 0): 2, (0, 1): 1, (1, 1): 1, (1, 3): 1, (1, 4): 1}


def epochs(subsets, count):
    """The pairs of example and subset in each of the first passes over 60 examples."""
    batches = RotatingBatches(numbers(60), 10, (0,), subsets)
    steps = [batches(step) for step in range(6 * count)]
    pairs = [pair for batch in steps for pair in zip(batch.labels.tolist(), batch.subset.tolist(), strict=True)]
    return [pairs[start : start + 60] for start in range(0, len(pairs), 60)]


def test_with_rotating_tags_an_epoch_has_every_example_once_and_k_epochs_have_it_with_every_tag():
    passes = epochs([np.arange(60)] * 3, 6)
    assert all(sorted(example for example, _ in each) == list(range(60)) for each in passes)
    assert all({tag for _, tag in each} == {0, 1, 2} for each in passes)
    for start in (0, 1, 3):
        seen = [pair for each in passes[start : start + 3] for pair in each]
        assert sorted(seen) == [(example, tag) for example in range(60) for tag in range(3)]


def test_rotating_over_bootstrap_samples_keeps_them_and_spreads_each_examples_copies_evenly():
    samples = list(np.random.default_rng(0).integers(60, size=(4, 60)))
    passes = epochs(samples, 4)
    expected = Counter((example, tag) for tag, sample in enumerate(samples) for example in sample.tolist())
    assert Counter(pair for each in passes for pair in each) == expected
    copies = np.array([np.bincount([example for example, _ in each], minlength=60) for each in passes])
    assert np.ptp(copies, axis=0).max() == 1


def test_padding_stays_under_15_percent_for_lengths_with_a_long_tail():
    lengths = np.random.default_rng(0).lognormal(3, 0.7, 5000).clip(1, 400).astype(int)
    assert padding([["a"] * length for length in lengths], 32) < 0.15


@pytest.mark.parametrize(("name", "batch_size"), [("rotten", 128), ("conll2003", 32), ("conll2000", 32)])
def test_padding_stays_under_15_percent_on_the_papers_data(name, batch_size):
    corpus, rows = read(name, real_data(name))
    examples = corpus.raw.take(rows["train"]).values
    assert padding([each.split() if name == "rotten" else each for each in examples], batch_size) < 0.15
