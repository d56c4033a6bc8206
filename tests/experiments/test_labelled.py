from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.conventions import Conventions
from ensembles.data.tables import ArrayEncoder
from ensembles.experiments.evaluation.labelled import read_labelled
from ensembles.experiments.evaluation.labelling import Labelling
from ensembles.serving.inputs import Reading
from ensembles.serving.model import load_model
from tests.own_support import encoded, save
from tests.support import ROOT

RUNS = ROOT / "tests" / "released" / "format1" / "runs"
HEADER = "size,site,age,grade\n"


@cache
def model(name):
    return load_model(next(RUNS.glob(f"{name}-*")))


def numeric(name, **written):
    """A released model, as the reader would see it had its target been a number."""
    shape = model(name).shape.replace(classes=(), task="regression")
    return replace(model(name), shape=shape, conventions=Conventions(target=Number(**written)))


@pytest.fixture
def read(tmp_path):
    def read(run, content, name="new.csv", target=None, labels=(), **options):
        path = save(tmp_path / name, content) if isinstance(content, str) else content
        run = model(run) if isinstance(run, str) else run
        return read_labelled(run, path, Reading(**options), Labelling(target, labels))

    return read


def test_a_table_as_a_spreadsheet_saved_it(read, capsys):
    table, labels, _ = read(
        "csv-sane", "Export\n\nGrade;age;site;size\nLOW;3;south;1,5\n;4;south;2\nhigh ;5;north;-0,25\n"
    )
    assert labels.tolist() == [1, 0] and table["size"].tolist() == [1.5, -0.25]
    assert "label that the run knows: 1, first" in capsys.readouterr().err


def test_labels_can_be_renamed_and_left_out(read):
    rows = "size,site,age,y\n1,south,1,<=5\n2,south,1,so-so\n3,south,1,high\n"
    table, labels, _ = read("csv-sane", rows, target="y", labels=["<=5=low,so-so="])
    assert labels.tolist() == [1, 0] and table["size"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HEADER + "1,south,1,low\n1,south,1,mid\n", {}, "line 3: the label 'mid' is not among the run's classes, high"),
        (HEADER + "1,south,1,1\n1,south,1,0\n", {}, "--labels 0=high,1=low"),
        (HEADER + "1,south,1,1\n", {"labels": ["1=top"]}, "should be LABEL=CLASS, with one of: high, low"),
        (HEADER + "1,south,1,\n", {}, "no example with a label"),
        (HEADER + "1,south,1,low\n", {"target": "age"}, "age is an input"),
        ("size,site,age\n1,south,1\n", {}, "Name the labels' column with --target"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read("csv-sane", content, **options)


def test_texts_without_a_header(read):
    options = {"name": "new.txt", "header": False, "labels": ["0=bad,1=good"]}
    texts, labels, _ = read("text", "fine,  warm\t1\ncold\t0\n", **options)
    assert (texts, labels.tolist()) == (["fine, warm", "cold"], [1, 0])
    assert read("text", "0\tcold\n1\twarm\n", target="1", **options).examples == ["cold", "warm"]


def test_a_numeric_target_is_read_as_it_was_written_in_training(read):
    run, rows = numeric("csv-sane", mark="comma", unit="kg"), "size;site;age;grade\n1;south;1;1,250 kg\n2;south;1;NA\n"
    assert read(run, rows).labels.tolist() == [1.25]
    assert read(run, rows, decimal="point").labels.tolist() == [1250]
    with pytest.raises(UserError, match="line 2: 'low' in column grade is not a number"):
        read(run, HEADER + "1,south,1,low\n")


def test_rows_of_numbers_begin_with_their_label(read):
    encoder = ArrayEncoder(mean=(0, 0), std=(1, 1))
    run = replace(model("csv-sane"), preprocessor=encoder, shape=encoder.shape("table", ("0", "1")))
    rows, labels, _ = read(run, "1.0,0.5,0.25\n0.0,7.5,8.5\n")
    assert rows.tolist() == [[0.5, 0.25], [7.5, 8.5]] and labels.tolist() == [1, 0]
    with pytest.raises(UserError, match="has no labels"):
        read(run, "0.5,0.25\n7.5,8.5\n")


def test_images_in_subfolders_beside_a_table_and_in_parquet(read, tmp_path):
    files = {level: encoded(Image.new("L", (5, 5), level)) for level in (10, 200)}
    for level, name in ((10, "dark"), (200, "light")):
        save(tmp_path / "sorted" / name / "a.png", files[level])
        save(tmp_path / "listed" / f"{level}.png", files[level])
    save(tmp_path / "listed" / "metadata.csv", "file_name,label\n200.png,light\n10.png,dark\n")
    pd.DataFrame({"image": [files[200], files[10]], "label": ["light", "dark"]}).to_parquet(tmp_path / "a.parquet")
    for name in ("sorted", "listed", "a.parquet"):
        images, labels, _ = read("image_folder", tmp_path / name)
        assert np.array([10, 200])[labels].tolist() == images[:, 0, 0, 0].tolist() and len(labels) == 2
    with pytest.raises(UserError, match="no example with a label"):
        read("image_folder", tmp_path / "sorted" / "dark")


def test_tags_in_another_scheme_and_of_other_types(read, capsys):
    def tags(content, **options):
        found = read("conll", content, "new.txt", **options)
        return model("conll").task.sentences(found.labels, np.array(list(map(len, found.examples))))

    content = "New B-loc\nYork L-loc\nsells O\n\nFord U-BRAND\n"
    assert tags(content) == [["B-LOC", "E-LOC", "O"], ["S-(not in training)"]]
    assert "no tags for BRAND" in capsys.readouterr().err
    assert tags(content, labels=["BRAND=LOC"])[1] == ["S-LOC"]
    assert tags(content, labels=["BRAND="])[1] == ["O"]
    assert tags("to 0\nOslo 1\n", labels=["0=O,1=B-LOC"]) == [["O", "S-LOC"]]
    with pytest.raises(UserError, match="--labels 0=O"):
        tags("to 0\nOslo 1\n")
    with pytest.raises(UserError, match="has the types BRAND, and the run has"):
        tags("Ford B-BRAND\n")
