import numpy as np
import pytest
import torch

from ensembles.core.choices import names
from ensembles.data.base import random_split, stratified_subset
from tests.support import real_data, run


def test_random_splits_are_disjoint_complete_and_redrawn_by_the_seed():
    first, again, other = (random_split(7043, seed, test=0.2, valid=0.125) for seed in (0, 0, 1))
    assert [len(rows) for rows in first.values()] == [4930, 704, 1409]
    assert sorted(np.concatenate(list(first.values()))) == list(range(7043))
    np.testing.assert_equal(first, again)
    assert len(set(first["test"]) & set(other["test"])) < 400


def test_a_subset_of_sorted_data_is_stratified():
    labels = np.repeat([0, 1, 2], [600, 300, 100])
    chosen = stratified_subset(labels, 50)
    assert np.bincount(labels[chosen]).tolist() == [30, 15, 5] and len(set(chosen)) == 50


@pytest.mark.parametrize("name", sorted(set(names("dataset")) - {"csv", "text", "conll", "image_folder"}))
def test_every_data_set_has_a_stand_in_that_needs_no_file(name, tmp_path):
    job = run(f"dataset={name} method=single dataset.stand_in=true data_dir={tmp_path}")
    splits = job.config.dataset.prepare(job.corpus, 0, torch.device("cpu")).splits
    rows = np.concatenate([split.rows for split in splits.values()])
    assert len(set(rows)) == len(rows) and len(splits["train"]) > 1 and len(splits["test"]) > 1
    assert (len(splits["valid"]) > 1) == job.config.dataset.has_validation()


def test_the_checkerboard_alternates():
    corpus = run("dataset=checkerboard").corpus
    points = corpus.raw.values.to_numpy()
    assert (np.round(points).sum(1) % 2 == corpus.labels).mean() > 0.99
    assert len(np.unique(np.round(points).clip(0, 4), axis=0)) == 25


@pytest.mark.parametrize(("name", "sizes"), [("blastchar", [4930, 704, 1409]), ("rotten", [8636, 960, 1066])])
def test_the_papers_split_sizes(name, sizes):
    job = run(
        f"dataset={name} method=single backbone={'tfm' if name == 'rotten' else 'mlp'} data_dir={real_data(name)}"
    )
    assert [len(rows) for rows in job.config.dataset.split(job.corpus, 0).values()] == sizes
