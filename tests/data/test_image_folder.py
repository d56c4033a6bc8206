import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.own import image_folder
from ensembles.data.readers.image_files import Picture, load_picture
from tests.own_support import corpus, encoded, photos, save


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(Image.new("L", (5, 9), 77)), (77, 77, 77)),
        (encoded(Image.new("1", (8, 8), 1)), (255, 255, 255)),
        (encoded(Image.fromarray(np.full((8, 8), 257 * 100, np.uint16))), (100, 100, 100)),
        (encoded(Image.new("RGBA", (300, 20), (9, 9, 9, 0))), (255, 255, 255)),
        (encoded(Image.new("LA", (8, 8), (0, 51))), (204, 204, 204)),
        (encoded(Image.new("P", (8, 8)), "GIF", transparency=0), (255, 255, 255)),
        (encoded(Image.new("CMYK", (640, 480), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
    ],
    ids=["grey", "black and white", "16 bits", "clear", "translucent", "palette", "print"],
)
def test_every_mode_and_size_gives_its_colour(content, colour):
    np.testing.assert_allclose(load_picture(Picture("x", content), (8, 8, 3)), np.full((8, 8, 3), colour), atol=1)


def test_a_photograph_is_turned_upright():
    pixels, exif = np.zeros((8, 8), np.uint8), Image.Exif()
    pixels[:, 0], exif[0x0112] = 255, 6  # Orientation 6: the stored left edge is the top.
    upright = load_picture(Picture("x", encoded(Image.fromarray(pixels), exif=exif)), (8, 8, 1))
    assert upright[0].min() == 255 and upright[1:].max() == 0


def test_classes_strays_and_identity(tmp_path):
    clean, messy = corpus("image_folder", photos(tmp_path / "a")), photos(tmp_path / "b")
    assert clean.classes == ("blue", "red") and clean.raw.values.shape == (24, 8, 8, 3)
    assert (clean.raw.values[..., 0].mean((1, 2)) > 128).tolist() == [label == 1 for label in clean.labels]
    for name in (".DS_Store", "red/._0.png", "red/notes.txt", "__MACOSX/red/0.png"):
        save(messy / name, "no image")
    save(messy / "loose.PNG", (messy / "red/0.png").read_bytes())
    (messy / "empty").mkdir()
    found = corpus("image_folder", messy)
    assert found.fingerprint == clean.fingerprint
    assert "loose.PNG" in "".join(found.notes) and "notes.txt" in "".join(found.notes)


def test_folders_for_the_splits(tmp_path):
    for name, count in (("Train", 5), ("val", 2), ("test", 1)):
        photos(tmp_path / name, count)
    (tmp_path / "val/red").rename(tmp_path / "val/Red")
    found = corpus("image_folder", tmp_path, size=12, group="none")
    assert {part: found.labels[rows].tolist() for part, rows in found.parts.items()} == {
        "train": [0] * 5 + [1] * 5,
        "valid": [1, 1, 0, 0],
        "test": [0, 1],
    }


def test_a_class_may_be_called_train(tmp_path):
    (photos(tmp_path) / "red").rename(tmp_path / "train")
    assert corpus("image_folder", tmp_path).classes == ("blue", "train")


def test_the_hubs_parquet_is_the_same_data(tmp_path):
    files = sorted(photos(tmp_path / "a").rglob("*.png"))
    rows = [{"image": {"bytes": file.read_bytes(), "path": file.name}, "label": file.parent.name} for file in files]
    pd.DataFrame(rows).to_parquet(tmp_path / "a.parquet")
    assert (
        corpus("image_folder", tmp_path / "a.parquet").fingerprint == corpus("image_folder", tmp_path / "a").fingerprint
    )


def test_what_is_unusable_is_named(tmp_path, monkeypatch):
    photos(tmp_path)
    with pytest.raises(UserError, match="red has no images in subfolders"):
        corpus("image_folder", tmp_path / "red")
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"24 images of 8x8 .* Lower dataset\.size"):
        patch.setattr(image_folder, "MOST_DECODED_BYTES", 1000)
        corpus("image_folder", tmp_path)
    save(tmp_path / "red/3.png", (tmp_path / "red/3.png").read_bytes()[:70])
    with pytest.raises(UserError, match=r"Cannot read .*red/3\.png"):
        corpus("image_folder", tmp_path)
    (tmp_path / "blue/gone.png").symlink_to("nowhere.png")
    with pytest.raises(UserError, match=r"Cannot read .*gone\.png"):
        corpus("image_folder", tmp_path)


@pytest.mark.parametrize("faulty", ["one pixel", "a pixel of every image", "one image"])
def test_a_few_bright_pixels_leave_deep_images_their_shades(tmp_path, faulty):
    for number in range(10):
        level = (1500, 1560)[number % 2]
        pixels = np.full((8, 8), level, np.uint16)
        if number == 8 or faulty == "a pixel of every image":
            pixels[7, 7] = 65535
        if number == 8 and faulty == "one image":
            pixels[:] = 65535
        save(tmp_path / str(level) / f"{number}.png", encoded(Image.fromarray(pixels)))
    greys = corpus("image_folder", tmp_path).raw.values[[0, 9], 0, 0, 0]
    assert greys.tolist() == [187, 194]  # 1,500 and 1,560 of the 2,047 that 11 bits hold.
