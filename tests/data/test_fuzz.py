"""Seeded fuzzing: what another library wrote is read back exactly, and damage gives data or a `UserError`."""

import csv
import io
import os
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ensembles.core.errors import UserError
from ensembles.data.readers.numerals import Numerals
from ensembles.data.readers.sheets import read_columns
from ensembles.store import textfiles
from ensembles.store.resources import Resources
from tests.own_support import customers, dataset, photos, reviews, save, sentences

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
PIECES = [
    *(bytes([byte]) for byte in b'",;\t|\n\r\0 .-#%(\xff\xe9'),
    b"\n\n",
    b"1e999",
    b"\xef\xbb\xbf",
    b"B-",
    "٣²".encode(),
]
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
CELLS = st.text('ab é€,;|\t"\n', max_size=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"), ENCODINGS, st.booleans())
def test_what_the_csv_module_writes_is_read_back(folder, rows, separator, encoding, quote_all):
    file, rows = io.StringIO(), [(first, "k", last) for first, last in rows]
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([("x", "y", "z"), *rows])
    table = read_columns(save(folder / "t.csv", file.getvalue().encode(encoding)), ["x", "y", "z"])
    assert table.values.tolist() == [[cell.strip() for cell in row] for row in rows]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_grouped_numbers_are_read_back(cents, marks):
    cells = [f"{number / 100:,.2f}".translate(str.maketrans(",.", marks)) for number in cents]
    assert Numerals("x", pd.Series(cells, dtype=object)).values().tolist() == [number / 100 for number in cents]


@given(st.text("aé\r\n", max_size=20), ENCODINGS, st.integers(4, 7))
def test_streamed_lines_do_not_depend_on_where_blocks_end(folder, text, encoding, size):
    path = save(folder / "lines.txt", f"start{text}".encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(textfiles, "BLOCK_BYTES", size)
        assert list(textfiles.stream_lines(path)) == textfiles.read_lines(path)


def damaged(content, seed):
    draw, content = random.Random(seed), bytearray(content)
    for _ in range(draw.randint(1, 3)):
        start = draw.randrange(min(len(content), 60) + 1 if draw.random() < 0.2 else len(content) + 1)
        content[start : start + draw.choice([0, 0, 0, 1, 1, 5, 40, len(content)])] = draw.choice(PIECES)
    return bytes(content)


def table_as(method):
    getattr(pd.read_csv(io.StringIO(customers(30))), method)(file := io.BytesIO(), index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "file", "content", "settings"),
    [
        ("csv", "t.csv", lambda: customers(30).encode(), {"target": "Churn"}),
        ("csv", "t.tsv", lambda: customers(30).replace(",", "\t").encode("utf-16"), {"target": "Churn"}),
        ("csv", "t.xlsx", lambda: table_as("to_excel"), {"target": "Churn"}),
        ("csv", "t.parquet", lambda: table_as("to_parquet"), {"target": "Churn"}),
        ("text", "r.csv", lambda: reviews(30).encode(), {"target": "label"}),
        ("conll", "s.txt", lambda: sentences(10).encode(), {}),
        ("image_folder", "red/0.png", None, {}),
    ],
    ids=["csv", "tsv", "xlsx", "parquet", "text", "conll", "image"],
)
def test_a_damaged_file_gives_finite_inputs_or_a_message(name, file, content, settings, tmp_path):
    whole, accepted = content() if content else (photos(tmp_path, 4) / file).read_bytes(), 0
    own = dataset(name, tmp_path / file if content else tmp_path, **settings)
    for seed in range(ROUNDS + 1):
        save(tmp_path / file, damaged(whole, seed) if seed else whole)
        with suppress(UserError):
            found = own.read([tmp_path / file], Resources(tmp_path))
            train = own.prepare(found, 0, torch.device("cpu")).splits["train"]
            assert train.batch(np.arange(len(train))).inputs["x"].isfinite().all(), seed
            assert len(found.labels) == len(found.raw) and found.labels.max() < len(found.classes), seed
            accepted += 1
    assert 0 < accepted <= ROUNDS
