"""Data sets of the Hugging Face hub. A local folder stands for the repository, and `datasets` itself loads it."""

import shutil
from pathlib import Path

import datasets
import huggingface_hub
import pytest

from ensembles.core.errors import MissingData
from ensembles.store.resources import Resources
from tests.own_support import corpus, dataset, photos


@pytest.fixture
def from_hub(tmp_path, monkeypatch):
    load = datasets.load_dataset
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "dataset_info", lambda *_, **__: None)
    monkeypatch.setattr(datasets, "load_dataset", lambda name, **options: load(str(tmp_path / "remote"), **options))
    resources = Resources(Path("absent"), cache_dir=tmp_path / "cache")
    return lambda: dataset("image_folder", "someone/photos").corpus(resources)


def test_images_that_the_hub_keeps_as_loose_files_load_and_stay(from_hub, tmp_path):
    expected = corpus("image_folder", str(photos(tmp_path / "remote" / "train")))
    assert from_hub().fingerprint == expected.fingerprint
    shutil.rmtree(tmp_path / "remote")
    assert from_hub().classes == ("blue", "red")


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (ValueError("Config name is missing.\nPlease pick one among: ['en', 'fr']"), r"ValueError: Config .*'fr'\]"),
        (RuntimeError("Dataset scripts are no longer supported"), "scripts are no longer supported"),
    ],
)
def test_a_hub_error_keeps_its_cause(error, shown, from_hub, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(datasets, "load_dataset", fail)
    with pytest.raises(MissingData, match=shown):
        from_hub()
