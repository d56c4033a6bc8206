import hashlib
import io
import pickle
from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.base import consecutive
from ensembles.data.published.cifar import PARQUET
from tests.support import real_data, run

IMAGES = np.random.default_rng(0).integers(0, 256, (7, 32, 32, 3), dtype=np.uint8)
FINE, COARSE, NAMES = [3, 99, 0, 3, 7, 7, 0], [1, 19, 4, 1, 2, 2, 4], [f"class{index}" for index in range(100)]
PARTS = {"train": slice(0, 5), "test": slice(5, 7)}


def hub_copy():
    def png(image):
        Image.fromarray(image).save(buffer := io.BytesIO(), "png")
        return {"bytes": buffer.getvalue(), "path": None}

    features = {"img": datasets.Image(), "fine_label": datasets.ClassLabel(names=NAMES)}
    features = datasets.Features(features | {"coarse_label": datasets.Value("int64")})
    return {
        part: datasets.Dataset.from_dict(
            {"img": [png(image) for image in IMAGES[rows]], "fine_label": FINE[rows], "coarse_label": COARSE[rows]},
            features,
        )
        for part, rows in PARTS.items()
    }


def write_parquet(root):
    for part, table in hub_copy().items():
        table.to_parquet(root / "cifar100" / PARQUET[part])


def write_pickles(root):
    (folder := root / "cifar-100-python").mkdir(parents=True)
    for part, rows in PARTS.items():
        data = IMAGES[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
        batch = {"data": data, "fine_labels": FINE[rows], "coarse_labels": COARSE[rows]}
        (folder / part).write_bytes(pickle.dumps(batch, protocol=2))
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": NAMES}, protocol=2))


def read(root, *overrides):
    return run(f"dataset=cifar100 method=single data_dir={root}", *overrides).corpus


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path):
    """The hub serves the small copy, into a cache of this test's own."""
    monkeypatch.setenv("ENSEMBLES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.dataset_info", lambda *_, **__: None)
    monkeypatch.setattr("datasets.load_dataset", lambda *_, **__: hub_copy())


@pytest.mark.parametrize(
    "write", [write_parquet, write_pickles, lambda root: None], ids=["hub", "torchvision", "download"]
)
def test_every_layout_reads_the_same(write, tmp_path):
    write(tmp_path)
    corpus = read(tmp_path)
    np.testing.assert_array_equal(corpus.raw.values, IMAGES)
    assert corpus.labels.tolist() == FINE and list(corpus.classes) == NAMES
    assert corpus.parts["test"].tolist() == [5, 6] and corpus.about["superclass_of_class"][99] == 19
    assert (tmp_path / "cache" / "downloads").exists() == (write not in (write_parquet, write_pickles))


@pytest.mark.parametrize(
    ("write", "file"), [(write_parquet, f"cifar100/{PARQUET['test']}"), (write_pickles, "cifar-100-python/test")]
)
def test_a_truncated_file_is_named_even_after_a_good_read(write, file, tmp_path):
    write(tmp_path)
    read(tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-100])
    with pytest.raises(UserError, match=f"Cannot read .*{file}"):
        read(tmp_path)


def test_a_pickle_may_hold_arrays_only(tmp_path):
    write_pickles(tmp_path)
    (tmp_path / "cifar-100-python" / "train").write_bytes(pickle.dumps(Path("any object")))
    with pytest.raises(UserError, match="has no place in a CIFAR file"):
        read(tmp_path)


def test_the_full_set_keeps_2500_images_for_validation(tmp_path):
    job = run("dataset=cifar10 method=single dataset.stand_in=true")
    full = type(job.corpus)(job.corpus.raw, job.corpus.labels, (), consecutive(train=50_000, test=10_000))
    assert [len(rows) for rows in job.config.dataset.split(full, 0).values()] == [47_500, 2_500, 10_000]


@pytest.mark.slow
def test_the_real_files():
    corpus = run(f"dataset=cifar10 method=single data_dir={real_data('cifar10')}").corpus
    assert corpus.classes[0] == "airplane" and len(set(np.bincount(corpus.labels))) == 1
    np.testing.assert_allclose(corpus.raw.values[:5000].mean((0, 1, 2)), [125.3, 123.0, 113.9], atol=3)


def sha256(image):
    return hashlib.sha256(image.tobytes()).hexdigest()


@pytest.mark.parametrize("write", [write_parquet, write_pickles])
def test_a_subset_has_each_classs_images_with_the_smallest_hashes(write, tmp_path):
    write(tmp_path)
    corpus = read(tmp_path, "dataset.per_class=[1,1]")
    of_class_3 = min(0, 3, key=lambda row: sha256(IMAGES[row]))
    train, test = (sorted(rows, key=lambda row: sha256(IMAGES[row])) for rows in ([of_class_3, 1, 2, 4], [5, 6]))
    np.testing.assert_array_equal(corpus.raw.values, IMAGES[train + test])
    assert corpus.labels.tolist() == [FINE[row] for row in train + test] and corpus.parts["test"].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("name", "sizes", "first"),
    [("cifar10", [12_000, 4000], "000088406fe53572"), ("cifar100", [15_000, 10_000], "000017e5dbb0bd46")],
)
@pytest.mark.slow
def test_the_cpu_budgets_subsets_of_the_real_files(name, sizes, first):
    corpus = run(f"dataset={name} budget=cpu method=single data_dir={real_data(name)}").corpus
    assert [len(rows) for rows in corpus.parts.values()] == sizes and sha256(corpus.raw.values[0]).startswith(first)
