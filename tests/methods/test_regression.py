"""What every method must do for a numeric target. A new method that declares the task is covered at once."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import ensembles
from ensembles.core.errors import UserError
from ensembles.serving.model import load_model
from tests.own_support import encoded, save
from tests.support import config, methods_for, run

STAND_IN = "dataset=concrete dataset.stand_in=true K=2 train.epochs=8 train.batch_size=50 backbone.width=16"
OWN = dict.fromkeys(("lightgbm", "xgboost"), "method.rounds=60") | {"wide_single": "train.lr=1e-3"}


def numbers(path, target, rows=600):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, rows))
    pd.DataFrame({"x": x, "other": random.normal(size=rows), "y": target(x, noise)}).to_csv(path, index=False)
    return f"dataset=csv dataset.path={path} dataset.target=y"


@pytest.mark.parametrize("method", methods_for("table", task="regression"))
def test_contract(method, train, tmp_path):
    job = train(STAND_IN, f"method={method}", OWN.get(method, ""))
    arrays, scores = job.folder.predictions(), job.folder.record()["metrics"]["test"]
    rows = job.config.dataset.split(job.corpus, 0)["test"]
    mean, variance, means, weights = (arrays[name] for name in ("mean", "variance", "member_mean", "weights"))
    np.testing.assert_array_equal(arrays["labels"], job.corpus.labels[rows])
    np.testing.assert_allclose(mean, (weights * means).sum(1))
    np.testing.assert_allclose(variance, (weights * (arrays["member_variance"] + means**2)).sum(1) - mean**2, 1e-6)
    assert scores["nll"] == pytest.approx(-stats.norm(mean, variance**0.5).logpdf(arrays["labels"]).mean())
    assert scores["r2"] > 0.3
    again = load_model(shutil.copytree(job.folder.path, tmp_path / "copy")).predict(job.corpus.raw.take(rows).values)
    for name in ("mean", "lower", "upper"):
        np.testing.assert_allclose(again[name], arrays[name], rtol=1e-5)


def test_the_other_methods_refuse_in_a_line(tmp_path):
    with pytest.raises(UserError, match=r"^method=logistic does not work for regression .*linear.*$"):
        config("dataset=concrete method=logistic")
    with pytest.raises(UserError, match=r"^method=meal does not work for regression"):
        run(numbers(tmp_path / "a.csv", np.add), "method=meal")
    with pytest.raises(UserError, match="method=linear does not work for classification"):
        config("dataset=checkerboard method=linear")
    with pytest.raises(UserError, match="density can exceed 1"):
        config("dataset=concrete method=sane loss.confidence=raw")


def test_the_squared_error_ensembles_variance_is_its_members_spread(train):
    arrays = train(STAND_IN, "method=deep_ensemble train.squared_error=true").folder.predictions()
    np.testing.assert_allclose(arrays["variance"], arrays["member_mean"].var(1), atol=1e-9)


@pytest.mark.parametrize(
    "target",
    [
        lambda x, noise: 1e9 + x + 0.2 * noise,
        lambda x, noise: 1e-6 * (x + 0.2 * noise),
        lambda x, noise: np.exp(1.5 * x + 0.1 * noise),
    ],
    ids=["near 1e9", "near 1e-6", "a long tail"],
)
def test_targets_of_any_size_train_well(target, train, tmp_path):
    job = train(numbers(tmp_path / "a.csv", target), "method=deep_ensemble K=2 train.epochs=25 train.batch_size=64")
    scores = job.folder.record()["metrics"]["test"]
    assert scores["r2"] > 0.8
    assert 0.8 < scores["coverage"] < 0.98


@pytest.mark.parametrize("method", ["linear", "lightgbm method.rounds=30", "single train.epochs=4"])
def test_intervals_cover_new_rows_under_heavy_tails(method, train, tmp_path):
    """Normal intervals would hold about 94% of these errors, which follow Student's t with 3 degrees of freedom."""
    heavy = lambda x, noise: x + stats.t.ppf(stats.norm.cdf(noise), 3)  # noqa: E731
    job = train(numbers(tmp_path / "a.csv", heavy, 12_000), f"method={method} dataset.valid_share=0.4")
    assert job.folder.record()["metrics"]["test"]["coverage"] == pytest.approx(0.9, abs=0.022)


def test_images_and_texts(train, tmp_path):
    levels = np.random.default_rng(0).uniform(0, 255, 120)
    for number, level in enumerate(levels):
        save(tmp_path / "photos" / f"{number}.png", encoded(Image.new("L", (8, 8), round(level))))
    names = [f"{number}.png" for number in range(len(levels))]
    pd.DataFrame({"file_name": names, "light": levels}).to_csv(tmp_path / "photos" / "metadata.csv", index=False)
    words = [f"a {('dark', 'dim', 'bright')[int(level // 86)]} room" for level in levels]
    pd.DataFrame({"text": words, "light": levels}).to_csv(tmp_path / "texts.csv", index=False)
    small = "backbone.widths=[8] backbone.blocks=1 dataset.padding=0 train.batch_size=16"
    for data in (f"image_folder dataset.path={tmp_path}/photos {small}", f"text dataset.path={tmp_path}/texts.csv"):
        job = train(f"dataset={data} dataset.target=light method=single train.epochs=12")
        assert job.folder.record()["metrics"]["test"]["r2"] > 0.6
    assert ensembles.load(job.folder.path).predict(["a bright room"]).mean > 150
