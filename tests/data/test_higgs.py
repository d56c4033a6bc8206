import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.data.published import higgs
from ensembles.data.published.higgs import Higgs, count_test_rows
from ensembles.serving.model import load_model
from ensembles.store import textfiles
from ensembles.store.resources import Resources
from tests.support import real_data

ROWS = np.column_stack([np.arange(40) % 2, np.random.default_rng(0).normal(size=(40, 28))]).astype(np.float32)
DATASET = Higgs(name="higgs")


def as_text(rows):
    text = io.StringIO()
    np.savetxt(text, rows, delimiter=",")
    return text.getvalue()


TEXT = as_text(ROWS)
HEADER = ",".join(["label", *(f"jet {number} pt" for number in range(28))]) + "\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """read(content) writes the file and reads it, a few lines to a block. read() reads it again."""
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 3000)
    path = tmp_path / "HIGGS.csv.gz"

    def read(content=None):
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return DATASET.read([path], Resources(tmp_path, cache_dir=tmp_path / "cache"))

    return read


def holds_the_rows(corpus):
    return np.array_equal(np.column_stack([corpus.labels, corpus.raw.values]), ROWS)


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"__MACOSX/._{name}", b"\0")
        archive.writestr(name, content)
    return file.getvalue()


def test_ucis_zip_is_found_and_read(tmp_path):
    (tmp_path / "higgs").mkdir()
    (path := tmp_path / "higgs/higgs.zip").write_bytes(zipped("HIGGS.csv.gz", gzip.compress(TEXT.encode())))
    resources = Resources(tmp_path, cache_dir=tmp_path / "cache", download=False)
    assert holds_the_rows(DATASET.read(resources.find(DATASET.source), resources))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"higgs\.zip.*truncated"):
        DATASET.read([path], resources)


SAVED_AS = {
    "zipped": zipped("HIGGS.csv", TEXT),
    "published": gzip.compress(TEXT.encode()),
    "unpacked by a browser": TEXT,
    "windows": ("\ufeff" + TEXT.replace("\n", "\r\n") + "\x1a"),
    "utf-16": TEXT.encode("utf-16"),
    "title and header": "HIGGS, 2014\n\n" + HEADER + TEXT,
    "pandas": pd.DataFrame(ROWS).to_csv(index=False),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "blank rows and no last line end": TEXT.replace("\n", "\n,,,\n\n").rstrip(",\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_file_reads_the_same_however_it_was_saved(read, form):
    assert holds_the_rows(read(SAVED_AS[form]))


def with_line(number, change):
    lines = TEXT.splitlines()
    lines[number - 1] = ",".join(change(lines[number - 1].split(",")))
    return "\n".join(lines)


DAMAGED = {
    "Cannot read .*HIGGS.csv.gz .*truncated": gzip.compress(TEXT.encode())[:-500],
    "line 31: 28 fields where the header has 29": with_line(31, lambda cells: cells[:-1]),
    "line 1 has a label, but not 28 numbers": with_line(1, lambda cells: cells[:10]),
    "line 1 has a label": with_line(1, lambda cells: [cells[0], *["x"] * 28]),
    "line 17: 'nan' in column 29": with_line(17, lambda cells: [*cells[:-1], "nan"]),
    "line 18: '1e99' in column 29": with_line(18, lambda cells: [*cells[:-1], "1e99"]),
    "line 6: 'x' in column 1": with_line(6, lambda cells: ["x"] * 29),
    "line 22: .*'2' in column 1 is not the label 0 or 1": with_line(22, lambda cells: ["2", *cells[1:]]),
    "the label is 0 in every row": as_text(ROWS[::2]),
    "no rows of 29 numbers": HEADER,
    "it is empty": "",
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_file_gets_an_error_that_names_the_cause(read, message):
    with pytest.raises(UserError, match=message):
        read(DAMAGED[message])


def test_the_file_is_converted_once_and_then_mapped(read, monkeypatch):
    read(TEXT)
    monkeypatch.delattr(higgs, "read_labelled_rows")
    corpus = read()
    assert holds_the_rows(corpus)
    assert isinstance(corpus.raw.values.base, np.memmap)


def test_a_changed_file_is_converted_again(read):
    read(as_text(ROWS[:30]))
    assert holds_the_rows(read(TEXT))


def test_an_interrupted_conversion_leaves_no_cache(read, monkeypatch, tmp_path):
    def interrupted(path, width):
        yield ROWS[:10]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(higgs, "read_labelled_rows", interrupted)
        read(TEXT)
    assert not list(tmp_path.glob("cache/higgs/*.bin*"))
    assert holds_the_rows(read())


@pytest.mark.parametrize("size", [0, 5, 1000, 20 * 113 + 8])
def test_a_truncated_cache_is_made_again(read, tmp_path, capsys, size):
    read(TEXT)
    (cache,) = tmp_path.glob("cache/higgs/*.bin")
    cache.write_bytes(cache.read_bytes()[:size])
    assert holds_the_rows(read())
    assert "damaged" in capsys.readouterr().err


@pytest.mark.parametrize(("rows", "test"), [(11_000_000, 500_000), (1_100_000, 50_000), (35_298, 5_000), (40, 20)])
def test_the_size_of_the_test_set(rows, test):
    assert count_test_rows(rows) == test


def test_the_last_rows_are_the_test_set_for_every_seed_and_an_eighth_of_the_rest_validates(read):
    corpus = read(as_text(ROWS[:32]))
    first, second = (DATASET.split(corpus, seed) for seed in (0, 1))
    assert first["test"].tolist() == second["test"].tolist() == list(range(16, 32))
    assert sorted([*first["train"], *first["valid"]]) == list(range(16))
    assert len(first["valid"]) == 2


def test_a_run_on_the_stand_in_learns_and_predicts_from_its_folder(train):
    run = train("dataset=higgs dataset.stand_in=true method=logistic")
    assert run.folder.record()["metrics"]["test"]["auc"] > 0.7
    probs = load_model(run.folder.path).predict(run.corpus.raw.values[run.corpus.parts["test"]])["probs"]
    np.testing.assert_allclose(probs, run.folder.predictions()["probs"], atol=1e-6)


def test_the_real_file_reads_as_numpy_reads_it():
    resources = Resources(real_data("higgs"), torch.device("cpu"))
    corpus = DATASET.corpus(resources)
    expected = np.loadtxt(DATASET.files(resources)[0], delimiter=",", max_rows=200, dtype=np.float32)
    assert np.array_equal(np.column_stack([corpus.labels[:200], corpus.raw.values[:200]]), expected)
