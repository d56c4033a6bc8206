import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.published.tiny_imagenet import TinyImageNet
from ensembles.store.resources import Resources
from tests.support import config, real_data

DATASET = TinyImageNet(name="tiny_imagenet", padding=8, flip=True)
ANNOTATIONS = "val/val_annotations.txt"


def jpeg(level, mode="RGB", side=64):
    content = io.BytesIO()
    Image.new("L", (side, side), level).convert(mode).save(content, "JPEG")
    return content.getvalue()


FILES = {
    "train/n09/images/n09_0.JPEG": jpeg(30),
    "train/n02/images/n02_1.JPEG": jpeg(20, mode="L"),
    "train/n02/images/n02_0.JPEG": jpeg(10),
    "train/n02/images/._n02_0.JPEG": b"added by macOS",
    "train/n02/n02_boxes.txt": b"",
    "val/images/val_0.JPEG": jpeg(40),
    "val/images/val_1.JPEG": jpeg(50),
    ANNOTATIONS: b"val_1.JPEG\tn02\t0\t0\t9\t9\r\nval_0.JPEG\tn09\t0\t0\t9\t9\r\n",
    "test/images/test_0.JPEG": jpeg(60),
}


def write_zip(root, files):
    path = root / "tiny_imagenet" / "tiny-imagenet-200.zip"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            if content is not None:
                archive.writestr(f"tiny-imagenet-200/{name}", content)
    return path


def write_folder(root, files):
    for name, content in files.items():
        path = root / "tiny-imagenet-200" / name.replace("val/images/val_0", "val/n09/images/val_0")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (root / "tiny_imagenet").mkdir()


def read(root):
    return DATASET.corpus(Resources(root, cache_dir=root / "cache"))


@pytest.mark.parametrize("write", [write_zip, write_folder])
def test_the_archive_and_its_unpacked_folder_give_the_same_examples(tmp_path, write):
    write(tmp_path, FILES)
    corpus = read(tmp_path)
    assert corpus.raw.values.shape == (5, 64, 64, 3)
    assert corpus.raw.values.mean((1, 2, 3)) == pytest.approx([10, 20, 30, 40, 50], abs=1)
    assert [corpus.classes[label] for label in corpus.labels] == ["n02", "n02", "n09", "n09", "n02"]
    assert corpus.parts["test"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"val/images/val_1.JPEG": jpeg(50)[:300]}, r"Cannot read .*val_1\.JPEG"),
        ({"val/images/val_1.JPEG": jpeg(50, side=32)}, r"val_1\.JPEG .*found 32x32"),
        ({"val/images/val_0.JPEG": None}, "line 2: 'val_0"),
        ({ANNOTATIONS: b"val_0.JPEG\tn09\nval_1.JPEG\tn0"}, "line 2: 'val_1"),
        ({ANNOTATIONS: b"val_0.JPEG\tn09\n"}, "no line for val_1"),
        ({ANNOTATIONS: None}, "lacks val/val_annotations"),
        ({name: None for name in FILES if name.startswith("train")}, "no images under train"),
    ],
)
def test_an_incomplete_copy_gets_an_error_that_names_the_cause(tmp_path, changes, message):
    write_zip(tmp_path, FILES | changes)
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_a_truncated_archive_is_named(tmp_path):
    path = write_zip(tmp_path, FILES)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match=r"Cannot read .*tiny-imagenet-200\.zip .*truncated"):
        read(tmp_path)


def test_the_stand_in_has_the_real_shape_and_a_twentieth_of_training_images_validates(tmp_path):
    dataset = config("dataset=tiny_imagenet dataset.stand_in=true").dataset
    corpus = dataset.corpus(Resources(tmp_path, stand_in=True))
    assert (corpus.raw.values.shape[1:], len(corpus.classes)) == ((64, 64, 3), 200)
    rows = dataset.split(corpus, 0)
    assert [len(part) for part in rows.values()] == [380, 20, 200]
    assert sorted(np.concatenate(list(rows.values()))) == list(range(600))


def test_each_real_class_has_500_training_and_50_test_images():
    corpus = DATASET.corpus(Resources(real_data("tiny_imagenet")))
    assert set(np.bincount(corpus.labels[corpus.parts["train"]])) == {500}
    assert set(np.bincount(corpus.labels[corpus.parts["test"]])) == {50}
