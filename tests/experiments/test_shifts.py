import colorsys
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.core.examples import PAIR_SEPARATOR, Raw
from ensembles.data.text import as_examples
from ensembles.experiments.evaluation import shifts
from ensembles.experiments.evaluation.shifts import SEVERITIES, SHIFTS, chosen_shifts, shifted

IMAGES = np.random.default_rng(0).integers(256, size=(4, 20, 20, 3), dtype=np.uint8)
GREY = np.full((40, 32, 32, 3), 128, np.uint8)
TABLE = pd.DataFrame({"size": np.arange(4000) * 1e6, "kind": ["a", "b"] * 2000})
WORDS = ["Quick", "brown", "foxes", "jump", "42"]
EXAMPLES = {"image": IMAGES, "table": TABLE, "text": [" ".join(WORDS)] * 50, "tags": [WORDS] * 50}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in SHIFTS for name in SHIFTS[kind]])
def test_a_shift_repeats_itself_and_spares_the_original(kind, name):
    before = Raw(EXAMPLES[kind]).fingerprint
    first, milder, again = (Raw(shifted(EXAMPLES[kind], kind, name, severity)) for severity in (5, 1, 5))
    assert first.fingerprint == again.fingerprint and len(first) == len(EXAMPLES[kind])
    assert len({before, first.fingerprint, milder.fingerprint}) == 3
    assert Raw(EXAMPLES[kind]).fingerprint == before


@pytest.mark.parametrize("name", SHIFTS["image"])
def test_images_keep_their_form_whatever_the_size_of_a_block(name, monkeypatch):
    grey = IMAGES[:, :7, :, :1]
    whole = shifted(grey, "image", name, 3)
    monkeypatch.setattr(shifts, "VALUES_PER_BLOCK", 1)
    assert whole.shape == grey.shape and whole.dtype == np.uint8
    assert np.array_equal(whole, shifted(grey, "image", name, 3))


def test_the_noises_have_the_published_strengths():
    published = zip((0.04, 0.06, 0.08, 0.09, 0.1), (500, 250, 100, 75, 50), (0.01, 0.02, 0.03, 0.05, 0.07), strict=True)
    for severity, (sd, photons, share) in enumerate(published, 1):
        normal, shot, impulse = (
            shifted(GREY, "image", f"{name}_noise", severity) / 255 for name in ("gaussian", "shot", "impulse")
        )
        assert normal.std() == pytest.approx(sd, rel=0.02)
        assert shot.std() == pytest.approx(np.sqrt(128 / 255 / photons), rel=0.02)
        assert [(impulse == end).mean() for end in (0, 1)] == pytest.approx([share / 2] * 2, rel=0.12)


def test_brightness_adds_to_the_value_in_hsv():
    pixels = np.concatenate([IMAGES[0, 0], np.zeros((1, 3), np.uint8)])
    hsv = [colorsys.rgb_to_hsv(*pixel / 255) for pixel in pixels]
    expected = [colorsys.hsv_to_rgb(hue, saturation, min(value + 0.3, 1)) for hue, saturation, value in hsv]
    assert shifted(pixels[None, None], "image", "brightness", 5)[0, 0] == pytest.approx(
        255 * np.array(expected), abs=0.51
    )


def test_contrast_shrinks_each_channel_towards_its_own_mean():
    image = np.array([[[[0, 10, 200], [200, 10, 100]]]], np.uint8)
    assert shifted(image, "image", "contrast", 2).tolist() == [[[[50, 10, 175], [150, 10, 125]]]]


def test_blur_spreads_a_point_within_its_own_image_and_channel():
    images = np.zeros((2, 9, 9, 3), np.uint8)
    images[0, 4, 4, 1] = 255
    bell, expected = np.exp(-np.square(np.arange(-4, 5)) / 2), np.zeros(images.shape)
    expected[0, :, :, 1] = np.round(255 * np.outer(bell, bell) / bell.sum() ** 2)
    assert np.array_equal(shifted(images, "image", "gaussian_blur", 5), expected)


def test_jpeg_and_pixelate_are_pillows():
    picture = Image.fromarray(IMAGES[1])
    picture.save(file := io.BytesIO(), "JPEG", quality=58)
    assert np.array_equal(shifted(IMAGES, "image", "jpeg", 3)[1], Image.open(file))
    coarse = picture.resize((15, 15), Image.Resampling.BOX).resize((20, 20), Image.Resampling.BOX)
    assert np.array_equal(shifted(IMAGES, "image", "pixelate", 4)[1], coarse)


def test_a_tables_noise_is_in_units_of_each_column():
    noisy = shifted(TABLE, "table", "noise", 3)
    assert (noisy["size"] - TABLE["size"]).std() == pytest.approx(0.4 * TABLE["size"].std(), rel=0.05)
    assert (noisy["kind"] != TABLE["kind"]).mean() == pytest.approx(0.2 / 2, abs=0.02)
    assert noisy.equals(shifted(TABLE[["kind", "size"]], "table", "noise", 3)[["size", "kind"]])


def test_gaps_grow_with_the_severity_in_frames_and_arrays():
    hit = np.zeros(len(TABLE), bool)
    for severity, share in zip(SEVERITIES, (0.05, 0.1, 0.2, 0.35, 0.5), strict=True):
        table, array = (shifted(each, "table", "gaps", severity) for each in (TABLE, np.ones((2000, 2), np.float32)))
        assert table["size"].isna()[hit].all()
        hit = table["size"].isna().to_numpy()
        assert [hit.mean(), (table["kind"] == "").mean(), np.isnan(array).mean()] == pytest.approx(
            [share] * 3, abs=0.03
        )


def test_dates_stay_dates():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=2000)})
    noisy, emptied = (shifted(table, "table", name, 5)["day"] for name in ("noise", "gaps"))
    assert (noisy - table["day"]).std() / table["day"].std() == pytest.approx(1, abs=0.05)
    assert (emptied.isna() | (emptied == table["day"])).all() and emptied.isna().mean() == pytest.approx(0.5, abs=0.04)


def test_typos_change_a_share_of_the_words_and_keep_their_number():
    sentences = np.array(shifted([WORDS] * 500, "tags", "typos", 5))
    assert (sentences != WORDS).mean(0) == pytest.approx([0.5] * 4 + [0], abs=0.07)
    assert all(abs(len(word) - 5) <= 1 for word in sentences[:, 0])
    assert [text.split() for text in shifted([" ".join(WORDS)] * 500, "text", "typos", 5)] == sentences.tolist()


def test_dropping_keeps_the_order_and_one_word_at_least():
    kept = [text.split() for text in shifted([" ".join(WORDS)] * 500, "text", "dropped_words", 3)]
    assert all(words == [word for word in WORDS if word in words] for words in kept)
    assert np.mean(list(map(len, kept))) == pytest.approx(4, abs=0.15)
    assert shifted(["alone", ""] * 20, "text", "dropped_words", 5) == ["alone", ""] * 20
    assert 0 < len(shifted(["这部电影很好看" * 5], "text", "dropped_words", 5)[0]) < 35


def test_shifts_come_in_a_fixed_order_and_must_suit_the_input():
    assert chosen_shifts(["gaps", "noise", "gaps"], "table") == chosen_shifts(["all"], "table") == ["noise", "gaps"]
    with pytest.raises(UserError, match=r"'dropped_words' for tag sequences. Choose from: all, typos\.$"):
        chosen_shifts(["all", "dropped_words"], "tags")


@pytest.mark.parametrize("name", ["typos", "dropped_words"])
def test_a_pair_of_texts_stays_a_pair(name):
    pairs = as_examples(["the cat sat"] * 50, ["on mats"] * 50)
    found = shifted(pairs, "text", name, 5)
    assert found != pairs
    assert all([bool(text) for text in pair.split(PAIR_SEPARATOR)] == [True, True] for pair in found)
