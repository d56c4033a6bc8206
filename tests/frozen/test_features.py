import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ensembles.core.examples import Raw
from ensembles.frozen import Pretrained, features
from ensembles.frozen.features import Encoder, feature_column
from ensembles.store.resources import Resources

RAW = Raw([list(range(row, row + 1 + row * 7 % 5)) for row in range(40)])


class Counting(Encoder):
    """A word is a number n, and its vector is (n, -n)."""

    size = (2,)

    def __init__(self, checksum="a", view=(), stop_after=None):
        self.reference, self.view = Pretrained("counting", checksum, 0), view
        self.seen, self.stop_after = 0, stop_after

    def encode(self, examples, device):
        if self.stop_after is not None and self.seen >= self.stop_after:
            raise KeyboardInterrupt
        self.seen += len(examples)
        return [torch.tensor([[n, -n] for n in words], dtype=torch.float32) for words in examples]


@pytest.fixture
def resources(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "POSITIONS_PER_BATCH", 10)
    return Resources(tmp_path, cache_dir=tmp_path)


def assert_right(column):
    rows = np.arange(len(RAW))[::-1].copy()
    batch = column.take(rows, augment=False)
    for row, vectors, mask in zip(rows, batch["x"], batch["mask"], strict=True):
        assert vectors[mask].tolist() == [[n, -n] for n in RAW.values[row]]
        assert not vectors[~mask].any()


def test_features_are_computed_once_after_their_size_is_announced(resources, capsys):
    first, second = Counting(), Counting()
    assert_right(feature_column("x", first, RAW, resources))
    assert "need 1 MB" in capsys.readouterr().err
    assert_right(feature_column("x", second, RAW, resources))
    assert (first.seen, second.seen) == (40, 0)
    (path,) = resources.cache_dir.glob("features/*.float16")
    assert path.stat().st_size == 120 * 2 * 2


def test_parallel_jobs_share_the_work(resources):
    encoders = [Counting() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for column in pool.map(lambda encoder: feature_column("x", encoder, RAW, resources), encoders):
            assert_right(column)
    assert sorted(encoder.seen for encoder in encoders) == [0, 0, 40]


def test_other_weights_views_or_data_get_their_own_file(resources):
    for encoder, raw in [(Counting(), RAW), (Counting("b"), RAW), (Counting(view=(1,)), RAW), (Counting(), Raw([[1]]))]:
        feature_column("x", encoder, raw, resources)
        assert encoder.seen == len(raw)


@pytest.mark.parametrize("torn", [b"", b"\xff\xff\xff"])
def test_an_interrupted_cache_goes_on_where_it_stopped(resources, torn):
    first, second = Counting(stop_after=20), Counting()
    with pytest.raises(KeyboardInterrupt):
        feature_column("x", first, RAW, resources)
    (path,) = resources.cache_dir.glob("features/*.float16")
    path.write_bytes(path.read_bytes() + torn)
    assert_right(feature_column("x", second, RAW, resources))
    assert first.seen + second.seen == 40


def test_without_room_features_are_computed_batch_by_batch(resources, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=400))
    encoder = Counting()
    column = feature_column("x", encoder, RAW, resources)
    assert encoder.seen == 0 and "computed for every batch" in capsys.readouterr().err
    assert_right(column)
    assert not list(resources.cache_dir.glob("features/*.float16"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file")
def test_a_file_larger_than_memory_can_be_read(tmp_path):
    lengths = np.array([1, 2**38])  # A terabyte.
    with (path := tmp_path / "features").open("wb") as file:
        file.write(np.array([3, 4], np.float16).tobytes())
        file.truncate(4 * lengths.sum())
    (first,) = features.FeatureFile(path, lengths, lengths, (2,)).reader()(np.array([0]))
    path.unlink()
    assert first.tolist() == [[3, 4]]


def test_only_the_real_positions_travel_to_the_device(resources, monkeypatch):
    column, sent = feature_column("x", Counting(), RAW, resources), []
    monkeypatch.setattr(features, "to_device", lambda tensor, device: sent.append(tensor.shape) or tensor.to(device))
    column.device = torch.device("meta")
    batch = column.take(np.arange(3), augment=False)  # Of 1, 3 and 5 words.
    assert batch["x"].is_meta and batch["x"].shape == (3, 5, 2) and max(map(np.prod, sent)) == 9 * 2
    column.device, sent[:] = torch.device("cpu", 0), []  # To torch this is another device, but it has values.
    assert_right(column)
    assert (120, 2) in sent
