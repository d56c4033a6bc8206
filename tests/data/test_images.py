import numpy as np
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data import images
from ensembles.data.published.digits import Digits

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(256, size=(20, 4, 4, 3), dtype=np.uint8)
TRAIN = np.arange(0, 20, 2)


def encoder(values=IMAGES, **options):
    return Digits(name="digits", **{"padding": 0, "flip": False} | options).fit_preprocessor(Raw(values), TRAIN)


def test_statistics_come_from_the_training_images_alone(monkeypatch):
    monkeypatch.setattr(images, "IMAGES_PER_BLOCK", 3)
    pixels = IMAGES[TRAIN].reshape(-1, 3) / 255
    assert encoder().mean == pytest.approx(pixels.mean(0))
    assert encoder().std == pytest.approx(pixels.std(0))


def test_images_are_only_normalised_outside_training():
    fitted = encoder(padding=2, flip=True, colour_jitter=0.1, mean=(0.5, 0.4, 0.3), std=(0.2, 0.25, 0.5))
    x = fitted.column(Raw(IMAGES), CPU).take(np.arange(20), augment=False)["x"]
    expected = (IMAGES / 255 - (0.5, 0.4, 0.3)) / (0.2, 0.25, 0.5)
    np.testing.assert_allclose(x, expected.transpose(0, 3, 1, 2), atol=1e-5)


@pytest.mark.parametrize("flip", [False, True])
def test_augmentation_gives_every_crop_of_the_padded_image_and_nothing_else(flip):
    padded = np.pad(IMAGES[0], ((1, 1), (1, 1), (0, 0)))
    crops = [padded[top : top + 4, left : left + 4] for top in range(3) for left in range(3)]
    crops += [crop[:, ::-1] for crop in crops] if flip else []
    torch.manual_seed(0)
    drawn = images.crop_and_flip(torch.from_numpy(IMAGES[[0] * 400]), 1, flip).numpy()
    assert {image.tobytes() for image in drawn} == {crop.tobytes() for crop in crops}


def test_colour_jitter_moves_a_whole_image_along_the_principal_components():
    values = IMAGES.copy()
    values[..., 1] = values[..., 0] // 2 + values[..., 1] // 4
    column = encoder(values, colour_jitter=0.1, mean=(0, 0, 0), std=(1, 1, 1)).column(Raw(values), CPU)
    torch.manual_seed(0)
    rows = np.zeros(5000, dtype=np.int64)
    shifts = (column.take(rows, augment=True)["x"] - column.take(rows, augment=False)["x"]).flatten(2).numpy()
    assert np.ptp(shifts, axis=2).max() < 1e-6
    eigenvalues, components = np.linalg.eigh(np.cov(values[TRAIN].reshape(-1, 3).T / 255, bias=True))
    assert (shifts[:, :, 0] @ components).std(0) == pytest.approx(0.1 * eigenvalues, rel=0.05)


def test_blank_images_stay_finite():
    blank = np.zeros_like(IMAGES)
    assert encoder(blank).column(Raw(blank), CPU).take(TRAIN, augment=False)["x"].eq(0).all()


def test_wrong_sizes_are_refused():
    with pytest.raises(UserError, match=r"shape \(4, 4, 3\), not uint8 \(3, 4, 3\)"):
        encoder().column(Raw(IMAGES[:, :3]), CPU)
    with pytest.raises(UserError, match="3 values each"):
        encoder(mean=(0.5,), std=(0.5,))


@pytest.mark.parametrize("channels", [1, 3])
def test_batches_are_channels_last_except_on_mps(channels, monkeypatch):
    values = IMAGES[..., :channels].copy()
    column = encoder(values).column(Raw(values), CPU)
    usual = column.take(TRAIN, augment=False)["x"]
    monkeypatch.setattr(torch.Tensor, "is_mps", True)
    on_mps = column.take(TRAIN, augment=False)["x"]
    assert usual.stride(1) == 1 and on_mps.stride() == (16 * channels, 16, 4, 1) and torch.equal(usual, on_mps)
