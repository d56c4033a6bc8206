import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch

from ensembles.core.errors import MissingData, UserError
from ensembles.data.own import base as own
from ensembles.data.own import labels
from ensembles.data.own import sheet as own_sheet
from ensembles.data.own import table as own_table
from ensembles.data.own.splitting.splits import stratified_hold_out
from ensembles.data.readers import sheets
from ensembles.store.resources import Resources
from tests.own_support import corpus, customers, dataset, reviews, save
from tests.support import real_data, run

CLEAN = customers()


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **settings):
        return corpus("csv", save(tmp_path / name, content), **{"target": "Churn"} | settings)

    return read


def column(*cells, separator=","):
    """A table with these cells in the column x, each in two rows."""
    return f"x{separator}Churn\n" + "".join(f'"{cell}"{separator}{label}\n' for label in "ab" for cell in cells)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def typed_rows():
    table = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])
    return [list(table), *table.astype(object).where(table.notna(), None).values.tolist()]


def test_values_and_what_is_said_about_them(read):
    found = read(CLEAN + "C-900,pro,None,1,5.5,\n")
    table = found.raw.values
    assert list(table) == ["city", "plan", "tenure", "total"] and found.classes == ("No", "Yes")
    assert table.iloc[1].tolist() == ["None", "pro", 1, 1037.25] and np.isnan(table["tenure"][4])
    assert found.labels.tolist() == [1, 0, 0] * 20
    said = "\n".join(found.notes)
    for fact in ("tenure, total", "plan, city", "customerID (id)", "No (40), Yes (20)", "1, first t.csv, line 62"):
        assert fact in said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("german.csv", ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252")),
        ("unicode.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("bars.csv.gz", gzip.compress(CLEAN.replace(",", " | ").encode(), mtime=0)),
        ("titled.csv", "Churn,,,,,\nmade in May\n\n" + CLEAN.replace("\n", "\n\n,,,,,\n")),
        ("money.csv", re.sub(r"(\d)(\d{3}\.25)", r'"$\1,\2"', CLEAN)),
        ("shouting.csv", CLEAN.replace("Churn", " CHURN").replace("pro,", "PRO ,", 3).replace(",No\n", ",no.\n", 2)),
        ("reversed.csv", "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines())),
        ("glued.csv", CLEAN.replace("C-030", CLEAN.partition("\n")[0] + "\nC-030")),
        ("indexed.csv", pd.DataFrame(typed_rows()[1:], columns=typed_rows()[0]).to_csv()),
        ("book.xlsx", workbook(About=[["Churn"]], Data=[["Report"], [], *typed_rows()])),
        ("typed.parquet", pd.DataFrame(typed_rows()[1:], columns=typed_rows()[0]).to_parquet()),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_other_ways_to_save_it_are_the_same_data(read, name, content):
    assert read(content, name).fingerprint == read(CLEAN).fingerprint


def test_a_runs_identity_follows_the_content_and_not_the_path(tmp_path):
    def identity(name, content, more=""):
        return run(f"dataset=csv dataset.path={save(tmp_path / name, content)} dataset.target=Churn", more).id

    first = identity("a.csv", CLEAN)
    assert first == identity("b/c.tsv", CLEAN.replace(",", "\t"), "dataset.drop=customerID")
    assert first != identity("a.csv", CLEAN.replace("1037.25", "1037.5"))
    assert first != identity("a.csv", CLEAN, "dataset.test_share=0.3")


@pytest.mark.parametrize(
    ("content", "settings", "numbers"),
    [
        (column("1,234.5", "(2.50)", "€ 3", "−4", "5e+2", "6.5-"), {}, [1234.5, -2.5, 3, -4, 500, -6.5]),
        (column("1.234,5", "1 000", separator=";"), {}, [1234.5, 1000]),
        (column("12,5 %", "0,5", separator=";"), {}, [0.125, 0.5]),
        (column("1.234", "2"), {}, [1.234, 2]),
        (column("1,234", "2"), {"decimal": "comma"}, [1.234, 2]),
        (column("1,234", "2"), {"decimal": "point"}, [1234, 2]),
        ("x;y;Churn\n1.234;0,5;a\n2;1,5;b\n", {}, [1234, 2]),
        (column("NA", "?", "-999", "7"), {"missing": -999}, [np.nan, np.nan, np.nan, 7]),
    ],
)
def test_numbers(read, content, settings, numbers):
    np.testing.assert_equal(read(content, **settings).raw.values["x"][: len(numbers)].tolist(), numbers)


def test_inferred_types_and_their_overrides(read):
    text = "row,when,remark,kids,zip,void,Churn\n" + "".join(
        f"{row},{row % 9 + 1}.2.2024,note {row},{('0', '1', '2', '3', '4+')[row % 5]},{8000 + row % 3},,{row % 2}\n"
        for row in range(30)
    )
    found = read(text)
    assert {name: column.dtype.kind for name, column in found.raw.values.items()} == {
        "kids": "O",
        "when": "M",
        "zip": "f",
    }
    assert "row (id), remark (id or free text), void (empty)" in "".join(found.notes)
    table = read(text, numbers=["ROW"], categories=["zip", "when"], drop=["kids"]).raw.values
    assert list(table) == ["row", "when", "zip"] and table.iloc[1].tolist() == [1, "2.2.2024", "8001"]


def test_labels_stay_as_written_and_can_be_chosen(read):
    text = "x,Churn\n" + "1,10\n2,NA\n3,9\n4,9.0\n5,9\n6,\n7,na\n8,NA\n" * 2
    assert read(text, classes="all").classes == ("9", "10", "NA")
    assert read(text, classes="all", merge_spellings=False).classes == ("9", "9.0", "10", "NA", "na")
    assert read(text, blank_label="NA").labels[:8].tolist() == [1, 2, 0, 0, 0, 2, 2, 2]
    chosen = read(text, classes=[10, 9])
    assert chosen.classes == ("10", "9") and chosen.raw.values["x"][:4].tolist() == [1, 3, 4, 5]
    assert len(read("x,Churn\n" + "".join(f"1,{n}.5\n" for n in range(30)), classes="all").classes) == 30


def test_rare_categories_share_the_unknown_slot(tmp_path):
    path = save(tmp_path / "t.csv", column(*"aaabbc"))
    table = dataset("csv", path, target="Churn", max_categories=2)
    encoder = table.fit_preprocessor(table.corpus(Resources(tmp_path)).raw, np.arange(12))
    assert encoder.categories == {"x": ("a", "b")}


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (CLEAN, {"target": "Chrun"}, r"t\.csv has no header line with the column Chrun\. Did you mean Churn\?"),
        (CLEAN, {"target": None}, "dataset.target.* has: customerID, plan, city"),
        (CLEAN, {"drop": ["town"]}, r"t\.csv has no column town"),
        (CLEAN, {"drop": ["city"], "numbers": ["city"]}, "city is in two of"),
        (CLEAN, {"numbers": ["city"]}, "line 2: 'Zürich' in column city is not a number"),
        (CLEAN, {"classes": ["Yes", "Maybe"]}, "no example of 'Maybe'"),
        (CLEAN, {"target": "total", "task": "classification"}, "total has 60 distinct values.*a continuous target"),
        (CLEAN, {"target": "customerID"}, "ids or free text"),
        (CLEAN, {"stand_in": True}, "has no stand-in"),
        (CLEAN.replace("Yes", "No"), {}, "Churn has only the class 'No'"),
        (CLEAN.replace("C-002,", ""), {}, r"t\.csv, line 4: 5 fields where the header has 6"),
        (CLEAN.replace("C-002,", "C,002,"), {}, "line 4: 7 fields"),
        (CLEAN.replace("1074.25,No", '1074.25,"No'), {}, "line 4: a quote is opened and never closed"),
        (CLEAN.replace("1074.25", "1O74"), {}, "line 4: '1O74' in column total is not a number.*dataset.missing"),
        (CLEAN.replace("1074.25", "1e99"), {}, "line 4: '1e99'"),
        (CLEAN.replace("city", "plan"), {}, "columns 2 and 3 are both called plan"),
        (column("1,234", "2"), {}, "line 2: '1,234'.*dataset.decimal=comma"),
        (column("1.234", "2", separator=";"), {}, "may have a decimal point or a thousands separator"),
        ("Churn\na\nb\n", {}, "no column to learn from"),
        (workbook(A=typed_rows(), B=typed_rows()), {}, "on the sheets A, B"),
        (workbook(A=typed_rows()), {"sheet": 2024}, "has no sheet 2024. It has: A"),
        (workbook(A=typed_rows())[:900], {}, r"Cannot read .*t\.csv"),
        (b"\xd0\xcf\x11\xe0 old", {}, "Save the table as xlsx or CSV"),
        (b"", {}, "it is empty"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_unusable_is_named(read, content, settings, message):
    with pytest.raises(UserError, match=message):
        read(content, **settings)


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (own, "MOST_BYTES", 100, "the limit is 4 GB"),
        (labels, "MOST_CLASSES", 1, "2 classes, and the limit is 1"),
        (own_sheet, "MOST_CELLS", 300, "over 300 cells"),
        (own_table, "MOST_INPUTS", 400, "60 rows of 9 inputs"),
        (sheets, "MOST_COLUMNS", 5, "6 columns, and the limit is 5"),
    ],
)
def test_limits(module, limit, value, message, monkeypatch, tmp_path):
    monkeypatch.setattr(module, limit, value)
    table = dataset("csv", save(tmp_path / "t.csv", CLEAN), target="Churn")
    with pytest.raises(UserError, match=message):
        table.prepare(table.corpus(Resources(tmp_path)), 0, torch.device("cpu"))


def test_another_encoding_can_be_named(read):
    assert read("x,Churn\n1,да\n2,нет\n".encode("cp1251"), encoding="cp1251").classes == ("да", "нет")


def test_splits_are_stratified_seeded_and_keep_every_class_in_training(tmp_path):
    table = dataset("csv", save(tmp_path / "t.csv", customers(300)), target="Churn")
    found = table.corpus(Resources(tmp_path))
    rows = table.split(found, 0)
    assert [np.bincount(found.labels[part]).tolist() for part in rows.values()] == [[140, 70], [20, 10], [40, 20]]
    assert sorted(np.concatenate(list(rows.values()))) == list(range(300))
    np.testing.assert_equal(rows, table.split(found, 0))
    assert len(set(rows["test"]) & set(table.split(found, 1)["test"])) < 30
    classes = np.array([0] * 10 + [1, 2, 3, 4])
    for seed in range(10):
        assert set(classes[stratified_hold_out(np.arange(14), classes, 0.5, seed)[0]]) == {0, 1, 2, 3, 4}


def test_the_users_own_validation_and_test_files(tmp_path):
    path = save(tmp_path / "t.csv", CLEAN)
    valid = save(tmp_path / "v.csv", "churn;total;tenure;city;plan\nyes;1,5;2;Bern;BASIC\n")
    test = save(tmp_path / "e.csv", customers(3))
    table = dataset("csv", path, target="Churn", valid_path=valid, test_path=test, group="none")
    found = table.corpus(Resources(tmp_path))
    assert [rows.tolist() for rows in table.split(found, 5).values()] == [list(range(60)), [60], [61, 62, 63]]
    assert found.raw.values.iloc[60].tolist() == ["Bern", "basic", 2, 1.5] and found.labels[60] == 1
    for content, message in (
        (customers(3).replace("Yes", "Maybe"), r"e\.csv, line 2: the label 'Maybe' is not among"),
        (customers(3).replace("plan", "deal"), r"e\.csv has no column plan"),
    ):
        with pytest.raises(UserError, match=message):
            corpus("csv", path, target="Churn", test_path=save(test, content))
    with pytest.raises(UserError, match="must differ"):
        corpus("csv", path, target="Churn", test_path=path)


@pytest.mark.parametrize(
    ("path", "message"), [(None, "needs dataset.path"), ("data/absent.csv", "does not exist"), (".", "is not a file")]
)
def test_paths(path, message):
    with pytest.raises(UserError, match=message):
        corpus("csv", path, target="Churn")


def test_texts(tmp_path):
    found = corpus("text", save(tmp_path / "r.csv", reviews()), target="label", max_words=5)
    assert found.raw.values[1] == "a great film, take 1" and found.labels[:3].tolist() == [0, 1, 0]
    assert "column review" in found.notes[0] and "60 texts" in "".join(found.notes)
    unquoted = 'label\ttext\npos\t"So good\nneg\tnull\nneg\tsaid "no"\npos\t"a ""b"""\n'
    found = corpus("text", save(tmp_path / "r.tsv", unquoted), target="label", text="Text")
    assert found.raw.values == ['"So good', "null", 'said "no"', 'a "b"']
    with pytest.raises(UserError, match="column id holds no words"):
        corpus("text", tmp_path / "r.csv", target="label", text="id")


def test_a_hub_id_with_named_labels_and_a_hidden_test_set(monkeypatch, tmp_path):
    class Part:
        def __init__(self, labels):
            self.features = {}
            about = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
            table = pa.table({"text": ["some words"] * len(labels), "label": labels})
            self.table = table.replace_schema_metadata({"huggingface": json.dumps(about)})

        def to_parquet(self, path):
            pyarrow.parquet.write_table(self.table, path)

    def info(repository, timeout):
        if repository != "someone/reviews":
            raise ConnectionError

    fake = {"train": Part([1, 0, 1]), "test": Part([-1, -1])}
    monkeypatch.setattr("huggingface_hub.dataset_info", info)
    monkeypatch.setattr("datasets.load_dataset", lambda repository, **options: fake)
    monkeypatch.chdir(tmp_path)
    found = corpus("text", "someone/reviews", target="label")
    assert found.classes == ("neg", "pos") and found.labels.tolist() == [1, 0, 1] and list(found.parts) == ["train"]
    with pytest.raises(MissingData, match="for a local path, check its spelling"):
        corpus("text", "someone/else", target="label")


@pytest.mark.slow
def test_blastchar_as_a_csv_file(train, tmp_path):
    (path,) = (real_data("blastchar") / "blastchar").glob("*.csv")
    pd.read_csv(path, na_values=" ").to_csv(tmp_path / "de.csv", sep=";", decimal=",", index=False)
    first, second = (
        train(f"dataset=csv dataset.path={each} dataset.target=Churn") for each in (path, tmp_path / "de.csv")
    )
    assert first.folder == second.folder and first.folder.record()["metrics"]["test"]["auc"] > 0.83
