"""Data sets of the Hugging Face hub. A local folder stands for the repository, and `datasets` itself loads it."""

import shutil
from pathlib import Path

import datasets
import huggingface_hub
import pandas as pd
import pytest
import yaml

from ensembles.core.errors import MissingData, UserError
from ensembles.store.resources import Resources
from tests.own_support import corpus, dataset, photos, reviews, save


@pytest.fixture
def from_hub(tmp_path, monkeypatch):
    load = datasets.load_dataset
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "dataset_info", lambda *_, **__: None)
    monkeypatch.setattr(
        datasets, "load_dataset", lambda repository, **options: load(str(tmp_path / "remote"), **options)
    )
    resources = Resources(Path("absent"), cache_dir=tmp_path / "cache")
    return lambda name="image_folder", **settings: dataset(name, "someone/set", **settings).corpus(resources)


def test_images_that_the_hub_keeps_as_loose_files_load_and_stay(from_hub, tmp_path):
    expected = corpus("image_folder", str(photos(tmp_path / "remote" / "train")))
    assert from_hub().fingerprint == expected.fingerprint
    shutil.rmtree(tmp_path / "remote")
    assert from_hub().classes == ("blue", "red")


def test_a_configuration_is_picked_and_hidden_labels_are_not_scored(from_hub, tmp_path):
    """The layout of GLUE, whose STS-B hides its test scores as -1, and whose MNLI names its splits otherwise."""
    configs = []
    for config, valid, labels in (("stsb", "validation", 0.13), ("mnli", "validation_matched", 1)):
        files = []
        for split in ("train", valid, "test"):
            table = pd.DataFrame({"a": [f"{config} {split} {row}" for row in range(40)], "b": "second"})
            table["label"] = table.index * labels if config == "stsb" else table.index % 2
            if split == "test":
                table["label"] = table["label"] * 0 - 1
            table.to_parquet(save(tmp_path / "remote" / config / f"{split}.parquet", ""))
            files.append({"split": split, "path": f"{config}/{split}.parquet"})
        configs.append({"config_name": config, "data_files": files})
    save(tmp_path / "remote" / "README.md", f"---\n{yaml.safe_dump({'configs': configs})}---\n")

    for config, classes in (("stsb", ()), ("mnli", ("0", "1"))):
        found = from_hub("text", config=config, target="label", text=["a", "b"])
        assert found.raw.values[0].split() == [config, "train", "0", "second"]
        assert found.classes == classes and found.labels.min() == 0
        assert {part: len(rows) for part, rows in found.parts.items()} == {"train": 40, "valid": 40}
    with pytest.raises(MissingData, match="stsb"):
        from_hub("text", target="label")
    with pytest.raises(UserError, match="is a local path"):
        corpus("text", str(save(tmp_path / "reviews.csv", reviews())), target="label", config="stsb")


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
