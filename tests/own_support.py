"""What the tests of the user's own data share. The sample data is made up here."""

import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from ensembles.config.compose import compose
from ensembles.data.base import Dataset
from ensembles.store.resources import Resources

COLOURS = {"blue": (20, 40, 220), "red": (220, 30, 20)}


@cache
def _defaults(name):
    return compose([f"dataset={name}"])["dataset"]


def dataset(name, path, **settings):
    return Dataset.model_validate(_defaults(name) | {"path": path} | settings)


def corpus(name, path, **settings):
    return dataset(name, path, **settings).corpus(Resources(Path("absent")))


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def customers(count=60):
    """CSV text in which `Churn` is Yes exactly where `plan` is basic."""
    lines = ["customerID,plan,city,tenure,total,Churn"]
    for row in range(count):
        plan, churn = ("basic", "Yes") if row % 3 == 0 else ("pro", "No")
        tenure = "" if row == 4 else row % 7
        lines.append(f"C-{row:03},{plan},{('Zürich', 'None')[row % 2]},{tenure},{1000.25 + 37 * row},{churn}")
    return "\n".join(lines) + "\n"


def reviews(count=60):
    rows = (
        f'{row},"a {("dull", "great")[row % 2]} film, take {row % 5}",{("neg", "pos")[row % 2]}' for row in range(count)
    )
    return "id,review,label\n" + "\n".join(rows) + "\n"


def sentences(count=40):
    return "Ada B-PER\nLee I-PER\nlives O\nin O\nParis B-LOC\n. O\n\nBo B-PER\nleft O\nRome B-LOC\n\n" * (count // 2)


def encoded(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def photos(folder, count=12):
    """A folder for each colour, with noisy images of mixed sizes."""
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        for number in range(count):
            pixels = (np.array(colour) + random.integers(-20, 20, (8, 8 + number % 2, 3))).astype(np.uint8)
            save(folder / name / f"{number}.png", encoded(Image.fromarray(pixels)))
    return folder
